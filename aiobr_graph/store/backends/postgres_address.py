"""What a `postgresql://` URL says, and how to name it without its password."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from psycopg import Error
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from aiobr_graph.model.errors import UsageError

DEFAULT_SCHEMA = "aiobr"
DEFAULT_WAIT_SECONDS = 60
# The credentials end where libpq ends them, so a `?` in a password starts no query.
_URL = re.compile(r"(\w+://(?:[^@/]*@)?[^?]*)\??(.*)", re.DOTALL)
_SCHEMA = re.compile(r"(?!pg_)[a-z_][a-z0-9_]{0,62}")
# A server that vanishes without closing its connections is noticed within a minute.
_DEFAULTS = {
    "fallback_application_name": "aiobr",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}


@dataclass(frozen=True, kw_only=True)
class Address:
    """`wait` is how many seconds to wait for a server that has gone away."""

    location: str
    schema: str
    wait: float
    conninfo: str = field(repr=False)


def read_address(url: str) -> Address:
    """`schema` and `wait` are our parameters. The others are libpq's."""
    match = _URL.fullmatch(url)
    assert match
    pairs = [pair.partition("=") for pair in match[2].split("&") if pair]
    ours = {name: unquote(value) for name, _, value in pairs if name in ("schema", "wait")}
    theirs = "&".join("".join(pair) for pair in pairs if pair[0] not in ours)
    parts = _parts(f"{match[1]}?{theirs}" if theirs else match[1])
    schema, wait = ours.get("schema", DEFAULT_SCHEMA), ours.get("wait", str(DEFAULT_WAIT_SECONDS))
    if not _SCHEMA.fullmatch(schema):
        raise UsageError(
            "the ledger's URL: a schema is up to 63 lower-case letters, digits and underscores, "
            "and starts with neither a digit nor pg_"
        )
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", wait):
        raise UsageError("the ledger's URL: wait must be a number of seconds")
    user = f"{parts['user']}@" if "user" in parts else ""
    server = parts.get("host", "") + (f":{parts['port']}" if "port" in parts else "")
    query = "" if schema == DEFAULT_SCHEMA else f"?schema={schema}"
    return Address(
        location=f"postgresql://{user}{server}/{parts.get('dbname', '')}{query}",
        schema=schema,
        wait=float(wait),
        conninfo=make_conninfo("", **(_DEFAULTS | parts | {"client_encoding": "UTF8"})),
    )


def _parts(url: str) -> dict[str, str]:
    try:
        parts = {name: str(value) for name, value in conninfo_to_dict(url).items()}
    except (Error, UnicodeError):
        # libpq's message quotes the URL.
        parts = None
    # A password with a bare `@` or `/` spills into these, and from there into messages.
    if (
        parts is None
        or "@" in parts.get("host", "")[1:] + parts.get("dbname", "")
        or not re.fullmatch("[0-9,]*", parts.get("port", ""))
    ):
        raise UsageError(
            "the ledger's URL cannot be read; it must be postgresql://USER:PASSWORD@HOST:PORT/"
            "DATABASE, with any @ / or % in a part percent-encoded, and no parameters but "
            "libpq's, schema and wait"
        )
    return parts
