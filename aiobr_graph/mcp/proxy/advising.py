"""The option that adds a Guard or a fix to a tool's reply, and lets approved Guards refuse."""

import logging
from contextlib import suppress

from aiobr_graph.advice.adviser import SoFar
from aiobr_graph.advice.in_process import InProcessAdvice
from aiobr_graph.mcp.jsonrpc import Message, member, stated_revision, step_fields
from aiobr_graph.mcp.proxy.calls import Call, Calls
from aiobr_graph.mcp.recorder import Recorder
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.runs import Step

log = logging.getLogger(__name__)


class Adviser:
    def __init__(self, calls: Calls, recorder: Recorder) -> None:
        self._calls, self._recorder = calls, recorder
        self._advice = InProcessAdvice(lambda: recorder.ledger().adviser, log, recorder.scope)

    def refusal(self, request: Message, call: Call) -> Message | None:
        """The reply in the server's place, if the call is not to reach it."""
        step = Step(call.trigger, arguments=call.arguments)
        call.warning = self._advice.before(call.run, step, lambda: self._so_far(call.run))
        if not call.warning.refuses:
            return None
        self._calls.withdraw(request, call.warning.text)
        result: Message = {"content": [_block(call.warning.text)], "isError": True}
        result |= {"resultType": "complete"} if stated_revision(request) else {}
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}

    def addition(self, call: Call, reply: Message) -> str:
        step = Step(call.trigger, arguments=call.arguments, error=step_fields(reply).get("error"))
        return self._advice.after(call.run, step, call.warning)

    def _so_far(self, run: str) -> SoFar | None:
        if not self._recorder.settle(2):
            return None
        with suppress(NotFoundError):
            ledger = self._recorder.ledger()
            stored = ledger.replay(ledger.reach(self._recorder.scope()).run_named(run))
            return stored.goal, stored.steps, None
        return None, (), None


def with_addition(reply: Message, text: str) -> Message:
    """A copy, since the reply itself may be waiting to be stored."""
    if error := member(reply, "error"):
        return reply | {"error": error | {"message": f"{error.get('message')}\n\n{text}"}}
    result = member(reply, "result")
    blocks = result["content"] if isinstance(result.get("content"), list) else []
    return reply | {"result": result | {"content": [*blocks, _block(text)]}}


def _block(text: str) -> Message:
    return {"type": "text", "text": text}
