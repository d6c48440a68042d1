"""A procedure in sentences, the same on a terminal, on a page and in a `SKILL.md`.

A function that takes `quote` passes every piece of stored text through it, so that each medium
can keep such text inert in its own way.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from aiobr_graph.model.skills import (
    Argument,
    Deviation,
    Fact,
    Procedure,
    ProcedureStep,
    SkillGuard,
    StepError,
)
from aiobr_graph.text.error_kinds import BLANK
from aiobr_graph.text.phrasing import counted, listed, percent, spans
from aiobr_graph.text.verbs import verb
from aiobr_graph.text.words import is_character, parts, split

Quote = Callable[[str], str]

_MAX_DESCRIPTION = 1000
_OUR_WORDS = re.compile(r"(?!\d)(?:[A-Za-z\d ,'()]|[.:;-](?![A-Za-z])|(?<=[a-z])-)*")


def name_skills(sequences: Sequence[Sequence[str]]) -> list[str]:
    """A name for each sequence of actions: its effect, then the way there.

    Servers are named only to tell two Skills apart.
    """
    plain = [_name(triggers, servers=False) for triggers in sequences]
    counts = Counter(plain)
    return [
        name if counts[name] == 1 else _name(triggers, servers=True)
        for name, triggers in zip(plain, sequences, strict=True)
    ]


def describe(procedure: Procedure) -> str:
    """What the procedure does and when to use it. An agent picks a Skill by this."""
    effect = procedure.steps[-1]
    use = f"Use when {_occasion(effect, str)}"
    if effect.action == effect.trigger and _phrase(effect.action) not in use:
        use = f"{_name([effect.action], servers=False)}. {use}"
    if procedure.goal_words:
        words = listed([f"'{word}'" for word in procedure.goal_words], "or")
        use += f"; a request with the word {words} mostly needs it"
    usual = [step.action for step in procedure.steps if step.usual]
    text = " ".join(f"{use}. Steps: {', '.join(usual)}.".split())
    return text if len(text) <= _MAX_DESCRIPTION else text[: _MAX_DESCRIPTION - 1] + "…"


def _occasion(effect: ProcedureStep, quote: Quote) -> str:
    if effect.action != effect.trigger:
        return f"you are about to run {quote(effect.action)}"
    job = _phrase(effect.action)
    # Only plain words are safe outside a quotation.
    is_a_job = verb(job.partition(" ")[0]) and job.replace(" ", "").isalpha()
    return f"the task is to {job}" if is_a_job else f"the task needs {quote(effect.action)}"


def outline(procedure: Procedure) -> str:
    """The steps on one line: `[optional] > repeated+ > (a > b)+`."""
    texts = [f"{step.action}+" if step.repeats else step.action for step in procedure.steps]
    texts = [f"[{t}]" if s.optional else t for t, s in zip(texts, procedure.steps, strict=True)]
    for index, step in enumerate(procedure.steps):
        if step.loops_to:
            texts[step.loops_to - 1] = "(" + texts[step.loops_to - 1]
            texts[index] += ")+"
    return " > ".join(texts)


def record(procedure: Procedure) -> str:
    """How often it was taken, and how those runs ended."""
    seen = f"Seen in {counted(procedure.support, 'run')}."
    if procedure.success_rate is None:
        return f"{seen} Success is unknown: none of them has an outcome."
    rate = percent(procedure.success_rate)
    if procedure.low is not None and procedure.high is not None:
        rate += f", 95% interval {percent(procedure.low)} to {percent(procedure.high)}"
    labelled = procedure.successes + procedure.failures
    won = f"{procedure.successes} of {labelled} with an outcome" if labelled else "Some"
    usual = procedure.base_rate
    base = "" if usual is None else f", against {percent(usual)} of all runs"
    return f"{seen} {won} succeeded ({rate}){base}."


def applicability(procedure: Procedure, quote: Quote = str) -> list[str]:
    effect = procedure.steps[-1]
    lines = [f"When {_occasion(effect, quote)}."]
    if procedure.goal_words:
        words = listed(map(quote, procedure.goal_words), "or")
        took = _of(procedure.goal_matches, procedure.goal_runs, "such run", "took it")
        lines.append(f"The request mentions {words}{took}.")
    if procedure.preconditions:
        runs = counted(procedure.support - procedure.failures, "run")
        held = f" (all {runs} that did not fail)" if effect.calls else ""
        lines.append(f"The state begins with {_facts(procedure.preconditions, quote)}{held}.")
    if effect.confirmed:
        agreed = _of(effect.agreed, effect.runs, "run")
        lines.append(f"The user has agreed, just before {quote(effect.action)}{agreed}.")
    return lines


def guard_line(guard: SkillGuard, quote: Quote = str) -> str:
    call = _requoted(guard.condition, quote)
    if guard.kind == "error":
        return f"{call} failed {guard.failed_calls:,} of {counted(guard.calls, 'time')}."
    return (
        f"{call} works, but {guard.failures:,} of the {counted(guard.runs, 'run')} that made such "
        f"a call failed; {guard.calls_in_successes:,} of those {counted(guard.calls, 'call')} "
        "were in runs that succeeded. This is a correlation, and no proof of a cause."
    )


def step_heading(step: ProcedureStep, support: int, quote: Quote = str) -> str:
    """`support` is the Skill's."""
    share = f"in {step.runs:,} of {counted(support, 'run')}"
    missed = f"{counted(step.missed, 'run')} met an error for skipping it"
    repeats = "may repeat" + (f", as in {counted(step.repeated, 'run')}" if step.repeated else "")
    notes = {
        "optional": step.optional and not step.missed and not (step.usual and step.runs),
        share: step.runs and step.optional,
        missed: step.missed,
        repeats: step.repeats,
        f"may go back to step {step.loops_to}": step.loops_to,
    }
    said = "; ".join(note for note, holds in notes.items() if holds)
    act = "Call" if step.action == step.trigger else "Run"
    return f"{act} {quote(step.action)}" + (f" ({said})" if said else "")


def step_details(step: ProcedureStep, quote: Quote = str) -> dict[str, str]:
    """Its example, its arguments and what held around it, each by the end of its IRI."""
    if step.action != step.trigger and step.calls and not step.command:
        return {}
    if step.command:
        typed = _of(step.command_calls, step.calls, "call")
        says_more = step.command.removesuffix(f" {BLANK}") != step.action
        return {"": f"As {quote(step.command)}{typed}."} if says_more else {}
    lines = {"": f"For example: {quote(example_call(step))}"} if step.arguments else {}
    for number, argument in enumerate(step.arguments, 1):
        lines[f"argument/{number}"] = argument_line(argument, quote)
    calls = f" (all {counted(step.calls, 'call')})" if step.calls else ""
    for number, fact in enumerate(step.needs, 1):
        lines[f"need/{number}"] = f"{needs_line([fact], quote).removesuffix('.')}{calls}."
    for number, fact in enumerate(step.effects, 1):
        lines[f"effect/{number}"] = f"It sets {_facts([fact], quote)}{calls}."
    return lines


def example_call(step: ProcedureStep) -> str:
    """The arguments that most calls had, with a placeholder for each value that varies."""

    def shown(argument: Argument) -> str:
        if argument.source == "constant":
            return json.dumps(argument.value, ensure_ascii=False)
        value = "{" + ", ".join(f"{key}: <{key}>" for key in argument.members) + "}"
        value = value if argument.members else f"<{argument.name}>"
        return f"[{value}]" if argument.types == ("array",) else value

    usual = (a for a in step.arguments if a.required or 2 * a.calls > step.calls)
    return f"{step.trigger}({', '.join(f'{a.name}={shown(a)}' for a in usual)})"


def needs_line(needs: Sequence[Fact], quote: Quote = str) -> str:
    """A learned key is an argument, `'s`, and a field of its object; an imported one is free."""
    clauses = []
    for fact in needs:
        name, _, field = fact.key.partition("'s ")
        subject = f"the {quote(field)} of its {quote(name)}" if field else quote(name)
        clauses.append(f"{subject} was {quote(str(fact.value))}")
    return f"Whenever it worked, {listed(clauses)}."


def argument_line(argument: Argument, quote: Quote = str) -> str:
    kinds = [" or ".join(map(_type_name, argument.types))] if argument.types else []
    if not argument.required:
        kinds.append("optional")
    name = quote(argument.name) + (f" ({', '.join(kinds)})" if kinds else "")
    if argument.source == "agent" and 2 * argument.matches < argument.calls:
        return f"{name}."
    share = _of(argument.matches, argument.calls, "call") if argument.matches else ""
    is_also_said = argument.source != "user" and 4 * argument.said >= argument.calls > 0
    said = f"; the user gave it in {argument.said:,} of {argument.calls:,}" if is_also_said else ""
    return f"{name}: {_source(argument, quote)}{share}{said}."


def error_line(error: StepError, quote: Quote = str) -> str:
    worded = any(character.isalnum() for character in error.pattern)
    message = quote(f'"{error.pattern}"') if worded else "a message that is not shown"
    ways = [f"after {listed(map(quote, error.recovery))}"] if error.recovery else []
    ways += [f"with another {listed(map(quote, error.changed))}"] if error.changed else []
    how = ", ".join(ways) or ("by calling it again" if error.changed == () else "")
    recovered = f"{error.recovered or 'none'} recovered" + (f" {how}" if how else "")
    line = f"Failed in {counted(error.runs, 'run')} with {message}; {recovered}."
    if error.advice:
        worked = _of(error.worked, error.tried, "time", "over all runs", before="worked")
        line += f" Fix: {_requoted(error.advice, quote).removesuffix('.')}{worked}."
    return line + (f" In the ledger: {quote(error.lesson)}." if error.lesson else "")


def exceptions(procedure: Procedure, quote: Quote = str) -> list[str]:
    """Each step's errors, then the departures that ended badly."""
    errors = [
        f"{quote(step.action)}: {error_line(error, quote)}"
        for step in procedure.steps
        for error in step.errors
    ]
    return errors + [deviation_line(deviation, quote) for deviation in procedure.deviations]


def departure(deviation: Deviation, quote: Quote = str) -> str:
    act = "Stopping" if deviation.trigger is None else f"Calling {quote(deviation.trigger)}"
    if not deviation.after:
        return f"{act} without the step before"
    return f"{act} after {_then(deviation.after, quote)}"


def deviation_line(deviation: Deviation, quote: Quote = str) -> str:
    total = deviation.failures + deviation.successes
    if total == 1:
        return f"{departure(deviation, quote)}: seen once, and that run failed."
    return f"{departure(deviation, quote)}: {deviation.failures} of {counted(total, 'run')} failed."


def _source(argument: Argument, quote: Quote) -> str:
    if argument.source == "constant":
        return f"always {quote(json.dumps(argument.value, ensure_ascii=False))}"
    if argument.source == "withheld":
        return "always the same, and not shown here" if argument.matches else "a secret, not shown"
    if argument.source in ("user", "agent"):
        return "from the user" if argument.source == "user" else "worked out by the agent"
    part = "result" if argument.source == "result" else "arguments"
    path = quote(argument.json_path)
    if argument.step is None:
        how = "put together with" if {"array", "object"} & set(argument.types) else "taken from"
        where = f"{path} in the {part}" if argument.path else f"the {part}"
        return f"{how} {where} of {quote(argument.trigger or '')}"
    return f"{'one of ' if argument.ambiguous else ''}{path} in the {part} of step {argument.step}"


def _of(part: int, whole: int, noun: str, after: str = "", *, before: str = "") -> str:
    """A snapshot from an earlier release has no counts."""
    share = f"{before} {part:,} of {counted(whole, noun)} {after}"
    return f" ({share.strip()})" if whole else ""


def _requoted(sentence: str, quote: Quote) -> str:
    """A rule's sentence. An imported Skill may hold anything there, which is then quoted whole."""
    pieces = list(spans(sentence))
    if not all(is_stored or _OUR_WORDS.fullmatch(text) for text, is_stored in pieces):
        return quote(sentence)
    return "".join(quote(text) if is_stored else text for text, is_stored in pieces)


def _type_name(name: str) -> str:
    return name if name.isalpha() else "other"


def _name(actions: Sequence[str], *, servers: bool) -> str:
    *before, effect = (_phrase(action, servers=servers) for action in actions)
    words = _phrase(actions[-1]).split()
    act = next((word for word in words if verb(word) == 1), " ".join(words))
    act = effect if " " in actions[-1] else act
    name = f"{effect}: {', '.join([*before, act])}" if before else effect
    return name if " " in actions[-1] else name[0].upper() + name[1:]


def spelt_out(triggers: Sequence[str]) -> str:
    *before, last = map(_phrase, triggers)
    return ", ".join([*before, f"then {last}" if before else last])


def _phrase(action: str, *, servers: bool = False) -> str:
    """A tool's name as words. A command stays as it is typed."""
    tool = action.partition("://")[2] or action
    if "://" in action and not servers:
        tool = tool.rstrip("/").rpartition("/")[2]
    elif not servers:
        tool = tool.rpartition("__")[2] or tool
    words = [part.lower() for word in split(tool) for part in parts(word)] or ["act"]
    if " " in tool:
        return tool[:60]
    if is_character(words[0]):
        return "".join(words)[:60]
    return " ".join(words)[:60]


def _facts(facts: Iterable[Fact], quote: Quote) -> str:
    return listed(
        (
            quote(fact.key)
            + (
                ""
                if fact.value is None
                else f" = {quote(json.dumps(fact.value, ensure_ascii=False))}"
            )
            for fact in facts
        ),
        "and",
    )


def _then(triggers: Iterable[str], quote: Quote) -> str:
    return " then ".join(map(quote, triggers))
