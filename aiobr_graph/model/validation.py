"""What validation says about some data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One fault, or one doubt, with its place. `message` reads on its own after the node."""

    message: str
    severity: Literal["error", "warning"] = "error"
    file: str | None = None
    line: int | None = None
    node: str | None = None
    property: str | None = None
    value: str | None = None
    expected: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        message = f"warning: {self.message}" if self.severity == "warning" else self.message
        return "  ".join(part for part in (place, self.node, message) if part)


@dataclass(frozen=True, kw_only=True)
class ValidationReport:
    """True when the documents conform: no error, and if strict no warning either.

    `files` were checked. `skipped` were found in a folder but are not RDF.
    """

    conforms: bool
    findings: tuple[Finding, ...]
    files: tuple[str, ...]
    skipped: tuple[str, ...]
    _as_shacl: Callable[[str], str] = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.conforms

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), self.summary])

    @property
    def summary(self) -> str:
        """The verdict and the counts, in one line."""
        errors = sum(finding.severity == "error" for finding in self.findings)
        counts = {"file": len(self.files), "error": errors, "warning": len(self.findings) - errors}
        summary = ", ".join(f"{n:,} {word}{'s' * (n != 1)}" for word, n in counts.items() if n)
        verdict = "Conforms" if self.conforms else "Does not conform"
        return f"{verdict}: {summary}"

    def shacl(self, *, format: str = "turtle") -> str:
        """The standard SHACL validation report, as `turtle` or `jsonld`."""
        return self._as_shacl(format)
