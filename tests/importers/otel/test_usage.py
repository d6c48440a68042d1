import json

import pytest

from aiobr_graph.model.usage import TOKEN_KINDS
from tests.importers.log_samples import read, span, spans

DETAILS = "langfuse.observation.usage_details"


def model(name, start, attributes, parent="r"):
    return span(name, parent, start, start + 1, {"gen_ai.operation.name": "chat", **attributes})


def tool(name, start):
    return span(name, "r", start, start + 3, {"gen_ai.tool.name": name})


def genai(**counts):
    return {f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in counts.items()}


def langfuse(**counts):
    return {DETAILS: json.dumps(counts)}


@pytest.mark.parametrize(
    "attributes",
    [
        genai(
            input_tokens=100,
            output_tokens=5,
            cache_read__input_tokens=60,
            cache_creation__input_tokens=30,
        ),
        genai(
            input_tokens=10,
            output_tokens=5,
            total_tokens=105,
            cache_read_input_tokens=60,
            cache_write_input_tokens=30,
        ),
        {
            "llm.token_count.prompt": 100,
            "llm.token_count.completion": 5,
            "llm.token_count.prompt_details.cache_read": 60,
            "llm.token_count.prompt_details.cache_write": 30,
        },
        langfuse(input=10, output=5, cache_read_input_tokens=60, cache_creation_input_tokens=30),
        langfuse(
            input=10,
            input_priority=10,
            input_priority_cache_read=60,
            input_ephemeral_5m_input_tokens=30,
            output=2,
            output_reasoning=3,
            total=105,
        ),
        langfuse(
            prompt_tokens=100,
            completion_tokens=5,
            prompt_tokens_details={"cached_tokens": 60, "cache_write_tokens": 30},
        ),
    ],
)
def test_tokens_are_kept_by_kind_in_each_convention(attributes):
    (run,) = read([model("m", 0, attributes), tool("a", 2)])
    assert [getattr(run.steps[0], kind) for kind in TOKEN_KINDS] == [10, 60, 30, 5]
    assert run.tokens == 105


def test_replys_tokens_are_on_the_first_call_that_it_asked_for():
    (run,) = read(spans())
    assert [step.input_tokens for step in run.steps] == [8, 8, None, 8]
    assert [each.steps_before for each in run.other_usage] == [3, 4]


def test_without_messages_a_call_has_the_tokens_and_the_model_of_the_last_reply_before_it():
    def used(name, tokens):
        return {"gen_ai.request.model": name} | genai(input_tokens=tokens, output_tokens=1)

    inner = model("inner", 3, used("small", 3), parent="a")
    first, second = model("m", 0, used("small", 9)), model("n", 10, used("big", 50))
    (run,) = read([first, tool("a", 2), inner, tool("b", 6), second, tool("c", 12)])
    steps = [(step.input_tokens, step.model) for step in run.steps]
    assert (run.model, run.tokens, steps) == ("big", 65, [(9, "small"), (None, None), (50, None)])


def test_agents_own_total_is_no_single_call():
    agent = {"gen_ai.operation.name": "invoke_agent"} | genai(input_tokens=900, output_tokens=9)
    (run,) = read([span("r", None, 0, 9, agent), tool("a", 2)])
    assert (run.tokens, run.steps[0].input_tokens) == (909, None)
    assert run.other_usage[0].steps_before is None
