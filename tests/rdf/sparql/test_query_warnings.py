import pytest
from pyoxigraph import RdfFormat, Store

from aiobr_graph import Ledger
from aiobr_graph.rdf.sparql.query_warnings import query_warnings


@pytest.mark.parametrize(
    ("pattern", "told"),
    [
        ("?s aku:tool ?t", "did you mean aku:trigger"),
        ("?s a aku:Transtion", "did you mean aku:Transition?"),
        ("?s <https://aiobn.com/schema/v1/error_kind> ?k", "did you mean aku:errorKind?"),
        ("?s aku:zzzz ?z", "aku:zzzz is not a term"),
        ('?s aku:result ?r FILTER contains(LCASE($r), "x")', "write STR(?r)"),
        ('?run aku:step/aku:arguments ?a FILTER (?a != "x")', "write STR(?a)"),
        ('?s aku:result ?r FILTER ("ok" = ?r)', "write STR(?r)"),
        ("?s aku:result ?r FILTER (?r >= 3)", "aku:get(?r"),
        ('?s aku:result "ok"', "aku:result is JSON"),
        ('?run aku:step ?s FILTER STRENDS(?s, "/1")', "?s is an IRI"),
        ('?s aku:error ?e FILTER REGEX(?e, "a(b")', "missing )"),
        ('?s aku:error ?e BIND (REPLACE(?e, "a(?=b)", "") AS ?x)', "look-ahead"),
        ('?s aku:error ?e FILTER REGEX(STR(?e), "a", "g")', "flags"),
        ('?s aku:result ?r FILTER aku:get(?r, "$[")', "is not JSONPath"),
        ("?s aku:result ?r FILTER aku:get(?r)", "takes the JSON and a path"),
    ],
)
def test_a_slip_that_would_give_no_rows_is_named(pattern, told):
    (warning,) = query_warnings(f"SELECT * {{ {pattern} }}", Store())
    assert told in warning


@pytest.mark.parametrize(
    "query",
    [
        'ASK { ?s aku:result ?r FILTER (CONTAINS(STR(?r), "aku:tool") && STR(?r) != "x") } # aku:x',
        'ASK { ?s aku:result ?r, "1"^^rdf:JSON ; aku:arguments ?a FILTER (?r = ?a) }',
        'ASK { ?s aku:error ?e ; aku:trigger ?t FILTER (REGEX(?e, ?t) || REGEX(?e, "(", "q")) }',
        "BASE <urn:x:> PREFIX aku: <urn:other:> ASK { ?s aku:tool ?t }",
        "ASK { ?s aku:imported ?o }",
    ],
)
def test_a_sound_query_has_no_warning(query):
    store = Store()
    store.load("<urn:x:a> <https://aiobn.com/schema/v1/imported> 1 .", RdfFormat.TURTLE)
    assert query_warnings(query, store) == ()


def test_no_named_query_has_a_warning():
    assert [each.name for each in Ledger.queries() if query_warnings(each.text, Store())] == []
