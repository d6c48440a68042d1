import pytest

from aiobr_graph.importers import readers
from tests.importers.log_samples import chat, jsonl

TICKETS = """
from aiobr_graph import RunRecord, Step

def detect(head):
    return head.startswith("TICKETS")

def read(text):
    for line in list(text)[1:]:
        name, tool = line.split()
        yield RunRecord(id=name, steps=(Step(tool),))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(**modules):
        (info := tmp_path / "site" / "extra-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
        lines = [f"{name} = plugin_{name}" for name in modules]
        (info / "entry_points.txt").write_text("\n".join([f"[{readers.PLUGIN_GROUP}]", *lines]))
        for name, code in modules.items():
            (info.parent / f"plugin_{name}.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        readers.installed_plugins.cache_clear()

    yield install
    readers.installed_plugins.cache_clear()


def test_plugin_reads_its_format_and_a_broken_one_is_named_once(install, aiobr, tmp_path):
    install(tickets=TICKETS, broken="import nothing_at_all")
    (tmp_path / "a.txt").write_text("TICKETS\nt1 open\nt2 close\n")
    (tmp_path / "b.json").write_text(jsonl([chat()]), encoding="utf-8")
    done = aiobr("import", tmp_path / "a.txt", tmp_path / "b.json")
    assert (done.exit_code, done.stdout) == (0, "Imported 2 files: 3 new runs, 6 steps.\n")
    assert done.stderr.count("the importer broken (plugin_broken), which is broken") == 1


def test_plugin_that_fails_halfway_is_named_and_adds_nothing(install, aiobr, ledger):
    install(tickets=TICKETS)
    done = aiobr("import", "-", stdin="TICKETS\nt1 open\nbad\n")
    assert done.exit_code == 2
    assert "<stdin>  the importer tickets (plugin_tickets) failed: ValueError" in done.stderr
    assert ledger.runs() == []


def test_two_plugins_that_claim_a_file_need_from(install, aiobr):
    install(tickets=TICKETS, twin=TICKETS)
    assert "tickets and twin claim it" in aiobr("import", "-", stdin="TICKETS\n").stderr
    assert aiobr("import", "--from", "twin", "-", stdin="TICKETS\nt1 open").exit_code == 0
