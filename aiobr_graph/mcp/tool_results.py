"""The result of one of our own tools."""

import json

from mcp import types
from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema

from aiobr_graph.mcp.truncation import clipped, json_of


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
