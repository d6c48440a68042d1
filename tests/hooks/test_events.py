"""The installed command, on the payloads that the agents document."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from click.testing import CliRunner

from aiobr_graph import Ledger, Step
from aiobr_graph.cli import cli
from aiobr_graph.hooks.session import LONG_LOG_BYTES
from tests.hooks.project import NO_PARENT, Project, claude_log, teach
from tests.ledgers import files_holding, fill

TAR = "tar -C src -cf b.tar ."
KEY = "ghp_" + "Zq7Lm2Xc9Vb4Nt6Ry1Kd8Hs3Wf5Gj0PaUeIo"
UNSEEN = """
@prefix aku: <https://aiobn.com/schema/v1/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
<urn:example:unseen> a sh:NodeShape ; sh:targetClass aku:Call ; sh:message "Look first." ;
    sh:not [ sh:path <urn:aiobr:call:unknown> ; sh:hasValue "rm" ] .
"""


def bash(command, **more):
    return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t1", **more}


def failed(command="mkdir x/y"):
    return bash(command, error=f"Exit code 1\n{NO_PARENT}", is_interrupt=False)


@pytest.fixture
def claude(project, ledger):
    teach(ledger, "Bash")
    return project.install("claude-code")


def test_claude_code_hears_the_brief_a_guard_and_a_fix_once_each(claude):
    assert "Use `mkdir -p`" in claude.told("SessionStart", source="startup")
    assert claude.told("SessionStart", source="resume") is None
    assert claude.told("UserPromptSubmit", prompt="Pack it") is None
    assert claude.told("PreToolUse", **bash("tar -tf b.tar")) is None
    assert (
        claude.told("PostToolUse", **bash("cat log", tool_response={"stdout": NO_PARENT})) is None
    )
    assert "`tar -C` failed 8 of 8 times" in claude.told("PreToolUse", **bash(TAR))
    assert claude.told("PreToolUse", **bash(TAR)) is None
    with ThreadPoolExecutor() as parallel:
        calls = parallel.map(lambda _: claude.told("PostToolUseFailure", **failed()), range(3))
    [fix] = filter(None, calls)
    assert "After: `mkdir -p" in fix
    assert claude.told("PostToolUseFailure", agent_id="a1", **failed()) == fix
    assert claude.told("SessionStart", source="compact")
    assert claude.status()["troubles"] == []


def test_only_an_approved_guard_refuses_and_it_does_so_every_time(claude, ledger):
    [warning] = [guard for guard in ledger.guards() if "tar -C" in guard.message]
    assert claude.told("PreToolUse", **bash(TAR))
    ledger.approve(warning)
    inside = claude.folder / "src"
    for cwd in (claude.folder, inside):
        reply = claude.fire("PreToolUse", cwd=str(cwd), **bash(TAR))["hookSpecificOutput"]
        assert reply["permissionDecision"] == "deny"
        assert warning.message in reply["permissionDecisionReason"]
    ledger.reject(warning)
    assert claude.fire("PreToolUse", session="s2", **bash(TAR)) is None


def test_gemini_hears_a_warning_with_the_result_as_it_takes_none_before(project, ledger):
    teach(ledger, "run_shell_command")
    project.install("gemini")

    def shell(command, **more):
        return {"tool_name": "run_shell_command", "tool_input": {"command": command}, **more}

    def ended(output):
        return {"llmContent": f"Output: {output}\nProcess Group PGID: 7", "returnDisplay": output}

    assert project.fire("BeforeTool", **shell(TAR)) is None
    assert "`tar -C` failed" in project.told("AfterTool", **shell(TAR, tool_response=ended("")))
    assert not project.told("AfterTool", **shell("cat log", tool_response=ended(NO_PARENT)))
    failure = ended(f"{NO_PARENT}\nExit Code: 1")
    assert "Use `mkdir -p`" in project.told(
        "AfterTool", **shell("mkdir x/y", tool_response=failure)
    )
    ledger.approve(next(guard for guard in ledger.guards() if "tar -C" in guard.message))
    assert project.fire("BeforeTool", **shell(TAR))["decision"] == "deny"


def test_codex_has_its_exit_code_in_the_rollout(project, ledger, tmp_path):
    teach(ledger, "exec_command", "cmd")
    project.install("codex")
    rollout = tmp_path / "rollout.jsonl"
    ends = [{"type": "CommandExecution", "id": f"c{code}", "exit_code": code} for code in (0, 1)]
    events = ({"type": "event_msg", "payload": {"type": "item_completed", "item": e}} for e in ends)
    rollout.write_text("".join(f"{json.dumps(event)}\n" for event in events))
    call = bash("mkdir x/y", tool_response=NO_PARENT, transcript_path=str(rollout))
    assert project.told("PostToolUse", **call | {"tool_use_id": "c0"}) is None
    assert "Use `mkdir -p`" in project.told("PostToolUse", **call | {"tool_use_id": "c1"})
    assert "Use `mkdir -p`" in project.told(
        "PostToolUse", session="s2", **call | {"tool_use_id": "late"}
    )


def test_a_guard_knows_what_the_session_has_seen_even_before_it_was_resumed(project, tmp_path):
    project.install("claude-code")
    (project.ledger / "guards").mkdir()
    (project.ledger / "guards" / "own.ttl").write_text(UNSEEN)
    log = claude_log(tmp_path / "s1.jsonl", "s1", ("ls old", "first_1.txt", False))
    listing = bash("ls old", tool_response={"stdout": "second_2.txt"})
    assert project.told("PreToolUse", transcript_path=log, **bash("rm old/first_1.txt")) is None
    project.fire("PostToolUse", **listing)
    assert project.told("PreToolUse", **bash("rm old/second_2.txt")) is None
    assert "Look first." in project.told("PreToolUse", **bash("rm old/third_3.txt"))


def test_a_session_is_one_run_however_often_it_stops(project, ledger, tmp_path):
    project.install("claude-code")
    calls = [("mkdir x/y", NO_PARENT, True), ("mkdir -p x/y", "", False)]
    for event, count in (("Stop", 1), ("Stop", 2), ("SessionEnd", 2)):
        log = claude_log(tmp_path / "s1.jsonl", "s1", *calls[:count])
        assert project.fire(event, transcript_path=log) is None
    project.settle()
    assert [(run.steps, run.errors) for run in ledger.runs()] == [(2, 1)]

    crashed = claude_log(tmp_path / "s2.jsonl", "s2", *calls)
    project.fire("UserPromptSubmit", session="s2", transcript_path=crashed, prompt="Go")
    (tmp_path / "s3.jsonl").write_text("no log\nat all\n")
    project.fire("UserPromptSubmit", session="s3", transcript_path=str(tmp_path / "s3.jsonl"))
    project.fire("SessionStart", session="s4", source="startup")
    project.settle()
    assert len(ledger.runs()) == 2
    [trouble] = project.status()["troubles"]
    assert "s3.jsonl" in trouble


def test_what_a_hook_keeps_is_redacted_and_goes_with_an_erasure(claude, ledger):
    claude.fire("PostToolUse", **bash(f"echo {KEY}", tool_response=f"marker_17 {KEY}"))
    assert files_holding(claude.ledger, "marker_17") and not files_holding(claude.ledger, KEY)
    ledger.erase(ledger.runs()[0].id)
    assert not files_holding(claude.ledger, "marker_17")
    assert claude.fire("PreToolUse", **bash("ls")) is None
    assert claude.status()["troubles"] == []


def test_strange_input_gets_no_reply_and_shows_in_the_status(project):
    project.install("claude-code")
    for data in (b"", b"\xff\xfe[", b"[1]", b'{"hook_event_name": [], "cwd": "\\u0000"}'):
        assert project.send(data) is None
    assert project.fire("PreToolUse", tool_name=7) is None
    assert project.fire("SomeNewEvent") is None
    assert project.fire("PostToolUse", tool_name="X", tool_input="\ud800", tool_response=1) is None
    first, second = project.status()["troubles"]
    assert first.endswith("PreToolUse: the input names no tool") and "lacks hook_event" in second


@pytest.mark.parametrize("fault", ["no ledger", "damaged", "lock"])
def test_a_ledger_in_trouble_does_not_hold_up_the_agent(project, fault):
    project.install("claude-code")
    journal = project.ledger / "journal.sqlite"
    with closing(sqlite3.connect(journal, isolation_level=None)) as other:
        if fault == "lock":
            other.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE")
        elif fault == "damaged":
            journal.write_bytes(b"damaged" * 1000)
        else:
            shutil.rmtree(project.ledger)
        assert project.fire("PreToolUse", **bash(TAR)) is None
        assert project.fire("SessionStart", source="startup") is None
        troubles = project.status()["troubles"]
    assert troubles and all(fault in trouble for trouble in troubles)
    assert project.ledger.exists() == (fault != "no ledger")


def test_a_ledger_further_up_does_not_stand_in_for_one_that_was_deleted(project, tmp_path):
    project.install("claude-code").ledger.rename(tmp_path / ".aiobr")
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/settings.json").write_text("{}")
    assert project.fire("SessionStart", source="startup") is None
    assert not (tmp_path / ".aiobr/hooks/seen/claude-code").exists()


@pytest.mark.parametrize(
    "response",
    [
        [{"name": "API_TOKEN", "value": "Tr0ub4dor3x"}],
        {"stdout": json.dumps([{"name": "API_TOKEN", "value": "Tr0ub4dor3x"}])},
        {"credentials": {"password": "Tr0ub4dor3x"}},
        {"lines": ["+  - name: API_TOKEN", "+    value: Tr0ub4dor3x"]},
        [{"type": "text", "text": json.dumps({"api_keys": {"maps": "Tr0ub4dor3x" * 3}})}],
    ],
)
def test_a_hook_hides_what_the_journal_would(project, response):
    project.install("claude-code").fire("PostToolUse", **bash("env", tool_response=response))
    assert files_holding(project.ledger, "[REDACTED]") == ["history.jsonl"]
    assert files_holding(project.ledger, "Tr0ub") == []


def test_a_refusal_that_reaches_a_hook_gets_no_fix(claude):
    error = f"PreToolUse:Bash hook error: {NO_PARENT}"
    assert claude.told("PostToolUseFailure", **bash("mkdir x/y", error=error)) is None
    assert files_holding(claude.ledger, '{"status": "cancelled"') == ["history.jsonl"]


def test_a_session_that_is_erased_while_open_never_returns_and_is_still_guarded(
    project, ledger, tmp_path
):
    project.install("claude-code")
    ledger.put_file("guards/own.ttl", UNSEEN)
    ledger.approve("urn:example:unseen")
    calls = [("ls old", "marker_17.txt", False)]
    log = {"transcript_path": claude_log(tmp_path / "s1.jsonl", "s1", *calls)}
    project.fire("Stop", **log)
    project.settle()
    ledger.erase(ledger.runs()[0])
    claude_log(tmp_path / "s1.jsonl", "s1", *calls, ("pwd", "/work", False))
    project.fire("UserPromptSubmit", prompt="And marker_17 too", **log)
    assert project.fire("PreToolUse", **log, **bash("rm old/marker_17.txt")) is None
    assert project.fire("PreToolUse", **log, **bash("rm old/other_3.txt"))
    project.fire("PostToolUse", **log, **bash("ls", tool_response="marker_17.txt"))
    project.fire("Stop", **log)
    project.settle()
    assert ledger.runs() == files_holding(project.ledger, "marker_17") == []
    said = project.aiobr("hooks", "status").stdout
    assert "The session s1 was erased, and is no longer recorded." in said


def test_an_open_session_goes_on_being_recorded_under_a_new_pattern(project, ledger, tmp_path):
    project.install("claude-code")
    calls = [
        (f"grep CORP-12345{n} staff", f"CORP-12345{n}" * (1 + 2000 * n), False) for n in range(4)
    ]
    for count, patterns in enumerate([[], [r"CORP-\d{6}"], [r"\d{6}"]], 2):
        ledger.config(redact_patterns=patterns)
        project.fire(
            "Stop", transcript_path=claude_log(tmp_path / "s1.jsonl", "s1", *calls[:count])
        )
        project.settle()
    assert project.status()["troubles"] == []
    named = [step.arguments["command"].split()[1] for step in ledger.replay(ledger.runs()[0]).steps]
    assert named == ["CORP-123450", "CORP-123451", "[REDACTED]", "CORP-[REDACTED]"]


def test_approved_guards_refuse_all_through_erasures(claude, ledger):
    ledger.approve(next(guard for guard in ledger.guards() if "tar -C" in guard.message))
    program = "from aiobr_graph import *\nl = Ledger.open()\nfor run in l.runs(): l.erase(run)"
    replies = []
    with subprocess.Popen([sys.executable, "-c", program]) as erasing:
        while erasing.poll() is None:
            replies.append(claude.fire("PreToolUse", **bash(TAR)))
    assert (erasing.returncode, ledger.runs()) == (0, [])
    replies.append(claude.fire("PreToolUse", **bash(TAR)))
    assert {r and r["hookSpecificOutput"]["permissionDecision"] for r in replies} == {"deny"}


def test_approved_guards_refuse_after_an_erasure_that_was_interrupted(claude, ledger, monkeypatch):
    guard = ledger.approve(next(guard for guard in ledger.guards() if "tar -C" in guard.message))

    def interrupted(journal):
        raise KeyboardInterrupt

    with monkeypatch.context() as cut, pytest.raises(KeyboardInterrupt):
        cut.setattr("aiobr_graph.store.erasure.scrub", interrupted)
        ledger.erase(ledger.runs()[0])
    assert (
        claude.fire("PreToolUse", **bash(TAR))["hookSpecificOutput"]["permissionDecision"] == "deny"
    )
    assert not any("invalid option" in each.message for each in ledger.guards())
    ledger.evolve(fit=False)
    [refusal] = ledger.check(Step("Bash", arguments={"command": TAR}))
    assert (refusal.guard, refusal.refuses) == (guard.id, True) and "7 of 7" in refusal.message


def test_a_session_on_a_full_disk_is_guarded_and_is_recorded_later(project, disk, tmp_path):
    def aiobr(*words):
        return CliRunner().invoke(cli, ["--ledger", str(disk / "ledger"), *words])

    hooked = Project(project.folder, aiobr).install("claude-code")
    hooked.ledger = disk / "ledger"
    with Ledger.open(hooked.ledger) as ledger:
        ledger.put_file("guards/own.ttl", UNSEEN)
        ledger.approve("urn:example:unseen")
    fill(disk)
    log = {"transcript_path": claude_log(tmp_path / "s1.jsonl", "s1", ("ls", "", False))}
    hooked.fire("SessionStart", source="startup", **log)
    assert hooked.fire("PreToolUse", **log, **bash("rm old/other_3.txt"))
    hooked.fire("SessionEnd", **log)
    assert hooked.status()["waiting"] == 1
    (disk / "filler").unlink()
    hooked.fire("SessionStart", session="s2", source="startup")
    hooked.settle()
    assert hooked.status()["runs"] == 1


def test_the_lines_of_the_brief_that_a_new_session_is_handed_join_its_run(claude, ledger, tmp_path):
    for session, source in (("new", "startup"), ("old", "resume")):
        assert "mkdir -p" in claude.told("SessionStart", session=session, source=source)
        ledger.import_files(claude_log(tmp_path / f"{session}.jsonl", session, ("ls", "", False)))
    ledger.evolve(fit=False)
    rows = ledger.query("SELECT ?log ?line { ?run aku:handed ?line ; aku:log ?log }")
    assert {row["log"] for row in rows} == {"new.jsonl"}
    assert ledger.lessons()[0].id in {row["line"] for row in rows}
    ledger.erase(ledger.runs(log="new.jsonl")[0])
    assert not ledger.query("ASK { ?run aku:handed ?line }")


def test_a_long_session_is_guarded_from_its_whole_past_as_it_ends_and_resumes(project, tmp_path):
    project.install("claude-code")
    (project.ledger / "guards").mkdir()
    (project.ledger / "guards" / "own.ttl").write_text(UNSEEN)
    calls = [("ls old", f"file_{n}.txt\n" + "and so on " * 4_000, False) for n in range(60)]
    log = claude_log(tmp_path / "s1.jsonl", "s1", *calls)
    assert (tmp_path / "s1.jsonl").stat().st_size > LONG_LOG_BYTES

    def objects(name):
        project.told("SessionStart", source="compact", transcript_path=log)
        return bool(project.told("PreToolUse", transcript_path=log, **bash(f"rm old/{name}")))

    project.fire("SessionStart", source="resume", transcript_path=log)
    assert [objects(name) for name in ("file_0.txt", "file_59.txt", "a_1.txt")] == [0, 0, 1]
    [note] = project.ledger.glob("view/*/hooks/*/known")
    note.write_bytes(note.read_bytes().replace(b"file_0.txt", b"file_x.txt"))
    assert not objects("file_0.txt")

    project.fire("SessionEnd", transcript_path=log)
    claude_log(tmp_path / "s1.jsonl", "s1", *calls, ("ls old", "a_1.txt", False))
    assert [objects(name) for name in ("file_0.txt", "a_1.txt", "b_2.txt")] == [0, 0, 1]
    project.settle()
