"""Whether a call ran tests, a linter or a build, and whether that passed."""

import re
from typing import Any

from aiobr_graph.rules.link.call import Call
from aiobr_graph.text import programs
from aiobr_graph.text.shell import Command

_READ = 20_000
_NOT_CHECKING = frozenset(("--collect-only", "--help", "--init", "--version"))
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FAILED = re.compile(
    "|".join(
        [
            r"^\s*(?:--- FAIL|FAIL(?:ED|URES?)?\b|not ok \d|panic:|npm (?:ERR!|error))",
            # A count, and not a line of a log such as "Task 1 failed".
            r"(?<![\w.])(?<![a-z] )[1-9]\d* "
            r"(?:failed|fail$|failing|failures?\b|exceptions?\b|issues?:)",
            r"(?:Found |with |\(|[,:] |^=+ )[1-9]\d* errors?\b",
            r"\berror(?:\[E\d+\]| TS\d+):|^\S+:\d+(?::\d+)?: (?:fatal )?error\b",
            r"^\S+\.go:\d+:\d+: \S|\[(?:build|setup) failed\]|^make(?:\[\d+\])?: \*\*\*",
            r"BUILD FAIL|test result: FAILED|ERROR task failed|exited with code [1-9]",
            r"ERROR collecting|could not compile|Failed to compile|DO \*NOT\* COMMIT",
        ]
    ),
    re.MULTILINE,
)
_PASSED = re.compile(
    "|".join(
        [
            r"(?<![\w.])[1-9]\d* (?:passed|pass$|passing)|^ *0 fail$|^(?:OK|PASS)\b|^ok\s",
            r"test result: ok|BUILD SUCCESS|All checks passed|no issues found|^0 issues",
            r"[Cc]ompiled successfully|^\s*Finished |^Checked \d+ files? in ",
        ]
    ),
    re.MULTILINE,
)
_DID_NOT_RUN = re.compile(
    r"command not found|: not found$|No module named '?(?:pytest|mypy|ruff|tox|flake8)\b"
    r"|unrecognized subcommand|[Mm]issing script|Script not found|running in background"
    r"|Process running with session ID",
    re.MULTILINE,
)


def check_result(call: Call, result: Any) -> str | None:
    """`passed`, `failed` or None. Where a later command hides the exit status, output decides."""
    checks = [each for each in call.commands if _is_check(each)]
    in_background = (call.script or "").rstrip().endswith("&")
    if not checks or call.status == "cancelled" or in_background:
        return None
    output = "\n".join(_ends(text) for text in (call.step.error, *_texts(result)) if text)
    output = _COLOUR.sub("", output)
    has_failed, has_passed = _FAILED.search(output), _PASSED.search(output)
    if _DID_NOT_RUN.search(output) and not has_passed:
        return None
    if call.commands[-1] is checks[-1] and call.status in ("ok", "error"):
        # A wrapper, or a later check, may swallow the exit status.
        is_hidden = has_failed and (len(checks) > 1 or not has_passed)
        return "failed" if call.status == "error" or is_hidden else "passed"
    if has_failed or has_passed:
        return "failed" if has_failed else "passed"
    # A compiler or a linter that is content says nothing.
    return "passed" if call.status == "ok" and not output.strip() else None


def _is_check(command: Command) -> bool:
    if command.role == "inner" or not _NOT_CHECKING.isdisjoint(command.flags):
        return False
    words = [*command.action.split(), *command.operands[:3]]
    while words[0] in programs.TASK_RUNNERS and len(words) > 1:
        words = words[1:]
        if programs.CHECKING_TASK.search(words[0]):
            return True
    is_bare_build = command.action == "make" and not command.operands
    return is_bare_build or bool(programs.CHECKERS.fullmatch(words[0]))


def _texts(result: Any) -> list[str]:
    values = result.values() if isinstance(result, dict) else [result]
    return [value for value in values if isinstance(value, str)]


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}"
