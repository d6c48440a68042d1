"""What cut a run off, from the words and exceptions that harnesses record."""

import re
from typing import Any

from aiobr_graph.importers.fields import name_of

# The first pattern that a name holds decides. Names are compared in lower case, without signs.
_BY_NAME = (
    # The verifier runs after the agent has ended.
    (None, r"verifier|rewardfile|addtestsdir|forfeit"),
    ("crash", r"setuptimeout|starttimeout|infrastructure"),
    ("quota", r"quota|ratelimit|usagelimit|throttled|billing|blockinglimit|fivehourline"),
    ("timeout", r"timeout|timeexceeded|executiontime"),
    (
        "limit",
        r"limit|exceeded|^(error)?max|toomany|toolong|exhausted|repeatedformat"
        r"|exit(cost|context|format)",
    ),
    ("cancelled", r"cancel|interrupt|aborted"),
    ("crash", r"error|exception|failed|exit(api|env)|earlyexit"),
)
# How an agent's program says, as it dies, that the provider or the context stopped it.
_BY_MESSAGE = (
    (
        "quota",
        r"(hit|reached|exceeded) your [\w -]{0,20}(limit|quota)|usage limits?\b|quota exceeded"
        r"|insufficient_quota|credit balance is too low|no credits remaining|rate_?limit_?error"
        r"|rate.limit (reached|exceeded)|429 too many requests|resource_exhausted",
    ),
    (
        "limit",
        r"prompt is too long|context.(window|length).exceeded|maximum context length"
        r"|ran out of room in the model's context|error_max_turns|reached max turns",
    ),
)
_MESSAGE_END = 4_000


def ending_of(name: Any, message: Any = None) -> str | None:
    """The value of `aku:endedBy` for an exit status or an exception. None for a normal end."""
    word = re.sub(r"[\W_]", "", (name_of(name) or "").lower())
    ending = next((ending for ending, pattern in _BY_NAME if re.search(pattern, word)), None)
    if ending == "crash" and isinstance(message, str):
        # Harbor quotes the command, with the task in it, before what the agent printed.
        printed = message.rpartition("\nstdout:")[2][-_MESSAGE_END:].lower()
        return next((cause for cause, text in _BY_MESSAGE if re.search(text, printed)), ending)
    return ending
