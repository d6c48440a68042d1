"""Record a CrewAI crew. Its model is scripted, so it runs offline.

pip install '.[crewai]'    # in a clone
python examples/crewai_agent.py
"""

import json
import os
import tempfile

# CrewAI reads these as it is imported.
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
)

from crewai import Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from aiobr_graph import Ledger
from aiobr_graph.adapters.crewai import Recorder

CALLS = [
    ("get_order", {"order": 17}),
    ("refund", {"order": 17}),
    ("recall", {"query": "refund"}),
    ("refund", {"order": 17, "reason": "broken"}),
]
refunded = set()


class ScriptedModel(BaseLLM):
    def supports_function_calling(self):
        return True

    def call(self, messages, *others, **options):
        results = [message for message in messages if message["role"] == "tool"]
        if len(results) == len(CALLS):
            return f"You have your money back. I was told:\n{results[2]['content']}"
        name, arguments = CALLS[len(results)]
        function = {"name": name, "arguments": json.dumps(arguments)}
        return [{"id": str(len(results)), "function": function}]


@tool
def get_order(order: int) -> str:
    """Look up an order."""
    return json.dumps({"order": order, "paid": True})


@tool
def refund(order: int, reason: str = "") -> str:
    """Refund an order."""
    if not reason:
        raise ValueError("needs a reason")
    refunded.add(order)
    return "refunded"


print("The model is scripted, and the ledger is temporary.")
with tempfile.TemporaryDirectory() as folder, Ledger.open(folder) as ledger:
    ledger.remember("Refunds need a reason", kind="rule")
    recorder = Recorder(ledger, agent="support")
    clerk = Agent(
        role="clerk",
        goal="Settle complaints",
        backstory="You work in a shop.",
        llm=ScriptedModel(model="scripted"),
        tools=[get_order, refund, *recorder.tools()],
    )
    task = Task(description="Refund order 17: it broke", expected_output="A reply", agent=clerk)

    with recorder, recorder.run(task="refund-17") as run:
        print(Crew(agents=[clerk], tasks=[task], tracing=False).kickoff())
        run.finish("success" if 17 in refunded else "failure")

    stored = ledger.replay(run.id)
    print(f"{stored.outcome}:", ", ".join(f"{s.trigger} ({s.status})" for s in stored.steps))
