import asyncio
import contextvars
import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pytest

from aiobr_graph import Ledger, UsageError, backlog
from aiobr_graph.adapters.error_isolation import log
from aiobr_graph.adapters.plain import Recorder
from aiobr_graph.extras import install_hint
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


@pytest.fixture
def recorder(ledger):
    with Recorder(ledger, agent="support", tags="live") as made:
        yield made


@pytest.fixture
def get_order(recorder):
    @recorder.tool
    def get_order(order, **options):
        if order < 0:
            raise KeyError("no such order")
        return {"paid": True}

    return get_order


def test_a_run_has_its_words_arguments_results_and_failures(ledger, recorder, get_order):
    with recorder.run(task="refund-17") as run:
        run.cue("Refund order 17")
        run.said("Let me look")
        with pytest.raises(KeyError):
            get_order(-1)
        assert get_order(17, full=True) == {"paid": True}
        run.said("Done")
        run.cue("Thanks")
        run.finish("success", reward=0.5, tokens=12)

    stored = ledger.replay(run.id)
    assert (stored.goal, stored.task, stored.agent) == ("Refund order 17", "refund-17", "support")
    assert (stored.outcome, stored.reward, stored.tokens) == ("success", 0.5, 12)
    assert (stored.answer, stored.closing_cue, stored.tags) == ("Done", "Thanks", ("live",))
    failed, worked = stored.steps
    assert (failed.cue, failed.said) == ("Refund order 17", "Let me look")
    assert failed.error == "KeyError: 'no such order'"
    assert (worked.arguments, worked.result) == ({"order": 17, "full": True}, {"paid": True})
    assert worked.parallel_group is None


@pytest.mark.parametrize(
    ("error", "outcome", "status"),
    [
        (ValueError, "failure", "error"),
        (KeyboardInterrupt, "unknown", "cancelled"),
        (asyncio.CancelledError, "unknown", "cancelled"),
    ],
)
def test_only_an_exception_is_a_failure_and_none_is_judged(ledger, error, outcome, status):
    recorder = Recorder(ledger, judge=lambda run: True)

    @recorder.tool(name="work")
    def stop():
        raise error

    with pytest.raises(error), recorder.run("Try"):
        stop()
    assert (only(ledger).outcome, outline(only(ledger))) == (outcome, [("work", status)])


def test_finishing_is_not_success_and_the_verdict_may_come_later(ledger, recorder, get_order):
    with recorder.run("Refund") as run:
        get_order(1)
    assert only(ledger).outcome == "unknown"
    with pytest.raises(UsageError, match="success, failure, unknown"):
        run.finish("sucess")
    run.finish(True)
    assert only(ledger).outcome == "success"


def test_a_judge_sees_the_stored_run_and_yields_to_the_user(ledger):
    recorder = Recorder(ledger, judge=lambda run: run.answer == "42")
    for goal, answer in [("right", "42"), ("wrong", "7"), ("overruled", "7")]:
        with recorder.run(goal) as run:
            run.said(answer)
            if goal == "overruled":
                run.finish("success")
    outcomes = {goal: run.outcome for goal, run in recorded(ledger).items()}
    assert outcomes == {"right": "success", "wrong": "failure", "overruled": "success"}


@pytest.mark.parametrize("judge", [lambda run: 1 / 0, lambda run: 0.7])
def test_a_broken_judge_is_logged(ledger, logged, judge):
    with Recorder(ledger, judge=judge).run("Refund"):
        pass
    assert only(ledger).outcome == "unknown"
    assert "judge" in logged.text


def test_the_same_id_goes_on_with_the_words_that_ended_the_last_part(ledger, recorder, get_order):
    with recorder.run(id="chat") as run:
        run.cue("Refund me")
        run.said("Which order?")
    with recorder.run(id="chat") as run:
        run.cue("17")
        get_order(17)
    stored = only(ledger)
    assert (stored.steps[0].cue, stored.steps[0].said) == ("Refund me\n\n17", "Which order?")
    assert not stored.answer and not stored.closing_cue


def test_concurrent_runs_stay_apart_and_parallel_calls_keep_their_order(ledger, recorder):
    @recorder.tool
    async def wait(run, seconds):
        await asyncio.sleep(seconds)

    async def agent(name):
        async with recorder.run(name):
            await asyncio.gather(wait(name, 0.02), wait(name, 0))
            await wait(name, 0)

    async def main():
        await asyncio.gather(*map(agent, "abc"))

    assert inspect.iscoroutinefunction(wait)
    asyncio.run(main())
    assert sorted(recorded(ledger)) == list("abc")
    for name, run in recorded(ledger).items():
        assert [s.arguments for s in run.steps] == [
            {"run": name, "seconds": seconds} for seconds in (0.02, 0, 0)
        ]
        first, second, third = (step.parallel_group for step in run.steps)
        assert first == second != third is None


def test_an_agent_in_a_tool_is_a_child_and_a_tools_own_calls_are_no_steps(
    ledger, recorder, get_order
):
    @recorder.tool
    def delegate():
        get_order(1)
        with recorder.run("Inner"):
            get_order(2)

    with recorder.run("Outer"):
        delegate()
    runs = recorded(ledger)
    assert outline(runs["Outer"]) == [("delegate", "ok")]
    assert [step.arguments for step in runs["Inner"].steps] == [{"order": 2}]
    assert runs["Inner"].parent_run == runs["Outer"].id


def test_methods_and_generators_behave_as_before(ledger, recorder):
    class Shop:
        @recorder.tool
        def pages(self, first):
            second = yield first
            yield second

        @recorder.tool
        async def feed(self):
            yield "x"
            raise OSError("gone")

    async def read():
        return [item async for item in Shop().feed()]

    with recorder.run("Read"):
        pages = Shop().pages(1)
        assert [next(pages), pages.send(5), *pages] == [1, 5]
        with pytest.raises(OSError):
            asyncio.run(read())
        dropped = Shop().pages(2)
        next(dropped)
        dropped.close()
    assert [(s.arguments, s.result, s.status) for s in only(ledger).steps] == [
        ({"first": 1}, [1, 5], "ok"),
        ({}, ["x"], "error"),
        ({"first": 2}, [2], "cancelled"),
    ]


def test_values_are_recorded_as_they_were_even_if_unprintable(ledger, recorder):
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    @recorder.tool
    def consume(items):
        items.clear()
        return Unprintable()

    with recorder.run("Consume"):
        assert isinstance(consume([1]), Unprintable)
    (step,) = only(ledger).steps
    assert (step.arguments, step.result) == ({"items": [1]}, "[unreadable Unprintable]")


def test_a_call_outside_a_run_works_and_warns_once(ledger, recorder, get_order, logged):
    with recorder.run("Refund"), ThreadPoolExecutor() as pool:
        assert list(pool.map(get_order, [1])) + list(pool.map(get_order, [2]))
        pool.submit(contextvars.copy_context().run, get_order, 3).result()
    assert [step.arguments for step in only(ledger).steps] == [{"order": 3}]
    assert logged.text.count("get_order was called outside") == 1


def test_the_advice_knows_the_run_and_is_no_step(experienced, recorder, get_order):
    recall, suggest = map(recorder.tool, recorder.tools())
    with recorder.run("Refund order 17"):
        recalled, before = recall("vouchers"), suggest()
        get_order(17)
        assert_good_advice(recalled, before, suggest())
    assert outline(only(experienced)) == [("get_order", "ok")]


def test_a_users_own_recall_is_a_step(ledger, recorder):
    with recorder.run("Recall the toys"):
        recorder.tool(name="recall")(lambda: None)()
    assert outline(only(ledger)) == [("recall", "ok")]


def test_a_closed_ledger_is_logged_once_a_run(ledger, recorder, get_order, logged):
    recall, suggest = recorder.tools()
    ledger.close()
    with recorder.run("Refund") as run:
        assert [get_order(1), get_order(2)] == [{"paid": True}] * 2
        assert "unavailable" in recall("refund") and "unavailable" in suggest()
        run.finish("success")
    assert logged.text.count("is not fully recorded") == 1


def test_a_stuck_ledger_holds_up_no_agent_and_catches_up(ledger, logged, monkeypatch):
    released, begin = threading.Event(), Ledger.run
    monkeypatch.setattr(Ledger, "run", lambda *a, **k: released.wait(60) and begin(*a, **k))
    recorder = Recorder(ledger, judge=lambda run: True)
    with monkeypatch.context() as impatient:
        impatient.setattr(backlog, "PATIENCE", 0.05)
        for goal in "ab":
            with recorder.run(goal):
                recorder.tool(name="work")(lambda: None)()
    assert ledger.runs() == []
    assert logged.text.count("The ledger is slow") == 1
    released.set()
    recorder.close()
    assert [(run.steps, run.outcome) for run in ledger.runs()] == [(1, "success")] * 2


def test_no_write_is_dropped_however_many_wait():
    jobs, done, released = backlog.Backlog(log), [], threading.Event()
    jobs.put(lambda: released.wait(60))
    for number in range(30_000):
        jobs.put(lambda number=number: done.append(number))
    released.set()
    jobs.drain()
    assert done == list(range(30_000))


def test_closing_waits_out_a_lock_that_is_held_for_long(ledger, location, logged, monkeypatch):
    monkeypatch.setattr(backlog, "PATIENCE", 0.05)
    with Ledger.open(location) as other, Recorder(ledger) as recorder:
        held, released = threading.Event(), threading.Event()
        hold = partial(other._journal.write, lambda _: (held.set(), released.wait(1)))
        threading.Thread(target=hold).start()
        held.wait(60)
        with recorder.run("Refund"):
            recorder.tool(name="work")(lambda: None)()
    assert [run.steps for run in ledger.runs()] == [1]


def test_finished_runs_are_let_go(recorder, get_order):
    before = runs_in_memory()
    for number in range(5):
        with recorder.run("Refund"):
            get_order(number)
    assert runs_in_memory() <= before


def test_steps_are_written_before_the_process_exits(ledger, tmp_path):
    program = """
import sys
from aiobr_graph.extras import install_hint
from aiobr_graph import Ledger
from aiobr_graph.adapters.plain import Recorder
recorder = Recorder(Ledger.open(sys.argv[1]))
block = recorder.run("Never left").__enter__()
for _ in range(20):
    recorder.tool(abs)(-1)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "ledger"], check=True)
    assert len(only(ledger).steps) == 20


def test_a_path_is_refused_with_the_remedy():
    with pytest.raises(UsageError, match=r"Ledger\.open"):
        Recorder(".aiobr")


@pytest.mark.parametrize(
    ("extra", "package"),
    [("langchain", "langchain_core"), ("autogen", "autogen_agentchat"), ("crewai", "crewai")],
)
def test_an_adapter_without_its_extra_says_what_to_install(extra, package):
    program = f"import sys; sys.modules[{package!r}] = None; import aiobr_graph.adapters.{extra}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert install_hint(extra) in done.stderr


def test_the_example_runs(capsys):
    assert_example_runs("plain_agent.py", capsys)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_tool_can_be_told_to_add_guards_and_fixes(ledger, asynchronous):
    guard = payments.teach_payments(ledger, error="ValueError: declined")
    recorder = Recorder(ledger)

    async def pay(card_id):
        return payments.pay(card_id)

    functions = payments.cards, pay if asynchronous else payments.pay
    tools = {each.__name__: recorder.tool(each, advise=True) for each in functions}

    def shown(name, arguments):
        try:
            result = tools[name](**arguments)
            return result if isinstance(result, str) else asyncio.run(result)
        except (ValueError, PermissionError) as error:
            return str(error)

    def play():
        with recorder.run("Pay it") as run:
            seen = [shown(*call) for call in payments.SCRIPT[:-1]]
        return seen, ledger.replay(run.id)

    with recorder.run("Pay without looking"):
        paid = recorder.tool(lambda card_id: {"ok": True}, name="pay", advise=True)("card_7")
    assert paid["ok"] and guard.message in paid["aiobr"]
    payments.assert_advised(ledger, guard, play, "ValueError: declined")


def test_a_call_goes_without_advice_where_the_ledger_fails(ledger, logged):
    ledger.approve(payments.teach_payments(ledger))
    pay = Recorder(ledger).tool(payments.pay, advise=True)
    ledger.close()
    with pytest.raises(ValueError, match=r"^declined$"):
        pay("card_7")
    assert "went without advice" in logged.text


def test_a_replys_usage_goes_on_the_next_step_and_one_within_a_tool_does_not(ledger):
    @dataclass
    class Reported:
        prompt_tokens: int
        completion_tokens: int

    recorder = Recorder(ledger)
    summarise = recorder.tool(lambda: run.used(Reported(5, 1), "small"), name="summarise")
    with recorder.run("Go") as run:
        run.used({"input_tokens": 1, "cache_read_input_tokens": 90, "output_tokens": 9}, "big")
        summarise()
        summarise()
        run.used(None)
    stored = only(ledger)
    assert list(map(tokens_of, stored.steps)) == [(1, 90, 0, 9), (None,) * 4]
    assert (stored.model, tokens_of(stored)) == ("big", (11, 90, 0, 11))
