"""Secrets that are known by the name they stand under: a key, a variable, a flag or a field."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import lru_cache
from re import Match

from aiobr_graph.redaction.shapes import RANDOM, Span, compiled, finder_of

REDACTED = "[REDACTED]"


class Name(IntEnum):
    """How strongly a name suggests a secret, and so how little is asked of its value."""

    ORDINARY = 0
    VAGUE = 1  # `KEY`, `--key`: the value must look drawn at random
    KEY = 2  # `MAILGUN_KEY`: long, with letters and digits
    LIKELY = 3  # `password_for_ci`: not a word or a number
    SURE = 4  # `password`, `API_KEY_PROD`: anything but a placeholder


_STEMS = "pass(?!e[dn]|ing)|secret|key|token|cred(?!it)|auth|cookie|pw|jwt|bearer|salt|_pat\\b"
_STEM_STARTS = tuple(re.findall(r"(?:^|\|)(\w+)(?:\(.*?\))?", _STEMS))
_CHINESE = ("密码", "密钥", "口令")
# These read a name as lower-case words joined by `_`.
_SURE = (
    r"pass_?(?:word|wd|phrase|code)s?|secrets?(?:_?(?:string|key))?|(?:api|access|private|secret"
    r"|account|signing|encryption|license|master|auth|subscription)_?keys?|credentials?|token"
    r"|(?:access|refresh|auth|api)_tokens|authorization|cookies?|pwd|(?:(?<=\w_)|(?<=store)"
    r"|(?<=key)|(?<=require)|(?<=ssh))pass|(?<=\w_)pw|masterauth|client_key(?=_data)|"
) + "|".join(_CHINESE)
_QUALIFIERS = (
    r"(?:_?\d+|_(?:v\d|prod|production|live|dev|development|stage|staging|test|qa|uat|local|ci"
    r"|old|new|primary|secondary|backup|admin|root|ro|rw|eu|us|value|data|base|b_?64|hex|plain"
    r"|confirm|confirmation))*"
)
# What follows the secret word says that the value is about a secret, and is none.
_ABOUT = (
    r"_(?:ids?|names?|files?|filename|paths?|dir|ur[il]|endpoint|arn|ref|types?|kind|env|var|header"
    r"|field|label|prefix|format|policy|length|len|size|count|limit|usage|used|budget|ttl|expiry"
    r"|expires|timeout|at|date|time|required|enabled|method|mode|provider|helper|command|cmd|stdin"
    r"|prompt|pattern|regex|error|address|symbol|version|algorithm|fingerprint|source|store|class"
    r"|user|username|host|scope|status|index|sha\d*|digest|checksum)(?![a-z])"
)
# Tokens that page through a listing, or that a language model counts, open nothing.
_HARMLESS = (
    r"(?:page|paging|pagination|next|prev|previous|continuation|cursor|sync|resume|progress"
    r"|idempotency|cancellation|stop|eos|bos|pad|unk|first|last|per|max|total|input|output)"
    r"_?token|\A(?:is|has|needs|requires|num|no|use|with)_"
    r"|(?:prior|pre|payment|return|work)_?authorization"
    r"|(?:first|second|boarding|day|single|multi|tests?|must|should|did|all|ask)_pass\b"
    r"|(?:pub|public|publishable|idempotency|cache|partition|sort|object|primary|foreign|row|item"
    r"|record|dedup|dedupe|unique|lookup|routing|group|issue|project|s_?3|file|gpg|host|site)_key"
)
_PLACEHOLDER = (
    r"(?i)(?:\[REDACTED.*|[-?]?\}|\d{1,3}\W*|#[\da-f]{6}|<\.\.\.>|\\?\$(?:\{\w+(?::?[-?][^}]*)?\}?|(?-i:[A-Z][A-Z_\d]*|[a-z_]+|\d)|env:\w+)"
    r"|(?:\$\{\w+\}\W?){2,}"
    r"|[$#]\{[^}]*[.(].*|%\w+%|%s|\$?\(.*\s.*|\$\(.*|\$?\{\{.*|\{[\w.]*\}|<[\w -]+>"
    r"|\*+|\.\.\.|x{3,}|null|none|nil"
    r"|true|false|0x[0-9a-f]{40}|undefined|str|string|required|optional|[|>][+-]?"
    r"|(?:bearer|basic|token|api-?key|key|bot)(?: (?:\[REDACTED\]|\$\S+|[$#]?\{.*))?)\Z"
)
# A call, a subscript or a chain of attributes, with a word in it as names in code have.
_EXPRESSION = (
    r"[&*!]?(?=[\w.?:]*?[a-z]{3})[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+"
    r"(?:!?[(\[<](?:\Z|[\w.*=:\[\](){}<>-]*+\Z)|(?<!\d)(?<=[a-z])[)}]++\Z)"
    r"|(?:self|this|os|process|config|settings|args|req|request|var|secrets|env)\.[A-Za-z_]|/\^"
)
_WORDS = (
    r"(?:(?:[A-Z]?[a-z]{2,15}+|[A-Z]{2,15}+|v(?=\d))(?![a-z])"
    r"(?:[\W_]?\d{1,4}(?![^\W_]))?[\W_]*+)+\Z"
)
# What follows a test runner's `PASS: `.
_TEST_NAME = rf"(?i:.*test)|[A-Za-z_.]+\(|{_WORDS}"
_KEYWORDS = (
    r"(?:int|bool|boolean|bytes|list|dict|number|[Aa]ny|async|await|new|void|function|lambda|self"
    r"|None|True|False|null|true|false|undefined|str|string)(?:\Z|[,;:)\]}])"
)
# A name or a chain of attributes, and then whatever closes the statement or the call around it.
_REFERENCE = r"([A-Za-z_]\w*(?:\??\.#?[A-Za-z_]\w*)*)(!?[,;:)}].*|!?\Z)"
_DECLARED = r"(?:\b(?:const|let|var) |\b(?:this|self)\.#?)\Z"

# A bare value is judged by its start: reading all of each would take quadratic time. It ends
# before the next pair of a query or a connection string, and before the next command.
_BARE = r"""(?:(?![&;,][\w.-]{1,40}=|&&|\\[nr"]|[&;,](?:\s|\Z))[^\s"'`，。])"""
_VALUE = (
    r"""(?:[bf]?"(?P<double>(?:[^"\\\n]|\\.)++)"|\\"(?P<escaped>[^"\n]+?)\\+"|`(?P<code>[^`\n]+)`"""
    rf"""|[bf$]?'(?P<single>[^'\n]+)'|(?P<bare>{_BARE}{{1,100}}))"""
)
# After the name may come the end of its quotes, subscript or emphasis, or its type.
_SIGN = (
    r"(?:\\?[\"']\]?|\*\*|: ?(?:str|string|String|&str)(?= ?=)| for [\w@.-]{1,60}(?=:))?"
    r"[ \t]{0,40}(?:=>|[:?]=|(?:[:=]|：)(?![=:]))(?:\*\*(?= ))?[ \t]{0,40}"
)
# The name may itself be a value: of `name` beside `value`, or a call's first argument.
_PAIRED = r"""["']? value=|["'] ?, ?(?=["'][^"'\n]+["'] ?[,)])|\((?=["'])"""
_ASSIGNMENT = rf"(?P<link>{_PAIRED}|{_SIGN}|(?i: is:? )|是|为|[ \t]+|>(?=[^<\n]+</)){_VALUE}"
# What follows a flag in its help, or in a sentence about it.
_NO_ARGUMENT = (
    r"[-|<>=\\]|\[?[A-Z_]+\]?\Z"
    r"|(?:and|or|for|in|is|to|with|requires|flags?|options?|headers?)[.,]?\Z"
)
_SETTER = r"(?:\bENV|\bset(?:env|x)?(?: -\w+)*|\bconfig(?: --\w+)*) +\S*\Z"


@lru_cache(maxsize=4096)
def judge_name(name: str) -> Name:
    spaced = compiled(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])").sub("_", name[-80:])
    words = "_".join(compiled(r"[^\x00-/:-@\[-`{-\x7f]+").findall(spaced.lower()))
    if compiled(_HARMLESS).search(words):
        return Name.ORDINARY
    if compiled(rf"(?:{_SURE}){_QUALIFIERS}\Z").search(words):
        return Name.SURE
    inside = compiled(rf"(?:{_SURE})(?=_)").search(words)
    if inside and " " not in name and not compiled(_ABOUT).search(words, inside.end()):
        return Name.LIKELY
    if compiled(rf"\w_(?:key|pat|salt|auth|creds){_QUALIFIERS}\Z").search(words):
        return Name.KEY if " " not in name else Name.VAGUE
    if words in ("auth", "jwt", "pass", "bearer", "creds", "salt"):
        return Name.KEY
    return Name.VAGUE if name in ("--key", "KEY") else Name.ORDINARY


def is_secret(name: str, value: str) -> bool:
    """Whether this value, under this name, is a secret rather than a path or a placeholder."""
    kind = judge_name(name)
    if not kind or is_placeholder(value):
        return False
    if kind == Name.SURE:
        name = name.lower()
        # A constant that spells its own name, as the members of an enumeration do.
        if "_" in name and compiled("[_-]").sub("", value.lower()) == name.replace("_", ""):
            return False
        if name.endswith(("pwd", "credentials")) and compiled(r"[~.]?/|\w:\\").match(value):
            return False
        if name in ("token", "cookie", "authorization", "credential", "credentials"):
            return len(value) >= 6 and not (value.replace(" ", "").isalpha() and len(value) < 16)
        return True
    if compiled(r"\s|://|\A[~.]{0,2}/[a-z.]|\A[\d.:TZ+-]+\Z|\.[a-z]{2,4}\Z").search(value):
        return False
    if kind == Name.LIKELY:
        return len(value) >= 8 and (name.isupper() or bool(compiled(r"\d").search(value)))
    if kind == Name.KEY and name.isupper() and len(value) >= 12:
        return not compiled(_WORDS).match(value[:200])
    long = r"(?=.*\d)(?=.*[A-Za-z]).*?[^\W_]{16}" if kind == Name.KEY else r"[\da-f]{32,}\Z"
    return bool(compiled(f"{RANDOM}|{long}").match(value[:200]))


def is_placeholder(value: str) -> bool:
    return not value or bool(compiled(_PLACEHOLDER).match(value))


def looks_made_up(value: str) -> bool:
    """Whether a word of prose is more likely a password than English."""
    word = value.rstrip(".!?:)")
    return len(word) >= 6 and word.isascii() and not word.replace("-", "").isalpha()


def names_in(text: str) -> Iterator[Span]:
    """The words of a text that could name a secret."""
    narrow, end = text.encode("ascii", "replace").lower(), 0
    lowered, stems = narrow.decode(), compiled(_STEMS)
    for _, at, _ in finder_of(_STEM_STARTS).find_matches_as_indexes(narrow, overlapping=True):
        if at < end or not (stem := stems.match(lowered, at)):
            continue
        before = text[max(0, stem.start() - 60) : stem.start()][::-1]
        start = stem.start() - _end(r"[\w-]*", before, 0)
        end = _end(r"[\w-]{0,60}", text, stem.end())
        if start == stem.start() and stem[0] == "key":
            start -= _end(r"(?i: (?:ipa|ssecca|etavirp|terces|esnecil|retsam))?", before, 0)
        if judge_name(text[start:end]) or text[start - 1 : end + 1] in ("?key=", "&key="):
            yield start, end
    if not text.isascii():
        yield from (name.span() for name in compiled("|".join(_CHINESE)).finditer(text))


def _end(pattern: str, text: str, start: int) -> int:
    match = compiled(pattern).match(text, start)
    return match.end() if match else start


def named_values(text: str, names: Iterable[Span]) -> Iterator[Span]:
    """Where the text gives one of these names, which are from `names_in`, a value beside it."""
    hidden = 0
    for start, end in names:
        match = compiled(_ASSIGNMENT).match(text, end)
        if match is None or (start < hidden and text[start].isascii()):
            continue
        first, last = match.span(match.lastgroup or 0)
        name, before = text[start:end], text[max(0, start - 60) : start]
        bare = _BARE
        if match["link"] == ">":
            bare, last = "[^<]", text.index("<", first)
        elif before.endswith(("?", "&")) and match["link"] == "=":
            bare, last = r"[^\s\"'&]", min(last, _end(r"[^\s\"'&]{1,100}", text, first))
        if _assigns("--key" if name == "key" else name, before, match, text[first:last]):
            hidden = _end(f"{bare}*+", text, last) if match["bare"] else last
            yield first, hidden


def _assigns(name: str, before: str, match: Match[str], value: str) -> bool:
    link, quoted = match["link"], match["bare"] is None
    if not is_secret(name, value) or (link == ">" and not before.endswith(("<", ":", "."))):
        return False
    if name == "PASS" and link == ": " and compiled(_TEST_NAME).match(value):
        return False
    if link == "(":
        return name.lower().startswith(("set", "with"))
    if "," in link:
        is_call = compiled(r"""\( ?["']\Z""").search(before)
        return bool(is_call) and (name.isupper() or looks_made_up(value)) and not judge_name(value)
    if link.isspace():
        if name.startswith("-") or compiled(_SETTER).search(before):
            return not compiled(_NO_ARGUMENT).match(value)
        # Elsewhere only a value that cannot be the next word of a sentence follows with no sign.
        mixed = compiled(r"(?=.*\d)(?=.*[A-Za-z])[^(\[]{6,}\Z").match(value)
        if name.lower() == "password":
            return (
                bool(mixed) or (quoted and name.isupper()) or (value.isdigit() and len(value) > 5)
            )
        return bool(mixed and compiled(RANDOM + r"|[^\W_]{16}").match(value))
    if quoted or link == ">":
        return True
    if _is_code(name, before, match, value):
        return False
    in_prose = link.strip().lower() in ("is", "is:", "是", "为") or link.startswith(" for ")
    follows = match.string[match.end() : match.end() + 1 + len(REDACTED)]
    word_follows = follows[:1] == " " and (follows[1:2].isalpha() or follows[1:] == REDACTED)
    more_words = link.endswith(" ") and word_follows
    return looks_made_up(value) or len(value) >= 16 if in_prose or more_words else True


def _is_code(name: str, before: str, match: Match[str], value: str) -> bool:
    """Whether a bare value is an expression or another variable. Code quotes its strings."""
    link = match["link"]
    if " = " in link and compiled(r"\$\w+(?:->|\[)").match(value):
        return True
    if " = " in link and compiled(_DECLARED).search(before):
        return not compiled(r"\d|\w*\d[A-Za-z]+\d\w*\Z").match(value)
    if value[0] in "{[(":
        return not compiled(r"(?=.*\d)(?=.*[A-Z])(?=.*[a-z])\W[^=:,]{8,}[^\])}]\Z").match(value)
    if link == "=" and (name.isupper() or name[0] == "-"):
        return bool(compiled(_EXPRESSION).match(value) and compiled(r"[(\[]\Z|\.").search(value))
    if compiled(_KEYWORDS).match(value):
        return True
    if compiled(_EXPRESSION).match(value.rstrip(";,")):
        return not compiled(r"\w+[(\[<]\w*\d\w*[A-Za-z]\w*\Z|[A-Z][a-z]+\(\d+\)").match(value)
    reference = compiled(_REFERENCE).match(value)
    if reference is None:
        return False
    chain, rest = reference.groups()
    if chain == name:
        return True
    if compiled(r"\w").search(rest) and not rest.startswith(")"):
        return False
    # Passwords mostly have digits. In code a variable may end in one, and an attribute seldom does.
    if not compiled(r"(?:[A-Za-z_]+\d{0,2}\??\.#?)*[A-Za-z_]+\Z").match(chain):
        return False
    goes_on = compiled(r"[,;]\s*\n| [|=?(]").match(match.string, match.end())
    ends = " = " in link and match.string.startswith(";", match.end())
    declared = " = " in link and compiled(r"(?:\n {2,}|\.|, )\Z").search(before)
    compound = compiled(r"[_.]|[a-z][A-Z]").search(chain) and compiled(_STEMS).search(chain.lower())
    of_words = compiled(_WORDS).match(chain.rpartition(".")[2].lstrip("_"))
    closes = "." in chain and rest.startswith((";", ")", ":"))
    return bool(goes_on or ends or declared or closes or (compound and of_words))
