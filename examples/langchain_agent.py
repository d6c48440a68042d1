"""Record a LangChain agent. Its model is scripted, so it runs offline.

pip install '.[langchain]'    # in a clone
python examples/langchain_agent.py
"""

import os
import tempfile

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException, tool

from aiobr_graph import Ledger
from aiobr_graph.adapters.langchain import Recorder

os.environ.update(LANGSMITH_TRACING_V2="false", LANGSMITH_TRACING="false")

CALLS = [
    ("get_order", {"order": 17}),
    ("refund", {"order": 17}),
    ("recall", {"query": "refund"}),
    ("refund", {"order": 17, "reason": "broken"}),
]


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def replies():
    for number, (name, arguments) in enumerate(CALLS):
        yield AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(number)}])
    yield "You have your money back."


@tool
def get_order(order: int) -> dict:
    """Look up an order."""
    return {"order": order, "paid": True}


@tool
def refund(order: int, reason: str = "") -> str:
    """Refund an order."""
    if not reason:
        raise ToolException("needs a reason")
    return "refunded"


refund.handle_tool_error = True

print("The model is scripted, and the ledger is temporary.")
with tempfile.TemporaryDirectory() as folder, Ledger.open(folder) as ledger:
    ledger.remember("Refunds need a reason", kind="rule")
    recorder = Recorder(ledger, agent="support")
    agent = create_agent(ScriptedModel(messages=replies()), [get_order, refund, *recorder.tools()])

    with recorder.run(task="refund-17") as run:
        request = {"messages": [("user", "Refund order 17: it came broken")]}
        messages = agent.invoke(request, {"callbacks": [recorder]})["messages"]
        results = {message.name: message.text for message in messages if message.type == "tool"}
        run.finish("success" if results["refund"] == "refunded" else "failure")

    print(results["recall"])
    stored = ledger.replay(run.id)
    print(f"{stored.outcome}:", ", ".join(f"{s.trigger} ({s.status})" for s in stored.steps))
