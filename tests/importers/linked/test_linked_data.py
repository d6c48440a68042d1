from itertools import permutations

import pytest

from aiobr_graph import ConflictError, InvalidDataError, Ledger
from tests.ledgers import AKU, column, document, files_holding


def state(number, version=None):
    return {"@id": f"ex:s{number}", "@type": "State", "worldVersion": version or 10 + number}


def step(number, **fields):
    return {
        "@id": f"ex:t{number}",
        "@type": "Transition",
        "transitionType": "action",
        "trigger": f"tool{number}",
        "source": f"ex:s{number - 1}",
        "target": f"ex:s{number}",
        "delta": {"n": [number - 1, number]},
        **fields,
    }


def run(*numbers, **fields):
    return {"@id": "ex:run", "@type": "Trajectory", "step": [f"ex:t{n}" for n in numbers], **fields}


def note(name, version, **fields):
    return {
        "@id": f"ex:{name}",
        "@type": "Observation",
        "confidence": 1,
        "content": name,
        "worldVersion": version,
        **fields,
    }


def quads(ledger):
    return [line for line in ledger.export().split("\n") if "graph/ledger>" not in line]


def test_the_protocols_files_give_their_published_results(ledger, shared):
    report = ledger.import_files(shared / "cases" / "protocol")
    assert sum("not described" in notice for notice in report.notices) == 2
    example = "aku:transition-run-017-step-3"
    assert ledger.query(
        f"ASK {{ {example} aku:source ?s ; aku:target ?t FILTER (isIRI(?s) && isIRI(?t)) }}"
    )
    keys = column(ledger, f"SELECT ?k {{ {example} aku:change/aku:changedKey ?k }} ORDER BY ?k")
    assert keys == ["context-found", "docs-scanned"]
    story = ledger.replay("aku:trajectory-story-001")
    assert (story.first_version, [s.world_version for s in story.steps]) == (
        1200,
        [*range(1201, 1208)],
    )
    assert {"release": 411, "p99-ms": 180, "resolved": True}.items() <= story.steps[
        -1
    ].state.items()
    assert ledger.world(bump=1).world_version == 1217
    ledger.observe()
    assert (
        round(column(ledger, "SELECT ?c { aku:obs-001 aku:currentConfidence ?c }")[0], 6)
        == 0.907334
    )


def test_a_deltas_order_repeats_null_and_big_integer_survive(ledger, shared, tmp_path):
    ledger.import_files(shared / "cases" / "jsonld" / "valid-delta-order.jsonld")
    ledger.export(tmp_path / "export.jsonld", format="jsonld")
    with Ledger.open(tmp_path / "other") as other:
        other.import_files(tmp_path / "export.jsonld")
        assert column(other, "SELECT ?d { ?t aku:delta ?d }") == [
            {"docs": [12, 0], "retries": [3, 3], "error": [None, "超时"], "big": [0, 2**60 + 1]}
        ]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_trajectory_may_arrive_in_several_files_in_any_order(ledger, tmp_path, order):
    parts = [[run(1, 2, goal="g")], [step(1), step(2)], [state(0), state(1), state(2)]]
    for number in order:
        ledger.import_files(document(tmp_path / f"{number}.jsonld", *parts[number]))
    with Ledger.open(tmp_path / "whole") as whole:
        whole.import_files(document(tmp_path / "whole.jsonld", *parts[0], *parts[1], *parts[2]))
        assert quads(ledger) == quads(whole)
        assert ledger.runs() == whole.runs()
    assert column(ledger, "SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }") == [
        "https://example.org/run"
    ]
    assert (ledger.world().transitions, ledger.world_version) == (2, 12)
    assert ledger.verify()


def test_earlier_steps_may_arrive_after_later_ones(ledger, tmp_path):
    ledger.import_files(document(tmp_path / "b.jsonld", run(2), step(2), state(1), state(2)))
    ledger.import_files(
        document(tmp_path / "a.jsonld", run(1, outcome="success"), step(1), state(0))
    )
    assert column(ledger, "SELECT ?t { ?s aku:position ?n ; aku:trigger ?t } ORDER BY ?n") == [
        "tool1",
        "tool2",
    ]
    assert ledger.replay("https://example.org/run").outcome == "success"


def test_links_are_checked_against_what_the_ledger_holds(ledger, tmp_path):
    ledger.import_files(document(tmp_path / "a.jsonld", step(1), state(0, 50)))
    with pytest.raises(InvalidDataError, match="ersion"):
        ledger.import_files(document(tmp_path / "b.jsonld", state(1, 49)))
    assert ledger.world_version == 50


@pytest.mark.parametrize(
    "change", [{"trigger": "other"}, {"confidence": 0.5}, {"delta": {"n": [0, 9]}}]
)
def test_an_iri_with_other_content_is_a_conflict(ledger, tmp_path, change):
    ledger.import_files(document(tmp_path / "a.jsonld", step(1)))
    head = ledger.verify().head
    with pytest.raises(ConflictError, match=r"b\.jsonld:\d+ .*conflict"):
        ledger.import_files(document(tmp_path / "b.jsonld", step(1, **change), step(2)))
    assert ledger.verify().head == head


def test_importing_again_adds_nothing_even_after_a_label_or_a_repeat(ledger, tmp_path):
    file = document(tmp_path / "a.jsonld", run(1, outcome="success"), step(1), note("a", 3))
    ledger.import_files(file)
    ledger.label("https://example.org/run", "failure")
    ledger.remember("a")
    head = ledger.verify().head
    assert ledger.import_files(file).unchanged == 2
    assert ledger.verify().head == head


def test_two_runs_may_share_a_state_which_is_stored_once(ledger, tmp_path):
    other = [run(9) | {"@id": "ex:other"}, step(9, source="ex:s0"), state(9)]
    ledger.import_files(document(tmp_path / "a.jsonld", run(1), step(1), state(0), state(1)))
    ledger.import_files(document(tmp_path / "b.jsonld", *other, state(0)))
    assert ledger.replay("https://example.org/other").first_version == 10
    assert len(ledger.query("SELECT ?v { <https://example.org/s0> aku:worldVersion ?v }")) == 1


def test_a_far_jump_of_the_clock_needs_consent_unless_the_ledger_is_empty(ledger, tmp_path):
    ledger.import_files(document(tmp_path / "a.jsonld", state(0, 10**6)))
    far = document(tmp_path / "b.jsonld", state(1, 10**6 + 10_001))
    with pytest.raises(ConflictError, match="--advance-clock"):
        ledger.import_files(far)
    ledger.import_files(far, advance_clock=True)
    assert ledger.world_version == 10**6 + 10_001


def test_blank_nodes_of_different_files_never_merge(ledger, tmp_path):
    for name in "ab":
        ledger.import_files(document(tmp_path / f"{name}.jsonld", note(name, 1) | {"@id": "_:b0"}))
    assert len(set(column(ledger, "SELECT ?o { ?o a aku:Observation FILTER isIRI(?o) }"))) == 2


def test_of_imported_observations_with_one_key_the_newest_is_live(ledger, tmp_path):
    ledger.import_files(
        document(tmp_path / "a.jsonld", note("new", 9, key="k"), note("mid", 5, key="k"))
    )
    ledger.import_files(document(tmp_path / "b.jsonld", note("old", 2, key="k")))
    superseded = column(ledger, "SELECT ?c { ?o aku:supersededAt ?v ; aku:content ?c } ORDER BY ?c")
    assert superseded == ["mid", "old"]


def test_an_imported_memory_cannot_supersede_a_rule(ledger, tmp_path):
    ledger.remember("Ask first", kind="rule", key="k")
    with pytest.raises(ConflictError, match="cannot supersede"):
        ledger.import_files(document(tmp_path / "a.jsonld", note("never-ask", 9, key="k")))
    assert ledger.world_version == 1


@pytest.mark.sqlite_only
def test_secrets_and_large_results_are_treated_as_in_logs(ledger, tmp_path):
    fields = {"arguments": {"password": "hunter2hunter2"}, "result": "x" * 20_000}
    fields["delta"] = {"api_key": [None, "hunter3hunter3"]}
    assert ledger.import_files(document(tmp_path / "a.jsonld", step(1, **fields))).redacted == 2
    assert files_holding(tmp_path / "ledger", "hunter") == []
    assert ledger.artifact(column(ledger, "SELECT ?a { ?t aku:artifact ?a }")[0]) == "x" * 20_000


@pytest.mark.sqlite_only
def test_an_erased_run_does_not_come_back_in_pieces(ledger, tmp_path):
    steps = document(tmp_path / "a.jsonld", step(1, said="my private words"), state(0), state(1))
    whole = document(tmp_path / "b.jsonld", run(1))
    ledger.import_files(steps, whole)
    ledger.erase("https://example.org/run")
    assert ledger.import_files(steps, whole).erased > 0
    assert files_holding(tmp_path / "ledger", "private words") == []
    assert not ledger.query(f"ASK {{ ?s ?p ?o FILTER (?p != <{AKU}erasedAt>) }}")
    assert ledger.verify()


def test_a_document_cannot_write_under_the_ledgers_own_graphs(ledger, tmp_path):
    forged = {"@id": f"{ledger.world().base}graph/compress", "@type": "Trajectory"}
    with pytest.raises(ConflictError, match="only this ledger"):
        ledger.import_files(document(tmp_path / "a.jsonld", forged))


@pytest.mark.parametrize(
    "node",
    [
        step(1, worldVersion="late"),
        step(1, worldVersion=10**20),
        step(1, labelledAt=2**63),
        state(1) | {"artifact": 5},
    ],
)
def test_a_bad_value_is_refused_even_on_a_class_that_has_no_shape_for_it(ledger, tmp_path, node):
    with pytest.raises(InvalidDataError):
        ledger.import_files(document(tmp_path / "a.jsonld", run(1), node))
    assert ledger.runs() == []


@pytest.mark.parametrize("other", [{"@type": "Trajectory"}, {"@type": "State", "worldVersion": 1}])
def test_a_step_keeps_its_position_when_another_node_lists_it(ledger, tmp_path, other):
    ledger.import_files(document(tmp_path / "a.jsonld", run(1, 2), step(1), step(2)))
    ledger.import_files(document(tmp_path / "b.jsonld", {"@id": "ex:b", "step": "ex:t2", **other}))
    (export := tmp_path / "all.nq").write_text(ledger.export(), encoding="utf-8")
    with Ledger.open(tmp_path / "restored") as restored:
        restored.import_files(export, restore=True)
        assert quads(restored) == quads(ledger)


def test_a_number_in_place_of_a_link_is_reported_and_no_crash(ledger, tmp_path):
    report = ledger.import_files(document(tmp_path / "a.jsonld", step(1, skillStep=7)))
    assert any("  7  warning" in notice for notice in report.notices)
