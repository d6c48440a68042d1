"""Reading runs from the journal, and labelling them."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from types import MappingProxyType
from typing import Any, NamedTuple

from aiobr_graph.model.errors import UsageError
from aiobr_graph.model.json_values import apply_delta
from aiobr_graph.model.runs import OUTCOMES, Found, RunSummary, Trajectory
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    Term,
    Triple,
    by_subject,
    integer,
    ntriples,
    parse_line,
    text,
    value_of,
)
from aiobr_graph.rdf.trajectories import read_trajectory
from aiobr_graph.rdf.validation.shacl import require_valid
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import AT_OR_BELOW, bindable, holder, is_run, missing, origins_of
from aiobr_graph.store.journal.entries import replay, replay_lines
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction

_ALL = 2**61


def load_trajectory(reader: Reader, run: str, *, until: int | None = None) -> Trajectory:
    """One run, as it stands or as it stood at the entry `until`."""
    triples = replay(e for e in reader.standing(run) if until is None or e.seq <= until)
    if (f"<{run}>", RDF.type, AKU.Trajectory) not in triples:
        raise missing(reader, run, "run")
    return read_trajectory(run, triples + _borrowed(reader, triples))


class End(NamedTuple):
    """The end of a run of so many `steps`, whose last entry is `seq`.

    `run` has no steps. `triples` are its own and those of the steps `after` so many, and `state`
    is the one before them. `lines` are all that was kept of the journal in that `generation`.
    """

    seq: int
    steps: int
    run: Trajectory
    triples: list[Triple]
    state: dict[str, Any]
    after: int
    generation: str
    lines: bytes


def load_end(journal: Journal, run: str, after: int, earlier: End | None = None) -> End | None:
    """An imported run after so many steps. The lines of those are passed over, unparsed."""
    with journal.snapshot() as reader:
        rows = reader.sql.rows("SELECT seq, steps FROM runs WHERE iri = ?", (run,))
        if not rows:
            return None
        [(seq, steps)] = rows
        generation, since, kept = reader.head().generation, 0, b""
        if earlier and earlier.generation == generation and earlier.after <= after:
            since, kept = earlier.seq, earlier.lines
        pieces = reader.standing_pieces(run, since, seq)
    late = "|".join(map(str, range(after + 1, steps + 1)))
    own = rf"> (?!{AKU.step}|{AKU.recordKey})|> {AKU.step} \S+/(?:{late})>|/usage/|/state/0>"
    of_steps = rf"/st(?:ep|ate)/(?:{late})\b|/step/\d+> {AKU.delta}"
    wanted = re.compile(rf"\n(- )?(<{re.escape(run)}(?:{own}|{of_steps}).*)".encode())
    lines: dict[bytes, None] = {}
    for piece in chain([kept], pieces):
        for is_removed, line in wanted.findall(b"\n" + piece):
            if is_removed:
                lines.pop(line, None)
            else:
                lines[line] = None
    triples, deltas = [], {}
    for s, p, o in (parse_line(line.decode("utf-8", "replace")) for line in lines):
        if p == AKU.delta and (position := int(s[:-1].rpartition("/")[2])) <= after:
            deltas[position] = value_of(o)
        else:
            triples.append((s, p, o))
    head = read_trajectory(run, (triple for triple in triples if triple[1] != AKU.step))
    state = dict(head.values or {})
    for position in sorted(deltas):
        apply_delta(state, deltas[position])
    return End(seq, steps, head, triples, state, after, generation, b"\n".join(lines))


def _borrowed(reader: Reader, triples: list[Triple]) -> list[Triple]:
    """The steps and States that a run shares with another, in whose graph they lie."""
    borrowed: list[Triple] = []
    described = {s for s, _, _ in triples}
    for links in ((AKU.step,), (AKU.source, AKU.target, AKU.firstState)):
        wanted = {o for _, p, o in triples + borrowed if p in links} - described
        for subject, graph in {held for term in wanted if (held := holder(reader, term[1:-1]))}:
            borrowed += [t for t in reader.triples(graph, subject) if t[0] in wanted]
    return borrowed


def list_runs(
    reader: Reader,
    *,
    equal: Mapping[str, str | None],
    below: Mapping[str, str | None] | None = None,
    tag: str | None = None,
    search: str | None = None,
    found: Mapping[str, Found] = MappingProxyType({}),
    limit: int | None = None,
    offset: int = 0,
) -> list[RunSummary]:
    """Runs, newest first. `equal` maps columns to the values wanted; None wants any.

    `below` maps `log` and `project` to a path, or to a folder above it. With a `search`, they are
    those that it has `found`, and any whose goal holds the very text, even within a word.
    """
    if equal.get("outcome") is not None:
        _require_outcome(equal["outcome"])
    conditions = {f"{column} = ?": str(v) for column, v in equal.items() if v is not None}
    for name, path in (below or {}).items():
        if path is not None:
            conditions[AT_OR_BELOW.format(name)] = path.replace("\\", "/").rstrip("/") + "/"
    if tag is not None:
        conditions["REPLACE(tags, ?, '') <> tags"] = json.dumps(tag)
    rows = reader.sql.rows(
        f"""SELECT iri, goal, outcome, steps, errors, task, agent, model, tags, version, retracted
            FROM run_facts JOIN runs USING (iri) WHERE {" AND ".join(conditions) or "1 = 1"}
            ORDER BY run_facts.seq DESC LIMIT ? OFFSET ?""",
        (
            *(bindable(v) for test, v in conditions.items() for _ in range(test.count("?"))),
            _ALL if search or limit is None else min(limit, _ALL),
            0 if search else min(offset, _ALL),
        ),
    )
    if search:
        sought = bindable(search).lower()
        found = {row[0]: Found((0,)) for row in rows if sought in (row[1] or "").lower()} | {
            **found
        }
        rows = [row for row in rows if row[0] in found][offset:][:limit]
    origins = origins_of(reader.sql, [row[0] for row in rows])
    return [
        RunSummary(
            id=iri,
            goal=goal,
            outcome=outcome,
            steps=steps,
            errors=errors,
            task=task,
            agent=agent,
            model=model,
            tags=tuple(json.loads(tags or "[]")),
            world_version=version,
            retracted=bool(retracted),
            found=found.get(iri),
            **origins.get(iri, {}),
        )
        for iri, goal, outcome, steps, errors, task, agent, model, tags, version, retracted in rows
    ]


def label_runs(journal: Journal, labels: Iterable[tuple[str, str]]) -> int:
    """Give runs their outcomes, all or none. Gives how many were not so labelled already."""
    labels = list(labels)
    for _, outcome in labels:
        _require_outcome(outcome)
    return journal.write(lambda tx: sum(_label(tx, run, outcome) for run, outcome in labels))


def _require_outcome(outcome: object) -> None:
    if outcome not in OUTCOMES:
        raise UsageError(f"the outcome is {outcome!r}; it must be {' or '.join(OUTCOMES)}")


def _label(transaction: Transaction, run: str, outcome: str) -> bool:
    if not is_run(transaction, run):
        raise missing(transaction, run, "run")
    head = own_triples(transaction, run)
    if (f"<{run}>", AKU.outcome, text(outcome)) in head and _has(head, AKU.labelledAt):
        return False
    version = transaction.clock + 1
    changes = {AKU.outcome: text(outcome), AKU.labelledAt: integer(version)}
    set_properties(transaction, "label", run, head, changes, clock=version)
    return True


def own_triples(reader: Reader, run: str) -> list[Triple]:
    """The triples about the run itself, without those of its steps."""
    return list(map(parse_line, replay_lines(reader.standing(run), f"<{run}> ")))


def _has(triples: list[Triple], predicate: Term) -> bool:
    return any(p == predicate for _, p, _ in triples)


def set_properties(
    transaction: Transaction,
    op: str,
    run: str,
    head: list[Triple],
    changes: Mapping[Term, Term],
    *,
    clock: int = 0,
    cleared: tuple[Term, ...] = (),
) -> None:
    """Give a run these values in place of those in `head`, and none for `cleared`, in one entry."""
    replaced = {*changes, *cleared}
    wanted = [(f"<{run}>", predicate, value) for predicate, value in changes.items()]
    kept = [triple for triple in head if triple[1] not in replaced and triple[1] != AKU.step]
    require_valid(ntriples(kept + wanted))
    removed = [triple for triple in head if triple[1] in replaced and triple not in wanted]
    added = [triple for triple in wanted if triple not in head]
    if added or removed:
        transaction.append(op, run, run, added=added, removed=removed, clock=clock)


def lone_steps(reader: Reader, until: int | None = None) -> dict[str, Trajectory]:
    """Each Transition that came outside any run, as a run of one step with the same IRI."""
    nodes = by_subject(replay(reader.entries(graph=reader.graph(graphs.NODES), until=until)))
    lone = {}
    for term, node in sorted(nodes.items()):
        if AKU.Transition in node.get(RDF.type, ()):
            triples = [(term, p, o) for p, objects in node.items() for o in objects]
            lone[term[1:-1]] = read_trajectory(term[1:-1], [*triples, (term, AKU.step, term)])
    return lone
