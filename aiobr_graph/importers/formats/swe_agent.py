"""SWE-agent's `.traj` files: each action as the command that was run, with its observation."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.fields import (
    cost_of,
    dig,
    facts_of,
    name_of,
    objects,
    text_of,
)
from aiobr_graph.importers.formats import conversations
from aiobr_graph.importers.log_file import LogFile
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.runs import RunRecord

NAME = "swe-agent"
_TASK = re.compile(
    r"<pr_description>\n(.*?)</pr_description>"
    r"|^ISSUE:\n(.*?)(?:\n\nINSTRUCTIONS:|\n\(Open file: |\Z)",
    re.S | re.M,
)
# How its own tools refuse. It keeps no exit code.
_REFUSED = re.compile(
    r"\s*(?:Your proposed edit has introduced new syntax error|No replacement was performed"
    r"|Your edit was not applied|The path \S+ (?:does not exist|is not an absolute)|Invalid `"
    r"|File \S+ not found|Directory \S+ not found|No file open|Usage: |EXECUTION TIMED OUT"
    r"|The command '.*?' was cancelled because it took more than)",
    re.S,
)


def recognise(record: Record) -> str | None:
    """`swe-agent`, if this is a trajectory."""
    steps = objects(record.get("trajectory"))[:1]
    # Other agents and games have actions and observations too.
    own = steps and {"action", "observation", "response"} <= steps[0].keys()
    return NAME if own and (record.get("history") or record.get("environment")) else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each trajectory, whose file is named for its task."""
    for record in log.records():
        config, facts = embedded_json(record.get("replay_config")), facts_of(record.value)
        model = name_of(dig(config, "agent", "model", "name"))
        transcript = Transcript(NAME, model)
        transcript.set_model(model)
        statement = dig(config, "problem_statement")
        transcript.user(text_of(dig(statement, "text")) or _task(record.get("history")))
        for step in record.field("trajectory").objects():
            _add(step, transcript)
        stats = dig(record.value, "info", "model_stats")
        usage = {
            "input_tokens": dig(stats, "tokens_sent"),
            "output_tokens": dig(stats, "tokens_received"),
        }
        transcript.add_total(tokens_in(usage))
        facts["cost"] = facts["cost"] or cost_of(dig(stats, "instance_cost"))
        name, traj, _ = PurePath(record.file).name.partition(".traj")
        facts["task"] = facts["task"] or name_of(dig(statement, "id")) or (name if traj else None)
        yield conversations.run_with_former_chat_id(record, transcript, facts, NAME, log)


def _task(history: Any) -> str:
    """The first request that is no demonstration, without the instructions around it."""
    asked = (m for m in objects(history) if m.get("role") == "user" and not m.get("is_demo"))
    prompt = text_of(next(asked, {}).get("content"))
    found = _TASK.search(prompt)
    return (found[1] or found[2] or prompt).strip() if found else prompt


def _add(step: Record, transcript: Transcript) -> None:
    transcript.set_project(dig(embedded_json(step.get("state")), "working_dir"))
    transcript.agent(text_of(step.get("thought")).strip())
    if command := text_of(step.get("action")).strip():
        output = text_of(step.get("observation"))
        transcript.call(None, "bash", {"command": command})
        transcript.result(None, output, status="error" if _REFUSED.match(output) else None)
