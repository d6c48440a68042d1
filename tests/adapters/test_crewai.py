import asyncio
import itertools
import json
import threading

import pytest

from tests.skips import CREWAI_APART

pytest.importorskip("crewai", reason=CREWAI_APART)

from crewai import Agent, BaseLLM, Crew, Task
from crewai.events.types.llm_events import LLMCallType
from crewai.llms.base_llm import llm_call_context
from crewai.tools import tool
from crewai.tools.tool_failure import ToolFailure

from aiobr_graph.adapters.crewai import Recorder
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

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

IDS = itertools.count()
GET = ("get_order", {"order": 17})
REFUND = ("refund", {"order": 17, "reason": "broken"})


class Scripted(BaseLLM):
    """Calls tools natively, or in the Thought and Action form. `heard` is its latest prompt."""

    script: list
    native: bool = True
    usage: dict = {"total_tokens": 10}  # noqa: RUF012
    heard: list = []  # noqa: RUF012

    def supports_function_calling(self):
        return self.native

    def call(self, messages, *arguments, **options):
        self.heard = list(messages)
        with llm_call_context():
            reply = self.spelt(self.script.pop(0))
            self._emit_call_started_event(messages)
            self._emit_call_completed_event(reply, LLMCallType.LLM_CALL, usage=self.usage)
        return reply

    async def acall(self, messages, *arguments, **options):
        return self.call(messages)

    def spelt(self, turn):
        if isinstance(turn, str):
            return turn if self.native else f"Thought: I know\nFinal Answer: {turn}"
        if not self.native:
            return f"Thought: Let me see\nAction: {turn[0]}\nAction Input: {json.dumps(turn[1])}"
        return [
            {"id": f"call-{next(IDS)}", "function": {"name": name, "arguments": json.dumps(given)}}
            for name, given in (turn if isinstance(turn, list) else [turn])
        ]


@tool
def get_order(order: int) -> str:
    """Look up an order."""
    return json.dumps({"order": order, "paid": True})


@tool
def refund(order: int, reason: str = "") -> object:
    """Refund an order."""
    return "refunded" if reason else ToolFailure(message="needs a reason")


@tool
def crash() -> str:
    """Fail."""
    raise OSError("disk full")


def agent_of(*script, role="clerk", native=True, tools=(), **options):
    model = Scripted(model="scripted", script=list(script), native=native)
    tools = [get_order, refund, crash, *tools]
    options = {"max_retry_limit": 0} | options
    return Agent(role=role, goal="Help", backstory="None", llm=model, tools=tools, **options)


def crew_of(agent, *goals, others=(), **options):
    tasks = [Task(description=goal, expected_output="A reply", agent=agent) for goal in goals]
    return Crew(agents=[agent, *others], tasks=tasks, tracing=False, **options)


@pytest.fixture
def recorder(ledger):
    with Recorder(ledger) as made:
        yield made


def streamed(crew, inputs):
    crew.stream = True
    list(crew.kickoff(inputs))


WAYS = {
    "kickoff": lambda crew, inputs: crew.kickoff(inputs),
    "kickoff_async": lambda crew, inputs: asyncio.run(crew.kickoff_async(inputs)),
    "akickoff": lambda crew, inputs: asyncio.run(crew.akickoff(inputs)),
    "stream": streamed,
}


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("way", WAYS)
def test_a_run_is_recorded_however_the_crew_is_started(ledger, recorder, way, native):
    agent = agent_of(GET, ("refund", {"order": 17}), REFUND, "Done", native=native)
    WAYS[way](crew_of(agent, "Refund order {order}", name="shop"), {"order": 17})
    recorder.close()

    run = only(ledger)
    assert (run.goal, run.answer, run.outcome) == ("Refund order 17", "Done", "unknown")
    assert (run.agent, run.model, run.tokens) == ("shop", "scripted", 40)
    assert outline(run) == [("get_order", "ok"), ("refund", "error"), ("refund", "ok")]
    first = run.steps[0]
    assert (first.cue, first.said) == ("Refund order 17", None if native else "Let me see")
    assert (first.arguments, first.result) == ({"order": 17}, {"order": 17, "paid": True})
    assert run.steps[1].error == "needs a reason"


@pytest.mark.parametrize("native", [True, False])
def test_an_unknown_tool_and_one_that_raises_are_failed_steps(ledger, recorder, native):
    agent = agent_of(("teleport", {}), ("crash", {}), "Sorry", native=native)
    crew_of(agent, "Go").kickoff()
    recorder.close()
    run = only(ledger)
    assert outline(run)[:2] == [("teleport", "error"), ("crash", "error")]
    assert (run.steps[-1].error, run.outcome) == ("OSError: disk full", "unknown")


def test_parallel_calls_are_grouped_and_stored_when_the_crew_returns(ledger, recorder):
    crew_of(agent_of([GET, ("get_order", {"order": 18})], REFUND, "Done"), "Go").kickoff()
    first, second, third = only(ledger).steps
    assert first.parallel_group == second.parallel_group != third.parallel_group is None
    assert {s.arguments["order"]: s.result["order"] for s in (first, second)} == {17: 17, 18: 18}


def test_a_crews_tasks_are_the_cues_of_one_run_whose_outcome_a_block_sets(ledger, recorder):
    with recorder.run(task="refund-17") as run:
        crew_of(agent_of(GET, "Paid", REFUND, "Done"), "Look it up", "Refund it").kickoff()
        run.finish("success")
    stored = only(ledger)
    assert (stored.goal, stored.outcome) == ("Look it up\n\nRefund it", "success")
    assert [(s.cue, s.said) for s in stored.steps] == [("Look it up", None), ("Refund it", "Paid")]


def test_concurrent_crews_stay_apart(ledger):
    together = threading.Barrier(3, timeout=30)

    @tool
    def meet(name: str) -> str:
        """Wait for the other crews."""
        together.wait()
        return name

    async def main():
        crews = [crew_of(agent_of(("meet", {"name": n}), "Done", tools=[meet]), n) for n in "abc"]
        await asyncio.gather(*(crew.kickoff_async() for crew in crews))

    with Recorder(ledger, judge=lambda run: run.goal == "a"):
        asyncio.run(main())
    found = {g: ([s.result for s in r.steps], r.outcome) for g, r in recorded(ledger).items()}
    assert found == {g: ([g], "success" if g == "a" else "failure") for g in "abc"}


def test_delegated_work_is_a_child(ledger, recorder):
    asked = {"task": "Inner", "context": "None", "coworker": "finder"}
    boss = agent_of(("delegate_work_to_coworker", asked), "Done", allow_delegation=True)
    crew_of(boss, "Outer", others=[agent_of(GET, "Paid", role="finder")]).kickoff()
    recorder.close()
    runs = recorded(ledger)
    child = runs["Inner"]
    assert outline(runs["Outer"]) == [("delegate_work_to_coworker", "ok")]
    assert (child.parent_run, child.agent, child.answer) == (runs["Outer"].id, "finder", "Paid")
    assert outline(child) == [("get_order", "ok")]


@pytest.mark.parametrize("way", ["kickoff", "kickoff_async"])
def test_an_agent_without_a_crew_has_a_run(ledger, way):
    with Recorder(ledger):
        done = getattr(agent_of(GET, "Paid"), way)("Is it paid?")
        if way == "kickoff_async":
            asyncio.run(done)
    run = only(ledger)
    assert (run.goal, run.answer, run.agent) == ("Is it paid?", "Paid", "clerk")
    assert outline(run) == [("get_order", "ok")]


def test_a_judge_that_is_an_agent_is_a_child_and_is_not_judged(ledger):
    def judge(run):
        return agent_of("success", role="judge").kickoff("Did it work?").raw

    with Recorder(ledger, judge=judge):
        crew_of(agent_of(GET, "Done"), "Go").kickoff()
    run, verdict = recorded(ledger)["Go"], recorded(ledger)["Did it work?"]
    assert (run.outcome, verdict.outcome, verdict.parent_run) == ("success", "unknown", run.id)


def test_async_tasks_of_one_crew_share_its_run(ledger, recorder):
    agents = [agent_of(("get_order", {"order": n}), "Done", role=f"clerk {n}") for n in range(3)]
    tasks = [
        Task(description=f"Order {n}", expected_output="A reply", agent=a, async_execution=n < 2)
        for n, a in enumerate(agents)
    ]
    Crew(agents=agents, tasks=tasks, tracing=False).kickoff()
    recorder.close()
    assert sorted(step.result["order"] for step in only(ledger).steps) == [0, 1, 2]


def test_an_exception_is_a_failure(ledger, recorder):
    with pytest.raises(IndexError):
        crew_of(agent_of(GET, max_retry_limit=1), "Go").kickoff()
    recorder.close()
    assert (only(ledger).outcome, outline(only(ledger))) == ("failure", [("get_order", "ok")])


def test_an_interrupt_is_unknown_and_the_next_crew_starts_afresh(ledger):
    def interrupt(output):
        raise KeyboardInterrupt

    with Recorder(ledger, judge=lambda run: True):
        with pytest.raises(KeyboardInterrupt):
            crew_of(agent_of(GET, "Done"), "First", task_callback=interrupt).kickoff()
        crew_of(agent_of("Done"), "Second").kickoff()
    first, second = recorded(ledger)["First"], recorded(ledger)["Second"]
    assert (first.outcome, outline(first)) == ("unknown", [("get_order", "ok")])
    assert (second.outcome, second.parent_run) == ("success", None)


def test_the_advice_knows_the_run_and_is_neither_a_step_nor_cached(experienced, recorder):
    script = [("recall", {"query": "vouchers"}), ("suggest", {}), GET, ("suggest", {}), "Done"]
    agent = agent_of(*script, tools=recorder.tools())
    crew_of(agent, "Refund order 17", cache=True).kickoff()
    recalled, before, _, after = (m["content"] for m in agent.llm.heard if m["role"] == "tool")
    assert_good_advice(recalled, before, after)
    assert outline(only(experienced)) == [("get_order", "ok")]


def test_a_new_recorder_takes_over_and_a_closed_one_is_deaf(ledger, recorder):
    with Recorder(ledger):
        crew_of(agent_of("Done"), "Heard").kickoff()
    crew_of(agent_of("Done"), "Unheard").kickoff()
    assert only(ledger).goal == "Heard"


def test_a_closed_ledger_is_logged(ledger, recorder, logged):
    ledger.close()
    assert crew_of(agent_of(GET, "Done"), "Go").kickoff().raw == "Done"
    assert "is not fully recorded" in logged.text


def test_finished_runs_are_let_go(ledger, recorder):
    before = runs_in_memory()
    for goal in "abcd":
        crew_of(agent_of(GET, "Done"), goal).kickoff()
    recorder.close()
    assert len(ledger.runs()) == 4
    assert runs_in_memory() <= before


def test_the_example_runs(capsys):
    assert_example_runs("crewai_agent.py", capsys)


def paying(ledger, script, native=True):
    """What the model was shown of each call, and the run."""
    with Recorder(ledger).advising():
        agent = agent_of(*script, native=native, tools=[tool(payments.cards), tool(payments.pay)])
        crew_of(agent, "Pay it").kickoff()
    said = [each["content"] for each in agent.llm.heard if each["role"] in ("tool", "assistant")]
    return list(filter(None, said)), ledger.replay(ledger.runs()[0])


def test_an_advising_recorder_adds_guards_and_fixes(ledger):
    error = "ValueError: declined"
    guard = payments.teach_payments(ledger, error=error)
    payments.assert_advised(ledger, guard, lambda: paying(ledger, payments.SCRIPT), error)


def test_advice_reaches_a_model_that_calls_tools_in_text(ledger):
    guard = payments.teach_payments(ledger, error="ValueError: declined")
    [shown], _ = paying(ledger, [payments.MADE_UP, "Done"], native=False)
    assert guard.message in shown and "earlier runs met this error too" in shown
    ledger.approve(guard)
    [shown], run = paying(ledger, [payments.MADE_UP, "Done"], native=False)
    assert "this call was refused" in shown and not run.steps


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10, "cached_prompt_tokens": 4},
        {"prompt_token_count": 7, "completion_tokens": 3, "cached_prompt_tokens": 4},
        {"inputTokens": 3, "outputTokens": 3, "totalTokens": 10, "cacheReadInputTokens": 4},
    ],
)
def test_a_reply_has_its_tokens_by_kind_on_its_step(ledger, recorder, usage, native):
    agent = agent_of(GET, REFUND, "Done", native=native)
    agent.llm.usage = usage
    crew_of(agent, "Refund order 17").kickoff()
    recorder.close()
    run = only(ledger)
    assert list(map(tokens_of, run.steps)) == [(3, 4, 0, 3)] * 2
    assert (run.model, tokens_of(run), run.tokens) == ("scripted", (9, 12, 0, 9), 30)
