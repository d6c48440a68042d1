import pytest

from tests.ledgers import chat, write_json


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("SELEC", "look for a misspelt keyword"),
        ("", "malformed at line 1"),
        ("SELECT * { ?s foo:x ?o }", "a prefix is not declared"),
        ("SELECT ?o { ?s ?p ?o } GROUP BY ?s", "neither in GROUP BY nor inside an aggregate"),
        ("SELECT * { ?s ?p ?o } GROUP BY ?s", "SELECT * is not authorized with GROUP BY"),
    ],
)
def test_a_malformed_query_gets_its_cause(aiobr, ledger, text, cause):
    result = aiobr("query", text)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_table_keeps_the_cents_of_a_large_sum(aiobr, ledger):
    shown = aiobr("query", "SELECT (12345.67 AS ?a) (20000e0 AS ?b) {}").stdout
    assert shown.split() == ["a", "b", "12345.67", "20000"]


def test_csv_has_the_same_header_with_no_rows(aiobr, tmp_path):
    aiobr("import", write_json(tmp_path / "log.json", chat("g", ("a", {}, "ok"))))
    header = aiobr("runs", "--format", "csv").stdout.splitlines()[0]
    assert aiobr("runs", "--task", "none", "--format", "csv").stdout.splitlines() == [header]


def test_a_slip_is_told_beside_the_answer(aiobr, ledger):
    result = aiobr("query", "SELECT ?tool { ?step aku:tool ?tool }", "--format", "csv")
    assert (result.exit_code, result.stdout.split()) == (0, ["tool"])
    assert "warning: aku:tool" in result.stderr and "aku:trigger" in result.stderr
