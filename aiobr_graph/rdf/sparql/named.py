"""The queries that ship in `queries/`."""

import difflib
import re
from functools import cache

from aiobr_graph.files.package_data import resource_texts
from aiobr_graph.model.errors import QueryError
from aiobr_graph.model.queries import NamedQuery

_FOLDERS = ("link", "compress", "counterfactuals", "diagnosis", "fixes", "guard", "observe", "runs")
_PARAMETER = re.compile(r"^# param \??(\w+): *(.*)$", re.MULTILINE)


@cache
def named_queries() -> dict[str, NamedQuery]:
    return {
        name: NamedQuery(
            name=name,
            purpose=text.partition("\n")[0].lstrip("# "),
            parameters=dict(_PARAMETER.findall(text)),
            text=text,
        )
        for name, text in sorted(
            pair
            for folder in _FOLDERS
            for pair in resource_texts(f"queries/{folder}", ".rq").items()
        )
    }


def named_query(name: str) -> NamedQuery:
    queries = named_queries()
    if name not in queries:
        near = "".join(
            f"did you mean @{n}? " for n in difflib.get_close_matches(name, queries, n=1)
        )
        raise QueryError(f"there is no query @{name}; {near}`aiobr query @` lists them")
    return queries[name]
