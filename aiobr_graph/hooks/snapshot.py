"""What a hook needs of the ledger, as one file that is good until the ledger changes."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from aiobr_graph.hooks.state import State, put, stamp_of
from aiobr_graph.lazy import lazy_imports
from aiobr_graph.project import own_roots

with lazy_imports():
    from aiobr_graph.ledger import for_hooks

_LOCK_WAIT_SECONDS = 0.25
_FILE = "snapshot-2.json"


class Snapshot:
    """`folder` lies among the ledger's views, so an erasure deletes all that is kept in it."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._pointer = state.folder / "view"
        roots = own_roots(state.ledger)
        own = (file for root in roots for file in (root / "guards").glob("*.ttl"))
        files = (*state.ledger.glob("*.sqlite"), *state.ledger.glob("*-wal"), *sorted(own))
        self._stamp = [f"{file.name} {stamp}" for file in files if (stamp := stamp_of(file))]
        self.folder, held = self._stored() or self._made()
        self.guards: list[dict[str, Any]] = held["guards"]
        self.lessons: list[dict[str, Any]] = held["lessons"]
        self.redaction: dict[str, Any] = held["redaction"]

    @cached_property
    def ledger(self) -> for_hooks.Ledger:
        """Opened only for what the file cannot answer."""
        return for_hooks.open_briefly(self._state.ledger, _LOCK_WAIT_SECONDS)

    def close(self) -> None:
        if "ledger" in vars(self):
            self.ledger.close()

    def _stored(self) -> tuple[Path, dict[str, Any]] | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            folder = self._state.ledger / self._pointer.read_text("utf-8")
            held = json.loads((folder / _FILE).read_bytes())
            if held["stamp"] == self._stamp:
                return folder, held
        return None

    def _made(self) -> tuple[Path, dict[str, Any]]:
        held = for_hooks.handout(self.ledger) | {"stamp": self._stamp}
        folder = for_hooks.erasable_folder(self.ledger)
        # The disk may be full, or an erasure may have just taken the folder.
        with suppress(OSError):
            put(folder / _FILE, json.dumps(held))
            put(self._state.file("", "view"), str(folder.relative_to(self._state.ledger)))
        return folder, held
