import copy
import gzip
import json
import random
import tracemalloc
from dataclasses import replace

import pytest

from aiobr_graph import Ledger
from aiobr_graph.files.sources import find_sources, text_source
from aiobr_graph.importers import readers
from aiobr_graph.importers.readers import detect_format, read_log
from aiobr_graph.model.errors import AiobrError, ConflictError, UnreadableError
from tests.importers import log_samples
from tests.importers.log_samples import GROWTH, TURNS, chat, jsonl, random_turns, read, story, whole

GOAL = TURNS[0].cue
ODD = [None, True, -1, 10**400, 1e308, float("nan"), "", "\0\ud800", "{", "9" * 40, "²", [], {}]
ODD += [[[]], [None], {"type": []}, [{"type": {}}], "0001-01-01T00:00:00+14:00", '[{"a":' * 300]


def detected(data, name="f", *, in_folder=True):
    return detect_format(replace(text_source(name, data), in_folder=in_folder))


def stored(ledger):
    """The runs without what depends on the ledger, or on when each step reached it."""
    runs = [ledger.replay(run.id) for run in ledger.runs()]
    return [
        replace(
            run,
            id="",
            first_version=0,
            steps=[replace(s, id="", world_version=0) for s in run.steps],
        )
        for run in runs
    ]


@pytest.mark.parametrize("form", GROWTH)
def test_each_format_is_detected_and_tells_the_same_story(form):
    assert detected(jsonl(whole(form))) == form.split()[0]
    (run,) = read(whole(form))
    refund = "mcp://shop/refund"
    assert story(run) == (
        GOAL,
        [
            ("get_order", {"id": 17}, "ok", '{"paid": true}', None, GOAL, "Looking.", None),
            (refund, {"id": 17}, "error", None, "Error: needs a reason", None, None, "2"),
            ("get_policy", {}, "ok", "30 days", None, None, None, "2"),
            (refund, {"why": "broken"}, "ok", "done", None, "It came broken", "Why?", None),
        ],
        "Refunded.",
        None,
    )


@pytest.mark.parametrize("form", GROWTH)
def test_however_a_log_is_saved_it_gives_the_same_run(form):
    lines = whole(form)
    spellings = [
        json.dumps(lines, indent=2),
        json.dumps(lines, sort_keys=True),
        ("\n" + jsonl(lines)).replace("\n", "\r\n\r\n").encode("utf-16"),
        gzip.compress(jsonl(lines).rstrip().encode("utf-8-sig")),
    ]
    expected = [replace(run, line=None) for run in read(lines)]
    for spelling in spellings:
        assert [replace(run, line=None) for run in read(spelling)] == expected


@pytest.mark.parametrize("form", GROWTH)
def test_every_prefix_of_a_log_gives_a_record_that_the_whole_extends(form):
    for seed in range(12):
        *shorter, (last,) = (read(stage) for stage in GROWTH[form](random_turns(seed)))
        assert story(last) == story(read([log_samples.chat(random_turns(seed))])[0])
        for (run,) in shorter:
            assert run.id in (last.id, *last.earlier_ids)
            assert run.goal == last.goal
            assert run.model in (None, last.model)
            for early, late in zip(run.steps, last.steps[: len(run.steps)], strict=True):
                fields = ["trigger", "arguments", "cue", "said"]
                fields += ["status", "result", "error"] * (early.status != "unknown")
                assert [getattr(early, f) for f in fields] == [getattr(late, f) for f in fields]


@pytest.mark.parametrize("form", GROWTH)
def test_importing_a_log_as_it_grows_equals_importing_it_once(form, ledger, tmp_path):
    log = tmp_path / "a log.jsonl"
    for stage in GROWTH[form](TURNS):
        log.write_text(jsonl(stage) + '{"half', encoding="utf-8")
        assert any("half-written" in notice for notice in ledger.import_files(log).notices)
    version = ledger.world_version
    assert ledger.import_files(log).unchanged == 1
    assert ledger.world_version == version == 4
    with Ledger.open(tmp_path / "once") as once:
        once.import_files(log)
        assert stored(ledger) == stored(once)


def test_changed_history_under_the_same_id_is_a_conflict(ledger, tmp_path):
    (log := tmp_path / "log").write_text(jsonl(whole("codex")), encoding="utf-8")
    ledger.import_files(log)
    log.write_text(jsonl(whole("codex")).replace("30 days", "9 days"), encoding="utf-8")
    with pytest.raises(ConflictError, match="step 3 has the result '9 days'"):
        ledger.import_files(log)


def mutated(value, rng):
    """A copy with one value, which may be inside JSON text, replaced by an odd one or removed."""
    if isinstance(value, str) and value.startswith("[{"):
        return json.dumps(mutated(json.loads(value), rng))
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        return copy.deepcopy(rng.choice(ODD))
    value = copy.copy(value)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutated(value[key], rng)
    if rng.random() < 0.05:
        del value[key]
    return value


@pytest.mark.parametrize("form", GROWTH)
def test_no_mutation_of_a_log_ends_in_a_traceback(form, ledger, tmp_path):
    rng, outcomes = random.Random(form), set()
    for n in range(120):
        lines = mutated(whole(form), rng)
        data = (
            "".join(json.dumps(line) + "\n" for line in lines or ()).encode()
            if isinstance(lines, list)
            else b"1"
        )
        if n % 5 == 0:
            at = rng.randrange(len(data) + 1)
            data = data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(9) :]
        try:
            read(data)
            outcomes.add("read")
        except UnreadableError as error:
            assert str(error).startswith("log")
            outcomes.add("refused")
            continue
        if n % 8 == 1:
            (tmp_path / "log").write_bytes(data)
            errors = []
            ledger.import_files(tmp_path / "log", on_error=errors.append)
            assert all(isinstance(error, ConflictError) for error in errors)
    assert outcomes == {"read", "refused"}


def test_surrogates_nul_and_odd_numbers_in_a_tools_output_are_stored(ledger, tmp_path):
    text = json.dumps(log_samples.chat()).replace("30 days", "a\\u0000b\\ud83d")
    (tmp_path / "log").write_text(text.replace('\\"id\\": 17', f'\\"id\\": [NaN, {"9" * 5000}]'))
    assert ledger.import_files(tmp_path / "log").transitions == 4
    assert ledger.verify().ok


@pytest.mark.parametrize(
    "form", ["openai-chat", "claude-code", "codex", "gemini-cli", "otel genai"]
)
def test_memory_stays_flat_when_json_lines_grows_tenfold(form, tmp_path):
    turns = [TURNS[0]._replace(said="x" * 20_000)]
    text = jsonl(whole(form, turns))

    def peak(count):
        with (tmp_path / "log").open("w", encoding="utf-8") as log:
            for n in range(count):
                log.write(text.replace(log_samples.SESSION, str(n)).replace("ab" * 16, f"{n:032}"))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_log(*find_sources([tmp_path / "log"]))) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) < 1.5 * peak(10)


@pytest.mark.parametrize(
    "data",
    [
        "",
        "# Logs\n<img src='a.png'>\n",
        "[![badge](a)](b)",
        'Write {"role": "user"} on each line.',
        b"\x89PNG\r\n\x1a\n\0\0",
        '{"name": "a package", "messages": {"hello": "Hallo"}}',
        '{"users": [{"role": "user"}], "input": "a.ts"}',
        '{"compilerOptions": {/* none */}}',
        "[1, 2, 3]",
        '[{"role": "admin", "content": "all"}]',
        "PREFIX a: <urn:a>\nSELECT * {}",
    ],
)
def test_other_files_in_a_folder_are_no_log(data):
    assert detected(data) is None


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("f", '{"@context": {}, "messages": []}'),
        ("f", '[{"@id": "urn:a", "@type": ["urn:b"]}]'),
        ("f", '{"id": 1, "@context": {'),
        ("f", "# note\n@prefix a: <urn:a> ."),
        ("f", '<urn:a> <urn:b> "c" <urn:g> .'),
        ("f.ttl.gz", "[] a <urn:a> ."),
    ],
)
def test_linked_data_is_left_to_its_own_reader(name, data):
    assert detected(data, name) == "rdf"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (json.dumps({"messages": log_samples.chat()}, indent=1)[:-40], r"f:\d+  is not valid JSON"),
        (jsonl(whole("codex")).encode().replace(b"broken", b"\xff"), r"f:\d+  is not UTF-8"),
        (jsonl(whole("codex") + whole("claude-code")), "claude-code, but .* codex; keep one"),
        (jsonl([log_samples.atif(sessionId="s", projectHash="p")]), "ambiguous: it fits"),
        ('{"messages": [{"role": "user", "content": ' + "[" * 100_000, "f:1  is nested deeper"),
    ],
    ids=["cut", "encoding", "mixed", "both", "deep"],
)
def test_broken_or_ambiguous_log_is_refused_even_in_a_folder(data, message):
    with pytest.raises(UnreadableError, match=message):
        detected(data)


def test_record_of_another_format_is_refused_however_late_it_comes():
    with pytest.raises(AiobrError, match="is in the format codex"):
        read(whole("claude-code") * 20 + whole("codex"))


def test_named_format_settles_ambiguity_and_still_skips_the_readme(ledger, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "README.md").write_text("Our runs.")
    (folder / "run.json").write_text(json.dumps(log_samples.atif(messages=log_samples.chat()[:2])))
    report = ledger.import_files(folder, format="atif")
    assert report.transitions == 4
    assert "README.md" in report.notices[0]


def test_stray_line_before_a_log_is_the_cause_given():
    with pytest.raises(UnreadableError, match=r"f.jsonl:1  is not valid JSON"):
        detected("Starting...\n" + jsonl(whole("codex")), "f.jsonl")


def test_session_that_has_only_half_a_line_does_not_fail_its_folder():
    line = jsonl(whole("claude-code")[:1]).encode()
    assert {detected(line[:n], "f.jsonl") for n in range(len(line) - 1)} == {None}


def test_session_that_changes_its_model_is_one_run_of_the_first(ledger, tmp_path):
    messages = log_samples.chat()
    rows = [
        {"session_id": "s", "model": model, "messages": said}
        for model, said in (("small", messages[:2]), ("large", messages))
    ]
    (log := tmp_path / "log").write_text(jsonl(rows), encoding="utf-8")
    ledger.import_files(log)
    assert ledger.import_files(log).unchanged == 2
    assert [run.model for run in ledger.runs()] == ["small"]


def test_skipped_files_are_named_in_one_notice(ledger, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "a.md").write_text("notes")
    (folder / "b.zip").write_bytes(b"PK\x03\x04\x99")
    (notice,) = ledger.import_files(folder).notices
    assert notice.endswith(f"as they are not logs: 2 ({folder / 'a.md'}, {folder / 'b.zip'})")
    with pytest.raises(UnreadableError, match="is packed as zip"):
        ledger.import_files(folder / "b.zip")


def test_json_cut_short_anywhere_is_named_with_its_cause_and_keeps_no_log_out(aiobr, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    text = json.dumps({"messages": log_samples.chat()})
    (folder / "good.json").write_text(text)
    for length in range(1, 50):
        (folder / "cut.json").write_text(text[:length])
        result = aiobr("import", folder)
        assert "cut.json:1  is not valid JSON: it ends in the middle" in result.stderr, length
        assert "not logs" not in result.stderr
        assert (result.exit_code != 0) == (length >= len('{"messages": [')), length
    assert len(json.loads(aiobr("runs", "--format", "json").stdout)) == 1


TICKETS = """
from aiobr_graph import RunRecord, Step

def detect(head):
    return head.startswith("TICKETS")

def read(text):
    for line in list(text)[1:]:
        name, tool = line.split()
        yield RunRecord(id=name, steps=(Step(tool),))
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(**modules):
        (info := tmp_path / "site" / "extra-1.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
        lines = [f"{name} = plugin_{name}" for name in modules]
        (info / "entry_points.txt").write_text("\n".join([f"[{readers.PLUGIN_GROUP}]", *lines]))
        for name, code in modules.items():
            (info.parent / f"plugin_{name}.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        readers.installed_plugins.cache_clear()

    yield install
    readers.installed_plugins.cache_clear()


def test_plugin_reads_its_format_and_a_broken_one_is_named_once(install, aiobr, tmp_path):
    install(tickets=TICKETS, broken="import nothing_at_all")
    (tmp_path / "a.txt").write_text("TICKETS\nt1 open\nt2 close\n")
    (tmp_path / "b.json").write_text(jsonl([chat()]), encoding="utf-8")
    done = aiobr("import", tmp_path / "a.txt", tmp_path / "b.json")
    assert (done.exit_code, done.stdout) == (0, "Imported 2 files: 3 new runs, 6 steps.\n")
    assert done.stderr.count("the importer broken (plugin_broken), which is broken") == 1


def test_plugin_that_fails_halfway_is_named_and_adds_nothing(install, aiobr, ledger):
    install(tickets=TICKETS)
    done = aiobr("import", "-", stdin="TICKETS\nt1 open\nbad\n")
    assert done.exit_code == 2
    assert "<stdin>  the importer tickets (plugin_tickets) failed: ValueError" in done.stderr
    assert ledger.runs() == []


def test_two_plugins_that_claim_a_file_need_from(install, aiobr):
    install(tickets=TICKETS, twin=TICKETS)
    assert "tickets and twin claim it" in aiobr("import", "-", stdin="TICKETS\n").stderr
    assert aiobr("import", "--from", "twin", "-", stdin="TICKETS\nt1 open").exit_code == 0
