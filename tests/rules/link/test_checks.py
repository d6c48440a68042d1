import pytest

from aiobr_graph.rules.link.call import Call
from aiobr_graph.rules.link.checks import check_of
from tests.rules.worlds import sh


@pytest.mark.parametrize(
    ("command", "output", "name", "result"),
    [
        ("npm run typecheck | tail -5", "$ tsc --noEmit\n", "npm run typecheck", "passed"),
        ("npm run lint | grep cart", "", None, None),
        ("npm test | tail", "", None, None),
        ("bun run test", " 9 pass\n 2 fail", "bun run test", "failed"),
        ("go test ./...", "ok  shop", "go test ./...", "passed"),
        ("go test -run Cart ./cart", "ok  shop", "go test …", "passed"),
        ("uv run pytest", "1 passed", "uv run pytest", "passed"),
        ("bun --filter web build", "", "bun --filter web build", "passed"),
    ],
)
def test_a_check_has_the_command_that_was_run_and_only_a_verdict_that_shows(
    command, output, name, result
):
    check = check_of(Call(sh(command)), output)
    assert (check and check.command, check and check.result) == (name, result)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("FAILED tests/a.py::test_b - assert 0", "tests/a.py::test_b"),
        ("(fail) cart > adds [1.20ms]", "cart > adds"),
        ("  ● cart › adds", "cart › adds"),
        ("test cart::adds ... FAILED", "cart::adds"),
        ("  3:1  error  Unexpected var  no-var", "no-var"),
        ("a.py:1:1: F401 `os` imported but unused", "F401"),
        ("a.py:3: error: Bad argument  [arg-type]", "arg-type"),
        ("a.ts(1,2): error TS2345: Bad argument", "TS2345"),
        ("  × Formatter would have printed the following content:", "format"),
    ],
)
def test_a_failed_check_names_its_tests_and_rules(line, name):
    check = check_of(Call(sh("make test", error=f"Exit code 1\n{line}")), None)
    assert check.failing_tests + check.broken_rules == [name]
