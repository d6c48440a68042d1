import gzip
import json
import re

from tests.hooks.project import claude_log
from tests.importers.opencode_samples import asked, call, database, export, reply


def codex_log(file, cwd):
    said = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go"}]}
    records = [("session_meta", {"id": file.name, "cwd": str(cwd)}), ("response_item", said)]
    data = "".join(json.dumps({"type": k, "payload": p}) + "\n" for k, p in records).encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(gzip.compress(data) if file.suffix == ".gz" else data)


def gemini_log(folder, cwd):
    (folder / "chats").mkdir(parents=True)
    (folder / ".project_root").write_text(str(cwd))
    said = [{"id": "m", "type": "user", "content": "Go on and do it"}]
    session = {"sessionId": folder.name, "projectHash": "h", "messages": said}
    (folder / "chats/session-1.json").write_text(json.dumps(session))


def test_local_finds_the_sessions_of_this_folder_and_of_no_other(project, tmp_path):
    nothing = project.aiobr("report", "--local")
    assert nothing.exit_code == 2 and ".claude" in nothing.stderr
    home, here = tmp_path / "home", project.folder
    # The last two have names that begin alike, or are alike once spelt with dashes.
    for n, cwd in enumerate([here, here / "src", f"{here}-old", tmp_path / "my/project"]):
        folder = home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(cwd))
        claude_log(folder / f"s{n}.jsonl", f"s{n}", ("ls", "", False), cwd=cwd)
        codex_log(home / f".codex/sessions/2026/01/02/rollout-{n}.jsonl{'.gz' * (n == 1)}", cwd)
        gemini_log(home / f".gemini/tmp/p{n}", cwd)
    found = project.aiobr("report", "--local")
    assert "2 logs of Claude Code, 2 logs of Codex and 2 logs of Gemini CLI" in found.stderr
    assert found.stdout.startswith("6 runs") and (project.ledger / ".gitignore").exists()


def test_local_takes_only_this_folders_sessions_from_opencodes_database(project, tmp_path):
    folders = [project.folder, project.folder / "src", f"{project.folder}-old"]
    work = asked("Go"), reply(call(output="a"))
    sessions = [export(n, *work, directory=str(folder)) for n, folder in enumerate(folders)]
    database(tmp_path / "home/.local/share/opencode/opencode.db", *sessions).close()
    database(tmp_path / "home/.local/share/opencode/opencode-dev.db", sessions[2]).close()
    found = project.aiobr("report", "--local")
    assert "Found 1 log of OpenCode." in found.stderr and found.stdout.startswith("2 runs")
