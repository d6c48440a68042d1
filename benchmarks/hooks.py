"""What a hook costs an agent, as a ratio to `python -c "import pyoxigraph, click"`.

python benchmarks/hooks.py [--runs 2000] [--steps 50] [--rounds 15] [--keep FOLDER]

The ledger has simulated coding runs. Each hook is the installed command, in a new process, in a
session that already has `--steps` steps. Cases take turns, and each figure is a median.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

from made_up_runs import WORDS

from aiobr_graph import Ledger

NO_PARENT = "Exit code 1\nmkdir: cannot create directory 'out/a': No such file or directory"
NO_OPTION = "Exit code 2\ntar: invalid option -- 'C'"
NO_FILE = "Exit code 1\nrm: cannot remove 'a/b.tmp': No such file or directory"
LISTING = "\n".join(f"src/{word}_{n}.py" for n, word in enumerate(WORDS[:100]))


def steps_of(number):
    """Each is a command, and its output or its error."""
    chance = random.Random(number)
    word = chance.choice(WORDS)
    steps = [("git status", "clean"), ("ls src", f"{word}_1.py {word}_2.tmp")]
    steps += [(f"rm src/{word}_9.tmp", NO_FILE)] * (chance.random() < 0.2)
    steps += [(f"rm src/{word}_2.tmp", ""), (f"grep -n {word} src/{word}_1.py", f"3:{word}")]
    steps += [(f"mkdir {word}/out", NO_PARENT)] * (chance.random() < 0.2)
    steps += [(f"mkdir -p {word}/out", ""), ("mkdir tmp", ""), ("pytest -q", "3 passed")]
    steps += [(f"tar -C {word} -cf a.tar .", NO_OPTION)] * (chance.random() < 0.2)
    return [*steps, (f"cd {word} && tar -cf a.tar .", ""), ("git commit -am Pack", "")]


def teach(runs):
    with Ledger.open(".aiobr") as ledger:
        for number in range(ledger.world().trajectories, runs):
            with ledger.run(f"Pack release {number}", task=str(number)) as run:
                for command, output in steps_of(number):
                    end = "error" if output.startswith("Exit code") else "result"
                    run.step("Bash", arguments={"command": command}, **{end: output})
        ledger.report()
        return len(ledger.guards())


def payload(event, command, **more):
    call = {"tool_name": "Bash", "tool_input": {"command": command}, **more}
    return {"hook_event_name": event, "cwd": str(Path.cwd()), **call}


def timed(command, given):
    """Wall time, CPU time and the reply."""
    start = time.perf_counter()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, shell=True, **pipes) as process:
        process.stdin.write(json.dumps(given).encode() if given else b"")
        process.stdin.close()
        reply, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, reply


def main(runs, steps, rounds):
    guards = teach(runs)
    install = [sys.executable, "-m", "aiobr_graph", "hooks", "install", "--agent", "claude-code"]
    subprocess.run(install, check=True, capture_output=True)
    settings = json.loads(Path(".claude/settings.json").read_text())
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    worked = payload("PostToolUse", "git ls-files", tool_response={"stdout": LISTING})
    # The call, the target, and whether the hook has something to say.
    cases = {
        "before, no Guard can apply": (payload("PreToolUse", "git diff"), 2, False),
        "before, a Guard warns": (payload("PreToolUse", "tar -C a -cf b.tar ."), 4, True),
        "before, a Guard on the run is not broken": (
            payload("PreToolUse", f"rm {LISTING.split()[0]}"),
            4,
            False,
        ),
        "before, such a Guard warns": (payload("PreToolUse", "rm a/b_1.c"), 4, True),
        "after a success": (worked, 2, False),
        "after a failure with a fix": (
            payload("PostToolUseFailure", "mkdir out/a", error=NO_PARENT),
            2,
            True,
        ),
    }
    session = {"session_id": os.urandom(4).hex()}
    for _ in range(steps):
        timed(hook, worked | session)
    times = {name: [] for name in ("baseline", *cases)}
    for _ in range(rounds):
        # After compacting, a session is told everything again.
        timed(hook, session | {"hook_event_name": "SessionStart", "source": "compact"})
        times["baseline"].append(timed(f'"{sys.executable}" -c "import pyoxigraph, click"', None))
        for name, (given, _, speaks) in cases.items():
            times[name].append(timed(hook, given | session))
            assert bool(times[name][-1][2]) == speaks, name
    medians = {n: [statistics.median(t[i] for t in ts) for i in (0, 1)] for n, ts in times.items()}
    wall, cpu = medians.pop("baseline")
    print(
        f"{runs:,} runs, {guards} Guards. Baseline: {wall * 1000:.0f} ms, CPU {cpu * 1000:.0f} ms"
    )
    print(f"{'':40} {'wall':>5} {'CPU':>5} {'target':>6}")
    for name, (own_wall, own_cpu) in medians.items():
        print(f"{name:40} {own_wall / wall:5.2f} {own_cpu / cpu:5.2f} {cases[name][1]:6}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--keep", type=Path, help="Keep the ledger here, for the next time.")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (asked.keep or Path(scratch)).mkdir(exist_ok=True)
        with chdir(asked.keep or scratch):
            main(asked.runs, asked.steps, asked.rounds)
