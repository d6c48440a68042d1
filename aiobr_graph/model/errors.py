"""Every error that the product raises on purpose."""

from collections.abc import Iterable

from aiobr_graph.model.validation import Finding


class AiobrError(Exception):
    """The root of the product's errors. The message names the place and the cause."""


class InvalidDataError(AiobrError):
    """The data was read but breaks a rule of the vocabulary. Nothing was written."""

    def __init__(self, findings: Iterable[Finding] | str) -> None:
        self.findings = (
            (Finding(message=findings),) if isinstance(findings, str) else tuple(findings)
        )
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class ConflictError(InvalidDataError):
    """The data contradicts what the ledger holds. Nothing was written."""


class UnreadableError(AiobrError):
    """An input could not be read at all: missing, malformed, too large or of no known format."""


class UsageError(AiobrError, ValueError):
    """An argument or a setting has a value that cannot be used."""


class NotFoundError(AiobrError, LookupError):
    """The ledger holds nothing under that name, or the name fits several things."""


class QueryError(AiobrError):
    """A query is malformed, or asks for something that is refused."""


class QueryLimitError(QueryError):
    """A query passed its limit of time, memory, rows or size."""


class QueryBusyError(QueryLimitError):
    """Too many other queries are running. The same query may succeed later."""


class LedgerError(AiobrError):
    """The ledger is missing, closed, damaged, in a newer format, or its storage failed."""


class LedgerUnavailableError(LedgerError):
    """The disk is full, the lock is held or the server is away. The write may succeed later."""
