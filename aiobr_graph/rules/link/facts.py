"""What can be said of a call before it runs. A fact is its kind, a space, and its subject.

No fact holds a value that names someone or something: only fields, forms and plain categories.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, islice, product
from typing import Any
from urllib.parse import quote

from aiobr_graph.rdf.terms import Term, text
from aiobr_graph.rules.link.call import Call, Value, is_number, is_particular, names_in
from aiobr_graph.rules.link.knowledge import Knowledge, places_of
from aiobr_graph.text import programs
from aiobr_graph.text.identifiers import (
    is_date,
    is_personal_field,
    looks_like_id,
    names_a_category,
    shape,
)
from aiobr_graph.text.names import LINK_PREFIXES
from aiobr_graph.text.shell import is_shell

FACTS = LINK_PREFIXES["call"]
ARGUMENTS = LINK_PREFIXES["arg"]

_CATEGORY = re.compile(r"[a-z][a-z_-]{0,23}")
# Elsewhere a capital or a space may be part of someone's name. Not so in a field like `status`.
_CLASS = re.compile(r"(?:[^\W\d]|[ ()-]){1,32}")
_FIELD = re.compile(r"[^\W\d][\w.-]{0,60}")
_WORD = re.compile(r"[a-z][a-z:-]{1,23}")
_MOST_FIELDS = 24
_THRESHOLDS = (1, 10, 100, 1000)


def facts_of(call: Call, known: Knowledge) -> list[str]:
    facts = set(_of_script(call, known) if call.script is not None else _of_values(call, known))
    if not call.arguments and is_shell(call.step.trigger):
        facts.add("empty arguments")
    if call.arguments and call.identity in known.failed:
        facts.add("repeats failure")
    if (blamed := known.blamed[call.action]) and blamed & set(map(call.setting, call.names)):
        facts.add("blamed value")
    if known.streaks[call.action] >= 2:
        facts.add("streak 2")
    return sorted(facts)


@lru_cache(maxsize=4096)
def fact_terms(fact: str) -> tuple[Term, Term]:
    """Its property and its value, the same on a call that is about to run and on a past step."""
    kind, _, subject = fact.partition(" ")
    return f"<{FACTS}{kind}>", text(subject)


@lru_cache(maxsize=4096)
def argument_term(path: str, namespace: str = ARGUMENTS) -> Term:
    return f"<{namespace}{quote(path, safe='', errors='replace')}>"


def _of_values(call: Call, known: Knowledge) -> Iterator[str]:
    values = [each for each in call.values if _FIELD.fullmatch(each.path)]
    yield from (f"given {name}" for name in call.arguments if _is_field(name))
    yield from (f"given {each.path}" for each in values if "." in each.path)
    yield from (f"after {action}" for action in known.actions)
    chosen = {each.value for each in values if isinstance(each.value, str)}
    things = []
    for each in values:
        if _is_category(each.path, each.value):
            yield f"value {each.path} = {_spelt(each.value)}"
        elif type(each.value) in (str, int):
            yield from _of_name(each, known) if isinstance(each.value, str) else ()
            if thing := known.things.get(str(each.value)):
                things.append((each, _fields(thing, chosen)))
    for reference, fields in things:
        yield from _of_thing(reference, fields)
    yield from _of_amounts(call, values, things)
    yield from _of_pairs(values, known)
    lists = [each for each in values if _is_flat_list(each.value)]
    for one, other in combinations(lists, 2):
        if one.holder is other.holder and len(one.value) != len(other.value):
            yield "uneven " + " and ".join(sorted([one.path, other.path]))


def _fields(thing: dict[str, Any], chosen: set[str]) -> dict[str, Any]:
    """Of a table such as the seats of each cabin, the entry that the call names."""
    return {
        key: next((v for k, v in field.items() if k in chosen), None)
        if isinstance(field, dict)
        else field
        for key, field in islice(thing.items(), _MOST_FIELDS)
        if _is_field(key)
    }


def _of_name(each: Value, known: Knowledge) -> Iterator[str]:
    names = list(names_in(each.value)) if len(each.value) < 300 and " " not in each.value else []
    if not names:
        return
    field = each.field
    yield f"form {field} like {shape(each.value)}"
    if not all(name in known.holders for name in names):
        yield f"unreturned {field}"
        if not all(name in known.holders or name in known.spoken for name in names):
            yield f"unseen {field}"
    labels = known.labels.get(each.value, ())
    if not any(field.rstrip("s").lower().endswith(label.rstrip("s").lower()) for label in labels):
        yield from (f"labelled {field} as {label}" for label in labels if _is_field(label))
    if is_particular(names[-1]):
        users = known.used.get(names[-1], set())
        yield from (f"used {field} by {action}" for action in users)
        if not users.isdisjoint(known.actions):
            yield f"handled {field}"


def _of_thing(reference: Value, fields: dict[str, Any]) -> Iterator[str]:
    """The fields of the object that an id stands for, and how the arguments beside it compare."""
    for key, field in fields.items():
        name, given = f"{reference.field}'s {key}", reference.holder.get(key, field)
        if _is_category(key, field):
            yield f"field {name} = {_spelt(field)}"
            if given != field:
                yield f"differs {key} from {name}"
        elif is_number(field):
            yield from (f"below {name} < {limit}" for limit in _THRESHOLDS if field < limit)
            for other, amount in reference.holder.items():
                if is_number(amount) and amount > field and _is_field(other):
                    yield f"exceeds {other} > {name}"
        elif isinstance(field, list) and isinstance(given, list) and len(given) != len(field):
            yield f"length {key} unlike {name}"


def _of_amounts(
    call: Call, values: list[Value], things: list[tuple[Value, dict[str, Any]]]
) -> Iterator[str]:
    """How the items of a list compare with a head count, which is the length of another list."""
    holders = [*(fields for each, fields in things if "." not in each.path), call.arguments]
    sizes = {k: len(v) for h in holders for k, v in h.items() if type(v) is list and _is_field(k)}
    totals: Counter[tuple[str, str]] = Counter()
    for reference, fields in things:
        within = reference.path.partition(".")[0]
        for key, field in fields.items() if within != reference.path else ():
            if is_number(field):
                name = f"{reference.field}'s {key}"
                totals[within, name] += field
                heads = (k for k, size in sizes.items() if k != within and size > field)
                yield from (f"outnumbers {other} > {name}" for other in heads)
    paid: Counter[str] = Counter()
    for each in values:
        paid[each.path] += each.value if "." in each.path and is_number(each.value) else 0
    for (path, amount), ((within, name), total) in product((+paid).items(), totals.items()):
        others = [k for k in sizes if k in call.arguments and k not in (within, path.split(".")[0])]
        if not path.startswith(f"{within}."):
            if not others and amount < total:
                yield f"short {path} < {name}"
            short = (other for other in others if amount < total * sizes[other])
            yield from (f"shared {path} < {name} times {other}" for other in short)


def _of_pairs(values: list[Value], known: Knowledge) -> Iterator[str]:
    """Two ids of which one's object lacks the other, or that no step has shown together."""
    named = [e for e in values if isinstance(e.value, str) and looks_like_id(e.value)][:12]
    for owner in named:
        if owner.holder.get(owner.path) == owner.value and owner.value in known.things:
            held = repr(known.things[owner.value]) + owner.value
            absent = (e for e in named if e.value not in held and not is_date(e.value))
            yield from (f"lacks {each.path} in {owner.path}" for each in absent)
    for one, other in combinations(named, 2):
        if one.holder is other.holder and one.path != other.path:
            steps = [known.met.get(each.value.lstrip("#"), set()) for each in (one, other)]
            if any(steps) and steps[0].isdisjoint(steps[1]):
                yield "apart " + " and ".join(sorted([one.path, other.path]))


def _of_script(call: Call, known: Knowledge) -> Iterator[str]:
    made: set[str] = set()
    for command in call.commands:
        if command.role == "fallback":
            continue
        yield f"runs {command.action}"
        # A program that we do not know may have sub-commands, of which only one is broken.
        if command.words and programs.may_have_subcommands(command.action):
            yield from (
                f"runs {command.action} {w}" for w in command.words[:1] if _WORD.fullmatch(w)
            )
        yield from (f"flag {command.action} {flag}" for flag in command.flags)
        yield from (f"wrapped {wrapper} {command.action}" for wrapper in command.wrappers)
        if programs.weight(command.action) == programs.OWN_WORK:
            tops = (re.match(r"[a-z][a-z_-]*/", operand) for operand in command.operands)
            yield from (f"folder {command.action} in {top[0]}" for top in tops if top)
        if command.program in known.missing:
            yield "missing program"
        if command.action == "mkdir":
            made |= places_of(command.action, command.operands, ())
        folders = {posixpath.dirname(path) for path in command.outputs if "$" not in path}
        if folders - known.places - made:
            yield "unmade folder"
        if programs.weight(command.action) <= programs.FILES and command.action != "mkdir":
            paths = [p for p in command.operands if re.fullmatch(r"[\w.-]*/[\w./-]+", p)]
            if command.action not in programs.FEEDERS - {"cat"} and any(
                _is_new(path, known, made) for path in paths
            ):
                yield f"unknown {command.action}"
        made.update(command.outputs)


def _is_new(path: str, known: Knowledge, made: set[str]) -> bool:
    name = path.rstrip("/").rpartition("/")[2]
    seen = name in known.holders or name in known.used or name in known.spoken
    return not seen and path.rstrip("/") not in known.places and path.rstrip("/") not in made


def _is_field(name: str) -> bool:
    return bool(_FIELD.fullmatch(name)) and not looks_like_id(name)


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)


def _is_category(path: str, value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, bool)
    plain = _CATEGORY.fullmatch(value) and not is_personal_field(path)
    return bool(plain or (names_a_category(path) and _CLASS.fullmatch(value)))


def _spelt(value: Any) -> str:
    return value if isinstance(value, str) else str(value).lower()
