"""What keeps an agent from a mistake: Guards before a call, and fixes after a failure."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Guard:
    """A condition, known before a call, under which calls of `trigger` go badly.

    Of the `kind` `error`, `failures` of the `calls` that met it failed, in `tasks` tasks. Of the
    kind `outcome`, both count runs. `evidence` names the failed steps. A Guard with
    no `trigger` is about every tool, and one with a `file` is the user's own. `approval` is
    `approved` (it refuses calls), `rejected` (it is silent) or None (it warns).
    """

    id: str
    kind: str
    message: str
    trigger: str | None = None
    failures: int = 0
    calls: int = 0
    tasks: int = 0
    evidence: tuple[str, ...] = ()
    approval: str | None = None
    file: str | None = None


@dataclass(frozen=True, kw_only=True)
class Objection:
    """What a Guard says against a call. `guard` is its IRI, and `evidence` names failed steps.

    It is a warning, unless a person has approved the Guard: then it `refuses` the call.
    """

    kind: str
    message: str
    guard: str
    evidence: tuple[str, ...] = ()
    refuses: bool = False


@dataclass(frozen=True, kw_only=True)
class Fix:
    """What mended an error: `advice` worked in `worked` of the `tried` retries, in `tasks` tasks.

    Of the others, `passed` got past this error and met another.
    `before` and `after` are the differing parts of one real pair of calls, and `steps` names the
    retries that worked, that pair's first. Where nothing mended it, `advice` is what is known of
    the error, and the counts are 0. A fix that `overrides` a safeguard, such as `--force`, is kept
    from agents until it is `approved`.
    """

    advice: str
    worked: int = 0
    tried: int = 0
    passed: int = 0
    tasks: int = 0
    before: str | None = None
    after: str | None = None
    steps: tuple[str, ...] = ()
    overrides: str | None = None
    approved: bool = False

    @property
    def may_be_shown(self) -> bool:
        """Whether an agent may be told it."""
        return self.approved or not self.overrides
