"""What a client can reach of a ledger that has scopes."""

import pytest

from tests.ledgers import files_holding
from tests.mcp.rig import SHOP, MCPError, ask, command, connect, refused, serving
from tests.report.test_diffs import attempt, regress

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


def teach(ledger, scope, word):
    """Enough for a lesson, a Guard and a Skill, each of which could quote the word."""
    for n in range(8):
        with ledger.run(f"Pay the {word} bill {n}", task=f"{scope}{n}", scope=scope) as run:
            step = run.step("list_cards", result=[f"card_{n}01", f"{word} " * 5000])
            run.step("pay", arguments={"card_id": f"{word}_4242"}, error=f"no {word} card")
            run.step("pay", arguments={"card_id": f"card_{n}01"})
            run.finish("success")
    ledger.evolve()
    return run.id, step.artifact


async def all_that_a_client_gets(ledger, folder, scope, run, artifact):
    async with serving(ledger, folder, scope=scope) as client:
        calls = {
            "replay": {"run": run},
            "recall": {"query": "pay bill card"},
            "suggest": {"goal": "Pay the bill", "steps": [{"trigger": "list_cards"}]},
            "check": {"trigger": "pay", "arguments": {"card_id": "card_1111"}},
            "report": {},
            "query": {"text": "SELECT DISTINCT ?o { ?s ?p ?o FILTER CONTAINS(STR(?o), 'zebra') }"},
        }
        got = {tool: str((await client.call_tool(tool, calls[tool])).content) for tool in calls}
        try:
            got["artifact"] = str(await client.read_resource(f"aiobr://artifact/{artifact[11:]}"))
        except MCPError as error:
            got["artifact"] = str(error)
        return got


async def test_runs_and_what_is_learned_from_them_reach_no_other_scope(ledger, folder):
    run, artifact = teach(ledger, "ada", "zebra")
    own = await all_that_a_client_gets(ledger, folder, "ada", run, artifact)
    assert [tool for tool in own if "zebra" not in own[tool]] == []
    for scope in ("bo", None):
        others = await all_that_a_client_gets(ledger, folder, scope, run, artifact)
        assert [tool for tool in others if "zebra" in others[tool]] == []
        assert "pay" in others["suggest"]
        async with serving(ledger, folder, scope=scope) as client:
            assert "no run" in await refused(client, "end_run", id=run, outcome="failure")
            assert "in reach" in await refused(client, "retract", name=run)
            assert not (await ask(client, "query", text="ASK { ?s aku:action ?a }"))["boolean"]


async def test_two_scopes_may_give_their_runs_one_id(ledger, folder):
    for scope in ("ada", "bo", "ada", "bo"):
        async with serving(ledger, folder, scope=scope) as client:
            await ask(client, "begin_run", id="task-1", goal=f"Help {scope}")
            assert (await ask(client, "replay", run="task-1"))["goal"] == f"Help {scope}"
    assert [run.scope for run in ledger.runs()] == ["bo", "ada"]


async def test_what_proxies_record_under_a_scope_belongs_to_it_and_goes_with_it(ledger, folder):
    served = command(folder, "serve", "--scope", "ada", "--session", "s")
    memory = command(folder, "record", "--name", "memory", "--", *served)
    shop = command(folder, "record", "--name", "shop", "--session", "s", "--", *SHOP)
    async with connect(memory) as client, connect(shop) as shopper:
        await ask(client, "remember", content="Ada likes zebra tea")
        await shopper.call_tool("zebra", {})
        await ask(client, "begin_run", goal="Buy zebra tea")
        await shopper.call_tool("zebra", {})
    assert [run.scope for run in ledger.runs()] == ["ada"] * 3
    erased = ledger.erase(scope="ada")
    assert (erased.runs, erased.memories, files_holding(folder, "zebra")) == (3, 1, [])


async def test_a_recorded_call_that_names_a_scope_belongs_to_it(ledger, folder):
    async with connect(
        command(folder, "record", "--name", "m", "--", *command(folder, "serve"))
    ) as client:
        await ask(client, "remember", content='Ada likes "zebra" tea', scope="ada")
        await ask(client, "remember", content="Bo likes coffee", scope="bo")
        await ask(client, "recall", query="zebra tea", scope="ada")
        await ask(client, "recall", query="anything")
    assert [(run.scope, run.steps) for run in ledger.runs()] == [(None, 1), ("bo", 1), ("ada", 2)]
    ledger.erase(scope="ada")
    assert files_holding(folder, "zebra") == [] and len(ledger.runs()) == 2


async def test_diff_knows_only_the_runs_in_reach(ledger, folder):
    regress(ledger, scope="ada")
    attempt(ledger, "a", "secret", False, scope="bo")
    attempt(ledger, "b", "secret", True, scope="bo")
    attempt(ledger, "secret", "t0", True, scope="bo")
    async with serving(ledger, folder, scope="ada") as client:
        found = await ask(client, "diff", base="model:a", new="model:b")
        assert (found["verdict"], found["tasks"], found["better"]) == ("worse", 10, [])
        assert "timeout" in str(found["changes"]) and "secret" not in str(found)
        assert "secret" not in await refused(client, "diff", base="model:a", new="model:z")
    async with serving(ledger, folder) as client:
        assert "none has a model" in await refused(client, "diff", base="model:a", new="model:b")
