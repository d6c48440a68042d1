"""Skills as tools: planned, carried out, refused, withdrawn and restored."""

import json
from types import SimpleNamespace

import pytest

from aiobr_graph.model.skills import Argument, Procedure, ProcedureStep
from tests.mcp.rig import (
    PATIENCE,
    SHOP,
    anyio,
    ask,
    eventually,
    refused,
    servers_file,
    serving,
    tool_names,
    types,
)

pytestmark = pytest.mark.anyio


def teach(ledger, search="mcp://shop/search", refund="mcp://till/refund"):
    """Six runs that look an order up and refund it. Gives their Skill."""
    for number, name in enumerate(("ann", "bob", "cyd", "dee", "eve", "fay")):
        order, reason = f"W{number}0417", f"fault {number}"
        with ledger.run(f"Refund {name} for {reason}", task=f"{refund}-{name}") as run:
            run.step(search, arguments={"customer": name}, result={"orders": [{"id": order}]})
            run.step(refund, arguments={"order": order, "reason": reason}, result={"ok": True})
            run.finish("success")
    ledger.compress()
    return next(skill for skill in ledger.skills() if skill.triggers == (search, refund))


@pytest.fixture
def servers(tmp_path):
    """Two servers with the same tools, each with its own log of refunds."""
    from aiobr_graph.mcp.servers_file import read_servers

    commands = {name: [*SHOP, str(tmp_path / name)] for name in ("shop", "till")}
    return read_servers(servers_file(tmp_path, **commands))


def statuses(report):
    return [step["status"] for step in report["steps"]]


async def test_an_approved_skill_returns_its_procedure_with_the_arguments_bound(ledger, folder):
    skill, heard = teach(ledger), []

    async def hear(message):
        heard.append(type(message))

    async with serving(ledger, folder, on_message=hear) as client:
        assert skill.slug not in await tool_names(client)
        version = ledger.approve(skill).id and ledger.world_version
        await eventually(lambda: types.ResourceListChangedNotification in heard)
        assert heard.count(types.ToolListChangedNotification) == 1
        tool = (await client.list_tools()).tools[-1]
        assert tool.input_schema["required"] == ["customer", "reason"]
        assert tool.annotations.read_only_hint
        plan = await ask(client, skill.slug, customer="gus", reason="late")
        assert "customer" in await refused(client, skill.slug, customer=3, reason="late")
        page = await client.read_resource((await client.list_resources()).resources[-1].uri)
    assert (plan["status"], ledger.world_version) == ("planned", version)
    assert [step["arguments"] for step in plan["steps"]] == [
        {"customer": "gus"},
        {"reason": "late"},
    ]
    assert "$.orders[*].id in the result of step 1" in plan["steps"][1]["unbound"]["order"]
    assert f"name: {skill.slug}" in page.contents[0].text


async def test_a_client_of_the_new_revision_hears_that_the_list_changed(ledger, folder):
    skill = ledger.approve(teach(ledger))
    async with serving(ledger, folder, mode="2026-07-28") as client:
        assert skill.slug in await tool_names(client)
        async with client.listen(tools_list_changed=True) as changes:
            ledger.reject(skill)
            with anyio.fail_after(PATIENCE):
                await anext(aiter(changes))
        assert skill.slug not in await tool_names(client)


async def test_carrying_out_stops_at_an_error_or_a_doubt_and_repeats_nothing(
    ledger, folder, servers, tmp_path
):
    slug = ledger.approve(teach(ledger)).slug
    async with serving(ledger, folder, servers=servers, execute=True, timeout=3) as client:

        async def stopped(customer, reason):
            report = json.loads(await refused(client, slug, customer=customer, reason=reason))
            run = ledger.replay(report["run"])
            return statuses(report), [step.status for step in run.steps], run.outcome, report

        done = await ask(client, slug, customer="gus", reason="late")
        assert done["steps"][0]["result"]["shop"] == "shop"
        assert done["steps"][1]["result"] == {"refunded": "order-of-gus"}
        assert ledger.replay(done["run"]).outcome == "unknown"

        *seen, report = await stopped("twice", "late")
        assert seen == [["done", "not_done"], ["ok"], "unknown"]
        assert '["A-1","A-2"]' in report["steps"][1]["unbound"]["order"]
        assert "Done: step 1. Not done: step 2." in report["summary"]
        assert (await stopped("never", "late"))[0] == ["done", "not_done"]
        assert (await stopped("hal", "none"))[:3] == (
            ["done", "failed"],
            ["ok", "error"],
            "failure",
        )
        assert "nothing was done" in await refused(client, slug, customer="ida", reason="x" * 41)

        await ask(client, slug, {"aiobr/run": "mine"}, customer="jo", reason="late")
        assert len(ledger.replay("mine").steps) == 2

        async with anyio.create_task_group() as group:
            given = {"customer": "kit", "reason": "stall"}
            group.start_soon(lambda: client.call_tool(slug, given, meta={"aiobr/run": "left"}))
            await eventually(lambda: "kit" in (tmp_path / "till").read_text())
            group.cancel_scope.cancel()
        assert (await eventually(lambda: ledger.replay("left").steps[1:]))[0].status == "cancelled"

        for reason in ("stall", "crash"):
            *seen, report = await stopped(reason, reason)
            assert seen == [["done", "unknown"], ["ok", "unknown"], "unknown"]
            assert "may have had its effect" in report["summary"]
    refunds = (tmp_path / "till").read_text().split()
    assert refunds == [f"order-of-{name}" for name in ("gus", "hal", "jo", "kit", "stall", "crash")]
    assert not (tmp_path / "shop").exists()


async def test_a_dead_servers_skills_are_withdrawn_and_return_with_it(
    ledger, folder, servers, tmp_path, caplog
):
    lost = ledger.approve(teach(ledger, "mcp://shop/find", "mcp://shop/repay"))
    slug, heard = ledger.approve(teach(ledger, refund="mcp://shop/refund")).slug, []

    async def hear(message):
        heard.append(message)

    options = {"servers": servers[:1], "execute": True, "probe": 0.2, "on_message": hear}
    async with serving(ledger, folder, **options) as client:
        assert (await tool_names(client))[11:] == [slug]
        assert f"{lost.slug} is refused: the server shop has no tool find" in caplog.text
        (tmp_path / "shop.down").touch()
        await eventually(lambda: len(heard) == 1)
        assert slug not in await tool_names(client)
        assert "shop is down" in await refused(client, slug, customer="gus", reason="late")
        (tmp_path / "shop.down").unlink()
        await eventually(lambda: len(heard) == 2)
        assert (await ask(client, slug, customer="gus", reason="late"))["status"] == "completed"


def test_check_times_each_server_and_says_which_skills_fit(ledger, aiobr, tmp_path):
    fits, lost = teach(ledger, refund="mcp://shop/refund"), teach(ledger, "mcp://till/search")
    file = servers_file(tmp_path, shop=SHOP, till=["no-such-program"])
    result = aiobr("mcp", "check", "--servers", file, "--format", "json")
    report = json.loads(result.stdout)
    shop, till = report["servers"]
    assert result.exit_code == 1
    assert shop["ok"] and "search" in shop["tools"] and shop["connect_ms"] > 0 < shop["list_ms"]
    assert not till["ok"] and "no-such-program" in till["problem"]
    problems = {skill["id"]: skill["problem"] for skill in report["skills"]}
    assert problems[fits.id] is None and "the server till is down" in problems[lost.id]


def test_check_gives_up_on_a_server_that_never_answers(aiobr, tmp_path):
    file = servers_file(tmp_path, mute=["sh", "-c", "cat >/dev/null"])
    result = aiobr("mcp", "check", "--servers", file, "--timeout", 0.3)
    assert result.exit_code == 1
    assert "no answer within 0.3 seconds" in result.stdout


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("trigger", "schema", "reason"),
    [
        ("mcp://a/find", {"properties": {"q": TEXT, "new": TEXT}, "required": ["q"]}, None),
        ("mcp://a/find", {"properties": {"q": {"anyOf": [TEXT, {"type": "null"}]}}}, None),
        ("mcp://a/find", {"properties": {"q": {"$ref": "urn:elsewhere"}}}, None),
        ("mcp://a/find", {"type": "object"}, None),
        ("find", {"properties": {"q": TEXT}}, None),
        ("mcp://a/find", {"properties": {"q": TEXT}, "required": ["n"]}, "now requires n"),
        ("mcp://a/find", {"properties": {"query": TEXT}}, "no longer takes q"),
        ("mcp://a/find", {"properties": {"q": {"type": "array"}}}, "q as array, not string"),
        ("mcp://a/find", {"properties": {"q": {"enum": ["new"]}}}, "refuses the constant q"),
        ("mcp://b/find", {}, "b has no tool find"),
        ("mcp://c/find", {}, "c is not among"),
        ("search", {}, "both a and b have it"),
    ],
)
def test_a_schema_that_no_longer_fits_is_named(trigger, schema, reason):
    from aiobr_graph.mcp.server.compatibility import misfit

    tools = {"a": {"find": schema, "search": {}}, "b": {"search": {}}}
    live = {n: SimpleNamespace(name=n, tools=own, problem=None) for n, own in tools.items()}
    argument = Argument(name="q", types=("string",), source="constant", value="old")
    steps = (ProcedureStep(trigger=trigger, arguments=(argument,)),)
    steps += (ProcedureStep(trigger="mcp://gone/extra", optional=True),)
    found = misfit(Procedure(name="n", steps=steps, support=3), SimpleNamespace(by_name=live))
    assert found is None if reason is None else reason in found


def test_inputs_of_one_name_stay_apart_and_a_redacted_constant_is_asked_for():
    from aiobr_graph.mcp.server.skill_tools import Binder, input_schema

    secret = Argument(name="pin", source="constant", value="[REDACTED]")
    again = Argument(name="to", source="argument", step=1, path=("q",))
    steps = (
        ProcedureStep(trigger="a", arguments=(Argument(name="q"), secret)),
        ProcedureStep(trigger="b", arguments=(Argument(name="q"), again)),
    )
    procedure = Procedure(name="n", steps=steps, support=3)
    assert input_schema(procedure)["required"] == ["q", "pin", "q_2"]
    binder = Binder(procedure, {"q": 1, "pin": 2, "q_2": 3})
    assert [binder.bind(n).arguments for n in (1, 2)] == [{"q": 1, "pin": 2}, {"q": 3, "to": 1}]
