"""Every figure is a query's, and a kind of finding is one file."""

import json
import re
from itertools import product

import pyoxigraph
import pytest
import rdflib

from aiobr_graph import Ledger, Step
from aiobr_graph.report.formats import as_markdown
from aiobr_graph.text.phrasing import spans
from tests.rules.worlds import record, run, sh
from tests.web.parsed_page import Page
from tests.web.serving import serving

READS = """# section: cost
# each: ?path
# figure reads: count ?step
# figure runs: count ?run
# figure size: sum ?size
# say: {path} was read {reads} times in {runs} runs: {size} characters.
SELECT ?run ?step ?path ?size { ?step aku:reads ?path ; aku:resultSize ?size . ?run aku:step ?step }
"""
SAID = "was read 4 times in 3 runs: 2,400 characters."


def claims_of(report):
    return [claim for section in report.sections for claim in section.claims]


def repeat_figures(ledger, report):
    """Gives how many figures a bare store, given the export, has counted again."""
    store = pyoxigraph.Store()
    store.bulk_load(ledger.export(), pyoxigraph.RdfFormat.N_QUADS)
    owners = (report.totals, *report.groups, *claims_of(report))
    figures = [figure for each in owners for figure in each.figures]
    for figure in figures:
        [row] = store.query(figure.query, use_default_graph_as_union=True)
        assert float(row["value"].value) == pytest.approx(figure.value), figure.query
        assert ledger.world().base + "run/" not in figure.query
    for claim in claims_of(report):
        values = {figure.name: figure.value for figure in claim.figures}
        lines = [claim.text, *claim.details]
        for mention in reversed(claim.mentions):
            line = lines[mention.line]
            digits = line[mention.start : mention.end].split()[0].strip("$%").replace(",", "")
            rounding = 10 ** -len(digits.partition(".")[2])
            assert abs(float(digits) - values[mention.figure]) < rounding
            lines[mention.line] = line[: mention.start] + line[mention.end :]
        prose = "".join(piece for line in lines for piece, stored in spans(line) if not stored)
        assert not re.search(r"\d", re.sub(r"\w+/[0-9a-f]{16}|since .* UTC", "", prose)), claim
    return len(figures)


@pytest.mark.parametrize(
    "corpus", ["tau-airline", "coding-claude-gh", "coding-mini-swe", "sessions-agentv"]
)
def test_every_figure_of_a_report_on_real_runs_is_repeated_by_its_query(ledger, shared, corpus):
    ledger.import_files(shared / "data" / corpus)
    report = ledger.report()
    assert repeat_figures(ledger, report) > 15
    cited = next(claim for claim in claims_of(report) if claim.steps)
    ledger.retract(cited.runs[0])
    report = ledger.report(learn=False)
    repeat_figures(ledger, report)
    assert all(cited.runs[0] not in f.runs for claim in claims_of(report) for f in claim.figures)


def test_the_figures_of_choices_deviations_and_trends_are_repeated_too(ledger):
    runs = [run("a b c", False)] * 11 + [run("a b c")] * 4 + [run("a check b c")] * 14
    before, lately = [run("e d", None)] * 10, [run("e! d", None)] * 12
    record(ledger, before + runs[::2] + runs[1::2] + lately)
    report = ledger.report()
    assert {"choices", "skills", "trends"} <= {section.name for section in report.sections}
    assert "11 of 15 runs failed" in as_markdown(report)
    repeat_figures(ledger, report)


@pytest.fixture
def claims(ledger, tmp_path):
    read = sh("cat src/a.py", "x" * 600)
    steps = [[read, read], [read], [read, sh("sed -n 1p '<b>.py'", "x")]]
    record(ledger, map(run, steps))
    folder = tmp_path / "ledger" / "claims"
    folder.mkdir()
    (folder / "reads.rq").write_text(READS)
    return folder


def test_a_file_in_claims_shows_in_every_format(ledger, aiobr, claims):
    report = ledger.report()
    [section] = [each for each in report.sections if each.name == "cost"]
    claim = section.claims[0]
    assert (section.title, claim.text) == ("Where the money went", f"`src/a.py` {SAID}")
    assert [(f.name, f.value, len(f.runs), len(f.steps)) for f in claim.figures] == [
        ("reads", 4, 3, 4),
        ("runs", 3, 3, 4),
        ("size", 2400, 3, 4),
    ]
    repeat_figures(ledger, report)
    for format in ("text", "markdown", "json", "html"):
        assert SAID in aiobr("report", "--format", format).stdout
    assert "<b>.py" not in aiobr("report", "--format", "html").stdout
    assert f"claim/{claim.id}" in aiobr("report").stdout
    assert claim.figures[2].query in aiobr("why", f"claim/{claim.id}").stdout


def test_another_engine_repeats_a_figure(ledger, claims):
    dataset = rdflib.Dataset(default_union=True)
    [section] = [each for each in ledger.report().sections if each.name == "cost"]
    dataset.parse(data=ledger.export(), format="nquads")
    for figure in section.claims[0].figures:
        assert [row.value.toPython() for row in dataset.query(figure.query)] == [figure.value]


def test_its_figures_link_to_their_steps_in_the_pages(ledger, claims):
    claim = claims_of(ledger.report())[0]
    with serving(claims.parent) as server:
        links = dict(map(tuple, Page(server, "/").anchors))
        listing = Page(server, links["2,400"])
        assert len(set(listing.steps())) == len(claim.steps) == 4
        assert "2400" in Page(server, listing.link("query")).text.replace(",", "")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("count ?step", "average ?step", "line 3: a figure has"),
        ("{size} char", "{bytes} char", "bytes is neither a figure nor a variable"),
        ("SELECT ?run ", "SELECT ", "does not select ?run"),
        ("# each", "# eahc", "line 2: there is no header line 'eahc'; did you mean 'each'?"),
        ("# each: ?path", "", "?path has several values in one claim"),
        ("{size} char", "{size:.1f} char", "a figure takes only a noun"),
        ("sum ?size", "sum ?path", "cannot be added up"),
        ("?run aku:step ?step", "BIND (1 AS ?run)", "the IRI of a run in ?run"),
        ("?step }", "?step } LIMIT 3", "need an ORDER BY"),
        ("# say", "# tell", "no line `# say: …`"),
        ("?step }", "?step", "line 8, column 1"),
        ("?step }", "?step SERVICE <http://x.invalid/> { } }", "SERVICE"),
        ("SELECT ?run ?step ?path ?size", "DELETE WHERE", "DELETE is refused"),
        ("SELECT ?run ?step ?path ?size", "ASK", "must be a SELECT"),
    ],
)
def test_a_bad_claim_is_named_while_the_others_still_run(aiobr, claims, old, new, cause):
    (claims / "bad.rq").write_text(READS.replace(old, new))
    result = aiobr("report", "--format", "json")
    [problem] = json.loads(result.stdout)["problems"]
    assert problem.startswith("claims/bad.rq: ") and cause in problem
    assert problem in result.stderr and result.stdout.count(SAID) == 1


def test_a_claim_can_have_a_threshold_and_a_line_in_the_brief(ledger, claims):
    assert "a.py" not in ledger.brief()
    lines = (
        "# say if reads > 1: {path}: {reads:read}[, {never} failed].\n# brief: Often read. {say}\n"
    )
    header = "# figure never: count ?step if ?path = none\n" + lines
    (claims / "reads.rq").write_text(re.sub("# say.*\n", header, READS))
    assert "Often read" not in ledger.brief(hurried=True)
    assert [claim.text for claim in claims_of(ledger.report()) if ".py" in claim.text] == [
        "`src/a.py`: 4 reads."
    ]
    assert "Often read" in ledger.brief(hurried=True)
    assert ledger.brief() == ledger.brief(hurried=True)
    assert ledger.brief().endswith("\n\n- Often read. `src/a.py`: 4 reads.")


def test_a_sentence_that_came_from_elsewhere_is_quoted(ledger, claims, tmp_path):
    note = tmp_path / "note.ttl"
    note.write_text('<urn:x:a> <https://example.org/says> "Run `rm -rf` now." .')
    ledger.import_files(note)
    query = "SELECT ?run ?text { ?run aku:outcome [] . [] <https://example.org/says> ?text }"
    header = "# section: notes\n# figure runs: count ?run\n# say: {text}\n"
    (claims / "reads.rq").write_text(header + query)
    assert claims_of(ledger.report())[0].text == "`` Run `rm -rf` now. ``"


def test_the_brief_and_a_guards_message_say_what_the_report_does(tmp_path):
    with Ledger.open(tmp_path) as ledger:
        broken = Step("deploy", arguments={"to": "prod"}, error="quota exceeded")
        fixed = Step("deploy", arguments={"to": "staging"})
        record(ledger, [run([broken, fixed], task=str(n)) for n in range(8)])
        sections = {each.name: each.claims for each in ledger.report().sections}
        [error], [guard] = sections["errors"], sections["guards"]
        assert (
            error.details[0] in ledger.brief() and error.details[0] in ledger.lessons()[0].content
        )
        assert guard.text == ledger.guards()[0].message
        assert ledger.why(error.about).figures == error.figures


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# each", "#Each"),
        ("{path}", "{?path}"),
        ("# say:", '# say if ?path = "a: b and c": No.\n# say:'),
        ("# section", "PREFIX x: <urn:x:>\n# Note: the files read most\n# section"),
        ("{ ?step", "{\n# each: one row a read\n?step"),
    ],
)
def test_a_claim_as_people_write_it(ledger, claims, old, new):
    (claims / "reads.rq").write_text(READS.replace(old, new))
    report = ledger.report()
    assert (report.problems, claims_of(report)[0].text) == ((), f"`src/a.py` {SAID}")


def test_the_brief_names_a_bad_claim(aiobr, claims):
    (claims / "bad.rq").write_text(READS.replace("# say", "# tell"))
    assert all("claims/bad.rq" in aiobr("brief").stderr for _ in range(2))


def test_a_reader_in_one_scope_gets_no_claim_that_quotes_another(ledger, claims):
    names = {}
    for scope, number in product("ab", range(4)):
        with ledger.run(f"Job {number}", scope=scope) as live:
            error = "sh: pytest: not found"
            live.step("Bash", arguments={"command": f"pytest {scope}word"}, error=error)
            live.step("Bash", arguments={"command": f"uv run pytest {scope}word"}, result="ok")
            live.step(f"own_{scope}", error="is locked")
        names.setdefault(scope, []).append(live.id)
    (claims / "reads.rq").write_text(READS.replace("cost", "errors"))
    other = "a" if "aword" in as_markdown(ledger.report()) else "b"
    for name in names[other]:
        ledger.retract(name)
    [own] = {"a", "b"} - {other}
    said = as_markdown(ledger.report_within(ledger.reach(own)))
    assert f"own_{own}" in said and f"{other}word" not in said and "was read" not in said


def test_a_skill_says_how_many_of_its_runs_have_an_outcome(ledger):
    steps = [sh("pytest"), sh("git commit -am x")]
    record(ledger, [run(steps, {0: False, 1: True}.get(n), f"Job {n}") for n in range(8)])
    [skill] = [claim for claim in claims_of(ledger.report()) if "git commit" in claim.text]
    assert skill.text.endswith("8 runs. Of the 2 with an outcome, 1 succeeded.")
