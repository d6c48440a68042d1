"""That the steps of a Trajectory form one chain, which SHACL Core cannot say."""

from collections.abc import Callable, Iterator, Mapping

from aiobr_graph.rdf.terms import AKU, SH, Description, Term, first, integer
from aiobr_graph.rdf.validation.violations import Violation

_Nodes = Mapping[Term, Description]
_Name = Callable[[Term], str]
_ONE_CHAIN = "steps that form one chain"


def chain_violations(run: Term, nodes: _Nodes, name: _Name) -> Iterator[Violation]:
    """While some steps are not described, the others may form several pieces."""
    listed = [step for step in nodes[run].get(AKU.step, ()) if step[0] != '"']
    absent = [step for step in listed if step not in nodes]
    if absent:
        others = f" and {len(absent) - 1} more are" if absent[1:] else " is"
        yield Violation(
            message=f"the step {name(absent[0])}{others} not described, so the chain is incomplete",
            focus=run,
            path=AKU.step,
            value=absent[0],
            severity=SH.Warning,
            expected="a description of each step, here or in another file",
        )
    steps = [step for step in listed if _is_linked(nodes.get(step, {}))]
    forks = [*_forks(steps, AKU.source, nodes, name), *_forks(steps, AKU.target, nodes, name)]
    yield from forks
    if forks or not steps:
        return
    pieces = _pieces(steps, nodes)
    whole = len(steps) == len(listed)
    if circling := sorted(set(steps).difference(*pieces)):
        message = f"its steps run in a cycle through {name(circling[0])}"
        yield _broken(run, AKU.step, circling[0], message)
    elif whole and pieces[1:]:
        end, start = pieces[0][-1], pieces[1][0]
        message = (
            f"its steps do not connect: none follows {name(end)}, and none leads to"
            f" {name(start)}; each step's aku:source must be the aku:target of the one before"
        )
        yield _broken(run, AKU.step, start, message)
    else:
        for piece in pieces:
            yield from _positions(piece, nodes, 1 if whole else None)
        start = nodes[pieces[0][0]][AKU.source][0]
        if whole and (given := nodes[run].get(AKU.firstState, [start])[0]) != start:
            message = f"aku:firstState is {name(given)}; the first step starts at {name(start)}"
            yield _broken(run, AKU.firstState, given, message, name(start))


def _is_linked(step: Description) -> bool:
    return len(step.get(AKU.source, ())) == len(step.get(AKU.target, ())) == 1


def _forks(steps: list[Term], end: Term, nodes: _Nodes, name: _Name) -> Iterator[Violation]:
    taken: dict[Term, Term] = {}
    for step in sorted(steps):
        state = nodes[step][end][0]
        if (other := taken.setdefault(state, step)) != step:
            message = (
                f"{name(end)} is {name(state)}, as for {name(other)} of the same Trajectory;"
                " its steps must form one chain, with no fork"
            )
            yield _broken(step, end, state, message)


def _pieces(steps: list[Term], nodes: _Nodes) -> list[list[Term]]:
    """The runs of connected steps, the earliest first. Steps on a cycle are in none."""
    leaving = {nodes[step][AKU.source][0]: step for step in steps}
    starts = leaving.keys() - {nodes[step][AKU.target][0] for step in steps}
    pieces = []
    for state in sorted(starts, key=lambda state: (_version(nodes.get(state, {})), state)):
        piece = []
        while state in leaving:
            piece.append(leaving[state])
            state = nodes[piece[-1]][AKU.target][0]
        pieces.append(piece)
    return pieces


def _version(state: Description) -> int:
    version = first(state, AKU.worldVersion)
    return version if isinstance(version, int) else 0


def _positions(piece: list[Term], nodes: _Nodes, start: int | None) -> Iterator[Violation]:
    for offset, step in enumerate(piece):
        given = first(nodes[step], AKU.position)
        if isinstance(given, int):
            start = given - offset if start is None else start
            if given != start + offset:
                message = f"aku:position is {given}; its place in the chain is {start + offset}"
                yield _broken(step, AKU.position, integer(given), message, str(start + offset))


def _broken(
    focus: Term, path: Term, value: Term, message: str, expected: str = _ONE_CHAIN
) -> Violation:
    return Violation(message=message, focus=focus, path=path, value=value, expected=expected)
