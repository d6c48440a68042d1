import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiobr_graph.model.runs import Step
from aiobr_graph.model.skills import Fact
from aiobr_graph.rdf.terms import ntriples
from aiobr_graph.rdf.validation.shacl import violations
from aiobr_graph.rules.compress.effects import find_effects
from aiobr_graph.skills.wording import outline, record
from aiobr_graph.text.names import mint
from tests.rules.compress.worlds import BASE, derive, learn, run
from tests.rules.worlds import graph_of, sh


def outlines(runs, **options):
    return [outline(skill.observed) for skill in learn(runs, **options)]


def shop(count, seed=0):
    """A simulated shop whose tools' names say nothing: t1 finds, t2 reads, t3 and t4 write."""
    chance = random.Random(seed)
    for number in range(count):
        task, right = number // 3, chance.random() < 0.6
        orders = [f"ORD{task}{n}77" for n in range(3)]
        order = {
            "order_id": orders[0 if right else 1],
            "status": ["open", "sent"][task % 2],
            "item": f"SKU{task}55",
        }
        steps = [
            Step("t1", arguments={"email": f"u{task}@example.org"}, result={"orders": orders}),
            Step("t2", arguments={"order_id": order["order_id"]}, result=order),
        ]
        for _ in range(chance.randrange(3)):
            idle = Step("t9", arguments={"about": str(chance.random())}, result="noted")
            steps.insert(chance.randrange(len(steps) + 1), idle)
        given, done = {"order_id": order["order_id"]}, order | {"status": "closed"}
        steps.append(Step(f"t{3 + task % 2}", arguments=given, result=done, cue="Yes, go ahead"))
        if chance.random() < 0.3:
            steps.append(Step("t9", arguments={"about": str(chance.random())}, result="noted"))
        yield run(steps, right, "Close my order", str(task))


@pytest.mark.parametrize("labelled", [True, False])
def test_effects_are_learned_without_a_telling_name(labelled):
    runs = [each if labelled else replace(each, outcome="unknown") for each in shop(60)]
    assert find_effects(graph_of(runs)).actions == {"t3", "t4"}


def test_a_skill_is_the_walk_back_from_an_effect_without_the_steps_that_supply_nothing():
    skills = sorted(learn(list(shop(60))), key=lambda skill: skill.name)
    assert [outline(skill.observed) for skill in skills] == ["t1 > t2 > t3", "t1 > t2 > t4"]
    effect = skills[0].observed.steps[-1]
    assert effect.confirmed
    assert effect.needs == (Fact(key="order_id's status", value="open"),)


def test_a_skill_is_named_for_its_effect():
    [skill] = learn([run("open_file readLines mcp://disk/close_file")] * 3)
    assert skill.id == mint(BASE, "skill", "open_file", "readLines", "mcp://disk/close_file")
    assert skill.name == "Close file: open file, read lines, close"
    assert (skill.support, len(skill.evidence)) == (3, 3)


def test_servers_are_named_only_where_two_skills_would_share_a_name():
    runs = [run("find mcp://web/post"), run("find mcp://mail/post")] * 3
    assert {skill.name for skill in learn(runs)} == {
        "Web post: find, post",
        "Mail post: find, post",
    }


def test_shell_skills_are_made_of_commands_and_share_no_iri():
    commit = [sh("pytest -q"), sh("ls"), sh("git commit -am 'x'")]
    deploy = [sh("npm run build"), sh("cd infra && terraform apply")]
    first, second = learn([run(commit)] * 4 + [run(deploy)] * 3)
    assert [step.action for step in first.observed.steps] == ["pytest", "git commit"]
    assert second.name == "terraform apply: npm run build, terraform apply"
    assert first.triggers == second.triggers == ("Bash", "Bash")
    assert first.id != second.id


def test_where_runs_have_no_effect_the_step_that_gave_the_answer_stands_in():
    def asked(n):
        steps = [
            Step("search", arguments={"words": "tides"}, result=[f"doc-{n}01"]),
            Step("fetch", arguments={"doc": f"doc-{n}01"}, result=f"High at T{n}455"),
            Step("think", arguments={"about": n}),
        ]
        return run(steps, None, answer=f"The tide is high at T{n}455")

    assert outlines([asked(n) for n in range(4)]) == ["search > fetch"]


def test_too_little_support_or_only_failures_give_no_skill():
    assert learn([]) == learn([run("")] * 5) == learn([run("a b")] * 2) == []
    assert learn([run("a b", "failure")] * 9) == learn([run("a")] * 9) == []
    assert learn([run("a b")] * 9, min_support=10) == []


def test_at_support_one_a_lone_transition_is_a_skill():
    assert sorted(outlines([run("a"), run("b c")], min_support=1)) == ["a", "b > c"]


def test_success_rate_counts_failures_and_runs_that_broke_at_the_effect():
    runs = [run("a b")] * 6 + [run("a b", "failure"), run("a b!", "failure"), run("a b", "unknown")]
    [skill] = learn([*runs, run("c", "failure"), run("d", "failure")])
    assert (skill.support, skill.success_rate, skill.base_rate) == (9, 0.75, 0.6)
    assert (skill.low, skill.high) == pytest.approx((0.3558, 0.9555), abs=1e-4)


def test_without_outcomes_skills_come_from_steps_that_worked_and_success_is_unknown():
    [skill] = learn([run("a x! b", "unknown")] * 3 + [run("c d e!", "unknown")] * 3)
    assert skill.triggers == ("a", "b")
    assert (skill.success_rate, skill.low, skill.high, skill.base_rate) == (None,) * 4
    assert "Success is unknown" in record(skill.procedure)


@pytest.mark.parametrize("with_extra", [3, 5, 7])
def test_a_step_that_some_runs_take_is_optional_and_leaves_the_iri_alone(with_extra):
    [skill] = learn([run("a b x c d")] * with_extra + [run("a b c d")] * (10 - with_extra))
    assert outline(skill.observed) == "a > b > [x] > c > d"
    assert (skill.id, skill.support) == (mint(BASE, "skill", *"abcd"), 10)
    assert {"".join(v.triggers): v.support for v in skill.observed.variants} == {
        "abxcd": with_extra,
        "abcd": 10 - with_extra,
    }


def test_an_effect_that_only_leads_to_another_is_a_step_of_that_skill():
    assert outlines([run("git_status git_add git_commit")] * 3) == [
        "git_status > git_add > git_commit"
    ]
    assert len(outlines([run("git_status git_add git_commit"), run("git_status git_add")] * 3)) == 2


def test_the_walk_back_reaches_each_way_to_begin_however_long_the_chain():
    def chain(n):
        tools = [["by_mail", "by_phone"][n % 2], "customer", "contract", "invoice", "refund"]
        return run(
            [
                Step(tool, arguments={"of": f"K{n}0{k}77"}, result=[f"K{n}0{k + 1}77"])
                for k, tool in enumerate(tools)
            ]
        )

    [skill] = learn(list(map(chain, range(10))))
    assert {s.action for s in skill.observed.steps if s.optional} == {"by_mail", "by_phone"}
    assert skill.observed.triggers == ("customer", "contract", "invoice", "refund")


def test_a_run_that_is_still_under_way_makes_no_skill_of_its_last_step():
    runs = [*[run("git_status git_add git_commit")] * 4, run("git_status git_add", None)]
    assert outlines(runs) == ["git_status > git_add > git_commit"]


def test_procedures_that_share_a_start_stay_whole():
    assert outlines([run("a b c")] * 6 + [run("a b d")] * 4) == ["a > b > c", "a > b > d"]


@pytest.mark.parametrize("failing", ["a old", "a old!"])
def test_a_procedure_that_stopped_working_loses_its_place(failing):
    since = [run(failing, "failure"), run("a new")]
    assert outlines([run("a old")] * 40 + since * 12) == ["a > new"]


def test_a_step_that_broke_in_the_middle_gives_way_to_its_successor():
    since = [run("a old!", "failure"), run("a new c d")]
    assert outlines([run("a old c d")] * 50 + since * 15) == ["a > new > c > d"]


def test_a_shortcut_that_mostly_fails_is_a_deviation_counted_over_all_runs():
    runs = [run("a b c", "failure")] * 11 + [run("a check b c")] * 14 + [run("a b c")] * 4
    [skill] = learn([*runs, run("x a a y! b", "failure")])
    [deviation] = skill.observed.deviations
    assert (deviation.after, deviation.trigger) == (("a",), "b")
    assert (deviation.failures, deviation.successes) == (12, 4)


def test_editing_files_and_keeping_notes_is_no_skill():
    steps = [*("Read", "TaskCreate", "Edit", "Write", "update_plan", "TaskUpdate"), sh("patch -p1")]
    assert learn([run(steps)] * 9) == []


def phone_support(n, outcome="success"):
    """Simulated: the user does most of the work; the agent looks up, and writes once or twice."""
    ids = {"customer_id": f"C{n}001", "line_id": f"L{n}002"}
    look = Step("get_customer", arguments={"phone": f"555-01{n}"}, result=ids)
    writes = [
        [look, Step("refuel_data", arguments=ids, result="Added", cue=["Yes", "2 GB"][n % 3 > 0])],
        [
            look,
            Step("send_payment_request", arguments=ids, result="Sent"),
            Step("resume_line", arguments=ids, result="Resumed", cue="I have paid it"),
        ],
        [Step("enable_roaming", arguments={"phone": f"555-01{n}"}, result="On")],
    ][n % 3]
    after = Step("get_status", arguments={"n": n}, cue="I restarted the phone")
    return run([*writes, *[after] * (n % 4 > 0)], outcome, task=str(n))


def test_each_write_has_its_skill_though_little_flows_into_it_and_the_user_acts_between():
    assert sorted(outlines(list(map(phone_support, range(30))))) == [
        "enable_roaming",
        "get_customer > refuel_data",
        "get_customer > send_payment_request",
        "get_customer > send_payment_request > resume_line",
    ]


def test_a_skill_outlasts_an_agent_that_fails_at_everything():
    weak = [phone_support(n, "failure") for n in range(90)]
    assert len(learn([*map(phone_support, range(30)), *weak])) == 4


def test_a_name_in_another_script_still_gives_a_sensible_slug():
    [skill] = learn([run("查询 取消")] * 3)
    assert (skill.name, skill.slug.rpartition("-")[0]) == ("取消: 查询, 取消", "skill")


def test_the_hash_seed_does_not_show():
    script = """
import hashlib
from tests.rules.compress.test_rule import *
from tests.rules.compress.worlds import refund
triples = derive([*shop(60), *map(refund, range(9))])
print(len(triples), hashlib.sha256(ntriples(triples).encode()).hexdigest())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[3],
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_many_tools_give_at_most_12_skills_and_no_run_is_read_whole():
    chance, reads = random.Random(1), []
    phrases = [f"t{n} t{n + 100} t{n + 200}" for n in range(100)]
    triples = derive([run(chance.choice(phrases)) for _ in range(2000)], reads=reads)
    assert sum(o.endswith("/Skill>") for _, _, o in triples) == 12
    assert reads == []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from([0.5, "", "*", "id_1", "a\nb"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["", "id", "*", "[*]", "a b"]), inner, max_size=2)
    ),
    max_leaves=4,
)
STEPS = st.builds(
    Step,
    st.sampled_from(["a", "b", "bash", "?", "(", "查找", 'x"\n']),
    arguments=VALUES,
    result=VALUES,
    error=st.none() | st.none() | st.text(max_size=6),
)
RUNS = st.builds(
    run, st.lists(STEPS, max_size=7), st.sampled_from(["success", "failure", "unknown"]), st.text()
)


@settings(max_examples=40)
@given(st.lists(RUNS, max_size=6), st.integers(1, 3))
def test_any_history_gives_valid_triples_that_read_back(runs, support):
    triples = derive(runs * 2, min_support=support)
    assert len(triples) == len(set(triples))
    assert violations(ntriples(triples)) == []
    for skill in learn(runs * 2, min_support=support):
        assert skill.support == len(skill.evidence) >= support
        assert skill.weight > 0
