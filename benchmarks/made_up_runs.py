"""Seeded, simulated chat logs: about ten steps a run, from 40 procedures of 30 tools."""

import json
import random
from datetime import UTC, datetime
from uuid import UUID

VERBS = ("get", "list", "check", "update", "create", "close")
NOUNS = ("order", "invoice", "ticket", "account", "parcel")
TOOLS = [f"{verb}_{noun}" for verb in VERBS for noun in NOUNS]
WORDS = [
    a + b + c
    for a in "bdfgklmnprst"
    for b in ("a", "e", "i", "o", "u")
    for c in ("nd", "rk", "lt", "mp")
]


def _procedures():
    chance = random.Random(0)
    return [
        (chance.sample(WORDS, 4), chance.sample(TOOLS, chance.randint(7, 12))) for _ in range(40)
    ]


PROCEDURES = _procedures()


def chat_log(number):
    """The run with this number, as an OpenAI chat log with a task and a reward."""
    chance = random.Random(number)
    words, tools = chance.choice(PROCEDURES)
    key = f"K{number:07}"
    messages = [{"role": "user", "content": f"Please {' '.join(words)} for {key}"}]
    slips = 0
    for tool in tools:
        if chance.random() < 0.05:
            tool, slips = chance.choice(TOOLS), slips + 1
        if chance.random() < 0.05:
            messages += _call(len(messages), tool, key, f"Error: {key} is locked")
        result = {"id": key, "stage": tool, "amount": chance.randrange(1000)}
        messages += _call(len(messages), tool, key, json.dumps(result))
    messages.append({"role": "assistant", "content": f"I have dealt with {key}."})
    reward = float(chance.random() < 0.85 * 0.5**slips)
    return {"task_id": number // 4, "trial": number % 4, "reward": reward, "messages": messages}


def _call(number, tool, key, result):
    function = {"name": tool, "arguments": json.dumps({"id": key})}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
    ]


def write_logs(path, numbers):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(chat_log(number)) + "\n" for number in numbers)
    return path


def sentence(number):
    return " ".join(random.Random(number).sample(WORDS, 8))


def shell_step(number):
    """A command, and a listing of about 8 kB that names files of its own."""
    chance = random.Random(number)
    lines = (
        f"src/{word}/{word}_{chance.randrange(20_000)}.py: {' '.join(chance.sample(WORDS, 40))}"
        for word in chance.sample(WORDS, 36)
    )
    return f"grep -r {chance.choice(WORDS)} src", "\n".join(lines)


def session_lines(session, numbers):
    """Claude Code's records of these steps. It logs each result twice."""
    for n in numbers:
        command, output = shell_step(f"{session} {n}")
        call = f"toolu_{session}_{n:09}"
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}
        usage = {"input_tokens": 9, "cache_read_input_tokens": 20_000 + n % 80 * 2_000}
        reply = {"id": f"msg_{session}_{n:09}", "model": "claude-sonnet-4-5", "content": [use]}
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        records = [("user", {"content": sentence(n)}, {})] if n % 20 == 0 else []
        records += [
            ("assistant", reply | {"usage": usage | {"output_tokens": 90}}, {}),
            ("user", {"content": [result]}, {"toolUseResult": {"stdout": output}}),
        ]
        for k, (role, message, more) in enumerate(records):
            time = datetime.fromtimestamp(1_780_000_000 + 10 * n + k, UTC).isoformat()
            place = {"sessionId": session, "uuid": f"{session}-{n:09}-{k}", "timestamp": time}
            record = {"type": role, "cwd": "/work", "message": {"role": role} | message}
            yield json.dumps(record | place | more) + "\n"


def add_to_session(folder, number, steps):
    """Gives the session's log, which is named for its id."""
    session = str(UUID(int=random.Random(number).getrandbits(128)))
    with (folder / f"{session}.jsonl").open("a", encoding="utf-8") as log:
        log.writelines(session_lines(session, steps))
    return folder / f"{session}.jsonl"
