"""Runs made in memory, linked by the real rule and counted by the real queries."""

from dataclasses import replace

from pyoxigraph import RdfFormat, Store

from aiobr_graph.model.runs import Step, Trajectory, Transition
from aiobr_graph.rdf.sparql.evaluation import python_results
from aiobr_graph.rdf.terms import ntriples
from aiobr_graph.rdf.trajectories import head_triples, step_triples
from aiobr_graph.rules.graph import Graph
from aiobr_graph.rules.link.rule import link_triples
from aiobr_graph.text.shell import action_of

BASE = "urn:aiobr:00000000-0000-4000-8000-000000000000/"
OUTCOMES = {True: "success", False: "failure", None: "unknown"}


def run(steps, outcome="success", goal="", task=None, values=None, **facts):
    """`steps` are Steps or triggers; in one text, `!` follows a trigger that failed."""
    if isinstance(steps, str):
        steps = [
            Step(name.rstrip("!"), error="it broke" if name.endswith("!") else None)
            for name in steps.split()
        ]
    steps = tuple(Step(step) if isinstance(step, str) else step for step in steps)
    outcome = OUTCOMES.get(outcome, outcome)
    return Trajectory(
        id="", steps=steps, outcome=outcome, goal=goal, task=task, values=values, **facts
    )


def sh(command, output="", *, error=None):
    """A call of a shell tool."""
    return Step(
        "Bash", arguments={"command": command}, result=None if error else output, error=error
    )


def stored(runs):
    """The runs as a ledger would hold them."""
    version = 0
    for number, each in enumerate(runs):
        name, state, steps = f"{BASE}run/{number}", dict(each.values or {}), []
        for position, step in enumerate(each.steps, 1):
            fields = step.result if isinstance(step.result, dict) else {}
            delta = step.delta or {
                key: [state.get(key), new] for key, new in fields.items() if state.get(key) != new
            }
            state = {**state, **{key: new for key, (_, new) in delta.items()}}
            version += 1
            given = vars(step) | {
                "status": step.status or ("error" if step.error else "ok"),
                "delta": delta,
                "action": action_of(step.trigger, step.arguments),
            }
            steps.append(
                Transition(
                    id=f"{name}/{position}",
                    position=position,
                    world_version=version,
                    state=state,
                    **given,
                )
            )
        version += not steps
        yield replace(each, id=name, steps=tuple(steps), first_version=version - len(steps))


def graph_of(runs, reads=None):
    whole = {each.id: each for each in stored(runs)}

    def trajectory(name):
        if reads is not None:
            reads.append(name)
        return whole[name]

    triples = []
    for each in whole.values():
        triples += [*link_triples(each), *head_triples(each)]
        for step in each.steps:
            triples += step_triples(each.id, step)
    store = Store()
    store.bulk_load(ntriples(triples), RdfFormat.N_TRIPLES)
    return Graph(BASE, lambda query: python_results(store.query(query.text)), trajectory)


def record(ledger, runs):
    """Gives the IRIs of the runs."""
    names = []
    for each in runs:
        with ledger.run(each.goal or "A goal", task=each.task) as live:
            for step in each.steps:
                fields = {name: getattr(step, name) for name in ("arguments", "result", "error")}
                live.step(step.trigger, cue=step.cue, **fields)
            live.finish(each.outcome)
        names.append(live.id)
    return names
