"""A Harbor trial: a folder in which the task and the reward lie around `agent/trajectory.json`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.files.sources import one_source
from aiobr_graph.importers.fields import dig, name_of, objects
from aiobr_graph.importers.metadata import verdict_of
from aiobr_graph.model.errors import UnreadableError

_TRAJECTORY = "trajectory.json"


def trial_facts(log: str) -> dict[str, Any]:
    """The task, reward and outcome of the trial, or of its step, whose agent wrote this log."""
    agent = Path(os.path.abspath(log)).parent  # noqa: PTH100
    if agent.name != "agent" or not (result := _result_above(agent)):
        return {}
    task, home = name_of(result.get("task_name")), agent.parent
    if home.parent.name == "steps":
        steps = (s for s in objects(result.get("step_results")) if s.get("step_name") == home.name)
        task, result = f"{task}/{home.name}", next(steps, {})
    rewards = dig(result, "verifier_result", "rewards")
    rewards = rewards or _read(home / "verifier/reward.json") or _read(home / "verifier/reward.txt")
    if isinstance(rewards, dict):
        rewards = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    facts = verdict_of({"reward": rewards}) | {"task": task}
    return {name: fact for name, fact in facts.items() if fact is not None}


def converted_to(log: str) -> str | None:
    """The trajectory that Harbor made of this log, if it is an agent's own log in a trial."""
    for folder in Path(os.path.abspath(log)).parents:  # noqa: PTH100
        if folder.name == "agent" and _result_above(folder):
            return str(folder / _TRAJECTORY)
    return None


def _result_above(agent: Path) -> dict[str, Any] | None:
    home = agent.parent
    result = _read((home.parent.parent if home.parent.name == "steps" else home) / "result.json")
    return result if dig(result, "task_name") else None


def _read(file: Path) -> Any:
    with suppress(UnreadableError):
        return embedded_json(one_source(file).read().strip()) if os.path.isfile(file) else None  # noqa: PTH113
    return None
