"""Skills: reading, approving and exporting them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, overload

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.guards import Guards
from aiobr_graph.ledger.parts import part
from aiobr_graph.text.names import short

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.skills import approval, folders


class Skills(Guards):
    def skills(self, *, approved: bool | None = None) -> list[api.Skill]:
        """The Skills that `compress` last found, weightiest first, then imported ones.

        Last come approved Skills that the rule no longer finds. `approved` keeps only those that
        are approved, or only those that are not.
        """
        return [
            skill
            for skill in self._shelf.skills()
            if approved is None or (skill.approval == "approved") == approved
        ]

    def skill(self, name: str | api.Skill) -> api.Skill:
        """One Skill, by its IRI, its short id or the start of that, its slug or its name."""
        return approval.find(self._shelf.skills(), _name(name))

    @overload
    def approve(self, name: api.Skill) -> api.Skill: ...

    @overload
    def approve(self, name: str | api.Guard | api.LessonSummary) -> Any: ...

    def approve(self, name: str | api.Skill | api.Guard | api.LessonSummary) -> Any:
        """Allow a Skill to be exported, published and run, as its `procedure` is now.

        Show that procedure, of the Skill returned, to whoever approves: it is all that goes out.
        Given a Guard, let it refuse calls. Given a lesson, let its fix reach agents though it
        overrides a safeguard. Either is returned as it then stands.
        """
        return self._rule(_name(name), "approved")

    @overload
    def reject(self, name: api.Skill) -> api.Skill: ...

    @overload
    def reject(self, name: str | api.Guard | api.LessonSummary) -> Any: ...

    def reject(self, name: str | api.Skill | api.Guard | api.LessonSummary) -> Any:
        """Mark a Skill, a Guard or a lesson's fix as not to be used, withdrawing any approval."""
        return self._rule(_name(name), "rejected")

    def _rule(self, name: str, approval: str) -> Any:
        if short(name).startswith("lesson/"):
            return self._rule_on_fix(name, approval)
        if short(name).startswith("guard/") or any(
            guard.id == name for guard in self._own_guards(name)
        ):
            return self._rule_on_guard(name, approval)
        return self._shelf.rule(name, approval)

    def _own_guards(self, name: str) -> list[api.Guard]:
        """Only an IRI from outside the ledger can name a Guard of the user's own."""
        return self.guards() if ":" in short(name) and " " not in name else []

    def export_skills(self, directory: str | os.PathLike[str]) -> list[Path]:
        """Write each approved Skill as an Agent Skills folder in `directory`, and list those.

        What this ledger exported there before, and no longer approves, is removed.
        """
        place = Path(directory).expanduser()
        return folders.write_folders(self.skills(approved=True), place, self._shelf.ever_ruled_on())

    @part
    def _shelf(self) -> approval.Shelf:
        return approval.Shelf(self._journal)


def _name(name: object) -> str:
    return str(getattr(name, "id", name))
