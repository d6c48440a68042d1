"""The process that answers queries and validates documents from outside.

Oxigraph cannot cancel a query, so only a process can be timed out. `store.sandbox` starts and
stops it. It lies outside `ledger`, whose modules would take a query a third longer to start.
"""

import csv
import faulthandler
import io
import os
import pickle
import queue
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from pyoxigraph import (
    QueryBoolean,
    QueryResultsFormat,
    QuerySolutions,
    QueryTriples,
    RdfFormat,
    parse,
    parse_query_results,
    serialize,
)

from aiobr_graph.model.errors import AiobrError, QueryError, QueryLimitError, UnreadableError
from aiobr_graph.model.queries import QueryAnswer
from aiobr_graph.rdf.sparql.evaluation import prepare, stored_triples
from aiobr_graph.rdf.sparql.query_forms import asks_about_terms
from aiobr_graph.rdf.sparql.query_warnings import query_warnings
from aiobr_graph.rdf.terms import Triple
from aiobr_graph.rules.link.views import lacks_facts, view_for
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.sandbox import OUT_OF_MEMORY, READY, Job, Reply, Request, Validation
from aiobr_graph.store.views.oxigraph import View
from aiobr_graph.text.names import PREFIXES

_STACK_BYTES = 64 * 2**20
# A worker that has grown by more than this during a job is replaced.
_MOST_GROWTH_BYTES = 128 * 2**20
# What validation may take beyond the limit, for its libraries and the shapes.
_VALIDATOR_BYTES = 256 * 2**20
_RESIDENT_FIELD, _DATA_FIELD = 1, 5
# Bytes that occur about once in each row, by file extension. They tell when to count the rows.
_ROW_MARKS = {"srj": b"},{", "srx": b"<result>", "jsonld": b'{"@', "ttl": b" "}
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]")


class _BoundedOutput(io.BytesIO):
    """Stops an answer soon after it passes a limit, and not only once it is whole."""

    def __init__(self, request: Request, format: Any) -> None:
        super().__init__()
        self._request, self._format = request, format
        self._mark = _ROW_MARKS.get(format.file_extension, b"\n")
        self._marks, self._next_count = 0, request.max_rows
        self.limit_error: QueryLimitError | None = None

    def write(self, data: Any) -> int:
        try:
            self._check(bytes(data))
        except QueryLimitError as error:
            self.limit_error = error
            raise ValueError("too large") from None
        return super().write(data)

    def _check(self, data: bytes) -> None:
        most = self._request.max_bytes
        if most is not None and self.tell() + len(data) > most:
            raise QueryLimitError(f"the answer is larger than {most:,} bytes; add a LIMIT")
        self._marks += data.count(self._mark)
        if self._next_count is not None and self._marks > self._next_count:
            self._next_count = 2 * self._marks
            with suppress(SyntaxError, csv.Error):  # The text so far ends in mid-row.
                _check_rows(self.getvalue() + data, self._format, self._request.max_rows)


def _serialised(results: Any, request: Request) -> QueryAnswer:
    tabular = isinstance(results, QuerySolutions | QueryBoolean)
    media_type = request.results_type if tabular else request.graph_type
    formats: Any = QueryResultsFormat if tabular else RdfFormat
    format = formats.from_media_type(media_type)
    if format is None:
        raise QueryError(f"the results of this query cannot be given as {media_type}")
    output = _BoundedOutput(request, format)
    try:
        if tabular:
            results.serialize(output, format)
        else:
            serialize(results, output, format, prefixes=PREFIXES)
    except (OSError, ValueError):
        if not output.limit_error:
            raise
    if output.limit_error:
        raise output.limit_error
    form = "ask" if isinstance(results, QueryBoolean) else "select" if tabular else "graph"
    body = _as_xml(output.getvalue()) if "xml" in media_type else output.getvalue()
    if form != "ask":
        _check_rows(body, format, request.max_rows)
    return QueryAnswer(form=form, media_type=media_type, body=body)


def _as_xml(body: bytes) -> bytes:
    """Oxigraph writes control characters as they are, which a parser rejects or rewrites."""
    if found := _NOT_XML.search(body):
        raise QueryError(
            f"the answer holds the character U+{ord(found[0].decode()):04X}, "
            "which XML cannot carry; ask for JSON or Turtle"
        )
    return body.replace(b"\r", b"&#13;")


def _triples(results: Any, most: int | None) -> list[Triple]:
    if not isinstance(results, QueryTriples):
        raise QueryError("the query gives rows, not triples; it must be a CONSTRUCT")
    triples = stored_triples(results if most is None else islice(results, most + 1))
    if most is not None and len(triples) > most:
        raise QueryLimitError(f"the answer has more than {most:,} triples")
    return triples


def _check_rows(body: bytes, format: Any, most: int | None) -> None:
    # No format spends less than a byte on a row, so a short answer needs no counting.
    if most is None or len(body) <= most:
        return
    rows: Any
    if isinstance(format, RdfFormat):
        rows = parse(body, format, lenient=True)
    elif format == QueryResultsFormat.CSV:
        csv.field_size_limit(len(body))
        rows = csv.reader(io.StringIO(body.decode(errors="replace"), newline=""))
        next(rows)
    else:
        rows = parse_query_results(body, format)
    if sum(1 for _ in islice(rows, most + 1)) > most:
        raise QueryLimitError(f"the answer has more than {most:,} rows; add a LIMIT")


class _Worker:
    def __init__(self, location: str, replies: BinaryIO) -> None:
        self._location = location
        self._replies = replies
        self._journal: Journal | None = None
        self._views: dict[tuple[object, ...], View] = {}
        self._resident: int | None = None
        self.memory_ceiling: int | None = None
        self.busy = False

    def serve(self, jobs: "queue.SimpleQueue[Job]") -> None:
        while True:
            job = jobs.get()
            self.busy = True
            try:
                reply = self._answer(job) if isinstance(job, Request) else self._validate(job)
            except AiobrError as error:
                reply = error
            except BaseException as error:
                reply = QueryError(f"the query failed: {type(error).__name__}: {error}")
            grown = 0 if self._resident is None else _resident_bytes() - self._resident
            self._resident, self.memory_ceiling, self.busy = None, None, False
            self._send(Reply(reply, holds_memory=grown > _MOST_GROWTH_BYTES))
            del reply

    def _send(self, reply: Reply) -> None:
        pickle.dump(reply, self._replies)
        self._replies.flush()

    def _answer(self, request: Request) -> Any:
        view = self._view(request)
        with view.pinned():
            # The limits are for the query, so they start once the view has caught up.
            self._resident = _resident_bytes()
            if request.max_memory is not None:
                self.memory_ceiling = self._resident + request.max_memory
            self._send(Reply(READY))
            query = prepare(request.text, request.parameters)._replace(
                default_graphs=request.default_graphs, named_graphs=request.named_graphs
            )
            if request.as_triples:
                return view.evaluate(query, lambda results: _triples(results, request.max_rows))
            answer = view.evaluate(query, lambda results: _serialised(results, request))
            if not request.typed:
                return answer
            return replace(answer, warnings=view.read(partial(query_warnings, query.text)))

    def _view(self, request: Request) -> View:
        self._journal = self._journal or Journal.open(self._location, create=False)
        links = lacks_facts(self._journal, request.text, request.as_of) and not request.without
        ontology = request.typed and asks_about_terms(request.text)
        key = (request.as_of, request.without, request.scopes, links, ontology)
        for other in self._views.keys() - {key, (None, (), request.scopes, False, False)}:
            self._views.pop(other).close()
        if key not in self._views:
            self._views[key] = view_for(
                self._journal,
                request.as_of,
                links=links,
                ontology=ontology,
                without=request.without,
                scopes=request.scopes,
            )
        return self._views[key]

    def _validate(self, job: Validation) -> bytes:
        from aiobr_graph.ledger.validation import validate

        self._resident = _resident_bytes()
        self._send(Reply(READY))
        try:
            # From its own folder, the report names the file without this machine's path.
            with chdir(job.file.parent), _hard_limits(job):
                report = validate(job.file.name, strict=job.strict).shacl(format=job.format)
                return report.encode("utf-8", "replace")
        except AiobrError as error:
            raise UnreadableError(str(error)) from None
        except BaseException as error:
            os._exit(OUT_OF_MEMORY if isinstance(error, MemoryError) else 1)

    def close(self) -> None:
        if not self.busy:
            for view in self._views.values():
                view.close()


@contextmanager
def _hard_limits(job: Validation) -> Iterator[None]:
    """Limits that hold while a parser keeps the GIL, and `_watch` cannot run."""
    with ExitStack() as restore:
        # Should the parent die first, nobody else would end this process.
        faulthandler.dump_traceback_later(job.timeout + 1, exit=True)
        restore.callback(faulthandler.cancel_dump_traceback_later)
        # A small document can expand vastly, by using a long prefix many times.
        with suppress(ImportError, ValueError, OverflowError):
            import resource

            before = resource.getrlimit(resource.RLIMIT_DATA)
            most = _statm_bytes(_DATA_FIELD) + job.max_memory + _VALIDATOR_BYTES
            resource.setrlimit(resource.RLIMIT_DATA, (most, before[1]))
            restore.callback(resource.setrlimit, resource.RLIMIT_DATA, before)
        yield


def _resident_bytes() -> int:
    """The memory that this process holds, or 0 where the system does not say."""
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return _statm_bytes(_RESIDENT_FIELD)


def _statm_bytes(field: int) -> int:
    try:
        pages = int(Path("/proc/self/statm").read_bytes().split()[field])
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE")


def _watch(worker: _Worker) -> None:
    parent = os.getppid()
    while True:
        time.sleep(0.02 if worker.busy else 0.05)
        # A child that the parent forked in mid-query holds the pipe open after the parent's death.
        if os.getppid() != parent:
            os._exit(0)
        ceiling = worker.memory_ceiling
        if ceiling is not None and _resident_bytes() > ceiling:
            os._exit(OUT_OF_MEMORY)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    worker = _Worker(pickle.load(sys.stdin.buffer), sys.stdout.buffer)
    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=worker.serve, args=(jobs,), daemon=True).start()
    threading.Thread(target=_watch, args=(worker,), daemon=True).start()
    # This thread only listens, so it sees the pipe close when the parent dies, even in mid-query.
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    except EOFError:
        worker.close()
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
