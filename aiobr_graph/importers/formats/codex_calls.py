"""The calls of a Codex rollout, whose ends are told in outputs, in events and by later calls."""

import re
from typing import Any

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.importers.fields import dig, exit_code_of, first, name_of, output_of, text_of
from aiobr_graph.importers.formats import codex_items, openai_responses
from aiobr_graph.importers.transcript import Transcript
from aiobr_graph.text.refusals import Refusal
from aiobr_graph.text.tool_calls import shell_output

_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Script|Original token count|Total output lines)\b"
    r".*\n)+Output:\n*"
)
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?[0-9]{1,10})$", re.M)
_RUNNING = re.compile(r"^Process running with session ID ([0-9]+)$", re.M)
_FAILED = re.compile(
    r"apply_patch verification failed|failed to parse function arguments|failed in sandbox"
    r"|unsupported (?:custom tool )?call|execution error|(?:exec command|patch) rejected"
    r"|(?:exec_command|write_stdin) failed|(?:err: )?tool call (?:error|failed)"
    r"|(?:Command|Tool call) blocked by \w+ hook|command timed out after"
)
_ABORTED = re.compile(r"(?:Wall time: .*\n)?aborted(?: by user.*)?\Z")


class Calls:
    """A command that outlasts its call has no status until its exit is on record."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._ended: dict[str | None, dict[str, Any]] = {}
        self._printed: dict[str | None, str] = {}
        self._processes: dict[str | None, str | None] = {}
        self._polls: dict[str | None, str | None] = {}
        self._known: set[str | None] = set()
        self._script: str | None = None

    def add_item(self, item: dict[str, Any]) -> None:
        """Add an item of the Responses API that is no message."""
        call_id = name_of(item.get("call_id"))
        if item.get("type") in ("function_call_output", "custom_tool_call_output"):
            self._add_output(call_id, output_of(item.get("output")))
            return
        self._known.add(call_id)
        if item.get("name") == "write_stdin":
            self._polls[call_id] = name_of(dig(embedded_json(item.get("arguments")), "session_id"))
        elif item.get("name") == "exec":
            self._script = call_id
        openai_responses.add_item(item, self._transcript)

    def add_event(self, event: dict[str, Any]) -> bool:
        """Take in an event, if it tells of a call's end."""
        if not (
            event.get("type") == "item_completed" or codex_items.kind_of(event).endswith("end")
        ):
            return False
        transcript = self._transcript
        item = event["item"] if isinstance(event.get("item"), dict) else event
        call_id = name_of(first(item, "call_id", "id"))
        in_script = self._script is not None and (
            transcript.awaits(self._script) or (call_id or "").startswith("exec-")
        )
        if call_id in self._printed:
            self._end_as_told(call_id, item)
        elif call_id and transcript.awaits(call_id):
            self._ended[call_id] = item
        elif in_script and call_id not in self._known and (call := codex_items.call_in(item)):
            self._known.add(call_id)
            transcript.new_turn()
            transcript.call(call_id, *call)
            self._end_as_told(call_id, item)
        else:
            return False
        return True

    def _end_as_told(self, call_id: str | None, event: dict[str, Any]) -> None:
        self._end(call_id, *codex_items.ending_of(event), event)

    def _end(self, call_id: str | None, output: Any, status: str | None, event: Any = None) -> None:
        self._printed.pop(call_id, None)
        refusal = Refusal("user") if codex_items.was_declined(event) else None
        self._transcript.result(call_id, output, status=status, refusal=refusal)

    def _add_output(self, call_id: str | None, given: Any) -> None:
        found = _HEADER.match(given) if isinstance(given, str) else None
        header, output = (found[0], given[found.end() :]) if found else ("", given)
        event, process = self._ended.pop(call_id, None), self._polls.pop(call_id, None)
        code, running = _EXIT_CODE.search(header), _RUNNING.search(header)
        if (code or running) and process in self._processes:
            # The exit code is the command's, and not that of the call which asked after it.
            self._end(call_id, output, "ok")
            if (command := self._processes[process]) in self._printed:
                self._printed[command] += output
                if code:
                    self._end(command, *_exited(self._printed[command], int(code[1])))
        elif running:
            self._processes[running[1]] = call_id
            if event:
                self._end_as_told(call_id, event)
            elif process:
                self._end(call_id, output, "ok")
            else:
                self._printed[call_id] = output
                self._transcript.still_running(call_id, output)
        elif code:
            self._end(call_id, *_exited(output, int(code[1])))
        else:
            output, status = _unwrapped(output)
            failed = event and codex_items.ending_of(event)[1] == "error"
            failed = failed or header.startswith("Script failed")
            self._end(call_id, output, status or ("error" if failed else None), event)


def _exited(output: str, code: int) -> tuple[str, str]:
    return shell_output(output, code), "error" if code else "ok"


def _unwrapped(output: Any) -> tuple[Any, str | None]:
    """An output that has no exit code in a header, and its status if it tells one."""
    value = embedded_json(output)
    if (code := exit_code_of(dig(value, "metadata", "exit_code"))) is not None:
        return _exited(text_of(value.get("output")), code)
    if isinstance(output, dict) and isinstance(output.get("success"), bool):
        return output.get("content", output), "ok" if output["success"] else "error"
    if not isinstance(output, str):
        return output, None
    if isinstance(text := output_of(value), str):
        output = text
    if _ABORTED.match(output):
        return output, "cancelled"
    return output, "error" if _FAILED.match(output) else None
