"""Recording LangChain and LangGraph agents, by a callback handler."""

import asyncio
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any
from uuid import UUID

from aiobr_graph.adapters.advising import AdvisedCall, is_advice
from aiobr_graph.adapters.error_isolation import logs_errors, needs_extra, snapshot
from aiobr_graph.adapters.live_run import Call, Ending, LiveRun, ending_of, joined, new_group
from aiobr_graph.adapters.recording import Invocation, Recording, RunContext

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        HumanMessage,
        ToolCall,
        ToolMessage,
        convert_to_messages,
    )
    from langchain_core.outputs import LLMResult
    from langchain_core.runnables import ensure_config
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.callbacks import GraphCallbackHandler, GraphInterruptEvent
    from langgraph.errors import GraphBubbleUp, ParentCommand
    from langgraph.types import Command

__all__ = ["Recorder"]

# LangChain reports no end for a call that is cancelled at certain points.
_MOST_SPANS = 50_000
_REQUEST_KEYS = ("input", "question", "query", "goal", "task")


@dataclass
class _Agent:
    """An outermost runnable, or one that a tool started, with all that runs within it."""

    invocation: Invocation
    thread: str | None = None
    resumed: bool = False
    paused: bool = False
    has_nodes: bool = False
    expected: dict[str, Call] = field(default_factory=dict)

    @property
    def run(self) -> LiveRun:
        return self.invocation.run


@dataclass(frozen=True)
class _Span:
    """A runnable between its start and its end."""

    agent: _Agent
    is_root: bool
    is_tool: bool = False
    call: Call | None = None
    call_id: str | None = None
    model: str | None = None


class Recorder(Recording, GraphCallbackHandler):
    """A callback handler: pass it as `config={"callbacks": [recorder]}`. It may be shared."""

    def _set_up(self) -> None:
        self._lock = threading.RLock()
        self._spans: dict[UUID | None, _Span] = {}

    def tools(self) -> list[BaseTool]:
        """`recall` and `suggest`, as LangChain tools."""
        return [StructuredTool.from_function(function) for function in self._advice()]

    def middleware(self) -> AgentMiddleware:
        """Adds a broken Guard or a known fix to a tool's message; an approved Guard refuses."""
        return _AdviceMiddleware(self)

    def _context_in_framework(self) -> RunContext | None:
        span = self._span_here()
        return RunContext(span.agent.run, busy=True) if span else None

    def _span_here(self) -> _Span | None:
        # The tools of one recorder may serve an agent that another one records.
        callbacks = ensure_config().get("callbacks")
        for handler in getattr(callbacks, "handlers", ()):
            if isinstance(handler, Recorder) and handler._ledger is self._ledger:
                span = handler._spans.get(getattr(callbacks, "parent_run_id", None))
                if span:
                    return span
        return None

    def _agent_under(self, parent_id: UUID | None) -> tuple[_Agent, bool]:
        """The agent that a new runnable belongs to, and whether the runnable is its root."""
        parent = self._spans.get(parent_id)
        if parent and not parent.is_tool:
            return parent.agent, False
        context = self._innermost(RunContext(parent.agent.run, busy=True) if parent else None)
        return _Agent(self._invoke(context)), True

    def _open(self, run_id: UUID, span: _Span) -> None:
        with self._lock:
            self._spans[run_id] = span
            if len(self._spans) > _MOST_SPANS:
                del self._spans[next(iter(self._spans))]

    def _take(self, run_id: UUID) -> _Span | None:
        with self._lock:
            return self._spans.pop(run_id, None)

    def _close(self, span: _Span | None, error: BaseException | None = None) -> None:
        if span is None or not span.is_root:
            return
        agent, run = span.agent, span.agent.run
        _forget_expected(agent)
        if run.parent and agent.invocation.owns and not run.begun:
            # A chain that called no tool is a part of its tool's work, and no agent.
            run.hand_tokens_to(run.parent)
        elif agent.invocation.end(_ending(agent, error), error):
            run.wait_and_judge()

    @logs_errors
    def on_chain_start(
        self,
        serialized: dict[str, Any],
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        agent, is_root = self._agent_under(parent_run_id)
        self._open(run_id, _Span(agent, is_root))
        metadata = metadata or {}
        if is_root:
            if metadata.get("thread_id") is not None and agent.run.parent is None:
                agent.thread = f"thread:{metadata['thread_id']}"
            agent.resumed = inputs is None or isinstance(inputs, Command)
            agent.run.cue(_request_in(inputs))
        elif any(tag.startswith("graph:step:") for tag in kwargs.get("tags") or ()):
            self._on_node_start(agent, inputs, metadata)
        elif not (agent.has_nodes or agent.run.facts.get("goal")):
            # A chain that is streamed starts without its input, which its first link then gets.
            agent.run.cue(_request_in(inputs))

    def _on_node_start(self, agent: _Agent, state: Any, metadata: dict[str, Any]) -> None:
        with self._lock:
            if agent.has_nodes:
                return
            agent.has_nodes = True
            if agent.thread:
                # A thread with no checkpoint starts at step 1, even if its id was used before.
                if agent.resumed or metadata.get("langgraph_step", 0) > 1:
                    agent.run.follow(agent.thread, even_if_judged=agent.resumed)
                agent.run.describe(tags=[agent.thread])
            agent.run.describe(agent=metadata.get("lc_agent_name"))
            agent.run.begin()
            if agent.resumed:
                self._expect(agent, _unanswered_calls(state))

    @logs_errors
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        span = self._take(run_id)
        if span and span.agent.expected and not span.is_root:
            # An unknown tool, or a call that a person refused, is answered without being run.
            for message in _tool_messages(outputs):
                if call := span.agent.expected.pop(message.tool_call_id, None):
                    result, error = _result_and_error(message, message.tool_call_id)
                    span.agent.run.complete(call, result, error=error)
        self._close(span)

    @logs_errors
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._close(self._take(run_id), error)

    @logs_errors
    def on_interrupt(self, event: GraphInterruptEvent) -> None:
        if span := self._spans.get(event.run_id):
            span.agent.paused = True

    @logs_errors
    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **kwargs: Any
    ) -> None:
        self._on_model_start(messages[0], **kwargs)

    @logs_errors
    def on_llm_start(self, serialized: dict[str, Any], prompts: list[str], **kwargs: Any) -> None:
        self._on_model_start(prompts[0], **kwargs)

    def _on_model_start(self, prompt: Any, *, run_id: UUID, **kwargs: Any) -> None:
        agent, is_root = self._agent_under(kwargs.get("parent_run_id"))
        model = (kwargs.get("metadata") or {}).get("ls_model_name")
        self._open(run_id, _Span(agent, is_root, model=model))
        if is_root or not (agent.resumed or agent.run.facts.get("goal")):
            agent.run.cue(_request_in(prompt))
        agent.run.describe(model=model)

    @logs_errors
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if span := self._take(run_id):
            reply = _reply_in(response)
            model = span.model or reply.response_metadata.get("model_name")
            span.agent.run.count(_usage_in(response), model)
            span.agent.run.said(str(reply.text))
            if span.agent.has_nodes:
                self._expect(span.agent, reply.tool_calls)
        self._close(span)

    @logs_errors
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._close(self._take(run_id), error)

    def _expect(self, agent: _Agent, calls: Sequence[ToolCall]) -> None:
        calls = [call for call in calls if not is_advice(self._ledger, call["name"])]
        group = new_group() if len(calls) > 1 else None
        _forget_expected(agent)
        for call in calls:
            if call["id"] and call["id"] not in agent.expected:
                agent.expected[call["id"]] = agent.run.expect(call["name"], call["args"], group)

    @logs_errors
    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        inputs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        name, call_id = serialized.get("name") or kwargs["name"], kwargs.get("tool_call_id")
        parent = self._spans.get(parent_run_id)
        if parent and (parent.is_tool or is_advice(self._ledger, name)):
            self._open(run_id, _Span(parent.agent, is_root=False, is_tool=True))
        elif not is_advice(self._ledger, name):
            agent, is_root = self._agent_under(parent_run_id)
            call = agent.expected.pop(call_id or "", None) or agent.run.expect(name, None)
            # A person or a middleware may have edited the call.
            call.trigger, call.arguments = name, input_str if inputs is None else snapshot(inputs)
            self._open(run_id, _Span(agent, is_root, True, agent.run.start(call), call_id))

    @logs_errors
    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        span = self._take(run_id)
        if span and span.call:
            result, error = _result_and_error(output, span.call_id)
            span.agent.run.complete(span.call, result, error=error)
        self._close(span)

    @logs_errors
    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        span = self._take(run_id)
        if span and span.call:
            if isinstance(error, ParentCommand):
                span.agent.run.complete(span.call)
            elif isinstance(error, GraphBubbleUp):
                # The tool runs again from its start when the graph is resumed.
                span.agent.run.forget(span.call)
            else:
                span.agent.run.complete(span.call, error=error)
        self._close(span, error)


class _AdviceMiddleware(AgentMiddleware):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        asked = request.tool_call
        advised, recorded = self._check(asked)
        return _refusal(asked, advised) or _with_advice(handler(request), advised, recorded)

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        advised, recorded = await asyncio.to_thread(self._check, request.tool_call)
        if refusal := _refusal(request.tool_call, advised):
            return refusal
        return await asyncio.to_thread(_with_advice, await handler(request), advised, recorded)

    def _check(self, asked: ToolCall) -> tuple[AdvisedCall, Call | None]:
        span, run = self._recorder._span_here(), self._recorder._current_run()
        recorded = span.agent.expected.get(asked["id"] or "") if span else None
        return self._recorder._advise(run, asked["name"], asked["args"]), recorded


def _refusal(asked: ToolCall, advised: AdvisedCall) -> ToolMessage | None:
    if not advised.refusal:
        return None
    return ToolMessage(
        advised.refusal, tool_call_id=asked["id"], name=asked["name"], status="error"
    )


def _with_advice(reply: Any, advised: AdvisedCall, recorded: Call | None) -> Any:
    if not isinstance(reply, ToolMessage):
        return reply
    # An exception is recorded as it was raised, and not as it is then worded for the model.
    error = recorded and recorded.error
    if not (text := advised.addition(error or _result_and_error(reply, reply.tool_call_id)[1])):
        return reply
    old = reply.content
    new = old + text if isinstance(old, str) else [*old, {"type": "text", "text": text}]
    return reply.model_copy(update={"content": new})


def _forget_expected(agent: _Agent) -> None:
    """Give up the places of calls that were asked for and never made."""
    unmade = (agent.expected.pop(key, None) for key in list(agent.expected))
    agent.run.forget(*filter(None, unmade))


def _ending(agent: _Agent, error: BaseException | None) -> Ending:
    if isinstance(error, ParentCommand):
        return "finished"
    if isinstance(error, GraphBubbleUp) or (agent.paused and error is None):
        return "paused"
    return ending_of(error)


def _messages_in(value: Any) -> list[BaseMessage]:
    """The messages of a state, an update or a list."""
    if isinstance(value, Command):
        value = value.update
    if isinstance(value, Mapping) and "content" not in value:
        value = value.get("messages")
    value = getattr(value, "messages", value)
    if value is None:
        return []
    try:
        return convert_to_messages(value if isinstance(value, list) else [value])
    except (ValueError, TypeError, NotImplementedError):
        return []


def _request_in(inputs: Any) -> str | None:
    """What the user has said since the agent's last turn."""
    if messages := _messages_in(inputs):
        latest = takewhile(lambda m: not isinstance(m, AIMessage | ToolMessage), messages[::-1])
        return joined(*[str(m.text) for m in latest if isinstance(m, HumanMessage)][::-1])
    if isinstance(inputs, Command):
        return inputs.resume if isinstance(inputs.resume, str) else None
    fields = inputs if isinstance(inputs, Mapping) else getattr(inputs, "__dict__", {})
    texts = {key: text for key, text in fields.items() if isinstance(text, str) and text}
    keys = [key for key in _REQUEST_KEYS if key in texts] or (texts if len(texts) == 1 else ())
    return next((texts[key] for key in keys), None)


def _unanswered_calls(state: Any) -> list[ToolCall]:
    """The calls that a paused graph has yet to make."""
    last = _messages_in(state)[-1:]
    return last[0].tool_calls if last and isinstance(last[0], AIMessage) else []


def _tool_messages(output: Any) -> Iterator[ToolMessage]:
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, list):
        for item in output:
            yield from _tool_messages(item)
    elif isinstance(output, Command):
        yield from _tool_messages(output.update)
    elif isinstance(output, Mapping):
        yield from _tool_messages(output.get("messages"))


def _result_and_error(output: Any, call_id: str | None) -> tuple[Any, str | None]:
    """What a tool gave the model. A failure that was handled comes as a message too."""
    replies = [message for message in _tool_messages(output) if message.tool_call_id == call_id]
    if not replies:
        return (None if isinstance(output, Command) else output), None
    reply = replies[-1]
    if reply.status == "error":
        return None, str(reply.text) or "the tool failed"
    blocks = reply.content if isinstance(reply.content, list) else []
    only_text = blocks and all(isinstance(b, dict) and b.get("type") == "text" for b in blocks)
    return (str(reply.text) if only_text else reply.content), None


def _reply_in(response: LLMResult) -> AIMessage:
    generation = response.generations[0][0]
    message = getattr(generation, "message", None)
    return message if isinstance(message, AIMessage) else AIMessage(generation.text)


def _usage_in(response: LLMResult) -> Any:
    reply = _reply_in(response)
    if not reply.usage_metadata:
        return (response.llm_output or {}).get("token_usage")
    details: Mapping[str, Any] = reply.usage_metadata.get("input_token_details") or {}

    def count(*endings: str) -> int:
        return sum(tokens or 0 for name, tokens in details.items() if name.endswith(endings))

    # OpenAI's names begin with the service tier, and Anthropic's writes come by their lifetime.
    return reply.usage_metadata | {
        "cache_read": count("cache_read"),
        "cache_write_tokens": count("cache_creation")
        or count("5m_input_tokens", "1h_input_tokens"),
        "ephemeral_1h_input_tokens": count("1h_input_tokens"),
        "service_tier": reply.response_metadata.get("service_tier"),
    }
