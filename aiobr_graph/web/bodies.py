"""Reading what a request sends, within a limit and without guessing."""

import re
import zlib
from gzip import GzipFile
from io import BytesIO
from urllib.parse import parse_qsl

from starlette.datastructures import MultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request

MAX_QUERY_BYTES = 2**20
_MOST_FIELDS = 10_000
_CHARSET = re.compile(r';\s*charset="?([^";\s]*)', re.IGNORECASE)


async def read_body(request: Request, most: int, *, gzip: bool = False) -> bytes:
    """The body, of which `most` bytes are allowed both as it is sent and unpacked."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding != "identity" and not (gzip and encoding == "gzip"):
        raise HTTPException(415, "the body may not be compressed" + ", but with gzip" * gzip)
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
