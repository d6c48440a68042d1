"""Who may ask, and the headers that every answer carries."""

import base64
import hmac
import re
from dataclasses import dataclass, field

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aiobr_graph.listening import is_loopback
from aiobr_graph.model.errors import UsageError

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")
_TOKEN = re.compile(r"[!-~]+")
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/\s?#@*]+")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    # What was erased from the ledger must not live on in a cache.
    "Cache-Control": "no-store",
}


@dataclass(frozen=True, kw_only=True)
class Access:
    """Who is answered. Without a `token`, only those who call the server by a loopback name."""

    token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()


def checked_access(host: str, token: str | None, origins: tuple[str, ...]) -> Access:
    if token is None and not is_loopback(host):
        raise UsageError(
            f"{host or 'an empty host'} is not a loopback address, so it needs a token: "
            "set AIOBR_TOKEN, or give --token"
        )
    if token is not None and not _TOKEN.fullmatch(token):
        raise UsageError("the token must be one or more ASCII characters, with no space")
    origins = tuple(origin.lower().removesuffix("/") for origin in origins)
    for origin in origins:
        if not _ORIGIN.fullmatch(origin):
            raise UsageError(f"--cors {origin}: an origin is like https://example.org:8443, or *")
    return Access(token=token, origins=origins)


class Gate:
    """Turns away requests that another site has made a browser send."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):
                    headers["Cache-Control"] = "no-cache"
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> Response | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        name = _HOST.fullmatch(host)
        if name is None:
            return _refuse(400, "the Host header is missing or malformed")
        # A site can point its own name at 127.0.0.1, but it cannot know a token.
        if self._access.token is None and not is_loopback(name[1] or name[2]):
            return _refuse(403, f"the host {host} is not served; other names need --token")
        allowed = (f"http://{host}", f"https://{host}", *self._access.origins)
        if origin is None:
            foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
            if foreign and headers.get("sec-fetch-dest") != "document":
                return _refuse(403, "other sites may not embed this server's answers")
        elif "*" not in allowed and origin.lower() not in allowed:
            return _refuse(403, "requests from this origin are not served; --cors allows one")
        return None


class TokenCheck:
    """Takes the token as a Bearer, or as the password of Basic, which a browser can ask for."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or hmac.compare_digest(_offered(scope), self._token):
            await self._app(scope, receive, send)
            return
        refusal = _refuse(401, "send the token as a Bearer, or as the password of any user name")
        refusal.headers.append("WWW-Authenticate", 'Basic realm="aiobr", charset="UTF-8"')
        refusal.headers.append("WWW-Authenticate", 'Bearer realm="aiobr"')
        await refusal(scope, receive, send)


def _offered(scope: Scope) -> bytes:
    scheme, _, value = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def _refuse(status: int, reason: str) -> Response:
    return PlainTextResponse(f"{reason}\n", status)
