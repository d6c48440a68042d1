"""The replies of our own tools, kept small enough for a model's context."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from mcp import types
from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

REPLY_LENGTH = 20_000
VALUE_LENGTH = 2_000

T = TypeVar("T")


def json_of(value: Any) -> str:
    text = json.dumps(to_jsonable_python(value), ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "replace").decode()


def clipped(value: Any, length: int = VALUE_LENGTH) -> Any:
    """The value, or if it is long, text that gives its start and says that it was cut."""
    written = json_of(value)
    if len(written) <= length:
        return value
    text = value if isinstance(value, str) else written
    start = text[:length]
    while len(json_of(start)) > length:
        start = start[: len(start) * 7 // 8]
    return f"{start}… [cut; {len(text):,} characters in all]"


def fitting(items: Iterable[T], room: int = REPLY_LENGTH) -> list[T]:
    """The first items that fit in the room. There is always one, so that paging moves on."""
    kept: list[T] = []
    for item in items:
        room -= len(json_of(item)) + 1
        if room < 0 and kept:
            break
        kept.append(item)
    return kept


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema_of(model: type[BaseModel]) -> dict[str, object]:
    """Without the titles and the model's own description, which would only cost tokens."""
    schema = model.model_json_schema(schema_generator=_Untitled)
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def answer(reply: BaseModel, *, is_error: bool = False) -> types.CallToolResult:
    """The text is JSON too, so that stored text is always inside quotes."""
    text = json_of(reply)
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=json.loads(text),
        is_error=is_error,
    )


def refusal(cause: object) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=clipped(str(cause)))], is_error=True
    )
