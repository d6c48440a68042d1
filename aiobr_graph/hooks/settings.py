"""The hooks' entries in an agent's settings for a project."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from aiobr_graph.hooks import user_files
from aiobr_graph.hooks.agents import MODULE, Agent
from aiobr_graph.hooks.user_files import parsed, with_member, without_member
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.project import Project, shown


class Entry(NamedTuple):
    """One of our hooks, and its place in the settings."""

    event: str
    group: int
    place: int
    command: str


def settings_of(agent: Agent, project: Project) -> list["Settings"]:
    """The file for the agent's hooks in a project, then any other that may hold some."""
    top = project.main if agent.reads_the_main_checkout else project.checkout
    folders = [*project.folders()[:-1], top]
    if agent.team_settings and project.git:
        shared = (Settings(agent, folder, agent.team_settings) for folder in folders)
        return [Settings(agent, top, agent.settings), *shared]
    # A sub-folder may be set up for the agent by itself.
    folder = next((each for each in folders if (each / agent.settings).parent.is_dir()), top)
    return [Settings(agent, folder, name) for name in reversed(agent.files)]


class Settings:
    """One of an agent's settings files in a folder. Changes reach it at `save`."""

    def __init__(self, agent: Agent, folder: Path, name: str) -> None:
        self._agent, self.folder = agent, folder
        self.file = folder / name
        self._saved = user_files.read(self.file)
        self._text = self._saved if self._saved.strip("\ufeff \t\r\n") else "{}\n"
        try:
            top = parsed(self._text)
        except json.JSONDecodeError as error:
            raise self._fault(f":{error.lineno}:{error.colno}  is not JSON: {error.msg}") from None
        except RecursionError:
            raise self._fault("  is nested too deeply") from None
        if not isinstance(top, dict) or not isinstance(top.get("hooks", {}), dict):
            raise self._fault("  must be an object, and so must its `hooks`")
        for event in agent.events:
            if not isinstance(self._hooks.get(event, []), list):
                raise self._fault(f"  hooks.{event} must be a list")

    @property
    def switched_off(self) -> bool:
        top = parsed(self._text)
        config = top.get("hooksConfig")
        return top.get("disableAllHooks") is True or (
            isinstance(config, dict) and config.get("enabled") is False
        )

    def entries(self) -> list[Entry]:
        return [
            Entry(event, number, place, hook["command"])
            for event, groups in self._hooks.items()
            for number, group in _objects(groups)
            for place, hook in _objects(group.get("hooks"))
            if isinstance(hook.get("command"), str) and f"-m {MODULE} " in hook["command"]
        ]

    def install(self, command: str) -> list[str]:
        """Gives the events whose hook was added, or replaced as it had another command."""
        self._remove(keeping=command)
        present = {entry.event for entry in self.entries()}
        events = [event for event in self._agent.events if event not in present]
        if "hooks" not in parsed(self._text):
            self._text = with_member(self._text, [], "hooks", {})
        for event in events:
            hook = {"type": "command", "command": command, "timeout": self._agent.timeout(event)}
            if command.startswith("& ") and self._agent.name == "claude-code":
                # It would take Git Bash, where that is installed.
                hook["shell"] = "powershell"
            if event not in self._hooks:
                self._text = with_member(self._text, ["hooks"], event, [])
            self._text = with_member(self._text, ["hooks", event], None, {"hooks": [hook]})
        return events

    def uninstall(self) -> list[str]:
        """Gives the events that had a hook."""
        events = list(dict.fromkeys(entry.event for entry in self.entries()))
        self._remove(keeping=None)
        return events

    def save(self) -> None:
        """A file that holds nothing more goes, and so does its folder if that is then empty."""
        if self._text.strip() == "{}" and not self.file.is_symlink():
            self.file.unlink(missing_ok=True)
            with suppress(OSError):
                self.file.parent.rmdir()
        elif self._text != self._saved:
            user_files.write(self.file, self._text)

    def _remove(self, keeping: str | None) -> None:
        for event, group, place, command in reversed(self.entries()):
            if command != keeping:
                groups = self._hooks[event]
                # The largest part that holds nothing else.
                paths: list[tuple[int, list[str | int]]] = [
                    (len(groups[group]["hooks"]), ["hooks", event, group, "hooks", place]),
                    (len(groups), ["hooks", event, group]),
                    (len(self._hooks), ["hooks", event]),
                ]
                path = next((path for size, path in paths if size > 1), None)
                self._text = without_member(self._text, path or ["hooks"])

    @property
    def _hooks(self) -> dict[str, Any]:
        hooks: dict[str, Any] = parsed(self._text).get("hooks", {})
        return hooks

    def _fault(self, what: str) -> UnreadableError:
        return UnreadableError(f"{shown(self.file)}{what}. It was left as it is")


def _objects(items: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    listed = enumerate(items if isinstance(items, list) else ())
    return ((number, item) for number, item in listed if isinstance(item, dict))
