"""The Agent Trajectory Interchange Format (ATIF), versions 1.x."""

# Unlike Path's methods, os.path.abspath leaves links be.
# ruff: noqa: PTH100
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.endings import ending_of
from aiobr_graph.importers.fields import (
    EXIT_CODE_KEYS,
    cost_of,
    dig,
    exit_code_of,
    facts_of,
    first,
    name_of,
    objects,
    output_of,
    text_of,
    time_of,
    verdict_for_id,
    verdict_of,
)
from aiobr_graph.importers.log_file import LogFile, ignore
from aiobr_graph.importers.model_calls import NO_MODEL
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript, looks_unique, trigger_of
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.refusals import Refusal

NAME = "atif"
_CONTINUATION = re.compile(r"\.cont-\d+\.json")
_CANCELLED_BY = {"rejected": "user", "declined": "user", "denied": "policy", "cancelled": "harness"}


def recognise(record: Record) -> str | None:
    """`atif`, if this is a trajectory."""
    version = name_of(record.get("schema_version")) or ""
    steps = objects(record.get("steps"))[:1]
    unversioned = steps and "agent" in record.value and {"step_id", "source"} <= set(steps[0])
    return NAME if version.upper().startswith("ATIF") or unversioned else None


def links(source: Source, records: Iterator[Record]) -> Iterator[str]:
    """The paths that the file's trajectories have and name."""
    return (path for record in records for path in _paths(record))


def _paths(record: Record) -> Iterator[str]:
    """The paths of this trajectory, of its sub-agents and of its continuation."""
    yield _path(record, Path(record.file).name)
    yield from _subagent_files(record)
    yield from _continuation_file(record)


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each trajectory with its continuations, and for each sub-agent's."""
    if len(log.files) == 1:
        for record in log.records():
            yield from _with_subagents(record, None, {}, log)
        return
    files: dict[str, list[Record]] = {}
    for record in log.records():
        files.setdefault(next(_paths(record)), []).append(record)
    named = {
        path for each in files.values() for record in each for path in list(_paths(record))[1:]
    }
    for path in sorted(files, key=named.__contains__):
        for record in files.pop(path, ()):
            yield from _with_subagents(record, None, files, log)


def _with_subagents(
    trajectory: Record, parent: str | None, files: dict[str, list[Record]], log: LogFile
) -> Iterator[RunRecord]:
    """A trajectory's run, then its sub-agents'. Each file that is read is taken out of `files`."""
    parts = [trajectory]
    while following := [r for path in _continuation_file(parts[-1]) for r in files.pop(path, ())]:
        parts += following
    run = _run(parts, parent, log)
    if len(parts) > 1:
        apart = (_run([part], None, replace(log, notify=ignore)) for part in parts)
        former = [name for each in apart for name in (each.id, *each.former_ids)]
        run = replace(run, former_ids=tuple(former))
    yield run
    for part in parts:
        children = [child for path in _subagent_files(part) for child in files.pop(path, ())]
        for child in (*part.field("subagent_trajectories").objects(), *children):
            yield from _with_subagents(child, run.id, files, log)


def _path(trajectory: Record, name: str) -> str:
    return os.path.abspath(Path(trajectory.file).parent / name)


def _subagent_files(trajectory: Record) -> list[str]:
    steps = objects(trajectory.get("steps"))
    results = [each for step in steps for each in objects(dig(step, "observation", "results"))]
    refs = [ref for each in results for ref in objects(each.get("subagent_trajectory_ref"))]
    return [
        _path(trajectory, name) for ref in refs if (name := name_of(ref.get("trajectory_path")))
    ]


def _continuation_file(trajectory: Record) -> list[str]:
    name = name_of(trajectory.get("continued_trajectory_ref"))
    return [_path(trajectory, name)] if name else []


def _run(parts: list[Record], parent: str | None, log: LogFile) -> RunRecord:
    for part in parts:
        if not isinstance(part.get("steps"), list):
            raise part.field("steps").expected("a list")
    head, agent, totals = parts[0], parts[0].get("agent"), parts[-1].get("final_metrics")
    names = [name_of(head.get(key)) for key in ("session_id", "trajectory_id")]
    facts = facts_of(head.get("extra")) | {"agent": name_of(dig(agent, "name"))}
    for row in (parts[-1].get("extra"), dig(totals, "extra")):
        log.report_verdicts(row, head)
        if facts["outcome"] is None:
            facts |= verdict_of(row)
    transcript = Transcript(names, facts["agent"], name_of(dig(agent, "model_name")), facts["task"])
    transcript.set_model(dig(agent, "model_name"))
    transcript.set_project(first(dig(agent, "extra"), "cwd", "working_dir"))
    steps = [step for part in parts for step in part.field("steps").objects()]
    calls: list[str | None] = []
    for step in steps:
        earlier = list(filter(transcript.awaits, calls))
        calls = [name_of(c.get("tool_call_id")) for c in objects(step.get("tool_calls"))] or earlier
        _add_step(step, calls, transcript)
    log.report_left_out(transcript, head)
    # The totals may take in the sub-agents, whose runs have their own.
    has_subagents = any(
        _subagent_files(part) or part.get("subagent_trajectories") for part in parts
    )
    if not (has_subagents and any(step.get("metrics") for step in steps)):
        transcript.add_total(tokens_in(_as_usage(totals)))
    run = transcript.record(
        _own_id(names, head, list(head.field("steps").objects())),
        verdict=verdict_for_id(facts),
        parent_id=parent,
        ended_by=_ending(steps[-1]) if steps else None,
        log=head.file,
        line=head.line,
        **facts | {"tokens": None, "cost": None},
    )
    # A continuation's total may be its own, or that of the whole run.
    cost = cost_of(dig(totals, "total_cost_usd"))
    is_total = cost is not None and (len(parts) == 1 or cost > (run.cost or 0))
    return replace(run, cost=cost) if is_total and not (has_subagents and run.cost) else run


def _ending(last: Record) -> str | None:
    """Claude Code leaves a notice, and no exception, when the provider fails it for good."""
    notice = text_of(last.get("message")) if last.get("model_name") == NO_MODEL else ""
    ending = ending_of("error", notice)
    return ending if ending != "crash" or notice.startswith("API Error") else None


def _as_usage(totals: Any) -> dict[str, Any]:
    fields = objects([dig(totals, "extra"), totals])
    return {key.removeprefix("total_"): n for each in fields for key, n in each.items()}


def _own_id(names: list[str | None], trajectory: Record, steps: list[Record]) -> str | None:
    """The run's id, or None if it may not be unique.

    Sub-agents and continuations may share a session's id, and test data may use a placeholder.
    """
    session, own = names
    embedded = ".subagent_trajectories" in trajectory.path
    continues = any(step.get("is_copied_context") for step in steps)
    continues = continues or _CONTINUATION.search(trajectory.file) is not None
    unique = any(name and looks_unique(name) for name in names)
    if not unique or (own is None and (embedded or continues)):
        return None
    agent = name_of(dig(trajectory.value, "agent", "name")) or ""
    return f"{NAME}:{session or ''}" + (f"/{own}" if own else f"@{agent}")


def _add_step(step: Record, calls: list[str | None], transcript: Transcript) -> None:
    source, words = _source(step), text_of(step.get("message"))
    # Context copied from an earlier trajectory was done there, but its request is still the goal.
    if step.get("is_copied_context") is True and (source != "user" or transcript.goal):
        return
    transcript.set_time(time_of(step.get("timestamp")))
    if source == "user":
        transcript.user(words)
    elif source in ("agent", "assistant"):
        transcript.set_model(step.get("model_name"))
        metrics = step.get("metrics")
        transcript.add_usage(tokens_in(metrics), cost_of(dig(metrics, "cost_usd")))
        transcript.agent(words)
        _add_calls(step, transcript)
    else:
        transcript.context(words)
        if source != "system":
            transcript.unknown_role(source)
    _add_results(step, list(filter(transcript.awaits, calls)), transcript)


def _source(step: Record) -> str:
    return (name_of(step.get("source")) or "").lower()


def _add_calls(step: Record, transcript: Transcript) -> None:
    transcript.new_turn()
    for call in step.field("tool_calls").objects():
        trigger = trigger_of(call.get("function_name"))
        transcript.call(call.get("tool_call_id"), trigger, call.get("arguments"))


def _add_results(step: Record, calls: list[str | None], transcript: Transcript) -> None:
    """A result may name no call: then it belongs to the latest `calls` that still lack one."""
    by_call: dict[str | None, list[dict[str, Any]]] = {}
    for result in step.field("observation").field("results").objects():
        by_call.setdefault(name_of(result.get("source_call_id")), []).append(result.value)
    unassigned = by_call.pop(None, [])
    if not step.get("tool_calls"):
        unassigned = [result for result in unassigned if result.get("content") is not None]
    for call_id, results in by_call.items():
        _assign_results(results, [call_id] * max(calls.count(call_id), 1), step, transcript)
    unanswered = [each for each in calls if each not in by_call]
    spoke = _source(step) in ("agent", "assistant") and step.get("message")
    if unassigned and spoke and not step.get("tool_calls"):
        with transcript.content_id.missed_by_first_reader():
            _add_observation(unassigned, unanswered, step, transcript)
    elif unassigned and unanswered:
        _assign_results(unassigned, unanswered, step, transcript)
    elif unassigned:
        transcript.left_out["Observations that follow no call"] += len(unassigned)


def _add_observation(
    results: list[dict[str, Any]], calls: list[str | None], step: Record, transcript: Transcript
) -> None:
    """Add the results on a reply with no call: late ones, or those of commands in its text."""
    commands = objects(dig(embedded_json(step.get("message")), "commands"))
    if typed := [command for command in commands if "keystrokes" in command]:
        calls = [f"{step.path} {number}" for number in range(len(typed))]
        for call_id, command in zip(calls, typed, strict=True):
            transcript.call(call_id, "bash_command", command)
    if calls:
        _assign_results(results, calls, step, transcript)
    else:
        transcript.observed(text_of([result.get("content") for result in results]))
        transcript.left_out["Actions written as text, whose output is kept as a message"] += 1


def _assign_results(
    results: list[dict[str, Any]], calls: list[str | None], step: Record, transcript: Transcript
) -> None:
    """Give each call a result if their numbers agree, and otherwise all results to the last."""
    outputs = [output_of(result.get("content")) for result in results]
    extras = [_extras(result, step, len(calls)) for result in results]
    if len(results) == len(calls):
        for call_id, output, extra in zip(calls, outputs, extras, strict=True):
            status, code, refusal = _status(extra), _exit_code(extra), _refusal(extra)
            transcript.result(call_id, output, status=status, code=code, refusal=refusal)
        return
    for call_id in calls[:-1]:
        transcript.result(call_id, None, status="ok")
    transcript.result(
        calls[-1],
        outputs[0] if len(outputs) == 1 else "\n\n".join(map(text_of, outputs)),
        status="error" if "error" in map(_status, extras) else None,
        code=next(filter(None, map(_exit_code, extras)), None),
    )


def _extras(result: dict[str, Any], step: Record, calls: int) -> list[Any]:
    """The objects that may say whether a call failed.

    ATIF has no field for failure, but converters keep their source's flag in `extra`.
    """
    own = result.get("source_call_id")
    made = objects(step.get("tool_calls"))
    extras = [result, result.get("extra")]
    extras += (call.get("extra") for call in made if own and call.get("tool_call_id") == own)
    if calls == 1 and len(made) <= 1:
        extras.append(step.get("extra"))
    inner = ("metadata", "tool_result_metadata", "invocation")
    return extras + [dig(extra, key) for extra in extras for key in inner]


def _status_words(extras: list[Any]) -> list[str]:
    return [(name_of(dig(extra, "status")) or "").lower() for extra in extras]


def _exit_code(extras: list[Any]) -> int | None:
    """The command's own, or 1 for any other sign of failure that is not a flag or a status."""
    codes = [first(extra, *EXIT_CODE_KEYS) for extra in extras]
    codes = [code for code in map(exit_code_of, codes) if code is not None]
    words = set(_status_words(extras))
    signs = (first(extra, "error", "isError") or dig(extra, "success") is False for extra in extras)
    if any(signs) or words & {"failure", "errored", "timeout", "timed_out"}:
        return 1
    return max(codes, key=bool, default=None)


def _refusal(extras: list[Any]) -> Refusal | None:
    words = _status_words(extras)
    return next((Refusal(_CANCELLED_BY[word]) for word in words if word in _CANCELLED_BY), None)


def _status(extras: list[Any]) -> str | None:
    words = _status_words(extras)
    if any(word in ("error", "failed") for word in words):
        return "error"
    flags = (first(extra, "is_error", "tool_result_is_error") for extra in extras)
    flag = next((flag for flag in flags if isinstance(flag, bool)), None)
    if flag is None:
        return None
    return "error" if flag else "ok"
