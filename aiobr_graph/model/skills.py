"""Skills, and the procedures that they describe."""

import hashlib
import json
import re
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache, lru_cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from aiobr_graph.model.errors import InvalidDataError

ANY_MEMBER = "*"
ANY_ITEM = "[*]"
_SLUG_LENGTH = 57
_SEGMENT = re.compile(
    r'\.([^.\[]+)|\[\*\]|\[("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")\]'
)
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object"}


@dataclass(frozen=True, kw_only=True)
class Argument:
    """One argument of a step, and where its value came from. `types` are JSON Schema's.

    | `source` | the value |
    |---|---|
    | `constant` | is always `value` |
    | `result` | is at `path` in the result of an earlier call of `trigger` |
    | `argument` | is at `path` in the arguments of an earlier call of `trigger` |
    | `user` | was in the user's words |
    | `agent` | was found nowhere: the agent composed it |
    | `withheld` | is a secret, or a constant that may not leave the ledger |

    `step` is that earlier call's place in `Procedure.steps`, from 1. It is None where the call
    is not a required step, or the path did not hold often enough to bind by: then the path is a
    hint. `ambiguous` says that the path was seen to offer several values.

    Of the `calls` that worked and had it, `matches` had it from that source, and in `said` the user
    had given it. `members` are the keys of most of its objects.
    """

    name: str
    types: tuple[str, ...] = ()
    required: bool = True
    source: Literal["constant", "result", "argument", "user", "agent", "withheld"] = "user"
    value: Any = None
    trigger: str | None = None
    step: int | None = None
    path: tuple[str, ...] = ()
    ambiguous: bool = False
    members: tuple[str, ...] = ()
    calls: int = 0
    matches: int = 0
    said: int = 0

    @property
    def is_input(self) -> bool:
        """Whether whoever calls the Skill has to give the value."""
        return self.source != "constant" and self.step is None

    @property
    def json_path(self) -> str:
        """`path` in JSONPath: `$.orders[*].id`."""
        return json_path(self.path)

    def candidates(self, document: Any) -> list[Any]:
        """The distinct values of a fitting type at `path`. Bind only if there is exactly one."""
        found = [document]
        for key in self.path:
            found = [child for node in found for child in _children(node, key)]
        fitting = [value for value in found if self.accepts(value)]
        if len(fitting) < 2:
            return fitting
        return list({json.dumps(value, sort_keys=True): value for value in fitting}.values())

    def accepts(self, value: Any) -> bool:
        """Whether the value has one of the types that the argument was seen with."""
        kind = json_type(value)
        return (
            not self.types or kind in self.types or (kind == "integer" and "number" in self.types)
        )


@dataclass(frozen=True, kw_only=True)
class Fact:
    """A key of the state or a field of an object, with the value that it always had."""

    key: str
    value: Any = None


@dataclass(frozen=True, kw_only=True)
class StepError:
    """One way in which a step failed, in `runs` runs.

    In `recovered` of them a retry worked, each time after the calls in `recovery` and with the
    arguments in `changed` changed. `advice` is the fix of the `lesson` about this error, which
    `worked` in so many of the retries that `tried` it, in any run. `example` is a run's IRI, in
    `Skill.observed` only.
    """

    pattern: str
    runs: int
    recovered: int = 0
    recovery: tuple[str, ...] = ()
    changed: tuple[str, ...] | None = None
    advice: str | None = None
    tried: int = 0
    worked: int = 0
    lesson: str | None = None
    example: str | None = None


@dataclass(frozen=True, kw_only=True)
class SkillGuard:
    """A Guard on a Skill's steps, by its short `id`. Its counts are over all runs.

    Its `condition` was met by `calls` calls, of which `failed_calls` failed and
    `calls_in_successes` were in runs that succeeded. They were in `runs` runs, and `failures` of
    those failed. `kind` is as in `Guard`.
    """

    id: str
    kind: Literal["error", "outcome"]
    condition: str
    calls: int
    failed_calls: int = 0
    calls_in_successes: int = 0
    runs: int = 0
    failures: int = 0


@dataclass(frozen=True, kw_only=True)
class Deviation:
    """A departure from the procedure after which runs failed.

    Right after the calls in `after`, the run called `trigger`, or stopped if that is None. Failed
    calls are dropped and repeats collapsed, and all runs count. With no `after`, it began at
    `trigger` and skipped the first step. `example` is as in `StepError`.
    """

    after: tuple[str, ...]
    trigger: str | None
    failures: int
    successes: int = 0
    example: str | None = None


@dataclass(frozen=True, kw_only=True)
class ProcedureStep:
    """One step of a procedure.

    The `usual` steps, in order, are the Skill's `aku:skillStep`s: all required ones, and any
    optional one that most runs take. `action` is the trigger or, for a shell tool, the command.
    `repeats` says that the step is often called several times in a row. After a step with
    `loops_to`, runs often go back to the step at that place, counted from 1. `confirmed` says that
    the user mostly agreed first, and `needs` is what held whenever the step worked.

    Of the Skill's runs, `runs` called it by their last call of the effect, `repeated` did so twice
    in a row, and in `agreed` the user had just agreed. In `missed` the effect failed before any
    call of it, and worked after one. `calls` of its calls in those runs worked. For a shell,
    `command` is the commonest form, with `…` for what varies: `command_calls` of them had it.
    """

    trigger: str
    action: str = ""
    optional: bool = False
    usual: bool = True
    repeats: bool = False
    loops_to: int | None = None
    arguments: tuple[Argument, ...] = ()
    effects: tuple[Fact, ...] = ()
    errors: tuple[StepError, ...] = ()
    confirmed: bool = False
    needs: tuple[Fact, ...] = ()
    runs: int = 0
    repeated: int = 0
    agreed: int = 0
    missed: int = 0
    calls: int = 0
    command: str | None = None
    command_calls: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "action", self.action or self.trigger)


@dataclass(frozen=True, kw_only=True)
class Variant:
    """A sequence that a Skill was seen to take, without failed calls and repeats."""

    triggers: tuple[str, ...]
    support: int
    actions: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Procedure:
    """What a Skill does, when, and how well. The rates are None where no outcome is known.

    The goals of `goal_runs` runs have one of the `goal_words`, and `goal_matches` of those took the
    Skill. `preconditions` held at the start of each of its runs that did not fail. Only a snapshot
    from an earlier release has `cue_words`, and they do not leave the ledger.
    """

    name: str
    description: str = ""
    goal_words: tuple[str, ...] = ()
    goal_runs: int = 0
    goal_matches: int = 0
    cue_words: tuple[str, ...] = ()
    guards: tuple[SkillGuard, ...] = ()
    preconditions: tuple[Fact, ...] = ()
    steps: tuple[ProcedureStep, ...]
    variants: tuple[Variant, ...] = ()
    deviations: tuple[Deviation, ...] = ()
    support: int
    successes: int = 0
    failures: int = 0
    success_rate: float | None = None
    low: float | None = None
    high: float | None = None
    base_rate: float | None = None

    @property
    def triggers(self) -> tuple[str, ...]:
        """The required triggers in order, which are the Skill's identity."""
        return tuple(step.trigger for step in self.steps if not step.optional)

    def to_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = json.loads(json.dumps(self, default=vars))
        return plain

    @classmethod
    def from_json(cls, value: Any) -> "Procedure":
        """The inverse of `to_json`. It checks its input, which may come from another ledger."""
        procedure: Procedure = _read(cls, value, "procedure")
        if not procedure.triggers:
            raise InvalidDataError("procedure.steps has no required step")
        for place, step in enumerate(procedure.steps, 1):
            earlier = [step.loops_to, *(argument.step for argument in step.arguments)]
            if any(other is not None and not 0 < other < place for other in earlier):
                raise InvalidDataError(f"step {place} of the procedure refers to no earlier step")
        return procedure


@dataclass(frozen=True, kw_only=True)
class Skill:
    """A Skill as a ledger holds it. `id` is its IRI.

    `procedure` holds patterns only, and is what may leave the ledger: the snapshot taken at
    approval if the Skill is approved, else what approving it now would take. `observed` is the
    present evidence with nothing held back; like `goals` and `evidence` (Trajectory
    IRIs), it is for local eyes. The counts here are those of `observed`.

    `approval` is `approved`, `rejected` or None. `current` is False for an approved Skill that
    the rule no longer finds, and `outdated` is True once its steps or arguments differ from the
    snapshot. `origin` is set on a Skill from another ledger. `weight` ranks Skills: it counts the
    runs in which the Skill worked, older ones for less.
    """

    id: str
    name: str
    triggers: tuple[str, ...]
    support: int
    success_rate: float | None
    low: float | None
    high: float | None
    base_rate: float | None
    procedure: Procedure
    observed: Procedure
    approval: str | None = None
    current: bool = True
    outdated: bool = False
    origin: str | None = None
    weight: float = 0.0
    goals: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()

    @property
    def slug(self) -> str:
        """A lasting name for a folder, page or tool: at most 64 of `a-z`, `0-9` and `-`."""
        found = re.findall("[a-z0-9]+", self.procedure.name.lower().partition(": ")[0])
        # Of a name in another script, only the word that joins its steps is left.
        words = "" if found == ["then"] else "-".join(found)
        return f"{words[:_SLUG_LENGTH].rstrip('-') or 'skill'}-{slug_ending(self.id)}"


def slug_ending(skill: str) -> str:
    """The part of a slug that follows from the Skill's IRI alone."""
    return hashlib.sha256(skill.encode("utf-8", "surrogatepass")).hexdigest()[:6]


def json_type(value: Any) -> str:
    """The name that JSON Schema gives to the type of a JSON value."""
    return "null" if value is None else _TYPE_NAMES.get(type(value), "array")


def json_path(path: Iterable[str]) -> str:
    return "$" + "".join(map(_segment, path))


@lru_cache(maxsize=4096)
def path_of(text: str) -> tuple[str, ...]:
    """The inverse of `json_path`."""
    found = _SEGMENT.findall(text)
    return tuple(plain or (json.loads(quoted) if quoted else ANY_ITEM) for plain, quoted in found)


def _segment(key: str) -> str:
    if key == ANY_ITEM:
        return key
    plain = key == ANY_MEMBER or key.isidentifier()
    return f".{key}" if plain else f"[{json.dumps(key, ensure_ascii=False)}]"


def _children(node: Any, key: str) -> list[Any]:
    if isinstance(node, list):
        return node if key == ANY_ITEM else []
    if not isinstance(node, dict):
        return []
    if key == ANY_MEMBER:
        return list(node.values())
    return [node[key]] if key in node else []


_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def _read(kind: Any, value: Any, place: str) -> Any:
    """The JSON value as an instance of a type that the classes above use."""
    origin, options = get_origin(kind), get_args(kind)
    if kind is Any or (origin is Literal and value in options):
        return value
    if origin is types.UnionType:
        return None if value is None else _read(options[0], value, place)
    if origin is tuple and isinstance(value, list):
        return tuple(_read(options[0], item, f"{place}[{n}]") for n, item in enumerate(value))
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        return _read_fields(kind, value, place)
    if kind is float and type(value) in (int, float) and 0 <= value <= 1:
        return float(value)
    if kind is not float and type(value) is kind and (kind is not int or 0 <= value < 2**53):
        return value
    raise InvalidDataError(f"{place} cannot be {json.dumps(value)[:60]}")


def _read_fields(kind: type[Any], value: dict[str, Any], place: str) -> Any:
    # Keys that are not known here are passed over: a later release may have added them.
    known = {
        field.name: _read(_hints(kind)[field.name], value[field.name], f"{place}.{field.name}")
        for field in fields(kind)
        if field.name in value
    }
    try:
        return kind(**known)
    except TypeError as error:
        raise InvalidDataError(f"{place} is incomplete: {error}") from None
