"""Results of tau-bench (rows with a `traj`) and tau2-bench (a file of `simulations`).

Their `info`, `tasks` and the rest of `reward_info` hold the answers, and are never read.
"""

from collections.abc import Iterator
from dataclasses import replace

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import dig, name_of, objects
from aiobr_graph.importers.transcript import looks_unique


def is_results(record: Record) -> bool:
    """Whether this is a file of tau2's simulations."""
    simulations = record.get("simulations")
    if simulations == []:
        return record.get("tasks") is not None
    return any("task_id" in each and "messages" in each for each in objects(simulations))


def is_run(record: Record) -> bool:
    """Whether this is one run of either benchmark."""
    keys = record.value if isinstance(record.value, dict) else ()
    return "task_id" in keys and ("traj" in keys or ("messages" in keys and "reward_info" in keys))


def simulations(results: Record) -> Iterator[Record]:
    """Each simulation, with the agent and the model that the file names once for all."""
    agent = dig(results.value, "info", "agent_info")
    shared = {"agent": dig(agent, "implementation"), "model": dig(agent, "llm")}
    for simulation in results.field("simulations").objects():
        yield replace(simulation, value=shared | {"reward_info": None} | simulation.value)


def own_id(run: Record) -> str | None:
    """A simulation's id, unless a converter has put a mere counter there."""
    given = name_of(run.get("id"))
    if not (is_run(run) and given and looks_unique(given)):
        return None
    return f"tau2:{given}:{name_of(run.get('task_id'))}:{name_of(run.get('trial'))}"
