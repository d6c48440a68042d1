"""The runs that a report is about, and how it names them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from aiobr_graph.model.experience import Row
from aiobr_graph.model.reports import Claim, Counted, Totals
from aiobr_graph.text.names import mint, short
from aiobr_graph.text.phrasing import code

_EXAMPLES = 2
_MOST_GROUPS = 10
_LOG_LENGTH = 70


class Runs:
    """From the rows of `@run-totals`. `counted` gathers what claims count beside their own runs."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = {row["run"]: row for row in rows}
        self.counted: list[Counted] = []
        self._own_logs = 2 * len({row["log"] for row in rows}) > len(rows) > 1

    def totals(self) -> Totals:
        return _totals(list(self.rows.values()))

    def groups(self) -> tuple[Totals, ...]:
        """The largest, by agent and model. What is the same for all is left out."""
        keys = [k for k in ("agent", "model") if len({row[k] for row in self.rows.values()}) > 1]
        groups = defaultdict(list)
        for row in self.rows.values() if keys else ():
            groups[tuple(row[key] for key in keys)].append(row)
        largest = sorted(groups.items(), key=lambda group: (-len(group[1]), str(group[0])))
        return tuple(
            _totals(rows, **dict(zip(keys, names, strict=True)))
            for names, rows in largest[:_MOST_GROUPS]
        )

    def tasks(self, runs: Iterable[str]) -> set[str]:
        return {self.rows[run]["task"] for run in runs if self.rows[run]["task"]}

    def successes_beside(self, run: str) -> list[Row]:
        task = self.rows[run]["task"]
        return [
            r for r in self.rows.values() if task and (r["task"], r["outcome"]) == (task, "success")
        ]

    def claim(
        self, key: Sequence[str], text: str, places: Sequence[tuple[str, str | None]], **more: Any
    ) -> Claim:
        """`places` are runs, each with a step or None. The first of distinct tasks are shown."""
        places = [place for place in places if place[0] in self.rows]
        firsts: dict[str, tuple[str, str | None]] = {}
        for place in places:
            firsts.setdefault(self.rows[place[0]]["task"] or place[0], place)
        shown = list(firsts.values())[:_EXAMPLES]
        return Claim(
            id=mint("", "", *key)[1:],
            text=text,
            runs=tuple(dict.fromkeys(run for run, _ in places)),
            steps=tuple(step for _, step in places if step),
            examples=tuple(self._named(*each, log=not n) for n, each in enumerate(shown)),
            **more,
        )

    def count(self, claim: Claim, figure: str, text: str, rows: Iterable[Row]) -> None:
        self.counted.append(Counted(claim.id, figure, text, tuple(row["run"] for row in rows)))

    def _named(self, run: str, step: str | None, *, log: bool) -> str:
        position = (step or "").rpartition("/step/")[2]
        name = short(run) if short(run).startswith("run/") else code(run)
        name += f" step {position}" if position.isdigit() else ""
        path = self.rows[run]["log"] if log and self._own_logs else None
        return (
            f"{name} ({code('…' * (len(path) > _LOG_LENGTH) + path[-_LOG_LENGTH:])})"
            if path
            else name
        )


def _totals(rows: Sequence[Row], **names: Any) -> Totals:
    def known(column: str) -> Any:
        values = [row[column] for row in rows if row[column] is not None]
        return sum(values) or None

    worst = max(rows, key=lambda row: (row["outcome"] == "failure", row["errors"]), default=None)
    return Totals(
        runs=len(rows),
        successes=sum(row["outcome"] == "success" for row in rows),
        failures=sum(row["outcome"] == "failure" for row in rows),
        steps=known("steps") or 0,
        errors=known("errors") or 0,
        tokens=known("tokens"),
        cost=known("cost"),
        example=worst["run"] if worst else None,
        **names,
    )
