"""Two things that Oxigraph's parser cannot take: deep nesting, and very long literals."""

import json
import re
import secrets

from aiobr_graph.files import limits
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf import terms

# Its buffer holds 16 MiB, and a character may take four bytes.
_LONG_LINE = 2**21
_OPENING = ("[", "(", "{", "<<")
# Each match passes over strings, IRIs and comments, and ends at a bracket.
_UP_TO_BRACKET = re.compile(
    r'(?:[^"\'<>#\\\[\](){}]++|<[^<>"\s]*+>|#[^\r\n]*+|\\.'
    r'|"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?|"(?:[^"\\\n]++|\\.)*+"?'
    r"|'''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?|'(?:[^'\\\n]++|\\.)*+'?"
    r"|<(?!<)|>(?!>))*+(?:(<<|[\[({])|(>>|[\])}]))?",
    re.DOTALL,
)


def check_nesting(text: str, name: str) -> None:
    """Deep blank nodes and lists are slow to read, and deep triple terms crash the process."""
    if sum(map(text.count, _OPENING)) <= limits.MAX_NESTING:
        return
    depth = 0
    for token in _UP_TO_BRACKET.finditer(text):
        depth = max(0, depth + bool(token[1]) - bool(token[2]))
        if depth > limits.MAX_NESTING:
            line = text.count("\n", 0, token.end()) + 1
            raise UnreadableError(
                f"{name}:{line}  is nested deeper than the limit of {limits.MAX_NESTING} levels"
            )


def without_long_literals(text: str) -> tuple[str, dict[terms.Term, terms.Term]]:
    """The text with a short literal for each very long one, and what each stands for."""
    lines = text.split("\n")
    lifted = {}
    for number, line in enumerate(lines):
        if len(line) > _LONG_LINE and '"' in line:
            start, end = line.index('"'), line.rindex('"') + 1
            try:
                literal = terms.text(json.loads(line[start:end], strict=False))
            except ValueError:
                continue
            lifted[stand_in := terms.text(secrets.token_hex())] = literal
            lines[number] = line[:start] + stand_in + line[end:]
    return "\n".join(lines), lifted
