"""The samples in Inspect's `.eval` file, which is a zip archive with a member for each."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiobr_graph.files import limits
from aiobr_graph.files.compression import zipfile, zstd
from aiobr_graph.files.json_records import Record, read_records
from aiobr_graph.files.sources import Source, text_source
from aiobr_graph.model.errors import UnreadableError

MAGIC = b"PK\x03\x04"
# An evaluation that has not ended has only the second.
_HEADERS = ("header.json", "_journal/start.json")
# zipfile raises RuntimeError for a password, and for a method of packing that it lacks.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
)


def holds_log(source: Source) -> bool:
    """Whether an archive has Inspect's header. One that cannot be opened is told by its name."""
    try:
        with _opened(source) as archive:
            return not set(_HEADERS).isdisjoint(archive.namelist())
    except UnreadableError:
        return source.name.endswith(".eval")


def records(source: Source) -> Iterator[Record]:
    """For each sample, the `.json` log that would hold it alone, with its number as the line."""
    with _opened(source) as archive:
        # A sample that was written again is in the archive twice, and the later one counts.
        members = {member.filename: member for member in archive.infolist()}
        samples = [each for name, each in members.items() if name.startswith("samples/")]
        packed = sum(each.compress_size for each in samples)
        limits.check_expansion(source.name, sum(each.file_size for each in samples), packed, "zip")
        start = next(members[name] for name in _HEADERS if name in members)
        header = _value(archive, start, source.name)
        for number, member in enumerate((each for each in samples if not each.is_dir()), 1):
            if member.filename.endswith("/sample.json"):
                raise UnreadableError(f"{source.name}  has samples in chunks, which are not read")
            sample = _value(archive, member, source.name)
            yield Record(header | {"samples": [sample]}, source.name, number)


def _value(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> dict[str, Any]:
    place = f"{name}/{member.filename}"
    if member.file_size > limits.MAX_CHARACTERS:
        raise limits.too_large(place)
    with archive.open(member) as stream:
        # Unlike `archive.read`, this unpacks no more than the size that was checked.
        content = text_source(place, stream.read(member.file_size))
    record = next(read_records(content, lambda what, where: None), Record(None, place, 1))
    if not isinstance(record.value, dict):
        raise record.expected("an object")
    return record.value


@contextmanager
def _opened(source: Source) -> Iterator[zipfile.ZipFile]:
    try:
        with source.open_bytes() as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except _DAMAGE as error:
        raise UnreadableError(f"{source.name}  is a damaged or unfinished zip: {error}") from None
