"""Trajectories as triples, and back."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from aiobr_graph.model.json_values import states_after
from aiobr_graph.model.runs import BETWEEN_MESSAGES, Message, Trajectory, Transition, words_of
from aiobr_graph.model.usage import Usage
from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    RDF,
    Description,
    Term,
    Triple,
    by_subject,
    double,
    first,
    integer,
    iri,
    json_value,
    literal,
    text,
    value_of,
)
from aiobr_graph.text.shell import action_of

_TURN = re.compile(r"(user|agent):([0-9]{1,10})")

# The joined words by role, in the order that is taken where none is recorded.
Words = dict[str, object]


def number(value: Any) -> Term:
    """A double; anything else stays what it is, for the shapes to name."""
    plain = isinstance(value, int | float) and not isinstance(value, bool)
    return double(value) if plain and abs(value) < 1e308 else literal(value)


Fields = tuple[tuple[str, Term, Callable[[Any], Term]], ...]
_TIMES: Fields = (
    ("started_at", PROV.startedAtTime, literal),
    ("ended_at", PROV.endedAtTime, literal),
)
_TOKENS: Fields = (
    ("input_tokens", AKU.inputTokens, literal),
    ("cache_read_tokens", AKU.cacheReadTokens, literal),
    ("cache_write_tokens", AKU.cacheWriteTokens, literal),
    ("output_tokens", AKU.outputTokens, literal),
)
_MODEL_CALL: Fields = (
    *_TOKENS,
    ("hour_cache_tokens", AKU.hourCacheTokens, literal),
    ("model", AKU.model, literal),
    ("service_tier", AKU.serviceTier, literal),
)
_USAGE_FIELDS: Fields = (*_MODEL_CALL, ("steps_before", AKU.stepsBefore, literal), _TIMES[0])
RUN_FIELDS: Fields = (
    ("goal", AKU.goal, literal),
    ("outcome", AKU.outcome, literal),
    ("reward", AKU.reward, number),
    ("task", AKU.task, literal),
    ("agent", AKU.agent, literal),
    ("model", AKU.model, literal),
    ("tokens", AKU.tokens, literal),
    *_TOKENS,
    ("cost", AKU.cost, number),
    ("ended_by", AKU.endedBy, literal),
    ("test_count", AKU.testCount, literal),
    ("parent_run", AKU.parentRun, iri),
    ("forked", AKU.forked, literal),
    ("scope", AKU.scope, literal),
    ("answer", AKU.answer, literal),
    ("closing_cue", AKU.closingCue, literal),
    ("log", AKU.log, literal),
    ("log_folder", AKU.logFolder, literal),
    ("project", AKU.project, literal),
    ("reader_version", AKU.readerVersion, integer),
    ("labelled_at", AKU.labelledAt, integer),
    ("retracted_at", AKU.retractedAt, integer),
    *_TIMES,
)
_STEP_FIELDS: Fields = (
    ("trigger", AKU.trigger, literal),
    ("transition_type", AKU.transitionType, literal),
    ("status", AKU.status, literal),
    ("cancelled_by", AKU.cancelledBy, literal),
    ("feedback", AKU.feedback, literal),
    ("confidence", AKU.confidence, number),
    ("arguments", AKU.arguments, json_value),
    ("result", AKU.result, json_value),
    ("error", AKU.error, literal),
    ("artifact", AKU.artifact, iri),
    ("delta", AKU.delta, json_value),
    ("cue", AKU.cue, literal),
    ("said", AKU.said, literal),
    ("parallel_group", AKU.parallelGroup, literal),
    *_MODEL_CALL,
    *_TIMES,
)


def field_triples(subject: Term, values: Mapping[str, Any], fields: Fields) -> list[Triple]:
    return [
        (subject, predicate, spell(value))
        for name, predicate, spell in fields
        if (value := values.get(name)) is not None
    ]


def _step_words(step: Mapping[str, Any]) -> Words:
    return {"user": step.get("cue"), "agent": step.get("said")}


def _closing_words(run: Mapping[str, Any]) -> Words:
    return {"agent": run.get("answer"), "user": run.get("closing_cue")}


def closing_turn_triples(subject: Term, run: Mapping[str, Any]) -> list[Triple]:
    turns = turns_of(run.get("closing_messages", ()), _closing_words(run))
    return [(subject, AKU.closingTurns, text(turns))] if turns else []


def step_iri(run: str, position: int) -> str:
    return f"{run}/step/{position}"


def usage_iri(run: str, number: int) -> str:
    return f"{run}/usage/{number}"


def state_term(run: str, position: int) -> Term:
    return f"<{run}/state/{position}>"


def version_triple(run: str, position: int, version: int) -> Triple:
    """Versions are apart from the other triples, since only a transaction can settle them."""
    return state_term(run, position), AKU.worldVersion, integer(version)


def head_triples(run: Trajectory) -> list[Triple]:
    """A run's own triples, its other usage and its first State, without versions."""
    node, state = f"<{run.id}>", state_term(run.id, 0)
    triples = [(node, RDF.type, AKU.Trajectory), *field_triples(node, vars(run), RUN_FIELDS)]
    triples += closing_turn_triples(node, vars(run))
    triples += [(node, AKU.tag, literal(tag)) for tag in dict.fromkeys(run.tags)]
    triples += [(node, AKU.failedTest, literal(name)) for name in run.failed_tests]
    for number, usage in enumerate(run.other_usage, 1):
        part = f"<{usage_iri(run.id, number)}>"
        fields = vars(usage) | {"hour_cache_tokens": usage.hour_cache_tokens or None}
        triples += [(node, AKU.otherUsage, part), (part, RDF.type, AKU.Usage)]
        triples += field_triples(part, fields, _USAGE_FIELDS)
    triples += [(node, AKU.firstState, state), (state, RDF.type, AKU.State)]
    if run.values is not None:
        triples.append((state, AKU.values, json_value(run.values)))
    return triples


def step_triples(run: str, step: Transition) -> list[Triple]:
    """A step, its changes and its target State, without versions."""
    node, target = f"<{step.id}>", state_term(run, step.position)
    turns = turns_of(step.messages, _step_words(vars(step)))
    return [
        (f"<{run}>", AKU.step, node),
        (node, RDF.type, AKU.Transition),
        (node, AKU.position, integer(step.position)),
        (node, AKU.source, state_term(run, step.position - 1)),
        (node, AKU.target, target),
        *field_triples(node, vars(step), _STEP_FIELDS),
        *([(node, AKU.turns, text(turns))] if turns else []),
        *change_triples(node, step.delta or {}),
        (target, RDF.type, AKU.State),
    ]


def run_triples(run: Trajectory) -> list[Triple]:
    return head_triples(run) + [each for step in run.steps for each in step_triples(run.id, step)]


def change_triples(step: Term, delta: Mapping[str, Any]) -> list[Triple]:
    """A delta as one node a key, for queries."""
    triples = []
    for ordinal, key in enumerate(sorted(delta), 1):
        change = f"{step[:-1]}/change/{ordinal}>"
        triples += [
            (step, AKU.change, change),
            (change, RDF.type, AKU.Change),
            (change, AKU.changedKey, text(key)),
        ]
        before, after = delta[key]
        if before is not None:
            triples.append((change, AKU.before, literal(before)))
        if after is not None:
            triples.append((change, AKU.after, literal(after)))
    return triples


def read_trajectory(run: str, triples: Iterable[Triple]) -> Trajectory:
    """The run that these triples describe. Steps that are not described yet are left out."""
    nodes = by_subject(triples)
    head = nodes.get(f"<{run}>", {})
    chain = follow_chain(head, nodes)
    origins = nodes[chain[0]].get(AKU.source) if chain else head.get(AKU.firstState)
    origin = nodes.get(origins[0], {}) if origins else {}
    values = first(origin, AKU.values)
    read = [_read_fields(nodes[term], _STEP_FIELDS) for term in chain]
    deltas = (fields.get("delta") for fields in read)
    states = states_after(values if isinstance(values, dict) else {}, deltas)
    steps = []
    for position, (term, fields, state) in enumerate(zip(chain, read, states, strict=True), 1):
        target = nodes.get(nodes[term].get(AKU.target, [""])[0], {})
        fields |= {"world_version": first(target, AKU.worldVersion), "state": state}
        fields["messages"] = messages_of(first(nodes[term], AKU.turns), _step_words(fields))
        fields["action"] = action_of(fields["trigger"], fields.get("arguments"))
        steps.append(Transition(id=term[1:-1], position=position, **fields))
    facts = _read_fields(head, RUN_FIELDS)
    # By length first, so that the tenth follows the ninth.
    others = sorted(head.get(AKU.otherUsage, ()), key=lambda term: (len(term), term))
    return Trajectory(
        id=run,
        steps=tuple(steps),
        tags=tuple(sorted(str(value_of(tag)) for tag in head.get(AKU.tag, ()))),
        failed_tests=tuple(sorted(str(value_of(name)) for name in head.get(AKU.failedTest, ()))),
        other_usage=tuple(Usage(**_read_fields(nodes.get(t, {}), _USAGE_FIELDS)) for t in others),
        values=values,
        first_version=first(origin, AKU.worldVersion),
        closing_messages=messages_of(first(head, AKU.closingTurns), _closing_words(facts)),
        **facts,
    )


def _read_fields(node: Description, fields: Fields) -> dict[str, Any]:
    return {name: value_of(node[term][0]) for name, term, _ in fields if term in node}


def follow_chain(head: Description, nodes: Mapping[Term, Description]) -> list[Term]:
    """A run's described steps in order. Pieces that do not meet yet go by their versions."""
    steps = [term for term in head.get(AKU.step, ()) if AKU.trigger in nodes.get(term, ())]
    by_source = {nodes[term][AKU.source][0]: term for term in steps}
    targets = {nodes[term][AKU.target][0] for term in steps}
    ordered: list[Term] = []
    starts = [state for state in by_source if state not in targets]
    for state in sorted(starts, key=lambda s: (first(nodes.get(s, {}), AKU.worldVersion) or 0, s)):
        while state in by_source:
            ordered.append(by_source.pop(state))
            state = nodes[ordered[-1]][AKU.target][0]
    return ordered + sorted(set(steps).difference(ordered))


def turns_of(messages: Sequence[Message], words: Words) -> str | None:
    """The value of `aku:turns`, unless the words alone say as much or these are not their parts."""
    if tuple(messages) == messages_of(None, words) or not _are_parts(messages, words):
        return None
    return " ".join(f"{message.role}:{len(message.text)}" for message in messages)


def messages_of(turns: object, words: Words) -> tuple[Message, ...]:
    """The messages in order. Words that have since been changed are one message for each role."""
    texts = {role: text if isinstance(text, str) else "" for role, text in words.items()}
    starts, messages = dict.fromkeys(texts, 0), []
    for role, length in _TURN.findall(turns if isinstance(turns, str) else ""):
        end = starts[role] + int(length)
        messages.append(Message(role, texts[role][starts[role] : end]))
        starts[role] = end + len(BETWEEN_MESSAGES)
    if messages and _are_parts(messages, words):
        return tuple(messages)
    return tuple(Message(role, text) for role, text in texts.items() if text)


def _are_parts(messages: Sequence[Message], words: Words) -> bool:
    return all(words_of(messages, role) == (text or None) for role, text in words.items())
