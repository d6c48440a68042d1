"""Finding the conditions under which a call fails although it otherwise works."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from heapq import nlargest
from itertools import takewhile
from typing import NamedTuple

from aiobr_graph.rules.graph import Graph, RunRow, StepRow
from aiobr_graph.rules.statistics import fisher
from aiobr_graph.text import programs
from aiobr_graph.text.identifiers import field_words

# A call can lack these to its cost.
_NEEDED = ("given ", "after ", "used ", "handled ", "field ")
# These look like a mistake before anything is counted, so less evidence is needed to believe it.
RETRYING = ("repeats ", "blamed ", "streak ")
_SUSPECT = (
    *RETRYING,
    *("missing ", "unseen ", "unreturned ", "unknown ", "unmade "),
    *("length ", "exceeds ", "outnumbers ", "apart ", "short ", "shared "),
    *("uneven ", "labelled ", "empty "),
)
_NO_PATH = re.compile(r"(?i)no such|not (found|exist|a dir)|can(no|')t|unable|could not")
LEAST_FAILURES = 3
_PRECISION = 0.6
_ALWAYS = 0.9
_LEVEL = 0.05
_A_TASK = 3
_SEEDS = 12
_TRIED = 25
_MOST_A_TOOL = 20
_WINDOW = 20_000
_CONTRADICTED = 0.01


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

    def met_by(self, case: "Case") -> bool:
        return self.trigger in (None, case.step.trigger) and all(
            (fact in case.facts) == held for fact, held in self.clauses
        )


class Case(NamedTuple):
    """A call, what was known before it, and whether it went badly."""

    run: RunRow
    step: StepRow
    facts: Sequence[str]
    bad: bool


class Table:
    """Cases as the bits of an integer, so that a condition is counted with one `&`."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self.everything = (1 << len(cases)) - 1
        self.bad = self.mask([n for n, case in enumerate(cases) if case.bad])
        # A call with a script has other facts than one without, so a lack of them says nothing.
        has_scripts = any("shell" in case.step.signs for case in cases)
        places = defaultdict(list)
        for place, case in enumerate(cases):
            for fact in case.facts:
                if not (has_scripts and fact.startswith(_NEEDED)) and not _is_bystander(fact):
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


def _is_bystander(fact: str) -> bool:
    """`cd` and `echo` come with a command that fails, and are not its cause."""
    kind, _, subject = fact.partition(" ")
    program = subject.partition(" ")[0]
    return kind in ("runs", "flag") and programs.weight(program) == programs.SCAFFOLDING


class Candidate(NamedTuple):
    clauses: tuple[Clause, ...]
    mask: int


def error_cases(graph: Graph) -> list[Case]:
    return [
        Case(run, step, graph.facts[step.id], step.failed or step.complained)
        for run in graph.runs
        for step in run.steps
        if step.status in ("ok", "error")
    ]


def error_conditions(cases: Sequence[Case]) -> list[Condition]:
    """Conditions are found among the newest calls. Whoever states one counts all."""
    by_tool = defaultdict(list)
    for case in cases:
        by_tool[case.step.trigger].append(case)
    failing = [t for t in sorted(by_tool) if sum(c.bad for c in by_tool[t]) >= LEAST_FAILURES]
    found = _about_any_tool(by_tool)
    general = list(found)
    for trigger in failing:
        table = Table(by_tool[trigger][-_WINDOW:])
        if _always_fails(table, cases[-_WINDOW:]):
            found.append(Condition(trigger, _named_values(table.cases)))
            continue
        known = [n for n, c in enumerate(table.cases) if any(g.met_by(c) for g in general)]
        picked = cover(table, table.everything & ~table.mask(known), _holds)
        found += [Condition(trigger, each.clauses) for each in picked]
    return found


def cover(
    table: Table, left: int, holds: Callable[[Table, Candidate, int], bool]
) -> Iterator[Candidate]:
    """The best condition that holds, then the best on the cases that it leaves, and so on."""
    for _ in range(_MOST_A_TOOL):
        ranked = _candidates(table, left)
        best = next((each for each in ranked if holds(table, each, left)), None)
        if best is None:
            return
        yield best
        left &= ~best.mask


def _candidates(table: Table, left: int) -> list[Candidate]:
    working = (table.everything & ~table.bad).bit_count() or 1
    told = field_words(" ".join({c.step.error_kind or "" for c in table.among(table.bad & left)}))

    def gain(each: Candidate) -> float:
        bad, size = table.split(each.mask & left)
        if bad < LEAST_FAILURES or bad < _PRECISION * size:
            return 0
        plausible = sum(0.1 if clause.suspect else -0.1 for clause in each.clauses)
        plausible -= 0.01 * sum(not clause.held for clause in each.clauses)
        plausible += 0.01 * each.clauses[0].fact.startswith("runs ")
        plausible += 0.02 * bool(told & field_words(each.clauses[-1].fact.partition(" ")[2]))
        spared = 1 - (each.mask & ~table.bad).bit_count() / working
        return _merit(bad, size) * spared**2 * (1 + plausible) / (1 + 0.3 * len(each.clauses))

    def promise(each: Candidate) -> float:
        bad, size = table.split(each.mask & left)
        return bad * bad / (size + 1)

    singles = [Candidate((clause,), mask) for clause, mask in table.clauses.items()]
    singles = [each for each in singles if table.split(each.mask & left)[0] >= LEAST_FAILURES]
    pairs = {
        tuple(sorted(seed.clauses + other.clauses)): both
        for seed in nlargest(_SEEDS, singles, key=promise)
        for other in singles
        if (both := seed.mask & other.mask) not in (seed.mask, other.mask)
        and not _is_idle(seed.clauses + other.clauses)
    }
    groups = (singles, [Candidate(*pair) for pair in pairs.items()])
    best = [each for group in groups for each in nlargest(_TRIED, group, key=gain) if gain(each)]
    return sorted(best, key=gain, reverse=True)


def _is_idle(clauses: Sequence[Clause]) -> bool:
    """That some tool has been called before adds nothing to a call's being a retry."""
    facts = [clause.fact for clause in clauses]
    return any(f.startswith(RETRYING) for f in facts) and any(f.startswith("after ") for f in facts)


def comparisons(table: Table, clauses: Sequence[Clause]) -> float:
    """How many conditions like this one were tried, any of which could have come out well."""
    count = 1.0
    for clause in clauses:
        count *= table.tested[clause.suspect]
    return count


def _holds(table: Table, candidate: Candidate, left: int) -> bool:
    """It must set its calls apart from the tool's others, in several tasks, beyond chance."""
    met = list(table.among(candidate.mask))
    suspect = all(clause.suspect for clause in candidate.clauses)
    if not _is_reliable(met, 2 if suspect else 3):
        return False
    # A narrower condition must not bring back one that newer runs have ended.
    if any(contradicted(list(table.among(table.clauses[each]))) for each in candidate.clauses):
        return False
    kinds = Counter(case.step.error_kind for case in met if case.bad)
    # Failures that have nothing else in common seldom have the condition for their cause.
    [(usual, count)] = kinds.most_common(1)
    if count < kinds.total() / 2 or not all(_may_cause(c, usual or "") for c in candidate.clauses):
        return False
    # Any other condition may owe its failures to one that was found before it.
    judged = candidate.mask & (table.everything if suspect else left)
    rest = table.split(left & ~candidate.mask)
    tried = comparisons(table, candidate.clauses)
    return _stands_out(_by_task(list(table.among(judged))), rest, tried)


def _may_cause(clause: Clause, error: str) -> bool:
    """In a script of several commands, an error that one program signs is not another's."""
    kind, _, subject = clause.fact.partition(" ")
    if kind not in ("runs", "flag", "folder", "unknown"):
        return True
    missing = re.match(r"([\w+-]+): (?:command )?not found", error)
    if missing and missing[1] not in subject.split():
        return False
    return kind != "unknown" or bool(_NO_PATH.search(error))


def _by_task(cases: Sequence[Case], most: int = _A_TASK) -> tuple[int, int]:
    """Failures and calls. An agent that is stuck repeats itself, so a task counts only so much."""
    calls = Counter(case.run.task for case in cases)
    failures = Counter(case.run.task for case in cases if case.bad)
    bad = sum(failures[task] * min(1, most / calls[task]) for task in failures)
    return round(bad), sum(min(count, most) for count in calls.values())


def _is_reliable(met: Sequence[Case], tasks: int, precision: float = _PRECISION) -> bool:
    failed = [case for case in met if case.bad]
    if len(failed) < max(LEAST_FAILURES, precision * len(met)) or contradicted(met):
        return False
    # A command that answers no has nothing to warn of.
    told = sum(case.step.complained for case in failed)
    return 2 * told > len(failed) and len({case.run.task for case in failed}) >= tasks


def contradicted(met: Sequence[Case]) -> bool:
    """Whether the newest calls have worked more often than the older ones allow."""
    since = len(list(takewhile(lambda case: not case.bad, reversed(met))))
    works = (sum(not case.bad for case in met) - since + 1) / (len(met) - since + 2)
    return since >= 3 and works**since < _CONTRADICTED


def _always_fails(table: Table, everyone: Sequence[Case]) -> bool:
    if not _is_reliable(table.cases, 2, _ALWAYS):
        return False
    trigger = table.cases[0].step.trigger
    others = [case.bad for case in everyone if case.step.trigger != trigger]
    tools = len({case.step.trigger for case in everyone})
    chance = fisher(*_by_task(table.cases), sum(others), len(others)) * tools
    return chance <= _LEVEL or (not others and len(table.cases) >= 5)


def _named_values(cases: Sequence[Case]) -> tuple[Clause, ...]:
    """A value that every call had and every error names: nothing is known of other values."""
    shared = set(cases[0].facts).intersection(*(case.facts for case in cases))
    values = sorted(fact for fact in shared if fact.startswith("value "))
    errors = [case.step.error or "" for case in cases if case.bad]
    named = (f for f in values if all(f.partition(" = ")[2] in error for error in errors))
    return tuple(map(Clause, named))[:1]


def _about_any_tool(by_tool: dict[str, list[Case]]) -> list[Condition]:
    """What goes wrong with whichever tool, tested within each so that a bad tool lends nothing."""
    meeting: defaultdict[str, list[Case]] = defaultdict(list)
    for cases in by_tool.values():
        for case in cases[-_WINDOW:]:
            for fact in case.facts:
                if Clause(fact).suspect:
                    meeting[fact].append(case)
    shared = {f: met for f, met in meeting.items() if len({c.step.trigger for c in met}) > 1}
    tested = sum(len(met) >= LEAST_FAILURES for met in shared.values())
    covered: set[str] = set()
    found = []
    for fact in sorted(shared, key=lambda f: (-_merit(*_split(shared[f])), f)):
        met = sorted(shared[fact], key=lambda case: case.run.version)
        bad, size = _split([case for case in met if case.step.id not in covered])
        if bad < max(LEAST_FAILURES, size / 2) or not _is_reliable(met, 2):
            continue
        tools = Counter(case.step.trigger for case in met)
        rest = {t: _split([c for c in by_tool[t] if _is_plain(c, fact)]) for t in tools}
        rate = sum(n * (rest[t][0] + 1) / (rest[t][1] + 2) for t, n in tools.items()) / len(met)
        others = sum(size for _, size in rest.values())
        tried = 1 if fact.startswith(RETRYING) else tested
        if _stands_out(_by_task(met, _A_TASK * 3), (round(rate * others), others), tried):
            found.append(Condition(None, (Clause(fact),)))
            covered.update(case.step.id for case in met)
    return found


def _is_plain(case: Case, fact: str) -> bool:
    """A call to compare with: it lacks the fact, and is no retry that another Guard is about."""
    return not any(each == fact or each.startswith(RETRYING) for each in case.facts)


def _stands_out(met: tuple[int, int], rest: tuple[int, int], tested: float) -> bool:
    """Its calls work at most half as often as the others, and chance would not show that."""
    working, usual = 1 - met[0] / met[1], 1 - rest[0] / (rest[1] or 1)
    return working <= min(1 - _PRECISION, usual / 2) and fisher(*met, *rest) * tested <= _LEVEL


def _split(cases: Sequence[Case]) -> tuple[int, int]:
    return sum(case.bad for case in cases), len(cases)


def _merit(bad: int, size: int) -> float:
    """A false alarm costs more than a warning gains, and many failures are surer than a few."""
    return bad * (bad / (size + 1)) ** 3
