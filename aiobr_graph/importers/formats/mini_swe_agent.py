"""mini-swe-agent's trajectories: shell commands in the replies, their output in the next turns."""

import re
from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record, embedded_json
from aiobr_graph.importers.fields import (
    cost_of,
    dig,
    exit_code_of,
    facts_of,
    first,
    name_of,
    objects,
    text_of,
    time_of,
)
from aiobr_graph.importers.formats import conversations
from aiobr_graph.importers.formats.chat_messages import role_of
from aiobr_graph.importers.log_file import LogFile
from aiobr_graph.importers.tokens import tokens_in
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.text.refusals import Refusal

NAME = "mini-swe-agent"
_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n(.*?)\n```", re.S)
_OBSERVATION = re.compile(
    r"(?:<exception>.*?</exception>\s*)?<returncode>(-?\d{1,9})</returncode>", re.S
)
_OUTPUT = re.compile(r"\s*<output>\n?(.*)</output>\s*\Z", re.S)
_LONG_OUTPUT = re.compile(
    r"<warning>.*?</warning>|</?(?:output_head|output_tail|elided_chars)>\n?", re.S
)
_TASK = re.compile(r"\{\{-?\s*task\s*-?\}\}")
_STOCK_PROMPT = re.compile(
    r"<pr_description>\nConsider the following PR description:\n(.*?)</pr_description>"
    r"|Please solve this issue: (.*?)\n\nYou can execute bash commands",
    re.S,
)
_TIMED_OUT = "The last command <command>"
_BAD_FORMAT = "Please always provide"


def recognise(record: Record) -> str | None:
    """`mini-swe-agent`, if this is a trajectory. The first versions saved only the messages."""
    marked = (name_of(record.get("trajectory_format")) or "").startswith(NAME)
    if marked or dig(record.value, "info", "mini_version"):
        return NAME
    unmarked = dig(record.value, "info", "exit_status") and record.get("messages")
    turns = (each for each in objects(unmarked or record.value)[:9] if each.get("role") == "user")
    return NAME if any(_OBSERVATION.match(text_of(each.get("content"))) for each in turns) else None


def read(log: LogFile) -> Iterator[RunRecord]:
    """A run for each trajectory."""
    for record in log.records():
        info, facts = record.get("info"), facts_of(record.value)
        facts["cost"] = cost_of(dig(info, "model_stats", "instance_cost")) or facts["cost"]
        model = name_of(dig(info, "config", "model", "model_name"))
        transcript = Transcript(NAME, facts["task"], model)
        transcript.set_model(model)
        transcript.set_project(dig(info, "config", "environment", "cwd"))
        listed = record if isinstance(record.value, list) else record.field("messages")
        messages = [message.value for message in listed.objects()]
        for message, following in zip(messages, [*messages[1:], None], strict=False):
            _add(message, following, dig(info, "config", "agent", "instance_template"), transcript)
        log.report_verdicts(record.value, record)
        log.report_left_out(transcript, record)
        yield conversations.run_with_former_chat_id(record, transcript, facts, NAME, log)


def _add(message: dict[str, Any], following: Any, template: Any, transcript: Transcript) -> None:
    role, extra = role_of(message), message.get("extra")
    text = text_of(first(message, "content", "output"))
    interruption = name_of(dig(extra, "interrupt_type")) or ""
    response = dig(extra, "response") or message
    transcript.set_time(time_of(dig(extra, "timestamp") or dig(response, "created")))
    transcript.set_model(dig(response, "model"))
    transcript.add_usage(tokens_in(dig(response, "usage")))
    # The interactive agent answers alike a command that the user stopped, and one that submits.
    if dig(extra, "exit_status") == "Submitted" or "NewTask" in interruption:
        transcript.revise_dropped(status="ok", result=None, cancelled_by=None)
    elif interruption.startswith("User"):
        transcript.revise_dropped(cancelled_by="user")
    if role == "assistant" or message.get("object") == "response":
        _add_reply(message, following, transcript)
    elif role == "system":
        transcript.context(text)
    elif interruption == "FormatError" or (transcript.goal and text.startswith(_BAD_FORMAT)):
        transcript.left_out["Replies whose command the agent's harness would not run"] += 1
    elif (
        transcript.is_waiting and interruption.startswith("User") and "NewTask" not in interruption
    ):
        transcript.result(None, text, status="cancelled", refusal=Refusal("user"))
    elif transcript.is_waiting and (role != "exit" or dig(extra, "exit_status") == "Submitted"):
        _add_output(first(message, "tool_call_id", "call_id"), text, extra, transcript)
    elif role == "user":
        transcript.user(text if transcript.goal else _task_in(text, template))
    elif role != "exit":
        transcript.unknown_role(role)


def _add_reply(message: dict[str, Any], following: Any, transcript: Transcript) -> None:
    items = [item.get("content") for item in objects(message.get("output")) if item.get("role")]
    text, actions = text_of(items or message.get("content")), dig(message, "extra", "actions")
    if actions is None:
        commands = _COMMAND.findall(text)
        ran = len(commands) == 1 and not text_of(dig(following, "content")).startswith(_BAD_FORMAT)
        actions = [{"command": commands[0].strip()}] if ran else []
    transcript.new_turn()
    transcript.agent((_COMMAND.sub("", text) if actions else text).strip())
    for action in objects(actions):
        transcript.call(action.get("tool_call_id"), "bash", {"command": action.get("command")})


def _add_output(call_id: Any, text: str, extra: Any, transcript: Transcript) -> None:
    code, output = dig(extra, "returncode"), text
    if found := _OBSERVATION.match(text):
        code, rest = int(found[1]), text[found.end() :]
        whole = _OUTPUT.match(rest)
        output = whole[1] if whole else _LONG_OUTPUT.sub("", rest).lstrip()
    elif isinstance(shown := embedded_json(text), dict) and "returncode" in shown:
        pieces = (shown.get(key) for key in ("output", "output_head", "output_tail"))
        code, output = shown["returncode"], text_of(list(pieces))
    if cause := name_of(dig(extra, "exception_info")):
        transcript.result(call_id, f"{output}\n{cause}".lstrip(), status="error")
    elif (code := exit_code_of(code)) is not None:
        transcript.exited(call_id, output, code)
    else:
        transcript.result(call_id, text, status="error" if text.startswith(_TIMED_OUT) else None)


def _task_in(prompt: str, template: Any) -> str:
    """The task, without the instructions that the agent's template puts around every one."""
    before, *after = _TASK.split(template if isinstance(template, str) else "", maxsplit=1)
    if after and prompt.startswith(before):
        task, following = prompt[len(before) :], after[0].partition("{")[0].rstrip()
        return (task.rpartition(following)[0] if following.strip() else task).strip() or prompt
    stock = _STOCK_PROMPT.search(prompt)
    return (stock[1] or stock[2] or prompt).strip() if stock else prompt
