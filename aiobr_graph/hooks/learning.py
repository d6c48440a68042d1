"""Recording sessions and learning from them, in a process that no agent waits for."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiobr_graph.advice.adviser import HookAdviser
from aiobr_graph.advice.cache import stamp_of
from aiobr_graph.hooks.agents import Agent
from aiobr_graph.hooks.state import State, is_old, key_of, put
from aiobr_graph.model.errors import AiobrError, LedgerError

if TYPE_CHECKING:
    from aiobr_graph.ledger import Ledger

TOPIC = "learning"
_LOCK_WAIT_SECONDS = 60
_PIECE = 50


def watch(state: State, agent: Agent, log: str, session: str) -> Path:
    """Note a session's log. It is read again whenever it has grown, even if the agent crashed."""
    log = str(Path(log).expanduser().absolute())
    entry = state.file("logs", key_of(log))
    if not entry.exists():
        noted = json.dumps({"log": log, "format": agent.format, "run": agent.run_id(session)})
        try:
            put(entry, noted)
        except OSError:
            # A full disk still takes empty files, so their names hold the note.
            for at in range(0, len(noted), _PIECE):
                entry.with_name(
                    f".{entry.name}-{at:05}-{noted[at : at + _PIECE].encode().hex()}"
                ).touch()
    return entry


def waiting(state: State, *, but: Collection[Path] = ()) -> dict[Path, dict[str, Any]]:
    """The logs that have changed since they were read, each with its present `stamp`."""
    found = {}
    for entry, noted in _watched(state).items():
        stamp = stamp_of(Path(noted["log"])) if os.path.isfile(noted["log"]) else None  # noqa: PTH113
        if stamp and stamp != noted.get("stamp") and entry not in but:
            found[entry] = noted | {"stamp": stamp}
    return found


def sessions(state: State, agent: Agent) -> set[str]:
    """The ids of the runs of the agent's recent sessions."""
    watched = _watched(state).values()
    return {each["run"] for each in watched if "run" in each and each["format"] == agent.format}


def _watched(state: State) -> dict[Path, dict[str, Any]]:
    """Oldest first: a session is older than its sub-agents and its forks, which refer to it."""
    notes: dict[Path, bytes] = {}
    times: dict[Path, int] = {}
    for entry in state.files("logs"):
        # One note that has just gone, or cannot be read, must not hide the others.
        with suppress(OSError):
            times[entry], notes[entry] = entry.stat().st_mtime_ns, entry.read_bytes()
    notes = {entry: notes[entry] for entry in sorted(notes, key=times.__getitem__)}
    whole = set(notes)
    for piece in _pieces(state, "*"):
        name, _, spelt = piece.name[1:].split("-")
        if (entry := piece.with_name(name)) not in whole:
            notes[entry] = notes.get(entry, b"") + bytes.fromhex(spelt)
    found = {}
    for entry, note in notes.items():
        with suppress(ValueError, TypeError):
            if {"log", "format"} <= set(noted := json.loads(note)):
                found[entry] = noted
    return found


def _pieces(state: State, name: str) -> list[Path]:
    return sorted((state.folder / "logs").glob(f".{name}-*-*"))


def refusals(folder: Path) -> list[str]:
    """Why logs could not be read. That may quote a run, so it is kept in the erasable folder."""
    return [file.read_text("utf-8", "replace") for file in sorted(folder.glob("*.refused"))]


def start(state: State) -> None:
    import subprocess

    # With the hook's own streams or process group, the agent would wait for it or kill it.
    subprocess.Popen(
        [sys.executable, "-P", "-m", "aiobr_graph.hooks.learning", state.ledger],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=state.ledger.anchor,
        start_new_session=True,
    )


def learn(state: State) -> None:
    """One process works and one waits its turn, which covers whatever a third would do."""
    import filelock

    from aiobr_graph.ledger import Ledger

    turn, work = (filelock.FileLock(state.file("", name)) for name in ("next.lock", "work.lock"))
    try:
        turn.acquire(blocking=False)
    except filelock.Timeout:
        return
    with work:
        turn.release()
        try:
            with Ledger.open_briefly(state.ledger, _LOCK_WAIT_SECONDS) as ledger:
                _learn(state, ledger)
            with closing(HookAdviser(state.ledger, _LOCK_WAIT_SECONDS)) as adviser:
                _tidy(state, adviser.folder)
            state.clear_trouble(TOPIC)
        except Exception as error:
            state.note_trouble(TOPIC, error)


def _learn(state: State, ledger: Ledger) -> None:

    _record(state, ledger)
    ledger.catch_up()
    # An agent may write the end of its log after its last hook.
    time.sleep(0.2)
    if _record(state, ledger):
        ledger.catch_up()


def _record(state: State, ledger: Ledger) -> bool:
    from aiobr_graph.redaction import secrets

    logs = waiting(state)
    for entry in logs:
        refused = ledger.adviser.stored().folder / f"{entry.name}.refused"
        try:
            ledger.import_files(logs[entry]["log"], format=logs[entry]["format"])
            refused.unlink(missing_ok=True)
        except LedgerError:
            raise
        except AiobrError as error:
            settings = ledger.config()
            redactor = secrets.Redactor(settings.redact_patterns, enabled=settings.redact)
            put(refused, redactor.text(str(error)))
        put(entry, json.dumps(logs[entry]))
        for piece in _pieces(state, entry.name):
            piece.unlink(missing_ok=True)
    return bool(logs)


def _tidy(state: State, folder: Path) -> None:
    import shutil

    for file in filter(
        is_old, [*state.files("logs"), *_pieces(state, "*"), *state.files("trouble")]
    ):
        file.unlink(missing_ok=True)
    for file in filter(is_old, folder.glob("*.refused")):
        file.unlink(missing_ok=True)
    for session in folder.glob("hooks/*"):
        if all(map(is_old, [session, *session.iterdir()])):
            shutil.rmtree(session, ignore_errors=True)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    learn(State(Path(sys.argv[1])))
