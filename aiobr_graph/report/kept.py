"""The last report, kept on disk until anything that it follows from has changed."""

import re
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from aiobr_graph.files.package_data import code_stamp
from aiobr_graph.model.reports import Report
from aiobr_graph.report.run_filter import RunFilter
from aiobr_graph.store import own_files
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.views.caches import read_cache, write_cache
from aiobr_graph.text.names import short_hash

_ASKS_THE_TIME = re.compile(rb"\bNOW\s*\(", re.IGNORECASE)


def kept_report(journal: Journal, chosen: RunFilter, assemble: Callable[[], Report]) -> Report:
    name = "report.json" if chosen == RunFilter() else "report-of-some.json"
    head, (own, problem) = journal.head(), own_files.in_use_or_problem(journal, "claims")
    state = short_hash(ascii([head.hash, chosen, own, problem, code_stamp(), time.tzname]))
    with suppress(msgspec.DecodeError):
        kept = (read_cache(journal, name) or (0, b""))[1]
        if kept.startswith(f'["{state}"'.encode()):
            return msgspec.json.decode(kept, type=tuple[str, Report])[1]
    report = assemble()
    # A user's claim may ask for the time, or have run out of it.
    is_lasting = not (report.problems or any(map(_ASKS_THE_TIME.search, own.values())))
    if is_lasting and journal.head() == head:
        write_cache(journal, name, head, msgspec.json.encode((state, report)))
    return report
