"""Media types, content negotiation, and reading a request's body within a limit."""

import re
import zlib
from collections.abc import Iterable
from gzip import GzipFile
from io import BytesIO
from urllib.parse import parse_qsl

import mimeparse
from starlette.datastructures import MultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request

HTML = "text/html"
TURTLE = "text/turtle"
NTRIPLES = "application/n-triples"
JSONLD = "application/ld+json"
RDF_XML = "application/rdf+xml"
RESULTS_JSON = "application/sparql-results+json"
RESULTS_XML = "application/sparql-results+xml"
CSV = "text/csv"
TSV = "text/tab-separated-values"

# What may be asked for, the preferred first, with the type that is then sent.
RESULTS = {
    **{each: each for each in (RESULTS_JSON, RESULTS_XML, CSV, TSV)},
    "application/json": RESULTS_JSON,
    "application/xml": RESULTS_XML,
    "text/xml": RESULTS_XML,
}
GRAPHS = {
    **{each: each for each in (TURTLE, NTRIPLES, JSONLD, RDF_XML)},
    "application/json": JSONLD,
    "application/x-turtle": TURTLE,
}
_NAMES = {
    "json": (RESULTS_JSON, JSONLD),
    "xml": (RESULTS_XML, RDF_XML),
    "csv": (CSV,),
    "tsv": (TSV,),
    "turtle": (TURTLE,),
    "ntriples": (NTRIPLES,),
    "jsonld": (JSONLD,),
}

MAX_QUERY_BYTES = 2**20
_MOST_FIELDS = 10_000
_CHARSET = re.compile(r';\s*charset="?([^";\s]*)', re.IGNORECASE)


def negotiate(request: Request, offers: dict[str, str]) -> str | None:
    """The type to send: the one that `?format=` names, else the best by `Accept`, else None."""
    for media_type in _NAMES.get(request.query_params.get("format", ""), ()):
        if media_type in offers:
            return media_type
    ranges = filter(_well_formed, ",".join(request.headers.getlist("accept")).lower().split(","))
    # Of equally good offers, mimeparse takes the last.
    best = mimeparse.best_match(list(reversed(offers)), ",".join(ranges) or "*/*")
    return offers.get(best)


def _well_formed(media_range: str) -> bool:
    try:
        mimeparse.parse_media_range(media_range)
    except ValueError:
        return False
    return True


def not_acceptable(*offered: Iterable[str]) -> HTTPException:
    types = dict.fromkeys(each for group in offered for each in group)
    return HTTPException(406, f"this answer can only be given as {', '.join(types)}")


def content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def read_body(request: Request, most: int, *, gzip: bool = False) -> bytes:
    """The body, of which `most` bytes are allowed both as it is sent and unpacked."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding != "identity" and not (gzip and encoding == "gzip"):
        exception = ", but with gzip" if gzip else ""
        raise HTTPException(415, f"the body may not be compressed{exception}")
    charset = _CHARSET.search(request.headers.get("content-type", ""))
    if charset and charset[1].lower() not in ("utf-8", "utf8", "us-ascii"):
        raise HTTPException(415, "the body must be UTF-8")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, f"the body is larger than {most:,} bytes")
    return bytes(body) if encoding == "identity" else _gunzipped(body, most)


def _gunzipped(packed: bytearray, most: int) -> bytes:
    try:
        body = GzipFile(fileobj=BytesIO(packed)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise HTTPException(400, f"the body is damaged gzip: {error}") from None
    if len(body) > most:
        raise HTTPException(413, f"the body unpacks to more than {most:,} bytes")
    return body


def text_of(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise HTTPException(400, f"byte {error.start:,} of the request is not UTF-8") from None


def fields_of(*encoded: bytes) -> MultiDict:
    """The fields of query strings and form bodies. Starlette's own reader hides bad bytes."""
    text = text_of(b"&".join(encoded))
    try:
        return MultiDict(parse_qsl(text, True, errors="strict", max_num_fields=_MOST_FIELDS))
    except UnicodeDecodeError:
        raise HTTPException(400, "a parameter of the request is not UTF-8") from None
    except ValueError:
        raise HTTPException(400, f"the request has over {_MOST_FIELDS:,} parameters") from None
