"""The Skills in a journal: listing them, finding one by name, and ruling on it."""

from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.skills import Skill
from aiobr_graph.rdf.terms import AKU
from aiobr_graph.skills.stored import read_skills, snapshot, with_rulings
from aiobr_graph.skills.wording import spelt_out
from aiobr_graph.store import graphs, rulings
from aiobr_graph.store.journal.entries import replay
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.text.names import expand, short

_SHORTEST_PREFIX = 4


class StoredSkills:
    """Reads the journal, and reads a graph again only once it has changed."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._read: dict[str, tuple[tuple[int, int], list[Skill]]] = {}

    def skills(self) -> list[Skill]:
        with self._journal.snapshot() as reader:
            return self._ruled(reader, self._present(reader))

    def find(self, name: str) -> Skill:
        return find(self.skills(), name)

    def rule(self, name: str, approval: str) -> Skill:
        """Record a ruling in place of the last, and give the Skill as it then stands."""

        def change(transaction: Transaction) -> Skill:
            present = self._present(transaction)
            skill = find(self._ruled(transaction, present), name)
            # Approving again takes the procedure as it is now, not the earlier snapshot.
            fresh = next((one for one in present if one.id == skill.id), skill)
            rulings.rule(transaction, skill.id, approval, snapshot(fresh))
            return self._ruled(transaction, [fresh])[0]

        # This loads the validator and the Skills before the write lock is taken.
        named = find(self.skills(), name)
        rulings.ruling_triples(named.id, approval, 0, snapshot(named))
        return self._journal.write(change)

    def ever_ruled_on(self) -> set[str]:
        """The IRIs of all that was approved or rejected here, even if it has been erased since."""
        subjects = "SELECT DISTINCT subject FROM entries WHERE graph = ?"
        rows = self._journal.sql.rows(subjects, (self._journal.graph(graphs.APPROVALS),))
        return {row[0] for row in rows}

    def _ruled(self, reader: Reader, present: list[Skill]) -> list[Skill]:
        ruled = reader.triples(reader.graph(graphs.APPROVALS))
        return with_rulings(present, ruled, reader.head().base)

    def _present(self, reader: Reader) -> list[Skill]:
        learned = self._in_graph(reader, graphs.COMPRESS)
        known = {skill.id for skill in learned}
        return learned + [s for s in self._in_graph(reader, graphs.NODES) if s.id not in known]

    def _in_graph(self, reader: Reader, name: str) -> list[Skill]:
        graph = reader.graph(name)
        state = (reader.last_seq(graph), reader.head().erased)
        read = self._read.get(name)
        if read is None or read[0] != state:
            entries, mark = reader.standing(graph), AKU.Skill.encode()
            triples = replay(entries) if any(mark in (e.payload or b"") for e in entries) else []
            read = self._read[name] = state, read_skills(triples, imported=name == graphs.NODES)
        return read[1]


def _names(skill: Skill) -> set[str]:
    """Its slug, its name, its effect in words and as an action, and its steps spelt out."""
    names = [skill.name, skill.name.partition(": ")[0], spelt_out(skill.triggers)]
    names += [step.action for step in skill.observed.steps[-1:]]
    return {skill.slug, *map(str.casefold, names)}


def find(skills: list[Skill], name: str) -> Skill:
    """The one Skill with this IRI, short id, slug or name, or whose short id starts so."""
    wanted = expand(name)
    folded, start = wanted.casefold(), wanted.removeprefix("skill/")
    found = (
        [skill for skill in skills if wanted in (skill.id, short(skill.id))]
        or [skill for skill in skills if folded in _names(skill)]
        or [
            skill
            for skill in skills
            if len(start) >= _SHORTEST_PREFIX and short(skill.id).startswith(f"skill/{start}")
        ]
    )
    if not found:
        raise NotFoundError(f"there is no Skill {name!r}; `aiobr skills` lists them")
    if len(found) > 1:
        ids = ", ".join(short(skill.id) for skill in found)
        raise NotFoundError(f"{name!r} fits {len(found)} Skills; give one of {ids}")
    return found[0]
