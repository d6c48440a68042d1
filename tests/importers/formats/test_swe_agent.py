import json

from aiobr_graph.importers import readers
from tests.importers.log_samples import user

ENDINGS = {
    "python a.py": "Testing\nTraceback (most recent call last):\n  File 'a.py'\nKeyError: 1",
    "edit 3:4": "Your proposed edit has introduced new syntax error(s).",
    "submit": "diff",
}
TRAJECTORY = {
    "environment": "main",
    "history": [
        user("An example") | {"is_demo": True},
        user("We are solving this.\nISSUE:\nmean([]) raises\n\nINSTRUCTIONS:\nBe brief."),
    ],
    "trajectory": [
        {"action": f"{action}\n", "observation": output, "response": "", "thought": "Next."}
        | {"state": json.dumps({"working_dir": "/repo"})}
        for action, output in ENDINGS.items()
    ],
    "info": {"model_stats": {"instance_cost": 0.5, "tokens_sent": 40, "tokens_received": 2}},
}


def test_actions_are_steps_and_the_file_names_the_task(ledger, tmp_path):
    (tmp_path / "stats-12.traj").write_text(json.dumps(TRAJECTORY))
    ledger.import_files(tmp_path / "stats-12.traj")
    run = ledger.replay(*ledger.runs())
    assert (run.goal, run.task, run.project) == ("mean([]) raises", "stats-12", "/repo")
    assert (run.tokens, run.cost) == (42, 0.5)
    statuses = {step.arguments["command"]: step.status for step in run.steps}
    assert statuses == dict(zip(ENDINGS, ("error", "error", "ok"), strict=True))


def test_run_that_the_first_reader_took_for_a_chat_is_corrected(ledger, tmp_path, monkeypatch):
    (log := tmp_path / "a.traj").write_text(json.dumps(TRAJECTORY))
    with monkeypatch.context() as patch:
        patch.setattr(readers, "VERSION", 1)
        ledger.import_files(log, format="openai-chat")
    ledger.label(*ledger.runs(), "success")
    assert (ledger.import_files(log).amended, ledger.import_files(log).unchanged) == (1, 1)
    assert [(run.steps, run.outcome) for run in ledger.runs()] == [(3, "success")]
