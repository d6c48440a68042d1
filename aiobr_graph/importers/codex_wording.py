"""How Codex spells its scripts and its tools' outputs, also in logs converted from its own."""

import re
from typing import Any

from aiobr_graph.text.tool_calls import shell_output

SCRIPT_TOOL = "exec"

_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Script|Original token count|Total output lines)\b"
    r".*\n)+Output:\n*"
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?[0-9]{1,10})$", re.M)
_STRING = r"""("(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\[\s\S])*+`)"""
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.S)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_COMMAND_OR_PATCH = re.compile(
    rf"""\b(?:cmd|command)["']?\s*[:=]\s*(String\.raw)?{_STRING}"""
    rf"""|(?=["'`]\*\*\* Begin Patch){_STRING}"""
)


def split_header(output: Any) -> tuple[str, Any]:
    """The lines about time and exit that Codex puts before an output, and the output."""
    found = _HEADER.match(output) if isinstance(output, str) else None
    return (found[0], output[found.end() :]) if found else ("", output)


def exit_code_in(header: str) -> int | None:
    found = _EXIT_CODE.search(header)
    return int(found[1]) if found else None


def without_header(output: Any) -> tuple[Any, str | None]:
    """An output, and its status if its header tells one."""
    header, text = split_header(output)
    if (code := exit_code_in(header)) is not None:
        return shell_output(text, code), "error" if code else "ok"
    return text, "error" if header.startswith("Script failed") else None


def with_commands(arguments: Any) -> Any:
    """A script's arguments, and in `cmd` the commands and patches that it spells out."""
    script = arguments.get("input") if isinstance(arguments, dict) else arguments
    if not isinstance(script, str) or "tools." not in script:
        return arguments
    commands = [
        f"apply_patch <<'PATCH'\n{_value(patch).strip()}\nPATCH"
        if patch
        else command[1:-1]
        if is_raw
        else _value(command)
        for is_raw, command, patch in _COMMAND_OR_PATCH.findall(script)
    ]
    others = arguments if isinstance(arguments, dict) else {"input": script}
    return {"cmd": "\n".join(commands)} | others if commands else arguments


def _value(literal: str) -> str:
    """The text of a JavaScript string."""

    def unescaped(escape: re.Match[str]) -> str:
        sign = escape[1]
        return chr(int(sign[1:], 16)) if len(sign) > 1 else _ESCAPES.get(sign, sign)

    return _ESCAPE.sub(unescaped, literal[1:-1])
