"""What the solver of one of Inspect's samples said and did, apart from what its scorers did.

The events are read, since the sample's own messages are only the conversation as it was left.
"""

from collections.abc import Iterator
from typing import Any

from aiobr_graph.files.json_records import Record
from aiobr_graph.importers.fields import (
    cost_of,
    count_of,
    dig,
    exit_code_of,
    name_of,
    objects,
    text_of,
    time_of,
)
from aiobr_graph.importers.tokens import from_prompt
from aiobr_graph.importers.transcript import Transcript, trigger_of
from aiobr_graph.model.usage import Usage
from aiobr_graph.text.refusals import Refusal

Event = dict[str, Any]

_ATTACHMENT = "attachment://"
_NOT_THE_SOLVER = ("scorer", "scorers", "init", "scanner", "scanners")
_SOLVER_ORIGINS = (None, "agent", "tool", "helper", "compaction", "sampling")
# These tools drop the exit code, which only the sandbox's own event has.
_COMMANDS = ("bash", "python")
_STOPPED_BY = {"approval": "policy", "cancelled": "harness"}
_DEEPEST_AGENT = 50


class Solver:
    """Reads a sample into `main`, and `subagents` with paths such as `/2/1`.

    It has `finished` if scoring began before any error.
    """

    def __init__(self, sample: Record, model: Any) -> None:
        self._sample, self._attachments = sample, sample.get("attachments")
        self._pool = objects(dig(sample.value, "events_data", "messages"))
        self._refused_by_a_person: set[str | None] = set()
        self._heard: set[tuple[int, Any]] = set()
        self.finished = False
        self.subagents: list[tuple[str, Transcript]] = []
        self.main = main = Transcript()
        main.set_model(model)
        messages = [each.value for each in sample.field("messages").objects()]
        self._replies = {self._words(m) for m in messages if m.get("role") == "assistant"} - {""}
        events = self._grouped_by_tool([each.value for each in sample.field("events").objects()])
        self._add_events(events, main, "")
        main.set_time(None)
        has_events = not main.is_empty
        for place, message in enumerate(messages):
            if message.get("role") == "tool" or not has_events:
                self._add_message(message, place, main)
        if not sample.get("events"):
            main.add_total(_usage(dig(sample.value, "model_usage", str(model))))

    def resolved(self, value: Any) -> Any:
        """The value with each long text in place of its reference."""
        if isinstance(value, list):
            return [self.resolved(each) for each in value]
        if isinstance(value, dict):
            return {key: self.resolved(each) for key, each in value.items()}
        if isinstance(value, str) and value.startswith(_ATTACHMENT):
            return dig(self._attachments, value.removeprefix(_ATTACHMENT)) or value
        return value

    def _words(self, message: Any) -> str:
        return text_of(self.resolved(dig(message, "content")))

    def _grouped_by_tool(self, events: list[Event]) -> list[Event]:
        """The solver's events, with those in a tool's span as its `events`, as early logs have."""
        top: list[Event] = []
        spans: dict[str | None, list[Event]] = {None: top}
        tools: dict[str | None, tuple[list[Event], list[Event]]] = {}
        failed = False
        for event in events:
            kind, category = event.get("event"), event.get("type")
            within = name_of(event.get("parent_id" if kind == "span_begin" else "span_id"))
            outer = spans.get(within, top)
            failed = failed or kind == "error"
            if "scorers" in (category, event.get("name")) or (kind, category) == ("step", "scorer"):
                self.finished = not failed
            if kind == "span_begin":
                inner = [] if category in (*_NOT_THE_SOLVER, "tool") else outer
                spans[name_of(event.get("id")) or ""] = inner
                if category == "tool":
                    tools[name_of(event.get("name"))] = outer, inner
            elif kind == "step" and category == "scorer":
                spans[None] = [] if event.get("action") == "begin" else top
            elif kind == "tool" and name_of(event.get("function")) in tools:
                outer, inner = tools.pop(name_of(event["function"]))
                event = event | {"events": inner}
            elif kind == "approval" and event.get("approver") == "human":
                self._refused_by_a_person.add(name_of(dig(event, "call", "id")))
            if event.get("origin") in _SOLVER_ORIGINS and event.get("role") != "grader":
                outer.append(event)
        return top

    def _add_events(self, events: list[Event], transcript: Transcript, path: str) -> None:
        if path.count("/") > _DEEPEST_AGENT:
            raise self._sample.error(f"has agents within more than {_DEEPEST_AGENT} others")
        for event in _with_subtasks(events):
            if event.get("event") == "model":
                self._add_model_call(event, transcript)
            elif event.get("event") == "tool":
                self._add_tool_call(event, transcript, path)

    def _add_model_call(self, event: Event, transcript: Transcript) -> None:
        reply = dig(next(iter(objects(dig(event, "output", "choices"))), None), "message")
        # A critic, a summary or an unmarked grader is asked aside, and may be shown the target.
        is_turn = event.get("origin") in (None, "agent", "tool") and bool(
            event.get("tools") or dig(reply, "tool_calls") or self._words(reply) in self._replies
        )
        transcript.set_time(time_of(event.get("timestamp")))
        for place, message in self._since_last_reply(event) if is_turn else ():
            self._add_message(message, place, transcript)
        transcript.set_time(time_of(event.get("completed") or event.get("timestamp")))
        _count(event, transcript)
        if is_turn and isinstance(reply, dict) and not event.get("error"):
            self._add_reply(reply, event.get("agent_tool_call_ids"), transcript)

    def _since_last_reply(self, event: Event) -> list[tuple[int, Any]]:
        """The request's last messages, with their places. Newer logs keep each once, in a pool."""
        messages, ranges = objects(event.get("input")), event.get("input_refs")
        for pair in ranges if isinstance(ranges, list) else ():
            if isinstance(pair, list) and len(pair) == 2:
                messages += self._pool[count_of(pair[0]) : count_of(pair[1])]
        start = len(messages)
        while start and messages[start - 1].get("role") != "assistant":
            start -= 1
        return list(enumerate(messages[start:], start))

    def _add_message(self, message: Any, place: int, transcript: Transcript) -> None:
        role = message.get("role")
        if role == "assistant":
            self._add_reply(message, None, transcript)
        elif role == "tool":
            call = message.get("tool_call_id")
            self._add_result(call, message.get("content"), message.get("error"), transcript)
        elif role == "user" and not (
            message.get("tool_call_id") or dig(message, "metadata", "summary")
        ):
            # A request that is made again, or after compaction, repeats what the user said.
            marks = [name_of(message.get("id")), (place, self._words(message))]
            keys = {(id(transcript), mark) for mark in marks if mark}
            if self._heard.isdisjoint(keys):
                transcript.user(self._words(message))
            self._heard |= keys

    def _add_reply(self, reply: Any, new_ids: Any, transcript: Transcript) -> None:
        reply = self.resolved(reply)
        transcript.new_turn()
        transcript.agent(text_of(reply.get("content")))
        for use in objects(reply.get("content")):
            if use.get("type") == "tool_use":
                server = use.get("context") if use.get("tool_type") == "mcp_call" else None
                tool = trigger_of(use.get("name") or use.get("tool_type"), server)
                transcript.call(use.get("id"), tool, use.get("arguments"))
                status = "error" if use.get("error") else "ok"
                transcript.result(
                    use.get("id"), use.get("error") or use.get("result"), status=status
                )
        ids = iter(new_ids if isinstance(new_ids, list) else ())
        for call in objects(reply.get("tool_calls")):
            tool = trigger_of(call.get("function"))
            transcript.call(next(ids, call.get("id")), tool, call.get("arguments"))

    def _add_tool_call(self, event: Event, transcript: Transcript, path: str) -> None:
        call, inner = event.get("id"), list(_with_subtasks(objects(event.get("events"))))
        if not transcript.awaits(call):
            transcript.set_time(time_of(event.get("timestamp")))
            arguments = self.resolved(event.get("arguments"))
            transcript.call(call, trigger_of(event.get("function")), arguments)
        if any(each.get("type") == "agent" or each.get("tools") for each in inner):
            own, subagent = f"{path}/{len(self.subagents) + 1}", Transcript()
            self.subagents.append((own, subagent))
            self._add_events(inner, subagent, own)
        else:
            for each in inner:
                _count(each, transcript)
        codes = [exit_code_of(each.get("result")) for each in inner if each.get("action") == "exec"]
        code = codes[-1] if codes and event.get("function") in _COMMANDS else None
        transcript.set_time(time_of(event.get("completed")))
        if code is not None and not event.get("error"):
            transcript.exited(call, text_of(self.resolved(event.get("result"))), code)
        elif event.get("failed") and not event.get("error"):
            transcript.result(call, dig(self._sample.value, "error", "message"), status="error")
        elif not event.get("pending"):
            self._add_result(call, event.get("result"), event.get("error"), transcript)

    def _add_result(self, call: Any, output: Any, error: Any, transcript: Transcript) -> None:
        if not transcript.awaits(call):
            return
        by = _STOPPED_BY.get(text_of(dig(error, "type")))
        if by == "policy" and name_of(call) in self._refused_by_a_person:
            by = "user"
        output = self.resolved((dig(error, "message") or error) if error else output)
        parts = [output] if dig(output, "type") else output
        refusal = Refusal(by) if by else None
        transcript.result(call, parts, status="error" if error else None, refusal=refusal)


def _with_subtasks(events: list[Event]) -> Iterator[Event]:
    for event in events:
        if event.get("event") == "subtask":
            yield from _with_subtasks(objects(event.get("events")))
        else:
            yield event


def _count(event: Event, transcript: Transcript) -> None:
    """Count a model's call, unless Inspect's own cache answered it."""
    usage = dig(event, "output", "usage")
    if usage and event.get("cache") != "read":
        transcript.set_model(event.get("model"))
        transcript.add_usage(_usage(usage), cost_of(dig(usage, "total_cost")))


def _usage(usage: Any) -> Usage:
    kinds = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write", "output_tokens")
    prompt, read, written, output, thoughts, total = (
        count_of(dig(usage, key)) or 0 for key in (*kinds, "reasoning_tokens", "total_tokens")
    )
    # For some providers, earlier versions counted the cached tokens in the input as well.
    beyond = total - prompt - output
    if beyond == read + written or beyond not in (0, thoughts):
        prompt += read + written
    return from_prompt(prompt, max(output, total - prompt), read, written)
