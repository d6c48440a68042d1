"""Conditions over the facts of calls, and the calls that meet them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiobr_graph.model.experience import RunOutline, StepOutline

# A call can lack these to its cost.
_NEEDED = ("given ", "after ", "used ", "handled ", "field ")
# These look like a mistake before anything is counted, so less evidence is needed to believe it.
RETRYING = ("repeats ", "blamed ", "streak ")
_SUSPECT = (
    *RETRYING,
    *("missing ", "unseen ", "unreturned ", "unknown ", "unmade "),
    *("length ", "exceeds ", "outnumbers ", "apart ", "short ", "shared "),
    *("uneven ", "labelled "),
)
LEAST_FAILURES = 3


class Clause(NamedTuple):
    """A fact that a call has, or lacks."""

    fact: str
    held: bool = True

    @property
    def suspect(self) -> bool:
        return self.held and self.fact.startswith(_SUSPECT)


class Condition(NamedTuple):
    """With no `trigger` it is about every tool; with no clause, about every call of one."""

    trigger: str | None
    clauses: tuple[Clause, ...]

    def met_by(self, step: StepOutline) -> bool:
        return self.trigger in (None, step.trigger) and all(
            (fact in step.facts) == held for fact, held in self.clauses
        )


class Case(NamedTuple):
    """A call, and whether it went badly."""

    run: RunOutline
    step: StepOutline
    bad: bool


class Table:
    """Cases as the bits of an integer, so that a condition is counted with one `&`."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self.everything = (1 << len(cases)) - 1
        self.bad = self.mask([n for n, case in enumerate(cases) if case.bad])
        places = defaultdict(list)
        for place, case in enumerate(cases):
            for fact in case.step.facts:
                places[fact].append(place)
        good = len(cases) - self.bad.bit_count()
        clauses: dict[Clause, int] = {}
        for fact in sorted(fact for fact in places if len(places[fact]) >= LEAST_FAILURES):
            clauses[Clause(fact)] = having = self.mask(places[fact])
            if fact.startswith(_NEEDED) and 2 * (having & ~self.bad).bit_count() >= good:
                clauses[Clause(fact, held=False)] = self.everything & ~having
        self.tested = Counter(clause.suspect for clause in clauses)
        self.clauses = {
            clause: mask
            for clause, mask in clauses.items()
            if (mask & self.bad).bit_count() >= LEAST_FAILURES and mask != self.everything
        }

    def mask(self, places: list[int]) -> int:
        bits = bytearray(len(self.cases) // 8 + 1)
        for place in places:
            bits[place >> 3] |= 1 << (place & 7)
        return int.from_bytes(bits, "little")

    def among(self, mask: int) -> Iterator[Case]:
        return (self.cases[n] for n, bit in enumerate(reversed(f"{mask:b}")) if bit == "1")

    def split(self, mask: int) -> tuple[int, int]:
        """How many of these went badly, and how many there are."""
        return (mask & self.bad).bit_count(), mask.bit_count()
