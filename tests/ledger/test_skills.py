import pytest

from aiobr_graph import Ledger, NotFoundError, Step, UsageError
from aiobr_graph.rdf.terms import ntriples
from aiobr_graph.skills.triples import procedure_triples
from aiobr_graph.text.names import short
from tests.rules.compress.worlds import record, refund, run

APPROVALS = "SELECT ?skill ?approval { ?skill aku:approval ?approval }"


@pytest.fixture
def skill(ledger):
    record(ledger, [*map(refund, range(6)), *[run("ping x! pong")] * 3])
    ledger.compress()
    return ledger.skills()[0]


def test_an_empty_ledger_has_no_skills(ledger, tmp_path):
    assert ledger.skills() == ledger.export_skills(tmp_path / "out") == []
    with pytest.raises(NotFoundError, match="no Skill"):
        ledger.approve("anything")
    assert ledger.world_version == 0


def test_a_skill_is_found_by_any_of_its_names(ledger, skill):
    brief = short(skill.id)
    for name in (skill, skill.id, brief, brief[:11], brief[6:], skill.slug, skill.name.upper()):
        assert ledger.skill(name) == skill
    for name in ("", "skill/", ledger.runs()[0].id):
        with pytest.raises(NotFoundError):
            ledger.skill(name)


def test_a_skill_is_found_by_its_effect_as_the_report_spells_it(ledger):
    record(ledger, [run("get_order cancel_order")] * 3)
    ledger.compress()
    assert ledger.skill("cancel_order") == ledger.skill("Cancel order")


def test_the_latest_ruling_stands_is_queryable_and_moves_the_clock(ledger, skill):
    start = ledger.world_version
    assert ledger.approve(skill).approval == "approved"
    assert [one.id for one in ledger.skills(approved=True)] == [skill.id]
    assert [one.triggers for one in ledger.skills(approved=False)] == [("ping", "pong")]
    assert ledger.query(APPROVALS) == [{"skill": skill.id, "approval": "approved"}]
    assert ledger.reject(skill).approval == "rejected"
    ledger.compress()
    assert ledger.query(APPROVALS) == [{"skill": skill.id, "approval": "rejected"}]
    assert ledger.skills(approved=True) == []
    assert ledger.world_version == start + 2


def test_an_approval_keeps_its_snapshot_until_it_is_given_again(ledger, skill):
    ledger.approve(skill)
    record(ledger, [run([refund(50).steps[0], Step("refund", arguments={"rush": True})])])
    ledger.compress()
    later = ledger.skill(skill)
    assert (later.procedure, later.support, later.outdated) == (skill.procedure, 7, True)
    again = ledger.approve(skill)
    assert (again.procedure.support, again.outdated) == (7, False)
    assert ledger.skill(skill) == again


def test_rulings_outlive_the_skill(ledger, skill, tmp_path):
    ledger.approve(skill)
    ledger.reject("Ping, then pong")
    ledger.compress(min_support=99)
    [kept] = ledger.skills()
    assert (kept.procedure, kept.current, kept.origin) == (skill.procedure, False, None)
    assert ledger.export_skills(tmp_path / "out") == [tmp_path / "out" / skill.slug]
    ledger.compress()
    assert [one.approval for one in ledger.skills()] == ["approved", "rejected"]


@pytest.mark.sqlite_only
def test_another_handle_sees_new_skills_and_rulings(ledger, skill, tmp_path):
    with Ledger.open(tmp_path / "ledger") as other:
        assert len(other.skills()) == 2
        ledger.approve(skill)
        ledger.compress(min_support=5)
        assert [one.approval for one in other.skills()] == ["approved"]


def test_a_published_skill_arrives_unapproved_and_can_be_approved(skill, tmp_path):
    iri, file = "https://example.org/skills/refund", tmp_path / "skill.ttl"
    claim = f'<{iri}> <https://aiobn.com/schema/v1/approval> "approved" .\n'
    file.write_text(ntriples(procedure_triples(iri, skill.procedure)) + claim, encoding="utf-8")
    with Ledger.open(tmp_path / "other") as other:
        other.import_files(file)
        [arrived] = other.skills()
        assert (arrived.procedure, arrived.approval, arrived.origin) == (skill.procedure, None, iri)
        other.approve(iri)
        other.compress()
        assert [one.procedure for one in other.skills(approved=True)] == [skill.procedure]


def test_export_onto_a_file_is_refused_and_leaves_it(ledger, skill, tmp_path):
    ledger.approve(skill)
    (file := tmp_path / "taken").write_text("mine")
    with pytest.raises(UsageError, match="not a folder"):
        ledger.export_skills(file)
    assert file.read_text() == "mine"


def test_the_named_queries_tell_steps_variants_errors_and_origin(ledger, skill):
    record(ledger, [run("ping pong! pong")])
    ledger.compress()

    def ask(query, name, *columns):
        rows = ledger.query(query, params={"skill": ledger.skill(name).id})
        return [tuple(row[column] for column in columns) for row in rows]

    assert ask("@skill-steps", skill, "position", "trigger") == [(1, "find_order"), (2, "refund")]
    assert ask("@skill-origin", skill, "run") == [(iri,) for iri in skill.evidence]
    assert ask("@skill-variants", "Ping, then pong", "sequence", "runs") == [(["ping", "pong"], 4)]
    assert ask("@skill-errors", "Ping, then pong", "error", "recovery") == [("it broke", [])]
