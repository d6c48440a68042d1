"""What an import is told, and what an import, an erasure or a rule did to a ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

Progress = Callable[[str, int, int | None], None]
"""Is told what is being done, how much of it is done, and of how much where that is known."""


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
        more = ", …" if len(self.examples) > 3 else ""
        return f"{self.what}: {self.count:,} ({', '.join(self.examples[:3])}{more})"


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """What an import did. Runs are new, `amended`, `unchanged`, or skipped as `erased`.

    `nodes` counts what came as linked data outside any run. `notices` holds the warnings, among
    them a line for each of `passed_over`.
    """

    files: int = 0
    trajectories: int = 0
    transitions: int = 0
    observations: int = 0
    nodes: int = 0
    amended: int = 0
    unchanged: int = 0
    erased: int = 0
    redacted: int = 0
    notices: tuple[str, ...] = ()
    passed_over: tuple[PassedOver, ...] = ()

    def __add__(self, other: "ImportReport") -> "ImportReport":
        return ImportReport(
            **{f.name: getattr(self, f.name) + getattr(other, f.name) for f in fields(self)}
        )


@dataclass(frozen=True, kw_only=True)
class Erasure:
    """What was erased. `notices` says where a copy may outlive it, such as a running process.

    Where a scope was erased, `id` is its name and `memories` counts those that it held.
    `runs` counts the runs that went, with those of sub-agents.
    """

    id: str
    entries: int
    lessons: int
    artifacts: int
    notices: tuple[str, ...] = ()
    memories: int = 0
    runs: int = 0


@dataclass(frozen=True, kw_only=True)
class Redaction:
    """Where secrets were found: `subjects` are the IRIs of the runs, memories and Skills.

    It is true if there were any. `spans` counts those that came by OTLP and are still kept.
    `notices` says where a copy may outlive the redaction, as for an `Erasure`.
    """

    subjects: tuple[str, ...]
    entries: int
    artifacts: int
    spans: int
    notices: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.entries or self.artifacts or self.spans)


@dataclass(frozen=True, kw_only=True)
class Evolution:
    """What the rules did: the triples that changed, and how much is derived now.

    `problems` names each of the user's rules that failed, with the cause.
    """

    world_version: int
    added: int
    removed: int
    skills: int
    projections: int
    lessons: int
    observations: int
    guards: int = 0
    problems: tuple[str, ...] = ()
