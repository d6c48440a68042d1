"""The embedding model of the `semantic` extra."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aiobr_graph.extras import install_hint
from aiobr_graph.model.errors import UsageError
from aiobr_graph.rdf.terms import well_formed

if TYPE_CHECKING:
    import fastembed

Vectors = NDArray[np.float32]

# Models read a few hundred tokens at most, and tokenising the rest would only take time.
_LONGEST_TEXT = 4000
_BATCH = 32
_MODEL_FILE = "onnx/model.onnx"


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
        return _unit(list(self._model.passage_embed(list(map(_cut, texts)), batch_size=_BATCH)))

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
