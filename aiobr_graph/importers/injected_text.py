"""Separating what a user typed from what the agent's harness put into the user's messages."""

import re

_TAGS = (
    "app-context",
    "bash-input",
    "bash-stderr",
    "bash-stdout",
    "codex_internal_context",
    "environment_context",
    "environment_details",
    "goal_context",
    "hook_prompt",
    "ide_diagnostics",
    "ide_opened_file",
    "ide_selection",
    "local-command-caveat",
    "local-command-stderr",
    "local-command-stdout",
    "permissions instructions",
    "recommended_plugins",
    "skill",
    "skills_instructions",
    "subagent_notification",
    "system-reminder",
    "task-notification",
    "turn_aborted",
    "user-prompt-submit-hook",
    "user_instructions",
    "user_shell_command",
)
# A block begins a line or follows another, so that a user who only mentions a tag keeps it.
_BLOCK = re.compile(rf"(?:^|(?<=>))<({'|'.join(_TAGS)})(?: [^<>\n]*)?>.*?(?:</\1>|\Z)", re.M | re.S)
_PROJECT_NOTES = re.compile(r"^# AGENTS\.md instructions.*?(?:</INSTRUCTIONS>|\Z)", re.M | re.S)
_INTERRUPTION = re.compile(r"^\[Request interrupted by user[ a-z]*\]$", re.M)
_IMAGE_FRAME = re.compile(r"<image(?: [^<>\n]*)?>\s*(\[image\])\s*</image>")
_COMMAND_PART = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-|\Z)", re.S)
_EDITOR_CONTEXT, _EDITOR_REQUEST = "# Context from my IDE setup", "## My request for Codex:"


def typed_by_user(text: str) -> str:
    """The text without reminders, environment notes and the output of local commands."""
    kept = _INTERRUPTION.sub("", _PROJECT_NOTES.sub("", _BLOCK.sub("", text)))
    kept = _IMAGE_FRAME.sub(r"\1", kept)
    if kept.lstrip().startswith(_EDITOR_CONTEXT) and _EDITOR_REQUEST in kept:
        kept = kept.partition(_EDITOR_REQUEST)[2]
    # Claude Code logs its own commands, such as /clear, name first, and prompts message first.
    if kept.lstrip().startswith("<command-name>") and "<command-message>" in kept:
        return ""
    if kept.lstrip().startswith(("<command-message>", "<command-name>")):
        kept = " ".join(_COMMAND_PART.findall(kept))
    return text if kept == text else kept.strip()
