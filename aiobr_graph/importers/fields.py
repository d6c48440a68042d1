"""Typed values from a log's fields, which may hold anything: text, times, costs and outcomes."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from aiobr_graph.model.json_values import as_text

EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode", "return_code")

_MAX_COUNT = 2**48
_MEDIA = ("image", "audio", "video", "file", "document", "blob", "uri", "screenshot")
_WRITTEN_PARTS = re.compile(r"""\[?\{["']type["']: ?["'](?:input_|output_)?(?:text|image)["']""")
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?")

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


def dig(value: Any, *keys: str) -> Any:
    """The value under a path of keys, or None where the path breaks off."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(value: Any, *keys: str) -> Any:
    """The value of the first of these fields that is not null."""
    for key in keys if isinstance(value, dict) else ():
        if (found := value.get(key)) is not None:
            return found
    return None


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects in a list."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def name_of(value: Any) -> str | None:
    """A name or an id, which a log may give as a number."""
    return (str(value).strip() or None) if type(value) in (str, int, float) else None


def number_of(value: Any) -> float | None:
    """A finite number, which a log may give as text."""
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value) else None
    return float(value) if isinstance(value, int | float) else None


def count_of(value: Any) -> int | None:
    """A count of tokens."""
    number = number_of(value)
    return int(number) if number is not None and 0 <= number < _MAX_COUNT else None


def exit_code_of(value: Any) -> int | None:
    """An exit code, which a table of logs may have made a float or text."""
    number = None if isinstance(value, bool) else number_of(value)
    return int(number) if number is not None and abs(number) < _MAX_COUNT else None


def cost_of(value: Any) -> float | None:
    """An amount of money."""
    number = number_of(value)
    return number if number is not None and 0 <= number < _MAX_COUNT else None


def time_of(value: Any) -> datetime | None:
    """A time in ISO 8601 (UTC if it has no zone), or since 1970 in seconds to nanoseconds."""
    try:
        if (seconds := number_of(value)) is not None:
            while seconds >= 1e11:
                seconds /= 1000
            return datetime.fromtimestamp(seconds, UTC) if seconds > 1 else None
        if not isinstance(value, str):
            return None
        time = datetime.fromisoformat(value)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None


def text_of(content: Any) -> str:
    """The text of a message's content, which may be a list of parts. An image becomes `[image]`."""
    if isinstance(content, list):
        return "\n\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return _part_text(content) or ""
    return "" if content is None else as_text(content)


def output_of(content: Any) -> Any:
    """A tool's output: the text of a list of content parts, and any other value as it is."""
    parts = content if isinstance(content, list) else ()
    if parts and all(_is_content_part(part) for part in parts):
        return text_of(parts)
    return content


def parts_as_text(output: Any) -> Any:
    """The text of content parts that a converter wrote out as JSON, or as Python prints them."""
    if not isinstance(output, str) or not _WRITTEN_PARTS.match(output):
        return output
    parts = None
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        if output.startswith("[{'"):
            parts = ast.literal_eval(output)
        else:
            listed = ",".join(filter(None, output.split("\n")))
            parts = json.loads(output if output.startswith("[") else f"[{listed}]")
    text = output_of(parts)
    return text if isinstance(text, str) else output


def _is_content_part(part: Any) -> bool:
    # A tool's own data may have a `type` of "file", or a `text`, beside fields that must be kept.
    kind = name_of(dig(part, "type")) or ""
    if kind in ("text", "input_text", "output_text"):
        worded = part.keys() == {"type", "content"} and isinstance(part["content"], str)
        return worded or isinstance(part.get("text"), str) or part.keys() <= {"type", "text"}
    holders = ("source", "data", "image_url", "file_data", "file_id", "file_url", "input_audio")
    return any(word in kind for word in _MEDIA) and first(part, *holders) is not None


def _part_text(part: dict[str, Any]) -> str | None:
    kind = name_of(part.get("type")) or "text"
    if kind.endswith("text") or kind == "refusal":
        words = first(part, "text", "content", "refusal")
        words = dig(words, "value") if isinstance(words, dict) else words
        return words if isinstance(words, str) else None
    if "tool" in kind:
        return None
    return next((f"[{word}]" for word in _MEDIA if word in kind), None)


def row_field(row: Any, *keys: str) -> Any:
    """The first of these fields in a row, or else in its `metadata`."""
    found = first(row, *keys)
    return first(dig(row, "metadata"), *keys) if found is None else found


def session_of(row: Any) -> str | None:
    """The id of the session or trace that a row or a message belongs to."""
    return name_of(row_field(row, *_SESSION_KEYS))


def outcome_of(value: Any) -> str | None:
    """The outcome that a word, a boolean, 1 or 0 stands for."""
    word = str(value) if isinstance(value, str | int | float) else ""
    word = unicodedata.normalize("NFKC", word).strip().lower().removesuffix(".")
    number = number_of(word.replace(",", "."))
    if number in (0, 1):
        return "success" if number else "failure"
    return _OUTCOMES.get(word)


def verdict_of(row: Any) -> dict[str, Any]:
    """The `reward` and `outcome` that a row gives. A reward of 1 or more is a success."""
    reward = number_of(_reward(row))
    word = outcome_of(row_field(row, *_OUTCOME_KEYS))
    outcome = None if word == "unknown" else word
    if outcome is None and reward is not None:
        outcome = "success" if reward >= _FULL_REWARD else "failure"
    return {"reward": reward, "outcome": outcome}


def unread_verdicts(row: Any) -> Iterator[tuple[str, Any]]:
    """A notice and the value, for a row's reward or outcome that cannot be read."""
    reward, outcome = _reward(row), row_field(row, *_OUTCOME_KEYS)
    if reward is not None and number_of(reward) is None:
        yield "Rewards that are not numbers, and so give no outcome", reward
    if outcome is not None and outcome_of(outcome) is None:
        yield "Outcomes that are no word for success or failure", outcome


def _reward(row: Any) -> Any:
    given = row_field(row, "reward")
    return dig(row, "reward_info", "reward") if given is None else given


def verdict_for_id(facts: dict[str, Any]) -> Any:
    """What an outcome adds to a content hash. Stored ids depend on it, so it must not change."""
    return facts["outcome"] and [facts["reward"], facts["outcome"]]


def facts_of(row: Any) -> dict[str, Any]:
    """The fields of a `RunRecord` that a row gives. Those that it lacks are None."""
    started_at = time_of(row_field(row, "start_time", "started_at"))
    ended_at = time_of(row_field(row, "end_time", "ended_at"))
    agent, tags = row_field(row, "agent", "agent_name", "agent_ref"), row_field(row, "tags")
    names = map(name_of, tags) if isinstance(tags, list) else ()
    return verdict_of(row) | {
        "task": name_of(row_field(row, "task_id", "instance_id", "task")),
        "agent": name_of(agent) or name_of(dig(agent, "name")),
        "project": name_of(row_field(row, "cwd", "working_directory", "working_dir")),
        "tags": tuple(dict.fromkeys(filter(None, names))),
        "tokens": count_of(row_field(row, "total_tokens", "tokens")),
        "cost": cost_of(row_field(row, "agent_cost", "cost", "total_cost", "cost_usd")),
        "started_at": started_at,
        "ended_at": None if started_at and ended_at and ended_at < started_at else ended_at,
    }
