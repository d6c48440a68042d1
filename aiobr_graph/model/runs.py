"""Runs and their steps: as they are reported, and as the ledger holds them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from datetime import datetime
from typing import Any, TypeVar, cast

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.usage import TOKEN_KINDS, Usage, beyond, total_of, usage_in

OUTCOMES = ("success", "failure", "unknown")
BETWEEN_MESSAGES = "\n\n"


@dataclass(frozen=True)
class Message:
    """One turn of a conversation. `role` is `user` or `agent`; `assistant` is read as `agent`."""

    role: str
    text: str

    def __post_init__(self) -> None:
        if self.role == "assistant":
            object.__setattr__(self, "role", "agent")


def words_of(messages: Iterable[Message], role: str) -> str | None:
    """All that one side said."""
    return BETWEEN_MESSAGES.join(m.text for m in messages if m.role == role and m.text) or None


def _join_words(value: object, messages: Sequence[Message], **roles: str) -> None:
    if messages and all(isinstance(m, Message) and isinstance(m.text, str) for m in messages):
        for name, role in roles.items():
            if getattr(value, name) is None:
                object.__setattr__(value, name, words_of(messages, role))


@dataclass(frozen=True)
class Step:
    """One thing that an agent did or that happened to it.

    `arguments` and `result` are JSON values; text that holds a JSON object or array is read as
    that JSON. `status` defaults to `error` when there is an `error`, and to `ok` otherwise.
    `delta` is `{key: [before, after]}`, and by default follows from the result's top-level fields.
    `messages` are the turns since the step before, in order. `cue` and `said` are what the user
    and the agent said in them, and follow from them unless they are given.
    A call that was refused or dropped is `cancelled`, which `cancelled_by` implies: `user`,
    `policy` or `harness`. `feedback` is what the user typed in stopping it.
    The tokens, `model` and `service_tier` are those of the model call that issued the step, as in
    `Usage`. Of calls that were made together, only the first has them.
    """

    trigger: str
    _: KW_ONLY
    arguments: Any = None
    result: Any = None
    error: str | None = None
    status: str | None = None
    transition_type: str = "action"
    confidence: float | None = None
    delta: Mapping[str, Sequence[Any]] | None = None
    cue: str | None = None
    said: str | None = None
    parallel_group: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    messages: Sequence[Message] = ()
    cancelled_by: str | None = None
    feedback: str | None = None
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    hour_cache_tokens: int | None = None
    model: str | None = None
    service_tier: str | None = None

    def __post_init__(self) -> None:
        if self.cancelled_by and not self.status:
            object.__setattr__(self, "status", "cancelled")
        _join_words(self, self.messages, cue="user", said="agent")


class _Deferred:
    """A field that may be given a function, which makes its value at each use.

    A long run's states would otherwise take memory as the square of its length.
    """

    def __get__(self, step: object, owner: type) -> Any:
        held = dict if step is None else vars(step)["state"]
        return held() if step is not None and callable(held) else held

    def __set__(self, step: object, value: Any) -> None:
        vars(step)["state"] = value


@dataclass(frozen=True, kw_only=True)
class Transition(Step):
    """A stored step. `state` holds the run's values after it; `id` is its IRI.

    `action` is what was done: the trigger or, for a shell tool, a command such as `git commit`.
    Where `artifact` is set, `result` is a summary and `Ledger.artifact` has the whole.
    """

    id: str
    position: int
    world_version: int | None = None
    artifact: str | None = None
    action: str | None = field(default=None, compare=False)
    state: Mapping[str, Any] = cast(Any, _Deferred())

    def __post_init__(self) -> None:
        """Nothing is filled in, so a copy that is made without its cue has none."""


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """What is known of a run apart from its identity and its steps.

    `closing_messages` are the turns after the last step, in which the agent said `answer` and the
    user `closing_cue`. `values` is the state before the first step. `log` is the path of the
    run's log from the folder that was imported, `log_folder` that folder's name, and `project`
    the folder that the log names.
    The four kinds of tokens add up to `tokens`. They are those of the steps and of `other_usage`,
    the model calls that issued no step. `cost` is what the log states. `ended_by` is `timeout`,
    `limit`, `quota`, `crash` or `cancelled`, and None if the agent ended the run. `failed_tests`
    are its verifier's, of the `test_count` that it ran.
    """

    goal: str | None = None
    outcome: str = "unknown"
    reward: float | None = None
    task: str | None = None
    agent: str | None = None
    model: str | None = None
    tags: tuple[str, ...] = ()
    tokens: int | None = None
    cost: float | None = None
    answer: str | None = None
    closing_cue: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    values: Mapping[str, Any] | None = None
    closing_messages: Sequence[Message] = ()
    log: str | None = None
    log_folder: str | None = None
    project: str | None = None
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    other_usage: tuple[Usage, ...] = ()
    ended_by: str | None = None
    failed_tests: tuple[str, ...] = ()
    test_count: int | None = None


@dataclass(frozen=True, kw_only=True)
class RunRecord(RunFacts):
    """A run as a log tells it: what an importer yields.

    `id` is the log's own id for the run, or else a hash of the record. In that case
    `earlier_ids` are the ids that the record had while it was shorter, shortest first, so that a
    log which has grown continues its run. `former_ids` are those that earlier versions of the
    reader gave it. `record_ids` name those of its records that another log may copy. `parent_id`
    is the `id` of the run that started this one or, if it is `forked`, whose history it goes on
    from. `line` is where it begins in its file. It is `revisable` if its log may be rewritten,
    as by an undo or a new score: then a record that contradicts an earlier one corrects it.
    An excerpt gives way to the run's own log.
    """

    id: str
    steps: tuple[Step, ...] = ()
    earlier_ids: tuple[str, ...] = ()
    former_ids: tuple[str, ...] = ()
    record_ids: tuple[str, ...] = ()
    parent_id: str | None = None
    forked: bool = False
    is_excerpt: bool = False
    revisable: bool = False
    line: int | None = None

    def __post_init__(self) -> None:
        _join_words(self, self.closing_messages, closing_cue="user", answer="agent")


@dataclass(frozen=True, kw_only=True)
class Trajectory(RunFacts):
    """A stored run. `id` is its IRI, and the name of its graph.

    `first_version` is the version of its first State. `labelled_at` is set once a user has
    given the outcome, which then beats the log's. `reader_version` is that of its log's reader.
    A run that is `forked` goes on from its `parent_run`, which did not start it.
    """

    id: str
    steps: tuple[Transition, ...] = ()
    parent_run: str | None = None
    first_version: int | None = None
    labelled_at: int | None = None
    retracted_at: int | None = None
    reader_version: int | None = None
    forked: bool | None = None
    scope: str | None = None


@dataclass(frozen=True)
class Found:
    """Where a run holds what was searched for, and the first line that does.

    `positions` are those of steps. 0 is the goal, and one past the last step is the end.
    """

    positions: tuple[int, ...]
    excerpt: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunSummary:
    """One line of a listing of runs. Only a search sets `found`."""

    id: str
    goal: str | None
    outcome: str
    steps: int
    errors: int
    task: str | None
    agent: str | None
    model: str | None
    tags: tuple[str, ...]
    world_version: int | None
    retracted: bool
    log: str | None = None
    project: str | None = None
    scope: str | None = None
    found: Found | None = None


_Run = TypeVar("_Run", RunRecord, Trajectory)


def usages(run: RunRecord | Trajectory) -> list[Usage]:
    """All the run's model calls and totals, each with its model."""
    found = [*filter(None, map(usage_in, run.steps)), *run.other_usage]
    return [each if each.model else replace(each, model=run.model) for each in found]


def with_totals(run: _Run) -> _Run:
    """The run with tokens that add up, under the model that used most of them.

    What its own counts have beyond those of its calls becomes one more `Usage`.
    """
    counted: list[Usage] = usages(run)
    uncounted = beyond(usage_in(run) or Usage(), counted)
    rest: list[Usage] = [uncounted] if uncounted.tokens else []
    if not (counted or rest):
        return run
    by_model: Counter[str | None] = Counter()
    for each in (*counted, *rest):
        by_model[each.model] += each.tokens if each.model else 0
    total = total_of((*counted, *rest))
    # A log may count some calls only as a whole. Then no kind's total is known.
    is_whole = not isinstance(run.tokens, int) or run.tokens <= total.tokens
    kinds: dict[str, Any] = {n: getattr(total, n) if is_whole else None for n in TOKEN_KINDS}
    tokens = total.tokens if is_whole else run.tokens
    run = replace(run, other_usage=(*run.other_usage, *rest), tokens=tokens, **kinds)
    return under_model(run, by_model.most_common(1)[0][0] or run.model)


def under_model(run: _Run, model: str | None) -> _Run:
    """The run under this model, so that only the calls of other models name theirs."""

    def named(part: Any) -> Any:
        own = part.model or (run.model if run.model != model and usage_in(part) else None)
        own = None if own == model else own
        return part if own == part.model else replace(part, model=own)

    steps, other = tuple(map(named, run.steps)), tuple(map(named, run.other_usage))
    return replace(run, model=model, steps=steps, other_usage=other)


def checked_steps(steps: Any, *more: Any, **texts: Any) -> list[Step]:
    """What a caller says that a run has done, or a UsageError."""
    for name, text in texts.items():
        if not isinstance(text, str | None):
            raise UsageError(f"{name} is of type {type(text).__name__}; it must be text")
    if isinstance(steps, str) or not isinstance(steps, Iterable):
        raise UsageError(f"steps is of type {type(steps).__name__}; it must be a list of Step")
    listed = [*steps, *more]
    for number, step in enumerate(listed, 1):
        if not isinstance(step, Step):
            raise UsageError(f"step {number} is of type {type(step).__name__}; it must be a Step")
        if not isinstance(step.trigger, str) or not isinstance(step.cue, str | None):
            raise UsageError(f"step {number}: its trigger and its cue must be text")
    return listed
