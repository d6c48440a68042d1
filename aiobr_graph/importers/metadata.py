"""What the fields around a conversation say of its run: outcome, task, agent, cost and time."""

import unicodedata
from collections.abc import Iterator
from typing import Any

from aiobr_graph.importers.fields import (
    cost_of,
    count_of,
    dig,
    first,
    name_of,
    number_of,
    time_of,
)

_FULL_REWARD = 1 - 1e-6
_OUTCOMES = {
    **dict.fromkeys(("success", "succeeded", "pass", "passed", "true", "yes"), "success"),
    **dict.fromkeys(("resolved", "solved", "correct", "successful"), "success"),
    **dict.fromkeys(("failure", "failed", "fail", "false", "no"), "failure"),
    **dict.fromkeys(("unresolved", "unsolved", "incorrect", "unsuccessful"), "failure"),
    "unknown": "unknown",
}
_OUTCOME_KEYS = ("outcome", "success", "resolved", "passed")
_SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "thread_id", "trace_id")


def stated(row: Any, *keys: str) -> Any:
    """The first of these fields in a row, or else in its `metadata`."""
    found = first(row, *keys)
    return first(dig(row, "metadata"), *keys) if found is None else found


def session_of(row: Any) -> str | None:
    """The id of the session or trace that a row or a message belongs to."""
    return name_of(stated(row, *_SESSION_KEYS))


def outcome_of(value: Any) -> str | None:
    """The outcome that a word, a boolean, 1 or 0 stands for."""
    word = str(value) if isinstance(value, str | int | float) else ""
    word = unicodedata.normalize("NFKC", word).strip().lower().removesuffix(".")
    number = number_of(word.replace(",", "."))
    return _OUTCOMES.get(word if number not in (0, 1) else "true" if number else "false")


def verdict_of(row: Any) -> dict[str, Any]:
    """The `reward` and `outcome` that a row gives. A reward of 1 or more is a success."""
    reward = number_of(_reward(row))
    word = outcome_of(stated(row, *_OUTCOME_KEYS))
    outcome = None if word == "unknown" else word
    if outcome is None and reward is not None:
        outcome = "success" if reward >= _FULL_REWARD else "failure"
    return {"reward": reward, "outcome": outcome}


def unread_verdicts(row: Any) -> Iterator[tuple[str, Any]]:
    """What kind of value a row has for its reward or its outcome, if that cannot be read."""
    reward, outcome = _reward(row), stated(row, *_OUTCOME_KEYS)
    if reward is not None and number_of(reward) is None:
        yield "Rewards that are not numbers, and so give no outcome", reward
    if outcome is not None and outcome_of(outcome) is None:
        yield "Outcomes that are no word for success or failure", outcome


def _reward(row: Any) -> Any:
    given = stated(row, "reward")
    return dig(row, "reward_info", "reward") if given is None else given


def verdict_in(facts: dict[str, Any]) -> Any:
    """What an outcome adds to the id of a run that has none of its own. It must never change."""
    return facts["outcome"] and [facts["reward"], facts["outcome"]]


def facts_of(row: Any) -> dict[str, Any]:
    """The fields of a `RunRecord` that a row gives. Those that it lacks are None."""
    started_at = time_of(stated(row, "start_time", "started_at"))
    ended_at = time_of(stated(row, "end_time", "ended_at"))
    agent, tags = stated(row, "agent", "agent_name", "agent_ref"), stated(row, "tags")
    names = map(name_of, tags) if isinstance(tags, list) else ()
    return verdict_of(row) | {
        "task": name_of(stated(row, "task_id", "instance_id", "task")),
        "agent": name_of(agent) or name_of(dig(agent, "name")),
        "project": name_of(stated(row, "cwd", "working_directory", "working_dir")),
        "tags": tuple(dict.fromkeys(filter(None, names))),
        "tokens": count_of(stated(row, "total_tokens", "tokens")),
        "cost": cost_of(stated(row, "agent_cost", "cost", "total_cost", "cost_usd")),
        "started_at": started_at,
        "ended_at": None if started_at and ended_at and ended_at < started_at else ended_at,
    }
