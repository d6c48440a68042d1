"""A run that is being recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from aiobr_graph.model.errors import AiobrError
from aiobr_graph.model.runs import Message, Step, Transition
from aiobr_graph.model.usage import Usage

if TYPE_CHECKING:
    from aiobr_graph.store import recording


def reported_tokens(usage: Any) -> Usage | int | None:
    """The tokens in any provider's `usage` object: by kind, or else only their total."""
    from aiobr_graph.importers.tokens import tokens_in

    return tokens_in(usage)


class Run:
    """What `Ledger.run` gives. Each call is durable on return, and safe across threads."""

    def __init__(self, recorder: recording.RunWriter) -> None:
        self._recorder = recorder
        self._finished = False

    @property
    def id(self) -> str:
        """The run's IRI."""
        return self._recorder.run

    @property
    def redacted(self) -> int:
        """How many secrets were kept off the disk."""
        return self._recorder.redacted

    def step(
        self,
        trigger: str,
        *,
        arguments: Any = None,
        result: Any = None,
        error: str | None = None,
        status: str | None = None,
        transition_type: str = "action",
        confidence: float | None = None,
        delta: Mapping[str, Sequence[Any]] | None = None,
        cue: str | None = None,
        said: str | None = None,
        messages: Sequence[Message] = (),
        parallel_group: str | None = None,
        started_at: datetime | None = None,
        ended_at: datetime | None = None,
        cancelled_by: str | None = None,
        feedback: str | None = None,
        input_tokens: int | None = None,
        cache_read_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        output_tokens: int | None = None,
        hour_cache_tokens: int | None = None,
        model: str | None = None,
        service_tier: str | None = None,
    ) -> Transition:
        """Record one step, and give it back as it was stored. `Step` explains the fields."""
        return self._recorder.step(
            Step(
                trigger,
                arguments=arguments,
                result=result,
                error=error,
                status=status,
                transition_type=transition_type,
                confidence=confidence,
                delta=delta,
                cue=cue,
                said=said,
                messages=tuple(messages),
                parallel_group=parallel_group,
                started_at=started_at,
                ended_at=ended_at or datetime.now(UTC),
                cancelled_by=cancelled_by,
                feedback=feedback,
                input_tokens=input_tokens,
                cache_read_tokens=cache_read_tokens,
                cache_write_tokens=cache_write_tokens,
                output_tokens=output_tokens,
                hour_cache_tokens=hour_cache_tokens,
                model=model,
                service_tier=service_tier,
            )
        )

    def finish(
        self,
        outcome: str = "unknown",
        *,
        reward: float | None = None,
        answer: str | None = None,
        closing_cue: str | None = None,
        closing_messages: Sequence[Message] | None = None,
        tokens: int | None = None,
        cost: float | None = None,
        other_usage: Sequence[Usage] | None = None,
        ended_by: str | None = None,
        failed_tests: Sequence[str] | None = None,
        test_count: int | None = None,
    ) -> None:
        """Record how the run ended: `success` or `failure`. `unknown` leaves the outcome be.

        `closing_messages` are the turns since the last step, in place of `answer` and
        `closing_cue`. The run's tokens by kind are those of its steps and of `other_usage`, the
        model calls that issued no step. `RunFacts` explains the rest. A later call, or a late
        step, amends the run.
        """
        self._recorder.finish(
            {
                "outcome": outcome,
                "reward": reward,
                "answer": answer,
                "closing_cue": closing_cue,
                "closing_messages": closing_messages,
                "tokens": tokens,
                "cost": cost,
                "other_usage": other_usage,
                "ended_by": ended_by,
                "failed_tests": failed_tests,
                "test_count": test_count,
                "ended_at": datetime.now(UTC),
            }
        )
        self._finished = True

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # An interrupt or a cancellation says nothing of how the run would have gone.
        cancelled = kind is not None and kind.__name__ == "CancelledError"
        if isinstance(error, Exception) and not cancelled and not self._finished:
            try:
                self.finish("failure")
            except AiobrError as failure:
                error.add_note(f"The run could not be marked as failed: {failure}")

    def __repr__(self) -> str:
        return f"<Run {self.id}>"
