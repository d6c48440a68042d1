"""Opening a ledger, and what it says about itself."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.parts import Parts, lasting_part, part
from aiobr_graph.model.errors import LedgerError, UsageError
from aiobr_graph.project import default_ledger, located
from aiobr_graph.store.journal.transactions import Journal

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.store import artifacts, catalogue, configuration, erasure, own_files, scopes
    from aiobr_graph.store.journal import upgrading, verification
    from aiobr_graph.store.sandbox import pool
    from aiobr_graph.store.views import checkpoints, oxigraph


class Core:
    """Holds the journal, and the other parts once they are first needed."""

    def __init__(self, journal: Journal, location: str, embedder: str | None) -> None:
        self._journal = journal
        self._location = location
        self._embedder = embedder
        self._parts = Parts()

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        create: bool = True,
        embedder: str | None = None,
    ) -> Self:
        """Open the ledger in a folder, or at a `postgresql://` URL.

        `path` defaults to `AIOBR_LEDGER`, else to the project's ledger, as for a command. The
        ledger is safe to share between threads, and any number of processes may open it.
        `embedder` names an embedding model for `recall`, in place of the ledger's setting.
        """
        path = default_ledger() if path is None else path
        path = located(path) if isinstance(path, str) else Path(located(os.fspath(path)))
        journal = Journal.open(path, create=create)
        remote = isinstance(path, str) and "://" in path
        ledger = cls(journal, str(path if remote else journal.database.folder), embedder)
        # A ledger that is damaged or cannot be written must still open, for `verify` and to read.
        with suppress(LedgerError):
            head = journal.head()
            if head.scrubbed < head.erased:
                erasure.scrub(journal)
        return ledger

    def close(self) -> None:
        """Release the files and processes. Everything acknowledged is already durable."""
        self._parts.release(closing=True)
        self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Ledger {self._journal.database.location}>"

    @part
    def _view(self) -> oxigraph.View:
        return oxigraph.View(self._journal)

    @lasting_part
    def _sandbox(self) -> pool.Sandbox:
        return pool.Sandbox(self._location)

    def _resolve(self, name: Any) -> str:
        """The IRI for an IRI, a prefixed name, a short id, or anything that has one as `id`."""
        return catalogue.resolve(self._journal, str(getattr(name, "id", name)))

    def _version(self, as_of: int | None) -> int | None:
        if as_of is not None and not (type(as_of) is int and 0 <= as_of <= self.world_version):
            raise UsageError(
                f"as of {as_of!r}: a version is a whole number from 0 to the present, "
                f"{self.world_version}"
            )
        return as_of

    @property
    def world_version(self) -> int:
        """The world clock."""
        return self._journal.head().clock

    def world(self, *, bump: int = 0) -> api.World:
        """The clock and the counts. `bump` first moves the clock on, so that memories age."""
        if type(bump) is not int or bump < 0:
            raise UsageError(f"bump is {bump!r}; the clock only moves on, by a whole number")
        if bump:
            self._journal.write(
                lambda tx: tx.append(
                    "bump", tx.head().base, tx.graph("ledger"), clock=tx.clock + bump
                )
            )
        return catalogue.count_world(self._journal)

    def config(self, **changes: Any) -> api.Settings:
        """The ledger's settings, after making these changes. None restores a default."""
        if changes:
            self._journal.write(lambda transaction: configuration.configure(transaction, changes))
        return self._journal.settings()

    def files(self) -> dict[str, bytes]:
        """Your own rules, Guards and claims, by names such as `guards/limits.ttl`."""
        return own_files.read_files(self._journal)

    def put_file(self, name: str, data: str | bytes) -> None:
        """Add or replace `rules/NAME.rq`, `guards/NAME.ttl` or `claims/NAME.rq`.

        In a folder, that is the file of this name. In PostgreSQL it reaches every host.
        """
        own_files.put_file(self._journal, name, data.encode() if isinstance(data, str) else data)

    def remove_file(self, name: str) -> None:
        """Take one of `files` out of the ledger."""
        own_files.remove_file(self._journal, name)

    def artifact(self, hash: str) -> str:
        """The whole of a large result, by its IRI, its hash, or the start of its hash."""
        return artifacts.read_artifact(self._journal, hash).decode("utf-8", "replace")

    def upgrade(self) -> bool:
        """Bring the ledger to the present format, and compress it. False if nothing changed.

        Any write raises the format too. Earlier releases then refuse the ledger, so stop their
        processes first. Its hashes stay the same.
        """
        changed = upgrading.upgrade(self._journal)
        if changed:
            self._journal.database.scrub()
        return changed

    def verify(self, *, head: str | None = None, rebuild: bool = False) -> api.Verification:
        """Check that no entry was changed, removed or moved.

        `head` is a head hash noted earlier, which a cut tail would have lost. `rebuild` first
        makes the index tables anew from the entries, and deletes the views.
        """
        if rebuild:
            verification.rebuild_index(self._journal)
            self._parts.release()
            # A journal too damaged to name its views is reported below.
            with suppress(LedgerError):
                checkpoints.sweep(self._journal, everything=True)
        with self._journal.snapshot() as reader:
            return verification.verify(reader, head)


def reach_of(ledger: Core, scope: str | None) -> scopes.Reach:
    """What a reader in this scope may see of the runs, and of what was learned from them."""
    return scopes.Reach(ledger._journal, scope)
