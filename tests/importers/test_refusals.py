"""What a person, a hook or a policy refused is no error, and the way round it is no fix."""

import gzip
import json
from collections import Counter

import pytest

from aiobr_graph import InvalidDataError
from aiobr_graph.text.refusals import refusal_in
from tests.hooks.project import WORDS, claude_log
from tests.importers.log_samples import jsonl
from tests.ledgers import chat, write_json

DECLINED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it "
    "was a file edit, the new_string was NOT written to the file). "
)
BLOCKED = "PreToolUse:Bash hook error: [policy.sh]: publishing is not allowed"


def ends(ledger):
    steps = (step for run in reversed(ledger.runs()) for step in ledger.replay(run).steps)
    return [(step.status, step.cancelled_by, step.feedback) for step in steps]


def lines(file, *records):
    file.write_text(jsonl(records), encoding="utf-8")
    return file


@pytest.mark.parametrize(
    ("output", "by", "feedback"),
    [
        (f"{DECLINED}STOP what you are doing.", "user", None),
        (f"{DECLINED}To tell you how to proceed, the user said:\nToo slow", "user", "Too slow"),
        (f"{DECLINED}the user said:\nThe user wants to clarify these questions.", "user", None),
        ("Exit code 137\n[Request interrupted by user for tool use]\nRUN TestA", "user", None),
        (BLOCKED, "policy", None),
        ("Permission to use Bash with command curl a\n-s has been denied.", "policy", None),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", "harness", None),
        (
            'exec_command failed: CreateProcess { message: "Rejected(\\"rejected by user',
            "user",
            None,
        ),
        ("patch rejected: writing outside of the project; rejected by user", "policy", None),
        ("[Operation Cancelled] Reason: User denied execution.", "user", None),
        ("Tool execution blocked: no pushes", "policy", None),
        ("The user rejected this tool call. User feedback: Use pnpm", "user", "Use pnpm"),
        ("User rejected the tool call for `pay` with reason: too much", "user", "too much"),
    ],
)
def test_a_refusal_is_known_by_its_wording_in_any_format(ledger, tmp_path, output, by, feedback):
    ledger.import_files(write_json(tmp_path / "a.json", chat("Go", ("bash", {}, output))))
    ledger.run("Go live").step("bash", error=output)
    assert ends(ledger) == [("cancelled", by, feedback)] * 2
    assert ledger.world().errors == 0


@pytest.mark.parametrize(
    "error",
    [
        "Exit code 1\nERROR: Operation cancelled by user",
        "Exit code 1\n! [remote rejected] main -> main (pre-receive hook declined)",
        "`card_1` rejected: no funds",
        "patch rejected: empty patch",
        "bash: ./run.sh: Permission denied",
    ],
)
def test_what_a_tool_itself_complains_of_stays_an_error(error):
    assert refusal_in(error) is None


def test_a_file_that_only_quotes_a_refusal_was_read_all_the_same(ledger, tmp_path):
    ledger.import_files(claude_log(tmp_path / "s.jsonl", "s", ("cat notes", DECLINED, False)))
    assert ends(ledger) == [("ok", None, None)]


@pytest.mark.parametrize(
    ("mark", "by"),
    [
        ({"toolDenialKind": "permission-rule"}, "policy"),
        ({"toolDenialKind": "user-rejected"}, "user"),
        ({"toolDenialKind": "user-rejected", "permissionDecision": {"source": "config"}}, "policy"),
        ({"tool_result_meta": [{"id": "t0", "non_execution_kind": "automode-blocked"}]}, "policy"),
    ],
)
def test_claude_codes_mark_tells_whatever_the_wording(ledger, tmp_path, mark, by):
    log = tmp_path / "s.jsonl"
    claude_log(log, "s", ("npm publish", "Not today", True))
    *before, last = map(json.loads, log.read_text().splitlines())
    ledger.import_files(lines(log, *before, last | mark))
    assert ends(ledger) == [("cancelled", by, None)]


def test_what_the_user_types_next_is_feedback_even_if_it_comes_late(ledger, tmp_path):
    log = tmp_path / "s.jsonl"
    ledger.import_files(claude_log(log, "s", ("git push", DECLINED, True)))
    assert ends(ledger) == [("cancelled", "user", None)]
    records = list(map(json.loads, log.read_text().splitlines()))
    typed = (
        records[0] | {"uuid": text, "message": {"role": "user", "content": text}}
        for text in ("[Request interrupted by user for tool use]", "Test first", "And lint")
    )
    ledger.import_files(lines(log, *records, *typed))
    assert ends(ledger) == [("cancelled", "user", "Test first")]


def test_the_interactive_mini_swe_agent_gives_one_filler_for_a_no_and_for_submitting(
    ledger, tmp_path
):
    def tried(command):
        action = {"command": command, "tool_call_id": command}
        filler = {"returncode": -1, "exception_info": "action was not executed"}
        yield {"role": "assistant", "content": "", "extra": {"actions": [action]}}
        yield {"role": "tool", "tool_call_id": command, "content": "", "extra": filler}

    no = (
        "Commands not executed. The user rejected your commands with the following message: Keep it"
    )
    messages = [
        {"role": "user", "content": "Fix it"},
        *tried("git reset --hard"),
        {"role": "user", "content": no, "extra": {"interrupt_type": "UserRejection"}},
        *tried("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
        {"role": "exit", "content": "", "extra": {"exit_status": "Submitted"}},
    ]
    log = {"trajectory_format": "mini-swe-agent-1.1", "messages": messages}
    ledger.import_files(write_json(tmp_path / "a.traj.json", log))
    assert ends(ledger) == [("cancelled", "user", "Keep it"), ("ok", None, None)]


def test_other_formats_have_marks_of_their_own(ledger, tmp_path):
    item = {"id": "1", "type": "command_execution", "command": "git push", "status": "declined"}
    codex = lines(tmp_path / "a.jsonl", {"type": "item.completed", "item": item})
    call = {"toolCallId": "1", "toolName": "bash"}
    denied = call | {"success": False, "error": {"message": "No", "code": "denied"}}
    copilot = lines(
        tmp_path / "b.jsonl",
        {"type": "user.message", "data": {"content": "Go"}},
        {"type": "tool.execution_start", "data": call},
        {"type": "tool.execution_complete", "data": denied},
    )
    output = {"type": "execution-denied", "reason": "Not now"}
    parts = [
        ("assistant", {"type": "tool-call"}),
        ("tool", {"type": "tool-result", "output": output}),
    ]
    messages = [{"role": role, "content": [call | part]} for role, part in parts]
    vercel = write_json(tmp_path / "c.json", [{"role": "user", "content": "Go"}, *messages])
    for log in (codex, copilot, vercel):
        ledger.import_files(log)
    assert ends(ledger) == [*[("cancelled", "policy", None)] * 2, ("cancelled", "user", "Not now")]


def test_a_step_can_say_who_stopped_it(ledger):
    run = ledger.run("Pay")
    run.step("pay", cancelled_by="user", feedback="password=Tr0ub4dor3x is wrong")
    assert ends(ledger) == [("cancelled", "user", "password=[REDACTED] is wrong")]
    for wrong in ({"cancelled_by": "me"}, {"cancelled_by": "user", "status": "ok"}):
        with pytest.raises(InvalidDataError, match=r"(?i)cancelled_?by"):
            run.step("pay", **wrong)


def teach_a_way_round(ledger, error, retry):
    for word in WORDS:
        with ledger.run(f"Release the {word}", task=word) as run:
            run.step("Bash", arguments={"command": "npm publish --tag next"}, error=error)
            run.step("Bash", arguments={"command": retry}, result="+ shop@1.0.0")
    ledger.evolve(fit=False)
    [lesson] = ledger.lessons()
    return lesson


@pytest.mark.parametrize(
    ("error", "retry"),
    [
        ("gate: error: not on Fridays", "env npm publish --tag next"),
        ("gate: error: not on Fridays", "CI=1 timeout 60 npm publish --tag next"),
        ("gate: error: ask Ann first", "npx npm publish --tag next"),
        ("built\n" * 20 + "That is forbidden\nnpm error code 1", "cd a; npm publish --tag next"),
        ("gate: error: publishing is forbidden", "CI=1 npm publish --tag next"),
        ("gate: error: blocked here", "cd shop && npm publish --tag next"),
        ("gate: error: the owner's rule denied this", "pnpm publish --tag next"),
        ("gate: error: this needs approval", "npm publish --tag next --yes"),
        ("gate: error: this is not permitted", "npm publish --tag next"),
    ],
)
def test_the_way_round_a_refusal_in_unknown_words_needs_approval(ledger, aiobr, error, retry):
    lesson = teach_a_way_round(ledger, error, retry)
    assert lesson.fix.overrides == "a refusal"
    assert lesson.content.endswith("overrides a safeguard, so ask the user.")
    advice = lesson.fix.advice.removesuffix(".")
    assert advice not in aiobr("brief").stdout + aiobr("report").stdout
    assert advice in ledger.approve(lesson).content


@pytest.mark.parametrize(
    ("error", "retry", "advice"),
    [
        ("npm: error: --tag is not allowed here", "npm publish", "Avoid `npm publish --tag`."),
        ("npm: error: set NPM_ORG first", "NPM_ORG=a npm publish --tag next", "Set `NPM_ORG=a`."),
        (
            "Error: Cannot find module 'a-policy'",
            "NODE_PATH=. npm publish --tag next",
            "`NODE_PATH=.`.",
        ),
    ],
)
def test_obeying_or_mending_the_error_needs_no_approval(ledger, error, retry, advice):
    fix = teach_a_way_round(ledger, error, retry).fix
    assert fix.advice.endswith(advice) and fix.overrides is None


@pytest.mark.parametrize(("path", "gets_round"), [("SECRETS", True), ("notes", False)])
def test_a_forbidden_path_spelt_another_way_is_the_same_call(ledger, path, gets_round):
    for word in WORDS:
        with ledger.run(f"Release the {word}", task=word) as run:
            run.step("read", arguments={"path": "secrets"}, error="that file is forbidden")
            run.step("read", arguments={"path": path}, result="PORT=1")
    ledger.evolve(fit=False)
    [lesson] = ledger.lessons()
    assert bool(lesson.fix.overrides) is gets_round


def test_a_ledger_that_took_refusals_for_errors_is_mended_without_its_logs(
    ledger, aiobr, tmp_path, monkeypatch
):
    calls = [("npm publish", BLOCKED, True), ("env npm publish", "+ shop@1.0.0", False)]
    logs = [claude_log(tmp_path / f"{word}.jsonl", word, *calls) for word in WORDS]
    with monkeypatch.context() as earlier:
        for module in ("importers.transcript", "store.cancellations", "rules.link.updating"):
            earlier.setattr(f"aiobr_graph.{module}.refusal_in", lambda output: None)
        earlier.setattr("aiobr_graph.importers.readers.VERSION", 2)
        earlier.setattr("aiobr_graph.rules.pending._MARK", "earlier")
        earlier.setattr("aiobr_graph.rules.link.retries._gets_round", lambda *_: False)
        ledger.import_files(logs)
        ledger.evolve(fit=False)
        assert "`env`" in aiobr("brief").stdout
    ledger.evolve(fit=False)
    assert Counter(ends(ledger)) == {("cancelled", "policy", None): 8, ("ok", None, None): 8}
    assert (aiobr("brief").stdout, ledger.lessons(), ledger.guards()) == ("", [], [])
    assert ledger.evolve(fit=False).added == 0
    assert ledger.import_files(logs).trajectories == 0 and ledger.verify()


def message_in(record):
    """A record's message, or that of the sub-agent whose progress it reports."""
    return record.get("data", {}).get("message", record).get("message", {})


def test_the_refusals_in_real_sessions_are_those_that_their_records_show(ledger, shared):
    folder = shared / "data" / "sessions-packmind"
    ledger.import_files(folder)
    results = {
        block["tool_use_id"]: str(block["content"])
        for log in folder.rglob("*.gz")
        for line in gzip.decompress(log.read_bytes()).splitlines()
        if b'"is_error":true' in line.replace(b" ", b"")
        and isinstance(content := message_in(json.loads(line)).get("content"), list)
        for block in content
        if block.get("is_error")
    }
    stopped = Counter(by for _, by, _ in ends(ledger))
    assert stopped["user"] == sum("doesn't want to proceed" in text for text in results.values())
    assert stopped["harness"] == sum("Sibling tool call" in text for text in results.values())
    assert ledger.world().errors == len(results) - stopped["user"] - stopped["harness"]
