"""`python -m aiobr_graph.hooks AGENT [--ledger FOLDER]`: the command that agents' settings name.

It always exits 0, since 2 would block the agent's call, and prints nothing but its reply.
"""

import gc
import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

# The process is over before there is garbage worth the search.
gc.disable()

from aiobr_graph.hooks.agents import AGENTS, TIMEOUT_SECONDS, Agent, ledger_for  # noqa: E402
from aiobr_graph.hooks.events import BEHIND, catch_up, respond  # noqa: E402
from aiobr_graph.model.errors import UnreadableError  # noqa: E402
from aiobr_graph.project import project_at  # noqa: E402
from aiobr_graph.state_folder import State  # noqa: E402

_PATIENCE_SECONDS = TIMEOUT_SECONDS - 2
_LONGEST_INPUT = 32 * 2**20


class _Process:
    def __init__(self, words: list[str]) -> None:
        self._agent: Agent = AGENTS[words[0]]
        self._ledger = words[2] if words[1:2] == ["--ledger"] else None
        self._is_behind = words[3:] == [BEHIND]
        self._cwd: object = None
        self._topic = "input"

    def run(self) -> None:
        if hasattr(signal, "alarm") and not self._is_behind:
            late = TimeoutError(f"a hook gave up after {_PATIENCE_SECONDS} seconds")
            signal.signal(signal.SIGALRM, lambda *_: self._give_up(late))
            signal.alarm(_PATIENCE_SECONDS)
        try:
            self._answer()
        except Exception as error:
            self._give_up(error)

    def _answer(self) -> None:
        data = sys.stdin.buffer.read(_LONGEST_INPUT)
        try:
            payload = json.loads(data.decode("utf-8-sig", "replace"))
            self._cwd, event = payload.get("cwd"), payload.get("hook_event_name")
        except (ValueError, RecursionError, AttributeError):
            raise UnreadableError("the input is no JSON object of at most 32 MB") from None
        self._topic = event if event in list(self._agent.events) else self._topic
        state = self._state()
        answer = catch_up if self._is_behind else respond
        if state and (reply := answer(self._agent, payload, state)):
            print(json.dumps(reply), flush=True)

    def _state(self) -> State | None:
        """The agent may have moved to a folder within the project, or out of it."""
        if self._ledger:
            return State(Path(self._ledger)) if Path(self._ledger).is_dir() else None
        named = os.environ.get("CLAUDE_PROJECT_DIR") if self._agent.name == "claude-code" else None
        for start in (named, self._cwd, "."):
            with suppress(OSError, ValueError, RuntimeError):
                if isinstance(start, str) and (
                    found := ledger_for(self._agent, project_at(Path(start)))
                ):
                    return State(found)
        return None

    def _give_up(self, error: Exception) -> NoReturn:
        try:
            if state := self._state():
                state.note_trouble(f"{self._agent.name} {self._topic}", error)
        finally:
            os._exit(0)


if __name__ == "__main__":
    try:
        _Process(sys.argv[1:]).run()
    finally:
        os._exit(0)
