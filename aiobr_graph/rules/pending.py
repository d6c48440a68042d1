"""What the rules have yet to do. Asking loads none of them."""

from aiobr_graph.rdf.terms import AKU, value_of
from aiobr_graph.rules.link.prices import prices_in_use
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import count_steps
from aiobr_graph.store.derived import VERSION
from aiobr_graph.store.journal.transactions import Head, Journal
from aiobr_graph.store.views.caches import read_cache, write_cache

# The position in the journal up to which the runs are linked. Without it, all are read again.
_MARK = f"linked-{VERSION}"
_FEW_STEPS = 1_000
_SHARE_OF_NEW = 0.05
_READING_RUNS = (graphs.LINK, graphs.COMPRESS, graphs.SCORE, graphs.GUARD)


def last_min_support(journal: Journal) -> int | None:
    """What `compress` was last told to use in place of the setting."""
    triples = journal.triples(journal.graph(graphs.COMPRESS))
    return next((value_of(o) for _, p, o in triples if p == AKU.minSupport), None)


def unread_runs(journal: Journal) -> set[str]:
    """The runs that have changed since one of the rules that read runs last wrote."""
    read = min(journal.last_seq(journal.graph(name)) for name in _READING_RUNS)
    return {row[0] for row in journal.sql.rows("SELECT iri FROM runs WHERE seq > ?", (read,))}


def is_small(journal: Journal) -> bool:
    """Whether the rules and the claims take only a moment, as each reads all runs."""
    return count_steps(journal) <= _FEW_STEPS


def is_worth_running(journal: Journal) -> bool:
    """Run only when this holds, the rules cost the same for each step however many there are."""
    linked = journal.last_seq(journal.graph(graphs.LINK))
    then = journal.sql.rows("SELECT clock FROM entries WHERE seq = ?", (linked,))
    new = journal.head().clock - (then[0][0] if then else 0)
    return is_small(journal) or new >= _SHARE_OF_NEW * count_steps(journal)


def has_other_prices(journal: Journal) -> bool:
    """Whether the runs may have been priced otherwise than they would be now."""
    prices = prices_in_use(journal.settings().prices)
    is_linked = journal.last_seq(journal.graph(graphs.LINK)) > 0
    return is_linked and not linked_until(journal, journal.head().seq, prices)


def linked_until(journal: Journal, seq: int, prices: str = "") -> int:
    """0 if the runs were linked under other `prices`."""
    mark = read_cache(journal, _MARK)
    if not mark or mark[0] > seq:
        return 0
    position, _, priced_by = mark[1].decode().partition(" ")
    return int(position) if prices in ("", priced_by) else 0


def note_linked(journal: Journal, read: Head, prices: str) -> None:
    head = journal.head()
    if head.generation == read.generation:
        write_cache(journal, _MARK, head, f"{read.seq} {prices}".encode())
