"""The proxy's two options that change a reply: `--advise` and `--link-large`."""

import logging
from contextlib import suppress

from aiobr_graph.advice.adviser import SoFar
from aiobr_graph.advice.in_process import InProcessAdvice
from aiobr_graph.mcp.artifacts import ARTIFACT_URI, artifact_contents, artifact_uri
from aiobr_graph.mcp.jsonrpc import (
    INVALID_PARAMS,
    Message,
    blocks_of,
    failure,
    member,
    stated_revision,
    step_fields,
    success,
    texts_of,
)
from aiobr_graph.mcp.proxy.calls import Answered, Call, Calls
from aiobr_graph.mcp.step_writer import StepWriter
from aiobr_graph.model.errors import AiobrError, NotFoundError
from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import Step

_HEAD, _TAIL = 1500, 500
_WAIT_SECONDS = 3
_FIRST_REVISION_WITH_LINKS = "2025-06-18"
_ADVICE_KEY = "aiobr"
# Where a schema has one of these, declaring the key may not be enough to allow it.
_MAY_FORBID_A_KEY = (
    *("$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum"),
    *("dependencies", "dependentSchemas", "maxProperties", "patternProperties", "propertyNames"),
    "unevaluatedProperties",
)

log = logging.getLogger(__name__)


class Adviser:
    """Adds a Guard or a fix to a tool's reply, and lets approved Guards refuse a call."""

    def __init__(self, calls: Calls, writer: StepWriter) -> None:
        self._calls, self._writer = calls, writer
        self._advice = InProcessAdvice(lambda: writer.ledger().adviser, log, writer.scope)

    def refusal(self, request: Message, call: Call) -> Message | None:
        """The reply in the server's place, if the call is not to reach it."""
        step = Step(call.trigger, arguments=call.arguments)
        call.warning = self._advice.before(call.run, step, lambda: self._so_far(call.run))
        if not call.warning.refuses:
            return None
        self._calls.withdraw(request, call.warning.text)
        return success(request, {"content": [_block(call.warning.text)], "isError": True})

    def addition(self, call: Call, reply: Message) -> str:
        step = Step(call.trigger, arguments=call.arguments, error=step_fields(reply).get("error"))
        return self._advice.after(call.run, step, call.warning)

    def _so_far(self, run: str) -> SoFar | None:
        if not self._writer.wait_until_stored(2):
            return None
        with suppress(NotFoundError):
            ledger = self._writer.ledger()
            stored = ledger.replay(ledger.reach(self._writer.scope()).run_named(run))
            return stored.goal, stored.steps, None
        return None, (), None


def with_addition(reply: Message, text: str) -> Message:
    """A copy, since the reply itself may be waiting to be stored."""
    if error := member(reply, "error"):
        return reply | {"error": error | {"message": f"{error.get('message')}\n\n{text}"}}
    result = dict(member(reply, "result"))
    blocks, structured = blocks_of(result), result.get("structuredContent")
    # Some clients show the model nothing but the structured content, if there is any.
    if isinstance(structured, dict):
        result["structuredContent"] = {_ADVICE_KEY: text} | structured
    elif structured is not None:
        del result["structuredContent"]
        blocks = blocks or [_block(as_text(structured))]
    return reply | {"result": result | {"content": [*blocks, _block(text)]}}


def make_room_for_advice(listing: Message) -> bool:
    """Change the tools' output schemas to fit what `with_addition` gives. Say if any changed."""
    changed = False
    for tool in map(member, listing.get("tools") or ()):
        if not (schema := member(tool, "outputSchema")):
            continue
        if schema.get("type") != "object" or not schema.keys().isdisjoint(_MAY_FORBID_A_KEY):
            del tool["outputSchema"]
            changed = True
        elif schema.get("additionalProperties", True) not in (True, {}):
            schema["properties"] = {_ADVICE_KEY: {"type": "string"}} | member(schema, "properties")
            changed = True
    return changed


def _block(text: str) -> Message:
    return {"type": "text", "text": text}


class Links:
    """Gives the model an excerpt and a link in place of an oversized result."""

    def __init__(self, writer: StepWriter) -> None:
        self._writer = writer
        self._revision = ""

    def answer(self, request: Message) -> Message | None:
        """The reply to a request for an artifact, which the server would not know."""
        uri = member(request, "params").get("uri")
        if request.get("method") != "resources/read" or not str(uri).startswith(ARTIFACT_URI):
            return None
        try:
            pages = artifact_contents(self._writer.ledger(), str(uri), self._writer.scope())
        except AiobrError as error:
            return failure(request.get("id"), str(error), INVALID_PARAMS)
        caching = {"ttlMs": 0, "cacheScope": "private"} if stated_revision(request) else {}
        return success(request, {"contents": pages, **caching})

    def shorten(self, answered: Answered, reply: Message) -> bool:
        """Change the reply in place, and say whether it changed."""
        method, result = answered.request["method"], member(reply, "result")
        if method == "initialize":
            self._revision = str(result.get("protocolVersion"))
        if method == "tools/list":
            # A client would refuse a summary that does not fit the tool's output schema.
            dropped = [member(tool).pop("outputSchema", None) for tool in result.get("tools", ())]
            return any(dropped)
        return self._link(answered, result)

    def _link(self, answered: Answered, result: Message) -> bool:
        texts = texts_of(result)
        if answered.stored is None or texts is None or result.get("isError"):
            return False
        value = step_fields({"result": result})["result"]
        text = as_text(value)
        if len(text) <= 2 * (_HEAD + _TAIL):
            return False
        try:
            step = answered.stored.result(_WAIT_SECONDS)
        except TimeoutError:
            return False
        if step is None or step.artifact is None:
            return False
        uri, left_out = artifact_uri(step.artifact), len(text) - _HEAD - _TAIL
        gap = f"[{left_out:,} characters left out. The whole result is the resource {uri}]"
        # Brief text beside large structured content is the server's own summary.
        brief = result.get("content", []) if sum(map(len, texts)) <= _HEAD else []
        excerpt = _block(f"{text[:_HEAD]}\n{gap}\n{text[-_TAIL:]}")
        result["content"] = [*brief, excerpt]
        if (stated_revision(answered.request) or self._revision) >= _FIRST_REVISION_WITH_LINKS:
            link = {"type": "resource_link", "uri": uri, "name": "The whole result"}
            result["content"].append(link | {"mimeType": "text/plain"})
        result.pop("structuredContent", None)
        return True
