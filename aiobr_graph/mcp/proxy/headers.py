"""The HTTP headers that a client on stdio would have sent, had it spoken HTTP."""

from typing import Any

from mcp.shared import inbound

from aiobr_graph.mcp.jsonrpc import Message, member, stated_revision


class Routing:
    def __init__(self) -> None:
        self._revision: str | None = None
        self._mirrored: dict[Any, dict[tuple[str, ...], str]] = {}

    def headers(self, message: Message) -> dict[str, str]:
        method, params = message.get("method"), member(message, "params")
        revision = stated_revision(message)
        if revision is None or method is None:
            settled = self._revision and method != "initialize"
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: str(self._revision)} if settled else {}
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: revision, inbound.MCP_METHOD_HEADER: method}
        name = params.get(inbound.NAME_BEARING_METHODS.get(method, "taskId"))
        if isinstance(name, str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call" and name in self._mirrored:
                arguments = member(params, "arguments")
                headers |= inbound.mcp_param_headers(self._mirrored[name], arguments)
        return headers

    def learn(self, method: str, reply: Message) -> None:
        result = member(reply, "result")
        if method == "initialize" and isinstance(result.get("protocolVersion"), str):
            self._revision = result["protocolVersion"]
        if method == "tools/list" and isinstance(result.get("tools"), list):
            for tool in map(member, result["tools"]):
                schema = tool.get("inputSchema")
                if inbound.find_invalid_x_mcp_header(schema) is None:
                    self._mirrored[str(tool.get("name"))] = inbound.x_mcp_header_map(schema)
