"""The real `aiobr serve`, in a process of its own, on a free loopback port."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

# It reads no data and gives no row until the end, which is years away.
RUNAWAY = "SELECT (COUNT(*) AS ?n) {{ {} }}".format(
    " ".join(f"VALUES ?v{n} {{ {' '.join(map(str, range(50)))} }}" for n in range(9))
)
needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="there is no /proc")


@contextmanager
def serving(location, *options, **environment):
    """Gives an HTTP client. Its `url` is the server's, `process` the server and `log` its log."""
    command = [sys.executable, "-m", "aiobr_graph", "--ledger", str(location), "serve"]
    inherited = {name: value for name, value in os.environ.items() if name != "AIOBR_TOKEN"}
    with (
        tempfile.NamedTemporaryFile("w+") as log,
        subprocess.Popen(
            [*command, "--port", "0", *map(str, options)],
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=inherited | environment,
        ) as process,
    ):
        try:
            url = process.stdout.readline().rpartition(" ")[2].strip()
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.url, client.process, client.log = url, process, Path(log.name)
                yield client
        finally:
            process.terminate()
            process.wait()
            log.seek(0)
            assert "Traceback" not in (logged := log.read()), logged


def until(condition, seconds=60):
    """Wait for something to come true, and give it. The limit only ends a test that has failed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def _status(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ["Z", "0", *["0"] * 20]


def is_alive(pid):
    return _status(pid)[0] != "Z"


def cpu_seconds(pid):
    return sum(map(int, _status(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def workers_of(parent):
    """The living query workers that this process started."""
    found = []
    for entry in Path("/proc").iterdir():
        if entry.name.isdecimal() and _status(entry.name)[1] == str(parent):
            try:
                if b"aiobr_graph.worker" in (entry / "cmdline").read_bytes():
                    found.append(int(entry.name))
            except OSError:
                continue
    return found


def runaway_of(parent):
    """The worker that is deep in a query, once there is one."""
    before = {pid: cpu_seconds(pid) for pid in workers_of(parent)}
    busy = until(
        lambda: [pid for pid in workers_of(parent) if cpu_seconds(pid) > before.get(pid, 0.3) + 0.2]
    )
    return busy[0]
