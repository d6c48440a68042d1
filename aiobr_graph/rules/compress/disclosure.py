"""Which of a Skill's words may leave the ledger: patterns, and never one customer's values.

A word, key or constant passes only if it occurs in five distinct tasks. That is not enough where
one customer has many tasks, so whatever looks like a name or an id is held back as well.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from aiobr_graph.model.skills import Fact, Procedure, ProcedureStep
from aiobr_graph.rules.compress.applicability import MIN_TASKS, plain_words
from aiobr_graph.rules.graph import Graph, RunRow
from aiobr_graph.rules.link.origins import walk
from aiobr_graph.skills.sharing import WORD, quoted_words, value_item
from aiobr_graph.text.identifiers import is_personal_field, looks_like_id, may_name_someone
from aiobr_graph.text.words import STOP_WORDS

_INNER_CAPITAL = re.compile(r"(?<=[\w,;] )[^\W\d_a-z]\w*")
_LOWER = re.compile(r"(?<= )[a-z]+(?=[.,]?\s)")
_PARAMETER = re.compile(r"[^\W\d][\w-]{0,63}\Z")
# What errors are made of in any domain. None of it is anyone's own.
_COMPLAINTS = frozenset(
    """add allowed already amount available balance cannot command date denied directory enough
    error exceeded exist exists expected expired failed file first found invalid limit match method
    missing module must no not number out permission read required status syntax timed total
    unexpected unknown use used valid value write yet""".split()  # noqa: SIM905
)
# A field such as `name` also holds titles, which have these words.
_NOBODYS = frozenset(("a", "and", "for", "in", "of", "on", "the", "to", "with"))
# What `sample_of` makes a made-up id of.
_MADE_UP = re.compile(r"abc|1(23\d*)?|12|AB12(CD?)?(34?)?")


class _Tally(defaultdict[str, set[str]]):
    """The distinct tasks in which each word or key occurs."""

    def __init__(self) -> None:
        super().__init__(set)

    def add(self, items: Iterable[str], task: str) -> None:
        for item in items:
            self[item].add(task)

    def is_common(self, item: str) -> bool:
        return len(self.get(item, ())) >= MIN_TASKS


class Disclosure:
    """Learns from all the runs which words are common and which are personal."""

    def __init__(self, graph: Graph, runs: Iterable[RunRow]) -> None:
        self.keys = _Tally()
        self._words, self._proper, self._values = _Tally(), _Tally(), _Tally()
        self._actions = _Tally()
        self._people: set[str] = set()
        tasks, texts, lower = {}, set(), _Tally()
        for run in runs:
            tasks[run.id] = run.task
            texts.add((run.goal, run.task))
            self._actions.add(WORD.findall(" ".join({s.action for s in run.steps})), run.task)
            texts.update((step.error_kind, run.task) for step in run.steps if step.error_kind)
        for row in graph.select("run-words"):
            if task := tasks.get(row["run"]):
                if row["kind"] == "personal":
                    self._people.update(set(row["text"].split()) - _NOBODYS)
                elif row["kind"] == "particular":
                    self._values.add(row["text"].split(), task)
                else:
                    texts.add((row["text"], task))
                    lower.add(_LOWER.findall(row["text"]) if row["kind"] == "said" else (), task)
        for text, task in texts:
            self._words.add(WORD.findall(text.lower()), task)
            self._words.add(() if text.isascii() else plain_words(text), task)
            self._proper.add(_proper_names(text), task)
        # An agent gives headings capitals, as in "Gift Card", but writes no name without one.
        for word, having in self._proper.items():
            having -= lower[word]

    def passing(self, procedure: Procedure, tasks: Mapping[str, int]) -> Iterator[str]:
        """The values of `aku:shareable`. `tasks` counts those in which each action worked."""
        named = [
            n
            for s in procedure.steps
            for n in (s.trigger, s.action, *(a.name for a in s.arguments))
        ]
        fields = filter(self._is_open_key, list(self.keys))
        # The words of the tools' own names and fields stay, however an error writes them.
        schema = {word for key in fields for word in WORD.findall(key.lower())} - self._people
        schema |= {w for s in procedure.steps for w in WORD.findall(s.action.lower())}
        for step in procedure.steps:
            yield from self._of_step(step, tasks[step.action] >= MIN_TASKS)
            for error in step.errors:
                for word in (*WORD.findall(error.pattern), *quoted_words(error.advice or "")):
                    if word.lower() in schema or self._is_open_in_error(word):
                        yield f"word {word}"
        if min(tasks.values()) >= MIN_TASKS:
            yield from self._of_facts(procedure.preconditions)
        for guard in procedure.guards:
            words = set(map(str.lower, quoted_words(guard.condition))) - schema
            words.difference_update(*(WORD.findall(name.lower()) for name in named))
            if all(map(self._is_open_in_guard, words)):
                yield guard.id

    def is_open_word(self, word: str) -> bool:
        return self._words.is_common(word) and not self._is_personal(word)

    def _of_step(self, step: ProcedureStep, is_common: bool) -> Iterator[str]:
        for argument in step.arguments:
            # A name that every call had is the tool's own, like its trigger, and no run's data.
            plain = _PARAMETER.match(argument.name) and not looks_like_id(argument.name)
            if plain and argument.required:
                yield f"key {argument.name}"
            keys = (argument.name, *argument.path, *argument.members)
            yield from (f"key {key}" for key in keys if self._is_open_key(key))
            is_constant = argument.source == "constant" and self.keys.is_common(argument.name)
            if is_common and is_constant and self._is_plain(argument.name, argument.value):
                yield value_item(argument.name, argument.value)
        if is_common:
            yield from self._of_facts((*step.effects, *step.needs))

    def _of_facts(self, facts: Iterable[Fact]) -> Iterator[str]:
        """A value that calls are given says whom or what they are about, and is not a status."""
        for fact in facts:
            field = fact.key.rpartition("'s ")[2]
            text = fact.value.lower() if isinstance(fact.value, str) else ""
            theirs = self._values.is_common(text) or any(map(self._is_personal, WORD.findall(text)))
            theirs = theirs or may_name_someone(field, fact.value) or self._is_data(field)
            if not theirs and self._is_plain(field, fact.value):
                yield value_item(fact.key, fact.value)

    def _is_open_in_error(self, word: str) -> bool:
        if word.lower() in _NOBODYS:
            return True
        if word.lower() in STOP_WORDS or word.lower() in _COMPLAINTS:
            return not self._is_personal(word.lower())
        return bool(_MADE_UP.fullmatch(word)) or self.is_open_word(word.lower())

    def _is_open_in_guard(self, word: str) -> bool:
        """A condition names programs, fields and categories, as calls do anyway."""
        is_common = any(t.is_common(word) for t in (self._words, self._values, self._actions))
        is_name = word in self._people or self._is_mostly(self._proper, word)
        return bool(_MADE_UP.fullmatch(word)) or (is_common and not is_name)

    def _is_personal(self, word: str) -> bool:
        """Whether the word is a person's, or a name or value in half the tasks that use it."""
        return word in self._people or self._is_mostly(self._proper, word, self._values)

    def _is_mostly(self, tally: _Tally, word: str, *others: _Tally) -> bool:
        used = self._words.get(word, set())
        marked = used & set().union(*(each.get(word, ()) for each in (tally, *others)))
        return bool(marked) and 2 * len(marked) >= len(used)

    def _is_open_key(self, key: str) -> bool:
        return self.keys.is_common(key) and not self._is_data(key)

    def _is_data(self, key: str) -> bool:
        """A key is data, not schema, if it looks like an id or is someone's name."""
        is_name = key[:1].isupper() and self._is_personal(key.lower())
        return looks_like_id(key) or key.lower() in self._people or is_name

    def _is_plain(self, key: str, value: Any) -> bool:
        return all(
            self._is_plain_leaf(leaf) and not is_personal_field(" ".join([key, *path]))
            for path, leaf in walk(value)
        )

    def _is_plain_leaf(self, leaf: Any) -> bool:
        if isinstance(leaf, str):
            theirs = self._people.intersection(WORD.findall(leaf.lower()))
            return not (theirs or looks_like_id(leaf) or _proper_names(leaf))
        if isinstance(leaf, dict):
            return not any(map(self._is_data, leaf))
        return not isinstance(leaf, int | float) or abs(leaf) <= 10_000


def _proper_names(text: str) -> set[str]:
    """The words that have a capital in the middle of a sentence, in lower case."""
    return {word.lower() for word in _INNER_CAPITAL.findall(text) if word[0].isupper()}
