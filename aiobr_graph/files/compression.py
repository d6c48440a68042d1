"""Unpacking gzip and Zstandard as they are read, within a limit."""

import gzip
import io
import sys
import zlib
from typing import Any, BinaryIO

from aiobr_graph.files import limits
from aiobr_graph.model.errors import UnreadableError

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

__all__ = ["ZSTANDARD_MAGIC", "unpacked", "zipfile", "zstd"]

ZSTANDARD_MAGIC = b"\x28\xb5\x2f\xfd"
_PACKINGS = {
    b"\x1f\x8b": "gzip",
    ZSTANDARD_MAGIC: "Zstandard",
    b"PK\x03\x04": "zip (an archive or a workbook)",
    b"\xfd7zXZ": "xz",
    b"BZh91AY": "bzip2",
    b"PAR1\x15": "Parquet",
}


def unpacked(
    binary: BinaryIO, name: str, reached: list[int], length: int | None
) -> io.BufferedReader:
    """The content of `binary`, which must be seekable, up to `length`. Closing it closes both.

    Each read puts its position in `binary` into `reached`.
    """
    head = binary.read(8)
    binary.seek(0)
    packing = next((each for magic, each in _PACKINGS.items() if head.startswith(magic)), None)
    if packing not in (None, "gzip", "Zstandard"):
        binary.close()
        raise UnreadableError(
            f"{name}  is packed as {packing}; give it as plain text, gzip or Zstandard"
        )
    return io.BufferedReader(_Content(binary, name, packing, reached, length), 64 * 1024)


class _Content(io.RawIOBase):
    def __init__(
        self,
        binary: BinaryIO,
        name: str,
        packing: str | None,
        reached: list[int],
        length: int | None,
    ) -> None:
        self._reached, self._length = reached, length
        self._binary, self._name, self._packing, self._size = binary, name, packing, 0
        self._reader: Any = binary
        self._damage: tuple[type[Exception], ...] = (gzip.BadGzipFile, EOFError, zlib.error)
        if packing == "gzip":
            self._reader = gzip.GzipFile(fileobj=binary, mode="rb")
        elif packing:
            self._reader, self._damage = zstd.ZstdFile(binary), (zstd.ZstdError, EOFError)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        name, packing = self._name, self._packing
        room = None if self._length is None else self._length - self._size
        try:
            count: int = self._reader.readinto(memoryview(buffer)[:room])
        except self._damage as error:
            place = f"near byte {self._binary.tell():,}"
            raise UnreadableError(f"{name}  is damaged {packing}, {place}: {error}") from None
        except OSError as error:
            raise UnreadableError(f"{name}  cannot be read: {error.strerror or error}") from None
        self._size += count
        self._reached[0] = self._binary.tell()
        limits.check_expansion(name, self._size, self._reached[0], packing)
        return count

    def close(self) -> None:
        self._binary.close()
        super().close()
