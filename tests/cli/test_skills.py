import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from aiobr_graph import Fact
from aiobr_graph.skills.stored import snapshot
from aiobr_graph.store import rulings
from tests.ledgers import files_holding
from tests.rules.compress.worlds import NAMES, jammed, record, refund, run


@pytest.fixture
def skill(ledger):
    def one(n):
        return jammed(refund(n, outcome="success" if n else "failure"), f"till {n} is jammed")

    record(ledger, map(one, range(8)))
    ledger.compress()
    return ledger.skills()[0]


def strings(value):
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings(member)
    elif isinstance(value, str):
        yield value


def test_the_list_comes_as_a_table_json_or_csv(aiobr, skill):
    assert re.search(r"8  88% \(47-99\)  Refund: find order, refund", aiobr("skills").stdout)
    [listed] = json.loads(aiobr("skills", "--format", "json").stdout)
    assert (listed["id"], listed["triggers"]) == (skill.id, ["find_order", "refund"])
    [row] = csv.DictReader(aiobr("skills", "--format", "csv").stdout.splitlines())
    assert (row["support"], row["success_rate"]) == ("8", "0.875")
    assert aiobr("skills", "--approved").stdout == ""


def test_with_no_skills_or_no_outcomes_it_says_so(aiobr, ledger):
    assert "aiobr evolve" in aiobr("skills").stderr
    record(ledger, [run("a b", "unknown")] * 3)
    ledger.compress()
    assert "Success is unknown" in aiobr("skills").stderr


def test_show_has_the_evidence_that_the_shared_form_lacks(aiobr, skill):
    shown = aiobr("skills", "show", skill.slug).stdout
    assert "order (string): $.id in the result of step 1 (8 of 8 calls)." in shown
    assert "wants a refund of receipt" in shown
    assert "run/" in shown
    assert "run/" not in aiobr("skills", "show", skill.slug, "--shared").stdout
    assert aiobr("skills", "show", "nothing").exit_code == 2


def test_approve_prints_every_word_that_may_go_out(aiobr, ledger, skill):
    shown = aiobr("skills", "approve", skill.id).stdout
    labels = {"argument", "constant", "result", "user", "agent"}
    held = set(strings(ledger.skill(skill).procedure.to_json())) - labels
    assert {"EUR", "till … is jammed", "cards"} <= held
    assert [text for text in held if text not in shown] == []


def test_only_approved_skills_are_exported_and_the_others_are_removed(aiobr, skill, tmp_path):
    out = tmp_path / "out"
    assert "No Skill is approved" in aiobr("skills", "export", out).stderr
    aiobr("skills", "approve", skill.id)
    assert aiobr("skills", "export", out).stdout == f"{out / skill.slug}\n"
    text = (out / skill.slug / "SKILL.md").read_text(encoding="utf-8")
    assert "find_order" in text
    assert not [name for name in NAMES if name in text]
    aiobr("skills", "reject", skill.id)
    for other in ("mine", "theirs-0a1b2c"):
        (out / other).mkdir()
        (out / other / "SKILL.md").write_text(text if "-" in other else "# Mine")
    said = aiobr("skills", "export", out).stderr
    assert f"Removed {out / skill.slug}," in said and "0a1b2c was exported by another" in said
    assert sorted(folder.name for folder in out.iterdir()) == ["mine", "theirs-0a1b2c"]


def test_stored_text_cannot_drive_the_terminal(aiobr, ledger):
    record(ledger, [run("a\x1b[2J b\x07", goal="go \x1b]0;x")] * 3)
    ledger.compress()
    [skill] = ledger.skills()
    for words in ([], ["show", skill.id], ["approve", skill.id], ["reject", skill.id]):
        assert not {"\x1b", "\x07"} & set(aiobr("skills", *words).output)


def test_real_runs_export_valid_folders_with_no_customer_in_them(aiobr, ledger, shared, tmp_path):
    validator = shutil.which("agentskills", path=str(Path(sys.executable).parent))
    if validator is None:
        pytest.skip("the program agentskills (PyPI skills-ref) is absent")
    log = shared / "data" / "tau-airline" / "gpt-4o-airline.json"
    ledger.import_files(log)
    ledger.compress()
    assert 5 <= len([ledger.approve(skill) for skill in ledger.skills()]) <= 12
    folders = ledger.export_skills(tmp_path / "out")
    text = " ".join((folder / "SKILL.md").read_text(encoding="utf-8") for folder in folders).lower()
    people = re.findall(r"user_id\W+([a-z]+)_([a-z]+)_\d{4}", log.read_text(encoding="utf-8"))
    assert len(people) > 100
    assert not set(re.findall("[a-z]+", text)) & {name for person in people for name in person}
    assert not re.search(r"\d{4}", re.sub("name: .*", "", text))
    subprocess.run([validator, "validate", folders[0]], check=True, capture_output=True)


@pytest.mark.parametrize("field", ["patient", "party"])
def test_what_held_of_one_customer_is_not_published_as_a_need(ledger, tmp_path, field):
    for n in range(16):
        with ledger.run(f"Close ticket T{n}00", task=str(n)) as ticket:
            for name, who, state in (
                (f"T{n}99", "bo kim", "shut"),
                (f"T{n}00", "maria gonzalez", "open"),
            ):
                found = {"ticket_id": name, field: who, "state": state, "ref": f"R{name}"}
                ticket.step("get_ticket", arguments={"ticket_id": name}, result=found)
                for page in range(3 if state == "shut" else 0):
                    ticket.step("get_notes", arguments={"ticket_id": name, "page": page})
            ticket.step("close_ticket", arguments={"ticket_id": name, "ref": f"R{name}"})
            ticket.finish("success")
    ledger.compress()
    [skill] = ledger.skills()
    # As an earlier release approved it.
    *before, last = skill.procedure.steps
    leak = Fact(key=f"ticket_id's {field}", value="maria gonzalez")
    kept = replace(skill.procedure, steps=(*before, replace(last, needs=(*last.needs, leak))))
    earlier = snapshot(replace(skill, procedure=kept))
    for approve in (
        lambda: ledger.approve(skill),
        lambda: ledger._journal.write(lambda tx: rulings.rule(tx, skill.id, "approved", earlier)),
    ):
        approve()
        ledger.publish(tmp_path / "site", base="https://example.org/")
        assert files_holding(tmp_path / "site", "was `open`")
        assert files_holding(tmp_path / "site", "gonzalez") == []


def test_export_and_publish_name_a_skill_that_the_runs_no_longer_bear_out(
    aiobr, ledger, skill, tmp_path
):
    ledger.approve(skill)
    commands = [
        ("skills", "export", tmp_path / "out"),
        ("publish", tmp_path / "site", "--base", "https://example.org/"),
    ]
    assert not [words for words in commands if skill.name in aiobr(*words).stderr]
    ledger.compress(min_support=99)
    for words in commands:
        assert re.search(f"no longer bear out skill/.*{skill.name}", aiobr(*words).stderr)
