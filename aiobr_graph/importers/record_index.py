"""Which run holds a record of a log, so that history copied into another log counts once."""

from collections.abc import Iterable

from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.store.origins import erased_records, record_key, runs_holding
from aiobr_graph.text.names import mint


class RecordIndex:
    """Knows a ledger's runs, erased ones too, and those that this import has read."""

    def __init__(self, ledger: Reader | None = None, *, erased_only: bool = False) -> None:
        self._ledger = None if erased_only else ledger
        self._base = ledger.head().base if ledger else ""
        self._read = erased_records(ledger) if ledger else {}

    def iri(self, run_id: str) -> str:
        return mint(self._base, "run", run_id)

    def holder(self, record_id: str) -> str | None:
        """The IRI of the run that was first to have this record."""
        key = record_key(record_id)
        stored = runs_holding(self._ledger.sql, key) if self._ledger else []
        return stored[0] if stored else self._read.get(key)

    def add(self, run_id: str, record_ids: Iterable[str]) -> None:
        iri = self.iri(run_id)
        for record_id in record_ids:
            self._read.setdefault(record_key(record_id), iri)
