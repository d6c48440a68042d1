import gzip
import json
import shlex
from pathlib import Path

import pytest
import rdflib
import yaml
from rdflib import SH

from tests.rdf.sample_documents import (
    CONTEXT,
    NAMESPACE,
    TURTLE,
    document,
    run_document,
    state,
    transition,
)

KNOWN_ANSWERS = {
    "invalid-confidence": "aku:t1  aku:confidence is 7.5; it must be one number between 0 and 1",
    "invalid-dropped-key": "retry_count",
    "invalid-class-typo": "did you mean aku:Transition?",
    "invalid-http-namespace": NAMESPACE,
    "invalid-no-trailing-slash": NAMESPACE,
    "invalid-space-in-id": "not an IRI",
    "invalid-duplicate-key": '"aku:confidence" is repeated',
    "invalid-delta-not-pair": "[before, after]",
    "invalid-version-backwards": "must be above",
    "unreadable-remote-context": "--context",
}


@pytest.fixture
def saved(tmp_path):
    def save(name, data):
        (file := tmp_path / name).parent.mkdir(exist_ok=True)
        file.write_text(data if isinstance(data, str) else json.dumps(data, indent=1))
        return file

    return save


def test_the_known_cases_give_their_status_and_message(aiobr, shared):
    files = sorted((shared / "cases/jsonld").iterdir())
    assert {file.stem for file in files} >= KNOWN_ANSWERS.keys()
    for file in files:
        result = aiobr("validate", file)
        assert result.exit_code == ["valid", "invalid", "unreadable"].index(file.stem.split("-")[0])
        assert KNOWN_ANSWERS.get(file.stem, "") in result.output


def test_the_protocols_files_conform_and_its_example_warns(aiobr, shared):
    result = aiobr("validate", shared / "cases/protocol")
    assert (result.exit_code, result.stdout.count("not described")) == (0, 2)


def test_strict_makes_a_warning_fail_and_no_ledger_is_made(aiobr, saved, tmp_path):
    file = saved("step.jsonld", document(transition()))
    assert aiobr("validate", file).exit_code == 0
    assert aiobr("validate", "--strict", file).exit_code == 1
    assert not (tmp_path / "ledger").exists()


@pytest.mark.parametrize(
    "text", [json.dumps(run_document()), TURTLE + "[] a aku:State; aku:worldVersion 1 ."]
)
def test_standard_input_is_read_whatever_its_syntax(aiobr, text):
    assert aiobr("validate", "-", stdin=gzip.compress(text.encode())).stdout == "Conforms: 1 file\n"


def test_a_folder_is_checked_past_an_unreadable_file_and_others_are_named(aiobr, saved, tmp_path):
    saved("in/a broken.jsonld", "{")
    saved("in/b.json", document(state(-11)))
    saved("in/package.json", {"name": "x"})
    result = aiobr("validate", tmp_path / "in", tmp_path / "absent.ttl")
    assert result.exit_code == 2
    assert "is -1" in result.stdout and "Does not conform" in result.stdout
    for told in ("a broken.jsonld:1", "package.json  skipped", "absent.ttl"):
        assert told in result.stderr


def test_a_folder_with_nothing_to_check_does_not_conform(aiobr, saved, tmp_path):
    saved("in/notes.txt", "hello")
    assert aiobr("validate", tmp_path / "in").exit_code == 2


def test_json_gives_every_field_of_a_finding(aiobr, saved):
    file = saved("state.jsonld", {"@context": CONTEXT} | state(-11))
    report = json.loads(aiobr("validate", "--format", "json", file).stdout)
    expected = "one whole number from 0 to 2^53 - 1"
    assert report["conforms"] is False
    assert report["findings"] == [
        {
            "message": f"aku:worldVersion is -1; it must be {expected}",
            "severity": "error",
            "file": str(file),
            "line": 7,
            "node": "urn:x:s-11",
            "property": "aku:worldVersion",
            "value": "-1",
            "expected": expected,
        }
    ]


@pytest.mark.parametrize(("format", "syntax"), [("turtle", "turtle"), ("jsonld", "json-ld")])
def test_the_shacl_report_holds_every_finding(aiobr, saved, format, syntax):
    nodes = [transition(confidence=7.5) | {"x": 1}, state(0), state(1) | {"aku:worldVersion": 0}]
    file = saved("bad.jsonld", document(*nodes, state(3) | {"@id": "a b"}))
    report = rdflib.Graph().parse(
        data=aiobr("validate", "--format", format, file).stdout, format=syntax
    )
    assert [each.toPython() for each in report.objects(None, SH.conforms)] == [False]
    results = list(report.objects(None, SH.result))
    assert len(results) == 4
    for result in results:
        for required in (SH.focusNode, SH.resultSeverity, SH.sourceConstraintComponent):
            assert report.value(result, required)
    bound = report.value(None, SH.sourceConstraintComponent, SH.MaxInclusiveConstraintComponent)
    assert report.value(bound, SH.value).toPython() == 7.5
    order = report.value(None, SH.sourceConstraintComponent, SH.LessThanConstraintComponent)
    assert len(list(report.items(report.value(order, SH.resultPath)))) == 3


def test_a_context_is_supplied_by_its_url(aiobr, saved):
    url = "https://contexts.example/agent?v=1"
    file, context = (
        saved("s.jsonld", {"@context": url} | state(0)),
        saved("c.json", {"@context": CONTEXT}),
    )
    assert aiobr("validate", file).exit_code == 2
    assert aiobr("validate", "--context", f"{url}={context}", file).exit_code == 0
    assert aiobr("validate", "--context", "no-file", file).exit_code == 2


def test_a_documents_text_cannot_command_the_terminal(aiobr, saved):
    file = saved("s.jsonld", document(state(0) | {"@id": "\x1b[2J\nforged"}))
    output = aiobr("validate", file).output
    assert "\x1b" not in output and "\nforged" not in output


def test_shapes_in_a_folder_of_data_are_passed_over(aiobr, saved, tmp_path):
    shapes = saved("in/shapes.ttl", "[] <http://www.w3.org/ns/shacl#targetClass> <urn:x:C> .")
    saved("in/run.jsonld", run_document())
    assert aiobr("validate", "--shapes", shapes, tmp_path / "in").stdout == "Conforms: 1 file\n"


def test_the_pre_commit_hook_runs_the_command(aiobr, saved):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    command = shlex.split(hook["entry"])[1:]
    assert aiobr(*command, saved("a.jsonld", run_document())).exit_code == 0
    assert aiobr(*command, saved("b.jsonld", document(state(-11)))).exit_code == 1


THIRD_PARTY = {"@context": {"@vocab": "urn:v:", "part": {"@type": "@id"}}, "@type": "Crate"}


def test_syntax_only_asks_just_that_nothing_is_lost(aiobr, saved):
    clean = saved("clean.jsonld", THIRD_PARTY)
    assert "--syntax-only" in aiobr("validate", clean).stdout
    assert aiobr("validate", "--syntax-only", "--strict", clean).stdout == "Conforms: 1 file\n"
    assert aiobr("validate", "--syntax-only", saved("a.jsonld", {"size": 1})).exit_code == 1
    assert aiobr("validate", "--syntax-only", saved("b.ttl", "<a:a> <a:b>")).exit_code == 2
    assert aiobr("validate", "--syntax-only", "--shapes", clean, clean).exit_code == 2


def test_a_missing_base_is_one_error_and_hides_no_other(aiobr, saved):
    parts = [{"@id": f"part {n}", "@type": "File"} for n in range(20)]
    crate = THIRD_PARTY | {"@id": "./", "part": [*(each["@id"] for each in parts), "gone"]}
    shapes = """PREFIX sh: <http://www.w3.org/ns/shacl#> [] sh:targetClass <urn:v:Crate> ;
        sh:property [ sh:path <urn:v:part> ; sh:minCount 1 ; sh:class <urn:v:File> ] ."""
    file = saved("crate.jsonld", crate | {"@included": parts})
    output = aiobr("validate", "--shapes", saved("shapes.ttl", shapes), file).stdout
    assert output.count("--base") == 1 and "41 more like it" in output
    assert "is gone" in output and "2 errors" in output


def test_files_that_lack_one_context_are_told_together(aiobr, saved):
    files = [saved(f"{n}.jsonld", {"@context": "https://terms.example/"}) for n in range(4)]
    (line,) = aiobr("validate", *files).stderr.splitlines()
    assert "aiobr fetch" in line and "3 more files" in line
