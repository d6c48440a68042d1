"""Which actions change the world or end the job. No sign is enough alone, so they are weighed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from aiobr_graph.rdf.terms import literal
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.rules.link.call import Digests
from aiobr_graph.text import programs
from aiobr_graph.text.verbs import verb

# What each sign says for an effect, were every call to show it.
_WEIGHTS = {"changes": 2.0, "confirmed": 1.5, "last": 1.4, "supplies": -1.0, "reread": -1.5}
_AGREEMENT = 1.5
_VERB = 1.1
_TAKES_IDS = 0.6
_ATTEMPTS_COMPARED = 8


@dataclass(frozen=True)
class Effects:
    """`endings` only end the job and are given only words, such as a hand-over to a person.

    `unstable` holds the (action, argument) pairs on which even successful attempts differ.
    """

    actions: frozenset[str]
    endings: frozenset[str]
    unstable: frozenset[tuple[str, str]]


def find_effects(graph: Graph, *, with_lone_steps: bool = False) -> Effects:
    signs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in graph.select("signs", **({"lone": literal(True)} if with_lone_steps else {})):
        signs[row["action"]][row["sign"]] = row["count"]
    agreement, unstable = _agreement(graph)
    actions = {a for a, tally in signs.items() if _weight(a, tally, agreement.get(a, 0.0)) >= 1}
    endings = {a for a in actions if signs[a]["parting"] >= 0.7 * signs[a]["calls"]}
    return Effects(frozenset(actions), frozenset(endings), unstable)


def _weight(action: str, tally: Counter[str], agreement: float) -> float:
    if tally["shell"]:
        # A script does many things, so what follows it says little about its main command.
        return _VERB * verb(action) * (programs.weight(action) == programs.OWN_WORK)
    sizes = {sign: tally["runs" if sign == "last" else "calls"] or 1 for sign in _WEIGHTS}
    # What a writing tool creates has an id for later calls, which makes it no look-up.
    weights = _WEIGHTS | {"supplies": 0.0} if verb(action) == 1 else _WEIGHTS
    shown = sum(weight * tally[sign] / sizes[sign] for sign, weight in weights.items())
    if not verb(action):
        # With no verb to go by: a call that is handed ids and hands none on acts on them.
        shown += _TAKES_IDS * max(0, tally["informed"] - tally["supplies"]) / sizes["supplies"]
    return shown + _AGREEMENT * agreement + _VERB * verb(action)


def _agreement(graph: Graph) -> tuple[dict[str, float], frozenset[tuple[str, str]]]:
    """How much oftener two successful attempts at a task agree on an action than one that failed
    does with one that succeeded, and the arguments on which the successful ones differ.
    """
    tasks = defaultdict(list)
    for run in graph.runs:
        if run.outcome != "unknown":
            tasks[run.task].append(run)
    pairs: Counter[tuple[str, bool]] = Counter()
    alike: Counter[tuple[str, bool]] = Counter()
    compared: Counter[tuple[str, str]] = Counter()
    differed: Counter[tuple[str, str]] = Counter()
    for attempts in (each for each in tasks.values() if len(each) > 1):
        made = [
            (run.outcome == "success", _calls(graph, run)) for run in attempts[-_ATTEMPTS_COMPARED:]
        ]
        for (won, ours), (too, theirs) in combinations(made, 2):
            for action in {*ours, *theirs} if won or too else ():
                one, other = ours.get(action, []), theirs.get(action, [])
                pairs[action, won and too] += 1
                alike[action, won and too] += one == other
                if won and too and len(one) == len(other):
                    mine, yours = _by_name(one), _by_name(other)
                    for name in {*mine, *yours}:
                        compared[action, name] += 1
                        differed[action, name] += mine.get(name) != yours.get(name)
    agreement = {}
    for action in {action for action, _ in pairs}:
        if size := min(pairs[action, True], pairs[action, False]):
            gap = (
                alike[action, True] / pairs[action, True]
                - alike[action, False] / pairs[action, False]
            )
            agreement[action] = gap * size / (size + 3)
    unstable = (key for key, count in compared.items() if differed[key] > max(1, count / 2))
    return agreement, frozenset(unstable)


def _calls(graph: Graph, run: RunRow) -> dict[str, list[Digests]]:
    calls = defaultdict(list)
    for step in run.steps:
        if step.done:
            calls[step.action].append(graph.arguments(step))
    return {action: sorted(made) for action, made in calls.items()}


def _by_name(calls: Iterable[Digests]) -> dict[str, list[int]]:
    values = defaultdict(list)
    for name, digest in sorted(pair for call in calls for pair in call):
        values[name].append(digest)
    return values
