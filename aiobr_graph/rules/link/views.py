"""Which queries need a view that links the runs for itself."""

import re
from typing import Any

from aiobr_graph.files.package_data import link_names
from aiobr_graph.store.journal.transactions import Journal
from aiobr_graph.store.views.oxigraph import View


def view_for(journal: Journal, as_of: int | None, *, links: bool, **options: Any) -> View:
    if not links:
        return View(journal, **options)
    from aiobr_graph.rules.link.updating import linking_view

    return linking_view(journal, as_of=as_of, **options)


def lacks_facts(journal: Journal, query: str, as_of: int | None) -> bool:
    """Whether the query needs a view that links the runs for itself.

    The journal has link's facts of the present alone, and an earlier release's only some of them.
    """
    if as_of is not None:
        return True
    terms = rf"[:/]({'|'.join(link_names())})\b|\b(arg|argument|source|call):"
    if not re.search(terms, query):
        return False
    from aiobr_graph.store.derived import is_outdated

    return is_outdated(journal)
