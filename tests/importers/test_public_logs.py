import pytest

from aiobr_graph import LabelSources
from aiobr_graph.files.sources import find_sources
from aiobr_graph.importers.readers import detect_format, read_log

CALLS = {
    "anthropic/server-tool.json": 2,
    "anthropic/tool-error.json": 1,
    "atif/exmp01_atif.json": 0,
    "atif/openhands_hello-world.trajectory.json": 2,
    "atif/openhands_hello-world.trajectory.no_function_calling.json": 0,
    "claude-code/4c2ddfdc-b619-4525-8d03-1950fb1b0257.jsonl": 6,
    "codex/rollout.jsonl": 3,
    "codex/handwritten-tool-calls.jsonl": 2,
    "inspect/2025-04-07T11-00-30-05-00_arithmetic-with-tool_gKECTBvzvzgtPqQCd3cirF.json": 2,
    "inspect/2025-04-29T14-37-34-05-00_An-R-Eval_1da30c33406baede90d819.json": 23,
    "inspect/2025-05-12T20-27-36-04-00_browser.json": 4,
    "inspect/log_streaming.eval": 0,
    "opencode/export-1.json": 16,
    "opencode/export-2.json": 16,
    "opencode/export-3.json": 14,
    "openai-responses/responses-api-rollouts.jsonl": 8,
    "otel/adk_live_spans.json": 1,
    "otel/openai_agents_genai_live_spans.json": 5,
    "otel/openai_agents_openinference_live_spans.json": 4,
    "otel/tempo_export_with_batches.json": 1,
}


@pytest.mark.parametrize(("name", "calls"), CALLS.items())
def test_public_log_has_its_tool_calls(shared, name, calls):
    (source,), notices = find_sources([shared / "data" / "formats" / name]), []
    runs = list(read_log(source, notify=lambda what, *_: notices.append(what)))
    assert detect_format(source) == name.split("/")[0]
    assert sum(len(run.steps) for run in runs) == calls
    assert all(run.goal for run in runs)
    assert any("no tool calls" in notice for notice in notices) == (not all(r.steps for r in runs))


@pytest.mark.parametrize(
    ("folder", "counts"), [("tau-airline", (200, 1164, 84)), ("tau2-airline", (340, 2735, 185))]
)
def test_labelled_corpus_has_its_runs_calls_and_successes(shared, folder, counts):
    sources = filter(detect_format, find_sources([shared / "data" / folder]))
    runs = {run.id: run for source in sources for run in read_log(source)}.values()
    successes = sum(run.outcome == "success" for run in runs)
    assert (len(runs), sum(len(run.steps) for run in runs), successes) == counts


def test_all_the_formats_go_into_one_ledger_once(shared, ledger):
    first, again = (ledger.import_files(shared / "data" / "formats") for _ in range(2))
    assert (first.files, first.amended, first.unchanged) == (len(CALLS) + 1, 0, 0)
    assert (again.transitions, again.unchanged) == (0, first.trajectories)


@pytest.mark.parametrize(
    ("folder", "labels", "counts"),
    [
        ("coding-mini-swe", {"outcome": "results_summary.csv"}, (79, 79, 1732, 89, 74)),
        (
            "coding-claude-gh",
            {"outcome": "grade.json:task_success", "task": "folder:2"},
            # Three more are flagged as errors, and were only dropped with a sibling.
            (168, 17, 711, 141, 142),
        ),
    ],
)
def test_coding_corpus_has_its_tasks_failures_and_outcomes(shared, ledger, folder, labels, counts):
    ledger.import_files(shared / "data" / folder, labels=LabelSources(**labels))
    runs = ledger.runs()
    steps, errors = (sum(getattr(run, name) for run in runs) for name in ("steps", "errors"))
    successes = len(ledger.runs(outcome="success"))
    assert (len(runs), len({run.task for run in runs}), steps, errors, successes) == counts
    assert ledger.runs(outcome="unknown") == []
