"""How coding agents spell a call and its end. Their logs and their hooks must read alike."""

import re
from functools import lru_cache

_MCP_NAME = re.compile(r"mcp__(.+?)__(.+)", re.DOTALL)
_CODING_TOOL = re.compile(
    r"(read|write|view|create|(multi|notebook)?edit|replace)(file|manyfiles)?|(apply)?patch|grep|glob"
    r"|strreplace\w*|todo(read|write)|task(create|update|list|get|output|stop)?|updateplan|\w*planmode"
    r"|writestdin|skill|toolsearch|agent|askuserquestion|reportintent"
)
_UNTRUSTED = re.compile(r"\A<untrusted_context>\n(.*)\n</untrusted_context>\Z", re.S)
_TIMED_OUT = "Command was automatically cancelled because it exceeded the timeout"
_SHELL_START = re.compile(r"\A(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.S)
_SHELL_END = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (-?[0-9]{1,10}|\(none\)))?(?:\nSignal: (.*))?"
    r"(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\Z"
)


def trigger_named(name: str, server: str | None = None) -> str:
    """A tool's bare name, or `mcp://server/tool`."""
    if found := _MCP_NAME.fullmatch(name):
        return f"mcp://{found[1]}/{found[2]}"
    return f"mcp://{server}/{name}" if server else name


def shell_output(output: str, code: int) -> str:
    """What a command printed, under its exit code if it failed, alike for every agent."""
    return f"Exit code {code}\n{output}".rstrip() if code else output


def gemini_output(text: str, *, shell: bool) -> tuple[str, bool]:
    """What a tool gave, and whether a command failed. Gemini CLI calls any exit a success."""
    text = _UNTRUSTED.sub(r"\1", text)
    if not shell:
        return text, False
    if text.startswith(_TIMED_OUT):
        return text, True
    end = _SHELL_END.search(text, max(len(text) - 400, 0))
    assert end
    output = _SHELL_START.sub("", text[: end.start()])
    code = int(end[1]) if end[1] and end[1] != "(none)" else 0
    killed = end[2] not in (None, "(none)", "0")
    output = "" if output == "(empty)" else output
    if killed:
        output += f"\nSignal: {end[2]}"
    return shell_output(output, code), killed or code != 0


@lru_cache(maxsize=1024)
def is_coding_tool(trigger: str) -> bool:
    """Whether a tool only reads, searches or edits files, or keeps the agent's own notes."""
    name = trigger.rpartition("/")[2].replace("_", "").lower()
    return _CODING_TOOL.fullmatch(name) is not None
