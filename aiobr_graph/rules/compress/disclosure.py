"""What of a procedure may leave the ledger: patterns, and never one customer's values.

A word, key or constant passes only if it occurs in five distinct tasks. That is not enough where
one customer has many tasks, so whatever looks like a name or an id is held back as well.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from aiobr_graph.model.runs import Trajectory
from aiobr_graph.model.skills import (
    ANY_ITEM,
    ANY_MEMBER,
    Argument,
    Fact,
    Procedure,
    ProcedureStep,
)
from aiobr_graph.rdf.terms import json_text
from aiobr_graph.rules.compress.applicability import CUE_LENGTH, MIN_TASKS, plain_words
from aiobr_graph.rules.compress.samples import Path, Sample, walk
from aiobr_graph.text.error_kinds import BLANK, tidy_blanks
from aiobr_graph.text.identifiers import (
    is_personal_field,
    looks_like_id,
    may_name_someone,
    names_a_person,
)
from aiobr_graph.text.words import STOP_WORDS

_TOKEN = re.compile(r"[^\W_]+")
_INNER_CAPITAL = re.compile(r"(?<=[\w,;] )[^\W\d_a-z]\w*")
_PARAMETER = re.compile(r"[^\W\d][\w-]{0,63}\Z")
# What errors are made of in any domain. None of it is anyone's own.
_COMPLAINTS = frozenset(
    """add allowed already amount available balance cannot command date denied directory enough
    error exceeded exist exists expected expired failed file first found invalid limit match method
    missing module must no not number out permission read required status syntax timed total
    unexpected unknown use used valid value write yet""".split()  # noqa: SIM905
)
_STEPS_BEFORE = 20
_STEPS_NEAR = 5
_STEPS_READ = 60


class _Tally:
    """The distinct tasks in which each word, key or constant occurs."""

    def __init__(self) -> None:
        self._tasks: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, items: Iterable[str], task: str) -> None:
        for item in items:
            self._tasks[item].add(task)

    def common(self) -> Iterable[str]:
        return filter(self.is_common, self._tasks)

    def tasks(self, item: str) -> set[str]:
        return self._tasks.get(item, set())

    def is_common(self, item: str) -> bool:
        return len(self.tasks(item)) >= MIN_TASKS


class Disclosure:
    """Learns from runs which words are common and which are personal, then filters by them."""

    def __init__(self) -> None:
        self._words, self._keys, self._values = _Tally(), _Tally(), _Tally()
        self._noted: set[tuple[Path, str, str, bool]] = set()
        self._texts: set[tuple[str, str]] = set()
        self._particular, self._given = _Tally(), _Tally()
        self._people: set[str] = set()
        self._sampled: set[str] = set()
        self._identities: set[str] = set()
        self._read: set[str] = set()

    def read_text(self, text: str, task: str) -> None:
        if text and (text, task) not in self._texts:
            self._texts.add((text, task))
            self._words.add({*_TOKEN.findall(text.lower()), *plain_words(text)}, task)
            self._particular.add(_proper_names(text), task)

    def read_sample(self, sample: Sample) -> None:
        run, first = sample.run, max(0, sample.start - _STEPS_BEFORE)
        if run.id not in self._read:
            self._read.add(run.id)
            self._sampled.add(sample.task)
            self.read_text((run.goal or "")[:CUE_LENGTH], sample.task)
            self._read_document(run.values, sample.task, given=False)
        indexes = {*range(first, sample.start), *(n for ns in sample.calls for n in ns[:3])}
        # What the effect needs is in a result that mostly comes shortly before it.
        effect = max(index for calls in sample.calls for index in calls)
        indexes.update(range(max(0, effect - _STEPS_NEAR), effect))
        for index in sorted(indexes)[:_STEPS_READ]:
            self._read_step(run, index, sample.task)

    def shareable(self, procedure: Procedure, samples: Sequence[Sample]) -> Procedure:
        named = {a.name for step in procedure.steps for a in step.arguments if self._is_schema(a)}
        return replace(
            procedure,
            goal_words=tuple(filter(self._is_open_word, procedure.goal_words)),
            cue_words=tuple(filter(self._is_open_word, procedure.cue_words)),
            preconditions=self._facts(procedure.preconditions, {one.task for one in samples}),
            steps=tuple(
                self._step(step, named, {one.task for one in samples if one.calls[slot]})
                for slot, step in enumerate(procedure.steps)
            ),
            deviations=tuple(replace(one, example=None) for one in procedure.deviations),
        )

    def _read_step(self, run: Trajectory, index: int, task: str) -> None:
        step = run.steps[index]
        if step.id in self._read:
            return
        self._read.add(step.id)
        self.read_text((step.cue or "")[:CUE_LENGTH], task)
        self.read_text((step.said or "")[:CUE_LENGTH], task)
        self._read_document(step.arguments, task, given=True)
        self._read_document(step.result, task, given=False)
        after = {key: pair[1] for key, pair in (step.delta or {}).items()}
        self._read_document(after, task, given=False)

    def _read_document(self, document: Any, task: str, *, given: bool) -> None:
        keys, members = set(), []
        for path, value in walk(document):
            key = path[-1] if path else ""
            if key == ANY_ITEM:
                key = next((key for key in reversed(path) if key != ANY_ITEM), "")
            keys.add(key)
            if len(path) == 1 and (given or not isinstance(value, (dict, list))):
                members.append(_member(key, value))
            short = isinstance(value, str) and len(value) <= 60 and value.count(" ") <= 3
            if short and (path, value, task, given) not in self._noted:
                self._noted.add((path, value, task, given))
                self._read_value(path, key, value, task, given=given)
        self._keys.add(keys, task)
        self._values.add(members, task)

    def _read_value(self, path: Path, key: str, value: str, task: str, *, given: bool) -> None:
        """Note the words of a short value, which may be someone's own."""
        if names_a_person(key):
            self._people.update(_TOKEN.findall(value.lower()))
        if given:
            self._given.add([value.lower()], task)
        if value in path or is_personal_field(key):
            self._identities.add(value.lower())
        self._particular.add((w.lower() for w in value.split() if given or w.istitle()), task)

    def _step(self, step: ProcedureStep, named: set[str], tasks: set[str]) -> ProcedureStep:
        arguments = (argument for argument in step.arguments if argument.name in named)
        return replace(
            step,
            arguments=tuple(self._argument(argument, named, tasks) for argument in arguments),
            needs=tuple(one for one in step.needs if self._is_open_need(one, tasks)),
            effects=self._facts(step.effects, tasks),
            errors=tuple(
                replace(error, pattern=self._pattern(error.pattern), example=None)
                for error in step.errors
            ),
        )

    def _argument(self, argument: Argument, named: set[str], tasks: set[str]) -> Argument:
        if argument.source == "constant":
            if self._is_open_value(argument.name, argument.value, tasks):
                return argument
            return replace(argument, source="user", value=None)
        path = tuple(
            key if key in named or key == ANY_ITEM or self._is_open_key(key) else ANY_MEMBER
            for key in argument.path
        )
        if path == argument.path:
            return argument
        # A wildcard in place of a known key could bind a sibling's value without anyone noticing.
        return replace(argument, path=path, step=None, ambiguous=True)

    def _facts(self, facts: Iterable[Fact], tasks: set[str]) -> tuple[Fact, ...]:
        return tuple(
            fact if self._is_open_fact(fact, tasks) else Fact(key=fact.key)
            for fact in facts
            if self._is_open_key(fact.key)
        )

    def _is_open_fact(self, fact: Fact, tasks: set[str]) -> bool:
        """A value that calls are given says whom or what they are about, and is not a status."""
        text = fact.value.lower() if isinstance(fact.value, str) else ""
        theirs = self._given.is_common(text) or any(map(self._is_personal, _TOKEN.findall(text)))
        theirs = theirs or may_name_someone(fact.key, fact.value)
        return not theirs and self._is_open_value(fact.key, fact.value, tasks)

    def _is_open_need(self, need: Fact, tasks: set[str]) -> bool:
        """It is a field of a result, and passes as it would in the state."""
        field = need.key.rpartition("'s ")[2]
        value = {"true": True, "false": False}.get(need.value, need.value)
        return self._is_open_key(field) and self._is_open_fact(Fact(key=field, value=value), tasks)

    def _pattern(self, pattern: str) -> str:
        """A message that loses most of its words would say nothing, and is left out.

        The words of the tools' own field names stay, however the agent writes them.
        """
        fields = filter(self._is_open_key, self._keys.common())
        schema = {word for key in fields for word in _TOKEN.findall(key.lower())} - self._people

        def kept(match: re.Match[str]) -> str:
            word = match[0].lower()
            known = self._words.is_common(word) or word in STOP_WORDS or word in _COMPLAINTS
            return match[0] if word in schema or (known and not self._is_personal(word)) else BLANK

        text = _TOKEN.sub(kept, pattern)
        lost = text.count(BLANK) - pattern.count(BLANK)
        return tidy_blanks(text) if 2 * lost <= len(_TOKEN.findall(pattern)) else BLANK

    def _is_schema(self, argument: Argument) -> bool:
        """A name that every call had is the tool's own, like its trigger, and no run's data."""
        plain = _PARAMETER.match(argument.name) and not looks_like_id(argument.name)
        return bool(plain and argument.required) or self._is_open_key(argument.name)

    def _is_open_word(self, word: str) -> bool:
        return self._words.is_common(word) and not self._is_personal(word)

    def _is_personal(self, word: str) -> bool:
        """Whether the word is a person's, or a name or value in half the tasks that use it."""
        used = self._words.tasks(word)
        checked = used & self._sampled or used
        particular = self._particular.tasks(word) & checked
        return word in self._people or (bool(particular) and 2 * len(particular) >= len(checked))

    def _is_open_key(self, key: str) -> bool:
        """A key is data, not schema, if it looks like an id or is also someone's value."""
        is_data = looks_like_id(key) or key.lower() in self._identities
        is_name = key[:1].isupper() and self._is_personal(key.lower())
        return self._keys.is_common(key) and not is_data and not is_name

    def _is_open_value(self, key: str, value: Any, tasks: set[str]) -> bool:
        if len(tasks & self._values.tasks(_member(key, value))) < MIN_TASKS:
            return False
        return all(
            self._is_plain(leaf) and not is_personal_field(" ".join([key, *path]))
            for path, leaf in walk(value)
        )

    def _is_plain(self, leaf: Any) -> bool:
        if isinstance(leaf, str):
            theirs = self._people.intersection(_TOKEN.findall(leaf.lower()))
            return not (theirs or looks_like_id(leaf) or _proper_names(leaf))
        if isinstance(leaf, dict):
            return all(map(self._is_open_key, leaf))
        return not isinstance(leaf, int | float) or abs(leaf) <= 10_000


def _member(key: str, value: Any) -> str:
    """One spelling of a key with its value. `repr` is the quicker, where order cannot differ."""
    return json_text([key, value]) if isinstance(value, (dict, list)) else repr((key, value))


def _proper_names(text: str) -> set[str]:
    """The words that have a capital in the middle of a sentence, in lower case."""
    return {word.lower() for word in _INNER_CAPITAL.findall(text) if word[0].isupper()}
