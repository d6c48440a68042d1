"""Narrowing the claims to some of the runs. The others are left out as retracted ones are."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from aiobr_graph.model.errors import UsageError
from aiobr_graph.rdf.terms import AKU, PROV, literal, text

_RETRACTED = re.compile(
    rf"\{{\s*([?$]\w+)\s+(?:aku:retractedAt|{re.escape(AKU.retractedAt)})"
    r"\s+(?:[?$]\w+|\[\s*\])\s*\.?\s*\}"
)


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """`since` and `until` are the first and the last local day on which a run may have begun."""

    since: date | str | None = None
    until: date | str | None = None
    model: str | None = None
    agent: str | None = None
    tag: str | None = None
    project: str | None = None

    def applied_to(self, query: str) -> str:
        """The query, in which a pattern for retracted runs also matches those left out."""
        if not self._patterns("?run"):
            return query

        def widened(found: re.Match[str]) -> str:
            kept = " ".join(self._patterns(found[1]))
            left_out = f"{found[1]} a {AKU.Trajectory} FILTER NOT EXISTS {{ {kept} }}"
            return f"{{ {found[0]} UNION {{ {left_out} }} }}"

        return _RETRACTED.sub(widened, query)

    def _patterns(self, run: str) -> list[str]:
        equal = ((AKU.model, self.model), (AKU.agent, self.agent), (AKU.tag, self.tag))
        patterns = [f"{run} {term} {text(value)} ." for term, value in equal if value is not None]
        if self.project is not None:
            folder = text(self.project.replace("\\", "/").rstrip("/") + "/")
            path = r'CONCAT(REPLACE(?project_, "\\\\", "/"), "/")'
            patterns.append(f"{run} {AKU.project} ?project_ FILTER (STRSTARTS({path}, {folder}))")
        for name, day, later, test in (
            ("since", self.since, 0, ">="),
            ("until", self.until, 1, "<"),
        ):
            if day is not None:
                limit = literal(_midnight(name, day, later))
                patterns.append(
                    f"{run} {PROV.startedAtTime} ?{name}_ FILTER (?{name}_ {test} {limit})"
                )
        return patterns


def _midnight(name: str, day: date | str, days_later: int) -> datetime:
    try:
        given = day if isinstance(day, date) else date.fromisoformat(day.strip())
        return datetime.combine(given + timedelta(days_later), time()).astimezone(UTC)
    except (ValueError, OverflowError, AttributeError):
        raise UsageError(f"{name} is {day!r}; it must be a day, such as 2026-01-31") from None
