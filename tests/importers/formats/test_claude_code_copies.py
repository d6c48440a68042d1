import itertools

import pytest

from aiobr_graph.rdf.trajectories import RUN_FIELDS
from tests.importers.log_samples import SESSION, TURNS, Call, Turn, claude_code, jsonl, read

UNMARKED = tuple(field for field in RUN_FIELDS if field[0] != "forked")
UNIQUE = "0a1b2c3d4e5f6a7b8c9d0e"
SHARED = claude_code(TURNS[:2], prefix=UNIQUE)


def turns(name):
    return [Turn(f"try {name}", "", (Call("9", name, {}, "done"),)), Turn("", "Done.")]


def session(name, history=SHARED, **fields):
    own = claude_code(turns(name), prefix=name + UNIQUE)
    return [line | {"sessionId": name, **fields} for line in history + own]


def printed(lines, tokens):
    head = {"type": "system", "subtype": "init", "uuid": "i", "cwd": "/srv"}
    usage = {"input_tokens": 50, "cache_read_input_tokens": 30, "output_tokens": tokens - 80}
    end = {"type": "result", "usage": usage}
    body = [{key: line[key] for key in ("type", "message", "uuid")} for line in lines]
    return [line | {"session_id": SESSION} for line in (head, *body, end)]


def totals(ledger):
    runs = [ledger.replay(run) for run in ledger.runs()]
    return len(runs), sum(len(run.steps) for run in runs), sum(run.tokens for run in runs)


def write(folder, **logs):
    folder.mkdir(exist_ok=True)
    for name, lines in logs.items():
        (folder / name).write_text(jsonl(lines), encoding="utf-8")
    return [folder / name for name in logs]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_history_that_forks_share_counts_once_in_whichever_order_they_come(ledger, tmp_path, order):
    files = write(tmp_path / "logs", a=session("a"), b=session("b"), c=session("c", session("b")))
    for number in order:
        ledger.import_files(files[number])
    assert totals(ledger)[1:] == (3 + 3, 10 * (2 + 3 * 2))
    again = ledger.import_files(tmp_path / "logs")
    assert (again.trajectories, again.amended) == (0, 0)


def test_fork_goes_on_from_its_forebear_as_both_grow_and_after_that_is_erased(ledger, tmp_path):
    first = [line | {"sessionId": "z"} for line in SHARED]
    write(tmp_path / "logs", a=session("a")[:-3], z=first)
    ledger.import_files(tmp_path / "logs")
    fork, _ = write(tmp_path / "logs", a=session("a"), z=session("z"))
    assert ledger.import_files(tmp_path / "logs").amended == 2
    own, forebear = (ledger.replay(ledger.runs(log=name)[0]) for name in "az")
    assert (own.goal, len(own.steps), own.parent_run) == ("try a", 1, forebear.id)
    assert len(forebear.steps) == 4
    ledger.erase(forebear)
    assert ledger.import_files(fork).unchanged == 1


def test_sub_agent_that_is_read_first_takes_no_reply_from_its_parent(ledger, tmp_path):
    child = session("a", isSidechain=True, agentId="1")
    for file in write(tmp_path / "logs", child=child, parent=session("a")) * 2:
        ledger.import_files(file)
    assert ledger.runs(log="parent")[0].steps == 4


def test_sessions_whose_replies_have_mere_counters_for_ids_share_nothing(ledger, tmp_path):
    ledger.import_files(write(tmp_path, a=claude_code(session="a"), b=claude_code(session="b")))
    assert totals(ledger)[:2] == (2, 8)


def test_each_stream_of_a_resumed_session_is_stored_once_with_its_stated_tokens(ledger, tmp_path):
    second = claude_code(turns("b"), prefix="b" + UNIQUE)
    files = write(tmp_path, one=printed(SHARED, 400), two=printed(second, 300))
    for file in files * 2:
        ledger.import_files(file)
    assert totals(ledger) == (2, 4, 700)
    assert ledger.replay(ledger.runs(log="two")[0]).parent_run == ledger.runs(log="one")[0].id


def test_request_that_is_rewound_before_any_step_is_not_the_goal(ledger, tmp_path):
    lines = claude_code([Turn("Delete it", "Sure?")], prefix="x") + claude_code(turns("list"))
    for length in [*range(1, len(lines) + 1), 1]:
        ledger.import_files(write(tmp_path, log=lines[:length]))
    assert [run.goal for run in ledger.runs()] == ["try list"]
    lines[2]["parentUuid"] = lines[1]["uuid"]
    assert read(lines)[0].goal == "Delete it"


def test_model_calls_that_only_the_iterations_count_are_counted():
    lines = claude_code([Turn("go", "Done.")])
    lines[1]["message"]["usage"]["iterations"] = [{"input_tokens": 10}, {"output_tokens": 90}]
    assert read(lines)[0].tokens == 100


@pytest.mark.parametrize("version", [2, 3])
def test_erasing_a_session_takes_its_sub_agents_and_leaves_its_forks(
    ledger, tmp_path, monkeypatch, version
):
    helper = {"isSidechain": True, "agentId": "h", "sessionId": "a"}
    logs = {
        "a": session("a"),
        "b": session("b", session("a")),
        "agent-h": session("h", [], **helper),
    }
    files = write(tmp_path / "logs", **logs)
    with monkeypatch.context() as earlier:
        earlier.setattr("aiobr_graph.importers.readers.VERSION", version)
        if version == 2:
            earlier.setattr("aiobr_graph.rdf.trajectories.RUN_FIELDS", UNMARKED)
        ledger.import_files(files)
    assert ledger.erase("claude-code:a").runs == 2
    assert [run.log for run in ledger.runs()] == ["b"]
    late = {
        "c": session("c", session("a")),
        "agent-i": session("i", [], **helper | {"agentId": "i"}),
    }
    ledger.import_files(files, write(tmp_path / "logs", **late))
    steps = [step.trigger for run in ledger.runs() for step in ledger.replay(run).steps]
    assert steps == ["c", "b"]
