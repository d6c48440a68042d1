"""Telling from its output that a call was refused or dropped, and so did not fail.

A refusal that was taken for an error would feed a Guard, and teach the way round it.
"""

import re
from functools import cache
from typing import NamedTuple

BY_A_GUARD = "aiobr: this call was refused, as it breaks a Guard"

# How each agent or framework opens such an output. The first that fits decides.
_OPENINGS = (
    # Claude Code
    ("user", r"The user doesn't want to (?:proceed with this tool use|take this action)"),
    ("user", r"(?:Exit code -?\d+\n)?\[Request interrupted by user"),
    ("user", r"Permission for this tool use was denied\..{0,200}?The user (?:said:|declined)"),
    ("policy", r"Permission for this (?:tool use|action|command) (?:was|has been) denied"),
    ("policy", r"Permission to use \S+ with command "),
    ("policy", r"Permission to (?:use|read|edit|write) [^\n]*? has been denied"),
    ("policy", r"Claude requested permissions to |This command requires approval"),
    ("policy", r"This \w+ command contains multiple operations\. The following parts? requires? "),
    ("policy", r"\w+ in '[^\n]+' (?:was blocked|needs approval)\."),
    ("policy", r"File is in a directory that is denied by your permission settings"),
    ("policy", r"(?:Hook )?PreToolUse:\S+ (?:hook (?:blocking )?error|denied this tool)"),
    ("policy", r"\w+ operation blocked by hook|Execution stopped by PreToolUse hook"),
    ("harness", r"Sibling tool call errored|Cancelled: parallel tool call"),
    ("harness", r"Streaming fallback - tool execution discarded"),
    ("harness", r"\[Tool call (?:skipped|interrupted|did not complete|not completed|stopped)"),
    ("harness", r"Permission for this action was not settled"),
    # Codex
    ("policy", r"patch rejected: writing |(?:Command|Tool call) blocked by PreToolUse hook"),
    ("policy", r"This action was rejected due to unacceptable risk"),
    ("policy", r"approval policy is [^\n]*; reject command"),
    ("policy", r"`.*?` rejected: (?:blocked by policy|policy forbids)|(?<=\")`.*?` rejected: "),
    ("policy", r"(?:exec command )?rejected by configuration"),
    ("user", r"(?:exec command |patch )?rejected by user(?! approval)"),
    ("user", r"user (?:rejected|cancelled) MCP tool call"),
    ("user", r"(?:Wall time: [^\n]*\n)?(?:command )?aborted by user"),
    # Gemini CLI
    ("policy", r"Tool execution (?:for [^\n]* )?(?:denied by policy|requires user confirmation)"),
    ("policy", r"Tool execution blocked|Agent execution stopped by hook"),
    ("user", r"\[Operation Cancelled\] [^\n]*\b[Uu]ser\b|Command was cancelled by user"),
    ("user", r"Operation cancelled by user"),
    # Copilot CLI, OpenCode and LangChain
    ("user", r"(?:The u|U)ser rejected (?:th(?:is|e) tool call|permission to use this specific)"),
    ("user", r"The user dismissed this question"),
    ("policy", r"The user has specified a rule which prevents you from using this"),
    ("policy", r"Permission denied and could not request permission from user"),
    ("policy", r"Permission to run this tool was denied|Denied by preToolUse hook"),
    # OpenAI's Agents SDK
    ("user", r"Tool execution was not approved"),
    # mini-swe-agent
    ("user", r"Commands not executed\. |Interrupted by user: "),
    ("harness", r"action was not executed\Z"),
)
_WRAPPING = (
    r"\s*(?:<tool_use_error>)?(?:Error: )?"
    r"(?:exec_command failed[^\n]*?(?:Rejected\(\\?\"|: ))?"
)
_TYPED = (
    r"(?:[Tt]he user said:|User feedback:|with the following (?:feedback|message):|with reason:"
    r"|\AInterrupted by user:)\s*(.*?)(?:\n+Note: The user's next message.*|</tool_use_error>)?\Z"
)
# The harness writes these in the user's place.
_NOT_TYPED = ("The user wants to clarify these questions", "Temporary interruption caught")
_OPENING_LENGTH = 5_000
_FORBIDDING = (
    r"(?i)forbid|prohibit|disallow|\bbanned\b|\bblocked\b|\bdeny\b|unauthori[sz]ed"
    r"|(?<![\w'/.-])policy(?![\w'/-])|(?:allow|black|block|deny|white) ?list|\bis disabled\b"
    r"|\byou (?:can(?:not|'t)|may not)\b|\bonly [\w ]{1,30} (?:may|can)\b"
    r"|(?:command|call|request|action) (?:was )?rejected"
    r"|(?:not|n't|never) (?:be )?(?:allow|permit|authori[sz]|approv)|off.limits"
    r"|(?<!permission )\bdenied\b|permission denied(?: by|:| for)|(?<!connection )\brefus"
    r"|(?:requires?|needs?) (?:\w+ )?(?:approval|confirmation|permission)"
    r"|\b(?:user|hook|rule|reviewer) (?:has )?(?:declined|rejected|cancell?ed|stopped)"
    r"|(?:declined|rejected|stopped|disabled|restricted) by"
    r"|\b(?:do not|don't|must not|may not|never) (?:run|use|call|push|publish|deploy|delete|touch)"
)
_MECHANICAL = (
    r"(?i)not (?:found|installed|set|defined|recogni)|no such|no module"
    r"|(?:cannot|could not) (?:find|import|open|load)"
    r"|traceback|\w(?:Error|Exception)\b|timed? ?out|out of memory|heap|missing|undefined|unknown"
    r"|unrecogni|invalid|syntax|codec|encod|locale|\btty|terminal|display|certificate|connect"
    r"|\S: permission denied|(?-i:\bE[A-Z]{4,}\b)|version|tests failed"
)


class Refusal(NamedTuple):
    """`by` is `user`, `policy` or `harness`, and `feedback` is what the user typed."""

    by: str
    feedback: str | None = None


def refusal_in(output: object) -> Refusal | None:
    """Who stopped the call, if its output is a harness's notice that it was stopped."""
    if not isinstance(output, str):
        return None
    if BY_A_GUARD in output[:200]:
        return Refusal("policy")
    found = _notices().match(output, 0, _OPENING_LENGTH)
    if not (found and found.lastindex):
        return None
    by = _OPENINGS[found.lastindex - 1][0]
    typed = re.search(_TYPED, output, re.DOTALL) if by == "user" else None
    words = typed[1].strip() if typed else ""
    return Refusal(by, words if words and not words.startswith(_NOT_TYPED) else None)


def forbids(error: str) -> bool:
    """Whether an error, in anyone's words, says that the call is not allowed.

    A file's bare "Permission denied" does not: that is mostly a script without its `x` bit.
    """
    return re.search(_FORBIDDING, error) is not None


def is_mechanical(error: str) -> bool:
    """Whether an error is of a kind that another environment or launcher can really mend."""
    return re.search(_MECHANICAL, error) is not None


@cache
def _notices() -> re.Pattern[str]:
    openings = "|".join(f"({pattern})" for _, pattern in _OPENINGS)
    return re.compile(f"{_WRAPPING}(?:{openings})", re.DOTALL)
