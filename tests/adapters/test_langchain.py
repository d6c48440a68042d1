import asyncio
import itertools
import threading
from typing import TypedDict

import pytest

pytest.importorskip("langchain", reason="needs the langchain extra")

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime
from langchain_core.language_models import BaseChatModel, GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from aiobr_graph.adapters import plain
from aiobr_graph.adapters.langchain import Recorder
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

IDS = itertools.count()


class Scripted(BaseChatModel):
    """Gives the reply that is due after those in the prompt, so conversations can share it."""

    script: list
    model: str = "scripted"
    details: dict = {}  # noqa: RUF012
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        turn = self.script[sum(isinstance(message, AIMessage) for message in messages)]
        parts = turn if isinstance(turn, list) else [turn]
        calls = [part for part in parts if isinstance(part, tuple)]
        reply = AIMessage(
            "".join(part for part in parts if isinstance(part, str)),
            tool_calls=[{"name": n, "args": a, "id": f"call-{next(IDS)}"} for n, a in calls],
            usage_metadata={"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
            | {"input_token_details": self.details},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


@tool
def get_order(order: int) -> dict:
    """Look up an order."""
    return {"order": order, "paid": True}


@tool
def refund(order: int, reason: str = "") -> str:
    """Refund an order."""
    if not reason:
        raise ToolException("needs a reason")
    return "refunded"


@tool
def crash() -> str:
    """Fail."""
    raise OSError("disk full")


@tool
def confirm() -> str:
    """Ask a person."""
    return interrupt("Sure?")


refund.handle_tool_error = True
GET = ("get_order", {"order": 17})
REFUND = ("refund", {"order": 17, "reason": "broken"})


def agent_of(*script, tools=(), **options):
    everything = [get_order, refund, crash, confirm, *tools]
    return create_agent(Scripted(script=list(script)), everything, **options)


def asking(text):
    return {"messages": [{"role": "user", "content": text}]}


def watched(recorder, thread=None):
    return {"callbacks": [recorder], "configurable": {"thread_id": thread} if thread else {}}


async def exhaust(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda agent, *given: agent.invoke(*given),
    "ainvoke": lambda agent, *given: asyncio.run(agent.ainvoke(*given)),
    "stream": lambda agent, *given: list(agent.stream(*given, stream_mode="messages")),
    "astream": lambda agent, *given: asyncio.run(exhaust(agent.astream(*given))),
    "events": lambda agent, *given: asyncio.run(exhaust(agent.astream_events(*given))),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_run_is_recorded_however_the_agent_is_called(ledger, way):
    agent = agent_of(["Let me look", GET], ("refund", {"order": 17}), REFUND, "Done", name="clerk")
    WAYS[way](agent, asking("Refund order 17"), watched(Recorder(ledger)))

    run = only(ledger)
    assert (run.goal, run.answer, run.outcome) == ("Refund order 17", "Done", "unknown")
    assert (run.agent, run.model, run.tokens) == ("clerk", "scripted", 40)
    assert outline(run) == [("get_order", "ok"), ("refund", "error"), ("refund", "ok")]
    first = run.steps[0]
    assert (first.cue, first.said) == ("Refund order 17", "Let me look")
    assert (first.arguments, first.result) == ({"order": 17}, {"order": 17, "paid": True})
    assert run.steps[1].error == "needs a reason"


def test_a_streamed_reply_of_a_chain_is_the_answer(ledger):
    model = GenericFakeChatModel(messages=iter(["It is paid"]))
    chain = ChatPromptTemplate.from_template("Be brief: {question}") | model
    assert len(list(chain.stream({"question": "Paid?"}, watched(Recorder(ledger))))) > 1
    assert (only(ledger).goal, only(ledger).answer) == ("Paid?", "It is paid")


def test_unknown_tools_and_bad_arguments_are_failed_steps(ledger):
    agent = agent_of(("teleport", {"to": "Mars"}), ("get_order", {"order": "x"}), "Sorry")
    agent.invoke(asking("Go"), watched(Recorder(ledger)))
    run = only(ledger)
    assert outline(run) == [("teleport", "error"), ("get_order", "error")]
    assert run.steps[0].arguments == {"to": "Mars"}


def test_each_retry_is_a_step(ledger):
    retry = ToolRetryMiddleware(max_retries=1, initial_delay=0, jitter=False)
    agent = agent_of(("crash", {}), "Sorry", middleware=[retry])
    agent.invoke(asking("Go"), watched(Recorder(ledger)))
    assert outline(only(ledger)) == [("crash", "error")] * 2


def test_a_command_is_recorded_by_its_message_and_injected_arguments_are_not(ledger):
    @tool
    def note(text: str, runtime: ToolRuntime) -> Command:
        """Take a note."""
        reply = ToolMessage("noted", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [reply]})

    agent = agent_of(("note", {"text": "x"}), "Done", tools=[note])
    agent.invoke(asking("Note"), watched(Recorder(ledger)))
    assert [(s.arguments, s.result) for s in only(ledger).steps] == [({"text": "x"}, "noted")]


def test_parallel_calls_stand_in_the_models_order(ledger):
    second_ended = threading.Event()

    @tool
    def wait(slow: bool) -> bool:
        """Wait for the other call."""
        return second_ended.wait(10) if slow else second_ended.set()

    both = [("wait", {"slow": True}), ("wait", {"slow": False})]
    agent_of(both, GET, "Done", tools=[wait]).invoke(asking("Go"), watched(Recorder(ledger)))
    first, second, third = only(ledger).steps
    assert [first.arguments, second.arguments] == [{"slow": True}, {"slow": False}]
    assert first.parallel_group == second.parallel_group != third.parallel_group is None


@pytest.mark.parametrize("way", ["batch", "abatch"])
def test_concurrent_runs_stay_apart(ledger, way):
    @tool
    def echo(runtime: ToolRuntime) -> str:
        """Repeat the request."""
        return runtime.state["messages"][0].content

    recorder = Recorder(ledger, judge=lambda run: run.goal == "a")
    agent = agent_of(("echo", {}), ("echo", {}), "Done", tools=[echo])
    done = getattr(agent, way)([asking(goal) for goal in "abcd"], watched(recorder))
    if way == "abatch":
        asyncio.run(done)
    found = {g: ([s.result for s in r.steps], r.outcome) for g, r in recorded(ledger).items()}
    assert found == {g: ([g, g], "success" if g == "a" else "failure") for g in "abcd"}


def test_a_block_takes_the_outcome_and_joins_a_hand_written_loop(ledger):
    recorder, model = Recorder(ledger), Scripted(script=[GET, "Why?", REFUND, "Done"])
    messages, config = [], watched(recorder)
    with recorder.run(task="refund-17") as run:
        for words in ("Refund order 17", "It is broken"):
            messages.append(HumanMessage(words))
            messages.append(model.invoke(messages, config))
            (call,) = messages[-1].tool_calls
            chosen = {"get_order": get_order, "refund": refund}[call["name"]]
            messages.append(chosen.invoke(call, config))
            messages.append(model.invoke(messages, config))
        run.finish("success")
    stored = only(ledger)
    assert (stored.task, stored.outcome, stored.tokens) == ("refund-17", "success", 40)
    assert [(s.cue, s.said) for s in stored.steps] == [
        ("Refund order 17", None),
        ("It is broken", "Why?"),
    ]


def test_an_exception_is_a_failure(ledger):
    with pytest.raises(OSError, match="disk full"):
        agent_of([("crash", {}), GET]).invoke(asking("Go"), watched(Recorder(ledger)))
    run = only(ledger)
    assert (run.outcome, run.steps[0].error) == ("failure", "OSError: disk full")


def test_a_sibling_that_ends_after_the_root_still_joins_its_run(ledger):
    async def main():
        started, go_on, ended = asyncio.Event(), asyncio.Event(), asyncio.Event()

        @tool
        async def slow(text: str) -> str:
            """Outlive the chain."""
            started.set()
            await go_on.wait()
            return "late"

        async def use_slow(text):
            await slow.ainvoke(text)
            ended.set()

        async def fail(text):
            await started.wait()
            raise OSError

        with pytest.raises(OSError):
            await RunnableParallel(a=use_slow, b=fail).ainvoke("Go", watched(recorder))
        go_on.set()
        await ended.wait()

    with Recorder(ledger) as recorder:
        asyncio.run(main())
    assert (only(ledger).outcome, only(ledger).steps[0].result) == ("failure", "late")


def test_a_cancelled_run_is_unknown(ledger):
    async def main():
        started = asyncio.Event()

        @tool
        async def hang() -> str:
            """Never end."""
            started.set()
            await asyncio.sleep(60)

        agent = agent_of(GET, ("hang", {}), tools=[hang])
        task = asyncio.create_task(agent.ainvoke(asking("Go"), watched(recorder)))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with Recorder(ledger, judge=lambda run: True) as recorder:
        asyncio.run(main())
    assert only(ledger).outcome == "unknown"
    assert outline(only(ledger)) == [("get_order", "ok"), ("hang", "cancelled")]


def test_a_dropped_stream_is_unknown(ledger):
    recorder = Recorder(ledger, judge=lambda run: True)
    stream = agent_of(GET, REFUND, "Done").stream(asking("Go"), watched(recorder))
    next(stream), next(stream)
    stream.close()
    assert (only(ledger).outcome, outline(only(ledger))) == ("unknown", [("get_order", "ok")])


@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_a_paused_thread_is_unknown_and_another_recorder_continues_it(ledger, way):
    agent = agent_of(GET, ["One moment", ("confirm", {})], "Done", checkpointer=InMemorySaver())
    first, second = (Recorder(ledger, judge=lambda run: True) for _ in range(2))
    WAYS[way](agent, asking("Refund order 17"), watched(first, "t"))
    assert (only(ledger).outcome, outline(only(ledger))) == ("unknown", [("get_order", "ok")])

    WAYS[way](agent, Command(resume="yes"), watched(second, "t"))
    run = only(ledger)
    assert outline(run) == [("get_order", "ok"), ("confirm", "ok")]
    assert (run.steps[1].said, run.steps[1].cue) == ("One moment", "yes")
    assert (run.outcome, run.answer, run.tokens) == ("success", "Done", 30)
    assert (run.input_tokens, [each.steps_before for each in run.other_usage]) == (21, [1, 2])


def test_a_breakpoint_is_a_pause_and_a_block_can_finish_the_run(ledger):
    agent = agent_of(GET, "Done", checkpointer=InMemorySaver(), interrupt_before=["tools"])
    recorder = Recorder(ledger, judge=lambda run: False)
    agent.invoke(asking("Go"), watched(recorder, "t"))
    assert (only(ledger).outcome, only(ledger).steps) == ("unknown", ())
    with recorder.run() as run:
        agent.invoke(None, watched(recorder, "t"))
        run.finish("success")
    assert (only(ledger).outcome, outline(only(ledger))) == ("success", [("get_order", "ok")])
    assert ledger.replay(run.id) == only(ledger)


def test_a_call_that_a_person_refuses_is_a_failed_step(ledger):
    review = HumanInTheLoopMiddleware(interrupt_on={"refund": True})
    agent = agent_of(REFUND, "Sorry", middleware=[review], checkpointer=InMemorySaver())
    config = watched(Recorder(ledger), "t")
    agent.invoke(asking("Go"), config)
    agent.invoke(Command(resume={"decisions": [{"type": "reject", "message": "Too old"}]}), config)
    (step,) = only(ledger).steps
    assert (step.trigger, step.arguments) == REFUND
    assert "Too old" in step.error


def test_a_thread_is_one_run_until_it_has_an_outcome(ledger):
    script = ["Which order?", GET, "Paid", "Hello"]
    agent, recorder = agent_of(*script, checkpointer=InMemorySaver()), Recorder(ledger)
    agent.invoke(asking("Is it paid?"), watched(recorder, "t"))
    with recorder.run() as run:
        agent.invoke(asking("17"), watched(recorder, "t"))
        run.finish("success")
    (step,) = only(ledger).steps
    assert (step.cue, step.said) == ("Is it paid?\n\n17", "Which order?")

    agent.invoke(asking("Another matter"), watched(recorder, "t"))
    afresh = agent_of(*script, checkpointer=InMemorySaver())
    afresh.invoke(asking("Same id, no history"), watched(recorder, "t"))
    assert set(recorded(ledger)) == {"Is it paid?", "Another matter", "Same id, no history"}


def test_an_agent_in_a_tool_is_a_child_and_a_mere_chain_is_not(ledger):
    inner = agent_of(GET, "Paid", name="finder")

    @tool
    def delegate(question: str) -> str:
        """Ask another agent."""
        (RunnableLambda(str.upper) | Scripted(script=["Rephrased"])).invoke(question)
        return inner.invoke(asking(question))["messages"][-1].content

    outer = agent_of(("delegate", {"question": "Inner"}), "Done", tools=[delegate])
    outer.invoke(asking("Outer"), watched(Recorder(ledger, judge=lambda run: True)))
    runs = recorded(ledger)
    assert set(runs) == {"Outer", "Inner"}
    assert (outline(runs["Outer"]), runs["Outer"].tokens) == ([("delegate", "ok")], 30)
    child = runs["Inner"]
    assert (child.parent_run, child.agent, child.outcome) == (runs["Outer"].id, "finder", "unknown")
    assert outline(child) == [("get_order", "ok")]


def test_a_block_in_a_tool_sets_the_childs_outcome(ledger):
    recorder = Recorder(ledger)

    @tool
    def delegate() -> None:
        """Ask another agent."""
        with recorder.run() as run:
            agent_of(GET, "Paid").invoke(asking("Inner"))
            run.finish("success")

    agent_of(("delegate", {}), "Done", tools=[delegate]).invoke(asking("Outer"), watched(recorder))
    runs = recorded(ledger)
    assert (runs["Inner"].parent_run, runs["Inner"].outcome) == (runs["Outer"].id, "success")
    assert outline(runs["Inner"]) == [("get_order", "ok")]


def test_an_agent_in_a_plain_agents_tool_is_its_child(ledger):
    outer = plain.Recorder(ledger)

    @outer.tool
    def delegate():
        agent_of(GET, "Paid").invoke(asking("Inner"), watched(Recorder(ledger)))

    with outer.run("Outer"):
        delegate()
    assert recorded(ledger)["Inner"].parent_run == recorded(ledger)["Outer"].id


def test_a_graph_with_its_own_state_and_a_subgraph_is_one_run(ledger):
    class State(TypedDict):
        question: str
        locale: str

    inner = StateGraph(State).add_node("find", lambda s: get_order.invoke({"order": 1}) and {})
    graph = StateGraph(State).add_node("inner", inner.add_edge(START, "find").compile())
    compiled = graph.add_edge(START, "inner").compile()
    compiled.invoke({"locale": "en", "question": "Paid?"}, watched(Recorder(ledger)))
    assert (only(ledger).goal, outline(only(ledger))) == ("Paid?", [("get_order", "ok")])


@pytest.mark.parametrize("way", ["invoke", "ainvoke"])
def test_the_advice_knows_the_run_and_is_no_step(experienced, way):
    script = [[("recall", {"query": "vouchers"}), ("suggest", {})], GET, ("suggest", {}), "Done"]
    agent = agent_of(*script, tools=Recorder(experienced).tools())
    state = WAYS[way](agent, asking("Refund order 17"), watched(Recorder(experienced)))
    recalled, before, _, after = (m.text for m in state["messages"] if isinstance(m, ToolMessage))
    assert_good_advice(recalled, before, after)
    assert outline(only(experienced)) == [("get_order", "ok")]


def test_a_closed_ledger_is_logged(ledger, logged):
    recorder = Recorder(ledger)
    ledger.close()
    state = agent_of(GET, "Done").invoke(asking("Go"), watched(recorder))
    assert state["messages"][-1].text == "Done"
    assert "is not fully recorded" in logged.text


def test_finished_failed_and_paused_runs_are_let_go(ledger):
    recorder, before = Recorder(ledger), runs_in_memory()
    agent_of(GET, "Done").invoke(asking("a"), watched(recorder))
    agent_of(("confirm", {}), checkpointer=InMemorySaver()).invoke(
        asking("b"), watched(recorder, 1)
    )
    with pytest.raises(OSError):
        agent_of(("crash", {})).invoke(asking("c"), watched(recorder))
    assert len(ledger.runs()) == 3
    assert runs_in_memory() <= before


def test_the_example_runs(capsys):
    assert_example_runs("langchain_agent.py", capsys)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_middleware_adds_guards_and_fixes(ledger, asynchronous):
    guard = payments.teach_payments(ledger, error="ValueError: declined")
    recorder = Recorder(ledger)
    middleware = [recorder.middleware(), ToolRetryMiddleware(max_retries=0)]
    agent = agent_of(*payments.SCRIPT, tools=[payments.cards, payments.pay], middleware=middleware)

    def play():
        given = asking("Pay it"), {"callbacks": [recorder]}
        state = asyncio.run(agent.ainvoke(*given)) if asynchronous else agent.invoke(*given)
        shown = [each.text for each in state["messages"] if isinstance(each, ToolMessage)]
        return shown, ledger.replay(ledger.runs()[0])

    payments.assert_advised(ledger, guard, play, "ValueError: declined")


@pytest.mark.parametrize(
    ("details", "hour"),
    [
        ({"cache_read": 4, "cache_creation": 2}, None),
        ({"flex_cache_read": 4, "flex_cache_creation": 2, "flex": 1}, None),
        ({"cache_read": 4, "cache_creation": 0, "ephemeral_1h_input_tokens": 2}, 2),
    ],
)
def test_a_reply_has_its_tokens_by_kind_on_the_first_step_that_it_asked_for(ledger, details, hour):
    @tool
    def rephrase() -> str:
        """Ask another model."""
        return Scripted(script=["Rephrased"], model="small").invoke("Say").text

    model = Scripted(script=[[("rephrase", {}), GET], REFUND, "Done"], details=details)
    agent = create_agent(model, [get_order, refund, rephrase])
    agent.invoke(asking("Go"), watched(Recorder(ledger)))
    run = only(ledger)
    assert list(map(tokens_of, run.steps)) == [(1, 4, 2, 3), (None,) * 4, (1, 4, 2, 3)]
    assert (run.steps[0].hour_cache_tokens, run.model) == (hour, "scripted")
    assert (tokens_of(run), run.tokens) == ((10, 12, 6, 12), 40)
    assert {each.model for each in run.other_usage} == {"small", None}


def test_the_users_name_for_the_model_stays(ledger):
    agent_of(GET, "Done").invoke(asking("Go"), watched(Recorder(ledger, model="ours")))
    assert (only(ledger).model, only(ledger).steps[0].model) == ("ours", None)
