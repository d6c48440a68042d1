"""Whether the name of a tool or a command says that it writes or reads."""

from aiobr_graph.text.words import parts, split

_WRITING = frozenset(
    """add append apply approve archive assign book buy cancel change charge close commit
    create delete deploy disable drop edit enable escalate exchange grant insert install invite
    merge migrate modify move notify patch pay place post publish purchase push put rebase refund
    reject release remove rename reply reserve reset restart resume return revoke rollback save
    schedule send set ship start stop submit suspend transfer unlock update upgrade upload write
    """.split()  # noqa: SIM905
)
_READING = frozenset(
    """browse calculate check compute count describe diff download fetch find get glob grep inspect
    list load log logs look lookup query read retrieve scan search show status think todo validate
    verify view""".split()  # noqa: SIM905
)


def verb(action: str) -> int:
    """1 where the name begins with a word for writing, -1 for reading, and otherwise 0."""
    name = action.rstrip("/").rpartition("/")[2].rpartition("__")[2]
    words = [part.lower() for word in split(name) for part in parts(word)]
    # A command's verb comes last, as in `gh release list`.
    for word in reversed(words) if " " in name else words:
        if word in _WRITING or word in _READING:
            return 1 if word in _WRITING else -1
    return 0
