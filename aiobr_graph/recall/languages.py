"""The languages that share the Latin alphabet with English: telling them, and their stems.

A word alone does not show its language, so `words.stem` takes them all for English. Where the
texts around it do, `roots` takes off what endings that has left.
"""

from collections import Counter
from collections.abc import Sequence

from Stemmer import Stemmer

from aiobr_graph.text.words import stem

# By Snowball's name: common words that English lacks, then letters that few languages have.
_SIGNS = {
    "catalan": ("amb als dels els les és està són què una la el de", "·"),
    "czech": ("je jsou se na ve není jsem který jak kde má", "ěřů"),
    "danish": ("og er ikke på til af det en hvor hvad har", "æø"),
    "dutch": ("de het een en niet zijn naar voor op wordt waar wat heeft ligt", ""),
    "estonian": ("ja ei ning kus mis oli kui", "õ"),
    "finnish": ("ja ei ovat oli että missä mikä kanssa hän", "äö"),
    "french": ("le la les des du de une un et est sont dans pour avec sur pas au où quel", "çèêœ"),
    "german": (
        "der die das den dem des ein eine und ist sind im nicht von zu für auf bei wo wer wird",
        "äöüß",
    ),
    "hungarian": ("az egy és nem hogy vannak hol", "őű"),
    "italian": ("il lo la gli le di del della un una è sono nel nella che con al dove", "ìò"),
    "lithuanian": ("ir yra kur kad nėra", "ėįųū"),
    "norwegian": ("og er ikke på til av det en hvor hva har", "æø"),
    "polish": ("jest są się nie na w z że dla gdzie", "ąęłńśźż"),
    "portuguese": ("o um uma de da dos das em na não é são está estão para que onde", "ãõç"),
    "romanian": ("și în este sunt cu pe nu la de unde", "ășț"),
    "spanish": ("el la los las de del un una en y es está están para con por que al qué", "ñ"),
    "swedish": ("och är inte på att av det en ett för har", "åäö"),
    "turkish": ("ve bir bu için ile değil nerede çok", "ğışçöü"),
}
_WORDS = {language: frozenset(words.split()) for language, (words, _) in _SIGNS.items()}
_ANY = frozenset().union(*_WORDS.values())
_ENGLISH = frozenset(
    "the is are of and to for with that this it from not you".split()  # noqa: SIM905
)
# Their stemmers would make one person of Mario and Maria.
PLAIN_NAMES = frozenset(("catalan", "french", "italian", "portuguese", "spanish"))


def languages_of(words: Sequence[str]) -> list[str]:
    """The likeliest, if a text has more signs of it than of English. Names give no sign."""
    common = {word for word in words if word.islower()}
    common.update(word.lower() for word in words[:1] if word.istitle() and word.lower() in _ANY)
    letters = set("".join(word for word in common if not word.isascii()))
    if not letters and common.isdisjoint(_ANY):
        return []
    votes = Counter(
        {
            language: len(common & _WORDS[language]) + len(letters.intersection(own))
            for language, (_, own) in _SIGNS.items()
        }
    )
    most = max(len(common & _ENGLISH) + 1, *votes.values())
    return [language for language, count in votes.items() if count == most]


def roots(terms: Sequence[str], language: str) -> list[set[str]]:
    """For each term, what it may be a form of. Two forms of a word have one of those in common.

    English may have taken too much off the one, as the s of Dutch "fiets".
    """
    stems = Stemmer(language, 0).stemWords(terms)
    return [{term, root, stem(root)} for term, root in zip(terms, stems, strict=True)]
