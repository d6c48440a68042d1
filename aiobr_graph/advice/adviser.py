"""Advice for one ledger. Hooks load this module at every call, so it imports little at first."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from aiobr_graph.advice import cache
from aiobr_graph.model.errors import NotFoundError, UnreadableError

if TYPE_CHECKING:
    from aiobr_graph.advice.stored import Stored
    from aiobr_graph.model.guards import Guard, Objection
    from aiobr_graph.model.runs import Step
    from aiobr_graph.rules.guard.checking import Checker, Past
    from aiobr_graph.store.journal.transactions import Journal

Fields = dict[str, Any]
"""Those of a `Step`, whose class would take longer to load than most hooks take to run."""

SoFar = tuple[str | None, "Past", str | None]
"""A run's goal, its past, and what the user has said since."""


class Notice(NamedTuple):
    """`text` is empty where there is nothing to say."""

    text: str = ""
    refuses: bool = False


class Listener(Protocol):
    """The run that is being advised. It hears each warning and each fix once."""

    def may_break(self, guard: cache.GuardEntry, call: Fields) -> bool:
        """False only where it is plain that the Guard has nothing new to say of the call."""

    def so_far(self) -> SoFar | None:
        """None if some steps are missing."""

    def may_see(self, learned: str) -> bool: ...

    def is_news(self, subject: str) -> bool: ...


class Adviser:
    """`open_journal` is called only for what the cache cannot answer."""

    def __init__(self, open_journal: Callable[[], Journal]) -> None:
        self._open_journal = open_journal
        self._stored: Stored | None = None

    @cached_property
    def journal(self) -> Journal:
        return self._open_journal()

    def stored(self) -> Stored:
        from aiobr_graph.advice import stored

        self._stored = stored.current(self.journal, self._stored, self._stamps())
        return self._stored

    def _stamps(self) -> list[str]:
        return []

    def summary(self) -> cache.Summary:
        return self.stored().summary

    def before(self, call: Fields, listener: Listener) -> Notice:
        """The refusal of a call that is about to run, or else the warnings that are new."""
        self._require_readable(self.summary())
        suspects = [
            guard
            for guard in self.summary()["guards"]
            if guard["trigger"] in (None, call["trigger"]) and listener.may_break(guard, call)
        ]
        past = listener.so_far() if any(guard["reads_the_run"] for guard in suspects) else None
        # With part of the run missing, all would seem never to have been seen.
        wanted = {guard["id"] for guard in suspects if past or not guard["reads_the_run"]}
        if not wanted:
            return Notice()
        from aiobr_graph.advice import notices
        from aiobr_graph.model.runs import Step

        goal, steps, cue = past or (None, (), None)
        found = self.check(Step(**call, cue=cue), goal, steps)
        found = [each for each in found if each.guard in wanted and listener.may_see(each.guard)]
        if refusing := [each for each in found if each.refuses]:
            return Notice(notices.refusal(refusing), refuses=True)
        return Notice(notices.warning([each for each in found if listener.is_news(each.guard)]))

    def after(self, step: Fields, listener: Listener) -> str:
        """The fix for the error that a step ended in, if it is new."""
        lesson = self.lesson_for(step)
        if not (lesson and listener.may_see(lesson["id"]) and listener.is_news(lesson["id"])):
            return ""
        from aiobr_graph.advice import notices

        return notices.fix(lesson["content"])

    def lesson_for(self, step: Fields) -> cache.LessonEntry | None:
        """Where the status is `unknown`, a known error in the result is a failure."""
        lessons = [each for each in self.summary()["lessons"] if each["trigger"] == step["trigger"]]
        error = {"error": step.get("error"), "unknown": step.get("result")}.get(step["status"])
        if not (lessons and isinstance(error, str)):
            return None
        from aiobr_graph.text.error_kinds import complaint_in, error_kind
        from aiobr_graph.text.shell import script_of

        shell = script_of(step["trigger"], step["arguments"]) is not None
        complaint = complaint_in(error, step.get("result"), shell=shell)
        kind = error_kind(complaint, _strings(step["arguments"]), shell=shell)
        return next((each for each in lessons if kind and each["kind"] == kind.lower()), None)

    def guards(self) -> list[Guard]:
        return [each.guard for each in self._whole().guards]

    def guard(self, name: str) -> Guard:
        """By its IRI, its short id or the start of that."""
        from aiobr_graph.text.names import expand, short

        wanted = expand(name)
        start = f"guard/{wanted.removeprefix('guard/')}"
        guards = self.guards()
        found = [g for g in guards if g.id == wanted] or [
            g for g in guards if len(start) >= len("guard/0000") and short(g.id).startswith(start)
        ]
        if len(found) != 1:
            problem = "several Guards begin with" if found else "there is no Guard"
            raise NotFoundError(f"{problem} {wanted!r}; `aiobr guards` lists them")
        return found[0]

    def check(self, call: Step, goal: str | None, steps: Past) -> list[Objection]:
        return self.checker.check(self._whole().guards, call, goal, steps)

    def _whole(self) -> Stored:
        stored = self.stored()
        self._require_readable(stored.summary)
        return stored

    @staticmethod
    def _require_readable(summary: cache.Summary) -> None:
        """A fault in the user's own Guards stops every check, but not the fixes."""
        if summary["problem"]:
            raise UnreadableError(summary["problem"])

    @cached_property
    def checker(self) -> Checker:
        from aiobr_graph.rules.guard.checking import Checker

        return Checker(self.journal)


class HookAdviser(Adviser):
    """For a process that answers one hook. `folder` is deleted by the next erasure."""

    def __init__(self, ledger: Path, lock_wait: float) -> None:
        def open_journal() -> Journal:
            from aiobr_graph.store.journal.transactions import Journal

            return Journal.open(ledger, create=False, lock_wait=lock_wait)

        super().__init__(open_journal)
        self._stamps_at_start = cache.stamps_of(ledger)
        self.folder, self._summary = cache.find(ledger, self._stamps_at_start) or self.stored()[:2]

    def _stamps(self) -> list[str]:
        return self._stamps_at_start

    def summary(self) -> cache.Summary:
        return self._summary

    def close(self) -> None:
        if "journal" in vars(self):
            self.journal.close()


def _strings(value: Any) -> set[str]:
    members = value.values() if isinstance(value, dict) else value if type(value) is list else ()
    return {value} if isinstance(value, str) else {s for each in members for s in _strings(each)}
