"""The `mcpServers` file in which MCP clients list their servers."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.model.json_values import JSON_STRING, without_comments

# Set for each server that is started from a file, so that a script cannot make that endless.
NESTED = "_AIOBR_UPSTREAM"
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
_HEADER = re.compile(r"\s*([!#$%&'*+.^_`|~\w-]+)\s*:\s*([ -~]*?)\s*", re.ASCII)
_LAST_COMMA = re.compile(rf"({JSON_STRING})|,(?=\s*[\]}}])")


@dataclass(frozen=True, kw_only=True)
class Address:
    """How to reach the server called `name` in triggers. `problem` says why there is no way."""

    name: str
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    sse: bool = False
    problem: str | None = None


def read_servers(path: str | os.PathLike[str]) -> list[Address]:
    """Each server that is not disabled, less this product's own server and proxies."""
    document = _document(Path(path))
    found = document.get("mcpServers", document.get("servers")) if type(document) is dict else None
    if not isinstance(found, dict):
        raise UnreadableError(f'{path}: there is no "mcpServers" object that names the servers')
    if NESTED in os.environ:
        raise UsageError(f"{path} names a server that starts aiobr with these servers again")
    servers: dict[str, Address] = {}
    variables = {**_editor_variables(Path(path)), **os.environ}
    for name, entry in found.items():
        try:
            address = _address(name, entry, variables)
        except UsageError as error:
            address = Address(name=name, problem=f"{path}: {error}")
        if address and servers.setdefault(address.name, address) is not address:
            raise UnreadableError(f"{path}: two servers are recorded as {address.name}")
    return list(servers.values())


def expanded(text: str, environment: Mapping[str, str] = os.environ) -> str:
    """The text with each `${NAME}`, `${env:NAME}` and `${NAME:-default}` filled in."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in environment and match[2] is None:
            raise UsageError(f"the environment variable {match[1]} is not set")
        return environment.get(match[1]) or match[2] or ""

    return _VARIABLE.sub(value, text)


def parsed_headers(
    lines: Iterable[str], environment: Mapping[str, str] = os.environ
) -> dict[str, str]:
    headers = {}
    for line in lines:
        match = _HEADER.fullmatch(expanded(line, environment))
        if match is None:
            raise UsageError("a header is written 'Name: value', on one line and in ASCII")
        headers[match[1]] = match[2]
    return headers


def checked_url(url: str) -> str:
    if not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        raise UsageError("a server's URL starts with http:// or https://")
    return url


def _document(path: Path) -> Any:
    try:
        data = path.read_bytes()
        text = without_comments(data.decode(json.detect_encoding(data)))
        return json.loads(_LAST_COMMA.sub(lambda match: match[1] or " ", text))
    except OSError as error:
        raise UnreadableError(f"{path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise UnreadableError(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise UnreadableError(f"{path}: this is not JSON in UTF-8 or UTF-16") from None


def _editor_variables(path: Path) -> dict[str, str]:
    folder = path.absolute().parent
    workspace = folder.parent if folder.name in (".cursor", ".vscode") else folder
    return {"workspaceFolder": str(workspace), "userHome": str(Path.home())}


def _address(name: str, entry: Any, variables: Mapping[str, str]) -> Address | None:
    fill = partial(expanded, environment=variables)
    if not isinstance(entry, dict):
        raise UsageError('a server is an object with a "command" or a "url"')
    if entry.get("disabled") is True:
        return None
    if url := entry.get("url") or entry.get("serverUrl"):
        return Address(
            name=name,
            url=checked_url(fill(str(url))),
            headers=parsed_headers(f"{k}: {v}" for k, v in _texts(entry, "headers").items()),
            sse=entry.get("type") == "sse",
        )
    program, arguments = entry.get("command"), entry.get("args") or []
    if not (program and isinstance(program, str) and isinstance(arguments, list)):
        raise UsageError('a server needs a "url", or a "command" (text) with "args" (a list)')
    words = [program, *map(_text, arguments)]
    own = _own_command(words)
    if own[:1] == ["serve"]:
        return None
    env = {key: fill(value) for key, value in _texts(entry, "env").items()}
    if own:
        name, url, headers, words = _unwrapped(own[1:], name)
        if url:
            known = {**variables, **env}
            url = checked_url(expanded(url, known))
            return Address(name=name, url=url, headers=parsed_headers(headers, known))
    cwd = fill(str(entry["cwd"])) if entry.get("cwd") else None
    return Address(name=name, command=tuple(map(fill, words)), env=env, cwd=cwd)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _texts(entry: dict[str, Any], key: str) -> dict[str, str]:
    members = entry.get(key) or {}
    if not isinstance(members, dict):
        raise UsageError(f'"{key}" must be an object')
    return {name: _text(value) for name, value in members.items()}


def _own_command(words: list[str]) -> list[str]:
    """What follows `aiobr ... mcp`. Starting that would record twice, or start itself for ever."""
    for index, pair in enumerate(pairwise(words)):
        ours = pair in (("mcp", "serve"), ("mcp", "record"))
        if ours and any(Path(word).name.startswith("aiobr") for word in words[:index]):
            return words[index + 1 :]
    return []


def _unwrapped(words: list[str], name: str) -> tuple[str, str | None, list[str], list[str]]:
    """The name, URL, headers and command among the arguments of `mcp record`."""
    options: dict[str, list[str]] = {"--name": [name]}
    while words and words[0].startswith("--"):
        (option, equals, value), words = words[0].partition("="), words[1:]
        if option == "--":
            break
        if not equals and option not in ("--advise", "--link-large") and words:
            value, words = words[0], words[1:]
        options.setdefault(option, []).append(value)
    url = options["--url"][-1] if "--url" in options else None
    if not url and not words:
        raise UsageError("`mcp record` is given no server")
    return options["--name"][-1], url, options.get("--header", []), words
