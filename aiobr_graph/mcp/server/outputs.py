"""What each tool gives back. The fields have the names that they have in the Python API."""

import json
import math
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from aiobr_graph.mcp.replies import REPLY_LENGTH, VALUE_LENGTH, Reply, clipped, fitting, json_of
from aiobr_graph.model.errors import QueryLimitError
from aiobr_graph.model.queries import QueryAnswer
from aiobr_graph.text.names import PREFIXES

_READERS: dict[str, Any] = {
    PREFIXES["xsd"] + "integer": int,
    PREFIXES["xsd"] + "double": float,
    PREFIXES["xsd"] + "decimal": float,
    PREFIXES["xsd"] + "boolean": lambda text: text in ("true", "1"),
}


class Stored(Reply):
    @classmethod
    def of(cls, value: object, **given: Any) -> Self:
        """The fields not given are taken from a value of the API, and cut if they are long."""
        taken = (name for name in cls.model_fields if name not in given)
        return cls(**{name: clipped(getattr(value, name)) for name in taken}, **given)


class Remembered(Stored):
    id: str
    kind: str
    confidence: float
    world_version: int
    supersedes: str | None
    scope: str | None
    until: datetime | None


class Memory(Stored):
    id: str
    content: str
    kind: str
    confidence: float
    current_confidence: float
    age: int
    source: str
    key: str | None
    scope: str | None
    until: datetime | None


class Memories(Reply):
    memories: list[Memory]
    truncated: bool


class Changed(Reply):
    id: str
    world_version: int


class Pitfall(Stored):
    trigger: str
    error: str
    count: int
    calls: int


class Suggestion(Stored):
    trigger: str | None
    """null means: stop here."""
    probability: float
    evidence: list[str]
    """Runs to replay."""
    pitfalls: list[Pitfall]


class Suggestions(Reply):
    suggestions: list[Suggestion]
    truncated: bool


class Objection(Stored):
    kind: str
    """error: such calls fail. outcome: they work, but their runs fail."""
    message: str
    guard: str
    evidence: list[str]
    """Steps that failed."""
    refuses: bool
    """A person has approved this Guard: do not make the call."""


class Objections(Reply):
    objections: list[Objection]
    truncated: bool


class Claim(Stored):
    text: str
    details: list[str]
    runs: list[str]
    """A few to replay."""


class Section(Stored):
    name: str
    title: str
    claims: list[Claim]
    omitted: int


class Report(Reply):
    headline: str
    sections: list[Section]


class Diff(Stored):
    verdict: str
    tasks: int
    better: list[str]
    worse: list[str]
    summary: str
    changes: list[str]
    truncated: bool


class Begun(Reply):
    id: str
    notice: str | None


class Ended(Stored):
    id: str
    outcome: str
    """A person's label stays above the outcome given."""
    steps: int


class Step(Stored):
    position: int
    trigger: str
    status: str | None
    cancelled_by: str | None
    feedback: str | None
    arguments: Any
    result: Any
    error: str | None
    delta: Any
    artifact: str | None
    """The resource that holds the whole of a large result."""


class Replayed(Stored):
    id: str
    goal: str | None
    outcome: str
    answer: str | None
    retracted_at: int | None
    total_steps: int
    steps: list[Step]
    next_offset: int | None


class Answer(Reply):
    rows: list[dict[str, Any]] | None = None
    """For SELECT."""
    boolean: bool | None = None
    """For ASK."""
    triples: list[str] | None = None
    """For CONSTRUCT and DESCRIBE, in N-Triples."""
    total: int | None = None
    truncated: bool = False
    """If so, page with LIMIT and OFFSET."""
    warnings: list[str] | None = None
    """Slips in the query, by which it may miss rows."""


def plain_answer(answer: QueryAnswer) -> Answer:
    """A SPARQL answer as plain JSON that fits in a reply."""
    warnings = [clipped(warning, 200) for warning in answer.warnings[:5]]
    return _results(answer).model_copy(update={"warnings": warnings or None})


def _results(answer: QueryAnswer) -> Answer:
    if answer.form == "graph":
        lines = [line for line in answer.body.decode().split("\n") if line]
        triples = fitting(map(clipped, lines))
        return Answer(triples=triples, total=len(lines), truncated=len(triples) < len(lines))
    document = json.loads(answer.body)
    if answer.form == "ask":
        return Answer(boolean=document["boolean"])
    names, bindings = document["head"]["vars"], document["results"]["bindings"]
    length = max(100, min(VALUE_LENGTH, REPLY_LENGTH // 2 // max(1, len(names))))
    rows = fitting({n: clipped(_value(row.get(n)), length) for n in names} for row in bindings)
    if len(json_of(rows)) > REPLY_LENGTH + 2:
        raise QueryLimitError("even one row is too long for a reply; select fewer variables")
    return Answer(rows=rows, total=len(bindings), truncated=len(rows) < len(bindings))


def _value(term: dict[str, Any] | None) -> Any:
    if term is None:
        return None
    with suppress(KeyError, ValueError):
        value = _READERS[term["datatype"]](term["value"])
        if not isinstance(value, float) or math.isfinite(value):
            return value
    return term["value"]
