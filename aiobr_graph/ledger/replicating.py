"""Copies and mirrors."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import closing

from aiobr_graph.lazy import lazy_imports
from aiobr_graph.ledger.core import Core

with lazy_imports():
    from aiobr_graph import _public as api
    from aiobr_graph.publishing import mirror, mirror_endpoint
    from aiobr_graph.store.journal import copying


class Replicating(Core):
    def copy(self, target: str | os.PathLike[str]) -> api.Verification:
        """Copy the ledger, with its history and your files, to a new folder or `postgresql://` URL.

        The copy is of one moment, so writers may go on. It is kept only if it verifies.
        """
        return copying.copy_ledger(self._journal, target)

    def mirror(
        self,
        url: str,
        *,
        query_url: str | None = None,
        follow: bool = False,
        rebuild: bool = False,
        notify: Callable[[str], None] | None = None,
    ) -> api.Mirrored:
        """Bring the SPARQL 1.1 server whose update endpoint is `url` into step with the ledger.

        `query_url` names its query endpoint, where that does not follow from `url`. `follow`
        goes on for ever. `rebuild` first empties the ledger's graphs there. `notify` is told of
        progress. Credentials come from `AIOBR_MIRROR_USER` and `AIOBR_MIRROR_PASSWORD`.
        """
        with closing(mirror_endpoint.Endpoint(url, query_url)) as endpoint:
            copy = mirror.Mirror(self._journal, endpoint, notify or (lambda message: None))
            if rebuild:
                copy.start_over()
            return copy.follow() if follow else copy.catch_up()
