"""Making what an agent reports fit to store: plain JSON, no secrets, bounded in size."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from aiobr_graph.model.errors import InvalidDataError, UsageError
from aiobr_graph.model.json_values import Delta, apply_delta, delta_from_result, plain
from aiobr_graph.model.runs import Message, Step, Transition, words_of
from aiobr_graph.model.settings import Settings
from aiobr_graph.model.usage import COUNTS, TOKEN_KINDS, Usage
from aiobr_graph.rdf.terms import AKU, RDF, Term, json_text, json_value, text, value_of, well_formed
from aiobr_graph.rdf.trajectories import step_iri
from aiobr_graph.redaction.secrets import Redactor
from aiobr_graph.store.artifacts import ARTIFACT_PREFIX
from aiobr_graph.store.cancellations import as_cancelled
from aiobr_graph.text.names import scope_name

_SUMMARY_LENGTH = 400
_CHANGES = (AKU.before, AKU.after)
_TEXT_FACTS = ("goal", "task", "agent", "model", "log", "log_folder", "project")


class CleanStep(NamedTuple):
    """A step that is fit to store, wherever in its run it comes to stand.

    `fields` are those of its Transition, and `result` is whole even where that has a summary.
    """

    fields: dict[str, Any]
    result: Any
    delta: Delta | None

    def at(self, run: str, position: int, state: dict[str, Any]) -> Transition:
        """The step as it will be stored. `state`, what the run knows so far, is moved past it."""
        delta = delta_from_result(self.result, state) if self.delta is None else self.delta
        apply_delta(state, delta)
        id = step_iri(run, position)
        return Transition(id=id, position=position, delta=delta or None, **self.fields)


class Intake:
    """Cleans each value once, and collects the artifacts that must be written with them."""

    def __init__(self, settings: Settings) -> None:
        self._limit = settings.artifact_bytes
        self.redactor = Redactor(settings.redact_patterns, enabled=settings.redact)
        self.artifacts: dict[str, bytes] = {}

    def text(self, value: Any) -> Any:
        """Text without its secrets. A value of another type is left for the shapes to refuse."""
        if isinstance(value, str):
            return self.redactor.text(well_formed(value))
        return plain(value)

    def scope(self, given: object) -> str | None:
        scope = scope_name(given)
        if self.text(scope) != scope:
            raise UsageError(
                "the scope looks like a secret, which is never stored; give a plain id"
            )
        return scope

    def literal(self, predicate: Term, term: Term, changed_key: object) -> Term:
        """A literal without its secrets. `changed_key` is that of the node which has it, if any."""
        end = term.rindex('"') + 1
        suffix, before = term[end:], self.redactor.count
        if suffix.startswith("^^") and suffix != f"^^{RDF.JSON}":
            value = value_of(term) if predicate in _CHANGES and changed_key else None
        else:
            value = value_of(term if suffix.startswith("^^") else term[:end])
        # As in JSON, a value is also known for a secret by the name that it goes under.
        name = changed_key if predicate in _CHANGES else None
        name = name or predicate[:-1].replace("#", "/").rpartition("/")[2]
        (hidden,) = self.redactor.json({str(name): value}).values()
        if self.redactor.count == before or hidden == value:
            return term
        if suffix == f"^^{RDF.JSON}":
            return json_value(hidden)
        return text(hidden) + (suffix if suffix.startswith("@") else "")

    def facts(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        """Fields of `RunFacts`, cleaned."""
        cleaned = dict(facts)
        if type(cleaned.get("task")) is int:
            cleaned["task"] = str(cleaned["task"])
        for name in _TEXT_FACTS:
            if name in cleaned:
                cleaned[name] = self.text(cleaned[name])
        if "scope" in cleaned:
            cleaned["scope"] = self.scope(cleaned["scope"])
        closing = self._spoken(facts, "closing_messages", answer="agent", closing_cue="user")
        cleaned |= {name: words for name, words in closing.items() if words or name in facts}
        for name in ("reward", "cost", "tokens", *TOKEN_KINDS):
            if name in cleaned:
                cleaned[name] = plain(cleaned[name])
        if isinstance(cleaned.get("cost"), float):
            # A sum of prices ends in noise, which JSON-LD processors would round away.
            cleaned["cost"] = float(f"{cleaned['cost']:.15g}")
        for name in cleaned.keys() & {"tags", "failed_tests"}:
            texts = [cleaned[name]] if isinstance(cleaned[name], str) else cleaned[name] or ()
            cleaned[name] = tuple(sorted({self.text(str(each)) for each in texts}))
        if cleaned.get("other_usage"):
            cleaned["other_usage"] = tuple(map(self._usage, cleaned["other_usage"]))
        if cleaned.get("values") is not None:
            cleaned["values"] = self.redactor.json(plain(cleaned["values"]))
        return cleaned

    def step(self, step: Step, run: str, position: int, state: dict[str, Any]) -> Transition:
        return self.clean(step).at(run, position, state)

    def clean(self, step: Step) -> CleanStep:
        step = as_cancelled(step)
        if step.cancelled_by and step.status != "cancelled":
            raise InvalidDataError("a step with cancelled_by must have the status cancelled")
        whole = self.redactor.reported(step.result)
        result, artifact = self.bounded(whole)
        fields = {
            "trigger": "" if step.trigger is None else self.text(step.trigger),
            "arguments": self.redactor.reported(step.arguments),
            "result": result,
            "artifact": artifact,
            "error": self._error(step.error),
            "status": step.status or ("ok" if step.error is None else "error"),
            "cancelled_by": step.cancelled_by,
            "feedback": self.text(step.feedback),
            "transition_type": step.transition_type or "",
            "confidence": plain(step.confidence),
            **self._spoken(vars(step), "messages", cue="user", said="agent"),
            "parallel_group": None if step.parallel_group is None else str(step.parallel_group),
            "started_at": step.started_at,
            "ended_at": step.ended_at,
            "model": self.text(step.model),
            "service_tier": self.text(step.service_tier),
        }
        counts = {name: plain(n) for name in COUNTS if (n := getattr(step, name)) is not None}
        if counts:
            fields |= dict.fromkeys(TOKEN_KINDS, 0) | counts
        return CleanStep(fields, whole, None if step.delta is None else self._delta(step.delta))

    def _spoken(self, given: Mapping[str, Any], field: str, **roles: str) -> dict[str, Any]:
        """The messages, and each side's joined words. Words that are given and differ win."""
        messages = list(given.get(field) or ())
        for message in messages:
            if not (isinstance(message, Message) and isinstance(message.text, str)):
                raise InvalidDataError(f"{field} must be Messages of text, not {message!r:.80}")
            if message.role not in roles.values():
                raise InvalidDataError(
                    f"a Message's role is user or agent, not {message.role!r:.40}"
                )
        if messages and all(
            given.get(n) in (None, words_of(messages, r)) for n, r in roles.items()
        ):
            kept = tuple(Message(m.role, self.text(m.text)) for m in messages if m.text)
            return {field: kept} | {name: words_of(kept, role) for name, role in roles.items()}
        words = {name: self.text(given.get(name)) for name in roles}
        whole = (
            Message(roles[name], each) for name, each in words.items() if each and type(each) is str
        )
        return {field: tuple(whole)} | words

    def _usage(self, usage: Usage) -> Usage:
        if not isinstance(usage, Usage) or any(type(vars(usage)[n]) is not int for n in COUNTS):
            raise InvalidDataError(
                f"other_usage must be Usages of whole numbers, not {usage!r:.80}"
            )
        names = {name: self.text(vars(usage)[name]) for name in ("model", "service_tier")}
        return replace(usage, **names)

    def _error(self, error: Any) -> Any:
        if isinstance(error, BaseException):
            error = f"{type(error).__name__}: {error}"
        return (
            self.text(error)
            if isinstance(error, str | None)
            else json_text(self.redactor.reported(error))
        )

    def _delta(self, delta: Any) -> Delta:
        cleaned = plain(delta)
        if not isinstance(cleaned, dict):
            raise InvalidDataError("aku:delta must be an object: {key: [before, after]}")
        for key, pair in cleaned.items():
            if not isinstance(pair, list) or len(pair) != 2:
                raise InvalidDataError(f"aku:delta of {key!r} must be a pair: [before, after]")
        hidden: Delta = self.redactor.json(cleaned)
        return hidden

    def bounded(self, result: Any) -> tuple[Any, str | None]:
        """A result as the graph holds it, and the IRI of its artifact if it is too large."""
        if result is None:
            return None, None
        text = well_formed(result) if isinstance(result, str) else json_text(result)
        if len(text) * 4 <= self._limit or len(data := text.encode()) <= self._limit:
            return result, None
        digest = self.add_artifact(data)
        start = text[: min(_SUMMARY_LENGTH, self._limit // 4)]
        return f"{start}… [{len(data)} bytes; artifact {digest[:16]}]", ARTIFACT_PREFIX + digest

    def add_artifact(self, data: bytes) -> str:
        """Keep the data to be written as an artifact, and give its hash."""
        digest = hashlib.sha256(data).hexdigest()
        self.artifacts[digest] = data
        return digest
