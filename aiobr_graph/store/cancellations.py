"""Steps that were refused or dropped: they are `cancelled`, however they were reported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from aiobr_graph.model.runs import Message, Step
from aiobr_graph.rdf.terms import AKU, ntriples, text
from aiobr_graph.rdf.trajectories import step_triples
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store.catalogue import is_run
from aiobr_graph.store.journal.transactions import Journal, Transaction
from aiobr_graph.store.trajectories import load_trajectory
from aiobr_graph.text.refusals import refusal_in

S = TypeVar("S", bound=Step)


def as_cancelled(step: S) -> S:
    """The step, with who stopped it if its error is a notice that it was stopped."""
    if step.cancelled_by or step.status not in (None, "error", "cancelled"):
        return step
    refusal = refusal_in(step.error)
    if refusal is None:
        return step
    feedback = step.feedback or refusal.feedback
    return replace(step, status="cancelled", cancelled_by=refusal.by, feedback=feedback)


def with_feedback(steps: Sequence[S], closing: Sequence[Message]) -> tuple[S, ...]:
    """The steps. One that the user stopped without a reason gains what they typed next."""
    found = []
    following = between = closing
    group = None
    for step in reversed(steps):
        # Calls that were made together are all answered before the user can speak.
        if step.parallel_group is None or step.parallel_group != group:
            following = between
        unexplained = step.cancelled_by == "user" and not step.feedback
        found.append(replace(step, feedback=_typed(following)) if unexplained else step)
        between, group = step.messages, step.parallel_group
    return tuple(reversed(found))


def amend_refusals(journal: Journal, runs: Sequence[str]) -> None:
    """Amend these runs, which hold a refusal as an error, as earlier releases recorded it."""

    def amend_all(transaction: Transaction) -> None:
        for run in runs:
            if is_run(transaction, run):
                _amend(transaction, run)

    journal.write(amend_all)


def _amend(transaction: Transaction, run: str) -> None:
    stored, own = load_trajectory(transaction, run), set(transaction.triples(run))
    steps = with_feedback(list(map(as_cancelled, stored.steps)), stored.closing_messages)
    removed, added = [], []
    for old, new in zip(stored.steps, steps, strict=True):
        if old != new and (f"<{old.id}>", AKU.status, text("error")) in own:
            before, after = step_triples(run, old), step_triples(run, new)
            removed += [triple for triple in before if triple not in after]
            added += [triple for triple in after if triple not in before]
    if added:
        require_valid(ntriples([*own.difference(removed), *added]))
        transaction.append("amend", run, run, removed=removed, added=added)


def _typed(messages: Sequence[Message]) -> str | None:
    """What the user said first, unless the agent went on before that."""
    if not messages or messages[0].role != "user":
        return None
    notice = refusal_in(messages[0].text)
    return notice.feedback if notice else messages[0].text
