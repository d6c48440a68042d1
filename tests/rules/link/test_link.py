import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pytest

from aiobr_graph.model.runs import Message, Step
from aiobr_graph.rdf.terms import value_of
from aiobr_graph.rules.link.rule import link_triples
from tests.rules.worlds import run, sh, stored


def linked(*steps, goal="", **facts):
    """For each step, the values of each property by its name. A step's value is its index."""
    [whole] = stored([run(steps, goal=goal, **facts)])
    index = {step.id: number for number, step in enumerate(whole.steps)}
    found = [defaultdict(list) for _ in steps]
    for subject, predicate, term in link_triples(whole):
        if subject[1:-1] in index:
            name = re.sub(".*[/#]|urn:aiobr:", "", predicate[1:-1])
            found[index[subject[1:-1]]][name].append(index.get(value_of(term), value_of(term)))
    return found


def test_a_step_is_informed_by_the_first_and_the_latest_result_that_held_its_ids():
    steps = linked(
        Step("user", result={"orders": ["ORD-100", "ORD-200"], "since": "2026-01-02"}),
        Step("order", arguments={"order": "ORD-200"}, result={"order": "ORD-200"}),
        Step("order", arguments={"order": "ORD-200"}, result={"order": "ORD-200", "id": 7}),
        Step("refund", arguments={"order": "ORD-200", "currency": "EUR"}),
        Step("ship", arguments={"order_id": 7, "on": "2026-01-02"}),
    )
    assert [step["wasInformedBy"] for step in steps] == [[], [0], [0, 1], [0, 2], [2]]


def test_it_is_the_last_words_before_a_call_that_confirm_it():
    talk = "The light is still red, and I have turned it off and on again.\n" * 20
    early, late = Step("reset", cue=f"Yes.\n{talk}"), Step("top_up", cue=f"{talk}Yes, please.")
    assert ["confirmed" in s["sign"] for s in linked(Step("look"), early, late)[1:]] == [
        False,
        True,
    ]


def test_a_path_is_known_however_it_is_spelt():
    steps = linked(sh("grep -rl parse src", "src/pkg/reader.py"), sh("cat /app/src/pkg/reader.py"))
    assert steps[1]["wasInformedBy"] == [0]


@pytest.mark.parametrize("command", ["grep -q x f", "cd a && diff a b", "[ -f x ]", "which zig"])
def test_an_answer_of_no_has_no_kind(command):
    assert linked(sh(command, error="Exit code 1"))[0]["errorKind"] == []


def test_a_complaint_of_grep_has_one():
    [step] = linked(sh("grep x f", error="Exit code 2\ngrep: f: No such file or directory"))
    assert step["errorKind"] == ["grep: …: No such file or directory"]


def test_a_retry_is_the_same_attempt_and_not_the_next_call_of_the_tool():
    steps = linked(
        Step("Edit", arguments={"file": "a.py", "text": "x"}, error="Read it first"),
        Step("Edit", arguments={"file": "b.py", "text": "y"}),
        Step("Read", arguments={"file": "a.py"}),
        Step("Edit", arguments={"file": "a.py", "text": "x"}),
        sh("pytest tests/unit", error="pytest: command not found"),
        sh("ls"),
        sh("uv run pytest tests/unit"),
    )
    assert [step["retries"] for step in steps] == [[], [], [], [0], [], [], [4]]
    assert steps[3]["retryChange"] == ["between Read", "same"]
    assert "under uv run" in steps[6]["retryChange"]


@pytest.mark.parametrize(
    ("retry", "output"),
    [
        ("make build || true", ""),
        ("make build 2>&1 | head -20", ""),
        ("make build 2>/dev/null; echo done", "done"),
        ("make -k build; ls", "make: cc: command not found"),
    ],
)
def test_a_retry_that_only_hides_the_failure_is_marked(retry, output):
    steps = linked(sh("make build", error="make: cc: command not found"), sh(retry, output))
    assert steps[1]["retryResult"] == ["hidden"]


def test_a_reworded_description_is_no_change():
    given = ({"command": "npm ci", "description": words} for words in ("Install", "Try again"))
    first, second = given
    steps = linked(Step("Bash", arguments=first, error="timed out"), Step("Bash", arguments=second))
    assert steps[1]["retryChange"] == ["same"]
    assert steps[1]["call:repeats"] == ["failure"]


PATCH = (
    "*** Begin Patch\n*** Update File: src/a.py\n@@\n-x\n+y\n*** Add File: b.py\n+z\n*** End Patch"
)


@pytest.mark.parametrize(
    ("step", "reads", "writes"),
    [
        (Step("Read", arguments={"file_path": "/app/src/a.py"}), ["src/a.py"], []),
        (Step("Edit", arguments={"file_path": "/app/a.py", "old_string": "x"}), [], ["a.py"]),
        (Step("Edit", arguments={"file_path": "/app/a.py"}, error="Read it first"), [], []),
        (Step("Write", arguments={"file_path": "/etc/hosts"}), [], ["/etc/hosts"]),
        (Step("str_replace_editor", arguments={"command": "view", "path": "a.py"}), ["a.py"], []),
        (Step("apply_patch", arguments={"input": PATCH}), [], ["src/a.py", "b.py"]),
        (Step("create_ticket", arguments={"path": "billing"}), [], []),
        (sh("sed -n 1,20p src/a.py"), ["src/a.py"], []),
        (sh("sed -i 's/a/b/' src/a.py"), [], ["src/a.py"]),
        (sh("sed -i.bak -e s/a/b/ a.py b.py"), [], ["a.py", "b.py"]),
        (sh("cat > new.py <<'EOF'\ncat other.py\nEOF"), [], ["new.py"]),
        (sh("cd src && head -n 5 a.py | tee -a ../log.txt"), ["src/a.py"], ["log.txt"]),
        (sh("pytest > /dev/null 2>&1; cat *.py $FILE"), [], []),
        (sh("git apply <<'EOF'\n--- a/x.c\n+++ b/x.c\nEOF"), [], ["x.c"]),
        (sh("cat a.py b.py | head", "cat: b.py: No such file or directory"), ["a.py"], []),
        (sh("patch -p1 < fix.patch", "patching file src/z.py"), [], ["src/z.py"]),
        (sh("curl -s -o page.html http://x.invalid"), [], ["page.html"]),
        (sh("cat a.py; cat b.py", error="cat: b.py: No such file or directory"), ["a.py"], []),
    ],
)
def test_the_files_that_a_call_reads_and_writes(step, reads, writes):
    [facts] = linked(step, project="/app")
    assert (facts["reads"], facts["writes"]) == (reads, writes)


@pytest.mark.parametrize(
    ("step", "result"),
    [
        (sh("pytest -q", "3 passed in 0.1s"), ["passed"]),
        (sh("pytest -q", error="1 failed, 2 passed"), ["failed"]),
        (sh("pytest -q 2>&1 | tail -5", "1 failed, 2 passed"), ["failed"]),
        (sh("go test ./... | head", "--- FAIL: TestPay (0.00s)"), ["failed"]),
        (sh("bun run test | tail", " 12 pass\n 0 fail"), ["passed"]),
        (sh("bun test | grep fail", "Task 1 failed: on purpose"), []),
        (sh("bun run lint 2>&1", "Lint: 4 errors, 0 warnings"), ["failed"]),
        (sh("bun run lint | tail", "Checked 290 files in 80ms. No fixes applied."), ["passed"]),
        (sh("bun run lint | tail", "Checked 290 files in 80ms.\nFound 2 errors."), ["failed"]),
        (sh("pytest -q > log 2>&1 &", ""), []),
        (sh("npm run lint", ""), ["passed"]),
        (sh("pytest", error="pytest: command not found"), []),
        (sh("pytest --version", "pytest 8.0"), []),
        (sh("grep -r FAILED logs", "FAILED test_a"), []),
    ],
)
def test_the_output_decides_whether_a_check_passed(step, result):
    assert linked(step)[0]["checkResult"] == result


def test_short_arguments_are_typed_and_say_where_their_values_came_from():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    given = {"order": "ORD-100", "card": "card_9921", "to": {"zip": 1010}, "note": "x " * 200}
    _, refund = linked(
        Step("look", result={"card": "card_9921"}),
        Step(
            "refund",
            arguments=given,
            result="done",
            started_at=start,
            ended_at=start + timedelta(seconds=1.5),
        ),
        goal="Refund ORD-100",
    )
    assert (refund["argument:to.zip"], refund["argument:note"]) == ([1010], [])
    assert (refund["source:order"], refund["source:card"]) == (["urn:aiobr:user"], [0])
    assert (refund["seconds"], refund["resultSize"]) == ([1.5], [4])


@pytest.mark.parametrize(
    ("script", "output", "kind"),
    [
        ("cat a | xxd | head -5", "bash: line 3: xxd: command not found", "xxd: command not found"),
        ("ls; bc <f; echo ok", "f\nsh: 1: bc: not found\nok", "bc: not found"),
        ("zig -v; ls", "(eval):1: command not found: zig\na.txt", "command not found: zig"),
        ("cat build.log; ls", "bash: line 3: xxd: command not found", None),
    ],
)
def test_a_missing_program_is_an_error_though_the_script_goes_on(script, output, kind):
    assert linked(sh(script, output))[0]["errorKind"] == ([kind] if kind else [])


@pytest.mark.parametrize("first", ["user", "agent"])
def test_a_figure_belongs_to_whoever_named_it_first(first):
    talk = [Message(first, "Make it $150."), Message("agent", "$150?"), Message("user", "Yes, 150")]
    [step] = linked(Step("pay", arguments={"amount": 150}, messages=talk))
    assert step["argumentOrigin"] == (["amount user"] if first == "user" else [])
