"""Two sets of runs, paired by task: a verdict on their success, and what else differs."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from statistics import fmean, harmonic_mean

from aiobr_graph.model.diffs import Diff, Shift, Side
from aiobr_graph.model.errors import NotFoundError, UsageError
from aiobr_graph.model.queries import Row
from aiobr_graph.rules import statistics
from aiobr_graph.rules.diagnosis.namesakes import own_task_keys
from aiobr_graph.rules.graph import Graph
from aiobr_graph.text.phrasing import clipped, code, counted, listed

_KINDS = ("model", "agent", "tag", "log")
_LEVEL = 0.05
# With fewer, even tasks that all go one way could do so by chance.
_LEAST_TASKS = 6
# The square of the standard errors at which a test at this level finds a difference 4 times in 5.
_POWER = 7.85
_SUMS = {"steps": "steps", "tokens": "tokens", "cost": "listCost", "stated cost": "cost"}
_OPENED = 2
_OFFERED = 12
_NAME_LENGTH = 100

Pair = tuple[list[Row], list[Row]]
"""The runs of the two sides at one task."""


def diff(graph: Graph, base: str, new: str, hidden: Collection[str]) -> Diff:
    runs = _runs(graph, hidden)
    sides = _chosen(runs, base), _chosen(runs, new)
    if both := {run["run"] for run in sides[0]} & {run["run"] for run in sides[1]}:
        raise UsageError(
            f"{base} and {new} have {counted(len(both), 'run')} in common; name two separate sets"
        )
    by_task: defaultdict[str, Pair] = defaultdict(lambda: ([], []))
    for side, members in enumerate(sides):
        for run in members:
            by_task[run["key"]][side].append(run)
    pairs = _where(list(by_task.values()), lambda run: True)
    graded = _where(pairs, lambda run: run["outcome"] != "unknown")
    names = [{run["task"] for run in members} for members in sides]
    namesakes = sum(
        run["isNamesake"] and run["task"] in names[1 - side] and not all(by_task[run["key"]])
        for side, members in enumerate(sides)
        for run in members
    )
    if not graded:
        raise UsageError(_nothing_paired(f"{base} and {new}", bool(pairs), namesakes))

    gains = _gains(graded, _won)
    p_value, difference = _p_value(graded, _won), fmean(gains)
    moved = sorted(zip(gains, graded, strict=True), key=lambda e: (-abs(e[0]), _task(e[1])))
    tasks = [_of_task("better" if gain > 0 else "worse", pair) for gain, pair in moved if gain]
    return Diff(
        base=_side(base, sides[0], [run for pair in graded for run in pair[0]]),
        new=_side(new, sides[1], [run for pair in graded for run in pair[1]]),
        tasks=len(graded),
        better=[each.name for each in tasks if each.kind == "better"],
        worse=[each.name for each in tasks if each.kind == "worse"],
        verdict="unclear" if p_value > _LEVEL else "better" if difference > 0 else "worse",
        difference=difference,
        p_value=p_value,
        detectable=_detectable(graded, gains),
        namesakes=namesakes,
        shifts=(*tasks, *_traits(pairs), *_tests(graded), *_sums(pairs)),
    )


def choices(graph: Graph) -> list[str]:
    """What a side can be, the largest sets first."""
    return _offered(_runs(graph, ()), _KINDS)


def _runs(graph: Graph, hidden: Collection[str]) -> list[Row]:
    """The rows of `@run-totals`, with their `key` and `traits`. A sub-agent's count for its run."""
    runs = {
        row["run"]: {**row, "key": row["run"], "traits": set()}
        for row in graph.select("run-totals")
        if row["run"] not in hidden
    }
    for row in graph.select("run-traits"):
        if row["run"] in runs and row["kind"] in ("key", "goal"):
            runs[row["run"]][row["kind"]] = row["name"]
        elif row["run"] in runs:
            runs[row["run"]]["traits"].add((row["kind"], row["name"]))
    for row in graph.select("run-ends"):
        if row["run"] in runs:
            trait = ("ending", row["endedBy"]) if row["endedBy"] else ("test", row["failedTest"])
            runs[row["run"]]["traits"].add(trait)
    own = own_task_keys(row for row in graph.select("given-ids") if row["run"] in runs)
    for name, run in runs.items():
        run |= {"key": own.get(name, run["key"]), "isNamesake": name in own}
    for run in runs.values():
        top, seen = run, {run["run"]}
        while top["parent"] in runs and top["parent"] not in seen:
            top = runs[top["parent"]]
            seen.add(top["run"])
        if top is not run:
            top["traits"] |= {each for each in run["traits"] if each[0] in ("error", "action")}
            for column in ("steps", "tokens", "listCost"):
                top[column] = top[column] and top[column] + (run[column] or 0)
    return [run for run in runs.values() if run["parent"] not in runs]


def _names(run: Row, kind: str) -> list[str]:
    if kind == "log":
        return (run["path"] or "").split("/")
    return [name for sort, name in run["traits"] if sort == kind] if kind == "tag" else [run[kind]]


def _chosen(runs: list[Row], side: str) -> list[Row]:
    kind, _, name = str(side).partition(":")
    if kind not in _KINDS or not name:
        raise UsageError(f"{side!r} names no runs; write model:M, agent:A, tag:T or log:FOLDER")
    if kind == "log":
        folder = "/" + name.replace("\\", "/").removeprefix("./").strip("/") + "/"
        chosen = [run for run in runs if run["path"] and folder in f"/{run['path']}/"]
    else:
        chosen = [run for run in runs if name in _names(run, kind)]
    if chosen:
        return chosen
    offered = [code(each, _NAME_LENGTH) for each in _offered(runs, [kind])]
    more = ["others"] if len(offered) > _OFFERED else []
    known = f"there are {listed([*offered[:_OFFERED], *more])}" if offered else f"none has a {kind}"
    if kind == "log" and any(run["path"] and run["path"] == run["log"] for run in runs):
        known += ". An earlier release did not keep the imported folder's name, so import it again"
    raise NotFoundError(f"no run fits {side}; {known}")


def _offered(runs: list[Row], kinds: Sequence[str]) -> list[str]:
    """Of the parts of paths, only the outer two: the others are mostly those of tasks and files."""
    sizes = Counter(
        f"{kind}:{name}"
        for run in runs
        for kind in kinds
        for name in set(_names(run, kind)[: 2 if kind == "log" else None])
        if name
    )
    return sorted(sizes, key=lambda name: (-sizes[name], name))


def _nothing_paired(sides: str, share_tasks: bool, namesakes: int) -> str:
    if share_tasks:
        how = "give outcomes with `aiobr label`, or with `--outcome-from`"
        return f"{sides} have no task with an outcome on both sides; {how}"
    cause = "runs are paired by their task's name, or else by the very same goal"
    if namesakes:
        cause = "their tasks have the same names, but their users gave other ids"
    return f"{sides} have no task in common: {cause}. Name tasks with `--task-from`"


def _where(pairs: list[Pair], keeps: Callable[[Row], object]) -> list[Pair]:
    """These runs, at the tasks where both sides have one."""
    kept = (([*filter(keeps, base)], [*filter(keeps, new)]) for base, new in pairs)
    return [pair for pair in kept if all(pair)]


def _won(run: Row) -> bool:
    return bool(run["outcome"] == "success")


def _task(pair: Pair) -> str:
    run = pair[0][0]
    return str(run["task"] or clipped(run["goal"], _NAME_LENGTH))


def _gains(pairs: list[Pair], value: Callable[[Row], float]) -> list[float]:
    return [fmean(map(value, new)) - fmean(map(value, base)) for base, new in pairs]


def _p_value(pairs: list[Pair], has: Callable[[Row], bool]) -> float:
    """The larger of two. The first counts each task once, however often it was tried. But it takes
    a gain to be as likely as a loss, which is not so where one side has more attempts.
    """
    gains = _gains(pairs, has)
    strata = ((sum(map(has, b)), len(b), sum(map(has, a)), len(a)) for a, b in pairs)
    excess, variance, _ = statistics.mantel_haenszel(strata)
    by_runs = statistics.two_sided((excess if sum(gains) > 0 else -excess) - 0.5, variance)
    return max(statistics.sign_flip_p_value(gains), by_runs)


def _detectable(pairs: list[Pair], gains: list[float]) -> float | None:
    """From the spread of the gains, to which a true difference would add chance of its own."""
    if len(pairs) < _LEAST_TASKS:
        return None
    attempts = harmonic_mean([len(runs) for pair in pairs for runs in pair])
    scale, spread = _POWER / len(pairs), fmean(gain**2 for gain in gains)
    added = scale / attempts / 2
    return min(1.0, added + math.sqrt(added**2 + scale * spread))


def _side(name: str, runs: list[Row], paired: list[Row]) -> Side:
    low, high = statistics.clustered_interval((run["key"], _won(run)) for run in paired)
    successes, ungraded = sum(map(_won, paired)), sum(run["outcome"] == "unknown" for run in runs)
    return Side(
        name=name,
        successes=successes,
        failures=len(paired) - successes,
        low=low,
        high=high,
        ungraded=ungraded,
        unpaired=len(runs) - len(paired) - ungraded,
    )


def _counted(kind: str, name: str, pairs: list[Pair], has: Callable[[Row], bool]) -> Shift:
    """Its runs are of the side that has it oftener, at the tasks where the gap is widest."""
    base, new = ([run for pair in pairs for run in pair[side]] for side in (0, 1))
    hits, gains = [sum(map(has, runs)) for runs in (base, new)], _gains(pairs, has)
    side = int(hits[1] * len(base) > hits[0] * len(new))
    widest = sorted(zip(gains, pairs, strict=True), key=lambda each: each[0], reverse=bool(side))
    shown = (next(filter(has, pair[side]), None) for _, pair in widest)
    return Shift(
        kind=kind,
        name=name,
        base=hits[0],
        new=hits[1],
        base_runs=len(base),
        new_runs=len(new),
        runs=tuple(run["run"] for run in shown if run)[:_OPENED],
    )


def _of_task(kind: str, pair: Pair) -> Shift:
    """Its runs are a failure of the side that did worse, and a success of the other."""
    worse, better = pair if kind == "better" else reversed(pair)
    runs = min(worse, key=_won)["run"], max(better, key=_won)["run"]
    return replace(_counted(kind, _task(pair), [pair], _won), runs=runs)


def _having(trait: tuple[str, str]) -> Callable[[Row], bool]:
    return lambda run: trait in run["traits"]


def _traits(pairs: list[Pair]) -> Iterator[Shift]:
    """Every ending that differs, and the errors and actions that differ beyond chance."""
    # A run whose log is missing shows no error and no action.
    logged = _where(pairs, lambda run: run["steps"])
    for kind, among in (("ending", pairs), ("error", logged), ("action", logged)):
        found = ({t for runs in pair for run in runs for t in run["traits"]} for pair in among)
        tasks = Counter(trait for traits in found for trait in traits if trait[0] == kind)
        tested = [trait for trait in sorted(tasks) if tasks[trait] >= _LEAST_TASKS]
        p_values = {trait: _p_value(among, _having(trait)) for trait in tested}
        sure = statistics.benjamini_hochberg(tested, p_values.__getitem__, _LEVEL)
        for trait in sorted(tasks) if kind == "ending" else sure:
            shift = _counted(kind, trait[1], among, _having(trait))
            if shift.base * shift.new_runs != shift.new * shift.base_runs:
                yield replace(shift, beyond_chance=trait in sure)


def _tests(pairs: list[Pair]) -> list[Shift]:
    """The tests that most of one side's runs at a task fail, and none of the other's."""

    def has_verdicts(run: Row) -> bool:
        kinds = {kind for kind, _ in run["traits"]}
        return _won(run) or ("test" in kinds and "ending" not in kinds)

    shifts = []
    for pair in _where(pairs, has_verdicts):
        failed = {t for runs in pair for run in runs for t in run["traits"] if t[0] == "test"}
        for trait in sorted(failed):
            each = _counted("test", trait[1], [pair], _having(trait))
            shares = sorted((each.base / each.base_runs, each.new / each.new_runs))
            if shares[0] == 0 and shares[1] > 0.5:
                shifts.append(replace(each, task=_task(pair)))
    return sorted(shifts, key=lambda each: (-each.new, -each.base, each.task))


def _sums(pairs: list[Pair]) -> Iterator[Shift]:
    for kind, column in _SUMS.items():
        value = itemgetter(column)
        known = _where(pairs, value)
        if kind == "cost":
            known = _where(known, itemgetter("isPriced"))
        if not known:
            continue
        gains = _gains(known, value)
        side = int(sum(gains) > 0)
        widest = (max if side else min)(range(len(known)), key=gains.__getitem__)
        base, new = (fmean(fmean(map(value, pair[n])) for pair in known) for n in (0, 1))
        yield Shift(
            kind=kind,
            name=kind,
            base=base,
            new=new,
            base_runs=sum(len(pair[0]) for pair in known),
            new_runs=sum(len(pair[1]) for pair in known),
            beyond_chance=statistics.sign_flip_p_value(gains) <= _LEVEL,
            runs=(max(known[widest][side], key=value)["run"],),
        )
        if kind == "cost":
            return
