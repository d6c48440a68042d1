"""A folder of JSON-LD contexts, each in a file that is named after its URL."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from aiobr_graph.model.errors import UnreadableError

_Path = str | os.PathLike[str]
ContextFiles = Mapping[str, _Path] | _Path
"""A file for each URL, or a folder."""

_SUFFIX = ".jsonld"


def is_on_the_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def context_name(url: str) -> str:
    """The name of a context's file, which is the same for the usual spellings of its URL."""
    if not is_on_the_web(url):
        return url
    host, slash, path = url.partition("://")[2].partition("#")[0].partition("/")
    address = f"{host.lower().removeprefix('www.')}{slash}{path}"
    return quote(address.rstrip("/").removesuffix(_SUFFIX), safe="", errors="replace") + _SUFFIX


def context_files(given: ContextFiles) -> dict[str, _Path]:
    if isinstance(given, Mapping):
        return dict(given)
    try:
        files = sorted(Path(given).iterdir())
    except OSError as error:
        reason = f"is not a folder of contexts: {error.strerror}"
        raise UnreadableError(f"{os.fspath(given)}  {reason}") from None
    return {f"https://{unquote(file.stem)}": file for file in files if file.suffix == _SUFFIX}
