"""Where the MCP processes of one ledger leave marks for each other."""

import re
from pathlib import Path

from aiobr_graph.files.caching import cache_folder
from aiobr_graph.text.names import short_hash

_PASSWORD = re.compile(r":[^:/@]*(?=@)|(?<=[?&])password=[^&]*")


def shared_folder(location: str) -> Path:
    """It holds names, scopes and times only, and may be deleted whenever no process is running."""
    if "://" in location:
        return cache_folder() / f"mcp-{short_hash(_PASSWORD.sub('', location))}"
    return Path(location).expanduser().absolute() / "mcp"
