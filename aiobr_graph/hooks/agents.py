"""What differs between coding agents: their settings, their events, and what they send and take."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.advice.adviser import Fields
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.project import Project
from aiobr_graph.text.refusals import refusal_in
from aiobr_graph.text.tool_calls import gemini_output, shell_output, trigger_named

MODULE = "aiobr_graph.hooks"
TIMEOUT_SECONDS = 10
_LAST_TIMEOUT_SECONDS = 3
_SHARED_EVENTS = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "Stop": "pause",
    "SubagentStop": "pause",
    "SessionEnd": "end",
}

Payload = dict[str, Any]

_RESULT_LENGTH = 100_000
_ROLLOUT_TAIL = 2 * 2**20


class Agent(NamedTuple):
    """`events` maps the agent's names for its events to ours. `format` is that of its logs.

    Where there are `team_settings`, which are committed, `settings` is one person's own file.
    """

    name: str
    title: str
    settings: str
    format: str
    events: dict[str, str]
    trust: str
    team_settings: str | None = None

    @property
    def hears_before_a_call(self) -> bool:
        return self.name != "gemini"

    @property
    def files(self) -> list[str]:
        return [self.settings, *filter(None, [self.team_settings])]

    @property
    def reads_the_main_checkout(self) -> bool:
        """Whether a session in a git worktree takes its hooks from the main checkout."""
        return self.name != "gemini"

    def run_id(self, session: str) -> str:
        """The id that the reader of its logs gives a session's run."""
        return f"{self.format}:{session}"

    def timeout(self, event: str) -> int:
        """In the agent's own unit. Codex allows no more than 3 s at the end of a session."""
        seconds = _LAST_TIMEOUT_SECONDS if self.events[event] == "end" else TIMEOUT_SECONDS
        return seconds * 1000 if self.name == "gemini" else seconds

    def context(self, event: str, text: str) -> dict[str, Any]:
        """A reply with no decision: to allow a call would skip the user's own permission prompt."""
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}

    def refusal(self, event: str, text: str) -> dict[str, Any]:
        if self.name == "gemini":
            return {"decision": "deny", "reason": text}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": text}
        return {"hookSpecificOutput": {"hookEventName": event, **denial}}


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            "claude-code",
            "Claude Code",
            ".claude/settings.local.json",
            "claude-code",
            _SHARED_EVENTS | {"PostToolUseFailure": "after"},
            "Start a new session here, and trust the folder if Claude Code asks.",
            ".claude/settings.json",
        ),
        Agent(
            "codex",
            "Codex",
            ".codex/hooks.json",
            "codex",
            _SHARED_EVENTS,
            "Start Codex here, trust the folder, then trust these hooks with /hooks. Until then it "
            "skips them without a word.",
        ),
        Agent(
            "gemini",
            "Gemini CLI",
            ".gemini/settings.json",
            "gemini-cli",
            {
                "SessionStart": "start",
                "BeforeAgent": "prompt",
                "BeforeTool": "before",
                "AfterTool": "after",
                "AfterAgent": "pause",
                "SessionEnd": "end",
            },
            "Start Gemini CLI in the folder that holds .gemini, and trust it. In any other it runs "
            "none of these hooks.",
        ),
    )
}


def ledger_for(agent: Agent, project: Project) -> Path | None:
    """A ledger among a project's files counts only beside the settings that have our hooks."""
    for ledger in project.ledgers():
        if ledger.parent == project.git:
            return ledger
        for name in agent.files:
            with suppress(OSError):
                if MODULE.encode() in (ledger.parent / name).read_bytes():
                    return ledger
    return None


def call_in(agent: str, payload: Payload) -> Fields:
    """The trigger and the arguments of a hook's call, as the agent's log will give them."""
    return _call(agent, payload, _rollout_items(payload) if agent == "codex" else [])


def step_in(agent: str, payload: Payload) -> Fields:
    """The call with how it ended. The status is `unknown` where the agent does not tell."""
    items = _rollout_items(payload) if agent == "codex" else []
    call, response = _call(agent, payload, items), payload.get("tool_response")
    output, status = _text(response), "error" if _member(response, "isError") else "ok"
    if payload.get("error") is not None:
        output = _text(payload["error"])
        status = "cancelled" if payload.get("is_interrupt") else "error"
    elif agent == "gemini" and isinstance(response, dict):
        error = _member(response, "error", "message") or response.get("error")
        shell = call["trigger"] == "run_shell_command" and not error
        output, exited = gemini_output(_text(error or response.get("llmContent")), shell=shell)
        status = "error" if error or exited else "ok"
    elif agent == "codex" and payload["tool_name"] == "Bash":
        code = next((c for item in items if type(c := item.get("exit_code")) is int), None)
        output = shell_output(output, code or 0)
        status = "unknown" if code is None else "error" if code else "ok"
    if status != "ok" and refusal_in(output):
        status = "cancelled"
    return {"status": status, **call, "error" if status == "error" else "result": _ends(output)}


def _call(agent: str, payload: Payload, items: list[dict[str, Any]]) -> Fields:
    name, arguments = payload.get("tool_name"), payload.get("tool_input")
    if not name or not isinstance(name, str):
        raise UnreadableError("the input names no tool")
    server, tool = (_member(payload, "mcp_context", key) for key in ("server_name", "tool_name"))
    if server and tool:
        return {"trigger": trigger_named(str(tool), str(server)), "arguments": arguments}
    if agent == "codex" and name in ("Bash", "apply_patch"):
        # Hooks are given Claude Code's spelling, and Guards are learned from the rollout's.
        command = _member(arguments, "command")
        name, arguments = ("exec_command", {"cmd": command}) if name == "Bash" else (name, command)
        for item in items:
            if item.get("type") == "function_call" and item.get("name") != "write_stdin":
                with suppress(KeyError, TypeError, ValueError):
                    name, arguments = str(item["name"]), json.loads(item["arguments"])
    return {"trigger": trigger_named(name), "arguments": arguments}


def _rollout_items(payload: Payload) -> list[dict[str, Any]]:
    """What the end of Codex's rollout says of this call. Only there is its exit code."""
    call, path = payload.get("tool_use_id"), payload.get("transcript_path")
    if not (call and isinstance(call, str) and isinstance(path, str)):
        return []
    lines, items = [], []
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            with Path(path).open("rb") as rollout:
                rollout.seek(max(0, rollout.seek(0, os.SEEK_END) - _ROLLOUT_TAIL))
                lines = [line for line in rollout if call.encode() in line]
    for line in lines:
        with suppress(ValueError):
            event = _member(json.loads(line), "payload")
            item = _member(event, "item") or event
            if call in (_member(item, "call_id"), _member(item, "id")):
                items.append(item)
    return items


def _member(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _text(response: Any) -> str:
    """What the model was shown, near enough: the text of content parts, or else every string."""
    if isinstance(response, dict):
        if isinstance(response.get("text"), str):
            return _text(response["text"])
        parts = response.get("content")
        return _text(parts if isinstance(parts, list) else list(response.values()))
    if isinstance(response, list):
        return "\n".join(filter(None, map(_text, response)))
    return response if isinstance(response, str) else ""


def _ends(text: str) -> str:
    """The start and end of a long text. Lines stay whole, or redaction could miss a cut secret."""
    if len(text) <= _RESULT_LENGTH:
        return text
    head, tail = text[: _RESULT_LENGTH * 4 // 5], text[-_RESULT_LENGTH // 5 :]
    return "\n".join([head.rpartition("\n")[0], tail.partition("\n")[2]])
