"""The files that a call reads and writes, through a file tool, a patch or a shell command."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from aiobr_graph.rules.link.call import Call
from aiobr_graph.text.identifiers import field_words
from aiobr_graph.text.shell import Command

Mode = Literal["reads", "writes"]

_LONGEST_PATH = 400
_MOST_FILES = 100
_READ = 200_000
_PATH_ARGUMENTS = (
    *("file_path", "filePath", "notebook_path", "absolute_path", "target_file", "path"),
    *("filename", "file", "paths", "files"),
)
# A file tool's name has one of these verbs, and no word but the others here.
_VERBS: dict[str, Mode] = {
    **dict.fromkeys(("read", "view", "open", "cat"), "reads"),
    **dict.fromkeys(("write", "edit", "editor", "multiedit", "replace", "create"), "writes"),
    **dict.fromkeys(("insert", "append", "delete"), "writes"),
}
_OTHER_WORDS = frozenset(
    "based content fs file files in many multi multiple notebook search str text to tool".split()  # noqa: SIM905
)
_PATCHED = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$")
_DIFFED = re.compile(r"(?m)^--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?(\S+)")

_SHOWING = frozenset(("bat", "cat", "head", "less", "more", "nl", "tac", "tail"))
_CHANGING = frozenset(("git mv", "git rm", "mv", "rm", "tee", "touch", "truncate"))
# These take a program first, unless an option gives it, and then files.
_STREAM_EDITORS = frozenset(("awk", "gsed", "jq", "perl", "sed"))
_TAKES_A_VALUE = {
    **dict.fromkeys(("head", "tail"), ("-n", "-c")),
    **dict.fromkeys(("sed", "gsed", "perl"), ("-e", "-f", "-pe", "-ne", "--expression")),
    "awk": ("-F", "-v", "-f"),
    "nl": ("-b", "-w", "-s", "-v"),
    "truncate": ("-s",),
    "touch": ("-d", "-t", "-r"),
}
_GIVES_THE_PROGRAM = ("-e", "-f", "-pe", "-ne", "--expression")
_IN_PLACE = re.compile(r"-[Enprsuz0]*i|--in-place")
_NAME_OR_TEXT = r"""(\w+|'[^'\n]+'|"[^"\n]+")"""
_PYTHON_WRITE = re.compile(
    rf"""\bopen\({_NAME_OR_TEXT}, *(?:mode=)?['"][wax]"""
    rf"""|(?:Path\()?\b{_NAME_OR_TEXT}\)?\.write_text\("""
    rf"""|Path\({_NAME_OR_TEXT}\)\.write_"""
)
_MISSING = re.compile(r"(?m)^\w+: (?:can(?:no|')t \w+ )?'?([^\s':]+)'?[^\n:]*: No such file")
_PATCHING = re.compile(r"(?m)^patching file '?([^\n']+)")
_FAILED_ON_A_FILE = re.compile(r"(?im)^.*(?:no such file|not found|denied|cannot|can't).*$")


class Access(NamedTuple):
    mode: Mode
    path: str


def accesses(call: Call, project: str | None) -> list[Access]:
    """Each path is relative to the project, if it lies there. A call that failed did nothing,
    unless it is a script with other commands, whose error does not name the file.
    """
    found: list[Access] = []
    if call.script is not None and call.status != "cancelled":
        found = list(_of_script(call))
        if call.status == "error":
            faults = "\n".join(_FAILED_ON_A_FILE.findall(call.complaint[:_READ]))
            spared = (each for each in found if posixpath.basename(each.path) not in faults)
            found = list(spared) if len(call.commands) > 1 else []
        elif isinstance(output := call.step.result, str):
            # A pipe hides the failure of `cat`, and only `patch` knows what a patch file changes.
            missing = _MISSING.findall(output[:_READ])
            found = [each for each in found if not any(map(each.path.endswith, missing))]
            if any(command.action == "patch" for command in call.commands):
                found += [Access("writes", path) for path in _PATCHING.findall(output[:_READ])]
    elif call.status not in ("error", "cancelled"):
        found = list(named_files(call))
    known = (Access(mode, _within(path, project)) for mode, path in found if _is_path(path))
    return list(dict.fromkeys(known))[:_MOST_FILES]


def named_files(call: Call) -> Iterator[Access]:
    """Those that a file tool is given, whether or not its call works."""
    words = field_words(call.step.trigger.rpartition("/")[2].rpartition("__")[2])
    if "patch" in words:
        for value in call.arguments.values():
            yield from _of_patch(value) if isinstance(value, str) else ()
    modes = {_VERBS[word] for word in words if word in _VERBS}
    if len(modes) == 1 and words <= _OTHER_WORDS.union(_VERBS):
        mode = "reads" if call.arguments.get("command") == "view" else modes.pop()
        texts = [each for each in call.values if isinstance(each.value, str)]
        name = next((n for n in _PATH_ARGUMENTS if any(each.field == n for each in texts)), None)
        yield from (Access(mode, each.value) for each in texts if each.field == name)


def _of_patch(patch: str) -> Iterator[Access]:
    paths = _PATCHED.findall(patch[:_READ]) or [
        old if new == "/dev/null" else new for old, new in _DIFFED.findall(patch[:_READ])
    ]
    return (Access("writes", path) for path in paths)


def _of_script(call: Call) -> Iterator[Access]:
    start = call.arguments.get("workdir") or call.arguments.get("cwd")
    folder = start if isinstance(start, str) else ""
    for command in call.commands:
        if command.action == "cd":
            folder = posixpath.join(folder, *command.operands[:1])
        written = (Access("writes", path) for path in command.outputs)
        for mode, path in (*_of_command(command, call.script or ""), *written):
            yield Access(mode, path if path.startswith("~") else posixpath.join(folder, path))


def _of_command(command: Command, script: str) -> Iterator[Access]:
    action, files = command.action, _operands(command)
    if action in _STREAM_EDITORS:
        in_place = action != "jq" and any(map(_IN_PLACE.match, command.words))
        if not set(_GIVES_THE_PROGRAM).intersection(command.words):
            files = files[1:]
        if in_place or action != "perl":
            yield from (Access("writes" if in_place else "reads", path) for path in files)
    elif action in _SHOWING:
        yield from (Access("reads", path) for path in files)
    elif action in _CHANGING or action == "cp":
        if {"-r", "-R", "--recursive"}.isdisjoint(command.flags):
            yield from (Access("writes", path) for path in _targets(action, files))
    elif action in ("apply_patch", "git apply", "patch"):
        if {"--check", "--dry-run"}.isdisjoint(command.flags):
            yield from _of_patch(script)
    elif action in ("curl", "sort"):
        pairs = pairwise(command.words)
        yield from (Access("writes", path) for flag, path in pairs if flag in ("-o", "--output"))
    elif action == "python" and (not files or "-c" in command.words):
        yield from _of_python(script[:_READ])


def _operands(command: Command) -> list[str]:
    valued = _TAKES_A_VALUE.get(command.action, ())
    pairs = zip(("", *command.words), command.words, strict=False)
    return [word for last, word in pairs if word and word[0] != "-" and last not in valued]


def _targets(action: str, files: list[str]) -> list[str]:
    """A copy changes its destination, and a move its source too."""
    if action not in ("cp", "mv", "git mv") or len(files) < 2:
        return files
    *sources, target = files
    if len(sources) > 1 or target.endswith(("/", ".")):
        made = [posixpath.join(target, posixpath.basename(source)) for source in sources]
    else:
        made = [target]
    return made if action == "cp" else [*sources, *made]


def _of_python(script: str) -> Iterator[Access]:
    """Agents often edit with a few lines of Python, which name the file outright."""
    for groups in _PYTHON_WRITE.findall(script)[:_MOST_FILES]:
        name = "".join(groups)
        if name[0] in "'\"":
            yield Access("writes", name[1:-1])
        elif bound := re.search(rf"""\b{name} *= *(?:\w+\.)?(?:Path\()?['"](.+?)['"]""", script):
            yield Access("writes", bound[1])


def _is_path(path: str) -> bool:
    """One that the shell has yet to expand names no file that we know."""
    if not 0 < len(path) <= _LONGEST_PATH or path.startswith(("/dev/", "/proc/")):
        return False
    return not re.search(r"[*?`\n{}]|\$[\w({]|<\(|[/.]$", path)


def _within(path: str, project: str | None) -> str:
    root = (project or "").replace("\\", "/").rstrip("/")
    path = posixpath.normpath(path.replace("\\", "/"))
    return path.removeprefix(f"{root}/") if root else path
