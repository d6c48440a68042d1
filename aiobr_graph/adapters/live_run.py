"""A run in progress: a framework's events as steps, written in the order of the calls."""

import logging
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from aiobr_graph.adapters.error_isolation import error_text, log, logs_errors, snapshot
from aiobr_graph.advice.notices import without_notices
from aiobr_graph.backlog import Backlog
from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.run import Run, reported_tokens
from aiobr_graph.model.errors import LedgerUnavailableError, NotFoundError, UsageError
from aiobr_graph.model.runs import OUTCOMES, Message, Step, Trajectory, words_of
from aiobr_graph.model.usage import Usage, step_fields
from aiobr_graph.text.refusals import refusal_in

Judge = Callable[[Trajectory], str | bool | None]
Ending = Literal["finished", "failed", "paused"]


def ending_of(error: BaseException | None) -> Ending:
    if error is None:
        return "finished"
    # An interrupt or a cancellation says nothing of how the work would have gone.
    is_failure = isinstance(error, Exception) and type(error).__name__ != "CancelledError"
    return "failed" if is_failure else "paused"


def outcome_of(verdict: object) -> str:
    if verdict is None or isinstance(verdict, bool):
        return {None: "unknown", True: "success", False: "failure"}[verdict]
    if not isinstance(verdict, str) or verdict not in OUTCOMES:
        raise UsageError(f"the outcome is {verdict!r}; it must be one of {', '.join(OUTCOMES)}")
    return verdict


def new_group() -> str:
    return uuid.uuid4().hex[:8]


def joined(*texts: str | None) -> str | None:
    return "\n\n".join(text for text in texts if text) or None


class StoredRun:
    """A live run's counterpart in the ledger. Only the backlog's thread writes through it.

    A run that is resumed adds to what its earlier part left in the ledger.
    """

    def __init__(self, ledger: Ledger, name: str | None, parent: "StoredRun | None") -> None:
        self.name = name or str(uuid.uuid4())
        self._ledger, self._parent = ledger, parent
        self._named = bool(name)
        self._facts: dict[str, Any] = {}
        self._run: Run | None = None
        self._earlier = Trajectory(id=self.name)
        self._messages: list[Message] = []
        self._begun = self._complained = False

    def attempt(self, write: Callable[[], object]) -> None:
        """Log the run's first failure as a warning, and the rest more quietly."""
        try:
            write()
        except LedgerUnavailableError:
            raise
        except Exception as error:
            level = logging.DEBUG if self._complained else logging.WARNING
            log.log(level, "Run %s is not fully recorded: %s", self.name, error_text(error))
            self._complained = True

    def follow(self, tag: str, *, even_if_judged: bool) -> None:
        """Resume the latest run with this tag, unless this one has begun or the user named it."""
        if self._named or self._begun:
            return
        for run in self._ledger.runs(tag=tag, limit=1):
            if not run.retracted and (even_if_judged or run.outcome == "unknown"):
                self.name, self._named = run.id, True

    def describe(self, facts: dict[str, Any]) -> None:
        self._facts, self._run = facts, None
        self._open()

    def _open(self) -> Run:
        if self._run is None:
            if self._named and not self._begun:
                with suppress(NotFoundError):
                    self._earlier = self.read()
                self._messages = list(self._earlier.closing_messages)
            self._begun = True
            parent = self._parent.name if self._parent else None
            self._run = self._ledger.run(id=self.name, parent=parent, **self._facts)
        return self._run

    def step(self, trigger: str, messages: list[Message], **fields: Any) -> None:
        """In a resumed run, the earlier part's closing messages go before the first new step."""
        self._open().step(trigger, messages=self._messages + messages, **fields)
        self._messages = []

    def end(self, messages: list[Message], tokens: int | None, other: list[Usage]) -> None:
        run, earlier = self._open(), self._earlier
        closing = self._messages + messages
        placed = [
            replace(u, steps_before=len(earlier.steps) + (u.steps_before or 0)) for u in other
        ]
        run.finish(
            other_usage=[*earlier.other_usage, *placed] if placed else None,
            closing_messages=closing if closing or earlier.closing_messages else None,
            tokens=None if tokens is None else tokens + (earlier.tokens or 0),
        )
        self._messages = []

    def finish(self, outcome: str, **facts: Any) -> None:
        self._open().finish(outcome, **facts)

    def read(self) -> Trajectory:
        return self._ledger.replay(self._run or self.name)


@dataclass(eq=False)
class Call:
    """A tool call that a model has asked for, that is running, or that has its `status`."""

    trigger: str
    arguments: Any = None
    parallel_group: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    status: str | None = None
    result: Any = None
    error: str | None = None

    @property
    def running(self) -> bool:
        return self.started_at is not None and self.status is None


@dataclass(eq=False)
class LiveRun:
    """Safe across threads. Only `wait_and_judge` and `so_far` wait for the ledger.

    Nothing is written before `begin` or the first call. `ending` is how the latest invocation
    within the run ended, and `paused_by` the `id` of the exception, if one paused it. `named_model`
    is the user's own name for the model that is called first.
    """

    stored: StoredRun
    backlog: Backlog
    parent: "LiveRun | None" = None
    judge: Judge | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    ending: Ending = "finished"
    paused_by: int | None = None
    named_model: str | None = None
    tokens: int | None = None
    begun: bool = False

    def __post_init__(self) -> None:
        self._lock = threading.RLock()
        self._waiting: deque[Call | Message | Usage] = deque()
        self._first_model: str | None = None
        self._issuer: Usage | None = None
        self._other_usage: list[Usage] = []
        self._steps_written = 0
        self._messages: list[Message] = []
        self.latest_failures: deque[Call] = deque(maxlen=16)
        self._described: dict[str, Any] | None = None
        self._given: dict[str, Any] = {}
        self._ended = False

    def _write(self, write: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
        stored = self.stored
        logs_errors(self.backlog.put)(lambda: stored.attempt(lambda: write(*args, **kwargs)))

    def describe(self, *, tags: Iterable[str] = (), **facts: Any) -> None:
        """Add the facts that the run lacks."""
        with self._lock:
            known = {name: fact for name, fact in self.facts.items() if fact is not None}
            tags = {*known.get("tags", ()), *([tags] if isinstance(tags, str) else tags)}
            self.facts = facts | known | {"tags": tags}

    def follow(self, tag: str, *, even_if_judged: bool) -> None:
        self._write(self.stored.follow, tag, even_if_judged=even_if_judged)

    def begin(self) -> None:
        if self.parent and not self.parent.begun:
            self.parent.begin()
        with self._lock:
            if self.facts != self._described:
                self.begun, self._described = True, self.facts
                self._write(self.stored.describe, self.facts)

    def cue(self, text: str | None) -> None:
        """The user said something. The first thing said is the goal, if the run has none."""
        if text and text.strip():
            self.describe(goal=text)
            self._add(Message("user", text))

    def said(self, text: str | None) -> None:
        if text and text.strip():
            self._add(Message("agent", text))

    def count(self, usage: Any, model: str | None = None, *, in_tool: bool = False) -> None:
        """A model has replied. Its tokens go on the next step, unless it was asked `in_tool`."""
        tokens = usage if isinstance(usage, Usage) else reported_tokens(snapshot(usage))
        size = tokens.tokens if isinstance(tokens, Usage) else tokens
        if not size:
            return
        with self._lock:
            self.tokens = (self.tokens or 0) + size
            if isinstance(tokens, Usage):
                model = model or tokens.model
                if not in_tool:
                    self._first_model = self._first_model or model
                if model in (None, self._first_model):
                    model = self.named_model or model
                tokens = replace(tokens, model=model, started_at=datetime.now(UTC))
                (self._keep_apart if in_tool else self._add)(tokens)

    def hand_tokens_to(self, parent: "LiveRun") -> None:
        """Count this run's tokens as those of one of its parent's tools."""
        with self._lock:
            self._end_reply()
            rest = (self.tokens or 0) - sum(each.tokens for each in self._other_usage)
        for usage in (*self._other_usage, {"total_tokens": rest}):
            parent.count(usage, in_tool=True)

    def _keep_apart(self, usage: Usage) -> None:
        self._other_usage.append(replace(usage, steps_before=self._steps_written))

    def _end_reply(self) -> None:
        if self._issuer:
            self._keep_apart(self._issuer)
        self._issuer = None

    def expect(self, trigger: str, arguments: Any, group: str | None = None) -> Call:
        """Keep a place for a call, so that parallel calls stand in the order the model gave."""
        call = Call(trigger, snapshot(arguments), group)
        self._add(call)
        return call

    def start(self, call: Call) -> Call:
        """Calls that overlap are parallel, whatever the framework tells of them."""
        self.begin()
        with self._lock:
            others = [c for c in self._waiting if isinstance(c, Call) and c.running]
            if others and call.parallel_group is None:
                call.parallel_group = others[0].parallel_group or new_group()
                for other in others:
                    other.parallel_group = other.parallel_group or call.parallel_group
            call.started_at = datetime.now(UTC)
        return call

    def complete(
        self, call: Call, result: Any = None, *, error: BaseException | str | None = None
    ) -> None:
        status = "ok" if error is None else "error"
        if isinstance(error, BaseException) and ending_of(error) == "paused":
            status, error = "cancelled", None
        elif isinstance(error, BaseException):
            error = error_text(error)
        # Some frameworks report what the model was shown, which may hold our own advice.
        if isinstance(result, str) and refusal_in(result) and not error:
            result, error = None, result
        if error is not None:
            if refusal_in(error):
                status = "cancelled"
            error = without_notices(error)
        if isinstance(result, str):
            result = without_notices(result)
        self._conclude(call, status, snapshot(result), error)

    def abandon(self, call: Call, cause: BaseException | None) -> None:
        """End a call whose result the framework will never report."""
        self._conclude(call, "cancelled" if ending_of(cause) == "paused" else "unknown")

    def _conclude(
        self, call: Call, status: str, result: Any = None, error: str | None = None
    ) -> None:
        self.begin()
        with self._lock:
            if call.status is None:
                call.status, call.result, call.error = status, result, error
                call.ended_at = datetime.now(UTC)
                if status == "error":
                    self.latest_failures.append(call)
                self._release()

    def forget(self, *calls: Call) -> None:
        """Drop calls that will not be made, or will be made again from their start."""
        with self._lock:
            self._waiting = deque(entry for entry in self._waiting if entry not in calls)
            self._release()

    def _add(self, entry: Call | Message | Usage) -> None:
        with self._lock:
            self._waiting.append(entry)
            self._release()

    def _release(self, *, overtaking: bool = False) -> None:
        """Write finished calls, up to the first unfinished one or, if `overtaking`, past it."""
        running: list[Call] = []
        while self._waiting:
            entry = self._waiting.popleft()
            if isinstance(entry, Message):
                self._messages.append(entry)
                if entry.role == "user":
                    self._end_reply()
            elif isinstance(entry, Usage):
                self._end_reply()
                self._issuer = entry
            elif entry.status is not None:
                fields = vars(entry) | step_fields(self._issuer)
                self._write(self.stored.step, **fields, messages=self._take_messages())
                self._issuer, self._steps_written = None, self._steps_written + 1
            elif not (overtaking or self._ended):
                self._waiting.appendleft(entry)
                break
            elif entry.running:
                running.append(entry)
        self._waiting.extend(running)

    def _take_messages(self) -> list[Message]:
        messages, self._messages = self._messages, []
        return messages

    def finish(self, outcome: str, **facts: Any) -> None:
        """Record the user's own verdict, which overrides the one that `end` infers."""
        self.begin()
        with self._lock:
            self._given |= {name: fact for name, fact in facts.items() if fact is not None}
            if outcome != "unknown":
                self._given["outcome"] = outcome
            self._write(self.stored.finish, outcome, **facts)

    def end(self) -> None:
        """A call that is still running is written when it ends, if it ever does."""
        self.begin()
        with self._lock:
            self._release(overtaking=True)
            self._ended = True
            self._end_reply()
            self._write(self.stored.end, self._take_messages(), self.tokens, [*self._other_usage])
            if self.ending == "failed" or self._given:
                outcome = "failure" if self.ending == "failed" else "unknown"
                self._write(self.stored.finish, **{"outcome": outcome} | self._given)

    @logs_errors
    def wait_and_judge(self) -> None:
        """After `end`: give the ledger time to take the run, and have it judged."""
        if self.parent:
            return
        written = self.backlog.wait()
        if self.judge and self.ending == "finished" and "outcome" not in self._given:
            if written:
                self._ask_judge(self.judge)
                self.backlog.wait()
            else:
                self._write(self._ask_judge, self.judge)

    @logs_errors
    def _ask_judge(self, judge: Judge) -> None:
        outcome = outcome_of(judge(self.stored.read()))
        with self._lock:
            if outcome != "unknown" and "outcome" not in self._given:
                self._write(self.stored.finish, outcome)

    def so_far(self) -> tuple[str | None, list[Step], str | None]:
        """The goal, the finished steps, and what the user has said since the last of them."""
        self.begin()
        self.backlog.wait()
        stored = self.stored.read()
        with self._lock:
            held = [c for c in self._waiting if isinstance(c, Call) and c.status is not None]
            steps = [*stored.steps, *(Step(**vars(call)) for call in held)]
            return stored.goal, steps, None if held else words_of(self._messages, "user")
