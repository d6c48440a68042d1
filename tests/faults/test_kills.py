"""A process is killed, or gets Ctrl-C, just after each statement or call that changes a file."""

import shutil
import signal

import pytest

from aiobr_graph import Ledger
from tests.faults.children import in_child, needs_fork, spread, watched
from tests.ledgers import chat, column, files_holding, record, write_json

pytestmark = needs_fork

WORD = "zqxjkvw"
TRIGGERS = "SELECT ?name { ?run aku:step/aku:trigger ?name } ORDER BY ?name"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    with Ledger.open(folder / "ledger") as ledger:
        ledger.remember("Port is 80", key="port")
        ledger.run(WORD, id="secret").step("look", said=f"{WORD} " * 40_000, result=WORD * 9000)
        for _ in range(3):
            record(ledger, "look", "ship")
        ledger.evolve()
        ledger.recall("port")
        for _ in range(3):
            record(ledger, "find", "pay", "mail")
        ledger.run("Long", id="open").step("wait", said="and " * 70_000)
    logs = [chat(f"Goal {n}", ("a", {}, "x" * 20_000), ("b", {}, "ok")) for n in range(3)]
    write_json(folder / "log.json", logs)
    return folder


def write(ledger, folder):
    ledger.run(id="open").step("more", result="y" * 20_000)


def supersede(ledger, folder):
    ledger.remember("Port is 443", key="port")


def import_log(ledger, folder):
    ledger.import_files(folder / "log.json")


def checkpoint(ledger, folder):
    ledger.query("ASK {}")


def erase(ledger, folder):
    ledger.erase("secret")


def redact(ledger, folder):
    ledger.config(redact_patterns=[r"zqx\w{4}"])
    ledger.redact()


def evolve(ledger, folder):
    ledger.evolve()


def attempt(action, folder, stage=None):
    with Ledger.open(folder / "ledger") as ledger, watched(stage) as stages:
        action(ledger, folder)
    return list(stages)


def recorded(ledger):
    """What was recorded, by the journal and by the views, which must agree."""
    assert ledger.verify().problems == ()
    world = ledger.world()
    triggers = column(ledger, TRIGGERS)
    assert len(triggers) == world.transitions
    ports = [memory.content for memory in ledger.recall("port", kind="environment")]
    return world.world_version, world.trajectories, triggers, ports


def derived(ledger):
    world = ledger.world()
    return [(s.triggers, s.id) for s in ledger.skills()], world.skills, world.lessons


def fresh(template, tmp_path):
    shutil.rmtree(tmp_path / "work", ignore_errors=True)
    return shutil.copytree(template, tmp_path / "work")


@pytest.mark.parametrize(
    "action", [write, supersede, import_log, checkpoint, erase, redact, evolve]
)
def test_a_kill_at_any_stage_leaves_all_or_nothing(template, tmp_path, action):
    with Ledger.open(fresh(template, tmp_path) / "ledger") as ledger:
        before = recorded(ledger)
    folder = fresh(template, tmp_path)
    stages = in_child(attempt, action, folder)
    with Ledger.open(folder / "ledger") as ledger:
        after = recorded(ledger)
        ledger.compress()
        skills = derived(ledger)
    outcomes = []
    for stage in spread(stages, 8):
        assert in_child(attempt, action, fresh(template, tmp_path), stage) == -signal.SIGKILL, stage
        with Ledger.open(folder / "ledger") as ledger:
            erased = not ledger.runs(search=WORD)
            assert erased != bool(files_holding(folder, WORD)), stage
            outcomes.append(recorded(ledger))
            assert outcomes[-1] in (before, after), stage
            if outcomes[-1] != after or action is import_log:
                action(ledger, folder)
                assert recorded(ledger) == after, stage
            if action in (erase, redact, evolve):
                ledger.compress()
                assert derived(ledger) == skills, stage
        assert list(folder.glob("ledger/view/**/copy-*")) == [], stage
    assert (outcomes[0], outcomes[-1]) == (before, after)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def interrupt_everywhere(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with Ledger.open(folder) as ledger, Ledger.open(folder) as other:
        run = ledger.run("g")

        def step_and_query(name):
            run.step(name, result={"last": name, "text": name * 20_000})
            ledger.query("ASK {}")

        step_and_query("first")
        with watched() as stages:
            step_and_query("second")
        for number, stage in enumerate(stages):
            with pytest.raises(KeyboardInterrupt), watched(stage, ctrl_c):
                step_and_query(f"cut{number}")
            other.remember(f"The write lock is free {number}")
            step = run.step(f"after{number}", result={"last": number})
            steps = ledger.replay(run).steps
            assert (step.position, step.state) == (len(steps), steps[-1].state)
            assert step.delta["last"][0] == steps[-2].state["last"]
            assert column(ledger, TRIGGERS) == sorted(step.trigger for step in steps)
        assert ledger.verify()
        return list(stages), [step.trigger for step in ledger.replay(run).steps]


def test_after_ctrl_c_at_any_stage_of_a_write_the_same_run_goes_on(tmp_path):
    stages, triggers = in_child(interrupt_everywhere, tmp_path)
    commit = next(n for n, stage in enumerate(stages) if stage.startswith("COMMIT"))
    assert [name for name in triggers if name.startswith("cut")] == [
        f"cut{number}" for number in range(commit, len(stages))
    ]
