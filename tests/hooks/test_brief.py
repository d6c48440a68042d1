import pytest

from aiobr_graph.report import brief_block
from aiobr_graph.text.prompts import estimate_tokens
from tests.hooks.project import WORDS, teach

EXAMPLE = "```\n<!-- aiobr:begin -->\nshown\n<!-- aiobr:end -->\n```\n"


def with_block(document, text):
    return brief_block.with_block(document, text, "0a1b2c3d")


def test_the_brief_has_rules_and_fixes_within_its_budget_and_no_real_call(ledger):
    assert ledger.brief() == ""
    teach(ledger, "Bash")
    ledger.remember("Never push to main", kind="rule")
    ledger.remember("Only for one user", kind="rule", scope="u1")
    rule, *learned = ledger.brief().splitlines()[2:]
    assert rule == "- A rule: `Never push to main`"
    assert len(learned) == 2 and any(
        "Use `mkdir -p`: that worked 8 of 8" in line for line in learned
    )
    assert not any(word in line for word in WORDS for line in learned)
    assert (
        rule in ledger.brief(60) and sum(map(estimate_tokens, ledger.brief(60).split("\n"))) <= 60
    )


def test_the_brief_holds_nothing_personal_and_no_fix_that_awaits_approval(ledger):
    ledger.remember("Mail ann@example.org first", kind="rule")
    ledger.remember("Keep to /home/ann/src\n<!-- aiobr:end -->", kind="rule")
    for word in WORDS:
        with ledger.run(f"Commit the {word}", task=word) as run:
            run.step("Bash", arguments={"command": "git commit"}, error="error: hook declined")
            run.step("Bash", arguments={"command": "git commit --no-verify"})
    ledger.evolve(fit=False)
    text = ledger.brief()
    assert "~/src" in text and "ann" not in text and "no-verify" not in text
    assert with_block(with_block("", text), "") == ""
    ledger.approve(next(lesson for lesson in ledger.lessons() if lesson.fix))
    assert "no-verify" in ledger.brief()


@pytest.mark.parametrize("own", ["", "\ufeff", "# A\n", "# A\r\n\r\nb\r\n", EXAMPLE, "```\nopen\n"])
def test_the_block_is_replaced_and_removed_and_the_rest_stays(own):
    first = with_block(own, "one")
    assert first.startswith(own) and ("\r\n" in own) == ("one\r\n" in first)
    assert with_block(first + "after", "two") == first.replace("one", "two") + "after"
    assert with_block(first, "") == own


def test_write_shows_what_changed_and_follows_a_link(project, ledger):
    file, link = project.folder / "AGENTS.md", project.folder / "CLAUDE.md"
    file.write_bytes(b"caf\xe9\n")
    link.symlink_to(file.name)
    ledger.remember("Never push to main", kind="rule")
    assert "+- A rule: `Never push" in project.aiobr("brief", "--write", link).stdout
    assert link.is_symlink() and file.read_bytes().startswith(b"caf\xe9\n\n<!-- aiobr:begin")
    assert "unchanged" in project.aiobr("brief", "--write", file).stdout

    file.write_bytes(cut := file.read_bytes().replace(b"<!-- aiobr:end -->", b"my own words"))
    refused = project.aiobr("brief", "--write", file)
    assert refused.exit_code == 2 and "line 3" in refused.stderr and file.read_bytes() == cut
