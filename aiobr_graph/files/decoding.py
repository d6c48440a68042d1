"""Bytes to text, in whichever of UTF-8, UTF-16 and UTF-32 they are."""

import codecs
import io
import json

from aiobr_graph.model.errors import UnreadableError

# Bytes that are no text become this surrogate, so that the fault can be given its line.
UNDECODABLE = "\udbff"


def _mark(error: UnicodeError) -> tuple[str | bytes, int]:
    assert isinstance(error, UnicodeDecodeError)
    try:
        return codecs.lookup_error("surrogatepass")(error)
    except UnicodeDecodeError:
        return f"{UNDECODABLE}{error.object[error.start]:02x}", error.end


codecs.register_error(__name__, _mark)


class Text(io.TextIOWrapper):
    """A stream with `\\n` line ends. Unless `strict`, the caller must use `require_text`."""

    def __init__(self, binary: io.BufferedReader, name: str, *, strict: bool) -> None:
        super().__init__(binary, json.detect_encoding(binary.peek(4)[:4]), __name__)
        self._source, self._strict, self._line = name, strict, 1

    def read(self, size: int | None = -1) -> str:
        return self._checked(super().read(size))

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        return self._checked(super().readline(size))

    def require_text(self, text: str, line: int) -> None:
        """Refuse a piece of the stream, which begins on `line`, if any of it was not decoded."""
        if (at := text.find(UNDECODABLE)) >= 0:
            line += text.count("\n", 0, at)
            encoding = self.encoding.upper().removesuffix("-SIG")
            byte = text[at + 1 : at + 3]
            raise UnreadableError(
                f"{self._source}:{line}  is not {encoding} text"
                f"{f' (byte 0x{byte})' * (len(byte) == 2)}; save it as UTF-8"
            )

    def _checked(self, text: str) -> str:
        if self._strict:
            self.require_text(text, self._line)
            self._line += text.count("\n")
        return text
