from dataclasses import replace

import pytest

from aiobr_graph import InvalidDataError, Ledger, ProcedureStep, Step
from aiobr_graph.text.names import short
from tests.ledgers import AKU, files_holding
from tests.publishing.sites import BASE, approve_all, bring, contents, fill, procedure_of
from tests.rules.compress.worlds import record, run

APPROVAL = ("/approval", "/ruledAt", "/approvedProcedure")
SUBJECTS = "SELECT DISTINCT ?s { ?s ?p ?o FILTER(!STRSTARTS(STR(?s), 'urn:aiobr:')) }"
TRIPLES = "SELECT * { ?s ?p ?o FILTER(STRSTARTS(STR(?s), 'https:')) } ORDER BY ?s ?p ?o"


@pytest.fixture
def other(tmp_path):
    with Ledger.open(tmp_path / "other") as opened:
        yield opened


@pytest.mark.parametrize("files", ["skill/*/skill.ttl", "skill/*/skill.jsonld", "skills.ttl", ""])
def test_published_skills_arrive_unapproved_with_their_origin(ledger, other, tmp_path, files):
    skills, site = fill(ledger), tmp_path / "site"
    iris = ledger.publish(site, base=BASE, license="MIT")
    assert other.import_files(site.glob(files) if files else site).nodes == 2
    assert [(one.origin, one.approval, one.procedure) for one in other.skills()] == [
        (iri, None, skill.procedure) for iri, skill in zip(iris, skills, strict=True)
    ]
    assert {row["s"].partition("#")[0] for row in other.query(SUBJECTS)} == set(iris)
    head = other.verify().head
    other.import_files(site)
    assert (other.verify().head, other.world_version) == (head, 0)


def test_a_skill_published_again_keeps_its_first_origin(ledger, other, tmp_path):
    fill(ledger)
    first = ledger.publish(tmp_path / "first", base=BASE)
    other.import_files(tmp_path / "first")
    assert other.publish(tmp_path / "second", base="https://example.com/") == []
    fill(other)
    second = other.publish(tmp_path / "second", base="https://example.com/")
    assert len(set(second)) == 4
    with Ledger.open(tmp_path / "third") as third:
        third.import_files(tmp_path / "second")
        assert {skill.id for skill in third.skills()} == set(second)
        assert {skill.origin for skill in third.skills()} - set(second) == set(first)


def test_an_update_replaces_the_imported_skill_but_not_its_approval(ledger, other, tmp_path):
    old = procedure_of("old")
    new = procedure_of("new", steps=(ProcedureStep(trigger="new"),), variants=(), support=9)
    for name, procedure in (("old", old), ("new", new)):
        bring(ledger, tmp_path, procedure)
        [iri] = ledger.publish(tmp_path / name, base=BASE)
    other.import_files(tmp_path / "old")
    approve_all(other)
    other.export(tmp_path / "export.nq")
    assert other.import_files(tmp_path / "new").amended == 1
    other.import_files(tmp_path / "old")
    [skill] = other.skills()
    assert (skill.procedure, skill.observed, skill.outdated) == (old, new, True)
    assert (other.approve(iri).procedure, other.skill(iri).outdated) == (new, False)
    assert other.verify().ok
    with Ledger.open(tmp_path / "late") as late:
        late.import_files(tmp_path / "new")
        kept = [row for row in other.query(TRIPLES) if not row["p"].endswith(APPROVAL)]
        assert kept == late.query(TRIPLES)
    with Ledger.open(tmp_path / "restored") as restored:
        restored.import_files(tmp_path / "export.nq", restore=True)
        restored.import_files(tmp_path / "new")
        assert [r for r in restored.query(TRIPLES) if not r["p"].endswith(APPROVAL)] == kept


def test_an_invalid_or_partial_update_changes_nothing(ledger, tmp_path):
    skill = bring(ledger, tmp_path, procedure_of("old"))
    with pytest.raises(InvalidDataError, match="aku:low"):
        bring(ledger, tmp_path, procedure_of("new", low=0.9, high=0.1))
    (tmp_path / "part.nt").write_text(f"<{skill.id}> <{AKU}evidence> <urn:x:run> .\n")
    with pytest.raises(InvalidDataError, match="conflict"):
        ledger.import_files(tmp_path / "part.nt")
    assert ledger.skills() == [skill]


def test_a_folder_with_misspelt_data_is_still_refused(ledger, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/step.ttl").write_text("<urn:x:a> a <https://aiobn.com/schema/v2/State> .")
    with pytest.raises(InvalidDataError, match="namespace"):
        ledger.import_files(tmp_path / "data")


def test_another_writers_iris_choose_no_path_and_are_not_passed_on(ledger, tmp_path):
    base = ledger.remember("A note").id.partition("/")[0]
    procedure = procedure_of("step")
    cited = replace(procedure.deviations[0], example="urn:x:their-run")
    for iri in (f"{base}/run/../../../escaped", "javascript:alert(1)"):
        bring(ledger, tmp_path, replace(procedure, deviations=(cited,)), iri)
    assert len(ledger.publish(tmp_path / "a/site", base=BASE)) == 2
    written = contents(tmp_path / "a")
    assert all(path.startswith("site") for path in written)
    text = b"".join(filter(None, written.values())).decode()
    assert [word for word in (base, "escaped", "javascript", "their-run") if word in text] == []


def test_a_skill_that_breaks_the_shapes_is_named_and_nothing_is_written(ledger, tmp_path):
    (tmp_path / "bare.ttl").write_text(
        "@prefix aku: <https://aiobn.com/schema/v1/> . <urn:x:bare> a aku:Skill ;"
        ' aku:skillStep [ aku:position 1 ; aku:stepTrigger "ping" ] .'
    )
    ledger.import_files(tmp_path / "bare.ttl")
    approve_all(ledger)
    with pytest.raises(InvalidDataError, match=r"urn:x:bare cannot be published: aku:support"):
        ledger.publish(tmp_path / "site", base=BASE)
    assert not (tmp_path / "site").exists()


def paying(n):
    """Simulated: every fourth run first tries a card that nobody listed."""
    wrong = Step("pay", arguments={"card_id": "card_4242"}, error="no such card")
    right = Step("pay", arguments={"card_id": f"card_{n}01"})
    listed = Step("list_cards", result=[f"card_{n}01"])
    return run([listed, *[wrong] * (n % 4 == 0), right], goal=f"Pay bill {n}")


def test_an_approved_guard_goes_out_with_its_skill_and_works_in_another_ledger(
    ledger, other, tmp_path
):
    record(ledger, map(paying, range(20)))
    ledger.evolve()
    [skill], [guard], site = approve_all(ledger), ledger.guards(), tmp_path / "site"
    ledger.publish(site, base=BASE)
    text = (site / "skills" / skill.slug / "SKILL.md").read_text(encoding="utf-8")
    assert "no result in this run has given failed 5 of 5 times" in text
    assert (
        "Fix: Take `card_id` from the result of `list_cards` (worked 5 of 5 times over all runs)"
        in text
    )
    assert f"In the ledger: `{short(ledger.lessons()[0].id)}`" in text
    assert not (site / "guards.ttl").exists()
    ledger.approve(guard)
    ledger.publish(site, base=BASE)
    assert ledger.world().base not in (site / "guards.ttl").read_text(encoding="utf-8")
    other.import_files(site)
    assert "`aiobr files add guards FILE`" in other.import_files(site / "guards.ttl").notices[0]
    assert ([each.procedure for each in other.skills()], other.guards()) == ([skill.procedure], [])
    other.put_file("guards/theirs.ttl", (site / "guards.ttl").read_bytes())
    listed, wrong, right = paying(0).steps
    [objection] = other.check(wrong, steps=[listed])
    assert (objection.guard, objection.refuses) == (f"{BASE}#{short(guard.id)}", False)
    assert other.check(right, steps=[listed]) == []
    ledger.reject(guard)
    ledger.publish(site, base=BASE)
    assert files_holding(site, "no result in this run") == []
