import json

import pytest

from aiobr_graph import Found, Ledger, Message


def places(ledger, text, **filters):
    return {run.id: run.found.positions for run in ledger.runs(search=text, **filters)}


@pytest.fixture
def session(ledger):
    with ledger.run("Mend the importer") as run:
        run.step("Read", arguments={"path": "src/load_rows.py"}, result="a\ndef fetchRowTotals():")
        run.step("Bash", arguments={"command": "make"}, error="ld: cannot find -lzlib")
        run.step("Edit", cancelled_by="user", feedback="I’d rather keep the Café tables")
        run.step("Grep", result="for i, d in rows", messages=[Message("user", "打开发票文件")])
        run.step("Bash", result="filler line\n" * 20_000 + "the needle is here\n" + "more\n" * 9000)
        run.finish("failure", answer="It needs Notepad++")
    return run.id


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("mending the IMPORTER", 0),
        ("mporte", 0),
        ("load_rows.py", 1),
        ("def fetchrowtotals", 1),
        ("fetch_row_totals", 1),
        ("RowTotals", 1),
        ("cannot find -lzlib", 2),
        ("I'd", 3),
        ("cafe table", 3),
        ("发票", 4),
        ("needle is here", 5),
        ("notepad", 6),
    ],
)
def test_a_run_is_found_by_any_text_with_its_step(ledger, session, text, position):
    assert places(ledger, text) == {session: (position,)}


@pytest.mark.parametrize(
    "text", ["find cannot", "importer++", '" OR make OR "', "NEAR(", "*", "\ud800"]
)
def test_other_words_and_query_syntax_find_nothing(ledger, session, text):
    assert places(ledger, text) == {}


def test_the_excerpt_shows_the_text_however_far_into_a_line_it_is(ledger):
    with ledger.run("Look") as run:
        run.step("get", result="first\n" + "hay " * 500 + "a golden needle" + " hay" * 500)
    excerpt = ledger.runs(search="golden needle")[0].found.excerpt
    assert "a golden needle" in excerpt and len(excerpt) < 170


def test_a_search_follows_a_growing_run_and_keeps_to_the_other_filters(ledger):
    runs = [ledger.run("Job", agent=agent) for agent in "aab"]
    assert places(ledger, "walrus") == {}
    for run in runs:
        run.step("look", result="nothing")
        run.step("look", result="a walrus")
    assert places(ledger, "walrus", agent="a") == {runs[1].id: (2,), runs[0].id: (2,)}
    runs[1].finish("success", answer="an otter")
    assert places(ledger, "otter") == {runs[1].id: (3,)}
    runs[0].step("look", result="the walrus again")
    assert places(ledger, "walrus", offset=2, limit=1) == {runs[0].id: (2, 3)}


def test_a_retracted_run_is_marked_and_an_erased_scope_leaves_no_text(tmp_path):
    with Ledger.open(tmp_path) as ledger, Ledger.open(tmp_path) as other:
        with ledger.run("Private", scope="u1") as private:
            private.step("look", result="zebrafinch nest")
        with ledger.run("Wrong") as wrong:
            wrong.step("look", result="empty nest")
        ledger.retract(wrong.id)
        found = [(run.scope, run.retracted, run.found) for run in other.runs(search="nest")]
        assert found == [
            (None, True, Found((1,), "empty nest")),
            ("u1", False, Found((1,), "zebrafinch nest")),
        ]
        ledger.erase(scope="u1")
        assert list(places(other, "nest")) == [wrong.id]
    files = [file for file in tmp_path.rglob("*") if file.is_file()]
    assert not [file for file in files if b"zebrafinch" in file.read_bytes()]


def test_the_command_gives_the_step_and_the_line(aiobr, tmp_path):
    with Ledger.open(tmp_path / "l") as ledger, ledger.run("Build") as run:
        run.step("look", result="fine")
        run.step("make", error="line one\nno \x1b[31m rule for target")
    asked = ("--ledger", tmp_path / "l", "runs", "--search", "rule for target")
    table = aiobr(*asked).stdout
    assert "step 2" in table and "rule for target" in table and "\x1b" not in table
    assert json.loads(aiobr(*asked, "--format", "json").stdout)[0]["found"]["positions"] == [2]
