"""How to install one of the package's extras."""

import json
import shlex


def install_hint(extra: str) -> str:
    """The command that adds an extra, from wherever this package was itself installed.

    It never gives the package's bare name, which no index holds and so anyone could take.
    """
    from importlib import metadata

    try:
        origin = json.loads(metadata.distribution("aiobr-graph").read_text("direct_url.json") or "")
        source = origin["url"]
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return f"pip install '.[{extra}]' in a clone of aiobr-graph"
    if vcs := origin.get("vcs_info"):
        source = f"{vcs['vcs']}+{source}@{vcs['commit_id']}"
    if "subdirectory" in origin:
        source += f"#subdirectory={origin['subdirectory']}"
    editable = "--editable " if origin.get("dir_info", {}).get("editable") else ""
    return f"pip install {editable}{shlex.quote(f'aiobr-graph[{extra}] @ {source}')}"
