import pytest

from aiobr_graph.model.runs import Step
from tests.rules.worlds import graph_of, run, sh


def linked(*steps, goal=""):
    return graph_of([run(steps, goal=goal)]).runs[0].steps


def test_a_step_is_informed_by_the_first_and_the_latest_result_that_held_its_ids():
    steps = linked(
        Step("user", result={"orders": ["ORD-100", "ORD-200"], "since": "2026-01-02"}),
        Step("order", arguments={"order": "ORD-200"}, result={"order": "ORD-200"}),
        Step("order", arguments={"order": "ORD-200"}, result={"order": "ORD-200", "id": 7}),
        Step("refund", arguments={"order": "ORD-200", "currency": "EUR"}),
        Step("ship", arguments={"order_id": 7, "on": "2026-01-02"}),
    )
    assert [step.informed_by for step in steps] == [(), (0,), (0, 1), (0, 2), (2,)]


def test_it_is_the_last_words_before_a_call_that_confirm_it():
    talk = "The light is still red, and I have turned it off and on again.\n" * 20
    early, late = Step("reset", cue=f"Yes.\n{talk}"), Step("top_up", cue=f"{talk}Yes, please.")
    assert [step.signs for step in linked(Step("look"), early, late)[1:]] == [(), ("confirmed",)]


def test_a_path_is_known_however_it_is_spelt():
    steps = linked(sh("grep -rl parse src", "src/pkg/reader.py"), sh("cat /app/src/pkg/reader.py"))
    assert steps[1].informed_by == (0,)


@pytest.mark.parametrize("command", ["grep -q x f", "cd a && diff a b", "[ -f x ]", "which zig"])
def test_an_answer_of_no_has_no_kind(command):
    assert linked(sh(command, error="Exit code 1"))[0].error_kind is None


def test_a_complaint_of_grep_has_one():
    [step] = linked(sh("grep x f", error="Exit code 2\ngrep: f: No such file or directory"))
    assert step.error_kind == "grep: …: No such file or directory"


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
    assert [step.retries for step in steps] == [None, None, None, 0, None, None, 4]
    assert steps[3].changes == ("between Read", "same")
    assert "under uv run" in steps[6].changes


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
    assert "hidden" in steps[1].changes


def test_a_reworded_description_is_no_change():
    given = ({"command": "npm ci", "description": words} for words in ("Install", "Try again"))
    first, second = given
    steps = linked(Step("Bash", arguments=first, error="timed out"), Step("Bash", arguments=second))
    assert steps[1].changes == ("same",)
    assert "repeats failure" in steps[1].facts
