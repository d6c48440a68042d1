"""What differs between coding agents: their settings, their events, and the replies they take."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.project import Project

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


class Agent(NamedTuple):
    """`events` gives the moment that each stands for, and `format` is that of its logs.

    An agent that has `team_settings` keeps one person's `settings` apart from those, which
    matters in a repository.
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
        """Whether, in a worktree, it takes its hooks from there."""
        return self.name != "gemini"

    def run_id(self, session: str) -> str:
        """The id that the reader of its logs gives a session's run."""
        return f"{self.format}:{session}"

    def timeout(self, event: str) -> int:
        """In the agent's own unit. Codex allows no more than 3 s at the end of a session."""
        seconds = _LAST_TIMEOUT_SECONDS if self.events[event] == "end" else TIMEOUT_SECONDS
        return seconds * 1000 if self.name == "gemini" else seconds

    def context(self, event: str, text: str) -> dict[str, Any]:
        """It holds no decision: to allow a call would skip the user's own permission prompt."""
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
