"""Two runs side by side."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest

from aiobr_graph.model.projections import AlignedStep
from aiobr_graph.model.runs import Transition
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.rules.link.call import Call

_Pair = tuple[Call | None, Call | None]


def nearest(graph: Graph, run: RunRow, others: Sequence[RunRow]) -> RunRow | None:
    """The one with most calls in common; of equals, the newest."""

    def calls(each: RunRow) -> set[object]:
        return {key for s in each.steps for key in (s.action, (s.action, graph.arguments(s)))}

    own = calls(run)
    return max(
        reversed(others),
        key=lambda o: len(own & calls(o)) / (len(own | calls(o)) or 1),
        default=None,
    )


def align(ours: Sequence[Transition], theirs: Sequence[Transition]) -> Iterator[AlignedStep]:
    """First by the very same calls, and between those by their actions."""
    for one, other in _paired([*map(Call, ours)], [*map(Call, theirs)], exact=True):
        differing = (
            {name for name, _ in one.digests.items() ^ other.digests.items()}
            if one and other
            else ()
        )
        steps = [
            each.step if each and isinstance(each.step, Transition) else None
            for each in (one, other)
        ]
        yield AlignedStep(
            step=steps[0],
            other=steps[1],
            arguments=tuple(sorted(differing)),
            same=bool(one and other and one.status == other.status and not differing),
        )


def _paired(ours: list[Call], theirs: list[Call], *, exact: bool) -> Iterator[_Pair]:
    keys = [
        [(c.status, *c.identity) if exact else (c.action,) for c in calls]
        for calls in (ours, theirs)
    ]
    for tag, start, end, begin, finish in SequenceMatcher(None, keys[0], keys[1]).get_opcodes():
        one, other = ours[start:end], theirs[begin:finish]
        if tag == "equal":
            yield from zip_longest(one, other)
        elif exact:
            yield from _paired(one, other, exact=False)
        else:
            yield from ((call, None) for call in one)
            yield from ((None, call) for call in other)
