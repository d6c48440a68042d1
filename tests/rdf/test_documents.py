import copy
import json
import random
import warnings
from contextlib import suppress

import pyoxigraph
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyld import jsonld

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.rdf.parsing.expansion import Expansion
from aiobr_graph.rdf.terms import (
    AKU,
    PROV,
    RDF,
    XSD,
    double,
    integer,
    json_value,
    moment,
    ntriples,
    text,
    value_of,
)
from aiobr_graph.rdf.validation.conformance import check_document
from tests.rdf.sample_documents import (
    CONTEXT,
    NAMESPACE,
    TURTLE,
    document,
    findings,
    read,
    run,
    run_document,
    state,
    transition,
)

OUR_CONTEXT = json.loads(resource_texts("ontology", ".jsonld")["context"])["@context"]
SCALARS = st.none() | st.booleans() | st.integers(-99, 99) | st.text(max_size=5)
JSON = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "@id", "超"]), inner)
    ),
    max_leaves=4,
)


@st.composite
def runs(draw):
    """A run in our context, valid or not, whose nodes may be blank."""
    name = draw(st.sampled_from(["urn:x:", "_:"]))
    numbers = range(1, draw(st.integers(1, 3)) + 1)
    steps = [
        {
            "@id": f"{name}t{n}",
            "@type": "Transition",
            "source": f"{name}s{n - 1}",
            "target": f"{name}s{n}",
            "trigger": draw(st.text(max_size=4)),
            "transitionType": "action",
            "confidence": draw(st.sampled_from([0, 1, 1.0, 0.25, 7.5])),
            "delta": {"k": [draw(JSON), draw(JSON)]},
        }
        for n in numbers
    ]
    states = [{"@id": f"{name}s{n}", "@type": "State", "worldVersion": n} for n in (0, *numbers)]
    head = {"@id": f"{name}run", "@type": "Trajectory", "step": [step["@id"] for step in steps]}
    return {"@context": OUR_CONTEXT, "@graph": [head, *steps, *states]}


def as_text(data, syntax):
    quads = pyoxigraph.parse(
        json.dumps(data), pyoxigraph.RdfFormat.JSON_LD, rename_blank_nodes=True
    )
    return pyoxigraph.serialize(quads, format=syntax, prefixes={"x": NAMESPACE})


def with_bare_prefix(data):
    def respelt(node):
        keys = {key if key[0] == "@" else f"x:{key}": value for key, value in node.items()}
        return keys | {"@type": f"x:{node['@type']}"}

    return [{"@context": {"x": NAMESPACE}} | respelt(node) for node in reversed(data["@graph"])]


def with_list(data):
    head, *rest = data["@graph"]
    return data | {"@graph": [head | {"step": {"@list": head["step"]}}, *rest]}


def with_reverse(data):
    head, *rest = copy.deepcopy(data["@graph"])
    steps = head.pop("step")
    back = {"@reverse": {"step": head["@id"]}}
    return data | {
        "@graph": [head, *(node | back if node["@id"] in steps else node for node in rest)]
    }


def nested(data):
    nodes = {node["@id"]: node for node in data["@graph"]}
    head = data["@graph"][0]
    steps = [nodes[name] for name in head["step"]]
    embedded = [step | {end: nodes[step[end]] for end in ("source", "target")} for step in steps]
    return {"@context": OUR_CONTEXT, **head, "step": embedded}


SPELLINGS = {
    "expanded": jsonld.expand,
    "flattened": lambda data: jsonld.flatten(
        data, {"@vocab": NAMESPACE, "id": "@id", "is": "@type"}
    ),
    "nested": nested,
    "by URL": lambda data: data | {"@context": f"{NAMESPACE}context.jsonld"},
    "named graph": lambda data: data | {"@id": "urn:x:graph"},
    "array with the protocol's prefix": with_bare_prefix,
    "list": with_list,
    "flattened list": lambda data: as_text(with_list(data), pyoxigraph.RdfFormat.N_TRIPLES),
    "reverse": with_reverse,
    "turtle": lambda data: as_text(data, pyoxigraph.RdfFormat.TURTLE),
    "trig": lambda data: as_text(data | {"@id": "urn:x:graph"}, pyoxigraph.RdfFormat.TRIG),
    "nquads": lambda data: as_text(data | {"@id": "urn:x:graph"}, pyoxigraph.RdfFormat.N_QUADS),
    "utf-16": lambda data: json.dumps(data, ensure_ascii=False).encode("utf-16"),
}


@settings(max_examples=25)
@given(runs())
def test_respelling_changes_neither_the_triples_nor_the_verdict(data):
    def outcome(spelt):
        found = check_document(loaded := read(spelt))
        return set(loaded.triples), sorted((each.severity, each.message) for each in found)

    expected = outcome(data)
    for name, respell in SPELLINGS.items():
        assert outcome(respell(data)) == expected, name


KEYWORDS = "@id @type @value @list @set @graph @reverse @context @nest @index @language @included"
WORDS = [
    *KEYWORDS.split(),
    "@container",
    "@vocab",
    "@base",
    "@json",
    "@import",
    "@none",
    "@direction",
]
WORDS += ["aku:delta", "aku:step", "aku:State", "aku:worldVersion", "_:b", "", "\ud800", "a b", "p"]


def junk(rng, depth=2):
    kind = rng.randrange(6 if depth else 3)
    if kind < 3:
        return rng.choice(WORDS if kind else [None, True, -1, 1.5, float("nan"), 10**400])
    if kind == 3:
        return [junk(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {rng.choice(WORDS): junk(rng, depth - 1) for _ in range(rng.randrange(3))}


def mutated(rng, value):
    if isinstance(value, dict) and value and rng.random() < 0.85:
        key = rng.choice(list(value)) if rng.random() < 0.7 else rng.choice(WORDS)
        return value | {key: mutated(rng, value.get(key))}
    if isinstance(value, list) and value and rng.random() < 0.85:
        index = rng.randrange(len(value))
        return [*value[:index], mutated(rng, value[index]), *value[index + 1 :]]
    return junk(rng)


def mutants(seed):
    rng = random.Random(seed)
    data = run_document()
    container = rng.choice(
        ["@list", "@id", "@type", "@index", "@language", "@graph", ["@graph", "@id"]]
    )
    data["@context"] = CONTEXT | {"p": {"@id": "aku:step", "@container": container}}
    data["@graph"][0]["p"] = {"urn:x:t1": {}}
    for _ in range(rng.randint(1, 4)):
        data = mutated(rng, data)
    yield json.dumps(data)
    written = bytearray(
        rng.choice([json.dumps(run_document()), ntriples(read(run_document()).triples)]).encode()
    )
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(written))
        written[start : start + rng.randrange(4)] = rng.choice(
            [b"", b'"', b"{", b"\xff", b"\\", b" ", b"7"]
        )
    yield bytes(written)


def test_no_mutation_ends_in_a_traceback():
    verdicts = set()
    for seed in range(600):
        for mutant in mutants(seed):
            try:
                found = check_document(read(mutant))
            except UnreadableError:
                verdicts.add("unreadable")
            else:
                verdicts.add(any(each.severity == "error" and str(each).encode() for each in found))
    assert verdicts == {"unreadable", True, False}


def test_nothing_conforms_that_pyld_refuses():
    refused = 0
    for seed in range(1500):
        # In another vocabulary, since our own values are normalised before pyld sees them.
        written = next(mutants(seed)).replace(NAMESPACE, "http://e.example/")
        try:
            with warnings.catch_warnings(action="ignore"):
                jsonld.expand(
                    json.loads(written), {"documentLoader": jsonld.dummy_document_loader()}
                )
        except (jsonld.JsonLdError, TypeError, KeyError, AttributeError, OverflowError, ValueError):
            refused += 1
            with suppress(UnreadableError):
                assert "error" in [each.severity for each in read(written).findings], seed
    assert refused > 300


def test_what_is_read_with_no_finding_has_the_quads_of_pyld():
    compared = 0
    for seed in range(600):
        written = next(mutants(seed)).replace(NAMESPACE, "http://e.example/")
        with suppress(UnreadableError):
            if not read(written).findings:
                theirs = jsonld.to_rdf(json.loads(written), {"format": "application/n-quads"})
                assert set(read(written).triples) == set(read(theirs).triples), seed
                compared += 1
    assert compared > 20


def test_the_short_way_through_flat_nodes_changes_nothing(monkeypatch):
    def outcome(seed):
        try:
            loaded = read(next(mutants(seed)))
        except UnreadableError as error:
            return str(error)
        return set(loaded.triples), set(loaded.findings)

    quick = list(map(outcome, range(300)))
    monkeypatch.setattr(Expansion, "_flat_node", lambda *_: None)
    assert quick == list(map(outcome, range(300)))


@pytest.mark.parametrize(
    ("name", "value", "stored"),
    [
        ("confidence", 1, double(1)),
        ("confidence", {"@value": "0.50", "@type": XSD.decimal[1:-1]}, double(0.5)),
        ("confidence", {"@value": "5E-1", "@type": XSD.float[1:-1]}, double(0.5)),
        ("position", 3.0, integer(3)),
        ("position", {"@value": "+03", "@type": XSD.positiveInteger[1:-1]}, integer(3)),
        (
            "delta",
            {"b": [3, 3], "a": [None, 2**60 + 1]},
            json_value({"a": [None, 2**60 + 1], "b": [3, 3]}),
        ),
        ("delta", [{"a": [1, 2]}], json_value({"a": [1, 2]})),
        ("result", [{"a": 1}], json_value([{"a": 1}])),
        ("result", '{"a": 1}', json_value({"a": 1})),
        ("result", "{not JSON", json_value("{not JSON")),
        ("result", [2, 1, 1], json_value([2, 1, 1])),
        ("result", False, json_value(False)),
        ("result", {"@id": "not an IRI"}, json_value({"@id": "not an IRI"})),
        ("source", {"@value": "aku:s"}, AKU.s),
    ],
)
def test_a_value_is_stored_in_its_one_form(name, value, stored):
    loaded = read(document(transition(**{name: value})))
    assert loaded.nodes["<urn:x:t1>"][getattr(AKU, name)] == [stored]


def test_a_time_is_normalised_on_our_nodes_and_left_alone_on_others():
    time = {PROV.endedAtTime[1:-1]: "2026-01-31T10:30:00+01:00"}
    nodes = read(document(transition() | time, {"@id": "urn:x:other"} | time)).nodes
    assert nodes["<urn:x:t1>"][PROV.endedAtTime] == [f'"2026-01-31T09:30:00Z"^^{XSD.dateTime}']
    assert nodes["<urn:x:other>"][PROV.endedAtTime] == [text("2026-01-31T10:30:00+01:00")]


@given(st.text(), st.floats(allow_nan=False, allow_infinity=False), st.datetimes(), JSON)
def test_what_a_ledger_writes_is_read_back_to_the_letter(words, number, time, value):
    triples = [
        ("<urn:x:t>", AKU.cue, text(words)),
        ("<urn:x:t>", AKU.after, double(number)),
        ("<urn:x:t>", PROV.endedAtTime, moment(time)),
        ("<urn:x:t>", AKU.result, json_value(value)),
    ]
    loaded = read(ntriples(triples))
    assert loaded.triples == triples
    assert value_of(loaded.triples[0][2]) == words


def test_blank_nodes_of_different_documents_never_merge():
    one, other = (read(document(state(number) | {"@id": "_:s"})) for number in (0, 1))
    assert one.nodes.keys().isdisjoint(other.nodes)


def test_a_blank_node_has_one_iri_however_a_value_is_spelt():
    spellings = ("[] <a:p> 25e-1 .", "[] <a:p> 2.50e0 .", {"a:p": 2.5})
    assert len({read(each).quads[0][0] for each in spellings}) == 1


def test_many_look_alike_blank_nodes_stay_apart():
    loaded = read({"@id": "urn:x:a", "urn:x:p": [{"@list": [0] * 600}, *[{}] * 600]})
    assert len(set(loaded.blank_labels)) == 1200


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_turtle_findings_have_lines(end):
    turtle = (
        TURTLE + '<urn:x:s> a aku:State ;\n\n  aku:worldVersion\n -1 .\n<s> <urn:x:p> """a\nb""" .'
    )
    found = findings(turtle.replace("\n", end))
    assert [(each.line, each.node) for each in found] == [(5, "urn:x:s"), (7, "s")]


def test_malformed_turtle_is_unreadable_at_its_line():
    with pytest.raises(UnreadableError, match="doc:3 "):
        read(TURTLE + "<urn:x:s> a aku:State .\n<urn:x:a b> a aku:State .")


def test_a_triple_term_is_reported():
    (found,) = findings(
        TURTLE + "aku:s a aku:State; aku:worldVersion 1; <urn:x:p> <<( aku:a aku:b 1 )>> ."
    )
    assert "RDF 1.2" in found.message


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("<<( <a:a> <a:p> ", " )>>"), ("<< <a:a> <a:p> ", " >>"), ("[ <a:p> ", "]"), ("(", ")")],
)
def test_deep_turtle_is_refused_but_its_brackets_in_text_are_not(opening, closing):
    with pytest.raises(UnreadableError, match="doc:2  is nested deeper"):
        read("\n<a:a> <a:p> " + opening * 100_000 + "1" + closing * 100_000 + " .")
    marks = opening * 500
    harmless = f'# {marks}\n<a:{"(" * 500}> <a:p> \'{marks}\', """\n"{marks}""" .'
    assert len(read(harmless).quads) == 2


def test_turtle_nested_up_to_the_limit_is_read():
    assert len(read("<a:a> <a:p> " + "[ <a:p> " * 200 + "1" + "]" * 200 + " .").quads) == 201


def test_line_ends_inside_a_long_string_are_a_part_of_it():
    loaded = read('<a:a> <a:p> 1 .\r\n<a:b> <a:p> """a\rb\r\nc""" .\r\n')
    assert value_of(loaded.triples[1][2]) == "a\rb\r\nc"


@pytest.mark.parametrize(
    ("lexical", "kind"),
    [("007", XSD.integer), ("1.50e0", XSD.double), ("1", XSD.boolean), ("[ 1 ]", RDF.JSON)],
)
def test_a_literal_of_another_vocabulary_keeps_its_spelling(lexical, kind):
    triple = ("<urn:x:a>", "<urn:x:p>", f'"{lexical}"^^{kind}')
    as_jsonld = {"@id": "urn:x:a", "urn:x:p": {"@value": lexical, "@type": kind[1:-1]}}
    assert read(ntriples([triple])).triples == read(as_jsonld).triples == [triple]


def test_an_instance_of_a_subclass_of_ours_is_checked_as_ours():
    below = "<http://www.w3.org/2000/01/rdf-schema#subClassOf>"
    head = f"{TURTLE}<a:A> {below} <a:B> . <a:B> {below} aku:Observation, <a:A> . <a:n> a <a:A> ;"
    assert check_document(read(f"{head} aku:confidence 0.8 .")) == []
    assert [each.property for each in findings(f"{head} aku:confidence 7 .")] == ["aku:confidence"]


def test_a_literal_longer_than_the_parsers_buffer_is_read_whole():
    triples = [
        ("<urn:x:a>", AKU.data, text('"超' + "x" * 2**24)),
        ("<urn:x:a>", RDF.type, AKU.Artifact),
    ]
    assert bool(read(ntriples(triples)).triples == triples)


def test_links_are_checked_against_what_a_ledger_holds():
    held = read(document(run(1), transition(1), state(0), state(1))).triples
    more = {"@id": "urn:x:run", "aku:step": "urn:x:t2"}
    assert check_document(read(document(more, transition(2), state(2))), context=held) == []
    (found,) = findings(
        document(more, transition(2), state(2) | {"aku:worldVersion": 3}), context=held
    )
    assert "must be above" in found.message
