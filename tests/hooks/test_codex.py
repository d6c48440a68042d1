"""The real Codex CLI, with a scripted model and no network."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.hooks.project import WORDS, teach

pytestmark = pytest.mark.needs("codex", "unshare")


@pytest.fixture
def codex(project, shared, tmp_path):
    """Runs a session. Gives what was new to the model in each request."""
    project.install("codex")

    def session(prompt, *commands):
        script = [sys.executable, shared / "scripted_codex.py", shutil.which("codex")]
        words = [
            "unshare",
            "-rn" if os.geteuid() else "-n",
            *script,
            tmp_path / "home/.codex",
            ".",
            prompt,
            *commands,
        ]
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0 and "Failed" not in done.stderr, done.stderr
        requests = json.loads(done.stdout)
        sizes = [0, *map(len, requests)]
        return [json.dumps(each[size:]) for each, size in zip(requests, sizes, strict=False)]

    return session


def test_five_sessions_mend_a_mistake_and_in_the_sixth_the_fix_reaches_the_model(
    codex, project, ledger
):
    for word in WORDS[:5]:
        heard = codex(f"Make a folder for the {word}", f"mkdir {word}/a", f"mkdir -p {word}/a")
        assert word != WORDS[0] or "aiobr" not in "".join(heard[1:])
    project.settle()
    start, after_failure, after_another, after_success = codex(
        "Make a folder for the docs", "mkdir docs/a", "mkdir docs/b", "mkdir -p docs/a"
    )
    assert "Use `mkdir -p`" in start
    assert "Use `mkdir -p`: that worked 5 of 5 times" in after_failure
    assert "After: `mkdir -p" in after_failure
    assert "Use `mkdir -p`" not in after_another and "aiobr" not in after_success
    project.settle()
    assert sorted(run.steps for run in ledger.runs()) == [2, 2, 2, 2, 2, 3]
    assert project.status()["troubles"] == []

    reported = project.aiobr("report", "--local")
    assert "6 logs of Codex" in reported.stderr and reported.stdout.startswith("6 runs")


def test_an_approved_guard_keeps_codex_from_running_the_call(codex, project, ledger):
    teach(ledger, "exec_command", "cmd")
    command = "touch ran; tar -C . -cf a.tar ran"
    assert "`tar -C` failed 8 of 8" in codex("Pack it", command)[1]
    (project.folder / "ran").unlink()
    ledger.approve(next(guard for guard in ledger.guards() if "tar -C" in guard.message))
    assert "this call was refused" in codex("Pack it again", command)[1]
    assert not (project.folder / "ran").exists()
    project.settle()
    assert [step.status for step in ledger.replay(ledger.runs()[0]).steps] == ["cancelled"]
