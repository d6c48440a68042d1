import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, Store

from aiobr_graph.model.json_values import DELTA_KEYS, as_json, delta_from_result
from aiobr_graph.rdf import terms
from aiobr_graph.rdf.sparql.evaluation import stored_triples

SCALARS = (
    st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
)
JSON = st.recursive(
    st.none() | SCALARS,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=6,
)


@given(st.dictionaries(st.text(), JSON, max_size=3))
def test_text_that_holds_json_is_read_as_that_json(value):
    assert as_json(json.dumps(value)) == as_json(value) == value


@pytest.mark.parametrize(
    "text",
    ["1.10", "007", "null", '{"a": 1, "a": 2}', "[NaN]", "[1e999]", "[" * 5000, "true story"],
)
def test_text_stays_text_where_reading_it_would_lose_something(text):
    assert as_json(text) == text


def test_a_delta_is_bounded_and_still_notices_a_change_in_a_long_value():
    assert len(delta_from_result({f"k{n}": n for n in range(999)}, {})) == DELTA_KEYS
    known = {"text": delta_from_result({"text": "x" * 9999}, {})["text"][1]}
    assert len(known["text"]) < 100
    assert delta_from_result({"text": "x" * 9999}, known) == {}
    assert list(delta_from_result({"text": "x" * 9998 + "y"}, known)) == ["text"]


@given(SCALARS | st.lists(JSON, max_size=2))
def test_a_literal_is_spelt_as_oxigraph_gives_it_back(value):
    triple = ("<urn:s>", "<urn:p>", terms.literal(value))
    store = Store()
    store.load(terms.ntriples([triple]), RdfFormat.N_TRIPLES)
    assert stored_triples(store) == terms.parse_ntriples(terms.ntriples([triple])) == [triple]
    assert terms.value_of(triple[2]) == value
