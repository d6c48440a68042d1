from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph import InvalidDataError, Message, Step
from aiobr_graph.model.runs import words_of
from aiobr_graph.rdf.trajectories import messages_of, turns_of

TALK = (
    Message("agent", "Morning or afternoon?"),
    Message("user", "Afternoon.\n\nLate, 🙏"),
    Message("agent", "Booking it."),
)


@given(
    st.lists(st.builds(Message, st.sampled_from(["user", "agent"]), st.text("a\n退", min_size=1)))
)
def test_messages_come_back_from_the_joined_words_and_their_turns(messages):
    words = {role: words_of(messages, role) for role in ("user", "agent")}
    assert messages_of(turns_of(messages, words), words) == tuple(messages)


def test_turns_that_no_longer_fit_the_words_lose_none_of_them():
    found = messages_of("agent:2 user:9", {"user": "yes", "agent": "Go?"})
    assert found == (Message("user", "yes"), Message("agent", "Go?"))


def test_cue_and_said_follow_from_messages_whose_text_is_stored_once(ledger):
    assert Step("book", messages=[Message("assistant", "Hello")]).said == "Hello"
    with ledger.run() as run:
        written = run.step("book", messages=TALK)
        run.step("mail", cue="Mail it", said="Will do")
        run.finish(closing_messages=TALK[1:])
    stored = ledger.replay(run)
    first, second = stored.steps
    assert first.messages == written.messages == TALK
    assert (first.cue, first.said) == (TALK[1].text, "Morning or afternoon?\n\nBooking it.")
    assert second.messages == (Message("user", "Mail it"), Message("agent", "Will do"))
    assert (stored.closing_messages, stored.answer) == (TALK[1:], "Booking it.")
    assert ledger.export().count("Morning or afternoon") == 1
    assert replace(first, cue=None).cue is None


def test_secret_in_a_message_is_redacted_and_the_order_kept(ledger):
    talk = (TALK[0], Message("user", "use password=hunter2hunter2"), TALK[2])
    (step,) = [ledger.run().step("book", messages=talk)]
    stored = ledger.replay(ledger.runs()[0]).steps[0]
    assert stored.messages == step.messages
    assert [message.role for message in stored.messages] == ["agent", "user", "agent"]
    assert "hunter2" not in ledger.export()


@pytest.mark.parametrize("message", [Message("system", "Be brief"), ("user", "Hello")])
def test_what_is_no_message_of_the_user_or_the_agent_is_refused(ledger, message):
    with pytest.raises(InvalidDataError, match="Message"):
        ledger.run().step("book", messages=[message])
