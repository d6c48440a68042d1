import json

import pytest

from aiobr_graph.model.runs import Step
from aiobr_graph.model.skills import Fact
from aiobr_graph.rdf.terms import AKU, RDF, ntriples, parse_ntriples
from aiobr_graph.skills.markdown import skill_markdown
from aiobr_graph.skills.stored import read_skills
from aiobr_graph.skills.triples import procedure_triples
from tests.rules.compress.worlds import BASE, NAMES, derive, jammed, learn, refund, run
from tests.rules.worlds import sh


@pytest.fixture(scope="module")
def refunds():
    [skill] = learn([refund(n) for n in range(8)])
    return skill


def arguments(procedure, step):
    return {argument.name: argument for argument in procedure.steps[step].arguments}


def shared(skill):
    return json.dumps(skill.procedure.to_json(), ensure_ascii=False).lower()


def test_each_argument_has_its_source(refunds):
    assert arguments(refunds.procedure, 0)["receipt"].source == "user"
    assert {
        name: (one.source, one.step, one.json_path, one.ambiguous, one.value, one.is_input)
        for name, one in arguments(refunds.procedure, 1).items()
    } == {
        "order": ("result", 1, "$.id", False, None, False),
        "card": ("result", 1, "$.cards.*.ref", False, None, False),
        "item": ("result", 1, "$.items[*].sku", True, None, False),
        "shop": ("argument", 1, "$.shop", False, None, False),
        "currency": ("constant", None, "$", False, "EUR", False),
        "note": ("agent", None, "$", False, None, True),
    }


def test_a_program_can_bind_a_new_run_and_notice_ambiguity(refunds):
    find, second = refund(77).steps
    found = {n: a.candidates(find.result) for n, a in arguments(refunds.procedure, 1).items()}
    assert (found["order"], found["card"]) == (["ord-7077"], [second.arguments["card"]])
    assert found["item"] == ["sku-77-a", "sku-77-b"]
    assert arguments(refunds.procedure, 1)["order"].candidates({"id": {"no": "text"}}) == []


def test_a_path_that_held_only_at_times_or_by_chance_is_not_bound():
    def one(n):
        given = {"size": f"size-{n if n % 3 else 'new'}", "force": True} | {"tip": 1.5} if n else {}
        found = {"size": f"size-{n}", "ready": True}
        return run([Step("look", result=found), Step("set", arguments=given)], task=str(n))

    found = arguments(learn([one(n) for n in range(12)])[0].procedure, 1)
    assert (found["size"].source, found["size"].is_input) == ("result", True)
    assert found["force"].source == "constant"
    assert (found["tip"].types, found["tip"].required) == (("number",), False)


@pytest.mark.parametrize(("varies", "source"), [(True, "result"), (False, "agent")])
def test_a_count_comes_from_a_result_only_if_it_follows_it_from_task_to_task(varies, source):
    def one(n):
        bags = n * varies
        look = Step("look", result={"id": f"trip-{n}00", "bags": bags})
        return run([look, Step("set", arguments={"id": f"trip-{n}00", "bags": bags})], task=str(n))

    assert arguments(learn([one(n) for n in range(8)])[0].procedure, 1)["bags"].source == source


def test_a_redacted_secret_is_no_constant_and_is_bound_only_by_its_name():
    given = {"session": "[REDACTED]", "auth": "Bearer [REDACTED]", "pin": "[REDACTED]"}
    steps = [Step("login", result={"session": "[REDACTED]"}), Step("call", arguments=given)]
    found = arguments(learn([run(steps, task=str(n)) for n in range(6)])[0].procedure, 1)
    assert {name: one.source for name, one in found.items()} == {
        "session": "result",
        "auth": "withheld",
        "pin": "withheld",
    }


def test_it_says_when_it_applies_and_what_it_does(refunds):
    assert refunds.procedure.description.startswith("Use when the task is to refund.")
    assert len(refunds.goals) == 3
    assert refunds.procedure.steps[1].effects == (Fact(key="status", value="refunded"),)


def test_a_precondition_is_what_held_in_the_runs_that_worked():
    def one(n, door, outcome):
        return run("push enter", outcome, task=str(n), values={"door": door, "room": n})

    runs = [one(n, "unlocked", "success") for n in range(6)] + [one(9, "locked", "failure")]
    assert learn(runs)[0].procedure.preconditions == (Fact(key="door", value="unlocked"),)


def test_an_error_seen_once_survives_with_its_recovery():
    broke = [Step("a"), Step("b", error="Error: token 8841 expired"), Step("login"), Step("b")]
    [skill] = learn([run(broke), *[run("a b")] * 2000, run("a b! b"), run("a b!", "failure")])
    assert [
        (error.pattern, error.runs, error.recovered, error.recovery)
        for error in skill.observed.steps[1].errors
    ] == [("it broke", 2, 1, ()), ("token … expired", 1, 1, ("login",))]
    assert f"{BASE}run/0" in skill.evidence


@pytest.mark.parametrize(
    ("steps", "after", "trigger"),
    [
        ("a b wipe c", ("a", "b"), "wipe"),
        ("a b", ("a", "b"), None),
        ("a c", ("a",), "c"),
        ("b c", (), "b"),
        ("a b c undo", ("a", "b", "c"), "undo"),
    ],
)
def test_a_deviation_that_ended_badly_survives_though_seen_once(steps, after, trigger):
    [skill] = learn([run(steps, "failure"), *[run("a b c")] * 30])
    [deviation] = skill.observed.deviations
    assert (deviation.after, deviation.trigger, deviation.failures) == (after, trigger, 1)
    assert deviation.example == f"{BASE}run/0"


def test_a_harder_task_that_starts_alike_is_no_deviation():
    easy = [run("login read", goal="read the news")] * 9
    hard = [run("login pay", "failure" if n % 5 else "success", "pay a bill") for n in range(10)]
    assert learn(easy + hard)[0].observed.deviations == ()


def test_what_is_shared_holds_no_value_of_a_run(refunds):
    text = shared(refunds)
    assert not [x for x in [*NAMES, "urn:", "ord-", "4417", "sku-", "tok-"] if x.lower() in text]


@pytest.mark.parametrize(("tasks", "goes_out"), [(4, False), (5, True)])
def test_a_word_key_or_constant_goes_out_only_from_five_distinct_tasks(tasks, goes_out):
    def one(n):
        return jammed(refund(n, task=f"task-{n % tasks}"), "till is jammed")

    [skill] = learn([one(n) for n in range(20)])
    for word in ("eur", "jammed", "cards"):
        assert (word in shared(skill)) == goes_out, word
        assert word in json.dumps(skill.observed.to_json()).lower()
    # From four tasks, what a step sets is not even learned.
    assert ("status" in shared(skill)) == goes_out
    assert arguments(skill.procedure, 1)["card"].is_input != goes_out


def test_runs_without_a_task_count_by_their_goal():
    steps = [Step("a", arguments={"mode": "gentle"}), Step("b")]
    assert "gentle" not in shared(learn([run(steps, goal="wash it")] * 9)[0])
    assert "gentle" in shared(learn([run(steps, goal=f"wash {n}") for n in range(5)])[0])


@pytest.mark.parametrize("goal", ["Zelda needs box {}", "send box {} to Zelda", "zelda: box {}"])
def test_one_customer_with_many_tasks_is_not_named(goal):
    def one(n):
        found = {"zelda": {"box": f"box-{n}"}, "owner": "Zelda", "pin": 482913, "city": "Hyrule"}
        given = {"where": f"box-{n}", "account": "zelda_h", "bearer": "sk-99812abc"}
        steps = [
            Step("find", arguments={"user": "zelda"}, result=found, cue="Zelda here"),
            Step("send", error="Zelda has no address in Hyrule"),
            Step("send", arguments=given),
        ]
        return run(steps, goal=goal.format(n))

    [skill] = learn([one(n) for n in range(9)])
    assert not [word for word in ("zelda", "482913", "99812") if word in shared(skill)]
    assert skill.procedure.steps[1].errors[0].pattern == "… has no address in …"


def test_a_published_procedure_reads_back_the_same(refunds):
    iri = "https://example.org/skills/refund"
    published = parse_ntriples(ntriples(procedure_triples(iri, refunds.procedure)))
    [skill] = read_skills(published, imported=True)
    assert (skill.procedure, skill.origin, skill.approval) == (refunds.procedure, iri, None)
    assert BASE not in ntriples(published)


def test_a_skill_with_only_the_required_terms_or_a_broken_part_is_read(refunds):
    triples = procedure_triples("urn:x:skill", refunds.procedure)
    required = (RDF.type, AKU.skillStep, AKU.position, AKU.stepTrigger, AKU.support)
    bare = [triple for triple in triples if triple[1] in required]
    broken = [triple for triple in triples if triple[1] != AKU.argumentName]
    for given in (bare, broken):
        [skill] = read_skills(given, imported=True)
        assert (skill.triggers, skill.support) == (("find_order", "refund"), 8)


def test_a_learned_skill_from_an_export_still_holds_back_what_its_ledger_did():
    triples = derive([jammed(refund(n, task=str(n % 2)), "till is jammed") for n in range(8)])
    [skill] = read_skills(triples, imported=True)
    assert "jammed" in ntriples(triples)
    assert "jammed" not in json.dumps(skill.observed.to_json()) + shared(skill)


def test_one_customers_state_stays_in_however_many_tasks_they_have():
    profile = {"town": "zanzibar", "pay": "visa_priya", "status": "found"}
    steps = [
        Step("find", arguments={"place": "zanzibar"}),
        Step("charge", arguments={"with": "visa_priya"}, result=profile),
    ]
    [skill] = learn([run(steps, goal="I am in zanzibar", task=f"t{n}") for n in range(9)])
    effects = {fact.key: fact.value for fact in skill.procedure.steps[1].effects}
    assert effects == {"status": "found"}


def test_only_a_word_that_sets_the_skill_apart_on_other_tasks_is_given():
    def one(n):
        asked = ["my parcel is broken", "my parcel is late"][n % 2]
        return run(
            ["find", ["refund", "resend"][n % 2]],
            goal=f"{asked}, really" + " sad" * (n < 3),
            task=str(n),
        )

    found = {skill.triggers[-1]: skill.procedure for skill in learn(list(map(one, range(30))))}
    assert (found["refund"].goal_words, found["resend"].goal_words) == (("broken",), ("late",))
    assert (found["refund"].goal_matches, found["refund"].goal_runs) == (15, 15)
    assert "the word 'broken'" in found["refund"].description


def test_a_value_that_only_some_calls_set_is_not_told_as_the_effect():
    def one(n):
        found = Step("find", result={"insured": "no"})
        done = Step("cancel", result={"insured": ["no", "yes"][n % 2], "status": "void"})
        return run([found, done], task=str(n))

    [skill] = learn(list(map(one, range(20))))
    assert skill.observed.steps[-1].effects == (Fact(key="status", value="void"),)


def test_a_constant_that_is_held_back_is_not_called_the_users():
    steps = [Step("find"), Step("send", arguments={"account": "acct-99812"})]
    [skill] = learn([run(steps, task=str(n)) for n in range(6)])
    assert arguments(skill.procedure, 1)["account"].is_input
    assert "always the same, and not shown here (6 of 6 calls)" in skill_markdown(skill)
    assert "99812" not in shared(skill)


def test_a_step_that_runs_were_refused_for_skipping_is_required():
    save = Step("save", arguments={"name": "a"})
    refused = Step("save", arguments={"name": "a"}, error="not read yet")
    [skill] = learn([run([refused, "look", save])] * 7 + [run([save])] * 3)
    assert skill.triggers == ("look", "save")
    assert "Call `look` (7 runs met an error for skipping it)" in skill_markdown(skill)


def test_a_shell_skill_shows_its_commands_with_a_blank_for_what_varies():
    def one(n):
        script = f"git add src/zelda{n}.ts && git commit -m 'Mend {n}' --author=zelda"
        return run([Step("Edit"), sh("bun run test && bun run lint"), sh("ls"), sh(script)])

    [skill] = learn(list(map(one, range(6))))
    assert [step.command for step in skill.procedure.steps] == [
        *("bun run test", "bun run lint", "git add …", "git commit -m … --author=…")
    ]
    assert skill.name == "git commit: bun run test, bun run lint, git add, git commit"
    assert f"# {skill.name}\n" in skill_markdown(skill)
    assert "zelda" not in shared(skill)


def test_a_command_that_overrides_a_safeguard_is_not_shown_as_the_way():
    [skill] = learn([run([sh("pytest"), sh("git commit --no-verify -m x")])] * 6)
    assert "no-verify" not in shared(skill)


def test_a_word_that_the_agent_capitalises_in_headings_is_no_name():
    def one(n):
        said = "Pay with your Gift Card, Zelda? The gift card is on file."
        error = "Zelda's gift card balance is not enough"
        return run(["find", Step("pay", error=error, said=said), "pay"], task=str(n))

    [skill] = learn(list(map(one, range(6))))
    assert skill.procedure.steps[1].errors[0].pattern.endswith("gift card balance is not enough")
    assert "zelda" not in shared(skill)


def test_a_tool_that_creates_what_others_use_has_a_skill_of_its_own():
    def one(n):
        made = Step("create_issue", arguments={"title": f"Bug {n}"}, result={"id": f"BUG-{n}00"})
        steps = [made, Step("get_issue", arguments={"id": f"BUG-{n}00"})]
        return run(steps, task=str(n))

    assert [each.procedure.steps[-1].action for each in learn([*map(one, range(6))])] == [
        "create_issue"
    ]


def test_a_word_is_not_given_where_most_tasks_take_the_skill_anyway():
    def one(n):
        goal = "implement it" if n < 160 else "explain it"
        return run(["find", "save"] if n < 160 and n % 4 else ["find"], goal=goal, task=str(n))

    [skill] = (each for each in learn(list(map(one, range(200)))) if each.triggers[-1] == "save")
    assert skill.procedure.goal_words == ()


def test_a_command_that_fails_at_times_with_no_fix_has_no_error():
    steps = [sh("pytest", error="2 failed\nFAILED a::b"), sh("pytest"), sh("git commit -m x")]
    [skill] = learn([run(steps, task=str(n)) for n in range(6)])
    assert [(s.action, s.errors) for s in skill.procedure.steps] == [
        ("pytest", ()),
        ("git commit", ()),
    ]
