"""Building a run from a log's messages, calls and results, in the order of the log."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.codex_wording import SCRIPT_TOOL, with_commands, without_header
from aiobr_graph.importers.failure_wording import reads_as_failure, reports_bad_exit
from aiobr_graph.importers.fields import name_of, output_of, parts_as_text
from aiobr_graph.importers.model_calls import ModelCalls
from aiobr_graph.importers.tokens import Tokens, tokens_in
from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import Message, RunRecord, Step, with_totals
from aiobr_graph.model.usage import Usage
from aiobr_graph.store.cancellations import with_feedback
from aiobr_graph.text.refusals import Refusal, refusal_in
from aiobr_graph.text.shell import script_of
from aiobr_graph.text.tool_calls import shell_output, trigger_named

HASH_PREFIX = "sha256:"

UNNAMED_TOOL = "(unnamed)"
_UNIQUE_ID = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}|(?=[a-z]{0,19}[0-9])(?=[0-9]{0,19}[a-z])[0-9a-z]{20}", re.I
)

_INJECTED_TAGS = (
    "agent-message",
    "app-context",
    "bash-input",
    "bash-stderr",
    "bash-stdout",
    "codex_internal_context",
    "cross-session-message",
    "environment_context",
    "environment_details",
    "goal_context",
    "hook_prompt",
    "ide_diagnostics",
    "ide_opened_file",
    "ide_selection",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "permissions instructions",
    "recommended_plugins",
    "skill",
    "skills_instructions",
    "subagent_notification",
    "system-reminder",
    "task-notification",
    "teammate-message",
    "turn_aborted",
    "user-prompt-submit-hook",
    "user_instructions",
    "user_shell_command",
)
# A block begins a line or follows another, so that a user who only mentions a tag keeps it.
_INJECTED_BLOCK = re.compile(
    rf"(?:^|(?<=>))<({'|'.join(_INJECTED_TAGS)})(?: [^<>\n]*)?>.*?(?:</\1>|\Z)", re.M | re.S
)
_PROJECT_NOTES = re.compile(r"^# AGENTS\.md instructions.*?(?:</INSTRUCTIONS>|\Z)", re.M | re.S)
_INTERRUPTION = re.compile(r"^\[Request interrupted by user[ a-z]*\]$", re.M)
_IMAGE_FRAME = re.compile(r"<image(?: [^<>\n]*)?>\s*(\[image\])\s*</image>")
_COMMAND_PART = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-|\Z)", re.S)
_FROM_A_PEER = "Another Claude session sent a message"
_EDITOR_CONTEXT, _EDITOR_REQUEST = "# Context from my IDE setup", "## My request for Codex:"


class ContentId:
    """The id of a run whose log gives it none: a running hash of its events.

    It hashes events and not their JSON, so a reply has the same hash when the next request repeats
    it. Once the run `is_distinct`, as it is when it has a goal, the hash after each event is kept,
    so that a log which has grown can be matched with its stored run. The former hash is the one
    that the first version of the readers computed.
    """

    def __init__(self) -> None:
        self.is_distinct = False
        self._hash = hashlib.sha256()
        self._former_hash: Any = None
        self._skip_former = False
        self._prefixes: list[str] = []
        self._former_prefixes: list[str] = []

    def add(self, *event: Any) -> None:
        if self._former_hash and not self._skip_former:
            self.add_former(*event)
        self._hash.update(_canonical_json(event))
        if self.is_distinct:
            self._prefixes.append(_hash_id(self._hash))

    def add_former(self, *event: Any) -> None:
        """Add an event as the first reader read it, to the former hash only."""
        self._former_hash = self._former_hash or self._hash.copy()
        self._former_hash.update(_canonical_json(event))
        if self.is_distinct:
            self._former_prefixes.append(_hash_id(self._former_hash))

    @contextmanager
    def missed_by_first_reader(self) -> Iterator[None]:
        """Keep the events of this block out of the former hash."""
        self._former_hash, self._skip_former = self._former_hash or self._hash.copy(), True
        yield
        self._skip_former = False

    def ids(self, verdict: Any) -> dict[str, Any]:
        """The id fields of a `RunRecord`.

        A `verdict`, such as a reward, changes only the final id, so that the record still matches
        the run that was stored before it had one.
        """
        ids = self._prefixes or [_hash_id(self._hash)]
        former = [_hash_id(self._former_hash)] if self._former_hash else []
        if verdict is not None:
            ids = [*ids, _with_verdict(ids[-1], verdict)]
            former = [_with_verdict(each, verdict) for each in former]
        earlier = (*ids[:-1], *self._former_prefixes)
        # The ids after 1, 2, 4, ... events. A shorter copy of this log has the first few of them.
        doubling = (self._prefixes[2**n - 1] for n in range(len(self._prefixes).bit_length()))
        return {
            "id": ids[-1],
            "earlier_ids": earlier,
            "former_ids": tuple(former),
            "record_ids": tuple(doubling),
        }


def _canonical_json(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def _with_verdict(run_id: str, verdict: Any) -> str:
    return _hash_id(hashlib.sha256(_canonical_json([run_id, verdict])))


def _hash_id(hash: Any) -> str:
    return f"{HASH_PREFIX}{hash.hexdigest()[:32]}"


def trigger_of(tool: Any, server: Any = None) -> str:
    return trigger_named(name_of(tool) or UNNAMED_TOOL, name_of(server))


def looks_unique(identifier: str) -> bool:
    """Whether an id holds a UUID or as long a random part, unlike a counter or a placeholder."""
    return _UNIQUE_ID.search(identifier) is not None


@dataclass(frozen=True)
class _Call:
    index: int
    turn: Hashable


class Transcript:
    """Collects one run. Events are only appended, so a longer log extends a shorter one.

    `seed` goes into the content hash, to tell apart runs with the same events. A run that
    `has_own_id` is spared that hash. A reader sets `lists_calls_of_scripts` if what one of Codex's
    scripts calls will be steps of their own.
    """

    def __init__(self, *seed: Any, has_own_id: bool = False) -> None:
        self.goal: str | None = None
        self.project: str | None = None
        self.lists_calls_of_scripts = False
        self.content_id = ContentId()
        self.left_out: Counter[str] = Counter()
        self._steps: list[Step] = []
        self._turns: list[Hashable] = []
        self._turn = 0
        self._waiting: dict[str | None, list[_Call]] = {}
        self._messages: list[Message] = []
        self._model_calls = ModelCalls()
        self._now: datetime | None = None
        self._span: tuple[datetime, datetime] | None = None
        self._goal_is_open = False
        self._has_own_id = has_own_id
        self._hash_event("seed", *seed)

    @property
    def is_empty(self) -> bool:
        """Whether nobody has spoken or acted."""
        return not (self._steps or self._messages)

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    @property
    def next_step(self) -> int:
        """The index that the next call's step will have."""
        return len(self._steps)

    @property
    def is_waiting(self) -> bool:
        """Whether a call of the latest turn has no result yet."""
        return any(calls[-1].turn == self._turns[-1] for calls in self._waiting.values())

    def set_time(self, time: datetime | None, *, extend: bool = True) -> None:
        """Set the wall time of the next events. `extend` counts it in the run's start and end."""
        self._now = time
        if time and extend:
            start, end = self._span or (time, time)
            self._span = min(start, time), max(end, time)

    def context(self, text: str) -> None:
        """Add a system prompt, which goes into the content hash but is not stored."""
        if text:
            self._hash_event("context", text)

    def user(self, text: str) -> None:
        """The user said something."""
        text = _typed_by_user(text)
        if text.strip():
            if self._goal_is_open or not self.goal:
                self.goal = text
            self.content_id.is_distinct, self._goal_is_open = True, False
            self._messages.append(Message("user", text))
            self.new_turn()
            self._model_calls.end_reply()
            self._hash_event("user", text)

    def observed(self, text: str) -> None:
        """Add the harness's answer to an action that was written as text, as a user message."""
        if text.strip():
            self._messages.append(Message("user", text))
            self._hash_event("observed", text)

    def reopen_goal(self) -> None:
        """After a rewind, make the user's next message the goal, if there is no step yet."""
        self._goal_is_open = not self._steps

    def agent(self, text: str) -> None:
        """The agent said something."""
        if text.strip():
            self._messages.append(Message("agent", text))
            self._hash_event("agent", text)

    def unknown_role(self, role: str) -> None:
        """Count a message that is left out because of its role."""
        self.left_out[f"Messages with the unknown role {role[:40]!r}"] += 1

    def new_turn(self) -> None:
        """Say that the calls which follow are not parallel to those before."""
        self._turn += 1

    def call(self, call_id: Any, trigger: str, arguments: Any, *, turn: str | None = None) -> None:
        """The agent called a tool. Calls are parallel within a turn, which `turn` may name."""
        key, arguments = name_of(call_id), None if arguments == "" else embedded_json(arguments)
        self._hash_event("call", key, trigger, arguments)
        if trigger == SCRIPT_TOOL and not self.lists_calls_of_scripts:
            arguments = with_commands(arguments)
        self._turns.append(turn or self._turn)
        self._model_calls.issue(len(self._steps))
        self._waiting.setdefault(key, []).append(_Call(len(self._steps), self._turns[-1]))
        self._steps.append(
            Step(
                trigger,
                arguments=arguments,
                status="unknown",
                messages=tuple(self._messages),
                started_at=self._now,
            )
        )
        self._messages, self._goal_is_open = [], False

    def awaits(self, call_id: Any) -> bool:
        """Whether a call with this id has no result yet."""
        return name_of(call_id) in self._waiting

    def result(
        self,
        call_id: Any,
        output: Any,
        *,
        status: str | None = None,
        tool: Any = None,
        code: int | None = None,
        refusal: Refusal | None = None,
    ) -> None:
        """Add a call's result. Without a `status` or an exit `code`, its text tells the status.

        `refusal` is the log's own mark on a call that was stopped. The text may give more detail.
        """
        self.new_turn()
        output = output_of(output)
        index = self._answered(name_of(call_id), tool)
        self._hash_event("result", index, output, status)
        if index is None:
            self.left_out["Tool results that answer no call"] += 1
            return
        step = self._steps[index]
        output, told = without_header(parts_as_text(output))
        if status != "cancelled" and (told == "error" or _is_failed_mcp_command(step, output)):
            status = "error"
        status = status or told
        if code is not None and status != "cancelled":
            status = "error" if code or status == "error" else "ok"
        if refusal or status != "ok":
            refusal = refusal_in(output) or refusal
        if refusal:
            status = "cancelled"
            step = replace(step, cancelled_by=refusal.by, feedback=refusal.feedback)
        status = status or ("error" if reads_as_failure(output) else "ok")
        backwards = step.started_at and self._now and self._now < step.started_at
        # A time that was set once for the call and its result says only when the step began.
        untimed = backwards or self._now is step.started_at
        step = replace(step, status=status, ended_at=None if untimed else self._now)
        if status == "error":
            text = "" if output is None else as_text(output)
            self._steps[index] = replace(step, result=None, error=text if text.strip() else None)
        else:
            self._steps[index] = replace(step, result=output)

    def revise_dropped(self, **fields: Any) -> None:
        """Change the last turn's calls that the harness cancelled, when a later record explains."""
        for index in reversed(range(len(self._steps))):
            if self._messages or self._turns[index] != self._turns[-1]:
                return
            if self._steps[index].cancelled_by == "harness":
                self._steps[index] = replace(self._steps[index], **fields)

    def still_running(self, call_id: Any, output: Any) -> None:
        """Keep the output so far of a call whose process has not ended."""
        self.new_turn()
        if calls := self._waiting.get(name_of(call_id)):
            index = calls[-1].index
            self._steps[index] = replace(self._steps[index], result=output or None)

    def exited(self, call_id: Any, output: str, code: int) -> None:
        """A shell command ended."""
        self.result(call_id, shell_output(output, code), status="error" if code else "ok")

    def add_usage(
        self,
        tokens: Tokens | None,
        cost: float | None = None,
        *,
        key: Any = None,
        step: int | None = None,
    ) -> None:
        """Count one model call, before its tool calls. A larger count under `key` replaces it.

        Where the count follows them, `step` is what `next_step` was before the first.
        """
        if tokens is not None or cost is not None:
            steps = len(self._steps)
            step = step if step is not None and step < steps else None
            self._model_calls.add(
                name_of(key), tokens, cost, time=self._now, steps=steps, step=step
            )

    def end_reply(self) -> None:
        """Say that the model call which was counted last issues none of the calls that follow."""
        self._model_calls.end_reply()

    def add_total(self, tokens: Tokens | None) -> None:
        """Count many model calls at once. Those that `add_usage` has counted are among them."""
        if tokens:
            self._model_calls.add_total(tokens)

    def add_totals(self, by_model: Any) -> None:
        """As `add_total`, for an object that gives each model its `usage` object."""
        for model, fields in by_model.items() if isinstance(by_model, dict) else ():
            tokens = tokens_in(fields)
            self.add_total(replace(tokens, model=model) if isinstance(tokens, Usage) else tokens)

    def set_model(self, model: Any) -> None:
        """Name the model of the next calls. The run's is the one that used most tokens."""
        self._model_calls.use(name_of(model))

    def set_project(self, folder: Any) -> None:
        """Name the working folder. The first one named is the run's project."""
        if not self.project and isinstance(folder, str) and folder:
            self.project = folder

    def record(self, own_id: str | None, *, verdict: Any = None, **facts: Any) -> RunRecord:
        """The run so far. `facts` that are not None replace what was collected.

        Without `own_id` its id is a hash of its content and its `verdict`.
        """
        started_at, ended_at = self._span or (None, None)
        ids: dict[str, Any] = {"id": own_id} if own_id else self.content_id.ids(verdict)
        collected = RunRecord(
            **ids,
            **self._model_calls.facts(with_feedback(self._grouped_steps(), self._messages)),
            goal=self.goal,
            closing_messages=tuple(self._messages),
            project=self.project,
            started_at=started_at,
            ended_at=None if ended_at == started_at else ended_at,
        )
        given = {key: fact for key, fact in facts.items() if fact is not None}
        return with_totals(replace(collected, **given))

    def _hash_event(self, *event: Any) -> None:
        if not self._has_own_id:
            self.content_id.add(*event)

    def _answered(self, key: str | None, tool: Any) -> int | None:
        """The step that a result belongs to. Ids may be missing, and may repeat."""
        if key not in self._waiting:
            key = None if key else self._latest_waiting(tool)
        calls = self._waiting.get(key)
        if not calls:
            return None
        latest = [call for call in calls if call.turn == calls[-1].turn]
        named = (call for call in latest if self._steps[call.index].trigger == trigger_of(tool))
        call = next(named, latest[0])
        calls.remove(call)
        if not calls:
            del self._waiting[key]
        return call.index

    def _latest_waiting(self, tool: Any) -> str | None:
        """The id of the call that a result without one answers: the first of the last turn."""
        keys = [key for key, calls in self._waiting.items() if calls[-1].turn == self._turns[-1]]
        triggers = {self._steps[self._waiting[key][-1].index].trigger: key for key in keys[::-1]}
        return triggers.get(trigger_of(tool), keys[0] if keys else None)

    def _grouped_steps(self) -> tuple[Step, ...]:
        """The steps, with each group of parallel calls named for the position of its first."""
        sizes = Counter(self._turns)
        names: dict[Hashable, str] = {}
        return tuple(
            replace(step, parallel_group=names.setdefault(turn, str(position)))
            if sizes[turn] > 1
            else step
            for position, (step, turn) in enumerate(zip(self._steps, self._turns, strict=True), 1)
        )


def _is_failed_mcp_command(step: Step, output: Any) -> bool:
    """A server's shell reports the call as done, whatever the command's exit code."""
    is_shell = step.trigger.startswith("mcp://") and script_of(step.trigger, step.arguments)
    return bool(is_shell) and reports_bad_exit(output)


def _typed_by_user(text: str) -> str:
    """The text without reminders, other agents' messages and the output of local commands."""
    if text.startswith(_FROM_A_PEER):
        return ""
    kept = _INTERRUPTION.sub("", _PROJECT_NOTES.sub("", _INJECTED_BLOCK.sub("", text)))
    kept = _IMAGE_FRAME.sub(r"\1", kept)
    if kept.lstrip().startswith(_EDITOR_CONTEXT) and _EDITOR_REQUEST in kept:
        kept = kept.partition(_EDITOR_REQUEST)[2]
    # Claude Code logs its own commands, such as /clear, name first, and prompts message first.
    if kept.lstrip().startswith("<command-name>") and "<command-message>" in kept:
        return ""
    if kept.lstrip().startswith(("<command-message>", "<command-name>")):
        kept = " ".join(_COMMAND_PART.findall(kept))
    return text if kept == text else kept.strip()
