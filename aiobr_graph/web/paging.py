"""One page of a long list."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request

from aiobr_graph.ledger import Ledger


@dataclass(frozen=True, kw_only=True)
class Page:
    """`first` counts from 1. `total` is None where counting would mean reading everything."""

    items: Sequence[Any]
    number: int
    first: int
    more: bool
    total: int | None


def ordinal(request: Request, name: str) -> int | None:
    given = request.query_params.get(name)
    if given and not re.fullmatch("[1-9][0-9]{0,8}", given):
        raise HTTPException(400, f"the parameter {name} must be a whole number, from 1")
    return int(given) if given else None


def fetch_page(
    request: Request,
    size: int,
    fetch: Callable[[int, int], Sequence[Any]],
    total: int | None = None,
    default: int = 1,
) -> Page:
    """The page that the request names. `fetch` takes a limit and an offset."""
    given = ordinal(request, "page") or default
    offset = (given - 1) * size
    items = fetch(size + 1, offset)
    if offset and not items:
        raise HTTPException(404, f"the list ends before page {given}")
    more = len(items) > size
    return Page(
        items=items[:size],
        number=given,
        first=offset + 1,
        more=more,
        total=total if more else offset + len(items),
    )


def page_of(request: Request, size: int, items: Sequence[Any], default: int = 1) -> Page:
    return fetch_page(
        request, size, lambda limit, offset: items[offset : offset + limit], len(items), default
    )


def query_page(request: Request, size: int, ledger: Ledger, name: str, **params: Any) -> Page:
    """A page of the rows of a named query, which must not limit them itself."""
    text = next(query.text for query in ledger.queries() if query.name == name)
    return fetch_page(
        request,
        size,
        lambda limit, offset: ledger.query(f"{text}\nLIMIT {limit} OFFSET {offset}", params=params),
    )
