"""A live run's counterpart in the ledger. Only the backlog's thread writes through it."""

import logging
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from aiobr_graph.adapters.error_isolation import described, log
from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import LedgerUnavailableError, NotFoundError
from aiobr_graph.model.runs import Message, Trajectory

if TYPE_CHECKING:
    from aiobr_graph.ledger.run import Run


def joined(*texts: str | None) -> str | None:
    return "\n\n".join(text for text in texts if text) or None


class StoredRun:
    """Joins what is recorded now to what an earlier part of the same run left in the ledger."""

    def __init__(self, ledger: Ledger, name: str | None, parent: "StoredRun | None") -> None:
        self.name = name or str(uuid.uuid4())
        self._ledger, self._parent = ledger, parent
        self._named = bool(name)
        self._facts: dict[str, Any] = {}
        self._run: Run | None = None
        self._earlier = Trajectory(id=self.name)
        self._messages: list[Message] = []
        self._begun = self._complained = False

    def attempt(self, write: Callable[[], object]) -> None:
        """Log the run's first failure as a warning, and the rest more quietly."""
        try:
            write()
        except LedgerUnavailableError:
            raise
        except Exception as error:
            level = logging.DEBUG if self._complained else logging.WARNING
            log.log(level, "Run %s is not fully recorded: %s", self.name, described(error))
            self._complained = True

    def follow(self, tag: str, *, even_if_judged: bool) -> None:
        """Be the latest run that has this tag, unless it is too late or the user chose a name."""
        if self._named or self._begun:
            return
        for run in self._ledger.runs(tag=tag, limit=1):
            if not run.retracted and (even_if_judged or run.outcome == "unknown"):
                self.name, self._named = run.id, True

    def describe(self, facts: dict[str, Any]) -> None:
        self._facts, self._run = facts, None
        self._open()

    def _open(self) -> "Run":
        if self._run is None:
            if self._named and not self._begun:
                with suppress(NotFoundError):
                    self._earlier = self.read()
                self._messages = list(self._earlier.closing_messages)
            self._begun = True
            parent = self._parent.name if self._parent else None
            self._run = self._ledger.run(id=self.name, parent=parent, **self._facts)
        return self._run

    def step(self, trigger: str, messages: list[Message], **fields: Any) -> None:
        """What ended the earlier part was not the end after all, so it leads what comes next."""
        self._open().step(trigger, messages=self._messages + messages, **fields)
        self._messages = []

    def end(self, messages: list[Message], tokens: int | None) -> None:
        run, earlier = self._open(), self._earlier
        closing = self._messages + messages
        run.finish(
            closing_messages=closing if closing or earlier.closing_messages else None,
            tokens=None if tokens is None else tokens + (earlier.tokens or 0),
        )
        self._messages = []

    def finish(self, outcome: str, **facts: Any) -> None:
        self._open().finish(outcome, **facts)

    def read(self) -> Trajectory:
        return self._ledger.replay(self._run or self.name)
