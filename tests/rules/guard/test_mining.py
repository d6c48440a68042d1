import random
from dataclasses import replace

import pytest

from aiobr_graph.model.runs import Step
from aiobr_graph.rules.compress.effects import find_effects
from aiobr_graph.rules.guard.mining import error_cases, error_conditions
from aiobr_graph.rules.guard.outcomes import outcome_cases, outcome_conditions
from tests.rules.worlds import graph_of, run, sh


def payments(count, mistake, *, seed=0, enforced=True):
    """Simulated runs of which a fifth make the mistake, and a few fail for no reason."""
    chance = random.Random(seed)
    for n in range(count):
        card = {"id": f"card_{n}01", "kind": "credit", "balance": 2000 + n}
        given, wrong = {"card_id": card["id"], "amount": 1500 + n, "colour": "red"}, n % 5 == 0
        given["lines"] = [{"net": 10, "tax": 2}]
        given["colour"] = chance.choice(["red", "green", "blue"])
        if wrong:
            mistake(card, given)
        error = "declined" if wrong and enforced else "timed out" * (chance.random() < 0.05)
        steps = [Step("cards", result=[card]), Step("pay", arguments=given, error=error or None)]
        yield run(steps, None, task=f"t{n}")


def made_up(card, given):
    given["card_id"] = "card_4421"


def found(runs):
    conditions = error_conditions(error_cases(graph_of(list(runs))))
    return [
        (each.trigger, *(("" if held else "no ") + f for f, held in each.clauses))
        for each in conditions
    ]


@pytest.mark.parametrize(
    ("mistake", "fact"),
    [
        (made_up, "unreturned card_id"),
        (lambda card, given: card.update(kind="gift"), "field card_id's kind = gift"),
        (lambda card, given: card.update(balance=1200), "exceeds amount > card_id's balance"),
        (lambda card, given: given.pop("amount"), "no given amount"),
        (lambda card, given: given["lines"][0].pop("tax"), "no given lines.tax"),
    ],
)
def test_the_planted_condition_is_found_and_no_other(mistake, fact):
    assert found(payments(80, mistake)) == [("pay", fact)]


def loans(count, mistake):
    """Simulated runs at a library, of which a fifth make the mistake."""
    chance = random.Random(0)
    for n in range(count):
        copies = [{"copy_id": f"7{n:03}{k}", "title_id": f"8{n:03}{k}"} for k in range(3)]
        loan = {"loan_id": f"LN{n:04}", "status": "On loan", "copies": copies[:2]}
        shelf = {"loans": [loan["loan_id"]], "seen": copies}
        some = chance.choice([1, 2])
        given = {
            "loan_id": loan["loan_id"],
            "copy_ids": [each["copy_id"] for each in copies[:some]],
            "weeks": [2] * some,
            "title_id": copies[0]["title_id"],
        }
        if n % 5 == 0:
            mistake(loan, given, n // 5)
        error = "refused" if n % 5 == 0 else "timed out" * (chance.random() < 0.05)
        steps = [
            Step("shelf", result=shelf),
            Step("get_loan", arguments={"loan_id": loan["loan_id"]}, result=loan),
            Step("renew", arguments=given, error=error or None),
        ]
        yield run(steps, None, task=f"t{n}")


ENDED = ["Lost", "RETURNED", "Recalled", "Overdue", "Sold", "Damaged", "Void", "Closed"]


@pytest.mark.parametrize(
    ("mistake", "fact"),
    [
        (lambda loan, given, n: given["weeks"].append(1), "uneven copy_ids and weeks"),
        (
            lambda loan, given, n: given.update(title_id=given["copy_ids"][0]),
            "labelled title_id as copy_id",
        ),
        (lambda loan, given, n: loan["copies"].pop(0) and None, "lacks copy_ids in loan_id"),
        (
            lambda loan, given, n: loan.update(status="On loan (renewed)" if n else "Lost"),
            "no field loan_id's status = On loan",
        ),
        (
            lambda loan, given, n: loan.update(status=ENDED[n % len(ENDED)]),
            "no field loan_id's status = On loan",
        ),
    ],
)
def test_a_call_that_does_not_fit_the_object_that_it_names_is_found(mistake, fact):
    assert found(loans(80, mistake)) == [("renew", fact)]


def test_shuffled_statuses_give_next_to_none():
    runs, total = list(payments(80, made_up)), 0
    for seed in range(20):
        errors = [each.steps[1].error for each in runs]
        random.Random(seed).shuffle(errors)
        pairs = zip(runs, errors, strict=True)
        total += len(
            found(replace(r, steps=(r.steps[0], replace(r.steps[1], error=e))) for r, e in pairs)
        )
    assert total <= 1


def test_one_task_that_fails_again_and_again_makes_no_guard():
    runs = (
        replace(r, task="one") if n % 5 == 0 else r for n, r in enumerate(payments(80, made_up))
    )
    assert found(runs) == []


def test_a_guard_that_newer_runs_contradict_is_withdrawn():
    before = list(payments(80, made_up))
    assert found(before + list(payments(5, made_up, enforced=False)))
    assert found(before + list(payments(20, made_up, enforced=False))) == []


def test_a_command_that_nearly_always_fails_here_is_a_guard_but_one_that_answers_no_is_not():
    steps = [sh("ls"), sh("grep x f", error="Exit code 1"), sh("make"), sh("cat a"), sh("git log")]
    missing = sh("pytest -q", error="pytest: command not found")
    runs = [run([*steps, *[missing] * (n % 2)], task=str(n)) for n in range(16)]
    assert found(runs) == [("Bash", "runs pytest")]


@pytest.mark.parametrize("hard_tasks", [False, True])
def test_a_guard_about_outcomes_must_hold_among_attempts_at_one_task(hard_tasks):
    def attempt(task, trial):
        basic, cancels = task % 2 == 0, trial % 2 == 0 or task % 2
        booking = {"id": f"BK{task}001", "fare": "basic" if basic else "flexible"}
        steps = [
            Step("get", result=booking),
            *[Step("cancel", arguments={"id": booking["id"]})] * cancels,
        ]
        return run(steps, not (basic and (cancels or hard_tasks)), task=str(task))

    graph = graph_of([attempt(task, trial) for task in range(16) for trial in range(4)])
    conditions = outcome_conditions(graph, outcome_cases(graph), find_effects(graph))
    assert [c.clauses[0].fact for c in conditions] == ["field id's fare = basic"] * (not hard_tasks)


def conditions_of(*steps):
    runs = [run(steps, None, task=f"t{n}") for n in range(12)]
    found = error_conditions(error_cases(graph_of(runs)))
    return {(each.trigger, *(clause.fact for clause in each.clauses)) for each in found}


def test_a_guard_names_the_one_value_or_sub_command_that_fails():
    skill = Step("Skill", arguments={"skill": "ship"}, error="Unknown skill: ship")
    broken = sh("proxy bun test", error="error: unrecognized subcommand 'bun'")
    assert conditions_of(skill, sh("proxy git log"), broken, sh("bun test"), sh("proxy ls")) == {
        ("Skill", "value skill = ship"),
        ("Bash", "runs proxy bun"),
    }


def test_a_shell_call_with_no_arguments_is_not_blamed_on_the_tool_before_it():
    empty = Step("Bash", arguments={}, error="command is required")
    steps = Step("write_file", arguments={"path": "a"}), sh("ls"), empty, sh("make")
    assert conditions_of(*steps) == {("Bash", "empty arguments")}


def test_the_commands_beside_a_missing_program_are_not_blamed():
    failed = sh("cd /srv/shop && echo go && tox", error="go\nbash: tox: command not found")
    assert conditions_of(sh("git status"), failed, sh("ls")) == {("Bash", "runs tox")}


def test_a_missing_command_behind_a_pipe_has_failed():
    piped = sh("tox 2>&1 | tail", "bash: tox: command not found")
    read = sh("cat log | head", "bash: make: command not found")
    assert conditions_of(sh("git status"), piped, read) == {("Bash", "runs tox")}
