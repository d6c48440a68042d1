"""The graphs of a ledger, apart from those of its Trajectories."""

from aiobr_graph.text.names import graph_name

OBSERVATIONS = "observations"
NODES = "nodes"
APPROVALS = "approvals"
TOMBSTONES = "tombstones"
LEDGER = "ledger"
RECORDED = (OBSERVATIONS, NODES, APPROVALS, TOMBSTONES, LEDGER)
# Recorded too: a graph for each file of other vocabularies.
IMPORTED = "import/"

LINK = "link"
COMPRESS = "compress"
SCORE = "score"
GUARD = "guard"
PREDICT = "predict"
OBSERVE = "observe"
# Lessons are derived too, but one entry a lesson and never dropped, so their history stays.
LESSONS = "lessons"
USER_RULES = "rule/"


def own_name(base: str, graph: str) -> str | None:
    """The name of one of the ledger's own graphs; None for a Trajectory's."""
    prefix = graph_name(base, "")
    return graph[len(prefix) :] if graph.startswith(prefix) else None


def is_imported(base: str, graph: str) -> bool:
    return graph.startswith(graph_name(base, IMPORTED))


def is_derived(base: str, graph: str) -> bool:
    name = own_name(base, graph)
    return name is not None and name not in RECORDED and not name.startswith(IMPORTED)
