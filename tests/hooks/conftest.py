import pytest

from tests.hooks.project import Project


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "my project" / ".aiobr")


@pytest.fixture
def project(tmp_path, monkeypatch, aiobr):
    """The current folder, with a home of its own."""
    homes = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME", "OPENCODE_DB")
    for name in ("CLAUDE_PROJECT_DIR", *homes):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    # `status` shortens it for the whole process.
    monkeypatch.setattr("aiobr_graph.store.backends.sqlite.LOCK_WAIT_SECONDS", 900)
    folder = tmp_path / "my project"
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    return Project(folder, aiobr)
