"""Taking a whole ledger out: as graphs for an export, or as a copy in another journal."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from aiobr_graph.files.atomic import move_into_place
from aiobr_graph.model.errors import InvalidDataError, LedgerError, UsageError
from aiobr_graph.model.ledgers import Verification
from aiobr_graph.rdf.terms import AKU, RDF, Triple, integer, text
from aiobr_graph.store import graphs
from aiobr_graph.store.artifacts import ARTIFACT_PREFIX, all_artifacts, put_artifacts
from aiobr_graph.store.backends.sqlite import FILE_NAME, holds_other_files
from aiobr_graph.store.journal.entries import Entry
from aiobr_graph.store.journal.transactions import Journal, Reader, Transaction
from aiobr_graph.store.journal.verification import is_intact, verify
from aiobr_graph.store.own_files import place_of, read_files, store_files


def exported_graphs(reader: Reader) -> Iterator[tuple[str, list[Triple]]]:
    """Graphs with their sorted triples, read from the journal so that no literal is rewritten.

    The ledger's own graph comes last and in pieces, an artifact at a time. Its clock ends the
    export, so a file that was cut short is never restored.
    """
    head, own = reader.head(), reader.graph(graphs.LEDGER)
    graph, following = "", "SELECT MIN(graph) FROM entries WHERE graph > ?"
    while graph := reader.sql.rows(following, (graph,))[0][0]:
        if graph != own and (triples := reader.triples(graph)):
            yield graph, sorted(triples)
    for digest, data in all_artifacts(reader):
        node = f"<{ARTIFACT_PREFIX}{digest}>"
        yield own, [(node, RDF.type, AKU.Artifact), (node, AKU.data, text(data.decode()))]
    ledger = f"<{head.base}>"
    described = sorted({(ledger, RDF.type, AKU.Ledger), *reader.triples(own)})
    yield own, [*described, (ledger, AKU.worldVersion, integer(head.clock))]


def copy_ledger(source: Journal, target: str | os.PathLike[str]) -> Verification:
    """Copy one moment of a journal in one transaction, which is kept only if it verifies."""
    try:
        with (
            _place(target) as place,
            closing(Journal.open(place, create=True)) as copy,
            source.snapshot() as reader,
        ):

            def fill(transaction: Transaction) -> Verification:
                if transaction.head().seq:
                    raise _occupied(copy.database.location)
                verification = _transfer(reader, transaction)
                store_files(copy.database, transaction.sql, files)
                return verification

            files = _files_to_carry(source, copy)
            return copy.write(fill)
    except OSError as error:
        place = error.filename or "the copy"
        raise LedgerError(f"{place}: {error.strerror}; nothing was copied") from error


@contextmanager
def _place(target: str | os.PathLike[str]) -> Iterator[str | os.PathLike[str]]:
    """A new folder gets its name last, so a copy that was cut short never passes for a backup."""
    if isinstance(target, str) and (not target or "://" in target):
        yield target
        return
    folder = Path(target).expanduser()
    if folder.exists():
        if not (folder / FILE_NAME).exists() and holds_other_files(folder):
            raise _occupied(str(folder))
        yield folder
        return
    draft = folder.with_name(f"{folder.name}.{os.urandom(4).hex()}.partial")
    try:
        yield draft
        move_into_place(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _occupied(location: str) -> UsageError:
    return UsageError(f"{location} is not empty; a copy needs a new folder or a new schema")


def _files_to_carry(source: Journal, target: Journal) -> dict[str, bytes]:
    files, there = read_files(source), read_files(target)
    for name in files.keys() & there.keys():
        if files[name] != there[name]:
            place = place_of(target, name)
            raise UsageError(f"{place} differs from the ledger's file of that name; move it away")
    return files


def _transfer(reader: Reader, transaction: Transaction) -> Verification:
    head = reader.head()
    transaction.rebase(head.base)
    redactions = reader.redactions(head.base)
    transaction.adopt(_intact(entry, redactions) for entry in reader.entries())
    for digest, data in all_artifacts(reader):
        if not isinstance(data, bytes):
            raise _failed_verification(f"artifact {digest} was changed")
        put_artifacts(transaction, {digest: data})
    # What was erased never reached these files.
    transaction.sql.rows("UPDATE ledger SET scrubbed = erased")
    verification = verify(transaction, head.hash)
    if not verification:
        raise _failed_verification(verification.problems[0])
    if (transaction.head().configured, transaction.head().erased) != (head.configured, head.erased):
        raise _failed_verification("the table ledger does not follow from the entries")
    return verification


def _intact(entry: Entry, redactions: dict[int, str]) -> Entry:
    """A damaged payload must be caught before it is parsed."""
    if entry.payload is None or is_intact(entry, redactions):
        return entry
    raise _failed_verification(f"entry {entry.seq} was changed")


def _failed_verification(problem: str) -> InvalidDataError:
    return InvalidDataError(
        f"the ledger fails verification ({problem}), so nothing was copied; "
        "`aiobr verify` lists its problems"
    )
