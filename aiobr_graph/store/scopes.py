"""Which scope a run belongs to, and what a reader in one scope may see of the runs."""

from collections.abc import Iterable
from functools import cached_property

from aiobr_graph.model.errors import LedgerError, NotFoundError
from aiobr_graph.rdf.terms import AKU, INFLUENCES
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import holder, is_run, origins_of, run_named
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.store.rulings import approved_nodes
from aiobr_graph.text.names import mint


def scoped_runs(reader: Reader) -> dict[str, str]:
    """The scope of each run that has one."""
    try:
        return dict(reader.sql.rows("SELECT run, value FROM run_origins WHERE name = 'scope'"))
    except LedgerError as error:
        # A ledger of format 1 that cannot be written has no such table.
        if "run_origins" not in str(error):
            raise
        return {}


def scope_of(reader: Reader, run: str) -> str | None:
    return origins_of(reader.sql, [run]).get(run, {}).get("scope")


def run_in_scope(reader: Reader, name: str, scope: str | None) -> str:
    """The run that a writer in this scope means. An id that another has taken names a new run."""
    run = run_named(reader, name)
    if scope is None or scope_of(reader, run) == scope:
        return run
    apart = mint(reader.head().base, "run", name, scope)
    if run == name and reader.erased([run]):
        return run
    return apart if _is_known(reader, run) or _is_known(reader, apart) else run


def _is_known(reader: Reader, run: str) -> bool:
    return is_run(reader, run) or bool(reader.erased([run]))


class Reach:
    """What a reader in `scope` may see, as of now: nothing of another scope's runs.

    What the rules learned from those may quote them, so it is out of reach until it is approved.
    """

    def __init__(self, reader: Reader, scope: str | None) -> None:
        self._reader, self._scope = reader, scope

    @cached_property
    def hidden(self) -> set[str]:
        """The runs of other scopes."""
        return {run for run, scope in scoped_runs(self._reader).items() if scope != self._scope}

    def run_named(self, name: str) -> str:
        """The name, or the IRI of this scope's run if another had taken the id first."""
        own = run_in_scope(self._reader, name, self._scope)
        return own if self._scope and _is_known(self._reader, own) else name

    def has_run_named(self, name: str) -> bool:
        return run_named(self._reader, name) not in self.hidden

    def has(self, *nodes: str) -> bool:
        """Whether none of these runs or steps belongs to another scope."""
        if not self.hidden:
            return True
        holders = (holder(self._reader, node) for node in nodes)
        return not any(held and held[0] in self.hidden for held in holders)

    def of(self, nodes: Iterable[str]) -> list[str]:
        return list(filter(self.has, nodes))

    def has_learned(self, iri: str) -> bool:
        """Whether a lesson, a Skill or a Guard may be shown."""
        return not self.hidden or iri not in self._learned_elsewhere

    def require_artifact(self, start: str) -> None:
        users = "SELECT run FROM artifact_uses WHERE hash >= ? AND hash < ?"
        runs = {row[0] for row in self._reader.sql.rows(users, (start, start + "g"))}
        if runs and runs <= self.hidden:
            raise NotFoundError(f"the ledger holds no artifact {start}")

    @cached_property
    def _learned_elsewhere(self) -> set[str]:
        reader = self._reader
        approved = approved_nodes(reader)
        return {
            s[1:-1]
            for name in (graphs.LESSONS, graphs.COMPRESS, graphs.GUARD)
            for s, p, o in reader.triples(reader.graph(name))
            if p in (AKU.evidence, *INFLUENCES)
            # A lesson's example changes with its runs, so approving its fix does not cover that.
            and (name == graphs.LESSONS or s not in approved)
            and o[1:-1].partition("/step/")[0] in self.hidden
        }
