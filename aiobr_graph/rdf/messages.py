"""The order of what was said, kept beside the user's joined words and the agent's.

`aku:turns` gives each message's role and length, so that no text is stored twice.
"""

import re
from collections.abc import Sequence

from aiobr_graph.model.runs import BETWEEN_MESSAGES, Message, words_of

_TURN = re.compile(r"(user|agent):([0-9]{1,10})")

# The joined words by role, in the order that is taken where none is recorded.
Words = dict[str, object]


def turns_of(messages: Sequence[Message], words: Words) -> str | None:
    """The value of `aku:turns`, unless the words alone say as much or these are not their parts."""
    if tuple(messages) == messages_of(None, words) or not _are_parts(messages, words):
        return None
    return " ".join(f"{message.role}:{len(message.text)}" for message in messages)


def messages_of(turns: object, words: Words) -> tuple[Message, ...]:
    """The messages in order. Words that have since been changed are one message for each role."""
    texts = {role: text if isinstance(text, str) else "" for role, text in words.items()}
    starts, messages = dict.fromkeys(texts, 0), []
    for role, length in _TURN.findall(turns if isinstance(turns, str) else ""):
        end = starts[role] + int(length)
        messages.append(Message(role, texts[role][starts[role] : end]))
        starts[role] = end + len(BETWEEN_MESSAGES)
    if messages and _are_parts(messages, words):
        return tuple(messages)
    return tuple(Message(role, text) for role, text in texts.items() if text)


def _are_parts(messages: Sequence[Message], words: Words) -> bool:
    return all(words_of(messages, role) == (text or None) for role, text in words.items())
