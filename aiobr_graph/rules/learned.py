"""The parameters that `evolve` last learned, kept at hand for `suggest` and `assess`."""

from collections.abc import Callable
from contextlib import suppress

from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.views.caches import read_cache
from aiobr_graph.text.names import graph_name

LEARNED = "learned-2.bin"


class Learned:
    def __init__(self, journal: Journal, relearn: Callable[[], bytes]) -> None:
        self._journal = journal
        self._relearn = relearn
        self._held: tuple[object, bytes] = (None, b"")

    def current(self) -> bytes | None:
        """The same object until `evolve` has learned anew; None if it never has."""
        head = self._journal.head()
        rows = self._journal.sql.rows(
            "SELECT seq, LENGTH(payload) FROM entries WHERE graph = ? ORDER BY seq DESC LIMIT 1",
            (graph_name(head.base, graphs.PREDICT),),
        )
        if not rows or not rows[0][1]:
            return None
        stamp = None
        with suppress(OSError):
            stamp = (self._journal.view_folder(head) / LEARNED).stat().st_mtime_ns
        key = (head.generation, rows[0][0], stamp)
        if self._held[0] != key:
            self._held = (key, self._load(rows[0][0]))
        return self._held[1]

    def _load(self, seq: int) -> bytes:
        cached = read_cache(self._journal, LEARNED)
        return cached[1] if cached and cached[0] >= seq else self._relearn()
