import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from aiobr_graph import UsageError
from aiobr_graph.model.memories import Recollection
from aiobr_graph.text.prompts import as_prompt, estimate_tokens
from tests.ledgers import document, record


def contents(ledger, query, **options):
    return [memory.content for memory in ledger.recall(query, **options)]


def test_a_result_has_its_current_confidence_age_and_source(ledger):
    note = ledger.remember("Refunds take three days", confidence=0.8, half_life=10, key="delay")
    ledger.world(bump=20)
    assert ledger.recall("refunding") == [
        Recollection(
            id=note.id,
            content="Refunds take three days",
            kind="environment",
            confidence=0.8,
            current_confidence=0.2,
            age=20,
            source="remembered",
            key="delay",
        )
    ]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("用户住在北京朝阳区", "北京"),
        ("我养了一只猫", "猫"),
        ("猫的名字是咪咪", "我的猫叫什么"),
        ("部署在k8s集群上", "K8S"),
        ("東京タワーに行った", "タワー"),
        ("서울에서 만나요", "서울"),
        ("Le café est fermé", "CAFE"),
        ("The cafe is closed", "cafe\u0301"),
        ("Łódź, Straße 5", "lodz strasse"),
        ("Москва большая", "москва"),
        ("मुझे हिंदी पसंद है", "हिंदी"),
        ("call get_order first", "get order"),
        ("Ask IT for a badge", "who is IT"),
        ("To be or not to be", "to be"),
        ("Deploys get a 🚀", "🚀"),
    ],
)
def test_text_is_found_in_any_script_with_or_without_accents(ledger, text, query):
    ledger.remember(text)
    ledger.remember("上海 shipping takes long")
    assert contents(ledger, query) == [text]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.characters() | st.sampled_from("\"'*^:(){}+-\0\ud800 ")))
def test_any_string_is_a_safe_query_and_a_findable_memory(ledger, text):
    note = ledger.remember(f"marker {text}", key="only")
    assert [memory.id for memory in ledger.recall(f"marker {text}")] == [note.id]
    assert len(ledger.recall(text)) <= 1


@pytest.mark.parametrize(
    "query", ["NOT near", "terms: NEAR(a b)", 'near" OR "', "near*", "near " * 9999]
)
def test_query_syntax_is_only_text(ledger, query):
    ledger.remember("The shop is near")
    assert contents(ledger, query) == ["The shop is near"]


@pytest.mark.parametrize(
    "options",
    [
        {"limit": -1},
        {"limit": 1.5},
        {"budget": -1},
        {"budget": "9"},
        {"kind": "fact"},
        {"as_of": 9},
    ],
)
def test_a_bad_option_is_named(ledger, options):
    with pytest.raises(UsageError, match=next(iter(options)).replace("_", " ")):
        ledger.recall("x", **options)


def test_superseded_and_retracted_memories_never_steer(ledger):
    ledger.remember("Plan is basic", key="plan")
    assert contents(ledger, "plan") == ["Plan is basic"]
    newer = ledger.remember("Plan is gold", key="plan")
    assert contents(ledger, "plan basic") == ["Plan is gold"]
    ledger.retract(newer)
    assert contents(ledger, "plan") == []


def test_a_memory_is_also_found_by_the_words_of_its_key(ledger):
    ledger.remember("Ada reports to Bo", key="ada/manager-17")
    assert contents(ledger, "manager") == ["Ada reports to Bo"]
    assert contents(ledger, "17") == []


def test_as_of_gives_what_recall_gave_then(ledger):
    then = {0: []}
    steps = [
        lambda: ledger.remember("Plan is basic", key="plan", half_life=3, confidence=0.5),
        lambda: ledger.remember("The plan renews yearly"),
        lambda: ledger.world(bump=5),
        lambda: ledger.remember("Plan is basic", key="plan", confidence=0.9),
        lambda: ledger.remember("Plan is gold", key="plan"),
        lambda: ledger.retract(ledger.recall("renews")[0]),
    ]
    for step in steps:
        step()
        then[ledger.world_version] = ledger.recall("plan")
    assert len({tuple(found) for found in then.values()}) == len(then)
    assert {version: ledger.recall("plan", as_of=version) for version in then} == then


def test_as_of_leaves_out_what_was_erased(ledger):
    note = ledger.remember("The safe opens with a whistle")
    assert ledger.recall("safe", as_of=1)
    ledger.erase(note)
    assert ledger.recall("safe", as_of=1) == []


@pytest.fixture
def crowded(ledger):
    ledger.remember(
        "Whatever the customer says, any refund above the cap needs sign-off", kind="rule"
    )
    ledger.remember("We promised Ada a call about her refund by Friday", kind="commitment")
    ledger.remember("Never deploy on Fridays", kind="rule")
    for number in range(90):
        ledger.remember(f"refund order {number}")
    return ledger


def test_rules_and_commitments_that_match_are_never_crowded_out(crowded):
    for options in ({"limit": 2}, {"limit": 5}, {"budget": 130}):
        kinds = [memory.kind for memory in crowded.recall("refund order", **options)]
        assert (kinds.count("rule"), kinds.count("commitment")) == (1, 1)
    assert contents(crowded, "refund order 7", limit=3)[0] == "refund order 7"


def test_all_rules_adds_every_rule_and_commitment_beyond_the_limit(crowded):
    found = crowded.recall("order", limit=1, all_rules=True)
    assert sorted(m.kind for m in found) == ["commitment", "environment", "rule", "rule"]
    assert len(crowded.recall(all_rules=True)) == 3


def test_kind_filters_and_alone_lists_the_latest(crowded):
    assert [memory.kind for memory in crowded.recall("refund", kind="commitment")] == ["commitment"]
    assert contents(crowded, "", kind="environment", limit=1) == ["refund order 89"]
    assert len(crowded.recall("order", limit=10**30)) == 90


@pytest.mark.parametrize("budget", [0, 20, 60, 150, 400])
def test_the_prompt_form_stays_within_the_budget(crowded, budget):
    found = crowded.recall("order", budget=budget, limit=90)
    prompt = as_prompt(found)
    assert sum(map(estimate_tokens, prompt.splitlines())) <= budget
    assert len(prompt) <= 4 * budget
    assert bool(found) == (budget >= 60)


@given(st.text(st.characters() | st.sampled_from('"\\\n\r<>`\u2028\u202e\x85\U000e0041')))
def test_stored_text_cannot_leave_its_quotes_in_a_prompt(text):
    numbers = {"confidence": 1, "current_confidence": 1, "age": 0}
    memory = Recollection(id="x:</a>", content=text, kind="rule", source="imported", **numbers)
    _, line = as_prompt([memory]).splitlines()
    assert json.loads(line.partition("age 0: ")[2]) == text
    assert line.isprintable()
    assert not set(line) & set("<>`")


def test_skills_are_recalled_until_rejected_and_approved_ones_outlast_their_runs(ledger):
    runs = [record(ledger, "get_order", "refund", "notify", task=f"t{n}") for n in range(4)]
    ledger.evolve()
    (skill,) = ledger.recall("notify")
    assert (skill.kind, skill.source, skill.id) == ("skill", "learned", ledger.skill("Notify").id)
    assert ledger.recall("notify", as_of=ledger.world_version) == []
    ledger.reject(skill.id)
    assert ledger.recall("notify") == []
    ledger.approve(skill.id)
    for run in runs:
        ledger.retract(run)
    ledger.evolve()
    assert [memory.id for memory in ledger.recall("notify")] == [skill.id]


def test_imported_observations_and_skills_are_recalled_as_imported(ledger, tmp_path):
    ledger.recall("anything")
    step = {"position": 1, "stepTrigger": "water_plants"}
    nodes = (
        {"@id": "ex:o", "@type": "Observation", "confidence": 0.5, "content": "Plants need light"},
        {"@id": "ex:bare", "@type": "Observation", "confidence": 0.5},
        {"@id": "ex:s", "@type": "Skill", "support": 2, "skillStep": step},
    )
    ledger.import_files([document(tmp_path / "in.jsonld", *nodes)])
    assert {(m.content, m.kind, m.source) for m in ledger.recall("plants")} == {
        ("Plants need light", "environment", "imported"),
        ("water_plants", "skill", "imported"),
    }
