"""The API. Each module here is one facet of `Ledger`, and only joins the parts below it."""

from aiobr_graph.ledger.advice import Advice
from aiobr_graph.ledger.exporting import Exporting
from aiobr_graph.ledger.importing import Importing
from aiobr_graph.ledger.labelling import Labelling
from aiobr_graph.ledger.memory import Memory
from aiobr_graph.ledger.publishing import Publishing
from aiobr_graph.ledger.querying import Querying
from aiobr_graph.ledger.recalling import Recalling
from aiobr_graph.ledger.recording import Recording
from aiobr_graph.ledger.replicating import Replicating
from aiobr_graph.ledger.reporting import Reporting


class Ledger(
    Recording,
    Labelling,
    Importing,
    Exporting,
    Querying,
    Memory,
    Recalling,
    Reporting,
    Advice,
    Publishing,
    Replicating,
):
    """One world: its runs, its memories, what was derived from them, and its clock."""
