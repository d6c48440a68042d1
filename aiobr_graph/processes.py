"""Starting one of our modules as a process of its own."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def start_module(
    name: str, *arguments: str, env: Mapping[str, str] | None = None, **options: Any
) -> "subprocess.Popen[bytes]":
    """It finds modules where this process did, and never in the working folder.

    It shares none of this process's streams, whose reader would otherwise wait for it.
    """
    path = os.pathsep.join(str(Path(each).absolute()) for each in sys.path if each)
    streams: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", name, *arguments],
        env={**os.environ, **(env or {}), "PYTHONPATH": path},
        **streams | options,
    )
