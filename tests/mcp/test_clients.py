"""The SDK's client through the proxy, on stdio and to servers at a URL."""

import csv
import json
import sys
from contextlib import ExitStack
from functools import partial

import pytest

from tests.mcp.rig import (
    MODES,
    SHOP,
    MCPError,
    anyio,
    ask,
    command,
    connect,
    listening,
    servers_file,
    types,
)
from tests.servers import free_port

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def http_url():
    with listening([*SHOP, "--http"]) as (url, _):
        yield url


@pytest.fixture(scope="module")
def sse_url():
    with listening([*SHOP, "--sse"]) as (url, _):
        yield url


async def agree(context, params):
    return types.ElicitResult(action="accept", content={"agreed": True})


async def exercise(words, mode, ledger):
    progress = []

    async def note(done, total, message):
        progress.append(done)

    async with connect(words, mode=mode, elicitation_callback=agree) as client:
        await client.list_tools()
        assert (await client.read_resource("shop://hours")).contents[0].text == "9 to 5"
        listed = await client.call_tool(
            "catalogue", {"lines": 1, "region": "Köln"}, progress_callback=note
        )
        assert (listed.content[0].text, progress) == ("Köln item 0", [1])
        assert await ask(client, "close_account") == {"closed": True}
        assert (await client.call_tool("refund", {"order": "1", "reason": "none"})).is_error
        with pytest.raises(MCPError):
            await client.call_tool("refund", {"order": "1", "reason": "stall"}, 0.3)
        await ask(client, "search", customer="ann")
    (run,) = ledger.runs()
    steps = ledger.replay(run).steps
    assert [step.status for step in steps] == ["ok", "ok", "error", "cancelled", "ok"]
    assert (steps[1].trigger, steps[1].result) == ("mcp://shop/close_account", {"closed": True})


@pytest.mark.parametrize("mode", MODES)
async def test_progress_input_and_cancelling_work_on_stdio(ledger, folder, mode):
    await exercise(command(folder, "record", "--name", "shop", "--", *SHOP), mode, ledger)


@pytest.mark.parametrize("mode", MODES)
async def test_they_work_on_streamable_http(ledger, folder, mode, http_url):
    await exercise(command(folder, "record", "--name", "shop", "--url", http_url), mode, ledger)


async def test_they_work_on_sse_which_is_detected(ledger, folder, sse_url):
    await exercise(command(folder, "record", "--name", "shop", "--url", sse_url), "auto", ledger)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_400_also_leads_to_sse(folder, mode):
    with listening([*SHOP, "--sse", "0", "400"]) as (url, _), anyio.fail_after(60):
        words = command(folder, "record", "--name", "shop", "--url", url)
        async with connect(words, mode=mode) as client:
            assert await ask(client, "refund", order="1", reason="late") == {"refunded": "1"}


@pytest.mark.parametrize("status", ["404", "400"])
async def test_a_server_that_forgot_its_session_is_given_a_new_one(ledger, folder, status):
    port = str(free_port())
    words = command(folder, "record", "--name", "shop", "--url", f"http://127.0.0.1:{port}/mcp")
    with anyio.fail_after(90), ExitStack() as server:
        server.enter_context(listening([*SHOP, "--http", port, status]))
        async with connect(words, mode="legacy") as client:
            for life in range(2):
                await ask(client, "search", customer="before")
                server.close()
                server.enter_context(listening([*SHOP, "--http", port, status]))
                async with anyio.create_task_group() as calls:
                    for number in range(3):
                        calls.start_soon(partial(ask, client, "search", customer=f"{life}{number}"))
    assert (ledger.world().transitions, ledger.world().errors) == (8, 0)


PAGED = """
import anyio, sys
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
async def tools(context, params):
    name, following = ("first", "") if not params or params.cursor is None else ("second", None)
    tool = types.Tool(name=name, input_schema={"type": "object"})
    return types.ListToolsResult(tools=[tool], next_cursor=following)
async def main():
    server = Server("paged", on_list_tools=tools)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())
anyio.run(main)
"""


def test_an_empty_cursor_does_not_end_a_listing(aiobr, tmp_path):
    file = servers_file(tmp_path, paged=[sys.executable, "-c", PAGED])
    (server,) = json.loads(aiobr("mcp", "check", "--servers", file, "--format", "json").stdout)[
        "servers"
    ]
    assert sorted(server["tools"]) == ["first", "second"]


def test_check_reaches_servers_at_a_url(aiobr, tmp_path, http_url, sse_url):
    urls = {"new": http_url, "old": sse_url, "wrong": f"{http_url}/none?key=hidden"}
    file = tmp_path / "servers.json"
    file.write_text(json.dumps({"mcpServers": {name: {"url": urls[name]} for name in urls}}))
    result = aiobr("mcp", "check", "--servers", file, "--format", "csv")
    problems = [row["problem"] for row in csv.DictReader(result.stdout.splitlines())]
    assert problems == ["", "", "HTTP status 404"]


async def test_a_header_is_filled_from_the_environment(folder, http_url):
    options = ["--url", http_url, "--header", "Authorization: Word ${WORD}"]
    words = ["env", "WORD=open", *command(folder, "record", "--name", "shop", *options)]
    async with connect(words) as client:
        assert await ask(client, "caller") == {"result": "Word open"}


@pytest.mark.parametrize("transport", ["--http", "--sse"])
async def test_a_remote_server_that_dies_gives_an_error_not_a_hang(ledger, folder, transport):
    with listening([*SHOP, transport]) as (url, _), anyio.fail_after(60):
        words = command(folder, "record", "--name", "shop", "--url", url)
        async with connect(words, mode="legacy") as client:
            with pytest.raises(MCPError):
                await client.call_tool("refund", {"order": "1", "reason": "crash"})
    assert ledger.world().errors == 1


@pytest.mark.parametrize("mode", MODES)
async def test_a_large_result_becomes_an_excerpt_and_a_link_to_the_whole(folder, mode):
    whole = "\n".join(f"north item {n}" for n in range(3000))
    words = command(folder, "record", "--name", "shop", "--link-large", "--", *SHOP)
    async with connect(words, mode=mode) as client:
        small = await ask(client, "catalogue", lines=1, region="north")
        large = await client.call_tool("catalogue", {"lines": 3000, "region": "north"})
        excerpt, link = large.content
        pages = [await client.read_resource(f"{link.uri}?page={n}") for n in (1, 2, 3)]
    assert small == {"result": "north item 0"}
    assert large.structured_content is None
    assert len(excerpt.text) < 2500 and excerpt.text.endswith("item 2999")
    assert "".join(page.contents[0].text for page in pages) == whole
    assert f"{link.uri}?page=2" in pages[0].contents[1].text
