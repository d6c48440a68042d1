"""One project has one ledger, which git neither commits nor cleans away."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from aiobr_graph import Ledger
from aiobr_graph.cli import cli
from aiobr_graph.hooks.agents import AGENTS
from aiobr_graph.hooks.installing import direct_command
from tests.hooks.project import Project, claude_log
from tests.ledgers import LIMIT, chat, write_json

SHELLS = [
    ("sh", "-c"),
    ("bash", "-c"),
    pytest.param(("pwsh", "-NoProfile", "-Command"), marks=pytest.mark.needs("pwsh")),
]


def aiobr(*words):
    """With no ledger named."""
    return CliRunner().invoke(cli, list(map(str, words)), catch_exceptions=False)


def git(*words):
    author = ["-c", "user.name=Ann", "-c", "user.email=ann@example.org"]
    return subprocess.check_output(["git", *author, *map(str, words)], text=True)


@pytest.fixture
def repository(project, monkeypatch):
    monkeypatch.delenv("AIOBR_LEDGER", raising=False)
    git("init", "-q")
    (project.folder / "src").mkdir()
    (project.folder / "src" / "app.py").touch()
    commit()
    found = Project(project.folder, aiobr)
    found.ledger = project.folder / ".git" / "aiobr"
    return found


def commit():
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "Work")


def count_runs():
    return len(json.loads(aiobr("runs", "--format", "json").stdout))


def ledgers(folder):
    return [file.parent for file in folder.rglob("journal.sqlite")]


def test_every_new_ledger_is_private_and_ignored_by_git(repository, tmp_path):
    log = write_json(tmp_path / "log.json", chat("Pay", ("pay", {}, "done")))
    assert aiobr("report", log).exit_code == aiobr("copy", "backup").exit_code == 0
    Path("prepared/guards").mkdir(parents=True)
    Ledger.open("prepared").close()
    assert git("status", "--short") == ""
    assert [Path(name).stat().st_mode & 0o777 for name in (".aiobr", "backup", "prepared")] == [
        0o700
    ] * 3

    Path("src").chmod(0o755)
    assert aiobr("--ledger", "src", "report", log).exit_code == 0
    Path("src/new.py").touch()
    assert git("status", "--short") == "?? src/.gitignore\n?? src/new.py\n"
    modes = [Path("src", name).stat().st_mode & 0o777 for name in (".", "journal.sqlite", "view")]
    assert modes == [0o755, 0o600, 0o700]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_worktree_and_a_sub_folder_share_the_ledger_and_git_clean_leaves_it(
    repository, agent, tmp_path, monkeypatch
):
    assert (
        f"Made the ledger {Path('.git/aiobr')}."
        in aiobr("hooks", "install", "--agent", agent).stdout
    )
    repository.install(agent)
    commit()
    git("worktree", "add", "-q", tmp_path / "tree")
    git("clean", "-qfdx")
    for number, folder in enumerate([repository.folder / "src", tmp_path / "tree" / "src"]):
        monkeypatch.chdir(folder)
        aiobr("remember", "--kind", "rule", f"Rule {number}")
        told = repository.told(
            "SessionStart", session=str(number), cwd=str(folder), source="startup"
        )
        assert all(f"Rule {n}" in told for n in range(number + 1))
        with Ledger.open() as ledger:
            assert len(ledger.recall("rule")) == number + 1
    assert ledgers(tmp_path) == [repository.ledger]


def test_a_first_command_in_a_sub_folder_makes_the_ledger_of_the_project(repository, monkeypatch):
    monkeypatch.chdir("src")
    aiobr("remember", "A note")
    assert ledgers(repository.folder) == [repository.folder / ".aiobr"]


def test_a_repository_of_dotfiles_is_no_project_of_all_that_lies_at_home(repository, monkeypatch):
    monkeypatch.setenv("HOME", str(repository.folder))
    monkeypatch.chdir("src")
    aiobr("remember", "A note")
    assert ledgers(repository.folder) == [repository.folder / "src" / ".aiobr"]


def test_local_reads_the_sessions_of_every_worktree_into_the_lasting_ledger(
    repository, tmp_path, monkeypatch
):
    git("worktree", "add", "-q", tmp_path / "tree")
    for number, cwd in enumerate([repository.folder, tmp_path / "tree", tmp_path / "other"]):
        folder = tmp_path / "home/.claude/projects" / re.sub(r"\W|_", "-", str(cwd))
        claude_log(folder / f"s{number}.jsonl", f"s{number}", ("ls", "", False), cwd=cwd)
    monkeypatch.chdir("src")
    reported = aiobr("report", "--local")
    assert reported.stdout.startswith("2 runs") and str(repository.ledger) in reported.stderr
    assert ledgers(tmp_path) == [repository.ledger]


def test_install_moves_a_ledger_once_nobody_has_it_open_and_its_old_name_leads_there(repository):
    with Ledger.open(".aiobr") as ledger:
        ledger.run("Pay").step("pay")
        ledger.put_file("guards/limit.ttl", LIMIT)
        git("add", "--force", ".aiobr/guards")
        commit()
        words = [sys.executable, "-m", "aiobr_graph", "hooks", "install", "--agent", "claude-code"]
        assert "another process has it open" in subprocess.check_output(words, text=True)
    assert (
        "Moved the ledger from .aiobr" in aiobr("hooks", "install", "--agent", "claude-code").stdout
    )
    assert git("status", "--short") == ""
    git("clean", "-qfdx")
    assert count_runs() == 1 and aiobr("files").stdout == "guards/limit.ttl\n"
    with Ledger.open(".aiobr") as ledger:
        assert len(ledger.runs()) == 1
    assert ledgers(repository.folder) == [repository.ledger]


def test_the_hooks_of_an_earlier_release_work_on_and_install_takes_their_path_out(repository):
    aiobr("remember", "--kind", "rule", "Never push")
    command = f"{sys.executable} -P -m aiobr_graph.hooks claude-code"
    entry = {"hooks": [{"type": "command", "command": f"{command} || true"}]}
    Path(".claude").mkdir()
    write_json(Path(".claude/settings.json"), {"model": "x", "hooks": {"SessionStart": [entry]}})
    commit()
    repository.agent, repository.command = "claude-code", command
    assert "Never push" in repository.told("SessionStart", source="startup")
    assert "into a commit" in repository.status()["troubles"][-1]
    assert repository.install("claude-code").status()["troubles"] == []
    assert json.loads(Path(".claude/settings.json").read_text()) == {"model": "x"}


def start_session(shell, command):
    payload = {"hook_event_name": "SessionStart", "session_id": os.urandom(4).hex(), "cwd": "."}
    done = subprocess.run(
        [*shell, command], input=json.dumps(payload), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("shell", SHELLS, ids=lambda shell: shell[0])
def test_what_is_committed_names_nothing_of_this_machine_and_holds_up_no_teammate(
    repository, tmp_path, monkeypatch, shell
):
    own = tmp_path / "it's mine"
    aiobr("--ledger", own, "remember", "--kind", "rule", "Never push")
    for agent in AGENTS:
        aiobr("--ledger", own, "hooks", "install", "--agent", agent)
    commit()
    committed = git("show")
    assert ".gemini" in committed and ".codex" in committed and ".claude" not in committed
    assert sys.prefix not in committed and str(tmp_path) not in committed
    settings = json.loads(Path(".gemini/settings.json").read_text())
    command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    assert "Never push" in start_session(shell, command)

    git("clone", "-q", ".", tmp_path / "theirs")
    monkeypatch.chdir(tmp_path / "theirs")
    assert start_session(shell, command) == "" and ledgers(tmp_path / "theirs") == []
    assert "do nothing here until" in aiobr("hooks", "status").stdout
    aiobr("hooks", "install", "--agent", "gemini")
    aiobr("remember", "--kind", "rule", "Always test")
    assert "Always test" in start_session(shell, command) and git("status", "--short") == ""


@pytest.mark.needs("pwsh")
def test_the_command_for_windows_runs_in_powershell(project, tmp_path):
    own = tmp_path / "it's $mine"
    aiobr("--ledger", own, "remember", "--kind", "rule", "Never push")
    command = direct_command(AGENTS["gemini"], str(own), powershell=True)
    assert "Never push" in start_session(("pwsh", "-NoProfile", "-Command"), command)


def test_a_teammates_new_ledger_leaves_the_teams_brief(repository, tmp_path):
    file = Path("AGENTS.md")
    rule = aiobr("remember", "--kind", "rule", "Never push").stdout.strip()
    aiobr("brief", "--write", file)
    written = file.read_text()
    for block in (written, re.sub(", from ledger [0-9a-f]+", "", written)):
        theirs = ["--ledger", tmp_path / str(len(block))]
        file.write_text(block)
        for kind in ("environment", "rule"):
            aiobr(*theirs, "remember", "--kind", kind, "Use tabs")
            assert "another ledger" in aiobr(*theirs, "brief", "--write", file).stdout
            assert file.read_text() == block
        aiobr("brief", "--write", file)
        assert file.read_text() == written
    aiobr("retract", rule)
    aiobr("brief", "--write", file)
    assert "Never push" not in file.read_text()
    file.write_text(written)
    aiobr(*theirs, "brief", "--write", file, "--replace")
    assert "Use tabs" in file.read_text()


def test_the_guards_that_a_team_commits_apply_to_the_ledger_under_git(repository):
    limit = Path(".aiobr/guards/limit.ttl")
    limit.parent.mkdir(parents=True)
    limit.write_text(LIMIT)
    commit()
    repository.install("claude-code")
    aiobr("guards", "approve", "urn:example:limit")
    refund = {"tool_name": "refund", "tool_input": {"amount": 300}}
    assert repository.fire("PreToolUse", **refund) is None
    limit.write_text(LIMIT.replace("500", "100.0"))
    assert (
        repository.fire("PreToolUse", **refund)["hookSpecificOutput"]["permissionDecision"]
        == "deny"
    )
    assert ledgers(repository.folder) == [repository.ledger]


def test_sub_folders_that_have_a_ledger_each_keep_them_apart_and_safe(repository, monkeypatch):
    for name in "ab":
        (repository.folder / name).mkdir()
        (repository.folder / name / "app.py").touch()
        monkeypatch.chdir(repository.folder / name)
        aiobr("--ledger", ".aiobr", "remember", "--kind", "rule", f"Rule of {name}")
        repository.install("claude-code")
    commit()
    git("-C", repository.folder, "clean", "-qfdx")
    for name in "ab":
        monkeypatch.chdir(repository.folder / name)
        told = repository.told("SessionStart", cwd=str(Path.cwd()), source="startup")
        assert re.findall("Rule of .", told + aiobr("brief").stdout) == [f"Rule of {name}"] * 2


def test_the_worktrees_of_a_bare_repository_share_a_ledger(repository, tmp_path, monkeypatch):
    git("clone", "-q", "--bare", ".", tmp_path / "bare")
    for name in ("one", "two"):
        git("-C", tmp_path / "bare", "worktree", "add", "-q", tmp_path / name)
        monkeypatch.chdir(tmp_path / name)
        aiobr("remember", name)
    assert ledgers(tmp_path) == [tmp_path / "bare" / "aiobr"]
