"""Writing a run to the journal while it happens."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.json_values import apply_delta
from aiobr_graph.model.runs import Step, Trajectory, Transition, with_totals
from aiobr_graph.model.settings import Settings
from aiobr_graph.model.usage import TOKEN_KINDS
from aiobr_graph.rdf.terms import AKU, Triple, literal, ntriples, value_of
from aiobr_graph.rdf.trajectories import (
    RUN_FIELDS,
    closing_turn_triples,
    field_triples,
    head_triples,
    run_triples,
    state_term,
    step_triples,
    version_triple,
)
from aiobr_graph.rdf.validation.shacl import require_valid, require_valid_step
from aiobr_graph.store.artifacts import put_artifacts
from aiobr_graph.store.catalogue import is_run, missing
from aiobr_graph.store.intake import CleanStep, Intake
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.store.trajectories import load_trajectory, own_triples, set_properties
from aiobr_graph.text.names import short

_LIVE = ("begin", "step")
# In N-Triples, only a line's own start can follow a line feed.
_STATE = re.compile(f"\n\\S+ (?:{AKU.delta}|{AKU.values}) (.*) \\.\n".encode())
_OF_STEPS = re.compile(f"{AKU.step}|{AKU.delta}|{AKU.values}|{AKU.trigger}".encode())


class _RunState(NamedTuple):
    """A run as it stood at the entry `seq`. The state is never changed in place."""

    seq: int
    position: int
    state: dict[str, Any]


class _Draft(NamedTuple):
    intake: Intake
    step: CleanStep
    transition: Transition
    triples: list[Triple]
    state: dict[str, Any]


class RunWriter:
    """Appends to one run. Others may append to it too, so what it knows may be behind.

    What it knows is one value, replaced whole, so no thread, fork or Ctrl-C can tear it.
    """

    def __init__(self, journal: Journal, run: str, facts: Mapping[str, Any]) -> None:
        self._journal = journal
        self.run = run
        intake = Intake(journal.settings())
        head = head_triples(Trajectory(id=run, **intake.facts(facts)))
        require_valid(ntriples([*head, version_triple(run, 0, 0)]))
        self._known = journal.write(lambda transaction: self._begin(transaction, head))
        self.redacted = intake.redactor.count

    def _begin(self, transaction: Transaction, head: list[Triple]) -> _RunState:
        run = self.run
        if is_run(transaction, run):
            stored = own_triples(transaction, run)
            if (f"<{run}>", AKU.firstState, state_term(run, 0)) not in stored:
                raise UsageError(
                    f"{short(run)} came as linked data with States of its own, and cannot be "
                    "resumed; begin a new run with it as the parent"
                )
            given = {p for _, p, _ in stored} - {AKU.tag}
            new = [t for t in head if t[0] == f"<{run}>" and t[1] not in given and t not in stored]
            if new:
                transaction.append("amend", run, run, added=new)
        elif gone := transaction.erased(
            [run, *(o[1:-1] for _, p, o in head if p == AKU.parentRun)]
        ):
            raise missing(transaction, min(gone), "run")
        else:
            first_version = version_triple(run, 0, transaction.clock)
            transaction.append("begin", run, run, added=[*head, first_version])
        return self._load(transaction)

    def _load(self, reader: Reader) -> _RunState:
        return self._caught_up(reader, _RunState(0, 0, {}))

    def _caught_up(self, reader: Reader, known: _RunState) -> _RunState:
        """Steps that were recorded live follow each other, so their deltas are all it takes."""
        (seq, position, _), state = known, dict(known.state)
        for entry in reader.entries(after=seq, graph=self.run):
            seq, payload = entry.seq, entry.payload
            if payload is None or (entry.op not in _LIVE and _OF_STEPS.search(payload)):
                stored = load_trajectory(reader, self.run)
                last = stored.steps[-1].state if stored.steps else stored.values
                return _RunState(reader.last_seq(self.run), len(stored.steps), dict(last or {}))
            if entry.op == "step":
                position += 1
            if found := _STATE.search(payload):
                value = value_of(found[1].decode())
                if entry.op == "step":
                    apply_delta(state, value)
                elif isinstance(value, dict):
                    state.update(value)
        return _RunState(seq, position, state)

    def step(self, step: Step) -> Transition:
        known = self._known
        configured, settings = self._journal.last_settings
        prepared = self._draft(step, settings, known)

        def append(transaction: Transaction) -> tuple[_Draft, _RunState, int]:
            head, draft = transaction.head(), prepared
            if head.configured != configured:
                draft = self._draft(step, self._journal.settings(), known)
            if head.seq != known.seq:
                draft = self._up_to_date(transaction, draft, known)
            version, position = head.clock + 1, draft.transition.position
            put_artifacts(transaction, draft.intake.artifacts)
            added = [*draft.triples, version_triple(self.run, position, version)]
            entry = transaction.append("step", self.run, self.run, added=added, clock=version)
            return draft, _RunState(entry.seq, position, draft.state), version

        draft, now, version = self._journal.write(append)
        self._known = now
        self.redacted += draft.intake.redactor.count
        stored: dict[str, Any] = {"world_version": version, "state": now.state.copy}
        return Transition(**vars(draft.transition) | stored)

    def _draft(self, step: Step, settings: Settings, known: _RunState) -> _Draft:
        intake = Intake(settings)
        return self._placed(intake, intake.clean(step), known)

    def _placed(self, intake: Intake, step: CleanStep, known: _RunState) -> _Draft:
        state = dict(known.state)
        transition = step.at(self.run, known.position + 1, state)
        triples = step_triples(self.run, transition)
        require_valid_step(self.run, transition.position, triples)
        return _Draft(intake, step, transition, triples, state)

    def _up_to_date(self, reader: Reader, draft: _Draft, known: _RunState) -> _Draft:
        rows = reader.sql.rows("SELECT seq FROM runs WHERE iri = ?", (self.run,))
        if not rows:
            raise missing(reader, self.run, "run")
        if reader.head().erased > known.seq:
            # What it knows may hold a secret that has since been redacted.
            return self._placed(draft.intake, draft.step, self._load(reader))
        if rows[0][0] != known.seq:
            return self._placed(draft.intake, draft.step, self._caught_up(reader, known))
        return draft

    def finish(self, facts: Mapping[str, Any]) -> None:
        """Record how the run ended. A user's label stays above the outcome given here."""
        intake = Intake(self._journal.settings())
        # Messages are the whole of the ending, and take the place of whatever it was.
        whole = facts.get("closing_messages") is not None
        cleared = (AKU.closingTurns, AKU.answer, AKU.closingCue) if whole else ()
        lists = [name for name in ("other_usage", "failed_tests") if facts.get(name) is not None]
        node, facts = f"<{self.run}>", intake.facts(facts)
        triples = field_triples(node, facts, RUN_FIELDS) + closing_turn_triples(node, facts)

        def end(transaction: Transaction) -> None:
            if not is_run(transaction, self.run):
                raise missing(transaction, self.run, "run")
            head = own_triples(transaction, self.run)
            changes = {predicate: value for _, predicate, value in triples}
            labelled = any(predicate == AKU.labelledAt for _, predicate, _ in head)
            if labelled or changes.get(AKU.outcome) == literal("unknown"):
                changes.pop(AKU.outcome, None)
            set_properties(transaction, "finish", self.run, head, changes, cleared=cleared)
            if lists or self._has_tokens(transaction):
                self._settle(transaction, {name: facts.get(name) for name in ("tokens", *lists)})

        self._journal.write(end)
        self.redacted += intake.redactor.count

    def _has_tokens(self, reader: Reader) -> bool:
        term = AKU.outputTokens.encode()
        return any(term in (entry.payload or b"") for entry in reader.entries(graph=self.run))

    def _settle(self, transaction: Transaction, facts: dict[str, Any]) -> None:
        """Add the facts that have several values, and count the run's tokens afresh."""
        stored = load_trajectory(transaction, self.run)
        if stored.output_tokens is None:
            facts = facts | {"tokens": stored.tokens}
        changes: dict[str, Any] = dict.fromkeys(TOKEN_KINDS) | facts
        run = with_totals(replace(stored, **changes))
        before, after = dict.fromkeys(run_triples(stored)), dict.fromkeys(run_triples(run))
        if before != after:
            require_valid(ntriples([*head_triples(run), version_triple(self.run, 0, 0)]))
            removed = [triple for triple in before if triple not in after]
            added = [triple for triple in after if triple not in before]
            transaction.append("amend", self.run, self.run, added=added, removed=removed)
