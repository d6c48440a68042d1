import csv
import json

import pytest

from aiobr_graph.text.names import short


@pytest.fixture
def failed(ledger):
    for number in range(16):
        with ledger.run("Rotate the \x1b[2Jkey") as run:
            run.step("=force" if number % 2 else "renew")
            run.finish("failure" if number % 2 else "success")
    return short(run.id)


def test_without_a_run_it_runs_the_rule_and_shows_the_lessons(aiobr, failed):
    output = aiobr("score").stdout
    assert "1 lesson" in output
    assert "choose renew rather than =force" in output
    assert "\x1b" not in output
    assert json.loads(aiobr("score", "--format", "json").stdout)["added"] == 0


def test_it_says_when_there_is_not_enough_evidence(aiobr, ledger):
    assert "Not enough evidence" in aiobr("score").stdout


def test_a_run_shows_its_decisions_and_where_it_went_wrong(aiobr, failed):
    output = aiobr("score", failed).stdout
    rows = [line.split() for line in output.splitlines()]
    assert ["1", "took", "!", "=force", "6%", "0%", "to", "40%", "8"] in rows
    assert ["or", "(stop)", "?"] in rows
    assert "most likely went wrong at step 1" in output
    assert "\x1b" not in output


def test_json_and_csv_have_the_fields_of_the_api(aiobr, failed):
    scored = json.loads(aiobr("score", failed, "--format", "json").stdout)
    assert scored["went_wrong"]["alternatives"][0]["alternative"] == "renew"
    output = aiobr("score", failed, "--format", "csv", "--world-model", "deterministic").stdout
    row = next(csv.DictReader(output.splitlines()))
    assert (row["alternative"], row["went_wrong"]) == ("'=force", "true")
    assert row["world_model"] == "deterministic"


def test_wrong_usage_exits_with_2(aiobr, failed):
    for arguments in (["--world-model", "llm"], [failed, "--world-model", "llm"], ["nonesuch"]):
        result = aiobr("score", *arguments)
        assert result.exit_code == 2
        assert result.stderr.startswith("error: ")


def test_work_in_a_shell_gets_its_verdict_and_no_table_of_commands(aiobr, ledger):
    with ledger.run("Mend the build") as run:
        run.step("bash", arguments={"command": "make"})
        run.finish("failure")
    assert aiobr("score", run.id).stdout.splitlines()[-1].startswith("Its steps do not show why")
    assert ",make" in aiobr("score", run.id, "--format", "csv").stdout
