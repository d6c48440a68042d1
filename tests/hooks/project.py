"""A project whose hooks are run as an agent runs them, and runs that teach a ledger."""

import json
import subprocess
import time
from pathlib import Path

import filelock

from aiobr_graph.hooks.agents import AGENTS
from aiobr_graph.hooks.settings import settings_of
from aiobr_graph.project import project_at

NO_PARENT = "mkdir: cannot create directory 'out/logs': No such file or directory"
NO_OPTION = "tar: invalid option -- 'C'"
WORDS = ["parser", "cache", "login", "export", "search", "upload", "billing", "theme"]


class Project:
    def __init__(self, folder, aiobr):
        self.folder, self.aiobr = folder, aiobr
        self.ledger = folder / ".aiobr"

    def install(self, agent):
        assert self.aiobr("hooks", "install", "--agent", agent).exit_code == 0
        settings = settings_of(AGENTS[agent], project_at(Path.cwd()))[0]
        self.agent, self.command = agent, settings.entries()[0].command
        return self

    def send(self, data):
        """Without the `exit 0`, which would hide an exit status."""
        command = self.command.removesuffix("; exit 0")
        done = subprocess.run(command, shell=True, input=data, capture_output=True, timeout=60)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout) if done.stdout else None

    def fire(self, event, session="s1", **fields):
        common = {"session_id": session, "cwd": str(self.folder), "transcript_path": None}
        return self.send(json.dumps(common | {"hook_event_name": event} | fields).encode())

    def told(self, event, **fields):
        reply = self.fire(event, **fields)
        if reply is None:
            return None
        assert list(reply) == ["hookSpecificOutput"]
        text = reply["hookSpecificOutput"].pop("additionalContext")
        assert reply["hookSpecificOutput"] == {"hookEventName": event}
        return text

    def status(self):
        shown = self.aiobr("hooks", "status", "--agent", self.agent, "--format", "json")
        return json.loads(shown.stdout)[0]

    def settle(self):
        """Wait for the learning that goes on behind the hooks."""
        deadline = time.monotonic() + 120
        while self.status()["waiting"]:
            assert time.monotonic() < deadline, self.status()
            time.sleep(0.3)
        for lock in ("next.lock", "work.lock"):
            with filelock.FileLock(self.ledger / "learner" / lock, timeout=120):
                pass


def teach(ledger, trigger, key="command"):
    """A fix for `mkdir`, and a Guard against `tar -C`."""
    for word in WORDS:
        with ledger.run(f"Pack the {word}", task=word) as run:

            def shell(command, error=None, run=run):
                failure = error and f"Exit code 1\n{error}"
                run.step(trigger, arguments={key: command}, error=failure)

            shell("ls")
            shell(f"mkdir {word}/logs", NO_PARENT)
            shell(f"mkdir -p {word}/logs")
            shell(f"tar -C {word} -cf a.tar .", NO_OPTION)
            shell(f"cd {word} && tar -cf a.tar .")
            for command in ("tar -tf a.tar", "git status", "git diff", "pwd", "mkdir tmp"):
                shell(command)
    ledger.evolve(fit=False)


def claude_log(file, session, *calls, cwd="/work"):
    """Each call is a command, its output, and whether it failed."""
    turns = [("user", "Make the folders")]
    for number, (command, output, failed) in enumerate(calls):
        use = {
            "type": "tool_use",
            "id": f"t{number}",
            "name": "Bash",
            "input": {"command": command},
        }
        end = {"type": "tool_result", "tool_use_id": f"t{number}", "content": output}
        turns += [("assistant", [use]), ("user", [end | {"is_error": failed}])]
    records = (
        {"type": role, "sessionId": session, "uuid": f"{session}-{n}", "cwd": str(cwd)}
        | {"message": {"role": role, "content": content}}
        for n, (role, content) in enumerate(turns)
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return str(file)
