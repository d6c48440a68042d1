"""Memories as vectors: the `semantic` extra's model, a cache on disk, and a matrix in memory."""

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aiobr_graph.extras import install_hint
from aiobr_graph.model.errors import UsageError
from aiobr_graph.rdf.terms import well_formed
from aiobr_graph.recall.records import Record
from aiobr_graph.recall.sqlite_view import SqliteView, StaleViewError, transaction
from aiobr_graph.recall.text_index import IndexReader
from aiobr_graph.store.journal.transactions import Head, Journal

if TYPE_CHECKING:
    import fastembed

Vectors = NDArray[np.float32]

# Models read a few hundred tokens at most, and tokenising the rest would only take time.
_LONGEST_TEXT = 4000
_EMBEDDED_AT_ONCE = 32
_MODEL_FILE = "onnx/model.onnx"

_TABLES = ("CREATE TABLE vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL)",)
# Each batch is kept once made, so that an interrupted first recall loses little.
_STORED_AT_ONCE = 512


class Embedder:
    """One of fastembed's models, or a folder or Hugging Face repository with `onnx/model.onnx`."""

    def __init__(self, name: str) -> None:
        self.name = name
        try:
            self._model = _load(name)
        except ImportError as error:
            raise UsageError(
                f"the embedder {name} needs the semantic extra: {install_hint('semantic')}"
            ) from error
        except Exception as error:  # The hub, the tokeniser and ONNX each have their own.
            raise UsageError(f"the embedder {name} cannot be loaded: {error}") from error

    def memories(self, texts: Sequence[str]) -> Vectors:
        return _unit(
            list(self._model.passage_embed(list(map(_cut, texts)), batch_size=_EMBEDDED_AT_ONCE))
        )

    def query(self, text: str) -> Vectors:
        vector: Vectors = _unit(list(self._model.query_embed(_cut(text))))[0]
        return vector


def _cut(text: str) -> str:
    return well_formed(text[:_LONGEST_TEXT])


def _unit(rows: list[Any]) -> Vectors:
    vectors = np.asarray(rows, dtype=np.float32)
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, dtype=np.float32)


def _load(name: str) -> "fastembed.TextEmbedding":
    import fastembed
    from fastembed.common import model_description

    models = fastembed.TextEmbedding
    known = {model["model"].lower(): model for model in models.list_supported_models()}
    model = known.get(name.lower())
    if model and model["dim"]:
        return models(name)
    folder = _folder(name)
    if not model:
        # fastembed only reports `dim`, so 0 can mark the models that are added here.
        source = model_description.ModelSource(hf=name)
        models.add_custom_model(name, model_description.PoolingType.MEAN, True, source, dim=0)
    return models(name, specific_model_path=str(folder))


def _folder(name: str) -> Path:
    """Where a model's files are. fastembed's own download takes 12 seconds to reject a name."""
    import huggingface_hub
    from fastembed.common import utils

    def download(*, offline: bool) -> Path:
        files, cache = ["*.json", _MODEL_FILE], utils.define_cache_dir()
        return Path(
            huggingface_hub.snapshot_download(
                name, allow_patterns=files, cache_dir=cache, local_files_only=offline
            )
        )

    folder = Path(name).expanduser()
    if not folder.is_dir():
        with suppress(OSError):
            folder = download(offline=True)
        if not all((folder / file).is_file() for file in (_MODEL_FILE, "tokenizer.json")):
            folder = download(offline=False)
    if not (folder / _MODEL_FILE).is_file():
        raise FileNotFoundError(f"it has no {_MODEL_FILE}")
    return folder


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "replace")).digest()[:16]


class VectorCache:
    """Each text is embedded once for all processes. It is found by its hash, so never outdated."""

    def __init__(self, journal: Journal, embedder: Embedder) -> None:
        self.embedder = embedder
        self._file = SqliteView(journal, f"vectors-{_digest(embedder.name).hex()}.sqlite", _TABLES)

    def close(self) -> None:
        self._file.close()

    def vectors(self, head: Head, texts: list[str], width: int) -> Vectors:
        def work(connection: sqlite3.Connection) -> Vectors:
            held = self._held(connection, texts)
            new = sorted(set(texts) - held.keys(), key=len)
            for start in range(0, len(new), _STORED_AT_ONCE):
                held.update(self._embed(connection, new[start : start + _STORED_AT_ONCE]))
            if any(len(vector) != 4 * width for vector in held.values()):
                raise StaleViewError
            joined = b"".join([held[text] for text in texts])
            return np.frombuffer(joined, dtype=np.float32).reshape(len(texts), width)

        return self._file.use(head, work)

    def _held(self, connection: sqlite3.Connection, texts: list[str]) -> dict[str, bytes]:
        statement = "SELECT vector FROM vectors WHERE digest = ?"
        with transaction(connection):
            return {
                t: row[0] for t in texts for row in connection.execute(statement, (_digest(t),))
            }

    def _embed(self, connection: sqlite3.Connection, texts: list[str]) -> dict[str, bytes]:
        made = {t: v.tobytes() for t, v in zip(texts, self.embedder.memories(texts), strict=True)}
        with transaction(connection, "IMMEDIATE"):
            rows = [(_digest(text), vector) for text, vector in made.items()]
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)
        return made


class VectorMatrix:
    """The vectors of one index's memories, with room to grow."""

    def __init__(self, cache: VectorCache, width: int) -> None:
        self._cache = cache
        self._matrix: Vectors = np.empty((0, width), dtype=np.float32)
        self._ids: list[int] = []
        self._rows: dict[int, int] = {}
        self._kinds: dict[int, str] = {}
        self._by_scope: dict[str, list[int]] = {}
        self._last = 0

    def lacking(self, index: IndexReader) -> list[Record]:
        return [record for record in index.since(self._last) if record.id not in self._rows]

    def add(self, head: Head, records: list[Record]) -> None:
        if not records:
            return
        start, width = len(self._ids), self._matrix.shape[1]
        vectors = self._cache.vectors(head, [record.content for record in records], width)
        end = start + len(records)
        if end > len(self._matrix):
            self._matrix = np.resize(self._matrix, (end + end // 4, width))
        self._matrix[start:end] = vectors
        for record in records:
            self._rows[record.id], self._kinds[record.id] = len(self._ids), record.kind
            self._by_scope.setdefault(record.scope, []).append(len(self._ids))
            self._ids.append(record.id)
            self._last = max(self._last, record.id)

    def nearest(
        self, index: IndexReader, query: Vectors, kind: str | None, limit: int
    ) -> list[Record]:
        """The live memories closest to the query. Rows of those that have ended are passed over."""
        if index.scopes is None or self._by_scope.keys() <= set(index.scopes):
            order = np.argsort(-(self._matrix[: len(self._ids)] @ query))
        else:
            rows = np.array([r for s in index.scopes for r in self._by_scope.get(s, ())], dtype=int)
            order = rows[np.argsort(-(self._matrix[rows] @ query))]
        found: list[Record] = []
        step = max(limit, 200) if kind else limit
        for start in range(0, len(order), step):
            ids = [self._ids[row] for row in order[start : start + step]]
            found += index.with_ids(id for id in ids if kind in (None, self._kinds[id]))
            if len(found) >= limit:
                break
        return found

    def closeness(self, query: Vectors, records: Iterable[Record]) -> dict[int, float]:
        """The cosine of each memory with the query."""
        ids = [record.id for record in records if record.id in self._rows]
        cosines = self._matrix[[self._rows[id] for id in ids]] @ query
        return dict(zip(ids, cosines.tolist(), strict=True))
