"""The option that gives the model a summary and a link in place of an oversized result."""

from collections.abc import Callable

from aiobr_graph.ledger import Ledger
from aiobr_graph.mcp.artifacts import artifact_contents, artifact_uri
from aiobr_graph.mcp.jsonrpc import (
    ARTIFACT_URI,
    INVALID_PARAMS,
    Message,
    failure,
    member,
    stated_revision,
    step_fields,
    texts_of,
)
from aiobr_graph.mcp.proxy.calls import Answered
from aiobr_graph.model.errors import AiobrError
from aiobr_graph.model.json_values import as_text

_HEAD, _TAIL = 1500, 500
_WAIT_SECONDS = 3
_FIRST_REVISION_WITH_LINKS = "2025-06-18"


class Links:
    def __init__(self, ledger: Callable[[], Ledger], scope: Callable[[], str | None]) -> None:
        self._scope = scope
        self._ledger = ledger
        self._revision = ""

    def answer(self, request: Message) -> Message | None:
        """The reply to a request for an artifact, which the server would not know."""
        uri = member(request, "params").get("uri")
        if request.get("method") != "resources/read" or not str(uri).startswith(ARTIFACT_URI):
            return None
        try:
            result: Message = {
                "contents": artifact_contents(self._ledger(), str(uri), self._scope())
            }
        except AiobrError as error:
            return failure(request.get("id"), str(error), INVALID_PARAMS)
        if stated_revision(request):
            result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        return {"jsonrpc": "2.0", "id": request.get("id"), "result": result}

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
        excerpt = {"type": "text", "text": f"{text[:_HEAD]}\n{gap}\n{text[-_TAIL:]}"}
        result["content"] = [*brief, excerpt]
        if (stated_revision(answered.request) or self._revision) >= _FIRST_REVISION_WITH_LINKS:
            link = {"type": "resource_link", "uri": uri, "name": "The whole result"}
            result["content"].append(link | {"mimeType": "text/plain"})
        result.pop("structuredContent", None)
        return True
