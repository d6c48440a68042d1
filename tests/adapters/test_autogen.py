import asyncio
import json

import pytest

pytest.importorskip("autogen_agentchat", reason="needs the autogen extra")

from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent, UserProxyAgent
from autogen_agentchat.base import TaskResult
from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.messages import HandoffMessage, TextMessage, ToolCallExecutionEvent
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_agentchat.ui import Console
from autogen_core import CancellationToken, ComponentModel, FunctionCall
from autogen_core.code_executor import CodeResult
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage

from aiobr_graph import UsageError
from aiobr_graph.adapters.autogen import Recorder
from tests.adapters import payments
from tests.adapters.reading import (
    assert_example_runs,
    assert_good_advice,
    only,
    outline,
    recorded,
    runs_in_memory,
    tokens_of,
)

GET = ("get_order", {"order": 17})
REFUND = ("refund", {"order": 17, "reason": "broken"})


class Scripted(ChatCompletionClient):
    """Every call has the same id, as with some real models."""

    model_info = capabilities = {"function_calling": True, "vision": False, "family": "unknown"}  # noqa: RUF012
    close = actual_usage = total_usage = count_tokens = remaining_tokens = None

    def __init__(self, script):
        self.script = list(script)

    async def create(self, messages, **options):
        await asyncio.sleep(0)
        turn = self.script.pop(0)
        parts = turn if isinstance(turn, list) else [turn]
        text = "".join(part for part in parts if isinstance(part, str))
        asked = [part for part in parts if isinstance(part, tuple)]
        calls = [FunctionCall("call", json.dumps(arguments), name) for name, arguments in asked]
        return CreateResult(
            finish_reason="stop",
            content=calls or text,
            thought=text if calls and text else None,
            usage=RequestUsage(7, 3),
            cached=False,
        )

    async def create_stream(self, messages, **options):
        yield "chunk"
        yield await self.create(messages)


def get_order(order: int) -> str:
    return json.dumps({"order": order, "paid": True})


async def refund(order: int, reason: str = "") -> str:
    if not reason:
        raise ValueError("needs a reason")
    return "refunded"


def agent_of(*script, name="clerk", tools=(), **options):
    tools = [get_order, refund, *tools]
    return AssistantAgent(name, Scripted(script), tools=tools, max_tool_iterations=9, **options)


def team_of(*agents, **options):
    return RoundRobinGroupChat(
        list(agents), termination_condition=TextMentionTermination("Done"), **options
    )


@pytest.mark.parametrize("streaming", [False, True])
def test_a_run_is_recorded_and_its_result_unchanged(ledger, streaming):
    script = [["Let me look", GET], ("refund", {"order": 17}), REFUND, "Done"]
    agent = Recorder(ledger).wrap(agent_of(*script, model_client_stream=streaming))
    task = "Refund order 17"
    result = asyncio.run(
        Console(agent.run_stream(task=task)) if streaming else agent.run(task=task)
    )
    bare = asyncio.run(agent_of(*script).run(task=task))
    assert [m.to_text() for m in result.messages] == [m.to_text() for m in bare.messages]

    run = only(ledger)
    assert (run.goal, run.answer, run.outcome) == (task, "Done", "unknown")
    assert (run.agent, agent.name, run.tokens) == ("clerk", "clerk", 40)
    assert outline(run) == [("get_order", "ok"), ("refund", "error"), ("refund", "ok")]
    first = run.steps[0]
    assert (first.cue, first.said) == (task, "Let me look")
    assert (first.arguments, first.result) == ({"order": 17}, {"order": 17, "paid": True})
    assert run.steps[1].error == "needs a reason"


def test_parallel_calls_are_grouped_and_an_unknown_tool_fails(ledger):
    agent = Recorder(ledger).wrap(agent_of([("teleport", {}), GET], REFUND, "Done"))
    asyncio.run(agent.run(task=TextMessage(content="Go", source="user")))
    first, second, third = only(ledger).steps
    assert outline(only(ledger)) == [("teleport", "error"), ("get_order", "ok"), ("refund", "ok")]
    assert first.parallel_group == second.parallel_group != third.parallel_group is None
    assert first.cue == "Go"


@pytest.mark.filterwarnings("ignore:No approval function")
def test_code_that_an_agent_runs_is_a_step(ledger):
    class Refusing:
        async def execute_code_blocks(self, blocks, cancellation_token):
            return CodeResult(exit_code=1, output="NameError")

    coder = CodeExecutorAgent(
        "coder", Refusing(), model_client=Scripted(["```python\nx\n```", "No"])
    )
    asyncio.run(Recorder(ledger).wrap(coder).run(task="Go"))
    (step,) = only(ledger).steps
    assert (step.trigger, step.status) == ("execute_code", "error")
    assert step.arguments == {"blocks": [{"code": "x\n", "language": "python"}]}
    assert "NameError" in step.error


def test_concurrent_runs_stay_apart_with_their_outcomes(ledger):
    recorder = Recorder(ledger)

    async def serve(order):
        call = ("get_order", {"order": order})
        async with recorder.run() as run:
            await recorder.wrap(agent_of(call, call, "Done")).run(task=f"Order {order}")
            run.finish(order == 0)

    async def main():
        await asyncio.gather(*map(serve, range(3)))

    asyncio.run(main())
    for order in range(3):
        run = recorded(ledger)[f"Order {order}"]
        assert [step.arguments for step in run.steps] == [{"order": order}] * 2
        assert run.outcome == ("failure" if order else "success")


def test_a_team_is_one_run_in_which_a_person_gives_cues(ledger):
    async def reply(prompt, token):
        return "It is broken"

    person = UserProxyAgent("customer", input_func=reply)
    team = team_of(agent_of(GET, "Why?"), person, agent_of(REFUND, "Done", name="cashier"))
    asyncio.run(Recorder(ledger, judge=lambda run: run.answer == "Done").wrap(team).run(task="Go"))
    run = only(ledger)
    assert [(s.cue, s.said) for s in run.steps] == [("Go", None), ("It is broken", "Why?")]
    assert run.outcome == "success"


@pytest.mark.parametrize("as_runner", [lambda agent: agent, team_of])
def test_an_exception_is_a_failure(ledger, as_runner):
    with pytest.raises((IndexError, RuntimeError)):
        asyncio.run(Recorder(ledger).wrap(as_runner(agent_of(GET))).run(task="Go"))
    assert (only(ledger).outcome, outline(only(ledger))) == ("failure", [("get_order", "ok")])


def test_a_cancelled_run_is_unknown(ledger):
    async def main():
        started = asyncio.Event()

        async def hang() -> str:
            started.set()
            await asyncio.sleep(60)

        agent = agent_of(GET, ("hang", {}), "Done", tools=[hang])
        task = asyncio.create_task(Recorder(ledger, judge=bool).wrap(agent).run(task="Go"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert only(ledger).outcome == "unknown"
    assert outline(only(ledger)) == [("get_order", "ok"), ("hang", "cancelled")]


def test_a_team_stopped_by_its_token_is_unknown(ledger):
    async def main():
        token = CancellationToken()

        async def walk_away(prompt, cancellation):
            token.cancel()
            return "Done"

        team = team_of(agent_of(GET, "Why?"), UserProxyAgent("customer", input_func=walk_away))
        running = Recorder(ledger, judge=bool).wrap(team).run(task="Go", cancellation_token=token)
        with pytest.raises(asyncio.CancelledError):
            await asyncio.wait_for(running, 30)

    asyncio.run(main())
    assert (only(ledger).outcome, outline(only(ledger))) == ("unknown", [("get_order", "ok")])


@pytest.mark.parametrize(
    ("last", "outcome"), [(ToolCallExecutionEvent, "unknown"), (TaskResult, "success")]
)
def test_a_stream_left_before_its_result_is_unknown(ledger, last, outcome):
    async def main():
        agent = Recorder(ledger, judge=lambda run: True).wrap(agent_of(GET, "Done"))
        stream = agent.run_stream(task="Go")
        async for message in stream:
            if isinstance(message, last):
                break
        await stream.aclose()

    asyncio.run(main())
    assert (only(ledger).outcome, outline(only(ledger))) == (outcome, [("get_order", "ok")])


def test_a_handoff_to_the_user_is_a_pause_and_the_reply_continues_the_run(ledger):
    async def main():
        clerk = agent_of(("transfer_to_user", {}), REFUND, "Done", handoffs=["user"])
        until = HandoffTermination("user") | TextMentionTermination("Done")
        recorder = Recorder(ledger, judge=lambda run: True)
        team = recorder.wrap(Swarm([clerk], termination_condition=until))
        await team.run(task="Refund me")
        assert only(ledger).outcome == "unknown"
        await team.run(task=HandoffMessage(source="user", target="clerk", content="Order 17"))

    asyncio.run(main())
    run = only(ledger)
    assert (run.outcome, run.tokens, run.steps[-1].cue) == ("success", 30, "Order 17")


@pytest.mark.parametrize("kind", ["agent", "wrapped", "team"])
def test_agents_called_as_tools_are_children(ledger, kind):
    recorder = Recorder(ledger)

    def delegate(name, order):
        script = [("get_order", {"order": order}), "Done"]
        if kind == "team" and order == 2:
            return TeamTool(team_of(agent_of(*script, name="member")), name, "A team")
        agent = agent_of(*script, name=name)
        return AgentTool(recorder.wrap(agent) if kind == "wrapped" else agent)

    both = [("one", {"task": "First"}), ("two", {"task": "Second"})]
    outer = agent_of(both, "Done", name="boss", tools=[delegate("one", 1), delegate("two", 2)])
    asyncio.run(recorder.wrap(outer).run(task="Outer"))
    runs = recorded(ledger)
    assert (outline(runs["Outer"]), runs["Outer"].tokens) == ([("one", "ok"), ("two", "ok")], 20)
    for goal, agent, order in [("First", "one", 1), ("Second", "two", 2)]:
        child = runs[goal]
        assert (child.parent_run, child.agent, child.answer) == (runs["Outer"].id, agent, "Done")
        assert [step.arguments for step in child.steps] == [{"order": order}]


@pytest.mark.parametrize("as_runner", [lambda agent: agent, team_of])
def test_the_advice_knows_the_run_and_is_no_step(experienced, as_runner):
    recorder = Recorder(experienced)
    script = [[("recall", {"query": "vouchers"}), ("suggest", {})], GET, ("suggest", {}), "Done"]
    runner = recorder.wrap(as_runner(agent_of(*script, tools=recorder.tools())))

    async def read_slowly():
        async for message in runner.run_stream(task="Refund order 17"):
            await asyncio.sleep(0.02)
            result = message
        return [m for m in result.messages if isinstance(m, ToolCallExecutionEvent)]

    recalled, before, _, after = (r.content for m in asyncio.run(read_slowly()) for r in m.content)
    assert_good_advice(recalled, before, after)
    assert outline(only(experienced)) == [("get_order", "ok")]


def test_a_closed_ledger_is_logged(ledger, logged):
    agent = Recorder(ledger).wrap(agent_of(GET, "Done"))
    ledger.close()
    assert asyncio.run(agent.run(task="Go")).messages[-1].content == "Done"
    assert "is not fully recorded" in logged.text


def test_finished_runs_are_let_go(ledger):
    agent, before = Recorder(ledger).wrap(agent_of(*[GET, "Done"] * 3)), runs_in_memory()
    for goal in "abc":
        asyncio.run(agent.run(task=goal))
    assert len(ledger.runs()) == 3
    assert runs_in_memory() <= before


def test_only_an_agent_or_a_team_can_be_wrapped(ledger):
    with pytest.raises(UsageError, match="agent or a team"):
        Recorder(ledger).wrap(get_order)


def test_the_example_runs(capsys):
    assert_example_runs("autogen_agent.py", capsys)


@pytest.mark.parametrize("in_a_team", [False, True])
def test_the_workbench_adds_guards_and_fixes(ledger, in_a_team):
    guard, recorder = payments.teach_payments(ledger), Recorder(ledger)

    def play():
        workbench = recorder.workbench([payments.cards, payments.pay])
        model = Scripted(payments.SCRIPT)
        agent = AssistantAgent("clerk", model, workbench=workbench, max_tool_iterations=9)
        result = asyncio.run(recorder.wrap(team_of(agent) if in_a_team else agent).run(task="Pay"))
        events = (each for each in result.messages if isinstance(each, ToolCallExecutionEvent))
        return [each.content[0].content for each in events], ledger.replay(ledger.runs()[0])

    payments.assert_advised(ledger, guard, play, "declined")


def test_steps_have_the_tokens_and_the_model_of_the_member_that_asked(ledger):
    def member(name, model, *script):
        client = Scripted(script)
        client.dump_component = lambda: ComponentModel(provider="scripted", config={"model": model})
        return AssistantAgent(name, client, tools=[get_order, refund], max_tool_iterations=9)

    team = team_of(
        member("a", "small", GET, "Paid"), member("b", "big", [GET, GET], REFUND, "Done")
    )
    asyncio.run(Recorder(ledger).wrap(team).run(task="Go"))
    run = only(ledger)
    assert (run.model, tokens_of(run)) == ("big", (35, 0, 0, 15))
    steps = [(step.model, step.input_tokens) for step in run.steps]
    assert steps == [("small", 7), (None, 7), (None, None), (None, 7)]
