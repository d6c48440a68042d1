"""What an import is told, and what it passed over."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class LabelSources:
    """Where an evaluation left the `outcome` and the `task` of each log's run.

    Each is `FILE` or `FILE:FIELD` (JSON beside each log, or one CSV or JSON table for all),
    `folder:N` (the name of the Nth folder above the log) or `name` (the log's own).
    `match` names the columns by which a table's rows name their runs.
    """

    outcome: str | None = None
    task: str | None = None
    match: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class PassedOver:
    """One kind of thing that an import left out or could not tell, and how often.

    `what` says why. `examples` holds the first hundred places, or kinds of record.
    """

    what: str
    count: int
    examples: tuple[str, ...]

    def __str__(self) -> str:
        more = ", …" * (len(self.examples) > 3)
        return f"{self.what}: {self.count:,} ({', '.join(self.examples[:3])}{more})"
