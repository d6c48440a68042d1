"""Tokens that name one thing: ids, dates, addresses and paths."""

import re
from functools import lru_cache
from itertools import filterfalse

from aiobr_graph.text.words import parts, split

_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_@./-]{1,198}[A-Za-z0-9]")
_TOKEN_BYTES = re.sub(rb"[^A-Za-z0-9_@./-]", b" ", bytes(range(256)))
_MARKED = re.compile(r"[0-9_@./]|^[A-Z]+$")
_CODE = re.compile(r"[A-Z0-9]+")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T[\d:.]+Z?)?")
_ID = re.compile(r"\d{3}|\w@\w|\b(?=[A-Z\d]{5,}\b)(?=\w*\d)(?=\w*[A-Z])|[a-f\d]{12}")
_PERSON_TEXT = """account address assignee author beneficiary buyer caller client contact customer
    email employee guest holder login name owner patient payee person recipient reporter requester
    sender student surname user username"""
_PERSON_KEYS = frozenset(_PERSON_TEXT.split())
_CLASSIFYING = ("category", "kind", "mode", "phase", "stage", "state", "status", "type")
_PRIVATE_TEXT = "city dob iban id key password phone postcode secret street token uid zip"
_PRIVATE_KEYS = _PERSON_KEYS.union(_PRIVATE_TEXT.split())


def identifiers(text: str) -> list[str]:
    """The tokens that are no plain words, in order."""
    return list(filter(_MARKED.search, _TOKEN.findall(text)))


def distinct_identifiers(text: str) -> set[str]:
    """The same as a set. A long text repeats its words, and each is looked at once."""
    words = set(text.encode("ascii", "replace").translate(_TOKEN_BYTES).split())
    plain = filter(bytes.isalpha, filterfalse(bytes.isupper, words))
    return set(identifiers(b" ".join(words.difference(plain)).decode()))


def looks_like_id(text: str) -> bool:
    """Whether the text holds a value that is surely no word of a language or a schema."""
    return bool(_ID.search(text))


def is_date(token: str) -> bool:
    return bool(_DATE.fullmatch(token))


@lru_cache(maxsize=4096)
def shape(token: str) -> str:
    """What ids of one kind share: `ann_lee_42` and `bo_kim_7` are both `a_a_9`."""
    if "@" in token:
        return "@"
    if "/" in token and not token[0].isdigit():
        return "/"
    if token.isdigit():
        return f"9*{min(len(token), 12)}"
    if _CODE.fullmatch(token):
        return f"A*{min(len(token), 12)}"
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", token))[:10]


@lru_cache(maxsize=4096)
def field_words(key: str) -> frozenset[str]:
    return frozenset(part.lower() for word in split(key) for part in parts(word))


def names_a_person(key: str) -> bool:
    """Whether a field of this name holds who someone is."""
    return not _PERSON_KEYS.isdisjoint(field_words(key))


def names_a_category(key: str) -> bool:
    return key.lower().endswith(_CLASSIFYING)


def may_name_someone(key: str, value: object) -> bool:
    """A field may be called anything, so several words pass only as a category in lower case."""
    if isinstance(value, str) and " " in value and not (names_a_category(key) and value.islower()):
        return True
    return names_a_person(key)


def is_personal_field(key: str) -> bool:
    """Whether a field of this name holds anything that is someone's own."""
    return not _PRIVATE_KEYS.isdisjoint(field_words(key))


def sample_of(shape: str) -> str:
    """A made-up value of this `shape`."""
    if repeated := re.fullmatch(r"([A9])\*(\d+)", shape):
        return ("AB12CD34EF56" if repeated[1] == "A" else "123456789012")[: int(repeated[2])]
    return {"@": "abc@abc", "/": "abc/abc"}.get(shape) or shape.replace("a", "abc").replace(
        "9", "123"
    )
