import json
import random

import pytest

from aiobr_graph import Ledger, Usage
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.model.runs import usages
from tests.importers.log_samples import (
    SESSION,
    TURNS,
    atif,
    claude_code,
    codex,
    gemini,
    jsonl,
    random_turns,
    read,
)

USAGE = Usage(input_tokens=10, cache_read_tokens=60, cache_write_tokens=30, output_tokens=5)
READ_ONLY = Usage(input_tokens=40, cache_read_tokens=60, output_tokens=5)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            "input_tokens=10 cache_read_input_tokens=60 cache_creation_input_tokens=30"
            " output_tokens=5",
            USAGE,
        ),
        (
            "inputTokens=10 cacheReadInputTokens=60 cacheWriteInputTokens=30 outputTokens=5"
            " totalTokens=105",
            USAGE,
        ),
        (
            "prompt_tokens=100 cache_read_input_tokens=60 cache_creation_input_tokens=30"
            " completion_tokens=5",
            USAGE,
        ),
        (
            "input_tokens=100 input_token_details.cache_read=60"
            " input_token_details.cache_creation=30 output_tokens=5",
            USAGE,
        ),
        ("prompt_tokens=100 prompt_tokens_details.cached_tokens=60 completion_tokens=5", READ_ONLY),
        ("input_tokens=100 cached_input_tokens=60 output_tokens=5 total_tokens=105", READ_ONLY),
        ("prompt_tokens=100 cached_tokens=60 completion_tokens=2 total_tokens=105", READ_ONLY),
        ("prompt_tokens=40 cached_tokens=60 completion_tokens=5", READ_ONLY),
        ("total_tokens=105", 105),
        ("other=1", None),
    ],
)
def test_every_providers_spelling_gives_kinds_that_do_not_overlap(fields, expected):
    usage = {}
    for name, count in (each.split("=") for each in fields.split()):
        outer, _, inner = name.rpartition(".")
        (usage.setdefault(outer, {}) if outer else usage)[inner] = int(count)
    assert tokens_in(usage) == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_reply_counts_once_on_the_first_step_that_it_issued(seed):
    turns = random_turns(seed)
    log = claude_code(turns)
    [run] = read(log)
    replies = {line["message"]["id"] for line in log if line["type"] == "assistant"}
    assert run.tokens == 10 * len(replies) == sum(each.tokens for each in usages(run))
    assert run.tokens == run.input_tokens + run.cache_read_tokens + run.output_tokens
    firsts = [number == 0 for turn in turns for number, _ in enumerate(turn.calls)]
    assert [step.output_tokens is not None for step in run.steps] == firsts


def with_counts(models):
    """A rollout in which each reply's count follows its calls, as Codex writes it."""
    lines, total = codex(())[:1], 0
    for number, (model, size) in enumerate(models):
        total += size
        info = {
            "total_token_usage": {"input_tokens": total, "output_tokens": 0},
            "last_token_usage": {"input_tokens": size, "output_tokens": 0},
        }
        call = {"call_id": f"c{number}", "name": "look", "arguments": "{}"}
        payloads = [
            ("turn_context", {"model": model}),
            ("response_item", {"type": "function_call", **call}),
            ("response_item", {"type": "function_call_output", "output": "ok", **call}),
            *[("event_msg", {"type": "token_count", "info": info})] * 2,
        ]
        lines += [{"type": kind, "payload": payload} for kind, payload in payloads]
    return lines


def test_a_run_is_under_the_model_that_used_most_tokens():
    [run] = read(with_counts([("small", 10), ("large", 500), ("large", 7)]))
    assert (run.model, run.tokens) == ("large", 517)
    assert [(s.model, s.input_tokens) for s in run.steps] == [("small", 10), (None, 500), (None, 7)]


@pytest.mark.parametrize("seed", range(5))
def test_a_log_that_grows_ends_with_the_tokens_of_the_whole(ledger, tmp_path, seed):
    lines = with_counts([("small", 10), ("large", 500), ("small", 900), ("large", 3)])
    file = tmp_path / "log.jsonl"
    for end in [*sorted(random.Random(seed).sample(range(3, len(lines)), 5)), len(lines)]:
        file.write_text(jsonl(lines[:end]), "utf-8")
        ledger.import_files(file)
    grown, [whole] = ledger.replay(ledger.runs()[0]), read(lines)
    assert (grown.model, grown.tokens, usages(grown)) == (whole.model, 1413, usages(whole))


def test_geminis_thoughts_are_output_and_its_input_holds_the_cached():
    counts = {"input": 100, "cached": 60, "output": 2, "thoughts": 3, "tool": 0, "total": 105}
    lines = [line | {"tokens": counts} if "model" in line else line for line in gemini(TURNS[:1])]
    [run] = read(lines)
    assert (run.input_tokens, run.cache_read_tokens, run.output_tokens) == (40, 60, 5)


def test_totals_add_only_what_the_calls_lack_and_never_a_sub_agents():
    log = atif(final_metrics={"total_prompt_tokens": 900, "total_completion_tokens": 100})
    log["steps"][1]["metrics"] = {"prompt_tokens": 90, "completion_tokens": 10}
    for step in log["steps"][2:]:
        step.pop("metrics", None)
    [run] = read([log])
    assert (run.tokens, run.other_usage[-1].tokens, run.other_usage[-1].steps_before) == (
        1000,
        900,
        None,
    )
    child = atif() | {"trajectory_id": "child"}
    assert read([log | {"subagent_trajectories": [child]}])[0].tokens == 100


def test_tokens_survive_export_and_import_as_linked_data(ledger, tmp_path):
    (log := tmp_path / f"{SESSION}.jsonl").write_text(jsonl(claude_code()), "utf-8")
    ledger.import_files(log)
    run = ledger.replay(ledger.runs()[0])
    assert run.other_usage
    ledger.export(tmp_path / "run.jsonld", format="jsonld")
    assert json.loads((tmp_path / "run.jsonld").read_text("utf-8"))
    with Ledger.open(tmp_path / "other") as other:
        other.import_files(tmp_path / "run.jsonld")
        assert usages(other.replay(run.id)) == usages(run)
