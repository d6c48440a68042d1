"""The background learner: a process of low priority that imports logs and runs the rules.

Hooks and MCP servers note in files what is to be done, and start a learner that nobody waits for.
Each learner does all that is noted, so work that one of them leaves undone falls to the next.
Hooks load this module, so it imports little at first.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from aiobr_graph.advice.adviser import HookAdviser
from aiobr_graph.advice.cache import stamp_of
from aiobr_graph.collector import collect_seldom
from aiobr_graph.model.errors import AiobrError, LedgerError
from aiobr_graph.state_folder import State, is_old, key_of, put, state_folder

if TYPE_CHECKING:
    from subprocess import Popen

    from aiobr_graph.ledger import Ledger

TOPIC = "learning"
_LOCK_WAIT_SECONDS = 60
_LAG_SECONDS = 0.5
_PIECE_LENGTH = 50
# A learner renames the first file to the second, and deletes that once `evolve` has succeeded.
_EVOLVE_OWED, _EVOLVE_BEGUN = "evolve-owed", "evolve-begun"
# The first says that the rules lag behind the logs, and the second that they must.
_PUT_OFF, _DUE = "rules-put-off", "rules-due"


def watch(state: State, log: str, format: str, run: str) -> Path:
    """Note a session's log. It is read again whenever it has grown, even if the agent crashed."""
    log = str(Path(log).expanduser().absolute())
    entry = state.file("logs", key_of(log))
    if not entry.exists():
        noted = json.dumps({"log": log, "format": format, "run": run})
        try:
            put(entry, noted)
        except OSError:
            # A full disk still takes empty files, so their names hold the note.
            for at in range(0, len(noted), _PIECE_LENGTH):
                piece = noted[at : at + _PIECE_LENGTH].encode().hex()
                entry.with_name(f".{entry.name}-{at:05}-{piece}").touch()
    return entry


def waiting(state: State, *, but: Collection[Path] = ()) -> dict[Path, dict[str, Any]]:
    """The logs that have changed since they were read, each with its present `stamp`."""
    found = {}
    for entry, noted in _watched(state).items():
        stamp = stamp_of(Path(noted["log"])) if os.path.isfile(noted["log"]) else None  # noqa: PTH113
        if stamp and stamp != noted.get("stamp") and entry not in but:
            found[entry] = noted | {"stamp": stamp}
    return found


def has_work(state: State, *, but: Collection[Path]) -> bool:
    return (state.folder / _PUT_OFF).exists() or bool(waiting(state, but=but))


def start_for_hooks(state: State, *, thorough: bool) -> None:
    """Unless it is `thorough`, it may put off learning from a few steps in a large ledger."""
    if thorough:
        with suppress(OSError):
            (state.folder / _DUE).touch()
    start(str(state.ledger))


def sessions(state: State, format: str) -> set[str]:
    """The ids of the runs of the recent sessions whose logs have this format."""
    watched = _watched(state).values()
    return {each["run"] for each in watched if "run" in each and each["format"] == format}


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


def start(location: str, stderr: IO[bytes] | None = None) -> Popen[bytes]:
    from aiobr_graph.processes import start_module

    folder = None if "://" in location else Path(location).expanduser().absolute()
    return start_module(
        "aiobr_graph.learner",
        # The location may hold a password, which a command line would show to every user.
        env={"AIOBR_LEDGER": str(folder or location)},
        cwd=folder.anchor if folder else None,
        # In its starter's process group, an agent would kill it.
        start_new_session=True,
        **({"stderr": stderr} if stderr else {}),
    )


class Scheduler:
    """Has a server's `evolve` run by learners, and gives their complaints to `report`.

    After each it rests for as long as that one took, so that they take half a core at most.
    """

    def __init__(self, location: str, report: Callable[[str], None]) -> None:
        self._location, self._report = location, report
        self._folder = state_folder(location, "learner")
        self._wanted = _is_evolve_owed(self._folder)
        self._running: tuple[Popen[bytes], IO[bytes]] | None = None
        self._started_at = self._rest_until = 0.0

    def want_evolve(self) -> None:
        self._wanted = True

    def tick(self) -> None:
        import tempfile

        self._collect()
        if self._wanted and not self._running and time.monotonic() >= self._rest_until:
            self._wanted, self._started_at = False, time.monotonic()
            self._note_owed()
            try:
                # A learner may outlive the server, and so cannot write to a pipe of the server's.
                stderr = tempfile.TemporaryFile()  # noqa: SIM115
                self._running = start(self._location, stderr), stderr
            except OSError as error:
                self._report(f"evolve could not be started: {error}")

    def close(self) -> None:
        """A learner that is at work goes on. An `evolve` that has not begun is left to the next."""
        self._collect()
        if self._running:
            self._running[1].close()
        if self._wanted:
            self._note_owed()

    def _note_owed(self) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents="://" in self._location, exist_ok=True)
            (self._folder / _EVOLVE_OWED).touch()

    def _collect(self) -> None:
        if self._running and self._running[0].poll() is not None:
            with self._running[1] as stderr:
                stderr.seek(0)
                for line in stderr.read().decode("utf-8", "replace").splitlines():
                    self._report(line)
            now = time.monotonic()
            self._running, self._rest_until = None, now + (now - self._started_at)


def _is_evolve_owed(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in (_EVOLVE_OWED, _EVOLVE_BEGUN))  # noqa: PTH110


def _learn(location: str) -> None:
    """One learner works and one waits its turn, which covers whatever a third would do."""
    import filelock

    folder, is_remote = state_folder(location, "learner"), "://" in location
    with ExitStack() as held:
        try:
            # A ledger that was deleted stays so.
            folder.mkdir(parents=is_remote, exist_ok=True)
            with filelock.FileLock(folder / "next.lock", blocking=False):
                held.enter_context(filelock.FileLock(folder / "work.lock"))
            is_owed = _is_evolve_owed(folder)
        except filelock.Timeout:
            return
        except OSError as error:
            print(f"the learner cannot keep its notes: {error}", file=sys.stderr)
            # A PostgreSQL ledger works without a cache, and only a server starts its learner.
            is_owed = is_remote
        if is_owed:
            _evolve(location, folder)
        if not is_remote and (state := State(Path(location))).folder.is_dir():
            _learn_from_logs(state)


def _evolve(location: str, folder: Path) -> None:
    """Troubles go to stderr, for the server that started this learner."""
    from aiobr_graph.ledger import Ledger

    with suppress(OSError):
        (folder / _EVOLVE_OWED).replace(folder / _EVOLVE_BEGUN)
    try:
        with Ledger.open(location, create=False) as ledger:
            for problem in ledger.evolve().problems:
                print(ascii(problem), file=sys.stderr)
    except Exception as error:
        cause = str(error) if isinstance(error, AiobrError) else repr(error)
        print(f"evolve failed: {cause}", file=sys.stderr)
    else:
        with suppress(OSError):
            (folder / _EVOLVE_BEGUN).unlink()


def _learn_from_logs(state: State) -> None:
    """Troubles go to a file, for `aiobr hooks status`."""
    began = time.monotonic()
    from aiobr_graph.ledger import Ledger

    try:
        with Ledger.open_briefly(state.ledger, _LOCK_WAIT_SECONDS) as ledger:
            is_due = (state.folder / _DUE).exists()
            (state.folder / _DUE).unlink(missing_ok=True)
            _import_logs(state, ledger)
            # An agent may write the end of its log after its last hook.
            time.sleep(max(began + _LAG_SECONDS - time.monotonic(), 0))
            _import_logs(state, ledger)
            (state.folder / _PUT_OFF).touch()
            if is_due or ledger.is_worth_learning():
                ledger.catch_up()
                (state.folder / _PUT_OFF).unlink()
            ledger.brief()  # The next session's hook then finds it kept.
        with closing(HookAdviser(state.ledger, _LOCK_WAIT_SECONDS)) as adviser:
            _delete_old_notes(state, adviser.folder)
        state.clear_trouble(TOPIC)
    except Exception as error:
        state.note_trouble(TOPIC, error)


def _import_logs(state: State, ledger: Ledger) -> None:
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


def _delete_old_notes(state: State, folder: Path) -> None:
    import shutil

    notes = [*state.files("logs"), *_pieces(state, "*"), *state.files("trouble")]
    for file in filter(is_old, [*notes, *folder.glob("*.refused")]):
        file.unlink(missing_ok=True)
    for session in folder.glob("hooks/*"):
        if all(map(is_old, [session, *session.iterdir()])):
            shutil.rmtree(session, ignore_errors=True)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)
    collect_seldom()
    _learn(os.environ["AIOBR_LEDGER"])
