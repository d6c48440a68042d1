"""Secrets that are known by their own form, or by where a protocol or a program takes them."""

import re
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import BytesAhoCorasick

Span = tuple[int, int]

# A key may follow a letter where that ends an escape: of JSON, of a URL, or a terminal's colour.
_ESCAPE = r"(?<=\\[nrt])|(?<=%[23][0-9A-F])|(?<=\[\dm)|(?<=[\[;]\d\dm)"
_START = rf"(?:(?<![A-Za-z0-9])|{_ESCAPE})"
# Ordinary ids (UUIDs, hashes, order numbers) have letters of one case.
RANDOM = r"(?=[\w+/-]{0,40}?[a-z])(?=[\w+/-]{0,40}?[A-Z])(?=[\w+/-]{0,40}?\d)[\w+/-]{20,}"
_UNBROKEN = r"(?=[\w-]{0,60}?[^\W_]{16})"
_VENDORS = (
    r"(?<!-)sk-(?:(?:proj|ant|svcacct|admin|or|lf)-|" + _UNBROKEN + r")[\w-]{16,}",
    r"(?:[sr]k_(?:live|test|prod)_|whsec_)[^\W_]{12,}",
    r"gh[pousr]_[^\W_]{20,}",
    r"(?:github_pat_|lsv2_|gl(?:pat|dt|rt|ptt|cbt|ft|oas|soat|imt|agent)-|GR1348941)[\w-]{20,}",
    r"(?:A[KS]IA[A-Z0-9]{16}|LTAI[^\W_]{20}|NR(?:AK|II)-[\w-]{27,}|SK[0-9a-f]{32})\b",
    r"(?:xox[a-z]|xapp)-[\w-]{10,}",
    r"AIza[\w-]{30,}|(?:ya29\.|GOCSPX-)[\w.-]{19,}\w",
    r"(?:hf|npm|gsk|r8|shp(?:at|ca|pa|ss)|do[opr]_v1|lin_api|pnu|rubygems|sntryu|sbp|ntn|figd|nfp"
    r"|rdme|glsa|CLOJARS|api_org|secret)_[^\W_]{30,}\w*",
    r"(?:xai|pplx|pul|key|tvly(?:-dev|-prod)?|xkeysib|PMAK|nvapi|sq0(?:atp|csp)|tskey-\w{3,6})-"
    + _UNBROKEN
    + r"(?=[\w-]{0,40}?\d)[\w-]{22,}",
    r"(?:pypi-AgE|ATATT3|AGE-SECRET-KEY-1|dckr_pat_|pscale_\w{2,5}_|sb_secret_|pcsk_|fo1_|sha256~"
    r"|hv[sbr]\.|dp\.(?:pt|st|sa|ct)\.|dt0c01\.)[\w.=-]{26,}(?<!\.)",
    r"(?:ops_eyJ|sntrys_eyJ|glc_eyJ|eyJrIjoi|fm[12][ar]?_)[\w+/=-]{60,}",
    r"dapi[0-9a-f]{32}|[0-9a-f]{32}-us\d{1,2}\b|[^\W_]{14}\.atlasv1\.[\w=-]{50,}",
    r"(?<![\w~.-])[\w~.]{3}\dQ~[\w~.-]{31,34}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"(?<![_-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
)
_KEY = f"{_START}(?:{'|'.join(_VENDORS)})"
# Each vendor's key is a long run of these, and few other words are, so only such runs are searched.
_KEY_BYTES = bytes(
    ord("x") if chr(byte).isalnum() or chr(byte) in "_.~+/=-" else ord(" ") for byte in range(256)
)
_SHORTEST_KEY = b"x" * 15

# The rest of one command, which may go on after a backslash at the end of a line.
_LATER = r"(?:\\\r?\n|[^\n;|]){0,400}?\s"
_WORD = r"""(?:'([^'\n]+)'|\\?"([^"\n]+?)\\?"|([^\s'"-][^\s'"]*?)(?=;?(?:[\s'"]|\Z)))"""
_USER = r"""(?:'[^\s:']{0,100}:([^'\n]+)'|"[^\s:"]{0,100}:([^"\n]+?)\\?"|\S{0,100}?:([^\s'"]+))"""
# The programs that take a password after a flag of one letter.
_FLAGS = {
    ("login", "twine", "mongo"): r"(?:login|twine|mongo(?:sh|dump|restore|export|import)?)\b"
    + _LATER
    + r"-p[ =]?(?!\d{1,5}(?::\d+)?(?!\S))",
    ("mysql", "mariadb", "7z"): rf"(?:mysql|mariadb|7z)[\w-]*{_LATER}-p(?!assword)",
    ("sshpass",): r"sshpass -p ?",
    ("redis-cli", "valkey-cli"): rf"(?:redis|valkey)-cli{_LATER}-a +",
    (" -p ",): rf"(?:sqlcmd|bcp|(?:un)?zip|mosquitto_[ps]ub|ipmitool){_LATER}-P +",
    ("ldap", "-password"): rf"(?:ldap\w+|add-\w+-password){_LATER}-w +",
    ("ssh-keygen",): rf"ssh-keygen{_LATER}-[NP] +",
    ("openssl",): rf"openssl{_LATER}(?:-k +|-pass\w* +pass:)",
    ("secret set",): rf"secret set{_LATER}(?:-b|--body|--value)[ =]",
    ("htpasswd",): r"htpasswd +-(?:\w*n\w*b\w*|\w*b\w*n\w*|\w*b\w* +\S+) +\S+ +",
    ("rabbitmqctl",): r"rabbitmqctl +(?:add_user|change_password) +\S+ +",
    ("vault login",): r"vault login +(?!\w+=)",
    ("-securestring",): r"(?i:ConvertTo-SecureString +(?:-String +)?)",
    ("identified ",): r"(?i:identified (?:with \w+ )?by )(?=['\"])",
}
# Each pattern runs only on text that holds one of its hints, in lower case: one pass for all
# those is far cheaper than a search. Where a pattern has groups, the last to match is the secret.
_PLACES = (
    (
        ("private key",),
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----[\s\S]*?"
        r"(?:-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----|\Z)",
    ),
    (("hooks.slack",), r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})"),
    (("webhook",), r"/(?:api/webhooks/\d{1,30}|IncomingWebhook)/([\w/-]{30,})"),
    (("/bot",), r"/bot\d{6,12}:([\w-]{30,})"),
    (("bearer",), r"(?i:\bbearer) +((?=[a-z]*[A-Z0-9._~+/-][\w.~+/-])[\w.~+/-]{8,}=*)"),
    (("authorization",),
     r"(?i:authorization\W{1,4}(?:basic|token|bearer|api-?key|key|bot)) +([\w.~+/-]{6,}=*)"),
    (("cookie:",), r"""(?i:\bcookie): ?([\w.-]{1,100}=[^\s"';]*(?:; ?[\w.-]+=[^\s"';]*)*)"""),
    (("://",), r"""://[^\s/:"'\[]{0,200}:(?!(?:\d{1,5}|\$?\{\w+\}|\$[A-Z_]+)[/?#,])(?!//)"""
               r"""([^\s"']{1,200}?)@(?![^\s"'/?]{0,200}@)"""),
    (("://",), r"://((?=[a-zA-Z]{0,40}\d)[^\W_]{20,200})(?::(?:x-oauth-basic)?)?@"),
    (("@tcp(",), r"\w:([^\s:\"']{1,200})@tcp\("),
    (("sig=", "signature="), r"(?i:[?&](?:sig|x-amz-signature|x-goog-signature))=([\w%+/=-]{16,})"),
    (("curl", "http ", "https "),
     rf"(?:curl(?:\.exe)?{_LATER}(?:-[a-zA-Z]{{0,4}}[uU]|--(?:proxy-)?user)[ =]?"
     rf"|https?(?= ){_LATER}(?:-a|--auth)[ =]){_USER}"),
    (("smbclient",), rf"smbclient{_LATER}-U ?['\"]?[^\s%]{{1,100}}%([^\s'\"]+)"),
    (("auth=", "basicauth("), r"""(?:auth=|BasicAuth)\(['"][^'"\n]{0,100}['"], ?['"]([^'"\n]+)"""),
    (("-stdin", "--with-token", "sudo -s", "chpasswd", "secret "),
     rf"(?:echo(?: -n)?|printf(?: ['\"]?%s['\"]?)?) +{_WORD} *\|[^\n;|]{{0,200}}?"
     r"(?:--password-stdin|--with-token|sudo -S|chpasswd|secret (?:set|put|create))"),
    *((hints, rf"\b{flag}{_WORD}") for hints, flag in _FLAGS.items()),
)  # fmt: skip
_HINTS = tuple({hint: None for hints, _ in _PLACES for hint in hints})


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled at first use, since most processes meet no secret."""
    return re.compile(pattern, re.ASCII)


@cache
def finder_of(words: tuple[str, ...]) -> BytesAhoCorasick:
    return BytesAhoCorasick([word.encode() for word in words])


def known_shapes(text: str) -> Iterator[Span]:
    """Where the text holds a vendor's key, or a password in a URL, a header or a command."""
    narrow = text.encode("ascii", "replace")
    runs, end = narrow.translate(_KEY_BYTES) + b" ", 0
    while (start := runs.find(_SHORTEST_KEY, end)) >= 0:
        end = runs.find(b" ", start)
        if not _is_plain(narrow[start:end]):
            yield from (key.span() for key in compiled(_KEY).finditer(text, start, end))
    found = finder_of(_HINTS).find_matches_as_indexes(narrow.lower(), overlapping=True)
    present = {_HINTS[hint] for hint, _, _ in found}
    if not present:
        return
    for hints, pattern in _PLACES:
        if not present.isdisjoint(hints):
            yield from (m.span(m.lastindex or 0) for m in compiled(pattern).finditer(text))


def _is_plain(word: bytes) -> bool:
    """Whether a long word is made of short ones in lower case, as paths and dates are."""
    short = b"x" * 10 not in word.translate(_ALPHANUMERIC)
    return short and (word.islower() or word[:1].isdigit())


_ALPHANUMERIC = bytes(ord("x") if chr(byte).isalnum() else ord(" ") for byte in range(256))
