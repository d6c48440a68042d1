"""The process that validates one posted document. `web.validating` starts and stops it."""

import faulthandler
import sys
from contextlib import suppress

from aiobr_graph.ledger.validation import validate
from aiobr_graph.model.errors import AiobrError

UNREADABLE = 2
OUT_OF_MEMORY = 75
_OWN_NEEDS = 256 * 2**20


def main(file: str, format: str, strictness: str, timeout: str, memory: str) -> int:
    # Should the server die first, nobody else would end this process.
    faulthandler.dump_traceback_later(float(timeout) + 1, exit=True)
    _limit_memory(int(memory) + _OWN_NEEDS)
    try:
        text, status = validate(file, strict=strictness == "strict").shacl(format=format), 0
    except AiobrError as error:
        text, status = str(error), UNREADABLE
    except MemoryError:
        return OUT_OF_MEMORY
    sys.stdout.buffer.write(text.encode("utf-8", "replace"))
    return status


def _limit_memory(most: int) -> None:
    """A small document can expand vastly, by using a long prefix many times."""

    with suppress(ImportError, ValueError, OverflowError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
