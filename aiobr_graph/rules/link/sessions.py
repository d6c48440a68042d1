"""What tells a person's session with a coding agent, and what they asked for in it."""

import re
from collections.abc import Iterator

from aiobr_graph.model.runs import Trajectory
from aiobr_graph.rdf.terms import AKU, Term, text

_LONGEST_REQUEST = 200
_MOST_REQUESTS = 200
_JOINT = re.compile(r",? (?:and then|and|then|&|\+) |, ", re.IGNORECASE)
_DOUBT = re.compile(r"n.t\b|\b(?:not?|never|did|if)\b|^[/$<]", re.IGNORECASE)
_COURTESY = re.compile(
    r"^(?:(?:ok(?:ay)?|yes|yeah|yep|great|good|cool|nice|thanks|now|please|pls|then|and|so"
    r"|let'?s|(?:can|could|would) you)\b[ ,.!]*)+"
    r"|(?: (?:it|this|that|(?:the|these) changes))?(?:[ ,]+(?:please|pls|thanks|now))?$"
)
# A message of these words alone only lets the agent go on.
_ASSENT = frozenset(
    """a again agreed ahead all approved b both c carry continue correct do does done fine for from
    go going good got hello hey hi image it its keep left lgtm looks makes me n next no nope off
    ok okay on one option perfect plan proceed resume retry right sense sounds start stop sure test
    thank thanks that the this to try wait we where with works y yes you yup""".split()  # noqa: SIM905
)


def session_facts(run: Trajectory) -> Iterator[tuple[Term, Term]]:
    """A session has a folder and a request, and is no task of a benchmark."""
    is_graded = run.task or run.reward is not None or (run.agent or "").endswith("swe-agent")
    if is_graded or not (run.project and run.goal):
        return
    if run.parent_run and not run.forked:
        yield AKU.session, f"<{run.parent_run}>"
        return
    yield AKU.session, f"<{run.id}>"
    # A session without a call is as likely a script's as a person's.
    if not run.steps:
        return
    messages = (*(m for step in run.steps for m in step.messages), *run.closing_messages)
    typed = (message.text for message in messages if message.role == "user")
    requests = (_request(part) for each in typed for part in _parts(each))
    for request in list(dict.fromkeys(filter(None, requests)))[:_MOST_REQUESTS]:
        yield AKU.request, text(request)


def _parts(message: str) -> list[str]:
    """Each of a few short orders in a row, as in "commit and push". Otherwise the message."""
    parts = _JOINT.split(message.strip()) if len(message) <= _LONGEST_REQUEST else []
    are_short = parts and all(len(part.split()) <= 3 for part in parts)
    return parts if are_short and not _DOUBT.search(message) else [message]


def _request(message: str) -> str | None:
    """A short message, in the form that its like have. A slash command is written down already."""
    if len(message) > _LONGEST_REQUEST or message.lstrip().startswith(("/", "$", "<")):
        return None
    plain = _COURTESY.sub("", " ".join(message.lower().replace("’", "'").split()).rstrip(".!? "))
    return (
        plain if not _ASSENT.issuperset(re.findall(r"[^\W\d]+", plain.replace("'", ""))) else None
    )
