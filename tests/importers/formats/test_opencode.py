import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from aiobr_graph import UnreadableError
from tests.importers.log_samples import read
from tests.importers.opencode_samples import TOKENS, asked, call, database, export, reply

WORK = (asked("List"), reply("Looking.", call(output="a"), call(output="b")), reply("Done."))
ABORTED = {"error": {"name": "MessageAbortedError"}}


def imported(ledger, file, session):
    file.write_text(json.dumps(session))
    return ledger.import_files(file)


def test_replys_tokens_and_cost_count_once_and_on_its_first_call():
    (run,) = read([export("a", *WORK)])
    assert (run.goal, run.answer, run.project, run.model) == ("List", "Done.", "/app", "m")
    steps = [(step.result, step.parallel_group, step.output_tokens) for step in run.steps]
    assert steps == [("a", "1", 5), ("b", "1", None)]
    kinds = (run.input_tokens, run.cache_read_tokens, run.cache_write_tokens, run.output_tokens)
    assert (kinds, run.cost) == ((20, 120, 60, 10), 1.0)


@pytest.mark.parametrize(("total", "output"), [(105, 5), (103, 3)])
def test_total_tells_whether_the_output_includes_reasoning(total, output):
    (run,) = read([export("a", reply("Hi", tokens=TOKENS | {"total": total}, cost=0))])
    assert (run.output_tokens, run.cost) == (output, None)


def test_message_with_several_model_calls_counts_each():
    ends = [{"type": "step-finish", "tokens": {"output": n}} for n in (7, 8)]
    (run,) = read([export("a", reply(call(), ends[0], call(), ends[1]))])
    assert [(s.output_tokens, s.parallel_group) for s in run.steps] == [(7, None), (8, None)]


@pytest.mark.parametrize(
    ("part", "about", "expected"),
    [
        (call(output="Error: x", metadata={"exit": 0}), {}, ("ok", None, None)),
        (call(status="running"), {}, ("unknown", None, None)),
        (call(status="error", error="Tool execution aborted"), {}, ("cancelled", "harness", None)),
        (
            call(status="error", error="Tool execution aborted"),
            ABORTED,
            ("cancelled", "user", "No"),
        ),
        (
            call(output="x\n<bash_metadata>\nUser aborted the command\n</bash_metadata>"),
            {},
            ("cancelled", "user", "No"),
        ),
        (
            call("question", "error", error="Error: The user dismissed this question"),
            {},
            ("cancelled", "user", "No"),
        ),
    ],
)
def test_call_that_was_stopped_did_not_fail(part, about, expected):
    (step,) = read([export("a", asked("Go"), reply(part, **about), asked("No"))])[0].steps
    assert (step.status, step.cancelled_by, step.feedback) == expected


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (ABORTED["error"], "cancelled"),
        ({"name": "APIError", "data": {"statusCode": 429}}, "quota"),
        ({"name": "ContextOverflowError"}, "limit"),
        ({"name": "UnknownError"}, "crash"),
    ],
)
def test_last_replys_error_is_how_the_run_ended(error, ending):
    stopped = (asked("Go"), reply(error=error))
    assert read([export("a", *stopped)])[0].ended_by == ending
    assert read([export("a", *stopped, *WORK)])[0].ended_by is None


def test_what_opencode_adds_and_what_the_user_runs_are_no_words_and_no_steps():
    def added(words):
        return {"type": "text", "text": words, "synthetic": True}

    typed = {"role": "user"}, [added("The following tool was executed by the user")]
    command = reply(call(), parentID="msg_a000", tokens={})
    summary = reply("So far…", summary=True)
    messages = (
        typed,
        command,
        asked("Go", added("Plan mode")),
        summary,
        reply(call(status="pending")),
    )
    (run,) = read([export("a", *messages)])
    assert (run.goal, run.steps, run.answer, run.tokens) == ("Go", (), None, 210)


def test_unknown_kind_of_part_is_reported():
    read([export("a", asked("Go", {"type": "hologram"}))], notices=(notices := []))
    assert "no message, call or result: 1 (hologram)" in notices[0]


def test_session_that_grew_or_was_undone_stays_one_run_and_a_stale_export_changes_nothing(
    ledger, tmp_path
):
    file, running = tmp_path / "session.json", reply(call(status="running"))
    imported(ledger, file, export("a", asked("List"), running))
    assert imported(ledger, file, export("a", *WORK)).amended == 1
    ledger.label(ledger.runs()[0], "success")
    later = {"time": {"created": 1_790_000_000_000}}
    undone = export("a", asked("List"), reply(call("read", output="c"), **later))
    assert imported(ledger, file, undone).amended == 1
    assert imported(ledger, file, export("a", *WORK)).unchanged == 1
    run = ledger.replay(*ledger.runs())
    assert ([step.result for step in run.steps], run.outcome) == (["c"], "success")


def test_database_is_read_beside_a_writer_and_left_as_it_was(ledger, tmp_path):
    file = tmp_path / "data/opencode.db"
    sessions = export("a", *WORK), export("b", *WORK, parentID="ses_a")
    with closing(database(file, *sessions)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        writer.execute("DELETE FROM part")
        assert ledger.import_files(file).transitions == 4
    before = file.read_bytes()
    assert ledger.import_files(file.parent).unchanged == 2
    assert imported(ledger, tmp_path / "a.json", sessions[0]).unchanged == 1
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)


def test_faults_of_a_database_are_named(ledger, tmp_path):
    with closing(database(file := tmp_path / "opencode.db", export("a", *WORK))) as sql:
        sql.execute("INSERT INTO session_message VALUES ('ses_b', 'assistant')")
        assert "OpenCode 2, which are not read" in ledger.import_files(file).notices[0]
        sql.execute("UPDATE part SET data = '{' WHERE id = 'msg_a001001'")
    with pytest.raises(UnreadableError, match="the row msg_a001001 is no JSON object"):
        ledger.import_files(file)
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UnreadableError, match="cannot be read as OpenCode's database"):
        ledger.import_files(file)


@pytest.mark.needs("opencode", "unshare")
def test_real_opencodes_database_and_export_give_the_same_runs(ledger, tmp_path):
    project, home = tmp_path / "project", tmp_path / "home"
    project.mkdir()
    (project / "a.txt").write_text("old")
    turns = [
        [["read", {"filePath": str(project / "a.txt")}]],
        [["edit", {"filePath": str(project / "a.txt"), "oldString": "old", "newString": "new"}]],
        [["write", {"filePath": str(project / "b.txt"), "content": "x"}]],
        [["bash", {"command": "echo no; exit 3"}]],
        [["bash", {"command": "sleep 9", "timeout": 100}]],
        [["bash", {"command": "rm a.txt"}]],
        [["unheard_of", {}]],
        [["task", {"description": "Look", "prompt": "Look", "subagent_type": "general"}]],
        [["bash", {"command": "git push"}]],
    ]
    looking = [[["bash", {"command": "cat b.txt"}]]]
    script = json.dumps({"Mend": turns, "Look": looking, "Again": looking})

    def opencode(*words):
        driver = Path(__file__).with_name("scripted_opencode.py")
        command = ["unshare", "-rn" if os.geteuid() else "-n", sys.executable, driver, script]
        options = {"cwd": project, "env": {"HOME": str(home), "PATH": os.environ["PATH"]}}
        with (output := tmp_path / "output.json").open("w") as stream:
            subprocess.run([*command, *words], stdout=stream, check=True, timeout=300, **options)
        return output

    opencode("run", "Mend")
    opencode("run", "--continue", "--fork", "Again")
    ledger.import_files(home / ".local/share/opencode/opencode.db")
    main, helper, fork = map(ledger.replay, reversed(ledger.runs()))
    assert [(step.trigger, step.status, step.cancelled_by) for step in main.steps[3:]] == [
        *[("bash", "error", None)] * 2,
        ("bash", "cancelled", "policy"),
        ("unheard_of", "error", None),
        ("task", "ok", None),
        ("bash", "cancelled", "user"),
    ]
    assert main.steps[3].error == "Exit code 3\nno"
    assert (main.input_tokens, main.cache_read_tokens, main.output_tokens) == (3600, 5400, 450)
    assert main.cost == pytest.approx(9 * 0.0012)
    others = [(r.goal, r.parent_run, r.forked, len(r.steps), r.tokens) for r in (helper, fork)]
    assert others == [("Look", main.id, None, 1, 2100), ("Again", main.id, True, 1, 2100)]

    for session in json.loads(opencode("session", "list", "--format", "json").read_text()):
        assert ledger.import_files(opencode("export", session["id"])).unchanged == 1
    ledger.evolve(fit=False)
    query = "SELECT DISTINCT ?action ?file {{ ?step aku:action ?action ; aku:{} ?file }}"
    touched = [
        {tuple(row.values()) for row in ledger.query(query.format(p))} for p in ("reads", "writes")
    ]
    assert touched == [
        {("read", "a.txt"), ("cat", "b.txt")},
        {("edit", "a.txt"), ("write", "b.txt")},
    ]
