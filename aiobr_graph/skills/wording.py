"""A procedure in sentences, the same on a terminal, on a page and in a `SKILL.md`.

A function that takes `quote` passes every piece of stored text through it, so that each medium
can keep such text inert in its own way.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from aiobr_graph.model.skills import (
    Argument,
    Deviation,
    Fact,
    Procedure,
    ProcedureStep,
    StepError,
)
from aiobr_graph.text.phrasing import counted, listed, percent
from aiobr_graph.text.words import is_character, parts, split

Quote = Callable[[str], str]

_MAX_DESCRIPTION = 1000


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
    """What the procedure does and when it applies, in one short paragraph."""
    sentences = [f"{procedure.name}."]
    if procedure.goal_words:
        sentences.append(f"Use when the goal mentions {listed(procedure.goal_words, 'or')}.")
    sentences.append(f"Steps: {outline(procedure)}.")
    text = " ".join(" ".join(sentences).split())
    return text if len(text) <= _MAX_DESCRIPTION else text[: _MAX_DESCRIPTION - 1] + "…"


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
    lines = []
    if procedure.goal_words:
        lines.append(f"The goal mentions {listed(map(quote, procedure.goal_words), 'or')}.")
    if procedure.cue_words:
        lines.append(
            f"Along the way the user says {listed(map(quote, procedure.cue_words), 'or')}."
        )
    if procedure.preconditions:
        lines.append(f"The state already holds {_facts(procedure.preconditions, quote)}.")
    return lines


def step_heading(step: ProcedureStep, quote: Quote = str) -> str:
    holding = {
        "optional": step.optional,
        "may repeat": step.repeats,
        f"may go back to step {step.loops_to}": step.loops_to,
        "once the user has agreed": step.confirmed,
    }
    notes = [note for note, holds in holding.items() if holds]
    command = f" with {quote(step.action)}" if step.action != step.trigger else ""
    return quote(step.trigger) + command + (f" ({'; '.join(notes)})" if notes else "")


def step_details(step: ProcedureStep, quote: Quote = str) -> list[str]:
    """A line for each argument, for the effects and for each error."""
    lines = [argument_line(argument, quote) for argument in step.arguments]
    if step.needs:
        lines.append(needs_line(step.needs, quote))
    if step.effects:
        lines.append(f"The state then holds {_facts(step.effects, quote)}.")
    return lines + [error_line(error, quote) for error in step.errors]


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
    return f"{name}: {_source(argument, quote)}."


def error_line(error: StepError, quote: Quote = str) -> str:
    worded = any(character.isalnum() for character in error.pattern)
    message = quote(f'"{error.pattern}"') if worded else "a message that is not shown"
    failed = f"Failed in {counted(error.runs, 'run')} with {message}"
    if not error.recovered:
        return f"{failed}; none recovered."
    ways = [f"after {_then(error.recovery, quote)}"] if error.recovery else []
    ways += [f"with another {listed(map(quote, error.changed))}"] if error.changed else []
    how = ", ".join(ways) or ("later" if error.changed is None else "by calling it again")
    recovered = "recovered, most often" if error.recovered > 1 else "recovered"
    return f"{failed}; {error.recovered} {recovered} {how}."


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
    if argument.source in ("user", "agent"):
        return "from the user" if argument.source == "user" else "composed by the agent"
    part = "result" if argument.source == "result" else "arguments"
    path = quote(argument.json_path)
    if argument.step is None:
        how = "put together with" if {"array", "object"} & set(argument.types) else "taken from"
        return f"usually {how} {path} in the {part} of {quote(argument.trigger or '')}"
    return f"{'one of ' if argument.ambiguous else ''}{path} in the {part} of step {argument.step}"


def _type_name(name: str) -> str:
    return name if name.isalpha() else "other"


def _name(actions: Sequence[str], *, servers: bool) -> str:
    *before, effect = (_phrase(action, servers=servers) for action in actions)
    name = (
        f"{effect}: {', '.join([*before, _phrase(actions[-1], brief=True)])}" if before else effect
    )
    return name if " " in actions[-1] else name[0].upper() + name[1:]


def spelt_out(triggers: Sequence[str]) -> str:
    *before, last = map(_phrase, triggers)
    return ", ".join([*before, f"then {last}" if before else last])


def _phrase(action: str, *, servers: bool = False, brief: bool = False) -> str:
    """A tool's name as words, or its first word. A command stays as it is typed."""
    tool = action.partition("://")[2] or action
    if "://" in action and not servers:
        tool = tool.rstrip("/").rpartition("/")[2]
    elif not servers:
        tool = tool.rpartition("__")[2] or tool
    words = [part.lower() for word in split(tool) for part in parts(word)] or ["act"]
    if " " in tool:
        return tool.rpartition(" ")[2] if brief else tool[:60]
    if is_character(words[0]):
        return "".join(words)[:60]
    return " ".join(words[:1] if brief else words)[:60]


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
