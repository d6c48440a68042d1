"""The one tokenizer: text as words, words as terms.

`terms` is what most callers want. It is made of `split`, `parts`, `stem` and `paired`.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import groupby, pairwise
from typing import Any

from Stemmer import Stemmer

# "Now" in other languages, folded, where it is no common word or name in English.
NOW_WORDS = frozenset(
    """
    ahora actualmente agora atualmente adesso attualmente ormai maintenant desormais actuellement
    jetzt inzwischen mittlerweile nu voortaan tegenwoordig numera teraz obecnie nyni acum
    nykyaan nyt simdi artik сейчас теперь тепер зараз τωρα الان עכשיו כעת अब अभी
    """.split()  # noqa: SIM905
)

# They shape a sentence or are a courtesy, and say nothing of its topic. A negation does.
STOP_WORDS = NOW_WORDS.union(
    """
    a about after again all also am an and any are as at be been before being both but by can
    could d did do does doing each for from had has have having he her here hers herself him
    himself his how i if in into is it its itself just ll m many me much my myself of on or our
    ours please re s shall she should so some such t than that the their theirs them themselves
    then there these they this those to too us ve very was we were what when where which while
    who whom whose why will with would you your yours
    ah currently hello hey hi now nowadays oh okay thank thanks up
    的 是 了 在 吗 呢 吧 啊 什 么 哪 谁 怎 和 我 你 他 她 它 们 这 那 个
    """.split()  # noqa: SIM905
)

# Any request is put in these, whatever it is for. In a memory they can be the point.
ASKING_WORDS = frozenset({"assist", "help", "hoping", "im", "like", "looking", "need", "want"})

# Each verb, then the forms of it that no stemmer can know.
_IRREGULAR_VERBS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven,
    eat ate eaten, feel felt, find found, fly flew flown, forget forgot forgotten, get got gotten,
    give gave given, go goes went gone, grow grew grown, hear heard, hold held, keep kept,
    know knew known, lead led, lose lost, make made, meet met, pay paid, ride rode ridden, run ran,
    say said, see saw seen, sell sold, send sent, sing sang sung, sleep slept, speak spoke spoken,
    spend spent, take took taken, teach taught, tell told, think thought, wear wore worn,
    write wrote written
"""
_PLAIN_FORMS = {
    form: verb for verb, *forms in map(str.split, _IRREGULAR_VERBS.split(",")) for form in forms
}

# C++, C# and g++ keep their signs.
_SIGNED = r"[A-Za-z](?:\+\+|#)(?![A-Za-z+#])"
# So do Notepad++, Disney+ and F*. But there the sign may be code or emphasis: see `parts`.
_SIGN = r"(?:(?:(?<=[A-Za-z])(?:\+\+?|#)|(?<=\b[A-Z])\*)(?![A-Za-z0-9+#*]))?"
_ASCII_WORD = re.compile(f"{_SIGNED}|[A-Za-z0-9]+{_SIGN}")
# Scripts whose words are not marked by spaces (Hangul joins its particles on), and pictographs.
_CHARACTER = (
    r"[[\p{Ideographic}\p{Hiragana}\p{Word_Break=Katakana}\p{Hangul}\p{Line_Break=SA}]&&\w"
    r"||[\p{Extended_Pictographic}--[\x00-\u25ff]]]"
)
_LETTER = rf"[\w--\p{{Connector_Punctuation}}--{_CHARACTER}]"
_WORD = rf"{_SIGNED}|{_CHARACTER}\p{{Mark}}*|(?!\p{{Mark}}){_LETTER}+{_SIGN}"
# Soft hyphens, joiners and the like lie inside words, but a zero-width space parts them.
_INVISIBLE = r"[\p{Default_Ignorable_Code_Point}\u0640--\u200b]"
# In these scripts a mark is an accent or an optional vowel. In others it is a letter's worth.
_ACCENTS = r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}--и])\p{Mark}+"
_HUMP = r"(?<=[{l}0-9])(?=[{u}][{l}])|(?<=[{l}])(?=[{u}])|(?<=[{u}])(?=[{u}][{l}]{{2}})"
_ASCII_HUMP = re.compile(_HUMP.format(l="a-z", u="A-Z"))

_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
    # Persian's kaf and yeh, and Ukrainian's vowels, as the stemmer of their script knows them.
    | {"ک": "ك", "ی": "ي", "і": "и", "є": "е"}
)
# Snowball's stemmer for each script, by the first word of its letters' names.
_STEMMERS = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "LATIN": "english",
    "TAMIL": "tamil",
}
# The article, conjunctions and prepositions that Hebrew and Arabic join to the next word.
_PROCLITICS = re.compile("^(?:[והבלמכש]+(?=...)|[وف](?=[بك]?ال..|لل..))")
_LONGEST_WORD = 64


@cache
def _unicode(pattern: str) -> Any:
    """Python's own `\\w` ends a word at a vowel sign. Plain English does not pay for the import."""
    import regex

    return regex.compile(pattern, regex.VERSION1)


def terms(text: str) -> list[str]:
    """The stems of a text in order, without stop words, with camelCase names in their parts.

    A script without spaces gives its pairs of characters.
    """
    stems = [stem(part) for word in split(text) for part in parts(word)]
    kept = ["" if each in STOP_WORDS else each for each in stems]
    return list(filter(None, kept if text.isascii() else paired(kept)))


def split(text: str) -> list[str]:
    """The words of a text in their own case. In a script without spaces, each character is one.

    Unicode says what a letter is. Punctuation always parts words, as in snake_case and "Ada's".
    """
    if text.isascii():
        return _ASCII_WORD.findall(text)
    plain = unicodedata.normalize("NFKC", _unicode(_INVISIBLE).sub("", text))
    return list(_unicode(_WORD).findall(plain))


def parts(word: str) -> list[str]:
    """What a camelCase word is made of, or a name such as Notepad++ without its sign.

    Any other word is its own one part.
    """
    if word.endswith(("+", "#", "*")) and not re.fullmatch(_SIGNED, word):
        word = word.rstrip("+#*")
    if word.islower() or word.isupper() or word[1:].islower():
        return [word]
    hump = _ASCII_HUMP if word.isascii() else _unicode(_HUMP.format(l=r"\p{Ll}", u=r"\p{Lu}"))
    return list(hump.split(word))


def fold(word: str) -> str:
    """Without case or accents, and with ASCII digits."""
    if word.isascii():
        return word[:_LONGEST_WORD].lower()
    bare = _unicode(_ACCENTS).sub("", unicodedata.normalize("NFD", word[:_LONGEST_WORD].casefold()))
    letters = unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)
    return "".join([str(int(each)) if each.isdecimal() else each for each in letters])


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    """A word folded and without its endings. Only a stop word gives a stop word.

    The script chooses the Snowball stemmer, and Latin letters are taken for English.
    """
    folded = fold(word)
    if not folded or folded in STOP_WORDS or has_digit(folded):
        return folded
    found = _PROCLITICS.sub("", _PLAIN_FORMS.get(folded, folded))
    if language := _STEMMERS.get(unicodedata.name(found[0], "").partition(" ")[0]):
        # A stemmer has state, so threads cannot share one.
        snowball = Stemmer(language, 0).stemWord
        found = snowball(found)
        # It takes a word's own first letter for a preposition, unless an article stood before it.
        while language == "arabic" and len(shorter := snowball(found)) < len(found):
            found = shorter
    return folded if not found or found in STOP_WORDS else found


def has_digit(word: str) -> bool:
    return not word.isalpha() and any(map(str.isdigit, word))


def is_character(word: str) -> bool:
    """Whether a word is one character of a script that has no spaces."""
    return word >= "\u0e00" and bool(_unicode(rf"{_CHARACTER}\p{{Mark}}*").fullmatch(word))


def paired(words: Iterable[str], joint: str = "") -> list[str]:
    """The words, with each run of such characters as its overlapping pairs."""
    found: list[str] = []
    for unspaced, group in groupby(words, is_character):
        run = list(group)
        found += map(joint.join, pairwise(run)) if unspaced and len(run) > 1 else run
    return found
