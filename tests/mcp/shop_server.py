"""A small MCP server: `shop_server.py [LOG]` on stdio, or with `--http` or `--sse` on loopback.

After `--http` or `--sse` may come a port, and the status to answer with in place of 404 and 405.

It appends each refund to LOG, and will not start or answer while `LOG.down` exists.
"""

import os
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Annotated, Any

import anyio
import uvicorn
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field

option = sys.argv[1] if len(sys.argv) > 1 else "--"
log = None if option.startswith("--") else Path(option)
shop = MCPServer("shop", log_level="CRITICAL")


class Consent(BaseModel):
    agreed: bool


def consent() -> Elicit[Consent]:
    return Elicit("Close the account?", Consent)


@shop.tool()
def search(customer: str) -> dict[str, Any]:
    orders = {"twice": ["A-1", "A-2"], "never": []}.get(customer, [f"order-of-{customer}"])
    return {"orders": [{"id": order} for order in orders], "shop": log and log.name}


@shop.tool()
async def refund(order: str, reason: Annotated[str, Field(max_length=40)]) -> dict[str, Any]:
    if log:
        with log.open("a") as file:
            file.write(f"{order}\n")
    if reason == "crash":
        os._exit(3)
    if reason == "stall":
        await anyio.sleep_forever()
    if reason == "none":
        raise ToolError("a refund needs a reason")
    return {"refunded": order}


@shop.tool()
def close_account(answer: Annotated[Consent, Resolve(consent)]) -> dict[str, Any]:
    return {"closed": answer.agreed}


@shop.tool()
async def catalogue(
    lines: int,
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    context: Context,
) -> str:
    await context.report_progress(1, 2)
    return "\n".join(f"{region} item {n}" for n in range(lines))


@shop.tool()
def caller(context: Context) -> str:
    return context.request_context.request.headers["authorization"]


@shop.resource("shop://hours")
def hours() -> str:
    return "9 to 5"


def refusing_with(status, app):
    async def changed(scope, receive, send):
        async def send_changed(event):
            if status and event.get("status") in (404, 405):
                event = {**event, "status": status}
            await send(event)

        await app(scope, receive, send_changed)

    return changed


def exit_when_told() -> None:
    while not Path(f"{log}.down").exists():
        time.sleep(0.02)
    os._exit(1)


if option in ("--http", "--sse"):
    port, status = map(int, sys.argv[2:] or (0, 0))
    listener = socket.create_server(("127.0.0.1", port))
    app, path = (
        (shop.sse_app(), "sse") if option == "--sse" else (shop.streamable_http_app(), "mcp")
    )
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", file=sys.stderr, flush=True)
    config = uvicorn.Config(
        refusing_with(status, app), log_level="critical", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])
else:
    if log:
        threading.Thread(target=exit_when_told, daemon=True).start()
    shop.run()
