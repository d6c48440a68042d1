import re

import pytest

from aiobr_graph import Ledger, LedgerError
from tests.ledgers import record, tamper


@pytest.fixture
def folder(ledger, tmp_path):
    ledger.run("g").step("a", result="x" * 20_000)
    record(ledger, "alpha", "beta")
    ledger.remember("note")
    assert ledger.verify()
    return tmp_path / "ledger"


@pytest.mark.parametrize(
    ("statements", "problem"),
    [
        (
            ["UPDATE entries SET payload = (SELECT payload FROM entries WHERE seq = 5)"],
            "entry 4 .* changed",
        ),
        (["UPDATE entries SET payload = SUBSTR(payload, 1, 99)"], "entry 4 .* changed"),
        (["UPDATE entries SET payload = 'text' WHERE seq = 4"], "entry 4 .* changed"),
        (["UPDATE entries SET clock = 99 WHERE seq = 3"], "entry 3 .* changed"),
        (["DELETE FROM entries WHERE seq = 4"], "entry 4 is missing"),
        (["DELETE FROM entries WHERE seq = 1"], "entry 1 is missing"),
        (
            [
                "UPDATE entries SET seq = -seq WHERE seq IN (4, 5)",
                "UPDATE entries SET seq = 9 + seq WHERE seq < 0",
            ],
            "entry 4 .* moved",
        ),
        (
            ["UPDATE entries SET payload = NULL, salt = NULL WHERE seq = 4"],
            "no later entry accounts",
        ),
        (["UPDATE artifacts SET data = CAST('y' AS BLOB)"], "artifact .* changed"),
        (["DELETE FROM artifacts"], "artifact .* missing"),
        (["UPDATE runs SET outcome = 'failure'"], "table runs"),
        (["DELETE FROM entries WHERE seq = 7"], "last entries are missing"),
    ],
)
def test_verify_finds_tampering(ledger, folder, statements, problem):
    for statement in statements:
        tamper(folder, statement)
    assert re.search(problem, "\n".join(ledger.verify().problems))


def test_a_noted_head_detects_a_cut_tail(ledger, folder):
    ledger.world(bump=1)
    head = ledger.verify().head
    ledger.world(bump=1)
    assert ledger.verify(head=head)
    tamper(folder, "DELETE FROM entries WHERE op = 'bump'")
    assert ledger.verify()
    assert "tail was cut" in ledger.verify(head=head).problems[0]


def test_the_index_tables_can_be_rebuilt(ledger, folder):
    before = (ledger.world(), ledger.runs())
    for table in ("runs", "run_facts", "observations", "artifact_uses"):
        tamper(folder, f"DELETE FROM {table}")
    assert ledger.verify(rebuild=True)
    assert (ledger.world(), ledger.runs()) == before


def test_a_ledger_in_a_newer_format_is_refused_untouched(ledger, folder):
    ledger.close()
    tamper(folder, "PRAGMA user_version = 99")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with pytest.raises(LedgerError, match="format version 99"):
        Ledger.open(folder)
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_damaged_journal_is_named_and_left_alone(tmp_path):
    content = b"not a database, but long enough to be read as one"
    (tmp_path / "journal.sqlite").write_bytes(content)
    with pytest.raises(LedgerError, match="damaged"):
        Ledger.open(tmp_path)
    assert (tmp_path / "journal.sqlite").read_bytes() == content
