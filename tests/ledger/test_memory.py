import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph import ConflictError, InvalidDataError, Ledger, UsageError
from aiobr_graph.model.memories import DECAY_FUNCTIONS, decayed
from tests.ledgers import column

LIVE = """SELECT ?c { ?o aku:content ?c
          FILTER NOT EXISTS { ?o aku:supersededAt|aku:retractedAt ?v } }"""


def current(ledger, note, **options):
    query = "SELECT ?c { ?o aku:currentConfidence ?c }"
    (value,) = column(ledger, query, params={"o": note.id}, **options)
    return value


@pytest.mark.parametrize(
    ("decay", "left"), [("exponential", 0.5**1.5), ("linear", 0.25), ("step", 0.5)]
)
def test_observe_applies_each_decay_function(ledger, decay, left):
    note = ledger.remember("x", confidence=0.8, half_life=10, decay=decay)
    ledger.world(bump=15)
    ledger.observe()
    assert current(ledger, note) == pytest.approx(0.8 * left, abs=1e-11)
    assert ledger.world_version == 16


@pytest.fixture(scope="module")
def fading(tmp_path_factory):
    with Ledger.open(tmp_path_factory.mktemp("fading")) as ledger:
        lives = (0.3, 1, 7, 1000, 1e9)
        yield (
            ledger,
            [
                ledger.remember(f"{d} {h}", half_life=h, decay=d)
                for d in DECAY_FUNCTIONS
                for h in lives
            ],
        )


@settings(max_examples=30)
@given(now=st.integers(0, 500) | st.integers(0, 2**40))
def test_decay_in_sparql_agrees_with_python(fading, now):
    ledger, notes = fading
    graph = ledger.query("@observe", params={"now": now})
    found = {str(s): float(o) for s, p, o in graph if p.endswith("currentConfidence")}
    for note in notes:
        expected = decayed(1.0, now - note.world_version, note.half_life, note.decay)
        assert found[note.id] == pytest.approx(expected, abs=1e-11)


def test_a_rule_never_decays_and_takes_no_half_life(ledger):
    rule = ledger.remember("Always", kind="rule", confidence=0.9)
    ledger.world(bump=10**9)
    ledger.observe()
    assert current(ledger, rule) == 0.9
    with pytest.raises(InvalidDataError, match="never"):
        ledger.remember("Always", kind="rule", half_life=5)


def test_half_lives_are_settings_of_the_ledger(ledger):
    assert [ledger.remember("x", kind=k).half_life for k in ("environment", "preference")] == [
        1e3,
        1e4,
    ]
    ledger.config(half_life_environment=50)
    assert ledger.remember("y").half_life == 50
    assert ledger.config(half_life_environment=None).half_life_environment == 1000


@pytest.mark.parametrize(
    "changes",
    [{"colour": 1}, {"half_life_lesson": 0}, {"redact": "no"}, {"redact_patterns": ["("]}],
)
def test_a_bad_setting_is_refused(ledger, changes):
    with pytest.raises(UsageError, match=next(iter(changes))):
        ledger.config(**changes)


def test_the_same_key_supersedes_and_a_retraction_revives_nothing(ledger):
    old = ledger.remember("Port is 80", key="port")
    new = ledger.remember("Port is 443", key="port")
    assert new.supersedes == old.id
    assert column(ledger, LIVE) == ["Port is 443"]
    ledger.retract(new, reason="typo")
    assert column(ledger, LIVE) == []
    assert column(ledger, "SELECT ?r { ?o aku:reason ?r }") == ["typo"]
    assert ledger.remember("Port is 80", key="port").id != old.id


def test_a_repeat_resets_the_age_and_keeps_the_higher_confidence(ledger):
    first = ledger.remember("Same", confidence=0.9)
    again = ledger.remember("Same", confidence=0.4)
    assert (again.id, again.confidence, again.world_version) == (first.id, 0.9, 2)
    assert column(ledger, "SELECT ?v { ?o aku:worldVersion ?v }") == [2]


def test_a_repeat_is_known_despite_a_line_end_or_a_decomposed_accent(ledger):
    assert len({ledger.remember(text).id for text in ("café x", "cafe\u0301 x", "café x\n")}) == 1


def test_a_decaying_kind_cannot_supersede_a_rule(ledger):
    ledger.remember("Need a reason", kind="rule", key="refunds")
    with pytest.raises(ConflictError, match="cannot supersede"):
        ledger.remember("No reason needed", key="refunds")
    assert (column(ledger, LIVE), ledger.world_version) == (["Need a reason"], 1)


def test_as_of_shows_the_facts_and_their_decay_as_they_stood(ledger):
    old = ledger.remember("Port is 80", key="port", half_life=10)
    ledger.world(bump=10)
    ledger.remember("Port is 443", key="port")
    ledger.world(bump=100)
    ledger.observe()
    assert column(ledger, LIVE, as_of=11) == ["Port is 80"]
    assert column(ledger, LIVE, as_of=12) == ["Port is 443"]
    assert column(ledger, LIVE, as_of=0) == []
    assert current(ledger, old, as_of=11) == 0.5
    with pytest.raises(UsageError, match="present"):
        ledger.query(LIVE, as_of=999)
