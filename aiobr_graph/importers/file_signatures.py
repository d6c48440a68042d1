"""What the name and the first characters of a file say about it, before it is parsed."""

import re
from pathlib import PurePath

from aiobr_graph.files.decoding import UNDECODABLE
from aiobr_graph.files.sources import Source
from aiobr_graph.model.errors import UnreadableError

HEAD_LENGTH = 64 * 1024
_BINARY_WITHIN = 8

_RDF_SUFFIXES = (".jsonld", ".ttl", ".trig", ".nq", ".nquads", ".nt")
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_IRI = r'<[^\s<>"]*>'
_NODE = rf"(?:{_IRI}|_:[\w.-]+)"
_TURTLE = re.compile(
    rf"(?:\s++|#.*+)*+(?:@prefix\s|@base\s|(?i:prefix)\s+[\w.-]*:\s*<|(?i:base|graph)\s*{_IRI}"
    rf"|(?:<[A-Za-z][\w+.-]*:[^\s<>]*>|_:[\w.-]+)\s*(?:\{{|(?:{_IRI}|a\s)\s*(?:{_NODE}|[\"\d\[])))"
)
_SPARQL = re.compile(r"^[ \t]*(?:SELECT|CONSTRUCT|ASK|DESCRIBE|INSERT|DELETE)[\s{]", re.M)
_JSON = re.compile(r"""[\[\s\ufeff]*+\{\s*+(?:["'}]|\Z)""")
_JSON_LD_START = re.compile(r'[\[\s]*+\{\s*"@(?:context|graph)"')
_JSON_LD_KEY = re.compile(r'"@(?:context|graph|id|type)"\s*:')
_LOG_KEY = re.compile(
    r'"(?:tool_calls|traj|simulations|agent_info|sessionId|parentUuid|resourceSpans|scopeSpans'
    r'|span_?[iI]d|responses_create_params)"\s*:|"ATIF-v|"session_meta"|"response_item"'
    r'|"role"\s*:\s*"(?:user|assistant|system|tool)"'
    # A log may break off before the role of its first message.
    r'|"(?:messages|conversations?|history|trajectory|choices)"\s*:\s*\[[^\]}]{0,200}\Z'
    r'|"role"[\s:"\w]{0,20}\Z'
)


def head_of(source: Source) -> tuple[str, UnreadableError | None]:
    """The text at the start of a file, after any blank lines, and the fault that cut it short."""
    head = ""
    try:
        with source.open(strict=False) as stream:
            # Small reads, since a read that meets a fault gives nothing.
            while len(head) < HEAD_LENGTH and (part := stream.read(4096)):
                head = head + part if head else part.lstrip()
            stream.require_text(head if UNDECODABLE in head[:_BINARY_WITHIN] else "", 1)
    except UnreadableError as fault:
        return head, fault
    return head[:HEAD_LENGTH], None


def _suffix(name: str) -> str:
    """A file's extension, in lower case, apart from any `.gz` or `.zst`."""
    return PurePath(name.lower().removesuffix(".gz").removesuffix(".zst")).suffix


def is_named_as_rdf(name: str) -> bool:
    """Whether the extension is that of JSON-LD, Turtle, TriG, N-Quads or N-Triples."""
    return _suffix(name) in _RDF_SUFFIXES


def is_named_as_json(name: str) -> bool:
    """Whether the extension is that of JSON or JSON Lines."""
    return _suffix(name) in (".json", ".traj", *_LINES_SUFFIXES)


def is_named_as_lines(name: str) -> bool:
    """Whether the extension is that of JSON Lines."""
    return _suffix(name) in _LINES_SUFFIXES


def begins_as_rdf(head: str) -> bool:
    """Whether this is plainly JSON-LD, or Turtle or one of its kin."""
    return bool(_JSON_LD_START.match(head) or (_TURTLE.match(head) and not _SPARQL.search(head)))


def begins_as_json(head: str) -> bool:
    """Whether this begins as JSON that could hold records does."""
    return bool(head) and (_JSON.match(head) is not None or not head.strip("[] \n"))


def mentions_json_ld(head: str) -> bool:
    """Whether there is a keyword of JSON-LD among the keys."""
    return _JSON_LD_KEY.search(head) is not None


def mentions_log(head: str) -> bool:
    """Whether there is a key that marks one of the log formats."""
    return _LOG_KEY.search(head) is not None
