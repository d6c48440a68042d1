import sys

import pytest

from aiobr_graph import Step
from aiobr_graph.hooks.screening import may_break
from aiobr_graph.rules.guard.checking import Checker


def passes(fact, command, failures=()):
    call = {"trigger": "Bash", "arguments": {"command": command}}
    return may_break({"trigger": None, "needs": [fact]}, call, lambda: list(failures))


def test_a_call_that_plainly_lacks_a_fact_is_ruled_out():
    assert not passes("flag tar -C", "tar -xf a.tar")
    assert not passes("runs pytest", "git status")
    assert not passes("unmade folder", "ls a/b 2>/dev/null")
    assert not passes("repeats failure", "ls")


@pytest.mark.parametrize("corpus", ["coding-bashkit", "coding-mini-swe", "tau-airline"])
def test_no_fact_of_a_real_call_is_ruled_out(corpus, shared, ledger, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(shared), *sys.path])
    checker, facts = Checker(ledger._journal), 0
    for run in __import__("public_runs").corpus(corpus)[::20]:
        steps, failures = [], []
        for each in run.steps:
            call = {"trigger": each.trigger, "arguments": each.arguments}
            for fact in checker.describe(Step(**call), run.goal, steps)[1]:
                facts += 1
                guard = {"trigger": each.trigger, "needs": [fact]}
                assert may_break(guard, call, failures.copy), (fact, call)
            ended = call | {"error" if each.failed else "result": each.result}
            steps.append(Step(**ended))
            failures += [ended] * each.failed
    assert facts > 100
