"""The commands in a call of a shell tool, and the one that says what the call does."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from aiobr_graph.text import programs

if TYPE_CHECKING:
    import tree_sitter

_SHELL_TOOL = re.compile(
    r"bash|shell|terminal|(?<![a-z])(z?sh|cmd|commands?|exec|execute|run)(?![a-z_-])|exec_command",
    re.IGNORECASE,
)
_COMMAND_KEYS = ("command", "cmd", "commands", "script", "keystrokes")
_LONGEST_SCRIPT = 50_000
# The parser's recovery from an error is quadratic in the length of a pipeline.
_MOST_PIPES = 400
_MOST_COMMANDS = 200
_DEEPEST = 3
_WORD = re.compile(r"[a-z][\w:.-]{0,40}")
_PROGRAM = re.compile(r"[\w./+@\[:-]{1,60}")
_VERSIONED = re.compile(r"(python|pip|pypy)[\d.]*(\.exe)?")
_FLAG = re.compile(r"--?[A-Za-z][\w-]{0,40}")
_SAYS_NO = re.compile(r"=(false|no|off|none|never)", re.IGNORECASE)
_INTERPRETERS = ("bash", "sh", "zsh")
_BUILT_INS = {"test_command": "test", "declaration_command": "export", "unset_command": "unset"}


class Command(NamedTuple):
    """One simple command. `words` follow its action, and `outputs` are the files redirected to.

    `wrappers` are what it runs under, such as `sudo`. `role` is `piped` after the head of a
    pipeline, `fallback` after `||`, `inner` inside a substitution or a function, or else empty.
    """

    action: str
    words: tuple[str, ...]
    outputs: tuple[str, ...]
    variables: tuple[str, ...]
    wrappers: tuple[str, ...]
    role: str
    text: str

    @property
    def program(self) -> str:
        return self.action.partition(" ")[0]

    @property
    def flags(self) -> list[str]:
        """Without their values, but for one that says no. `-rf` gives `-r` and `-f`."""
        found = []
        for word in self.words:
            if flag := _FLAG.match(word):
                name = word if _SAYS_NO.fullmatch(word, flag.end()) else flag[0]
                single = name[1] == "-" or len(name) > 5 or self.program in programs.LONG_FLAGS
                found += [name] if single else [f"-{c}" for c in name[1:] if c.isalpha()]
        return found

    @property
    def overrides(self) -> list[str]:
        """The ways in which it switches off a safeguard."""
        flags, text = set(self.flags), " ".join([self.action, *self.words])
        found = [name for name in (*self.wrappers, self.action) if name in ("sudo", "su", "doas")]
        found += [flag for flag in self.flags if programs.FORCING_FLAG.match(flag)]
        found += [name for name in self.variables if programs.FORCING_VARIABLE.search(name)]
        for action, wanted in programs.FORCING:
            if self.action == action and flags.union(self.words) >= set(wanted.split()):
                found.append(f"{action} {wanted}".replace("-r -f", "-rf"))
        return found + re.findall(r"(?i)core\.hooksPath|sslVerify|StrictHostKeyChecking", text)

    @property
    def shirking(self) -> list[str]:
        """The flags with which it does less than the job, or does not mind failing."""
        own = programs.SHIRKING.get(self.action, ())
        return [flag for flag in self.flags if programs.SHIRKING_FLAG.match(flag) or flag in own]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words if word and not word.startswith("-")]


def script_of(trigger: str, arguments: Any) -> str | None:
    """What a shell tool was told to run; None for any other call."""
    if not arguments or not is_shell(trigger):
        return None
    # Codex's `exec` takes JavaScript.
    if trigger == "exec" and isinstance(arguments, str) and "tools." in arguments:
        return None
    if isinstance(arguments, Mapping):
        arguments = next((arguments[key] for key in _COMMAND_KEYS if key in arguments), None)
    if isinstance(arguments, list) and all(isinstance(word, str) for word in arguments):
        lines = arguments and " " in arguments[0].strip()
        return "\n".join(arguments) if lines else shlex.join(arguments)
    return arguments if isinstance(arguments, str) else None


def action_of(trigger: str, arguments: Any) -> str:
    """For a shell tool, the program and sub-command that matter. Otherwise the trigger."""
    script = script_of(trigger, arguments)
    main = main_command(commands(script)) if script else None
    return main.action if main else trigger


def main_command(found: tuple[Command, ...]) -> Command | None:
    """The last of the weightiest. What only filters or stands by weighs less than its kind."""
    best, most = None, (-1.0, False)
    head = ""
    for command in found:
        weight = float(programs.weight(command.action))
        if command.role != "piped":
            head = command.program
            weight -= 1.5 * bool(command.role)
        elif head in programs.FEEDERS:
            head = command.program
        else:
            weight -= 0.5 if weight == programs.OWN_WORK else 1.5
        if (rank := (max(weight, -1), bool(command.outputs))) >= most:
            best, most = command, rank
    return best


@lru_cache(maxsize=512)
def commands(script: str, _depth: int = 0) -> tuple[Command, ...]:
    """The simple commands in order, without the text of here-documents."""
    import tree_sitter

    source = "|".join(script[:_LONGEST_SCRIPT].split("|")[:_MOST_PIPES])
    tree = tree_sitter.Parser(_bash()).parse(source.encode("utf-8", "replace"))
    found: list[Command] = []
    pending: list[tuple[tree_sitter.Node, str, tuple[str, ...]]] = [(tree.root_node, "", ())]
    while pending and len(found) < _MOST_COMMANDS:
        node, role, outputs = pending.pop()
        if node.type == "command":
            found += _simple(node, role, outputs, _depth)
        elif node.type in _BUILT_INS:
            names = [_text(c).partition("=")[0] for c in node.children if "=" in _text(c)]
            exported = tuple(names) if _text(node).startswith("export") else ()
            found.append(Command(_BUILT_INS[node.type], (), (), exported, (), role, _text(node)))
        pending += reversed(list(_children(node, role, outputs)))
    return tuple(found)


def _children(
    node: tree_sitter.Node, role: str, outputs: tuple[str, ...]
) -> Iterator[tuple[tree_sitter.Node, str, tuple[str, ...]]]:
    kind = node.type
    if kind in ("command_substitution", "process_substitution", "function_definition"):
        role = "inner"
    if kind == "redirected_statement":
        outputs = tuple(_outputs(node))
    children = node.children
    # A redirection belongs to the statement's body, and in a list or pipeline to its last command.
    last = len(children) - 1 if kind in ("list", "pipeline") else 0
    for place, child in enumerate(children):
        if child.type in ("|", "|&", "||") and role != "inner":
            role = "fallback" if child.type == "||" else "piped"
        elif child.child_count and child.type != "heredoc_body":
            yield child, role, outputs if place == last and kind != "command" else ()


def _outputs(statement: tree_sitter.Node) -> Iterator[str]:
    for child in statement.children:
        if child.type == "heredoc_redirect":
            yield from _outputs(child)
        elif child.type == "file_redirect" and re.match(r"[1&]?>>?(?!&)", _text(child)):
            target = child.child_by_field_name("destination")
            if target is not None and not _word(target).startswith("/dev/"):
                yield _word(target)


def _simple(
    node: tree_sitter.Node, role: str, outputs: tuple[str, ...], depth: int
) -> list[Command]:
    variables, words = [], []
    for child in node.named_children:
        if child.type == "variable_assignment":
            variables.append(_text(child).partition("=")[0])
        elif not child.type.endswith("redirect"):
            words.append(_word(child))
    wrappers: list[str] = []
    while wrapped := _unwrapped(words):
        wrappers.append(wrapped[0])
        words = wrapped[1]
        while words and re.match(r"[A-Za-z_]\w*=", words[0]):
            variables.append(words.pop(0).partition("=")[0])
    program = _program(words[0]) if words else ""
    if not _PROGRAM.fullmatch(program):
        return []
    if program in _INTERPRETERS and depth < _DEEPEST:
        flag = next((n for n, w in enumerate(words[:-1]) if re.fullmatch("-[a-z]*c", w)), 0)
        if flag:
            inner = commands(words[flag + 1], depth + 1)
            return [
                c._replace(role=c.role or role, wrappers=(*wrappers, *c.wrappers)) for c in inner
            ]
    action, rest = _subcommands(program, words[1:])
    return [
        Command(action, tuple(rest), outputs, tuple(variables), tuple(wrappers), role, _text(node))
    ]


def _unwrapped(words: list[str]) -> tuple[str, list[str]] | None:
    """The wrapper that these words begin with, and the command that it runs."""
    for length in (2, 1):
        name = " ".join([_program(words[0]), *words[1:length]]) if len(words) > length else ""
        if name in programs.WRAPPERS:
            rest, valued = words[length:], programs.WRAPPERS[name]
            while rest and (rest[0].startswith("-") or re.fullmatch(r"[\d.]+[smh]?", rest[0])):
                rest = rest[1 + (rest[0] in valued) :]
            return (name, rest) if rest and words[:2] != ["command", "-v"] else None
        if name in programs.PROXIES and words[length] in programs.PROXIES[name]:
            return name, words[length:]
    return None


def _subcommands(program: str, words: list[str]) -> tuple[str, list[str]]:
    action, rest = program, []
    pending = words[::-1]
    while pending and programs.has_subcommands(action):
        word = pending.pop()
        if word.startswith("-"):
            rest += [word, pending.pop()] if word in programs.VALUED and pending else [word]
        elif _WORD.fullmatch(name := word.partition("@")[0]):
            action += f" {name}"
        else:
            rest.append(word)
            break
    return action, rest + pending[::-1]


def _program(word: str) -> str:
    name = word.rpartition("/")[2]
    if re.fullmatch(r"(\./)?\w+/\w+", word) and programs.weight(name) < programs.OWN_WORK:
        # A project's own `bin/test` is not the shell's.
        return word.removeprefix("./")
    versioned = _VERSIONED.fullmatch(name)
    return versioned[1] if versioned else {".": "source", "[": "test"}.get(name, name)


def _word(node: tree_sitter.Node) -> str:
    text = _text(node)
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _text(node: tree_sitter.Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


@lru_cache(maxsize=1024)
def is_shell(trigger: str) -> bool:
    return bool(_SHELL_TOOL.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", trigger)))


@cache
def _bash() -> tree_sitter.Language:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())
