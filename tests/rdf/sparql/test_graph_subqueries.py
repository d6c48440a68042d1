import pytest
import rdflib
from pyoxigraph import RdfFormat, Store

from aiobr_graph import QueryError
from aiobr_graph.rdf.sparql.evaluation import prepare, python_results, start_query

PREFIX = "PREFIX : <urn:x:> "
DATA = f"""{PREFIX}
    :north {{ :a :height 3 . :b :height 9 . :b :near :a }}
    :south {{ :c :height 5 }}
    :west {{ :north :size 2 }}"""


def rows(text, data=DATA, **dataset):
    store = Store()
    store.load(data, RdfFormat.TRIG)
    found = python_results(start_query(store, prepare(PREFIX + text)._replace(**dataset)))
    return sorted(
        tuple(sorted((k, str(v)) for k, v in row.items() if v is not None)) for row in found
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        "GRAPH ?g { SELECT (COUNT(*) AS ?n) { ?x :height _:h } }",
        "graph $g { { select ?x { ?x :height ?h } ORDER BY DESC(?h) LIMIT 1 } # }\n }",
        "GRAPH ?g { { SELECT (MAX(?h) AS ?top) { [] :height ?h } } ?x :height ?top }",
        "GRAPH ?g { SELECT ?x { ?x :near ?g } } GRAPH ?other { SELECT ?n { ?s :size ?n } }",
        "GRAPH ?g { SELECT ?g { ?g :size ?n } }",
    ],
)
def test_a_subquery_runs_in_each_graph_as_it_does_in_rdflib(pattern):
    query = f"SELECT * {{ {pattern} }}"
    dataset = rdflib.Dataset().parse(data=DATA, format="trig")
    expected = [
        {str(name): str(value) for name, value in row.items()}
        for row in dataset.query(PREFIX + query).bindings
    ]
    # rdflib lets the graph's name replace the subquery's own ?g, where SPARQL joins the two.
    expected = [] if "SELECT ?g" in pattern else [tuple(sorted(row.items())) for row in expected]
    assert rows(query) == sorted(expected)


def test_only_the_graphs_of_the_dataset_count():
    pattern = "{ GRAPH ?g { SELECT (COUNT(*) AS ?n) { ?x :height ?h } } }"
    south = [(("g", "urn:x:south"), ("n", "1"))]
    assert rows(f"SELECT * FROM NAMED :south {pattern}") == south
    assert rows(f"SELECT * {pattern}", named_graphs=("urn:x:south",)) == south
    assert rows(f"SELECT * {pattern}", data="") == []


def test_thousands_of_graphs_each_get_their_row():
    data = PREFIX + "".join(f":g{n} {{ :a :height {n} }}" for n in range(5000))
    found = rows("SELECT ?n { GRAPH ?g { SELECT (SUM(?h) AS ?n) { ?x :height ?h } } }", data)
    assert len(set(found)) == 5000


def test_a_fault_is_told_at_its_place_in_what_was_written():
    with pytest.raises(QueryError, match="line 2"):
        rows("SELECT * { GRAPH ?g {\nSELECT * { ?x :height } } }")
