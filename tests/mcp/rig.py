"""Starting the product's processes, and the servers that they talk to."""

import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest

pytest.importorskip("mcp.server.mcpserver", reason="the mcp extra is not installed")

import anyio
from mcp import Client, MCPError, StdioServerParameters, types

from aiobr_graph.mcp.server.service import Service
from aiobr_graph.mcp.server.tools import Options

# Tests take the SDK from here, so that they skip where it is absent.
__all__ = ["Client", "MCPError", "anyio", "types"]

SHOP = [sys.executable, str(Path(__file__).with_name("shop_server.py"))]
MODES = ("legacy", "2026-07-28")
PATIENCE = 60


def command(folder, *words):
    return [sys.executable, "-m", "aiobr_graph", "--ledger", str(folder), "mcp", *map(str, words)]


def connect(words, **options):
    program, *arguments = words
    return Client(StdioServerParameters(command=program, args=arguments), **options)


def reference_server(name):
    program = Path(os.environ.get("MCP_SERVERS_BIN", "absent")) / name
    if not program.exists():
        pytest.skip(f"{name} is not installed: source .ci/mcp.sh")
    return str(program)


def servers_file(folder, **commands):
    entries = {name: {"command": words[0], "args": words[1:]} for name, words in commands.items()}
    file = folder / "servers.json"
    file.write_text(json.dumps({"mcpServers": entries}))
    return file


@asynccontextmanager
async def serving(ledger, folder, *, mode="legacy", on_message=None, **options):
    """A client of a server in this process."""
    service = Service(ledger, str(folder), Options(**options))
    async with (
        service.running(),
        Client(service.server, mode=mode, message_handler=on_message) as client,
    ):
        yield client


@contextmanager
def listening(words, **environment):
    """A process that says its URL on stderr. Gives the URL and the process."""
    env = os.environ | environment
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield process.stderr.readline().split()[-1], process
        finally:
            process.terminate()
            process.communicate(timeout=PATIENCE)


async def ask(client, tool, meta=None, **arguments):
    result = await client.call_tool(tool, arguments, meta=meta)
    assert not result.is_error, result.content
    return result.structured_content


async def refused(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def tool_names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline, "it never happened"
        await anyio.sleep(0.05)
    return found
