import json

import pytest

from tests.importers.log_samples import read, user

TEMPLATE = "Solve this:\n{{task}}\n\nRules for {{system}}: be brief."
INFO = {"mini_version": "1.15", "config": {"agent": {"instance_template": TEMPLATE}}}
PROMPT = user("Solve this:\nLeap days fail.\n\nRules for Linux: be brief.")


def reply(*commands):
    blocks = "".join(f"\n\n```bash\n{command}\n```" for command in commands)
    return {"role": "assistant", "content": f"THOUGHT: look.{blocks}"}


def told(run):
    return [(s.arguments["command"], s.status, s.result or s.error) for s in run.steps]


def test_commands_in_the_text_are_steps_and_the_goal_is_the_task_alone():
    messages = [
        PROMPT,
        reply("ls", "pwd"),
        user("Please always provide EXACTLY ONE action"),
        reply("pytest"),
        user("<returncode>1</returncode>\n<output>\n1 failed\n</output>"),
        reply("cat log"),
        user("<returncode>0</returncode>\n<output>\nError: old\n</output>"),
        reply("sleep 99"),
        user("The last command <command>sleep 99</command> timed out"),
    ]
    notices = []
    (run,) = read([{"info": INFO, "messages": messages, "instance_id": "a-1"}], notices=notices)
    assert told(run) == [
        ("pytest", "error", "Exit code 1\n1 failed"),
        ("cat log", "ok", "Error: old\n"),
        ("sleep 99", "error", messages[-1]["content"]),
    ]
    assert (run.goal, run.task, run.steps[1].said) == ("Leap days fail.", "a-1", "THOUGHT: look.")
    assert [step.cue for step in run.steps] == [run.goal, None, None]
    assert notices == ["Replies whose command the agent's harness would not run: 1 (log:1)"]
    assert told(read([messages])[0]) == told(run)


@pytest.mark.parametrize(
    ("asking", "answering"),
    [
        ({"role": "assistant", "content": None}, lambda id: {"role": "tool", "tool_call_id": id}),
        ({"object": "response", "output": []}, lambda id: {"call_id": id}),
    ],
)
def test_calls_of_the_second_version_have_their_results_and_the_submission(asking, answering):
    def ask(*names):
        actions = [{"command": name, "tool_call_id": name} for name in names]
        return asking | {"extra": {"actions": actions, "response": {"usage": {"total_tokens": 5}}}}

    def answer(name, code):
        return answering(name) | {"content": json.dumps({"returncode": code, "output": name})}

    end = {"role": "exit", "content": "diff", "extra": {"exit_status": "Submitted"}}
    messages = [PROMPT, ask("a", "b"), answer("b", 2), answer("a", 0), ask("submit"), end]
    (run,) = read([{"trajectory_format": "mini-swe-agent-1.1", "messages": messages}])
    assert told(run) == [
        ("a", "ok", "a"),
        ("b", "error", "Exit code 2\nb"),
        ("submit", "ok", "diff"),
    ]
    assert run.tokens == 10
