"""Artifacts as resources, a page at a time."""

import math
import re
from typing import Any

from aiobr_graph.ledger import Ledger
from aiobr_graph.model.errors import NotFoundError

ARTIFACT_URI = "aiobr://artifact/"
PAGE_LENGTH = 20_000
_NAME = re.compile(r"([0-9a-f]{4,64})(?:\?page=([1-9][0-9]{0,8}))?")


def artifact_uri(iri: str) -> str:
    return ARTIFACT_URI + iri.rpartition(":")[2]


def artifact_contents(ledger: Ledger, uri: str, scope: str | None) -> list[dict[str, Any]]:
    """One page, and after it a line that names the next, if there is one."""
    name = _NAME.fullmatch(uri.removeprefix(ARTIFACT_URI))
    if name is None:
        raise NotFoundError(f"an artifact is {ARTIFACT_URI}HASH, or the same with ?page=N")
    ledger.reach(scope).require_artifact(name[1])
    text, page = ledger.artifact(name[1]), int(name[2] or 1)
    pages = max(1, math.ceil(len(text) / PAGE_LENGTH))
    if page > pages:
        raise NotFoundError(f"{uri}: the last page is {pages}")
    parts = [text[(page - 1) * PAGE_LENGTH : page * PAGE_LENGTH]]
    if page < pages:
        parts.append(f"[Page {page} of {pages}. Next: {ARTIFACT_URI}{name[1]}?page={page + 1}]")
    return [{"uri": uri, "mimeType": "text/plain", "text": part} for part in parts]
