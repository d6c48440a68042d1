"""The journal's entries on one subject, told as events."""

from itertools import groupby

from aiobr_graph.model.explanations import Event
from aiobr_graph.rdf.terms import AKU, RDF, Description, Term, by_subject, first
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.text.names import short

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
