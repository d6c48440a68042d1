import pytest

from tests.importers.log_samples import Call, Turn, copilot, read


def errand(output="here"):
    return copilot([Turn("go", "", (Call("1", "bash", {}, output),))])


@pytest.mark.parametrize(
    ("code", "status", "kept"), [(2, "error", "Exit code 2\nno"), (0, "ok", "no")]
)
def test_command_fails_by_its_exit_code_though_its_call_has_success(code, status, kept):
    in_field = errand("no")
    in_field[-1]["data"]["shellExecution"] = {"exitCode": code}
    for lines in (errand(f"no\n<exited with exit code {code}>"), in_field):
        (step,) = read(lines)[0].steps
        assert (step.status, step.error or step.result) == (status, kept)


def test_sub_agents_events_make_a_run_of_their_own():
    parent, child = read(copilot() + [event | {"agentId": "a"} for event in errand()[1:]])
    assert (len(parent.steps), len(child.steps), child.parent_id) == (4, 1, parent.id)


@pytest.mark.parametrize(("counts", "total"), [((100, 30), 130), ((100, 130), 130)])
def test_tokens_are_those_of_each_shutdown_once(counts, total):
    metrics = ({"modelMetrics": {"m": {"usage": {"inputTokens": count}}}} for count in counts)
    ends = [{"type": "session.shutdown", "data": each} for each in metrics]
    assert read(errand() + ends)[0].tokens == total
