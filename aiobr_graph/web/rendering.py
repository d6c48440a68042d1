"""Filling in the templates. Whatever a template is given is escaped."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from importlib.resources import files
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse

from aiobr_graph.model.reports import Claim, Figure, Report
from aiobr_graph.model.runs import RunSummary
from aiobr_graph.redaction.secrets import for_sharing
from aiobr_graph.report import formats as report_text
from aiobr_graph.skills import wording as skill_text
from aiobr_graph.text import lesson_text
from aiobr_graph.text.names import short
from aiobr_graph.text.phrasing import code, counted, money, percent, safe
from aiobr_graph.web import markup
from aiobr_graph.web.diffs import split_edits
from aiobr_graph.web.querying import kept, ledger_of
from aiobr_graph.web.run_filters import run_facts

_OWN_PATH = re.compile(r"(?!static/|artifact/)[a-z]+(?:/[A-Za-z0-9_-]+)+")
_MOST_DAYS = 366


def render(
    template: str,
    *,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    **values: Any,
) -> HTMLResponse:
    return HTMLResponse(_fill(template, values), status, {"Vary": "Accept", **(headers or {})})


def report_file(report: Report, name: str, runs: Iterable[RunSummary]) -> str:
    """The report on `name` as one page, which needs no server and loads nothing."""
    static = files("aiobr_graph.web") / "static"
    style = "".join((static / name).read_text("utf-8") for name in ("frame.css", "parts.css"))
    values = {"report": report, "name": name, "now": datetime.now(UTC), "style": style}
    return _fill("report_file.html", values | {"runs": {run.id: run for run in runs}})


def compile_templates() -> None:
    for name in _environment.list_templates(["html"]):
        _environment.get_template(name)


def url(path: str, /, **fields: Any) -> str:
    """The path with those of these parameters that have a value."""
    given = {name: value for name, value in fields.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}".removesuffix("?") or "?"


def _links(claim: Claim, line: int) -> list[tuple[int, int, str]]:
    """From each figure in a line of a claim to the list of what it counts."""
    values = {figure.name: figure.value for figure in claim.figures}
    links = []
    for mention in claim.mentions:
        if mention.line == line and values[mention.figure]:
            path = "/steps" if mention.counts == "steps" else "/runs"
            is_cost = path == "/runs" and mention.figure.partition(" ")[0] in ("cost", "share")
            order = "task" if mention.counts == "tasks" else "cost" if is_cost else None
            target = url(path, finding=claim.id, figure=mention.figure, order=order)
            links.append((mention.start, mention.end, target))
    return links


def _calendar(days: Iterable[Figure]) -> list[tuple[str, Figure | None]]:
    """Each day from the first figure's to the last's, so that a chart shows the idle ones too."""
    figures = {date.fromisoformat(figure.name[-10:]): figure for figure in days}
    last = max(figures)
    span = (last - timedelta(n) for n in range(min((last - min(figures)).days, _MOST_DAYS), -1, -1))
    return [(day.isoformat(), figures.get(day)) for day in span]


def _staleness(request: Request) -> str | None:
    ledger = ledger_of(request)
    if notice := ledger.retraction_notice():
        return notice
    if unread := len(ledger.unread_runs()):
        return (
            f"The rules have not seen {counted(unread, 'new or changed run')}, so findings, files, "
            "checks and prices may be missing. Run `aiobr evolve`."
        )
    return None


def _local(time: datetime) -> str:
    """In this machine's zone, as the report's days are. A year such as 1 has no local time."""
    with suppress(OverflowError, OSError, ValueError):
        time = time.astimezone()
    return f"{time:%Y-%m-%d %H:%M %Z}"


def _fill(template: str, values: Mapping[str, Any]) -> str:
    page = _environment.get_template(template).render(values)
    return safe(re.sub("\r\n?", "\n", page))


@jinja2.pass_context
def _href(context: jinja2.runtime.Context, iri: str) -> str:
    """Always a path of this server: a stored IRI may have any scheme, `javascript:` included."""
    rest = iri.removeprefix(context["world"].base)
    if rest != iri and _OWN_PATH.fullmatch(rest):
        return f"/{rest}"
    return "/resource?iri=" + quote(iri, safe="", errors="replace")


@jinja2.pass_context
def _run_href(context: jinja2.runtime.Context, iri: str, position: int | None = None) -> str:
    path: str = _href(context, iri)
    place = markup.at_step(position) if position else ""
    return path + (place.replace("?", "&") if "?" in path else place)


@jinja2.pass_context
def _here(context: jinja2.runtime.Context, path: str = "", /, **changes: Any) -> str:
    """This page's URL, with these parameters changed, or dropped where None."""
    request: Request = context["request"]
    return url(path, **{**request.query_params, **changes})


def _clip(text: Any, most: int) -> str:
    line = " ".join(str(text)[: most * 20].split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def _tail(path: str, most: int) -> str:
    """Paths begin alike, and differ at their ends."""
    return path if len(path) <= most else "…" + path[1 - most :]


def _cut(text: str, most: int = 20_000) -> str:
    rest = len(text) - most
    return text if rest <= 0 else f"{text[:most]}\n… and {rest:,} more characters"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("aiobr_graph.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(
    here=_here,
    url=url,
    links=_links,
    calendar=_calendar,
    code=code,
    staleness=_staleness,
    run_facts=lambda request: kept(ledger_of(request), run_facts),
    split_edits=split_edits,
    lesson_text=lesson_text,
    report_text=report_text,
    skill_text=skill_text,
)
_environment.filters.update(
    href=_href,
    run_href=_run_href,
    short=short,
    clip=_clip,
    tail=_tail,
    cut=_cut,
    counted=counted,
    sentence=markup.sentence,
    spelt=markup.spelt,
    brief_first=markup.brief_first,
    excerpt=markup.excerpt,
    marked=markup.marked,
    number=lambda value: f"{value:,}" if isinstance(value, int) else f"{round(value, 3):,.10g}",
    cost=money,
    percent=percent,
    local=_local,
    for_sharing=for_sharing,
    along=lambda share: f"{share:.2%}",
)
