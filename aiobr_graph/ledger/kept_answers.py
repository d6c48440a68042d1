"""Answers that a server keeps from one request to the next. Callers must not change them."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from aiobr_graph.ledger.core import Core
from aiobr_graph.ledger.parts import part

T = TypeVar("T")

_MOST = 8


def kept(ledger: Core, question: Callable[..., T], *arguments: Hashable) -> T:
    """`question(ledger, *arguments)`, which is asked again only once the journal has changed."""
    answer: T = ledger._parts.get(_answers, ledger)(ledger._journal.head(), question, *arguments)
    return answer


@part
def _answers(ledger: Core) -> Callable[..., Any]:
    return lru_cache(_MOST)(lambda head, question, *arguments: question(ledger, *arguments))
