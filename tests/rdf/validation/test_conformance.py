import pytest

from tests.rdf.sample_documents import (
    NAMESPACE,
    document,
    findings,
    run,
    run_document,
    state,
    transition,
)

STATES = [state(number) for number in range(5)]
MEMORY = {"@id": "urn:x:o", "@type": "aku:Observation", "aku:confidence": 1}


def test_a_whole_run_has_no_finding():
    assert findings(run_document()) == findings(run_document(), "warning") == []


@pytest.mark.parametrize(
    ("nodes", "told"),
    [
        ([run(1, 3), transition(1), transition(3), *STATES], "do not connect"),
        ([run(1, 2), transition(1), transition(2, source="urn:x:s0"), *STATES], "no fork"),
        ([run(1, 2), transition(1, target="urn:x:s2"), transition(2), *STATES], "no fork"),
        ([run(1, 2), transition(1), transition(2, target="urn:x:s0")], "cycle"),
        ([run(1, 2), transition(1), transition(2, position=1), *STATES], "chain is 2"),
        ([run(2, 3, 9), transition(2, position=5), transition(3, position=7)], "chain is 6"),
        ([run(1) | {"aku:firstState": "urn:x:s1"}, transition(1), *STATES], "starts at urn:x:s0"),
        ([run(1), state(0) | {"@id": "urn:x:t1"}], "IRI of a Transition"),
        ([transition(target="urn:x:s0")], "later State"),
        ([transition(delta=[1, 2])], "JSON object"),
        ([transition(delta={"k": 1})], "[before, after]"),
        ([transition(confidence="0.5")], 'is "0.5"'),
        ([transition(confidence=True)], "is true"),
        ([state(0) | {"aku:worldVersion": 1.5}], "whole number"),
        ([state(0) | {"aku:values": [1]}], "JSON object"),
        ([MEMORY | {"aku:kind": "rule", "aku:halfLife": 5}], "never does"),
        ([MEMORY | {"@type": ["aku:Observation", "aku:Trajectory"]}], "only one of them"),
        ([MEMORY | {"@type": "aku:observation"}], "did you mean aku:Observation?"),
        ([state(0), {"@id": "urn:x:t", "aku:trigger": "x"}], "add the type aku:Transition"),
        ([state(0), {"@type": "https://aiobn.com/schema/v1#State"}], f"which is {NAMESPACE}"),
        ([{"@type": "https://aiobn.com/schema/v1State"}], f"which is {NAMESPACE}"),
        ([{"@type": "https://www.aiobn.com/schema/v2/State"}], f"which is {NAMESPACE}"),
        ([{"@type": "https://aibon.com/schema/v1/State"}], f"which is {NAMESPACE}"),
        ([{"@type": "https://e.example/Transition"}], f"did you mean {NAMESPACE}Transition?"),
        ([{"@type": "https://e.example/Person"}], "--shapes"),
        ([{"urn:x:p": 1}], "no node has a type"),
        ([], "no triples"),
    ],
)
def test_a_fault_gives_one_error_that_tells_its_cause(nodes, told):
    (found,) = findings(document(*nodes))
    assert told in found.message
    assert found.line and found.expected


@pytest.mark.parametrize(
    ("nodes", "told"),
    [
        ([run(1, 2, 3), transition(1), transition(3), *STATES], "urn:x:t2 is not described"),
        ([transition(), state(0)], "urn:x:s1, a State that is not described"),
        ([MEMORY | {"aku:halflife": 5}], "did you mean aku:halfLife?"),
        ([MEMORY | {"https://acme.com/schema/v1/source": 1}], f"which is {NAMESPACE}"),
        ([MEMORY | {"aku:goal": "x"}], "belongs on an aku:Trajectory"),
        ([{"@id": "urn:x:skill", "@type": "aku:Skill", "aku:support": 3}], "skillStep is missing"),
    ],
)
def test_a_doubt_is_only_a_warning(nodes, told):
    assert findings(document(*nodes)) == []
    (found,) = findings(document(*nodes), "warning")
    assert told in found.message


def test_a_ledgers_own_node_needs_our_terms():
    skill = {"@id": "urn:aiobr:0/skill/1", "@type": "aku:Skill", "aku:support": 3}
    assert [each.property for each in findings(document(skill))] == ["aku:skillStep"]


def test_other_vocabularies_and_tagged_text_pass():
    extra = {"aku:content": {"@value": "超时", "@language": "zh"}, "https://schema.org/model": "x"}
    data = document(MEMORY | extra, {"@type": "https://schema.org/State"})
    assert findings(data) == findings(data, "warning") == []
