import json
import subprocess
import sys

import pytest

from aiobr_graph.hooks.agents import AGENTS
from aiobr_graph.hooks.user_files import parsed

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint.sh"}]}
SAVED = [
    json.dumps({"model": "café", "hooks": {"SessionStart": [THEIRS]}}, indent=4),
    json.dumps({"permissions": {"allow": ["Bash(ls:*)"]}}),
    '\ufeff{\r\n\t// mine\r\n\t"url": "http://a/*b*/" // and this\r\n}\r\n',
]


@pytest.mark.parametrize("agent", AGENTS)
def test_install_keeps_the_ledger_out_of_git_and_uninstall_leaves_only_it(project, agent):
    subprocess.run(["git", "init", "-q"], check=True)
    said = project.aiobr("hooks", "install", "--agent", agent).stdout
    assert AGENTS[agent].settings in said and "trust" in said
    listed = subprocess.run(["git", "status", "-suall"], capture_output=True, text=True).stdout
    assert listed == ("" if agent == "claude-code" else f"?? {AGENTS[agent].settings}\n")
    [group] = json.loads((project.folder / AGENTS[agent].settings).read_text())["hooks"][
        "SessionEnd"
    ]
    assert group["hooks"][0]["timeout"] == (3000 if agent == "gemini" else 3)
    assert "No hook has run yet" in project.aiobr("hooks", "status").stdout
    project.aiobr("hooks", "uninstall", "--agent", agent)
    assert sorted(path.name for path in project.folder.iterdir()) == [".aiobr", ".git"]


@pytest.mark.parametrize("saved", SAVED)
def test_the_settings_that_are_there_stay_and_come_back_byte_for_byte(project, saved):
    file = project.folder / ".gemini/settings.json"
    file.parent.mkdir()
    file.write_bytes(saved.encode())
    file.chmod(0o600)
    installed = project.install("gemini") and file.read_bytes()
    before, after = parsed(saved), parsed(installed.decode())
    assert after["hooks"]["SessionStart"][:-1] == before.pop("hooks", {}).get("SessionStart", [])
    assert set(after.pop("hooks")) == set(AGENTS["gemini"].events) and after == before
    assert "already has" in project.aiobr("hooks", "install", "--agent", "gemini").stdout
    assert file.read_bytes() == installed
    project.aiobr("hooks", "uninstall")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (saved.encode(), 0o600)


@pytest.mark.parametrize(
    ("saved", "cause"),
    [('{\n "a": 1,\n}', "hooks.json:"), ("[]", "an object"), ('{"hooks": {"Stop": 1}}', "a list")],
)
def test_settings_that_cannot_be_read_are_left_alone(project, saved, cause):
    file = project.folder / ".codex/hooks.json"
    file.parent.mkdir()
    file.write_text(saved)
    refused = project.aiobr("hooks", "install", "--agent", "gemini", "--agent", "codex")
    assert refused.exit_code == 2 and cause in refused.stderr
    assert file.read_text() == saved and list(project.folder.iterdir()) == [file.parent]


def test_a_python_that_is_gone_is_trouble_which_another_install_mends(project):
    file = project.install("codex").folder / ".codex/hooks.json"
    settings = json.loads(file.read_text().replace(sys.executable, "/gone/python"))
    settings["hooks"]["Stop"][0]["hooks"] += THEIRS["hooks"]
    file.write_text(json.dumps(settings))
    gone = settings["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert subprocess.run(gone, shell=True, capture_output=True).returncode == 0
    assert "/gone/python is gone" in project.status()["troubles"][0]
    assert project.install("codex").status()["troubles"] == []
    project.aiobr("hooks", "uninstall")
    assert json.loads(file.read_text()) == {"hooks": {"Stop": [{"hooks": THEIRS["hooks"]}]}}
