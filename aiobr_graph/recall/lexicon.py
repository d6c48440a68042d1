"""The few words that ranking treats apart, as terms."""

from functools import cache

from aiobr_graph.text.words import NOW_WORDS, split, stem


def _terms(words: str) -> frozenset[str]:
    """Those beyond ASCII are given as terms, since stemming them would load a library."""
    return frozenset(stem(word) if word.isascii() else word for word in words.split())


# A question with one of these asks for the present, which needs no such word in its answer.
PRESENT = _terms("current latest newest present right still today 现 目 前 当")

# They say that something is now otherwise, and not what.
CHANGE = NOW_WORDS | _terms("""
    adopted anymore became become bumped changed correction current currently decreased effective
    henceforth increased instead joined latest longer lowered migrated moved new now nowadays
    over postponed promoted raised reassigned recently reduced relocated renamed replaced
    rescheduled revised set switched today transferred updated upgraded
    现 改 换 搬 迁 新 变 已
""")

# With one of these, what a sentence says is past or in doubt.
DOUBT = _terms("former formerly once originally previous previously whether wondered 曾")

# With one of these, a sentence may only tell of a fact.
TALK = _terms("asked checked discussed documented mentioned question reviewed talked 问")

# They can be left out of the name of a fact: "the rack number" is "the rack".
EMPTY = _terms("""
    amount count favorite favourite id level name number preferred setting size type usual value
    version
""")

EMPHASIS = _terms("absolutely actually definitely really simply totally truly")

# A fact with one of these put in is still about the same thing, and says the opposite.
NEGATIONS = _terms("""
    never no not cannot aren couldn didn doesn don hasn haven isn shouldn wasn weren wouldn
    nicht kein keine keinen nie niet geen ne pas jamais nunca nao non inte ikke ei nem degil
    不 没 не нет لا لم ليس לא नह δεν 안
""")

LINKING = _terms("is are was were has have 是 为")

# Each state, and the changes that begin it.
BEGINNINGS = {
    _terms(state): _terms(changes)
    for state, changes in {
        "live reside based located hosted run home city town": "moved relocated migrated",
        "work employed employer job": "joined",
        "use prefer run": "switched adopted migrated upgraded",
        "own manage lead maintain": "over transferred reassigned",
        "called named": "renamed",
        "scheduled due start": "postponed rescheduled moved",
    }.items()
}

# They make a word its opposite.
NEGATIVE_PREFIXES = ("un", "dis", "in", "im", "non", "des", "не")

_OPPOSITES = """
    love like enjoy adore prefer want / hate dislike detest loathe despise avoid,
    allow permit approve accept grant / forbid forbidden prohibit ban block deny reject refuse,
    enable activate / disable deactivate, start resume / stop quit pause, open / close shut,
    include / exclude, support / oppose, pass succeed work / fail broken, win won / lose,
    require mandatory / optional, public / private, online / offline, true / false, good / bad,
    present / absent missing, increase / decrease, high / low, fast / slow, cheap / expensive,
    always / never rarely, married / divorced single, free available / busy,
    liebt liebe mag / hasst hasse, aime adore / deteste, ama amo adora adoro / odia odio odeia,
    encanta gusta / disgusta, kocha lubi / nienawidzi, sever seviyor / nefret,
    любит люблю обожает / ненавидит ненавижу, включен / выключен отключен, разрешен / запрещен,
    يحب تحب أحب / يكره تكره أكره, אוהב אוהבת / שונא שונאת, पसंद / नापसंद नफ़रत,
    喜欢 喜歡 爱 / 讨厌 討厭 恨, 启用 开启 / 禁用 关闭, 允许 / 禁止, 好き / 嫌い, 좋아 / 싫어
"""


@cache
def opposites(*, ascii: bool) -> dict[str, list[str]]:
    """For each of some words, as its terms, those that say the opposite."""
    found: dict[str, list[str]] = {}
    for pair in _OPPOSITES.split(","):
        if pair.isascii() or not ascii:
            one, other = (
                [" ".join(map(stem, split(word))) for word in side.split()]
                for side in pair.split("/")
            )
            found |= dict.fromkeys(one, other) | dict.fromkeys(other, one)
    return found
