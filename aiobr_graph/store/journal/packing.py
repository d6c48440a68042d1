"""Payloads and artifacts as the database holds them: plain, or from format 2 on, compressed."""

import threading
from typing import Any

# No UTF-8 text starts so. As a line of its own, it also stops an earlier release that had the
# ledger open during an upgrade, which would otherwise read an entry as empty.
MARK = b"\xff\n"
SHORTEST = 200
# Making a compressor takes longer than compressing a step.
_thread = threading.local()


def pack(data: bytes) -> bytes:
    """The data as one Zstandard frame behind the mark, unless that gains nothing."""

    if len(data) < SHORTEST or data.startswith(MARK):
        return data
    from aiobr_graph.files import compression

    if not hasattr(_thread, "compressor"):
        _thread.compressor = compression.zstd.ZstdCompressor()
    frame: bytes = _thread.compressor.compress(data, compression.zstd.ZstdCompressor.FLUSH_FRAME)
    return min(data, MARK + frame, key=len)


def unpack(stored: Any) -> Any:
    """A damaged value comes back as it is, for its digest to tell."""
    if type(stored) is not bytes or not stored.startswith(MARK):
        return stored
    from aiobr_graph.files import compression

    try:
        return compression.zstd.decompress(stored[len(MARK) :])
    except compression.zstd.ZstdError:
        return stored
