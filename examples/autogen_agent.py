"""Record an AutoGen agent. Its model is scripted, so it runs offline.

pip install '.[autogen]'    # in a clone
python examples/autogen_agent.py
"""

import asyncio
import json
import os
import tempfile

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import ToolCallExecutionEvent
from autogen_core import FunctionCall
from autogen_core.models import ChatCompletionClient, CreateResult, RequestUsage

from aiobr_graph import Ledger
from aiobr_graph.adapters.autogen import Recorder

os.environ["OTEL_SDK_DISABLED"] = "true"

CALLS = [
    ("get_order", {"order": 17}),
    ("refund", {"order": 17}),
    ("recall", {"query": "refund"}),
    ("refund", {"order": 17, "reason": "broken"}),
]


class ScriptedModel(ChatCompletionClient):
    create_stream = close = capabilities = None
    actual_usage = total_usage = count_tokens = remaining_tokens = None

    @property
    def model_info(self):
        return {"function_calling": True, "vision": False, "family": "unknown"}

    async def create(self, messages, **options):
        turn = sum(message.type == "AssistantMessage" for message in messages)
        reply = "You have your money back."
        if turn < len(CALLS):
            name, arguments = CALLS[turn]
            reply = [FunctionCall(str(turn), json.dumps(arguments), name)]
        usage = RequestUsage(0, 0)
        return CreateResult(finish_reason="stop", content=reply, usage=usage, cached=False)


def get_order(order: int) -> str:
    """Look up an order."""
    return json.dumps({"order": order, "paid": True})


def refund(order: int, reason: str = "") -> str:
    """Refund an order."""
    if not reason:
        raise ValueError("needs a reason")
    return "refunded"


async def main(ledger):
    ledger.remember("Refunds need a reason", kind="rule")
    recorder = Recorder(ledger)
    tools = [get_order, refund, *recorder.tools()]
    agent = AssistantAgent("support", ScriptedModel(), tools=tools, max_tool_iterations=10)

    async with recorder.run(task="refund-17") as run:
        result = await recorder.wrap(agent).run(task="Refund order 17: it came broken")
        events = [m for m in result.messages if isinstance(m, ToolCallExecutionEvent)]
        results = {reply.name: reply.content for event in events for reply in event.content}
        run.finish("success" if results["refund"] == "refunded" else "failure")

    print(results["recall"])
    stored = ledger.replay(run.id)
    print(f"{stored.outcome}:", ", ".join(f"{s.trigger} ({s.status})" for s in stored.steps))


print("The model is scripted, and the ledger is temporary.")
with tempfile.TemporaryDirectory() as folder, Ledger.open(folder) as opened:
    asyncio.run(main(opened))
