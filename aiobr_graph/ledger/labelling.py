"""Giving runs their outcomes."""

from __future__ import annotations

import os
from typing import Any

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core

with lazy_imports():
    from aiobr_graph.files import sources
    from aiobr_graph.importers import labels
    from aiobr_graph.store import trajectories


class Labelling(Core):
    def label(self, run: Any, outcome: str) -> None:
        """Set a run's outcome. It beats the log's, and the earlier one stays in the journal."""
        trajectories.label_runs(self._journal, [(self._resolve(run), outcome)])

    def label_from(self, file: str | os.PathLike[str]) -> int:
        """Set outcomes from a CSV or JSON file (`-` is stdin) that names runs by IRI or by task.

        Every row is applied, or none is. Gives the number of runs whose label is new.
        """
        return trajectories.label_runs(
            self._journal, labels.labels_in(sources.one_source(file), self._journal)
        )
