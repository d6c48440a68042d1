"""Evaluations for the real Inspect to run with its mock model. Each input names a script."""

import anyio
from inspect_ai import Task, task
from inspect_ai.agent import as_tool, handoff, react
from inspect_ai.approval import ApprovalPolicy, auto_approver
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageTool,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.scorer import Score, accuracy, model_graded_qa, scorer
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import ToolCall, ToolError, bash, tool

LONG = "long " * 100
USAGE = ModelUsage(
    input_tokens=100,
    input_tokens_cache_read=50,
    input_tokens_cache_write=10,
    output_tokens=5,
    total_tokens=165,
)
SCRIPTS = {
    "tools": [
        [("echo", {"text": LONG}), ("echo", {"text": "refuse"})],
        [("bash", {"command": "echo no; exit 3"})],
        [("bash", {"command": "echo 'Error: only printed'"})],
        [("erase", {})],
        [("unheard_of", {})],
        [("echo", {"text": "ask a model"})],
    ],
    "endless": [[("echo", {"text": "again"})]] * 99,
    "crash": [[("echo", {"text": "crash"})]],
    "slow": [[("echo", {"text": "sleep"})]],
    "delegate": [
        [("helper", {"input": "help"})],
        [("submit", {"answer": "first"})],
        [("submit", {"answer": "second"})],
    ],
    "help": [[("echo", {"text": "helping"})], [("submit", {"answer": "helped"})]],
    "hand over": [[("transfer_to_colleague", {})], [("submit", {"answer": "over"})]],
    "colleague": [[("echo", {"text": "taking over"})], [("submit", {"answer": "taken"})]],
}


def reply(messages, tools, tool_choice, config):
    names = [m.text for m in messages if m.text in SCRIPTS]
    name = "colleague" if "You are a colleague" in messages[0].text else next(iter(names), "")
    own = [m for m in messages if m.role == "assistant" and (m.metadata or {}).get("of") == name]
    turns = SCRIPTS.get(name, [])[len(own) :]
    calls = [
        ToolCall(f"{name}-{len(own)}-{n}", function, arguments)
        for n, (function, arguments) in enumerate(turns[0] if turns else [])
    ]
    words = "GRADE: I" if "GRADE" in messages[-1].text else "Working." if calls else "Done."
    message = ChatMessageAssistant(content=words, tool_calls=calls or None, metadata={"of": name})
    output = ModelOutput.from_message(message, stop_reason="tool_calls" if calls else "stop")
    output.usage = USAGE
    return output


def model():
    return get_model("mockllm/scripted", custom_outputs=reply)


@tool
def echo():
    async def execute(text: str):
        """Say a text again.

        Args:
            text: The text.
        """
        if text == "refuse":
            raise ToolError("cannot say that")
        if text == "crash":
            raise RuntimeError("the tool broke")
        if text == "sleep":
            await anyio.sleep(60)
        if text == "ask a model":
            await get_model().generate("aside")
        return text

    return execute


@tool
def erase():
    async def execute():
        """Erase everything."""
        return "erased"

    return execute


@scorer(metrics=[accuracy()])
def given():
    async def score(state, target):
        if state.metadata["score"] == "raise":
            raise RuntimeError("the scorer broke")
        return Score(value=state.metadata["score"], answer="SECRET", explanation="SECRET")

    return score


@solver
def own_loop():
    """As an agent from outside does, it runs the calls itself and keeps its messages."""

    async def solve(state, generate):
        messages = list(state.messages)
        while (output := await get_model().generate(messages, [echo()])).message.tool_calls:
            messages.append(output.message)
            messages += [
                ChatMessageTool(content=f"ran {c.function}", tool_call_id=c.id)
                for c in output.message.tool_calls
            ]
        return state

    return solve


def samples(**scores):
    return [
        Sample(name.replace("_", " "), id=name, target="SECRET", metadata={"score": score})
        for name, score in scores.items()
    ]


@task
def plain():
    return Task(
        samples(tools="C", endless="I", crash="C", half="P", none="N", number=0.25, broken="raise"),
        solver=[use_tools(echo(), erase(), bash()), generate()],
        scorer=[given(), model_graded_qa()],
        approval=[
            ApprovalPolicy(auto_approver("reject"), "erase"),
            ApprovalPolicy(auto_approver(), "*"),
        ],
        model=model(),
        sandbox="local",
        epochs=2,
        message_limit=20,
        fail_on_error=False,
    )


@task
def timed():
    steps = [use_tools(echo()), generate()]
    return Task(samples(slow="C"), solver=steps, model=model(), time_limit=2)


@task
def agents():
    helper = react(name="helper", description="Helps.", tools=[echo()])
    other = react(
        name="colleague", description="Works.", prompt="You are a colleague", tools=[echo()]
    )
    return Task(
        samples(delegate="C", hand_over="C"),
        solver=react(tools=[as_tool(helper), handoff(other)], attempts=2),
        scorer=model_graded_qa(),
        model=model(),
        message_limit=12,
    )


@task
def outside():
    return Task(samples(help="C"), solver=own_loop(), scorer=given(), model=model())
