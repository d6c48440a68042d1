"""The runs that share only a task's name with its other attempts, as two files that number their
tasks differently do. Their users typed other ids.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from aiobr_graph.model.queries import Row
from aiobr_graph.text.names import short_hash

_SEVERAL = 3


def own_task_keys(rows: Iterable[Row]) -> dict[str, str]:
    """From the rows of `@given-ids`: a key for each such run, which its true fellows share."""
    keys, logs, ids = {}, {}, defaultdict(set)
    for row in rows:
        keys[row["run"]], logs[row["run"]] = row["key"], (row["folder"], row["log"])
        if row["id"]:
            ids[row["run"]].add(row["id"])
    # An id that comes with many tasks is part of a standing prompt.
    spread = Counter(name for name, _ in {(n, keys[run]) for run in ids for n in ids[run]})
    most = max(2, len(set(keys.values())) / 4)
    attempts: defaultdict[str, dict[str, set[str]]] = defaultdict(dict)
    for run, given in ids.items():
        if telling := {name for name in given if spread[name] <= most}:
            attempts[keys[run]][run] = telling

    own, judged = dict[str, str](), Counter[object]()
    for key, runs in attempts.items():
        groups = _sharing_ids(runs)
        # Where every attempt has ids of its own, the task is one that is set anew each time.
        if len(runs) > 1 and not len(groups) == len(runs) >= _SEVERAL:
            judged.update(logs[run] for run in runs)
            for group in groups[1:]:
                own |= dict.fromkeys(group, f"{key} {short_hash(min(group))}")

    # A log that numbers most of its tasks differently cannot be trusted with the others.
    apart = Counter(logs[run] for run in own)
    for run, log in logs.items():
        if log[1] and apart[log] >= _SEVERAL and 2 * apart[log] > judged[log]:
            own.setdefault(run, f"{keys[run]} {short_hash(repr(log))}")
    return own


def _sharing_ids(runs: dict[str, set[str]]) -> list[list[str]]:
    """The groups that shared ids join: the largest first, and of equals that of the first run."""
    import networkx

    links = networkx.Graph((run, (name,)) for run, names in runs.items() for name in names)
    groups = ([n for n in group if n in runs] for group in networkx.connected_components(links))
    return sorted(groups, key=len, reverse=True)
