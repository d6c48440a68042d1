import json
import subprocess
import sys


def test_recording_a_step_loads_no_rule_and_no_large_library(tmp_path):
    program = (
        "import sys; from aiobr_graph import Ledger\n"
        "with Ledger.open(sys.argv[1]) as ledger: ledger.run().step('look')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()
    large = {"numpy", "scipy", "networkx", "rdflib", "pyld", "pyshacl", "aiobr_graph.rules"}
    assert large & set(loaded) == set()


def test_the_package_leaves_the_import_system_of_its_program_alone(tmp_path):
    program = (
        "import builtins, sys; own = builtins.__import__\n"
        "def watch(event, arguments):\n"
        "    assert event != 'import' or builtins.__import__ is own\n"
        "sys.addaudithook(watch)\n"
        "from aiobr_graph import Ledger\n"
        "with Ledger.open(sys.argv[1]) as ledger: ledger.run().step('look'); ledger.report()"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == 0


def test_a_hook_notes_a_log_for_the_learner_without_loading_the_ledger(tmp_path):
    payload = {"hook_event_name": "Stop", "session_id": "s", "transcript_path": "s.jsonl"}
    command = [sys.executable, "-X", "importtime", "-m", "aiobr_graph.hooks", "codex", "--ledger"]
    done = subprocess.run(
        [*command, tmp_path], input=json.dumps(payload), capture_output=True, text=True
    )
    assert "aiobr_graph.learner" in done.stderr and "aiobr_graph.ledger" not in done.stderr
