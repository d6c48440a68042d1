import asyncio
import dataclasses
import json
import threading
import tracemalloc
from datetime import UTC, date, datetime
from itertools import pairwise

import pytest

from aiobr_graph import InvalidDataError, Ledger, LedgerError, NotFoundError, UsageError
from aiobr_graph.redaction.secrets import Redactor
from tests.ledgers import chat, column, document, record, write_json


def test_a_run_is_a_named_graph_whose_steps_raise_the_clock(ledger):
    with ledger.run("Refund order 17", task="refund-17", agent="a", tags=["x"]) as run:
        run.step("get_order", arguments={"id": 17}, result={"paid": True}, cue="It came broken")
        run.step("refund", arguments={"id": 17}, error="needs a reason")
        run.finish("failure")
    stored = ledger.replay(run)
    assert (stored.goal, stored.outcome, stored.task, stored.tags) == (
        "Refund order 17", "failure", "refund-17", ("x",)
    )  # fmt: skip
    assert [(s.trigger, s.status, s.world_version) for s in stored.steps] == [
        ("get_order", "ok", 1),
        ("refund", "error", 2),
    ]
    assert stored.steps[0].delta == {"paid": [None, True]}
    assert stored.steps[0].confidence is None
    assert (stored.first_version, ledger.world_version) == (0, 2)
    assert column(ledger, "SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }") == [run.id]


def test_a_delta_holds_only_what_the_result_changed(ledger):
    with ledger.run("g", values={"a": 1}) as run:
        first = run.step("look", result='{"a": 1, "b": 2}')
        second = run.step("look", result={"a": True, "b": None})
    assert first.delta == {"b": [None, 2]}
    assert second.delta == {"a": [1, True], "b": [2, None]}
    assert second.state == ledger.replay(run).steps[-1].state == {"a": True}
    assert column(ledger, "SELECT ?k { ?c aku:changedKey ?k ; aku:after ?n FILTER (?n > 1) }") == [
        "b"
    ]


@pytest.mark.parametrize(
    ("raised", "outcome"),
    [(ValueError, "failure"), (KeyboardInterrupt, "unknown"), (asyncio.CancelledError, "unknown")],
)
def test_an_exception_fails_a_run_but_an_interrupt_does_not(ledger, raised, outcome):
    with pytest.raises(raised), ledger.run("g") as run:
        run.step("a")
        raise raised
    assert (ledger.replay(run).outcome, len(ledger.replay(run).steps)) == (outcome, 1)


def test_leaving_without_finish_leaves_the_outcome_unknown(ledger):
    with ledger.run("g") as run:
        run.step("a")
    assert ledger.replay(run).outcome == "unknown"


def test_the_same_id_resumes_a_run_with_what_it_knew(ledger):
    ledger.run(id="session 1").step("a", result={"n": 1})
    resumed = ledger.run("Late goal", id="session 1", tags=["t"])
    assert resumed.step("b", result={"n": 2}).delta == {"n": [1, 2]}
    assert ledger.run(id=resumed.id).step("c").position == 3
    assert ledger.replay("session 1").goal == "Late goal"
    assert len(ledger.runs()) == 1


def test_threads_with_handles_of_their_own_extend_one_chain(ledger):
    def work(name):
        run = ledger.run(id="shared")
        for number in range(10):
            run.step(name, result={"last": f"{name}{number}"})

    threads = [threading.Thread(target=work, args=(name,)) for name in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    steps = ledger.replay("shared").steps
    assert [step.world_version for step in steps] == list(range(1, 31))
    assert all(b.delta["last"][0] == a.delta["last"][1] for a, b in pairwise(steps))


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"confidence": 7.5}, "aku:confidence"),
        ({"confidence": float("nan")}, "aku:confidence"),
        ({"confidence": "high"}, "aku:confidence"),
        ({"status": "fine"}, "aku:status"),
        ({"transition_type": ""}, "aku:transitionType"),
        ({"delta": {"k": [1, 2, 3]}}, "aku:delta"),
        ({"cue": 5}, "aku:cue"),
        ({"started_at": "yesterday"}, "startedAtTime"),
    ],
)
def test_an_invalid_step_is_refused_and_leaves_no_trace(ledger, fields, named):
    run = ledger.run("g")
    with pytest.raises(InvalidDataError, match=named):
        run.step("a", result={"k": 1}, **fields)
    assert ledger.world_version == 0
    assert run.step("b", result={"k": 1}).delta == {"k": [None, 1]}


def test_an_invalid_outcome_is_refused(ledger):
    with pytest.raises(InvalidDataError, match="aku:outcome"):
        ledger.run("g").finish("great")


def test_any_python_value_and_any_text_can_be_recorded(ledger):
    @dataclasses.dataclass
    class Point:
        x: float

    loop = []
    loop.append(loop)
    nasty = 'a "quote" \\ > . \n\r\u2028 \0 超时 🙂'
    arguments = {
        1: date(2026, 1, 2),
        "p": Point(float("inf")),
        "s": {2, 1},
        "big": 2**70,
        "l": loop,
    }
    with ledger.run(nasty) as run:
        run.step(nasty, arguments=arguments, result={nasty: nasty}, said="lone \ud800")
    step = ledger.replay(run).steps[0]
    assert step.arguments == {
        "1": "2026-01-02", "p": {"x": "Infinity"}, "s": [1, 2], "big": 2**70, "l": ["[circular]"]
    }  # fmt: skip
    assert step.said == "lone \ufffd"
    assert ledger.query("SELECT ?t ?r { ?s aku:trigger ?t ; aku:result ?r }") == [
        {"t": nasty, "r": {nasty: nasty}}
    ]


def test_times_are_kept_in_utc(ledger):
    moment = datetime(2026, 3, 1, 12, 0, 0, 500_000, tzinfo=UTC)
    ledger.run("g").step("a", started_at=moment)
    assert column(ledger, "SELECT ?t { ?s a aku:Transition ; prov:startedAtTime ?t }") == [moment]


def test_a_label_beats_the_runs_own_outcome_and_raises_the_clock(ledger):
    run = ledger.run("g")
    ledger.label(run, "failure")
    ledger.label(run, "failure")
    run.finish("success")
    assert (ledger.replay(run).outcome, ledger.world_version) == ("failure", 1)


def test_runs_are_listed_newest_first_and_filtered(ledger):
    first = record(ledger, "a", goal="Cancel 100%", agent="x", tags=["p", "q"])
    second = record(ledger, "a", "b", outcome="failure", agent="y", tags=["pq"])

    def ids(**filters):
        return [run.id for run in ledger.runs(**filters)]

    assert ids() == ids(limit=10**30) == [second, first]
    assert ids(tag="p") == ids(agent="x") == ids(search="CANCEL 100%") == ids(offset=1) == [first]
    assert ids(outcome="failure") == ids(limit=1) == [second]
    assert ids(search="'; DROP TABLE runs") == []


def test_a_run_is_found_by_the_start_of_its_short_id(ledger):
    run = record(ledger, "a")
    digits = run.rpartition("/")[2]
    assert ledger.replay(f"run/{digits}").id == ledger.replay(digits[:6]).id == run
    with pytest.raises(NotFoundError, match="nothing called"):
        ledger.replay("no such run")


def test_the_clock_only_moves_on(ledger):
    assert ledger.world(bump=5).world_version == 5
    with pytest.raises(UsageError):
        ledger.world(bump=-1)


def test_a_closed_ledger_says_so(tmp_path):
    with Ledger.open(tmp_path) as ledger:
        run = ledger.run("g")
    with pytest.raises(LedgerError, match="closed"):
        run.step("a")


@pytest.mark.parametrize("digits", [8, 16])
def test_a_short_id_resumes_its_run_and_names_a_parent(ledger, digits):
    first = ledger.run("Refund")
    name = "run/" + first.id.rpartition("/")[2][:digits]
    assert ledger.run(id=name).id == first.id
    assert ledger.replay(ledger.run("Help", parent=name)).parent_run == first.id
    assert len(ledger.runs()) == 2


def test_an_own_id_that_looks_like_a_short_one_stays_a_run_of_its_own(ledger):
    first = ledger.run("Refund")
    for name in ("run/" + first.id.rpartition("/")[2][:4], "run/0123456789abcdef", "job:17"):
        own = ledger.run("Other", id=name)
        assert own.id != first.id
        assert ledger.run(id=name).id == ledger.replay(name).id == own.id


def test_an_imported_run_can_be_a_parent_but_takes_no_steps(ledger, tmp_path):
    run = {"@id": "ex:run", "@type": "Trajectory", "step": {"@id": "ex:step"}}
    ledger.import_files(document(tmp_path / "run.jsonld", run))
    name = "https://example.org/run"
    assert ledger.replay(ledger.run("Help", parent=name)).parent_run == name
    with pytest.raises(UsageError, match="cannot be resumed"):
        ledger.run(id=name)


def test_a_misspelt_outcome_is_refused_as_a_filter(ledger):
    with pytest.raises(UsageError, match="'sucess'; it must be success or failure"):
        ledger.runs(outcome="sucess")


def test_a_step_that_must_catch_up_is_redacted_only_once(ledger, monkeypatch):
    behind, seen, text = ledger.run(id="shared"), [], Redactor.text
    ledger.run(id="shared").step("first", result={"n": 1})
    monkeypatch.setattr(Redactor, "text", lambda self, t: seen.append(t) or text(self, t))
    step = behind.step("second", result={"n": 2}, cue="hello")
    assert (step.position, step.delta, seen.count("hello")) == (2, {"n": [1, 2]}, 1)


def test_a_long_run_with_ever_new_keys_is_read_in_memory_of_its_own_size(ledger, aiobr, tmp_path):
    def peak(steps):
        calls = [
            ("note", {}, json.dumps({f"k{n}": n, "gone": n % 3 or None})) for n in range(steps)
        ]
        ledger.import_files(write_json(tmp_path / "log.json", chat("g", *calls, id=str(steps))))
        tracemalloc.start()
        try:
            return ledger.replay(ledger.runs()[0]), tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    (_, short), (run, long) = peak(100), peak(1000)
    assert long < 12 * short
    for n in (0, 1, 2, 511, 999):
        expected = {f"k{k}": k for k in range(n + 1)} | ({"gone": n % 3} if n % 3 else {})
        assert dataclasses.asdict(run.steps[n])["state"] == run.steps[n].state == expected
    shown = aiobr("replay", run.id, "--format", "json")
    states = [step["state"] for step in json.loads(shown.stdout)["steps"]]
    assert (states[9], states[600], states[-1]) == (run.steps[9].state, None, run.steps[-1].state)
    assert "--all-states" in shown.stderr
