import json
import re
from pathlib import Path

import pytest

from aiobr_graph.mcp.servers_file import Address, read_servers
from aiobr_graph.model.errors import UnreadableError


@pytest.fixture
def read(tmp_path):
    def written(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps({"mcpServers": content})
        (tmp_path / "mcp.json").write_bytes(text.encode(encoding))
        return read_servers(tmp_path / "mcp.json")

    return written


def test_our_own_server_is_left_out_and_our_proxy_is_seen_through(read, monkeypatch):
    monkeypatch.setenv("REPO", "/code")
    proxy = ["--ledger", "x", "mcp", "record", "--session", "s", "--link-large"]
    remote = ["--name=docs", "--url", "http://localhost/mcp", "--header", "Key: ${KEY}"]
    entries = {
        "memory": {"command": "uvx", "args": ["--from", "aiobr-graph", "aiobr", "mcp", "serve"]},
        "g": {"command": "/bin/aiobr", "args": [*proxy, "--name", "git", "--", "g", "${REPO}"]},
        "d": {"command": "aiobr", "args": [*proxy, *remote], "env": {"KEY": "k"}},
        "other": {"command": "claude", "args": ["mcp", "serve"]},
        "off": {"command": "x", "disabled": True},
    }
    assert read(entries) == [
        Address(name="git", command=("g", "/code")),
        Address(name="docs", url="http://localhost/mcp", headers={"Key": "k"}),
        Address(name="other", command=("claude", "mcp", "serve")),
    ]


@pytest.mark.parametrize("flag", ["--advise", "--link-large"])
def test_a_flag_of_our_proxy_does_not_swallow_the_next_word(read, flag):
    arguments = ["mcp", "record", flag, "--name", "git", "--", "server"]
    found = read({"g": {"command": "aiobr", "args": arguments}})
    assert found == [Address(name="git", command=("server",))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_editors_write_it_is_read(read, encoding):
    text = '{"servers": { // é\r\n"a": {"type": "sse", "url": "http://localhost:${P_:-8}//,]",},}}'
    assert read(text, encoding) == [Address(name="a", url="http://localhost:8//,]", sse=True)]


def test_one_bad_entry_does_not_stop_the_others(read):
    entries = {"a": {"command": "${UNSET_}"}, "b": [], "c": {"url": "x"}, "d": {"command": "x"}}
    problems = [address.problem for address in read(entries)]
    assert "UNSET_ is not set" in problems[0]
    assert [problem is None for problem in problems] == [False, False, False, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('/* a\nb */ {"mcpServers": x}', "mcp.json:2: "), ("[]", 'no "mcpServers"'), ("", "not JSON")],
)
def test_an_unreadable_file_names_the_place_and_the_cause(read, text, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(text)


def test_every_configuration_in_the_manual_is_valid(read, tmp_path):
    from aiobr_graph.cli import cli

    manual = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    assert len(blocks) >= 3
    for block in blocks:
        assert [(one.name, one.problem) for one in read(block)] == [("git", None)]
        for entry in json.loads(block)["mcpServers"].values():
            name, *words = entry["args"][entry["args"].index("mcp") + 1 :]
            cli.get_command(None, "mcp").commands[name].make_context(name, words)
    assert read({"a": {"command": "${workspaceFolder}/a"}})[0].command == (f"{tmp_path}/a",)
