"""One walk through a run, which writes down all that the later rules and the claims count."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from aiobr_graph.model.json_values import as_text
from aiobr_graph.model.runs import Trajectory, Transition
from aiobr_graph.model.settings import Prices
from aiobr_graph.rdf.terms import AKU, PROV, Term, Triple, double, integer, literal, text
from aiobr_graph.rdf.trajectories import step_iri
from aiobr_graph.rules.link import retries
from aiobr_graph.rules.link.call import Call, is_particular, keyed_id, names_in
from aiobr_graph.rules.link.causes import Causes, hidden_failure
from aiobr_graph.rules.link.checks import Check, check_of, shows_a_pass
from aiobr_graph.rules.link.facts import argument_term, fact_terms, facts_of
from aiobr_graph.rules.link.files import accesses
from aiobr_graph.rules.link.forms import command_form
from aiobr_graph.rules.link.knowledge import Knowledge
from aiobr_graph.rules.link.origins import Origins
from aiobr_graph.rules.link.sessions import session_facts
from aiobr_graph.rules.link.spending import spending_triples
from aiobr_graph.text.identifiers import looks_like_id
from aiobr_graph.text.names import LINK_PREFIXES, task_key

SOURCES = LINK_PREFIXES["source"]
USER = "<urn:aiobr:user>"

_SHORT = 200
_ANSWER_READ = 1_000
_LAST_WORDS = 300
_MOST_IDS = 20
_ASSENT = re.compile(
    r"\b(yes|yeah|yep|confirm(ed)?|proceed|go ahead|approved?|sí|oui|ja|sim|да)\b|是的|确认|はい",
    re.IGNORECASE,
)

Pairs = list[tuple[Term, Term]]


def link_triples(
    run: Trajectory,
    result_of: Callable[[Transition], Any] = lambda step: step.result,
    prices: Prices | None = None,
) -> list[Triple]:
    """`result_of` gives a step's whole result, where the step holds only a summary."""
    walk = _Walk(run)
    facts = [walk.take(step, result_of(step)) for step in run.steps]
    versions = [run.first_version or 0, *(step.world_version or 0 for step in run.steps)]
    triples = [
        (f"<{run.id}>", AKU.taskKey, text(task_key(run.id, run.task, run.goal))),
        (f"<{run.id}>", AKU.lastVersion, integer(max(versions))),
        *((f"<{run.id}>", *pair) for pair in session_facts(run)),
        *((f"<{run.id}>", AKU.givenId, text(name)) for name in walk.given_ids()),
        *spending_triples(run, walk.sizes, prices or {}),
    ]
    words = {AKU.personalWords: walk.origins.personal, AKU.particularWords: walk.origins.particular}
    triples += [(f"<{run.id}>", p, text(" ".join(sorted(w)))) for p, w in words.items() if w]
    for step, pairs, signs in zip(run.steps, facts, walk.finish(), strict=True):
        pairs += [(AKU.sign, text(sign)) for sign in sorted(signs)]
        triples += [(f"<{step.id}>", *pair) for pair in dict.fromkeys(pairs)]
    return triples


class _Walk:
    """Steps are known by their index. A later step may add to the signs of an earlier one."""

    def __init__(self, run: Trajectory) -> None:
        self.sizes: list[int] = []
        self.origins = Origins(run.goal)
        self._run = run
        self._causes = Causes()
        self._failed_checks: dict[str, int] = {}
        self._changed_code = -1
        self._known = Knowledge(run.goal)
        self._recent: deque[tuple[int, Call]] = deque(maxlen=retries.WINDOW)
        self._retried: set[int] = set()
        self._signs: list[set[str]] = []
        self._answers: dict[tuple[Any, ...], tuple[int, Any]] = {}
        self._last_done: tuple[int, Call] | None = None
        self._passed_on: set[str] = set()

    def take(self, step: Transition, result: Any) -> Pairs:
        call, index, known = Call(step), len(self._signs), self._known
        known.hear(step.cue)
        files, check = accesses(call, self._run.project), check_of(call, result)
        output = step.error if result is None else result
        self.sizes.append(0 if output is None else len(as_text(output)))
        pairs = [
            *_of_step(self._run, step, call),
            *((getattr(AKU, mode), text(path)) for mode, path in files),
            *self._of_check(index, call, check, result),
            *map(fact_terms, facts_of(call, known)),
            *self._sources(call),
            *((AKU.argumentOrigin, text(each)) for each in self.origins.take(call, result, known)),
            *self._retry(call, check),
        ]
        if result is not None or step.error:
            pairs.append((AKU.resultSize, integer(self.sizes[-1])))
        if call.error_kind and (cause := self._causes.of(call)):
            pairs.append((AKU.knownCause, text(cause)))
        elif hidden := hidden_failure(call, result):
            pairs += [(AKU.errorKind, text(hidden[0])), (AKU.knownCause, text(hidden[1]))]
        self._causes.take(call, result, files)
        if call.script is None and not files:
            self._passed_on.update(known.spoken.intersection(call.scalars))
        if any(mode == "writes" for mode, _ in files):
            self._changed_code = index
        self._signs.append(set(_signs(call, result, known, underway=index > 0)))
        self._sign_earlier_steps(index, call, result)
        known.take(call, result)
        self._recent.append((index, call))
        if call.status not in ("error", "cancelled"):
            self._last_done = index, call
        return pairs

    def finish(self) -> list[set[str]]:
        known = self._known
        for name in names_in((self._run.answer or "")[:_ANSWER_READ]):
            if name in known.holders and name not in known.spoken and is_particular(name):
                self._signs[known.holders[name][-1]].add("answers")
        if self._last_done:
            index, call = self._last_done
            if index == len(self._signs) - 1:
                self._signs[index].add("last")
            if call.is_prose:
                self._signs[index].add("parting")
        return self._signs

    def given_ids(self) -> list[str]:
        """None unless a tool was given one: what a harness shows a coding agent has ids too."""
        ids = {name for name in self._known.spoken if is_particular(name) and looks_like_id(name)}
        if not (self._run.task and ids & self._passed_on):
            return []
        return sorted(ids, key=lambda name: (name not in self._passed_on, name))[:_MOST_IDS]

    def _step(self, index: int) -> Term:
        return f"<{self._run.steps[index].id}>"

    def _sources(self, call: Call) -> Iterator[tuple[Term, Term]]:
        """For each argument that names something: the user, else the first result that held it."""
        known = self._known
        yield from ((PROV.wasInformedBy, self._step(n)) for n in known.suppliers(call.names))
        wanted = set(call.names)
        for path, value, _ in call.values if call.script is None else ():
            names = names_in(value[:_SHORT]) if isinstance(value, str) else ()
            for name in wanted.intersection([*names, keyed_id(path, value)]):
                # A user says "2" by chance.
                said = name.removeprefix("=")
                if said in known.spoken and is_particular(said):
                    yield argument_term(path, SOURCES), USER
                elif name in known.holders:
                    yield argument_term(path, SOURCES), self._step(known.holders[name][0])

    def _of_check(
        self, index: int, call: Call, check: Check | None, result: Any
    ) -> Iterator[tuple[Term, Term]]:
        """What a check found, and for a commit the last check of each kind, if that failed."""
        if check:
            yield AKU.checkResult, text(check.result)
            yield AKU.checkCommand, text(check.command)
            yield from ((AKU.failingTest, text(name)) for name in check.failing_tests)
            yield from ((AKU.brokenRule, text(name)) for name in check.broken_rules)
            # Of several checks in one script, only what it printed tells which failed.
            named = {"test"} if check.failing_tests else check.kinds - {"test"}
            failed = check.kinds if len(check.kinds) == 1 else named & check.kinds
            for kind in check.kinds:
                self._failed_checks.pop(kind, None)
            is_named = len(check.kinds) == 1 or check.failing_tests or check.broken_rules
            if check.result == "failed" and is_named:
                self._failed_checks |= dict.fromkeys(failed, index)
        if call.status == "ok" and any(each.action == "git commit" for each in call.commands):
            earlier = set() if shows_a_pass(result) else set(self._failed_checks.values())
            yield from ((AKU.afterFailedCheck, self._step(n)) for n in sorted(earlier))
            self._failed_checks = {}

    def _retry(self, call: Call, check: Check | None) -> Pairs:
        waiting = [
            (n, c) for n, c in self._recent if c.status == "error" and n not in self._retried
        ]
        again = retries.retried(call, waiting)
        if again is None:
            return []
        self._retried.add(again)
        failed, *between = (each for n, each in self._recent if n >= again)
        changes = retries.changes(failed, between, call, self._known)
        if check and self._changed_code > again and check_of(failed, failed.step.result):
            # The edit is what mended a check, however else its command differs.
            kept = (each for each in changes if each.startswith(("override ", "hidden")))
            changes = ["edited", *kept]
        if check and check.result == "failed" and call.status == "ok" and "hidden" not in changes:
            changes.append("hidden")
        return [
            (AKU.retries, self._step(again)),
            (AKU.retryResult, text(retries.result_of(failed, call, changes))),
            *((AKU.retryChange, text(change)) for change in changes),
        ]

    def _sign_earlier_steps(self, index: int, call: Call, result: Any) -> None:
        known, signs = self._known, self._signs
        for name in call.names:
            if name in known.holders and name not in known.spoken:
                signs[known.holders[name][0]].add("supplies")
        if call.status != "ok" or not call.arguments or result is None:
            return
        earlier, answer = self._answers.get(call.identity, (index, result))
        self._answers[call.identity] = index, result
        if earlier < index:
            signs[index].discard("changes")
            signs[index].add("reread")
        # The same question has another answer now, so a step in between has changed something.
        for n, other in self._recent if answer != result else ():
            is_between = n > earlier and other.status == "ok" and other.action != call.action
            if is_between and set(other.names) & set(call.names):
                signs[n].add("changes")


def _of_step(run: Trajectory, step: Transition, call: Call) -> Iterator[tuple[Term, Term]]:
    """What the step shows by itself."""
    yield AKU.action, text(call.action)
    if step.id != step_iri(run.id, step.position):
        yield AKU.order, integer(step.position)
    if call.error_kind:
        yield AKU.errorKind, text(call.error_kind)
    if form := command_form(call):
        yield AKU.commandForm, text(form)
    for path, value, _ in call.values:
        if isinstance(value, bool | int | float) or (
            isinstance(value, str) and len(value) <= _SHORT
        ):
            yield argument_term(path), literal(value)
    if step.started_at and step.ended_at:
        seconds = step.ended_at.timestamp() - step.started_at.timestamp()
        yield AKU.seconds, double(round(max(0.0, seconds), 3))


def _signs(call: Call, result: Any, known: Knowledge, *, underway: bool) -> Iterator[str]:
    """What shows, at the call itself, whether it changes the world."""
    if underway and _ASSENT.search((call.step.cue or "")[-_LAST_WORDS:]):
        yield "confirmed"
    if call.script is not None:
        yield "shell"
    elif isinstance(result, dict):
        things = [known.things[name] for name in call.scalars if name in known.things]
        if any(thing.keys() == result.keys() and thing != result for thing in things):
            yield "changes"
