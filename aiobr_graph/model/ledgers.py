"""What a ledger reports about itself and its mirrors."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class World:
    """The clock and the counts. `observations` leaves out lessons, and those no longer live.

    The counts of runs and steps are of all that the ledger holds, its `retracted` runs included.
    """

    world_version: int
    trajectories: int
    successes: int
    failures: int
    transitions: int
    errors: int
    observations: int
    skills: int
    lessons: int
    base: str
    retracted: int = 0


@dataclass(frozen=True, kw_only=True)
class Verification:
    """The result of checking a journal. True when nothing is wrong."""

    entries: int
    head: str
    problems: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True, kw_only=True)
class Mirrored:
    """How many journal entries were new to the server, and the head and clock that it now has."""

    entries: int
    head: str
    world_version: int
