import csv
import io
import json

import pytest

from tests.ledgers import chat, record, write_json

HOSTILE = "=cmd|' /C calc'!A0 \x1b[2J\u202e[bold]"


@pytest.mark.parametrize(
    "command",
    ["world", "runs", "evolve", "observe", "compress", "verify", "export", "config", "replay x"],
)
@pytest.mark.sqlite_only
def test_reading_a_missing_ledger_says_so_and_creates_nothing(aiobr, tmp_path, command):
    result = aiobr(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert "there is no ledger" in result.stderr
    assert not (tmp_path / "ledger").exists()


def test_help_lists_every_command(aiobr):
    words = aiobr("--help").stdout.split()
    assert {"demo", "import", "recall", "skills", "serve", "mirror", "mcp"} <= set(words)


@pytest.mark.sqlite_only
def test_the_demo_shows_the_loop_in_two_screens_and_leaves_no_ledger(aiobr, tmp_path):
    output = aiobr("demo").stdout
    for part in (
        "simulated",
        "starts at",
        "0.236",
        "`refund`, after `get_order`",
        "WHY RUNS FAIL",
        "needs a reason",
        "report LOGS",
    ):
        assert part in output
    assert len(output.splitlines()) < 90
    assert not (tmp_path / "ledger").exists()


def test_exit_statuses_tell_invalid_data_from_unreadable_input(aiobr, tmp_path):
    assert aiobr("remember", "x", "--confidence", "7").exit_code == 1
    assert aiobr("import", tmp_path / "absent.json").exit_code == 2
    assert aiobr("query", "DROP ALL").exit_code == 2
    assert aiobr("replay", "run/0000").exit_code == 2
    assert aiobr("verify", "--head", "0" * 64).exit_code == 1
    assert aiobr("verify").exit_code == 0


def test_a_bad_file_is_named_while_the_good_one_goes_in(aiobr, ledger, tmp_path):
    good = write_json(tmp_path / "good.json", chat("g", ("a", {}, "ok")))
    bad = tmp_path / "bad.json"
    bad.write_text(good.read_text().replace('"user"', "user"))
    result = aiobr("import", bad, good)
    assert result.exit_code == 2
    assert "bad.json:4" in result.stderr
    assert "Writing runs: 1 of 1" in result.stderr
    assert ledger.world().trajectories == 1


@pytest.mark.parametrize("command", [["runs"], ["query", "SELECT ?goal { ?r aku:goal ?goal }"]])
def test_stored_text_can_drive_neither_a_terminal_nor_a_spreadsheet(aiobr, ledger, command):
    run = record(ledger, HOSTILE, goal=HOSTILE)
    for output in (aiobr(*command).stdout, aiobr("replay", run).stdout):
        assert "[bold]" in output
        assert "\x1b" not in output
        assert "\u202e" not in output
    (row,) = csv.DictReader(io.StringIO(aiobr(*command, "--format", "csv").stdout))
    assert row["goal"].startswith("'=cmd")


def test_json_has_the_apis_field_names_and_the_exact_text(aiobr, ledger):
    run = record(ledger, "a", goal=HOSTILE)
    (listed,) = json.loads(aiobr("runs", "--format", "json").stdout)
    assert (listed["id"], listed["goal"], listed["world_version"]) == (run, HOSTILE, 1)
    assert json.loads(aiobr("replay", run, "--format", "json").stdout)["steps"][0]["trigger"] == "a"
    assert json.loads(aiobr("world", "--bump", 4, "--format", "json").stdout)["world_version"] == 5


def test_query_takes_a_file_and_parameters_and_gives_sparql_json(aiobr, ledger, tmp_path):
    record(ledger, "a", "b", task="17")
    file = tmp_path / "my query.rq"
    file.write_bytes(
        "SELECT ?t { ?r a ?c; aku:task ?task; aku:step [aku:position ?n; aku:trigger ?t] }".encode(
            "utf-16"
        )
    )
    params = ["--param", "task=17", "--param", "n:=2", "--param", "c=<aku:Trajectory>"]
    answer = json.loads(aiobr("query", file, *params, "--format", "json").stdout)
    assert answer["results"]["bindings"] == [{"t": {"type": "literal", "value": "b"}}]
    assert "@failing-tools" in aiobr("query", "@").stdout


def test_erase_needs_yes_in_a_script(aiobr, ledger):
    iri = aiobr("remember", "x").stdout.strip()
    assert aiobr("erase", iri).exit_code == 2
    assert ledger.world().observations == 1
    assert aiobr("erase", iri, "--yes").exit_code == 0
    assert ledger.world().observations == 0


def test_a_large_result_is_stored_once_and_printed_whole(aiobr, ledger):
    aiobr("config", "artifact_bytes", "100")
    run, text = ledger.run("g"), "行\n" * 500
    steps = [run.step("read", result=text) for _ in range(2)]
    assert len(steps[0].result) < 100
    assert aiobr("artifact", steps[0].artifact.split(":")[2][:10]).stdout == text
    assert ledger.export().count("aiobn.com/schema/v1/data") == 1


def test_the_whole_loop_runs_on_the_public_airline_runs(aiobr, ledger, shared):
    log = shared / "data" / "tau-airline" / "gpt-4o-airline.json"
    assert [aiobr(*words).exit_code for words in (["import", log], ["evolve"], ["skills"])] == [
        0
    ] * 3

    def count(pattern):
        return ledger.query(f"SELECT (COUNT(DISTINCT ?x) AS ?n) {{ {pattern} }}")[0]["n"]

    assert count("GRAPH ?x { ?x a aku:Trajectory }") == 200
    assert count("?x aku:outcome 'success'") == 84
    assert count("?x a aku:Transition") == 1164
    assert count("?x aku:status 'error'") == 73
    assert count("?x a aku:Skill ; aku:skillStep/aku:position 2") > 0
    assert count("?x a aku:Projection ; aku:branchesAt/a aku:Situation") > 0
    assert (
        count("?x aku:kind 'lesson'")
        == count("?x aku:kind 'lesson' ; (prov:wasDerivedFrom|prov:wasInfluencedBy)/a ?c")
        > 0
    )
    head = ledger.verify().head
    aiobr("import", log)
    aiobr("evolve")
    assert ledger.verify().head == head
