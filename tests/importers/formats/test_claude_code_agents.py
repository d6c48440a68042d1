"""Sub-agents, side threads, peers and running costs."""

import itertools

import pytest

from aiobr_graph.model.runs import usages
from tests.importers.log_samples import SESSION, TURNS, claude_code, jsonl, read

UNIQUE = "0a1b2c3d4e5f6a7b8c9d0e"
MAIN = claude_code(prefix=UNIQUE)
CHILD = claude_code(prefix=f"c{UNIQUE}", isSidechain=True, agentId="a1")


def progress(lines, session=SESSION):
    """As the session shows a sub-agent: without its words."""
    shown = [lines[0], *(line for line in lines if '"tool_' in jsonl([line]))]
    return [
        {
            "type": "progress",
            "sessionId": session,
            "uuid": f"p{line['uuid']}",
            "data": {
                "type": "agent_progress",
                "agentId": "a1",
                "message": {key: line[key] for key in ("type", "message", "uuid", "timestamp")},
            },
        }
        for line in shown
    ]


def save(folder, name, lines):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(jsonl(lines), "utf-8")
    return folder / name


def test_a_sub_agent_inside_progress_records_is_a_run_with_its_parent():
    runs = {run.parent_id: run for run in read(MAIN[:3] + progress(CHILD) + MAIN[3:])}
    child = runs[runs[None].id]
    assert (len(runs[None].steps), len(child.steps), child.goal) == (4, 4, TURNS[0].cue)
    assert runs[None].tokens == read(MAIN)[0].tokens and child.tokens


@pytest.mark.parametrize("order", ["session child", "child session", "both"])
def test_a_sub_agent_that_also_has_its_own_file_counts_once_and_whole(ledger, tmp_path, order):
    logs = tmp_path / "logs"
    files = {
        "session": save(logs, f"{SESSION}.jsonl", MAIN + progress(CHILD)),
        "child": save(logs, "agent-a1.jsonl", CHILD),
        "both": logs,
    }
    for name in order.split() * 2:
        ledger.import_files(files[name])
    [child] = [run for run in map(ledger.replay, ledger.runs()) if run.parent_run]
    [whole] = read(CHILD)
    assert (len(ledger.runs()), child.tokens, child.answer) == (2, whole.tokens, whole.answer)
    assert [step.said for step in child.steps] == [step.said for step in whole.steps]


def test_a_fork_does_not_count_its_origins_sub_agent_again(ledger, tmp_path):
    own = claude_code(TURNS[:1], prefix=f"f{UNIQUE}")
    fork = [line | {"sessionId": "fork"} for line in MAIN + progress(CHILD) + own]
    ledger.import_files(save(tmp_path, "a.jsonl", MAIN + progress(CHILD)))
    ledger.import_files(save(tmp_path, "b.jsonl", fork))
    assert len(ledger.runs()) == 3


def test_a_side_thread_adds_only_its_own_tokens_to_its_session(ledger, tmp_path):
    summary = claude_code(TURNS[-1:], prefix=f"s{UNIQUE}")
    aside = [line | {"isSidechain": True, "agentId": "acompact-1"} for line in MAIN + summary]
    save(tmp_path / "logs", f"{SESSION}.jsonl", MAIN)
    save(tmp_path / "logs", "agent-acompact-1.jsonl", aside)
    ledger.import_files(tmp_path / "logs")
    [run], [plain] = map(ledger.replay, ledger.runs()), read(MAIN)
    assert (len(run.steps), run.answer, run.tokens) == (4, plain.answer, plain.tokens + 10)


def test_an_advisors_tokens_are_under_its_own_model():
    own, advice = {"input_tokens": 50, "output_tokens": 5}, {"input_tokens": 7, "output_tokens": 1}
    usage = own | {"iterations": [own, advice | {"model": "wise"}]}
    lines = claude_code(TURNS[:1])
    for line in lines:
        if line["type"] == "assistant":
            line["message"]["usage"] = usage
    assert {each.model: each.tokens for each in usages(read(lines)[0])} == {"m": 55, "wise": 8}


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("Index is done.", {"origin": {"kind": "peer"}}),
        ("Another Claude session sent a message:\nIndex is done.", {}),
        ('<teammate-message teammate_id="d">\nIndex is done.\n</teammate-message>', {}),
    ],
)
def test_another_agents_message_is_not_the_users(text, fields):
    peer = MAIN[0] | {"uuid": "peer", "message": {"role": "user", "content": text}} | fields
    [run] = read([peer, *MAIN])
    assert run.goal == run.steps[0].cue == TURNS[0].cue


def stream(number, total, **result):
    body = claude_code(TURNS[:1], prefix=f"{number}{UNIQUE}")[1:]
    lines = [{key: line[key] for key in ("type", "message", "uuid")} for line in body]
    end = {"type": "result", "subtype": "success", "total_cost_usd": total, **result}
    return [line | {"session_id": SESSION} for line in (*lines, end)]


def spent(ledger):
    return sum(ledger.replay(run).cost or 0 for run in ledger.runs())


@pytest.mark.parametrize(("growth", "total"), [(10, 1.75), (0, 4.25)])
def test_resumed_streams_cost_their_running_total_or_else_their_sum(
    ledger, tmp_path, growth, total
):
    files = [
        save(
            tmp_path,
            f"{n}.jsonl",
            stream(n, cost, modelUsage={"m": {"inputTokens": 10 + n * growth}}),
        )
        for n, cost in enumerate([1, 1.5, 1.75])
    ]
    for file in itertools.chain(files, files):
        ledger.import_files(file)
    assert spent(ledger) == total


def test_a_transcripts_cost_is_its_last_running_total():
    states = [{"type": "cost-state", "sessionId": SESSION, "totalCostUSD": n} for n in (0.25, 0.5)]
    assert read([*MAIN[:3], states[0], *MAIN[3:], states[1]])[0].cost == 0.5


@pytest.mark.parametrize(
    ("result", "ending"),
    [
        ({}, None),
        ({"subtype": "error_max_turns"}, "limit"),
        ({"terminal_reason": "aborted_tools"}, "cancelled"),
        ({"is_error": True, "result": "You've hit your limit"}, "quota"),
    ],
)
def test_a_streams_result_tells_how_it_ended(result, ending):
    assert read(stream(0, 1, **result))[0].ended_by == ending
