"""What `diff` answers: whether one set of runs does better than another, and what changed."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Side:
    """One set of runs. `name` is such as `model:a`.

    `successes` and `failures` are at the paired tasks, and `low` and `high` bound the share that
    succeeded with 95% confidence. Its other runs are `ungraded`, or else `unpaired`: the other
    side has no graded run at their task.
    """

    name: str
    successes: int
    failures: int
    low: float
    high: float
    ungraded: int
    unpaired: int


@dataclass(frozen=True, kw_only=True)
class Shift:
    """Something that differs between the sides. `runs` are a few to open, where it shows most.

    | `kind` | `base` and `new` are, of `base_runs` and `new_runs` |
    |---|---|
    | `better`, `worse` | those that succeeded at the task `name` |
    | `ending`, `error`, `action` | those that had the one called `name` |
    | `test` | those at one `task` that failed the test `name` |
    | `steps`, `tokens`, `cost` | the mean, with each task counting once; cost is at list prices |
    | `stated cost` | the same, from what the logs state, where there is no list price |
    """

    kind: str
    name: str
    base: float
    new: float
    base_runs: int
    new_runs: int
    beyond_chance: bool = False
    task: str | None = None
    runs: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Diff:
    """Two sets of runs at the `tasks` that both have graded. `verdict` is about `new`: `better`,
    `worse` or `unclear`.

    `better` and `worse` name the tasks at which its share of successes is higher or lower, and
    `difference` is the mean gain over the tasks. `detectable` is about the smallest one that such
    runs would show four times in five, and None if there are too few tasks for any. `namesakes`
    counts the runs that are not paired since they share only a task's name with other runs.
    """

    base: Side
    new: Side
    tasks: int
    better: list[str]
    worse: list[str]
    verdict: str
    difference: float
    p_value: float
    detectable: float | None
    namesakes: int
    shifts: tuple[Shift, ...]
