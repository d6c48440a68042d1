import json

import pytest

from aiobr_graph import Ledger

ORDER = {"id": "A-7", "total": 12.5, "paid": True, "note": None, "lines": [{"n": 1}, {"n": 2**70}]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with Ledger.open(tmp_path_factory.mktemp("shop")) as ledger:
        with ledger.run("Look") as run:
            run.step("small", result=ORDER)
            run.step("large", result={"filler": "words " * 50_000} | ORDER)
            run.step("large text", result=json.dumps({"filler": "more " * 50_000} | ORDER))
            run.step("plain", result='say "{hello}"')
        yield ledger


def get(ledger, tool, path):
    query = "SELECT (aku:get(?r, ?path) AS ?v) { [] aku:trigger ?tool ; aku:result ?r }"
    (row,) = ledger.query(query, params={"tool": tool, "path": path})
    return row["v"]


@pytest.mark.parametrize("tool", ["small", "large", "large text"])
@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("$.id", "A-7"),
        ("$.total", 12.5),
        ("$.paid", True),
        ("$.lines[0]", {"n": 1}),
        ("$.lines[*].n", [1, 2**70]),
        ("$.lines[?@.n == 1].n", [1]),
        ("$.note", None),
        ("$.absent", None),
        ("$[", None),
    ],
)
def test_a_value_inside_a_result_has_its_type(shop, tool, path, value):
    found = get(shop, tool, path)
    assert (found, type(found)) == (value, type(value))


def test_the_root_of_a_text_is_that_text(shop):
    assert get(shop, "plain", "$") == 'say "{hello}"'


def test_a_query_in_the_worker_can_add_values_up(shop):
    query = """SELECT (SUM(aku:get(?r, "$.total")) AS ?n)
        { [] aku:result ?r FILTER aku:get(?r, "$.paid") }"""
    answer = shop.sparql(query, results_type="text/csv")
    assert (answer.body.split(), answer.warnings) == ([b"n", b"37.5"], ())


def test_a_large_result_is_not_read_through_a_summary_that_the_view_lacks(shop):
    (row,) = shop.query('SELECT ?r { [] aku:trigger "large" ; aku:result ?r }')
    summary = json.dumps(json.dumps(row["r"], ensure_ascii=False))
    query = f'ASK {{ FILTER aku:get({summary}^^rdf:JSON, "$.paid") }}'
    assert shop.query(query) is True
    assert shop.query(query, as_of=0) is False
