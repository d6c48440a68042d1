"""What a ledger advises at run time, and how good that advice has been measured to be."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Pitfall:
    """An error that `count` of the `calls` of an action ended in.

    `error` is its latest wording or, where that is long, its kind.
    """

    trigger: str
    error: str
    count: int
    calls: int
    action: str | None = None

    def __str__(self) -> str:
        return f"{self.action or self.trigger}: {self.error} ({self.count} of {self.calls} calls)"


@dataclass(frozen=True, kw_only=True)
class Suggestion:
    """One thing to do next. A `trigger` of None means "stop here".

    `action` is the trigger or, for a shell tool, the command, such as `git commit`.
    `probability` estimates the chance that a successful run would do this next. `evidence` names
    Trajectories that did it in a like place: successful ones, wherever there are any. `pitfalls`
    are the errors of this step, then those met soon after it.
    """

    trigger: str | None
    probability: float
    evidence: tuple[str, ...] = ()
    pitfalls: tuple[Pitfall, ...] = ()
    action: str | None = None


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The chance that a run has succeeded, were it to end here, with a 95% interval.

    `support` counts the labelled runs behind it. With none, `probability` is None.
    """

    probability: float | None = None
    low: float = 0.0
    high: float = 1.0
    support: int = 0


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """How well one `method` did on `cases` held-out steps or runs.

    `value` is an accuracy for a next step, and the area under the ROC curve for an outcome.
    """

    measure: str
    method: str
    value: float
    cases: int
