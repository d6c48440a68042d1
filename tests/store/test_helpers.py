import os
import sys

import pytest

from aiobr_graph import Ledger, UnreadableError
from aiobr_graph.importers import pipeline
from aiobr_graph.store import helpers
from tests.importers.log_samples import SESSION, claude_code, codex, jsonl, random_turns
from tests.ledgers import facts


def worker(journal, job):
    if job == "die":
        os._exit(1)
    print("what a plug-in may print")
    return os.getpid(), 12 // job


def hits(ledger):
    return [(run.id[-16:], run.found) for run in ledger.runs(search="error: no")]


def test_a_job_that_fails_or_whose_helper_dies_is_left_to_the_caller(ledger, monkeypatch):
    monkeypatch.setattr(helpers, "_cores", lambda: 2)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    jobs = [1, 2, 0, 3, None, 4, 6, "die", 12, 12]
    with helpers.helping(ledger._journal, worker, jobs) as results:
        found = list(results)
    assert [each and each[1] for each in found[:6]] == [12, 6, None, 4, None, 3]
    assert (len(found), found[7]) == (len(jobs), None)
    for pid in {each[0] for each in found if each}:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_helpers_give_the_ledger_and_the_messages_of_one_process(tmp_path, monkeypatch):
    (logs := tmp_path / "logs").mkdir()
    for n in range(12):
        own = claude_code(random_turns(n), session=f"s{n}", prefix=f"{SESSION}-{n}u")
        # Every third is a fork of the one before, which another helper reads.
        copied = claude_code(random_turns(n - 1), session=f"s{n}", prefix=f"{SESSION}-{n - 1}u")
        (logs / f"{n:02}.jsonl").write_text(jsonl(copied * (n % 3 == 2) + own))
    (logs / "codex.jsonl").write_text(jsonl(codex()), encoding="utf-8")
    (broken := tmp_path / "broken.jsonl").write_text(jsonl(own[:1]) + "{]\n" + jsonl(own))
    monkeypatch.setattr(pipeline, "_BYTES_A_JOB", 2_000)
    monkeypatch.setattr(helpers, "_STEPS_A_JOB", 1)
    started, start, found = [], helpers.start_module, []
    monkeypatch.setattr(
        helpers, "start_module", lambda *a, **k: started.append(a) or start(*a, **k)
    )
    for cores in (1, 2):
        monkeypatch.setattr(helpers, "_cores", lambda cores=cores: cores)
        with Ledger.open(tmp_path / str(cores)) as ledger:
            with pytest.raises(UnreadableError, match="jsonl:2") as refusal:
                ledger.import_files(logs, broken)
            found.append((facts(ledger), str(refusal.value), hits(ledger)))
        assert len(started) == (cores - 1) * 6
    assert (
        found[0] == found[1]
        and found[0][2]
        and any("forked" in fact.lower() for fact in found[0][0])
    )
