"""The id of a run whose log gives it none: a hash of what was said and done."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PREFIX = "sha256:"


class ContentId:
    """A running hash of events, not of their spelling, so a reply hashes alike in the next request.

    A log that has grown is known by an earlier hash only once it `is_distinct`, as by its goal.
    """

    def __init__(self) -> None:
        self.is_distinct = False
        self._hash = hashlib.sha256()
        self._former_hash: Any = None
        self._newly_read = False
        self._prefixes: list[str] = []
        self._former_prefixes: list[str] = []

    def note(self, *event: Any) -> None:
        if self._former_hash and not self._newly_read:
            self.note_misread(*event)
        self._hash.update(_canonical(event))
        if self.is_distinct:
            self._prefixes.append(_id(self._hash))

    def note_misread(self, *event: Any) -> None:
        """An event as the first reader took it, which goes only into the ids that it gave."""
        self._former_hash = self._former_hash or self._hash.copy()
        self._former_hash.update(_canonical(event))
        if self.is_distinct:
            self._former_prefixes.append(_id(self._former_hash))

    @contextmanager
    def newly_read(self) -> Iterator[None]:
        """Mark events that the first reader missed, so that the id which it gave stays known."""
        self._former_hash, self._newly_read = self._former_hash or self._hash.copy(), True
        yield
        self._newly_read = False

    def ids(self, verdict: Any) -> dict[str, Any]:
        """The fields of a `RunRecord`. A `verdict`, such as a reward, goes into its own id alone.

        So the record still continues the run that was stored before it had one.
        """
        ids = self._prefixes or [_id(self._hash)]
        former = [_id(self._former_hash)] if self._former_hash else []
        if verdict is not None:
            ids = [*ids, _judged(ids[-1], verdict)]
            former = [_judged(each, verdict) for each in former]
        earlier = (*ids[:-1], *self._former_prefixes)
        # A shorter copy of this log has the first few of these, which span over half of it.
        doubling = (self._prefixes[2**n - 1] for n in range(len(self._prefixes).bit_length()))
        return {
            "id": ids[-1],
            "earlier_ids": earlier,
            "former_ids": tuple(former),
            "record_ids": tuple(doubling),
        }


def _canonical(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def _judged(run_id: str, verdict: Any) -> str:
    return _id(hashlib.sha256(_canonical([run_id, verdict])))


def _id(hash: Any) -> str:
    return f"{PREFIX}{hash.hexdigest()[:32]}"
