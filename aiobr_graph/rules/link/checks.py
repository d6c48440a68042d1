"""Whether a call ran tests, a linter or a build, whether that passed, and what failed."""

import re
from typing import Any, NamedTuple

from aiobr_graph.rules.link.call import Call
from aiobr_graph.text import programs
from aiobr_graph.text.error_kinds import BLANK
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
            r"^ *[×✖] \S|Formatter would have printed|Code style issues found|^Would reformat",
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


# How test runners name a test that failed. Each pattern has one group.
_FAILING_TEST = re.compile(
    "|".join(
        [
            r"^--- FAIL: (\S+)",
            r"^(?:FAILED|ERROR) (\S+::\S+)",
            r"^(?:FAIL|ERROR): (\w+ \([\w.]+\))",
            r"^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$",
            r"^ *● (.+ › .+)$",
            r"^ *FAIL +(\S+ > .+)$",
            r"^test (\S+) \.\.\. FAILED",
            r"^not ok \d+ (?:- )?(.+)$",
            r"^rspec \S+ # (.+)$",
            r"^ *Failed ([\w.]+) \[",
            r"^([\w.]+ > .+) FAILED$",
        ]
    ),
    re.MULTILINE,
)
# The same for rules: golangci-lint, ESLint, Biome, Ruff or flake8, mypy, tsc, Clippy and RuboCop.
_BROKEN_RULE = re.compile(
    "|".join(
        [
            r"^\S+\.go:\d+(?::\d+)?: .* \((?!typecheck|gofmt)([a-z][a-z\d_]+)\)$",
            r"^ +\d+:\d+ +error +.*  ([@\w/-]+)$",
            r"^\S+ (lint/\w+/\w+) .*━",
            r"^(?:\S+:\d+:\d+: )?([A-Z]{1,5}\d{3,4}) (?:\[\*\] )?[A-Za-z`']",
            r"^\S+:\d+: error: .*  \[([a-z-]+)\]$",
            r"\berror (TS\d+):",
            r"#\[(?:deny|warn)\((clippy::\w+)\)|`-D (clippy::[\w-]+)`",
            r"^\S+:\d+:\d+: [CWE]: (?:\[\w+\] )?(\w+/\w+):",
        ]
    ),
    re.MULTILINE,
)
_UNFORMATTED = re.compile(
    r"Formatter would have printed|differs from formatting|Code style issues found"
    r"|(?i:would reformat)|not properly formatted"
)
# Task runners put the task's name before each line.
_TASK_PREFIX = re.compile(
    r"^(?:\[[\w:.-]+\] |[@\w/.-]+(?::| )(?:test|lint|typecheck)[\w:-]*: )", re.M
)
# A task runner repeats its command, and an agent's shell may say that there was no output.
_PREAMBLE = re.compile(r"^(?:[$>] .*|\(.*no output\))$", re.MULTILINE)
_PASSING_ON = frozenset(("cat", "head", "tail", "tee"))
_WHOLE_PROJECT = (".", "./...")
_SUMMARY_LINES = 8
_MOST_NAMES = 20
_LONGEST_NAME = 200


class Check(NamedTuple):
    """`command` is such as `bun run test`, and `kinds` has `test`, `lint` or `build`."""

    result: str
    command: str
    kinds: frozenset[str]
    failing_tests: list[str]
    broken_rules: list[str]


def check_of(call: Call, result: Any) -> Check | None:
    """None if the call ran no check, or nothing tells how it ended."""
    checks = [each for each in call.commands if check_name(each)]
    in_background = (call.script or "").rstrip().endswith("&")
    if not checks or call.status == "cancelled" or in_background:
        return None
    output = "\n".join(_ends(text) for text in (call.step.error, *_texts(result)) if text)
    output = _COLOUR.sub("", output)
    plain = _TASK_PREFIX.sub("", output.replace("\r", ""))
    if (
        verdict := _verdict(call, checks, f"{output}\n{plain}" if plain != output else output)
    ) is None:
        return None
    names = list(dict.fromkeys(filter(None, map(check_name, checks))))
    tests, rules = (
        _names(pattern, plain) if verdict == "failed" else []
        for pattern in (_FAILING_TEST, _BROKEN_RULE)
    )
    if verdict == "failed" and _UNFORMATTED.search(plain):
        rules.append("format")
    return Check(verdict, " && ".join(names), frozenset(map(_kind_of, names)), tests, rules)


def _names(pattern: re.Pattern[str], output: str) -> list[str]:
    lines = "\n".join(line for line in output.split("\n") if len(line) < 2 * _LONGEST_NAME)
    found = (match[match.lastindex or 0].strip() for match in pattern.finditer(lines))
    return [name[:_LONGEST_NAME] for name in dict.fromkeys(found)][:_MOST_NAMES]


def _kind_of(command: str) -> str:
    if re.search(r"test|spec|jest|mocha|\b(tox|nox|bats|e2e|ci|verify)\b", command):
        return "test"
    return "build" if re.search(r"build|compile|tsc|type|mypy|pyright|make$", command) else "lint"


def _verdict(call: Call, checks: list[Command], output: str) -> str | None:
    """Where a later command hides the exit status, the output decides."""
    has_failed, has_passed = _FAILED.search(output), _PASSED.search(output)
    if _DID_NOT_RUN.search(output) and not has_passed:
        return None
    if call.commands[-1] is checks[-1] and call.status in ("ok", "error"):
        # A wrapper, or a later check, may swallow the exit status.
        ending = "\n".join(output.strip().splitlines()[-_SUMMARY_LINES:])
        is_hidden = has_failed and (len(checks) > 1 or not has_passed or _FAILED.search(ending))
        return "failed" if call.status == "error" or is_hidden else "passed"
    if has_failed or has_passed:
        return "failed" if has_failed else "passed"
    # A compiler or a linter that is content says nothing. So does a filter that matches nothing.
    later = call.commands[call.commands.index(checks[-1]) + 1 :]
    is_whole = all(each.action in _PASSING_ON for each in later)
    is_silent = not _PREAMBLE.sub("", output).strip() and _kind_of(checks[-1].text) != "test"
    return "passed" if call.status == "ok" and is_whole and is_silent else None


def shows_a_pass(result: Any) -> bool:
    """Whether an output has a check's summary of success, as a commit's has from its hook."""
    output = _COLOUR.sub("", "\n".join(map(_ends, _texts(result))))
    return bool(_PASSED.search(output)) and not _FAILED.search(output)


def check_name(command: Command) -> str | None:
    """The words that make it a check, with its launcher. None for any other command."""
    if command.role == "inner" or not _NOT_CHECKING.isdisjoint(command.flags):
        return None
    launchers = [name for name in command.wrappers if " " in name]
    words = [*command.action.split(), *command.operands[:3]]
    for at, word in enumerate(words):
        is_task = at > 0 and programs.CHECKING_TASK.search(word)
        if is_task or programs.CHECKERS.fullmatch(word):
            # An option before the task, such as `--filter`, may make it another command.
            spelt = command.text.split()
            whole = at > 0 and words[0] in spelt and word in spelt
            name = spelt[spelt.index(words[0]) : spelt.index(word) + 1] if whole else None
            name = name or words[: at + 1]
            # Flags and paths make it a part of the check, or another one.
            rest = [each for each in command.words if each not in name]
            is_plain = all(each in _WHOLE_PROJECT for each in rest)
            return " ".join([*launchers, *name, *(rest if is_plain else [BLANK])])
        if word not in programs.TASK_RUNNERS:
            return None
    return "make" if words == ["make"] else None


def _texts(result: Any) -> list[str]:
    values = result.values() if isinstance(result, dict) else [result]
    return [value for value in values if isinstance(value, str)]


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}"
