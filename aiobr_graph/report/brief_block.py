"""The marked block that holds the brief in a file such as AGENTS.md."""

import re

from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf import terms
from aiobr_graph.store import graphs
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.text.names import short_hash

_BEGIN = "<!-- aiobr:begin (`aiobr brief --write` replaces this block, from ledger {}) -->"
_END = "<!-- aiobr:end -->"
_MARK = re.compile(r"^\ufeff?(<!-- aiobr:(begin|end)\b.*-->)[ \t]*(?=\r?$)|^ {0,3}(```|~~~)", re.M)


def name_of(journal: Journal) -> str:
    """What a block calls its ledger. A copy has the same name."""
    return short_hash(journal.head().base)[:8]


def is_anothers(document: str, journal: Journal) -> bool:
    """Whether the document has a block that this ledger did not write."""
    marks = _marks(document)
    if [mark[2] for mark in marks] != ["begin", "end"]:
        return False
    if named := re.search(r"from ledger (\w+)", marks[0][1]):
        return named[1] != name_of(journal)
    # An earlier release's block names no ledger, but quotes what its own has held, unless
    # that has been erased.
    if journal.head().erased:
        return False
    lines = re.findall(r"(?m)^- .*", document[marks[0].end() : marks[1].start()])
    quoted = [max(re.findall(r"`+ ?([^`]+?)[ …]?`", line), key=len, default="") for line in lines]
    return bool(quoted) and 2 * len(_ever_held(journal, quoted)) <= len(set(quoted))


def rewritten(document: str, text: str, journal: Journal, *, replace: bool) -> str | None:
    """None if the block is another ledger's, and is not to be replaced."""
    if not replace and is_anothers(document, journal):
        return None
    return with_block(document, text, name_of(journal))


def with_block(document: str, text: str, ledger: str) -> str:
    """The document with this text in its marked block, or with no block if there is no text."""
    newline = "\r\n" if "\r\n" in document else "\n"
    block = "\n".join([_BEGIN.format(ledger), text, _END]).replace("\n", newline) if text else ""
    marks = _marks(document)
    if not marks:
        if not block or not document.lstrip("\ufeff"):
            return document + (block and block + newline)
        gap = newline * (2 - document.endswith("\n") - document.endswith(2 * newline))
        return document + gap + block + newline
    if [mark[2] for mark in marks] != ["begin", "end"]:
        lines = ", ".join(str(document.count("\n", 0, mark.start()) + 1) for mark in marks)
        raise UnreadableError(
            f"its aiobr marks (line {lines}) are not one aiobr:begin and then one aiobr:end"
        )
    before, after = document[: marks[0].start(1)], document[marks[1].end(1) :]
    if not block:
        after = after.removeprefix(newline)
        before = before.removesuffix(newline) if before.endswith(2 * newline) else before
    return before + block + after


def _marks(document: str) -> list[re.Match[str]]:
    """Those in a fenced example are the author's. A fence that is never closed hides none."""
    marks: list[re.Match[str]] = []
    fence, opened_at = None, 0
    for found in _MARK.finditer(document):
        if found[1]:
            marks.append(found)
        elif fence is None:
            fence, opened_at = found[3], len(marks)
        elif fence == found[3]:
            fence, marks = None, marks[:opened_at]
    return marks


def _ever_held(journal: Journal, texts: list[str]) -> set[str]:
    """Those of the texts that a memory, a lesson, a Guard or an approval here has had."""
    names = (graphs.OBSERVATIONS, graphs.LESSONS, graphs.GUARD, graphs.APPROVALS)
    entries = (entry for name in names for entry in journal.entries(graph=journal.graph(name)))
    held = b"".join(entry.payload or b"" for entry in entries)
    return {text for text in texts if terms.text(text)[1:-1].encode() in held}
