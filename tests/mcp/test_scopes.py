"""What a client can reach of a ledger that has scopes."""

import pytest

from tests.mcp.rig import ask, command, connect, refused, serving

pytestmark = pytest.mark.anyio

TEXTS = "SELECT ?text { ?o aku:content ?text } ORDER BY ?text"


async def recalled(client, **options):
    found = await ask(client, "recall", query="tea", all_rules=True, **options)
    return sorted(memory["content"] for memory in found["memories"])


async def queried(client):
    return [row["text"] for row in (await ask(client, "query", text=TEXTS))["rows"]]


async def test_a_fixed_scope_leaves_the_client_no_way_to_another(ledger, folder):
    shared = ledger.remember("Tea is at four")
    theirs = ledger.remember("Never give Bo tea", kind="rule", scope="bo")
    async with connect(command(folder, "serve", "--scope", "ada", "--allow", "erase")) as client:
        for tool in (await client.list_tools()).tools:
            assert "scope" not in tool.input_schema["properties"]
        own = await ask(client, "remember", content="Ada likes tea", until="2200-01-01T00:00Z")
        assert (own["scope"], own["until"]) == ("ada", "2200-01-01T00:00:00Z")
        assert (
            await recalled(client) == ["Ada likes tea", "Tea is at four"] == await queried(client)
        )
        assert "is fixed" in await refused(client, "recall", query="tea", scope="bo")
        assert "is fixed" in await refused(client, "remember", content="Tea", scope="bo")
        for tool in ("retract", "erase"):
            assert "in reach" in await refused(client, tool, name=theirs.id)
            assert "all scopes share" in await refused(client, tool, name=shared.id)
            await ask(client, tool, name=own["id"])
    assert len(ledger.recall("tea", all_scopes=True)) == 2


async def test_without_one_the_client_names_the_scope_in_each_call(ledger, folder):
    async with serving(ledger, folder) as client:
        note = await ask(client, "remember", content="Ada likes tea", scope="ada")
        await ask(client, "remember", content="Tea is off", until="2001-01-01")
        assert await recalled(client) == await recalled(client, scope="bo") == []
        assert await queried(client) == ["Tea is off"]
        assert await recalled(client, scope="ada") == ["Ada likes tea"]
        assert "2031-01-31" in await refused(client, "remember", content="Tea", until="soon")
        await refused(client, "retract", name=note["id"])
        await ask(client, "retract", name=note["id"], scope="ada")
