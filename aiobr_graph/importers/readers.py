"""Detecting a file's format, and reading it with that format's reader: ours, or a plug-in's."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import count, islice
from pathlib import PurePath
from typing import Any, Protocol, cast

from aiobr_graph.files import inspect_archive, opencode_database
from aiobr_graph.files.json_records import Record, UnfinishedLineError, read_records
from aiobr_graph.files.sources import Source
from aiobr_graph.importers.fields import name_of
from aiobr_graph.importers.formats import (
    atif,
    claude_code,
    codex,
    codex_exec,
    conversations,
    copilot_cli,
    gemini_cli,
    gemini_stream,
    inspect_ai,
    mini_swe_agent,
    opencode,
    swe_agent,
)
from aiobr_graph.importers.log_file import LogFile, Notify, RecordIndex, ignore
from aiobr_graph.importers.otel import traces
from aiobr_graph.importers.otel.spans import is_protobuf, read_protobuf
from aiobr_graph.model.errors import AiobrError, UnreadableError, UsageError
from aiobr_graph.model.runs import RunRecord, Step

PLUGIN_GROUP = "aiobr_graph.importers"

RDF = "rdf"
# Raise it whenever a log would be read differently, so that an import corrects the stored runs.
VERSION = 4
_SAMPLE = 100
_GENERIC_CHAT = "openai-chat"
# Files that are not text, and whose records are those of a JSON format.
_CONTAINERS = {inspect_ai.NAME: inspect_archive, opencode.NAME: opencode_database}

_RDF_SUFFIXES = (".jsonld", ".ttl", ".trig", ".nq", ".nquads", ".nt")
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (".json", ".traj", *_LINES_SUFFIXES)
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


@dataclass(frozen=True)
class Plugin:
    """Another package's importer: an object with `detect(head: str)` and `read(text: TextIO)`."""

    entry: EntryPoint

    def claims(self, head: str, notify: Notify) -> bool:
        """Whether the start of a file is in its format. False if the plug-in is broken."""
        try:
            return bool(self.entry.load().detect(head))
        except (Exception, SystemExit) as error:
            notify(f"Files not offered to {self._title}, which is broken", _described(error))
            return False

    def read(self, source: Source) -> Iterator[RunRecord]:
        """Its runs. Whatever it raises becomes an error that names it and the file."""
        try:
            with source.open() as text:
                for run in self.entry.load().read(text):
                    yield _checked_run(run)
        except AiobrError as error:
            if str(error).startswith(source.name):
                raise
            raise UnreadableError(f"{source.name}  {error}") from error
        except (Exception, SystemExit) as error:
            cause = f"{self._title} failed: {_described(error)}"
            raise UnreadableError(f"{source.name}  {cause}") from error

    @property
    def version(self) -> int:
        """Its `VERSION`, if it has one."""
        with suppress(Exception):
            return max(int(self.entry.load().VERSION), 0)
        return 0

    @property
    def _title(self) -> str:
        return f"the importer {self.entry.name} ({self.entry.value})"


@cache
def installed_plugins() -> dict[str, Plugin]:
    """The plug-ins by the names of their formats. None is imported until it is needed."""
    return {entry.name: Plugin(entry) for entry in entry_points(group=PLUGIN_GROUP)}


def _checked_run(run: object) -> RunRecord:
    if not isinstance(run, RunRecord):
        raise TypeError(f"read() gave a {type(run).__name__}, not a RunRecord")
    if not (isinstance(run.id, str) and run.id):
        raise TypeError("a RunRecord's id must be text that is not empty")
    if not all(isinstance(step, Step) for step in run.steps):
        raise TypeError("a RunRecord's steps must be Steps")
    if not (isinstance(run.tags, tuple | list) and isinstance(run.earlier_ids, tuple | list)):
        raise TypeError("a RunRecord's tags and earlier_ids must be tuples")
    times = [run.started_at, run.ended_at]
    times += (time for step in run.steps for time in (step.started_at, step.ended_at))
    if not all(isinstance(time, datetime | None) for time in times):
        raise TypeError("times must be datetimes")
    return run


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


class _Reader(Protocol):
    def recognise(self, record: Record) -> str | None: ...

    def read(self, log: LogFile) -> Iterator[RunRecord]: ...


_FORMATS: dict[str, _Reader] = {
    "anthropic": conversations,
    "atif": atif,
    "bedrock": conversations,
    "claude-code": claude_code,
    "codex": codex,
    "codex-exec": codex_exec,
    "copilot-cli": copilot_cli,
    "gemini-cli": gemini_cli,
    "gemini-stream": gemini_stream,
    "inspect": inspect_ai,
    "langchain": conversations,
    "mini-swe-agent": mini_swe_agent,
    "otel": traces,
    "openai-chat": conversations,
    "openai-responses": conversations,
    "opencode": opencode,
    "swe-agent": swe_agent,
    "tau": conversations,
}
_READERS = tuple(dict.fromkeys(_FORMATS.values()))


def format_names() -> list[str]:
    """The formats of logs that can be read, those of plug-ins included."""
    return sorted({*_FORMATS, *_plugins()})


def is_chat(format: str) -> bool:
    """Whether this is a format of bare conversations, which say least about a run."""
    return _FORMATS.get(format) is conversations


def reader_version(format: str) -> int:
    """The version of the shared code, plus a plug-in's own."""
    plugin = _plugins().get(format)
    return VERSION + (plugin.version if plugin else 0)


def detect_format(
    source: Source, *, notify: Notify = ignore, malformed: dict[Source, str] | None = None
) -> str | None:
    """The name of a log's format, `rdf` for linked data, or None for any other file.

    A file that cannot be parsed is an error if the user named it or if it looks like a log.
    Of any other that is named as JSON, `malformed` gets the fault. `notify` is told of broken
    plug-ins.
    """
    if contained := _contained_format(source):
        return contained
    head, fault = source.head()
    if claimed := _claiming_plugin(source, head, notify):
        return claimed
    if head and is_protobuf(source):
        return traces.NAME
    if _begins_as_rdf(head):
        return RDF
    try:
        if fault:
            raise fault
        if not head and not source.in_folder:
            raise UnreadableError(f"{source.name}  is empty")
        found = _json_format(source) if _may_be_json(source, head) else None
    except UnreadableError as error:
        if head and _may_be_rdf(source, head) and not _LOG_KEY.search(head):
            return RDF
        if source.in_folder and not _is_broken_log(source, head, error):
            if malformed is not None and _suffix(source) in _JSON_SUFFIXES:
                malformed[source] = str(error)
            return None
        raise
    return found or (RDF if _may_be_rdf(source, head) else None)


def read_log(
    source: Source,
    *related: Source,
    format: str | None = None,
    notify: Notify = ignore,
    index: RecordIndex | None = None,
    is_window: bool = False,
) -> Iterator[RunRecord]:
    """The runs in a log and its `related` files. `notify` is told of what is passed over."""
    name = format or detect_format(source, notify=notify)
    if name is None or name == RDF:
        known = ", ".join(format_names())
        raise UnreadableError(f"{source.name}  is not a log in any known format ({known})")
    run = None
    for run in _runs([source, *related], name, notify, index or RecordIndex(), is_window):
        file = (run.log or source.name) if related else source.name
        _warn_of_gaps(run, f"{file}:{run.line}" if run.line else file, notify)
        yield run
    if run is None:
        notify("Logs that hold no run of their own", source.name)


def grouped_logs(sources: list[Source], format: str) -> list[list[Source]]:
    """Logs of one format in the order of reading, grouped where they belong together.

    A reader may have `links(source, records)`, which gives names that such files share, and
    `reading_order(source)`.
    """
    reader = _FORMATS.get(format) if len(sources) > 1 else None
    if order := getattr(reader, "reading_order", None):
        sources = sorted(sources, key=order)
    links = getattr(reader, "links", None)
    if links is None:
        return [[source] for source in sources]
    groups: dict[int, list[int]] = {}
    first_with_name: dict[str, int] = {}
    for number, source in enumerate(sources):
        names: set[str] = set()
        # A file with a fault stays alone, to be refused when it is read.
        with suppress(UnreadableError):
            names = set(links(source, _records(source, ignore)))
        groups[number] = [number]
        joined = {
            id(g): g for g in (groups[first_with_name.setdefault(name, number)] for name in names)
        }
        members = sorted({number, *(member for group in joined.values() for member in group)})
        groups |= dict.fromkeys(members, members)
    return [[sources[n] for n in group] for number, group in groups.items() if number == group[0]]


def can_grow(format: str) -> bool:
    """Whether a log of this format can be read from where an earlier reading ended."""
    return hasattr(_FORMATS.get(format), "references")


def references(format: str, record: Record) -> list[str] | None:
    """The names by which a record may repeat or alter an earlier one. None if it needs them all."""
    found = cast(Any, _FORMATS[format]).references(record)
    return found and list(filter(None, map(name_of, found)))


def _warn_of_gaps(run: RunRecord, place: str, notify: Notify) -> None:
    unanswered = sum(step.status == "unknown" for step in run.steps)
    if not run.steps:
        cause = "the agent used no tool, or wrote its calls as text, or the log leaves them out"
        notify(f"Runs with no tool calls, and so no steps ({cause})", place)
    elif unanswered == len(run.steps):
        cause = "the log was cut short, or holds results apart from the calls' ids, or not at all"
        notify(f"Runs in which no call has a result, so that no failure shows ({cause})", place)
    if unanswered:
        notify("Calls with no result, whose status is unknown", place, unanswered)


def _plugins() -> dict[str, Plugin]:
    taken = (*_FORMATS, RDF)
    return {name: each for name, each in installed_plugins().items() if name not in taken}


def _contained_format(source: Source) -> str | None:
    for name, container in _CONTAINERS.items():
        if source.begins_with(container.MAGIC) and container.holds_log(source):
            return name
    return None


def _claiming_plugin(source: Source, head: str, notify: Notify) -> str | None:
    names = [name for name, plugin in _plugins().items() if head and plugin.claims(head, notify)]
    if len(names) > 1:
        both = " and ".join(sorted(names))
        raise UnreadableError(f"{source.name}  is ambiguous: {both} claim it; choose with --from")
    return names[0] if names else None


def _may_be_json(source: Source, head: str) -> bool:
    return _begins_as_json(head) or _suffix(source) in _JSON_SUFFIXES


def _may_be_rdf(source: Source, head: str) -> bool:
    in_json = _begins_as_json(head) and bool(_JSON_LD_KEY.search(head))
    return in_json or _suffix(source) in _RDF_SUFFIXES


def _is_broken_log(source: Source, head: str, error: UnreadableError) -> bool:
    if not head:
        return _suffix(source) in _JSON_SUFFIXES
    # A session that has only just begun must not keep the rest of its folder out.
    begun = isinstance(error, UnfinishedLineError) and _suffix(source) in _LINES_SUFFIXES
    return _may_be_json(source, head) and bool(_LOG_KEY.search(head)) and not begun


def _json_format(source: Source) -> str | None:
    def fits() -> Iterator[tuple[Record, str]]:
        for record in islice(_records(source, ignore), _SAMPLE):
            found = [name for each in _READERS if (name := each.recognise(record))]
            # Many formats hold chat messages, and their own readers get more out of them.
            found = [name for name in found if not is_chat(name)] or found
            if len(found) > 1:
                both = " and ".join(found)
                raise record.error(f"is ambiguous: it fits {both}; choose with --from")
            yield from ((record, name) for name in found)

    names = dict.fromkeys(name for _, name in fits())
    chosen = min(names, key=lambda name: (is_chat(name), name == _GENERIC_CHAT), default=None)
    for record, name in fits() if len(names) > 1 else ():
        if chosen and _is_other_format(record, name, chosen):
            raise _mixed_formats(record, name, chosen)
    return chosen


def _is_other_format(record: Record, found: str, expected: str) -> bool:
    if is_chat(found):
        # An event of any program may wrap a message. The first rollouts of Codex hold bare ones.
        is_bare = expected == codex.NAME and conversations.is_message(record.value)
        if is_bare or record.get("type") is not None:
            return False
    return _FORMATS[found] is not _FORMATS[expected]


def _mixed_formats(record: Record, found: str, expected: str) -> UnreadableError:
    return record.error(
        f"is in the format {found}, but the file is being read as {expected};"
        " keep one format in a file, and name no other with --from"
    )


def _runs(
    sources: Sequence[Source], name: str, notify: Notify, index: RecordIndex, is_window: bool
) -> Iterator[RunRecord]:
    if plugin := _plugins().get(name):
        return plugin.read(sources[0])
    if name not in _FORMATS:
        raise UsageError(f"{name!r} is not a format of logs; use {', '.join(format_names())}")
    passes = count()

    def records() -> Iterator[Record]:
        again = next(passes) > 0
        found = (
            record for each in sources for record in _records(each, ignore if again else notify)
        )
        return found if again else _all_of_format(found, name)

    files = [each.name for each in sources]
    return _FORMATS[name].read(LogFile(files, records, notify, index, is_window))


def _all_of_format(records: Iterator[Record], name: str) -> Iterator[Record]:
    """The records, with an error for one that is plainly another format's."""
    for record in records:
        if not _FORMATS[name].recognise(record):
            for other in _READERS:
                if (found := other.recognise(record)) and _is_other_format(record, found, name):
                    raise _mixed_formats(record, found, name)
        yield record


def _records(source: Source, notify: Notify) -> Iterator[Record]:
    """The file's records, the same whether they are its lines or the elements of an array."""
    if contained := _contained_format(source):
        yield from _CONTAINERS[contained].records(source)
        return
    binary = is_protobuf(source)
    for record in (read_protobuf if binary else read_records)(source, notify):
        if isinstance(record.value, list) and not conversations.holds_messages(record.value):
            yield from record.elements()
        else:
            yield record


def _suffix(source: Source) -> str:
    """A file's extension, in lower case, apart from any `.gz` or `.zst`."""
    return PurePath(source.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix


def _begins_as_rdf(head: str) -> bool:
    """Whether the text clearly begins as JSON-LD, Turtle, TriG or N-Quads."""
    return bool(_JSON_LD_START.match(head) or (_TURTLE.match(head) and not _SPARQL.search(head)))


def _begins_as_json(head: str) -> bool:
    """Whether the text begins as a JSON object or an array of objects."""
    return bool(head) and (_JSON.match(head) is not None or not head.strip("[] \n"))
