"""Our quads against two standard processors, and the losses that they keep quiet about."""

import json

import pyoxigraph
import pytest
from pyld import jsonld

from aiobr_graph.model.errors import UnreadableError, UsageError
from tests.rdf.sample_documents import CONTEXT, document, findings, read, state, transition

E = "http://e.example/"
V = {"@vocab": E, "@base": f"{E}base/"}
FEATURES = {
    "scalars": ({}, {"p": ["a", 1, 2.0, 2.5, True, None, [3, [4]]]}),
    "relative ids": ({}, {"p": [{"@id": "../up"}, {"@id": "#part"}, {"@id": ""}]}),
    "aliases": (
        {"id": "@id", "t": "@type", "v": "@value"},
        {"p": {"id": "n", "t": "T", "q": {"v": 1}}},
    ),
    "prefixes": ({"e": E, "f": {"@id": f"{E}f", "@prefix": True}}, {"e:p": {"@id": "f:x"}}),
    "not a prefix": ({"g": f"{E}g"}, {"g:p": 1}),
    "coercion": (
        {
            "a": {"@type": "@id"},
            "b": {"@type": "@vocab"},
            "c": {"@type": f"{E}D"},
            "n": {"@type": "@none"},
        },
        {"a": ["x", "_:b", 5], "b": "y", "c": ["z", 3, True], "n": "w"},
    ),
    "languages": (
        {"@language": "en", "a": {"@language": None}, "b": {"@language": "fr"}},
        {"p": ["x", 1, {"@value": "y"}, {"@value": "z", "@language": "zh"}], "a": "x", "b": "x"},
    ),
    "language map": ({"p": {"@container": "@language"}}, {"p": {"en": ["a", None], "@none": "b"}}),
    "index map": ({"p": {"@container": "@index"}}, {"p": {"k": [{"@id": "a"}, 1], "@none": 2}}),
    "property index": ({"p": {"@container": "@index", "@index": "q"}}, {"p": {"k": {"@id": "a"}}}),
    "id map": (
        {"p": {"@container": "@id"}},
        {"p": {"a": {"q": 1}, "b": {"@id": "c"}, "@none": {"q": 2}}},
    ),
    "type map": (
        {"p": {"@container": "@type"}, "T": {"@context": {"q": f"{E}other"}}},
        {"p": {"T": {"q": 1}, "U": "a"}},
    ),
    "lists": ({"l": {"@container": "@list"}}, {"l": [1, [2, []]], "p": {"@list": [{"q": 1}, "a"]}}),
    "list in a list term": (
        {"l": {"@container": "@list"}},
        {"l": {"@list": [1]}, "p": {"@list": []}},
    ),
    "sets": ({"s": {"@container": "@set"}}, {"s": [1], "p": {"@set": [2, {"@set": [3]}]}}),
    "reverse": (
        {"r": {"@reverse": f"{E}q", "@type": "@id"}},
        {"r": "a", "@reverse": {"p": [{"@id": "b"}, {"q": 1}], "r": "c"}},
    ),
    "nest": ({"n": "@nest"}, {"n": [{"p": 1, "n": {"q": 2}}, {"@type": "T"}]}),
    "included": ({}, {"@included": [{"@id": "a", "p": 1}]}),
    "named graph": ({}, {"p": 0, "@graph": [{"@id": "a", "p": {"@graph": {"@id": "b", "q": 1}}}]}),
    "graph container": ({"g": {"@container": "@graph"}}, {"g": [{"@id": "a", "p": 1}, {"p": 2}]}),
    "graph id map": ({"g": {"@container": ["@graph", "@id"]}}, {"g": {"n": {"@id": "a", "p": 1}}}),
    "json": (
        {"j": {"@type": "@json"}},
        {"j": {"a": [1, None]}, "p": {"@value": [2], "@type": "@json"}},
    ),
    "graph with its own name": (
        {"g": {"@container": ["@graph", "@index"]}},
        {"g": {"k": {"@id": "n", "@graph": [{"@id": "a", "p": 1}]}}},
    ),
    "term set to null": ({"x": None, "y": {"@id": None}}, {"x": 1, "y": 2, "p": 3}),
    "embedded context": ({}, {"p": {"@context": {"q": f"{E}z"}, "q": {"q": 1}}, "q": 2}),
    "null context": ({}, {"p": {"@context": None, f"{E}q": 1}}),
    "property scope": ({"p": {"@context": {"@vocab": f"{E}in/"}}}, {"p": {"q": {"q": 1}}, "q": 2}),
    "type scope": (
        {"T": {"@context": {"q": {"@id": f"{E}z", "@type": "@id"}, "@base": f"{E}t/"}}},
        {"@type": "T", "q": "a", "p": [{"q": "b"}, {"@id": "c"}]},
    ),
    "type scope that propagates": (
        {"T": {"@context": {"@propagate": True, "q": f"{E}z"}}},
        {"@type": "T", "p": {"q": 1}},
    ),
    "no propagation": ({}, {"p": {"@context": {"@propagate": False, "q": f"{E}z"}, "q": {"q": 1}}}),
    "protected term in a scope": (
        {"@protected": True, "q": f"{E}q", "p": {"@context": {"q": f"{E}z"}}},
        {"p": {"q": 1}},
    ),
}


def scoped(name):
    return {"@protected": True, "p": {"@id": "urn:p", "@context": {"name": name}}}


def canonical(quads):
    store = pyoxigraph.Store()
    store.extend(quads)
    dataset = pyoxigraph.Dataset(store)
    dataset.canonicalize(pyoxigraph.CanonicalizationAlgorithm.UNSTABLE)
    return sorted(map(str, dataset))


def ours(data):
    read_back = read(data)
    blank = {iri: f"_:b{number}" for number, iri in enumerate(read_back.blank_labels)}
    lines = (" ".join(blank.get(t, t) for t in quad if t) + " .\n" for quad in read_back.quads)
    assert not [each for each in read_back.findings if each.severity == "error"]
    return canonical(pyoxigraph.parse("".join(lines), pyoxigraph.RdfFormat.N_QUADS))


@pytest.mark.parametrize("feature", FEATURES)
def test_the_quads_are_those_of_standard_processors(feature):
    context, body = FEATURES[feature]
    data = {"@context": V | context, "@id": "root", **body}
    from_pyld = jsonld.to_rdf(data, {"format": "application/n-quads"})
    # With no base, pyld loses the key of a property index.
    if feature != "property index":
        assert ours(data) == canonical(pyoxigraph.parse(from_pyld, pyoxigraph.RdfFormat.N_QUADS))
    # Oxigraph wraps a graph that has a name in another.
    if feature != "graph with its own name":
        assert ours(data) == canonical(
            pyoxigraph.parse(json.dumps(data), pyoxigraph.RdfFormat.JSON_LD)
        )


def test_a_default_may_be_unset_where_there_was_none():
    assert read({"@context": {"@language": None, "@vocab": None}, "@id": E, E: "x"}).quads == [
        (f"<{E}>", f"<{E}>", '"x"', None)
    ]


def test_a_base_resolves_what_is_relative_in_either_syntax():
    for data in ({"@id": "a", "urn:p": {"@id": "../b"}}, "<a> <urn:p> <../b> ."):
        assert read(data, base=f"{E}x/").triples == [(f"<{E}x/a>", "<urn:p>", f"<{E}b>")]
    with pytest.raises(UsageError, match="absolute"):
        read("", base="a/b")


def test_numbers_are_not_rounded():
    data = {"@id": E, E: [0.1 + 0.2, 2**70 + 1, {"@value": [2**70 + 1], "@type": "@json"}]}
    lexical = [quad[2].split('"')[1] for quad in read(data).quads]
    assert lexical == ["3.0000000000000004E-1", str(2**70 + 1), f"[{2**70 + 1}]"]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"retries": 3}, '"retries" maps to no IRI'),
        ({"confidence": 1}, "did you mean aku:confidence"),
        ({"@context": {"@vocab": ""}, "x": 1}, '"x" maps to no IRI'),
        ({"_:p": 1}, "maps to no IRI"),
        ({"aku:a b": 1}, "maps to no IRI"),
        ({"@idd": "urn:x:t"}, '"@idd" maps to no IRI'),
        ({"@id": "t1"}, "relative IRI"),
        ({"@id": "urn:x:a b"}, "not an IRI"),
        ({"@id": 5}, "invalid @id value"),
        ({"aku:source": "s0"}, "relative IRI"),
        ({"@type": "Transition"}, "did you mean aku:Transition"),
        ({"aku:confidence": float("nan")}, "NaN"),
        ({"aku:result": {"a": [float("inf")]}}, "NaN and Infinity"),
        (
            {
                "aku:result": {
                    "@value": '{"a":1,"a":2}',
                    "@type": "http://www.w3.org/1999/02/22-rdf-syntax-ns#JSON",
                }
            },
            "repeated",
        ),
        ({E: {"@value": "x", "@language": "not a tag"}}, "language tag"),
        ({E: {"@value": "x", "@type": "date"}}, "relative IRI"),
        ({E: {"@value": "x", "note": "y"}}, '"note" maps to no IRI'),
        ({E: {"@language": "en"}}, "has no @value"),
        ({E: {"@value": "1", "@type": "xsd:integer"}}, "prefix xsd:"),
        ({"@included": ["stray"]}, "no property"),
        ({"@reverse": {E: "text"}}, "invalid reverse property value"),
        ({"@reverse": {E: {"@list": [{"@id": E}]}}}, "invalid reverse property value"),
        ({"@context": {E: {"@container": "@language"}}, E: {"de": 12}}, "language map value"),
        ({"@context": {"i": "@id"}, "i": E}, "colliding keywords"),
        ({"@graph": [{"@value": 1}]}, "no property"),
        ({E: {"@id": "//host/path"}}, "relative IRI"),
    ],
)
def test_what_would_be_lost_is_an_error_with_a_line(change, told):
    found = findings(document(transition() | change))
    assert told in " ".join(each.message for each in found)
    assert all(each.line > 4 for each in found)


def test_all_faults_come_in_one_pass_each_on_its_line():
    text = """{"@context": {"aku": "https://aiobn.com/schema/v1/"},
      "@id": "aku:step 3", "@type": "aku:Transition", "aku:transitionType": "a {\\"b\\": }",
      "aku:source": "aku:s0", "aku:target": "aku:s1",
      "aku:confidence": 7.5,
      "extra": {"aku:confidence": 1},
      "aku:trigger": "x", "aku:delta": {"k": [1, 2],
        "\\u006b": [2, 3]}}"""
    assert [each.line for each in findings(text)] == [2, 4, 5, 7]


@pytest.mark.parametrize("value", [{"@value": "x", "@direction": "rtl"}, "\ud800", {"@index": "k"}])
def test_a_detail_that_rdf_cannot_hold_is_a_warning(value):
    assert len(findings(document(state(0) | {E: value}), "warning")) == 1


def test_json_lines_are_documents_with_their_own_blank_nodes():
    lines = [{"@context": CONTEXT} | state(number) | {"@id": "_:s"} for number in (0, 1)]
    assert len(read("\n".join(map(json.dumps, lines))).nodes) == 2


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('{"a": 1,\n "b": }', "doc:2  is not valid JSON"),
        ('{"a": ' * 300 + "1" + "}" * 300, "nested deeper"),
        ('{"a": ' + "1" * 5000 + "}", "too many digits"),
        ('{"@context":\n {"a": {"@id": 5}}}', "doc:1  the context is not valid"),
        ('{"@context": [{"@protected": true, "a": "urn:a"}, {"a": "urn:b"}]}', "protected"),
        (
            '{"a:b":\n\n {"@context": {"a": {"@id": "b:b", "@context": {"@vocab": 1}}}}}',
            "doc:3 .*vocab",
        ),
        (json.dumps({"@context": [scoped("urn:a"), scoped("urn:b")]}), "protected"),
    ],
)
def test_malformed_json_or_context_is_unreadable(text, told):
    with pytest.raises(UnreadableError, match=told):
        read(text)


def test_nesting_up_to_the_limit_is_read():
    assert len(read(f'{{"{E}": ' * 199 + "1" + "}" * 199).quads) == 199


@pytest.mark.parametrize("name", ["logs/12:30.txt", "./a:b", "#run:1", "?next=http://e.example/"])
def test_a_relative_iri_may_hold_a_colon(name):
    document = read({"@id": name, "urn:x:p": 1}, base="https://e.example/crate/")
    assert document.triples[0][0] == f"<https://e.example/crate/{name.removeprefix('./')}>"
    assert not document.findings
