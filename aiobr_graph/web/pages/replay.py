"""One run, as a conversation."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from pyoxigraph import NamedNode
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.json_values import delta_from_result
from aiobr_graph.model.ledgers import World
from aiobr_graph.model.projections import STOP, Comparison
from aiobr_graph.model.queries import Row
from aiobr_graph.model.runs import Trajectory, Transition
from aiobr_graph.text.names import short
from aiobr_graph.text.tool_calls import is_coding_tool
from aiobr_graph.text.verbs import verb
from aiobr_graph.web.paging import ordinal, page_of
from aiobr_graph.web.querying import kept, ledger_of
from aiobr_graph.web.rendering import render
from aiobr_graph.web.run_filters import select

_A_PAGE = 50
_OUTLINED_FROM = 8

Facts = Mapping[str, Mapping[str, list[str]]]
"""For each step, the values of each property in `step-facts.rq`. What it lacks is empty."""


@dataclass(frozen=True, kw_only=True)
class Landmark:
    """A line of the outline: `times` steps alike, from `position`. `kind` is a CSS class.

    `action` is the command of a check, and the file of an edit.
    """

    position: int
    action: str
    kind: str
    times: int


@dataclass(frozen=True, kw_only=True)
class Fork:
    """The rows of `choices.rq`: what the run chose, and what other runs chose in its Situation."""

    situation: str
    taken: Row
    others: list[Row]


def find(ledger: Ledger, world: World, iri: str) -> Comparison | None:
    """Sentences shorten the ids of another ledger's runs too, so their paths must lead to them."""
    name = short(iri) if iri.startswith(f"{world.base}run/") else iri
    try:
        found = kept(ledger, Ledger.diagnose, name)
    except NotFoundError:
        return None
    return found if name in (found.run.id, short(found.run.id)) else None


def page(request: Request, world: World, found: Comparison) -> Response:
    ledger, run, only = ledger_of(request), found.run, ordinal(request, "only")
    last = max(len(run.steps), 1)
    if only and only > len(run.steps) + 1:
        raise NotFoundError(f"the run has no step {only}")
    wanted = min(only or ordinal(request, "step") or 1, last)
    shown = page_of(request, _A_PAGE, run.steps, (wanted - 1) // _A_PAGE + 1)
    ends = only == len(run.steps) + 1 if only else not shown.more
    if only:
        shown = replace(shown, items=run.steps[only - 1 : only])
    blamed = found.diagnosis.position if found.diagnosis else None
    effects = {skill.observed.steps[-1].action for skill in ledger.skills()}
    effects.update(step.action for step in run.steps if step.action and verb(step.action) > 0)
    effects = {action for action in effects if not is_coding_tool(action)}
    chosen = {step.id: step.action or step.trigger for step in shown.items}
    facts: Facts = defaultdict(lambda: defaultdict(list))
    for row in select(ledger, "step-facts", run=NamedNode(run.id)):
        facts[row["step"]][row["name"]].append(row["value"])
    files, checks = defaultdict(list), defaultdict(list)
    for step in run.steps:
        for path in facts[step.id]["writes"]:
            files[path].append(step)
        if facts[step.id]["checkResult"]:
            checks[_check(step, facts)].append(step)
    return render(
        "run.html",
        request=request,
        world=world,
        run=run,
        page=shown,
        only=only,
        ends=ends,
        comparison=found if found.diagnosis else None,
        blamed=blamed,
        effects=effects,
        facts=facts,
        files=dict(sorted(files.items(), key=lambda file: file[0].startswith(("/", "~")))),
        checks=dict(sorted(checks.items(), key=lambda check: -check[1][-1].position)),
        spent=next(iter(select(ledger, "run-facts", run=NamedNode(run.id))), None),
        changed={step.id for step in shown.items if _shows_change(step, effects)},
        outline=list(_outline(run, effects, facts, blamed)) if last >= _OUTLINED_FROM else [],
        forks=dict(_forks(ledger, run, chosen | {run.id: STOP} if ends else chosen)),
        sub_runs=select(ledger, "sub-runs", parent=NamedNode(run.id)),
    )


def artifact(request: Request) -> Response:
    """The whole of a result that was too large for the graph."""
    return PlainTextResponse(ledger_of(request).artifact(request.path_params["hash"]))


def _shows_change(step: Transition, effects: Collection[str]) -> bool:
    """Whether the delta tells of the world.

    One that only follows from the result tells what the agent learned, unless the step is an
    effect on the object that the state already held: another id means another object.
    """
    if not step.delta:
        return False
    before = {key: pair[0] for key, pair in step.delta.items()}
    follows = delta_from_result(step.result, before)
    if not step.artifact and any(follows.get(k) != list(p) for k, p in step.delta.items()):
        return True
    known = [key for key, value in before.items() if value is not None]
    same_object = not any(key == "id" or key.endswith(("_id", "Id", "ID")) for key in known)
    return step.action in effects and bool(known) and same_object


def _check(step: Transition, facts: Facts) -> str:
    return next(iter(facts[step.id]["checkCommand"]), step.action or step.trigger)


def _outline(
    run: Trajectory, effects: Collection[str], facts: Facts, blamed: int | None
) -> Iterator[Landmark]:
    def named(step: Transition) -> tuple[str, str]:
        own, action = facts[step.id], step.action or step.trigger
        if step.position == blamed:
            return "wrong", action
        if own["checkResult"]:
            return own["checkResult"][0], _check(step, facts)
        if step.status in ("error", "cancelled"):
            return "failed" if step.status == "error" else "stopped", action
        if own["writes"]:
            return "changed", ", ".join(path.rpartition("/")[2] for path in own["writes"])
        return "effect" if step.action in effects else "", action

    for (kind, action), group in groupby(run.steps, named):
        if kind:
            first, *rest = group
            yield Landmark(position=first.position, action=action, kind=kind, times=1 + len(rest))


def _forks(
    ledger: Ledger, run: Trajectory, chosen: Mapping[str, str]
) -> Iterator[tuple[str, Fork]]:
    """`chosen` has the action of each step, and under the run's own IRI its stop.

    Runs without a goal share their Situations, however unlike, so there only a task compares.
    """
    if not (run.goal or run.task):
        return
    params = {"ours": NamedNode(run.id), **({} if run.goal else {"task": run.task})}

    @cache
    def choices(situation: str) -> list[Row]:
        return select(ledger, "choices", situation=NamedNode(situation), **params)

    for node, action in chosen.items():
        for place in select(ledger, "situation", node=NamedNode(node))[:1]:
            rows = choices(place["situation"])
            taken = next((row for row in rows if row["choice"] == action), None)
            others = [row for row in rows if row is not taken and row["runs"] > row["own"]]
            if taken and others:
                yield node, Fork(situation=place["situation"], taken=taken, others=others)
