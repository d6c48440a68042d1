"""The walk from any node of the ledger back to what it rests on."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from aiobr_graph.model.reports import Claim, Event, Explanation
from aiobr_graph.rdf.observations import end_of, has_passed
from aiobr_graph.rdf.terms import (
    AKU,
    INFLUENCES,
    PROV,
    RDF,
    RDFS,
    SH,
    Description,
    Term,
    by_subject,
    first,
)
from aiobr_graph.recall.records import last_stated
from aiobr_graph.store import graphs
from aiobr_graph.store.catalogue import holder, missing
from aiobr_graph.store.derived import derivation_iri, derived_graphs
from aiobr_graph.store.journal.entries import Entry, replay
from aiobr_graph.store.journal.transactions import Reader
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import percent

_DEEPEST = 3
_SUPERSEDES, _SUCCESSOR = "supersedes", "superseded by"

Link = tuple[str, str]
_ACTIONS = {
    "amend": "amended",
    "approve": "approved",
    "begin": "begun",
    "erase": "erased",
    "finish": "finished",
    "import": "imported",
    "label": "labelled",
    "move": "moved",
    "purge": "purged",
    "reinforce": "reinforced",
    "reject": "rejected",
    "remember": "remembered",
    "restore": "restored",
    "retract": "retracted",
    "supersede": "superseded",
}
_NAMED = {
    AKU.confidence: "confidence",
    AKU.halfLife: "half-life",
    AKU.key: "key",
    AKU.scope: "scope",
    AKU.until: "until",
    AKU.outcome: "outcome",
    AKU.reason: "reason",
}


class _Account(NamedTuple):
    """A node on its own. Each link is a relation and an IRI."""

    kind: str
    status: str
    summary: str
    history: tuple[Event, ...] = ()
    links: tuple[Link, ...] = ()
    scope: str | None = None


def _iris(node: Description, predicate: Term) -> list[str]:
    return [term[1:-1] for term in node.get(predicate, ()) if term.startswith("<")]


def _sources(node: Description) -> list[Link]:
    derived = [iri for link in INFLUENCES for iri in _iris(node, link)]
    cited = [iri for iri in _iris(node, AKU.evidence) if iri not in derived]
    origins = [("copied from", iri) for iri in _iris(node, PROV.hadPrimarySource)]
    return [*(("derived from", i) for i in derived), *(("evidence", i) for i in cited), *origins]


def _rate(node: Description, predicate: Term) -> str:
    rate, low, high = (first(node, term) for term in (predicate, AKU.low, AKU.high))
    support = f"{first(node, AKU.support) or 0} runs"
    interval = "" if low is None or high is None else f" ({percent(low)} to {percent(high)})"
    return support if rate is None else f"{support}, {percent(rate)} success{interval}"


class Walk:
    """One question of `why`, on one snapshot. At most `limit` links are followed from a node."""

    def __init__(self, reader: Reader, limit: int | None) -> None:
        self._reader = reader
        self._limit = limit
        self._graphs: dict[tuple[str, str], dict[Term, Description]] = {}
        self._accounts: dict[str, _Account] = {}
        self._derived = sorted(derived_graphs(reader), key=lambda g: not g.endswith("compress"))
        self._derived = [g for g in self._derived if g != reader.graph(graphs.LINK)]

    def explain(self, iri: str) -> Explanation:
        if self._account(iri).kind == "unknown":
            raise missing(self._reader, iri, "memory, Skill, Projection or run")
        return self._explained(iri, None, ())

    def explain_claim(self, claim: Claim) -> Explanation:
        name, runs = f"claim/{claim.id}", claim.runs[: self._limit]
        return Explanation(
            id=name,
            kind="claim",
            status="live",
            summary=" ".join([claim.text, *claim.details]),
            evidence=tuple(self._explained(run, "counts", (name,)) for run in runs),
            omitted=len(claim.runs) - len(runs),
            figures=claim.figures,
        )

    def _explained(self, iri: str, relation: str | None, above: tuple[str, ...]) -> Explanation:
        kind, status, summary, history, links, scope = self._account(iri)
        if relation in (_SUPERSEDES, _SUCCESSOR, "part of") or len(above) >= _DEEPEST:
            links = ()
        links = tuple(link for link in links if link[1] not in above)
        if relation is None:
            links += tuple(self._lineage(iri))
        links = tuple(link for link in links if self._is_within(link[1], (*above, iri)[0]))
        shown = links[: self._limit]
        return Explanation(
            id=iri,
            kind=kind,
            status=status,
            summary=summary,
            relation=relation,
            history=history,
            evidence=tuple(self._explained(to, how, (*above, iri)) for how, to in shown),
            omitted=len(links) - len(shown),
            scope=scope,
        )

    def _is_within(self, iri: str, asked: str) -> bool:
        """An imported document may link anything to a memory of another scope."""
        memory = (iri, self._reader.graph(graphs.OBSERVATIONS))
        return holder(self._reader, iri) != memory or self._account(iri).scope in (
            None,
            self._account(asked).scope,
        )

    def _nodes(self, graph: str, subject: str | None = None) -> dict[Term, Description]:
        key = (graph, subject or graph)
        if key not in self._graphs:
            self._graphs[key] = by_subject(self._reader.triples(graph, subject))
        return self._graphs[key]

    def _recorded(self, iri: str) -> Description:
        held = holder(self._reader, iri)
        return self._nodes(held[1], held[0]).get(f"<{iri}>", {}) if held else {}

    def _account(self, iri: str) -> _Account:
        if iri not in self._accounts:
            self._accounts[iri] = self._read(iri)
        return self._accounts[iri]

    def _read(self, iri: str) -> _Account:
        entries = self._reader.history(iri)
        ops = {entry.op for entry in entries}
        if "erase" in ops:
            kind = "run" if entries[0].graph == iri else "observation"
            return _Account(kind, "erased", "", events(entries))
        places = (self._reader.graph(graphs.OBSERVATIONS), self._reader.graph(graphs.LESSONS))
        if any(entry.graph in places for entry in entries):
            return _memory(iri, entries)
        node, graph = self._recorded(iri), None
        for derived in () if node else self._derived:
            if RDF.type in (found := self._nodes(derived).get(f"<{iri}>", {})):
                node, graph = found, derived
                break
        types = node.get(RDF.type, ())
        if AKU.Trajectory in types:
            return _run(node, entries)
        if AKU.Transition in types:
            return self._step(iri, node)
        if AKU.Guard in types:
            ruling = self._nodes(self._reader.graph(graphs.APPROVALS), iri).get(f"<{iri}>", {})
            history = (*self._derivation(graph), *events(entries))
            status, calls = first(ruling, AKU.approval) or "unreviewed", sorted(_sources(node))
            return _Account("guard", status, first(node, SH.message), history, (*calls,))
        if AKU.Skill in types or ops & {"approve", "reject"}:
            return self._skill(iri, node, graph, entries)
        if AKU.Projection in types:
            return self._projection(node, graph)
        if AKU.Situation in types:
            links = tuple(("arose in", run) for run in self._runs_in(f"<{iri}>", None))
            return _Account("situation", "live", _place(node), self._derivation(graph), links)
        if AKU.Observation in types:
            kind, content = first(node, AKU.kind) or "environment", first(node, AKU.content) or ""
            return _Account(kind, "derived", content, self._derivation(graph), (*_sources(node),))
        return _Account("unknown", "absent", "")

    def _derivation(self, graph: str | None) -> tuple[Event, ...]:
        """Only a rule's latest output is kept, so this is when it last ran."""
        if graph is None:
            return ()
        activity = self._nodes(graph).get(f"<{derivation_iri(graph)}>", {})
        seq, runs = self._reader.last_seq(graph), first(activity, AKU.runsRead)
        detail = f"by the rule {first(activity, AKU.rule)}" + (f", of {runs} runs" if runs else "")
        return tuple(
            Event(version=entry.clock, time=entry.time, action="derived", detail=detail)
            for entry in self._reader.entries(after=seq - 1, until=seq)
        )

    def _step(self, iri: str, node: Description) -> _Account:
        position, error = first(node, AKU.position), first(node, AKU.error)
        summary = f"{first(node, AKU.trigger)}{f' (step {position})' if position else ''}"
        subject, graph = holder(self._reader, iri) or (iri, "")
        return _Account(
            "step",
            first(node, AKU.status) or "unknown",
            summary if error is None else f"{summary}: {error}",
            links=(("part of", graph),) if subject == graph else (),
        )

    def _skill(
        self, iri: str, node: Description, graph: str | None, entries: list[Entry]
    ) -> _Account:
        ruling = self._nodes(self._reader.graph(graphs.APPROVALS), iri).get(f"<{iri}>", {})
        kept = first(ruling, AKU.approvedProcedure) or {}
        name = first(node, RDFS.label) or kept.get("name") or short(iri)
        evidence = _rate(node, AKU.successRate) if node else "the runs no longer bear it out"
        history = sorted(self._derivation(graph) + events(entries), key=lambda e: e.version)
        status = first(ruling, AKU.approval) or "unreviewed"
        return _Account("skill", status, f"{name}: {evidence}", (*history,), (*_sources(node),))

    def _projection(self, node: Description, graph: str | None) -> _Account:
        situation = (node.get(AKU.branchesAt) or [""])[0]
        stops, trigger = bool(first(node, AKU.stopping)), first(node, AKU.alternative)
        place = _place(self._nodes(self._reader.graph(graphs.SCORE)).get(situation, {}))
        summary = f"{'stopping' if stops else trigger} {place}: {_rate(node, AKU.expectedSuccess)}"
        runs = self._runs_in(situation, "" if stops else trigger)
        links = (*_sources(node), *(("taken in", run) for run in runs))
        status = first(node, AKU.worldModel) or "live"
        return _Account("projection", status, summary, self._derivation(graph), links)

    def _runs_in(self, situation: Term, choice: str | None) -> list[str]:
        """The runs that were in a Situation and chose this: a trigger, "" to stop, None for any."""
        runs = []
        for subject, node in self._nodes(self._reader.graph(graphs.SCORE)).items():
            iri = subject[1:-1]
            if not choice and situation in node.get(AKU.finalSituation, ()):
                runs.append(iri)
            elif choice != "" and situation in node.get(AKU.situation, ()):
                taken = choice is None or first(self._recorded(iri), AKU.trigger) == choice
                runs += (holder(self._reader, iri) or ())[:1] if taken else ()
        return list(dict.fromkeys(runs))

    def _lineage(self, iri: str) -> Iterator[Link]:
        """What replaced an Observation, then those that it replaced, the latest first."""
        if self._account(iri).kind in ("run", "step", "skill", "guard", "projection", "situation"):
            return
        graph = self._reader.graph(graphs.OBSERVATIONS)
        if AKU.supersededAt in self._recorded(iri):
            claim = f" {AKU.supersedes} <{iri}> .\n".encode()
            marks = [entry.seq for entry in self._reader.history(iri) if entry.op == "supersede"]
            for entry in self._reader.entries(after=min(marks, default=0), graph=graph):
                if claim in (entry.payload or b""):
                    yield _SUCCESSOR, entry.subject
                    break
        seen, waiting = {iri}, _iris(self._recorded(iri), AKU.supersedes)
        while waiting:
            if (earlier := waiting.pop(0)) not in seen:
                seen.add(earlier)
                yield _SUPERSEDES, earlier
                waiting += _iris(self._recorded(earlier), AKU.supersedes)


def _memory(iri: str, entries: list[Entry]) -> _Account:
    """A lesson that the rules have withdrawn is shown as it last stood."""
    now, node = by_subject(replay(entries)).get(f"<{iri}>", {}), last_stated(entries)
    ends = (
        ("retracted", AKU.retractedAt in now),
        ("superseded", AKU.supersededAt in now),
        ("expired", has_passed(end_of(now))),
        ("purged", RDF.type not in node),
        ("withdrawn", RDF.type not in now),
    )
    return _Account(
        first(node, AKU.kind) or ("lesson" if entries[0].op == "lesson" else "environment"),
        next((status for status, holds in ends if holds), "live"),
        first(node, AKU.content) or "",
        events(entries),
        (*_sources(node),),
        first(node, AKU.scope),
    )


def _run(node: Description, entries: list[Entry]) -> _Account:
    status = "retracted" if AKU.retractedAt in node else first(node, AKU.outcome) or "unknown"
    parents = tuple(("part of", parent) for parent in _iris(node, AKU.parentRun))
    return _Account("run", status, first(node, AKU.goal) or "", events(entries), parents)


def _place(situation: Description) -> str:
    trigger, status = first(situation, AKU.lastTrigger), first(situation, AKU.lastStatus)
    if not situation:
        return "in a Situation of another ledger"
    return "at the start" if trigger is None else f"after {trigger} ({status})"


def events(entries: list[Entry]) -> tuple[Event, ...]:
    """Steps that follow one another make one event, at the last of them."""
    told: list[Event] = []
    for op, group in groupby(entries, key=lambda entry: entry.op):
        same = list(group)
        if op == "step":
            steps = f"{len(same)} steps" if len(same) > 1 else "1 step"
            told.append(_event(same[-1], "recorded", steps))
        else:
            told += map(_event_of, same)
    return tuple(told)


def _event(entry: Entry, action: str, detail: str = "") -> Event:
    return Event(version=entry.clock, time=entry.time, action=action, detail=detail)


def _event_of(entry: Entry) -> Event:
    subject = f"<{entry.subject}>"
    before, after = (by_subject(triples).get(subject, {}) for triples in entry.triples())
    if entry.op == "lesson":
        return _of_lesson(entry, before, after)
    facts = [_change(name, term, before, after) for term, name in _NAMED.items() if term in after]
    if AKU.supersedes in after:
        facts.append(f"supersedes {short(first(after, AKU.supersedes))}")
    return _event(entry, _ACTIONS.get(entry.op, entry.op), ", ".join(facts))


def _change(name: str, predicate: Term, before: Description, after: Description) -> str:
    old, new = (
        f"{value:.6g}" if isinstance(value, float) else value
        for value in (first(before, predicate), first(after, predicate))
    )
    return f"{name} {new}" if old is None else f"{name} {new} (was {old})"


def _of_lesson(entry: Entry, before: Description, after: Description) -> Event:
    if RDF.type in before:
        return _event(entry, "withdrawn", "the evidence no longer bears it out")
    if AKU.content in after or entry.payload is None:
        action = "reworded" if AKU.content in before else "learned"
        return _event(entry, action, first(after, AKU.content) or "")
    weighed = AKU.confidence in after
    detail = _change("confidence", AKU.confidence, before, after) if weighed else ""
    return _event(entry, "reweighed", detail)
