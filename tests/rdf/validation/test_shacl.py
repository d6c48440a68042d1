import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph import InvalidDataError, Settings, Step
from aiobr_graph.rdf.terms import (
    AKU,
    RDF,
    SH,
    XSD,
    by_subject,
    double,
    first,
    integer,
    ntriples,
    text,
)
from aiobr_graph.rdf.trajectories import step_triples
from aiobr_graph.rdf.validation import shacl
from aiobr_graph.rdf.validation.pyshacl_engine import Pyshacl
from aiobr_graph.rdf.validation.violations import short_name, turtle_triples
from aiobr_graph.store.intake import Intake
from tests.rdf import shape_cases as cases

RULES = [(name, rule) for name in cases.NODE_SHAPES for rule in cases.rules(name)]
NOT_CONSTRAINTS = {SH.path, SH.message, SH.severity, RDF.type}
REFERENCE = Pyshacl(shacl.shape_triples())


def step(confidence=0.5):
    return ntriples(
        [
            ("<urn:x:run>", RDF.type, AKU.Trajectory),
            ("<urn:x:run>", AKU.step, "<urn:x:t>"),
            ("<urn:x:run>", AKU.parentRun, "<urn:x:erased>"),
            ("<urn:x:t>", RDF.type, AKU.Transition),
            ("<urn:x:t>", AKU.source, "<urn:x:s0>"),
            ("<urn:x:t>", AKU.target, "<urn:x:s1>"),
            ("<urn:x:t>", AKU.trigger, text("search")),
            ("<urn:x:t>", AKU.transitionType, text("action")),
            ("<urn:x:t>", AKU.position, integer(40)),
            ("<urn:x:t>", AKU.confidence, double(confidence)),
        ]
    )


def component(parameter):
    name = parameter[parameter.index("#") + 1 : -1]
    return getattr(SH, f"{name[0].upper()}{name[1:]}ConstraintComponent")


@pytest.mark.parametrize(
    ("name", "rule"), RULES, ids=[f"{short_name(n)[11:]}-{n_}" for n_, (n, _) in enumerate(RULES)]
)
def test_each_constraint_rejects_something_and_each_rule_accepts_something(name, rule):
    nodes, triples = cases.battery(name, rule)
    found = [v for v in shacl.violations(ntriples(triples)) if v.message == first(rule, SH.message)]
    assert {v.component for v in found} >= set(map(component, rule.keys() - NOT_CONSTRAINTS))
    assert set(nodes[1:] if rule[SH.path][0][0] == "<" else nodes) - {v.focus for v in found}


def test_every_constraint_is_in_a_rule_that_the_table_sees():
    for name in cases.NODE_SHAPES:
        assert cases.SHAPES[name].keys() <= {RDF.type, SH.property, *cases.TARGETS}, name


@st.composite
def graphs(draw):
    triples = list(cases.BACKGROUND)
    for node in ("<urn:x:node>", cases.OTHER):
        name = draw(st.sampled_from(cases.NODE_SHAPES))
        triples += cases.targeting(name, node)
        for rule in draw(st.lists(st.sampled_from(cases.rules(name)), max_size=8)):
            if rule[SH.path][0].startswith("<"):
                triples.append(
                    (node, rule[SH.path][0], draw(st.sampled_from(cases.values_for(rule))))
                )
            else:
                triples += cases.falling_versions(node)
    return triples


@settings(max_examples=80)
@given(graphs())
def test_pyshifty_faults_the_same_properties_as_pyshacl(triples):
    pytest.importorskip("shifty")

    def faults(found):
        return {(each.focus, each.path, each.severity) for each in found}

    assert faults(shacl.violations(ntriples(triples))) == faults(
        REFERENCE.results(ntriples(triples))
    )


@pytest.mark.parametrize("engine", ["pyshifty", "pyshacl"])
def test_a_lone_step_is_valid_and_a_bad_one_says_why(engine, monkeypatch):
    if engine == "pyshacl":
        monkeypatch.setattr(shacl, "_prepared", lambda: REFERENCE)
    shacl.require_valid(step())
    with pytest.raises(InvalidDataError) as raised:
        shacl.require_valid(step(7.5))
    assert (
        str(raised.value) == "urn:x:t  aku:confidence is 7.5; it must be one number between 0 and 1"
    )


def test_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(8) as pool:
        verdicts = pool.map(lambda n: bool(shacl.violations(step(n % 2 * 7))), range(200))
    assert list(verdicts) == [False, True] * 100


def test_a_write_loads_neither_rdflib_nor_pyshacl():
    pytest.importorskip("shifty")
    script = (
        "import sys; from aiobr_graph.rdf.validation import shacl\n"
        "try: shacl.require_valid(sys.stdin.read())\n"
        "except Exception as error: assert 'confidence' in str(error)\n"
        "else: assert False\n"
        "assert not {'rdflib', 'pyshacl', 'pyld'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], input=step(7), text=True, check=True)


@settings(max_examples=15)
@given(st.lists(graphs(), min_size=2, max_size=3))
def test_batches_have_the_results_of_the_whole(parts):
    triples = dict.fromkeys(
        tuple(term.replace("<urn:x:", f"<urn:x:{number}") for term in triple)
        for number, part in enumerate(parts)
        for triple in part
    )

    def faults(found):
        return {(each.focus, each.path, each.value, each.component) for each in found}

    with mock.patch.object(shacl, "_NODES_A_BATCH", 1):
        batches = list(shacl.batches(by_subject(triples)))
    assert len(batches) > 1
    apart = [each for batch in batches for each in shacl.violations(batch)]
    assert faults(apart) == faults(shacl.violations(ntriples(triples)))


@pytest.mark.parametrize(
    "constraint",
    [
        'sh:message "no" ; sh:not [ sh:property [ sh:path <a:p> ; sh:hasValue 1 ] ]',
        'sh:property [ sh:path <a:p> ; sh:minInclusive 2 ; sh:message "no" ]',
        'sh:sparql [ sh:select "SELECT $this { $this <a:p> 1 }" ; sh:message "no" ]',
    ],
)
def test_prepared_shapes_name_the_shape_that_failed_and_its_message(constraint):
    written = f"PREFIX sh: <http://www.w3.org/ns/shacl#> <a:S> sh:targetNode <a:n> ; {constraint} ."
    triples = turtle_triples(written)
    for shapes in (shacl.prepare_shapes(triples), Pyshacl(triples)):
        (found,) = shapes.failures(ntriples([("<a:n>", "<a:p>", integer(1))]))
        assert (found.focus, found.shape, found.message) == ("<a:n>", "<a:S>", "no")
        assert shapes.failures(ntriples([("<a:n>", "<a:p>", integer(2))])) == []


RUN = "urn:aiobr:x/run/1"
VALUES = [None, "", "a", '"', "ok", "error", 0, 7, 0.5, 1.5, True, [], {"a": 1}, datetime(9, 1, 1)]
FIELDS = "arguments result error status transition_type confidence cue said started_at"


def passes(position, triples):
    try:
        shacl.require_valid_step(RUN, position, triples)
    except InvalidDataError:
        return False
    return True


@given(st.sampled_from(["trigger", *FIELDS.split()]), st.permutations(VALUES))
def test_a_kept_verdict_is_the_one_that_the_engine_would_give(field, values):
    steps = [
        step_triples(
            RUN, Intake(Settings()).step(Step(**{"trigger": "t", field: value}), RUN, n, {})
        )
        for n, value in enumerate(values, 1)
    ]
    kept = [passes(n, triples) for n, triples in enumerate(steps, 1)]
    for n, triples in enumerate(steps, 1):
        shacl._passed.clear()
        assert passes(n, triples) == kept[n - 1], values[n - 1]


def test_a_property_whose_values_a_shape_judges_is_part_of_the_form():
    free = {name.rpartition("/")[2][:-1] for name in shacl._free_properties()}
    assert {"result", "cue", "after"} <= free
    assert free.isdisjoint({"status", "confidence", "outcome", "worldVersion", "scope"})


@pytest.mark.parametrize(
    "bad",
    [
        [(AKU.action, '""')],
        [(AKU.action, '"ls"'), (AKU.action, '"cat"')],
        [(AKU.seconds, f'"-1.0"^^{XSD.double}')],
        [(AKU.seconds, f'"INF"^^{XSD.double}')],
        [(AKU.checkResult, '"maybe"')],
        [(AKU.retries, '"a step"')],
    ],
)
def test_a_link_is_refused_though_one_like_it_has_passed(bad):
    good = {AKU.action: '"ls"', AKU.seconds: f'"1.5"^^{XSD.double}'}
    good |= {AKU.checkResult: '"passed"', AKU.retries: "<urn:example:step>"}
    shacl.require_valid_links(("<urn:example:a>", p, o) for p, o in good.items())
    pairs = [*(pair for pair in good.items() if pair[0] != bad[0][0]), *bad]
    with pytest.raises(InvalidDataError):
        shacl.require_valid_links(("<urn:example:b>", p, o) for p, o in pairs)
