"""Harbor's trials. Each is a run, whatever its agent left behind, with its verifier's verdict."""

# Unlike Path's methods, os.path.abspath leaves links be, and isfile never raises.
# ruff: noqa: PTH100, PTH113
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from aiobr_graph.files.json_records import embedded_json
from aiobr_graph.files.sources import Source, one_source
from aiobr_graph.importers.endings import ending_of
from aiobr_graph.importers.fields import cost_of, dig, name_of, objects, time_of, verdict_of
from aiobr_graph.importers.log_file import Notify, RecordIndex
from aiobr_graph.importers.readers import RDF, grouped_logs, is_chat, read_log
from aiobr_graph.importers.tokens import size_of, tokens_in
from aiobr_graph.importers.transcript import HASH_PREFIX
from aiobr_graph.model.errors import UnreadableError
from aiobr_graph.model.runs import RunRecord
from aiobr_graph.model.usage import TOKEN_KINDS

NAME = "harbor"
_RESULT = "result.json"
# What an agent prints has less than what it saves.
_PRINTED = ("codex-exec", "gemini-stream")


@dataclass
class Trial:
    """A trial, or one step of a trial that has several. `verdict` is its part of `result`.

    `source` is the first of its files that were given, and `logs` those that its agent left.
    `top` is the folder of its result.
    """

    top: Path
    folder: Path
    result: dict[str, Any]
    verdict: dict[str, Any]
    source: Source
    logs: list[Source] = field(default_factory=list)

    @property
    def job(self) -> str:
        return name_of(dig(self.result, "config", "job_id")) or str(self.folder.parent)

    @property
    def setup(self) -> str:
        """Equal for the trials of one job that ran one agent with one model."""
        agent = dig(self.result, "config", "agent")
        names = (dig(self.result, "agent_info", "name"), dig(agent, "model_name"))
        return repr((*map(name_of, names), self.job))

    def verdict_files(self) -> list[Path]:
        """What its run is read from, besides its logs."""
        verifier = sorted((self.folder / "verifier").rglob("*"))
        reports = (each for each in verifier if each.suffix in (".json", ".xml", ".txt"))
        return [self.top / _RESULT, *filter(os.path.isfile, reports)]


def split_trials(sources: list[Source]) -> tuple[list[Trial], list[Source]]:
    """The trials that these files belong to, and the files that belong to none."""
    result_in = cache(_result_in)
    given = {os.path.abspath(source.name) for source in sources}
    trials: dict[Path, Trial] = {}
    others: list[Source] = []
    for source in sources:
        path = Path(os.path.abspath(source.name))
        top = next(filter(result_in, path.parents), None) if os.path.isfile(path) else None
        if top is None:
            others.append(source)
            continue
        result = result_in(top)
        steps = {
            top / "steps" / str(s.get("step_name")): s for s in objects(result.get("step_results"))
        }
        is_taken = source.in_folder and str(top / _RESULT) in given
        for folder, verdict in (steps or {top: result}).items():
            is_log = _may_be_log(path, folder)
            if is_log or path == top / _RESULT:
                is_taken = True
                trial = trials.setdefault(folder, Trial(top, folder, result, verdict, source))
                trial.logs += [source] if is_log else []
        if not is_taken:
            others.append(source)
    return list(trials.values()), others


def _result_in(folder: Path) -> dict[str, Any]:
    result = _json_in(folder / _RESULT)
    signs = {"trial_name", "agent_info", "verifier_result", "step_results"}
    return result if dig(result, "task_name") and result.keys() & signs else {}


def _may_be_log(path: Path, trial: Path) -> bool:
    """Artifacts are what the task made, and no log, but for a trajectory."""
    is_saved = "trajectory" in path.name and path.is_relative_to(trial / "artifacts")
    return is_saved or path.is_relative_to(trial / "agent")


class TrialReader:
    """Reads trials. Those with logs go first, since they name the model that the others used."""

    def __init__(
        self, format_of: Callable[[Source], str | None], notify: Notify, index: RecordIndex
    ) -> None:
        self._format_of, self._notify, self._index = format_of, notify, index

    def read(self, trial: Trial) -> tuple[str, list[RunRecord], str | None]:
        """Its log's format, its own run and then its sub-agents', and the model that is logged."""
        format, runs = self._logged_runs(trial)
        if not runs:
            self._notify(
                "Harbor trials with no log of their agent, kept without steps", trial.source.name
            )
        own = runs[0] if runs else RunRecord(id=HASH_PREFIX, log=trial.source.name)
        if own.model:
            self._index.add_model(trial.setup, own.model)
        run = _judged(_with_id(own, trial), trial, own.model or self._index.only_model(trial.setup))
        failed, count = _tests(trial.folder / "verifier", self._notify)
        run = replace(run, failed_tests=failed, test_count=count or None)
        ids = {each.id for each in runs[1:]}
        children = (
            each if each.parent_id in ids else replace(each, parent_id=run.id) for each in runs[1:]
        )
        return format, [run, *children], own.model

    def _logged_runs(self, trial: Trial) -> tuple[str, list[RunRecord]]:
        """The runs in the fullest of the logs. An agent often leaves one run in several."""
        by_format: dict[str, list[Source]] = {}
        for source in trial.logs:
            with self._telling_faults():
                if (format := self._format_of(source)) not in (None, RDF):
                    by_format.setdefault(str(format), []).append(source)
        for format in sorted(by_format, key=lambda f: (f != "atif", is_chat(f), f in _PRINTED)):
            logs = []
            for group in grouped_logs(by_format.pop(format), format):
                with self._telling_faults():
                    runs = read_log(*group, format=format, notify=self._notify, index=self._index)
                    logs.append([replace(run, log=run.log or group[0].name) for run in runs])
            if runs_kept := _without_copies(filter(None, logs)):
                for other in (source for sources in by_format.values() for source in sources):
                    self._notify("Logs of a Harbor trial that has a fuller one", other.name)
                return format, runs_kept
        return NAME, []

    @contextmanager
    def _telling_faults(self) -> Iterator[None]:
        """An agent that is killed may leave half a file, which must not cost the trial."""
        try:
            yield
        except UnreadableError as error:
            self._notify("Logs of Harbor trials that cannot be read", str(error))


def _without_copies(logs: Iterable[list[RunRecord]]) -> list[RunRecord]:
    """The runs of the fullest log, its main one first, and of the logs that hold other runs."""

    def fullness(run: RunRecord) -> tuple[Any, ...]:
        messages = len(run.closing_messages) + sum(len(step.messages) for step in run.steps)
        return not run.parent_id, bool(run.goal), len(run.steps), messages

    kept: list[RunRecord] = []
    ordered = (sorted(runs, key=fullness, reverse=True) for runs in logs)
    for runs in sorted(ordered, key=lambda runs: fullness(runs[0]), reverse=True):
        # Without an id of its own, a log is most likely an earlier state of the same run.
        is_copy = runs[0].id.startswith(HASH_PREFIX) or any(
            runs[0].id == each.id and not each.is_excerpt for each in kept
        )
        if not (kept and is_copy):
            kept += runs
    return kept


def _with_id(run: RunRecord, trial: Trial) -> RunRecord:
    """Trials that went alike are still several, and a regraded one shares its log with another."""
    name = name_of(trial.result.get("id")) or f"{trial.job}/{trial.result.get('trial_name')}"
    own = ":".join(filter(None, [NAME, name, name_of(trial.verdict.get("step_name"))]))
    if dig(trial.result, "config", "source_trial"):
        return replace(run, id=own, former_ids=(), earlier_ids=(), record_ids=())
    if run.id.startswith(HASH_PREFIX):
        return replace(run, id=own, former_ids=(run.id, *run.former_ids))
    return replace(run, former_ids=(own, *run.former_ids))


def _judged(run: RunRecord, trial: Trial, usual_model: str | None) -> RunRecord:
    """The run with what the trial's files say. A reward or a task there beats the log's."""
    result, verdict = trial.result, trial.verdict
    task = filter(None, map(name_of, (result.get("task_name"), verdict.get("step_name"))))
    exception = verdict.get("exception_info")
    facts = verdict_of({"reward": _reward(trial)}) | {
        "task": "/".join(task),
        "agent": name_of(dig(result, "agent_info", "name")),
        "ended_by": ending_of(
            dig(exception, "exception_type"), dig(exception, "exception_message")
        ),
    }
    timing, spent = verdict.get("agent_execution") or verdict, verdict.get("agent_result")
    gaps = {
        "model": usual_model or name_of(dig(result, "agent_info", "model_info", "name")),
        "started_at": time_of(dig(timing, "started_at")),
        "ended_at": time_of(dig(timing, "finished_at")),
        "cost": cost_of(dig(spent, "cost_usd")) or None,
    }
    if not run.tokens:
        gaps |= _tokens(spent)
    facts |= {name: fact for name, fact in gaps.items() if not getattr(run, name)}
    given: dict[str, Any] = {name: fact for name, fact in facts.items() if fact is not None}
    return replace(run, parent_id=None, **given)


def _tokens(spent: Any) -> dict[str, Any]:
    names = {"prompt": "input", "cached": "cache", "completion": "output"}
    usage = tokens_in({f"{a}_tokens": dig(spent, f"n_{b}_tokens") for a, b in names.items()})
    return {name: getattr(usage, name) for name in TOKEN_KINDS} if size_of(usage) else {}


def _reward(trial: Trial) -> Any:
    rewards = (
        dig(trial.verdict, "verifier_result", "rewards")
        or _json_in(trial.folder / "verifier/reward.json")
        or _json_in(trial.folder / "verifier/reward.txt")
    )
    if isinstance(rewards, dict):
        return next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    return rewards


def _tests(verifier: Path, notify: Notify) -> tuple[tuple[str, ...], int]:
    """Those that failed, and how many ran, by the verifier's CTRF or else JUnit reports."""
    what = "Reports of Harbor's verifiers that cannot be read"
    tests: list[dict[str, Any]] = []
    for file in verifier.rglob("*.json"):
        report = _json_in(file)
        if "ctrf" in file.name.lower() and not isinstance(report, dict):
            notify(what, f"{file}  is not valid JSON")
        tests += objects(dig(report, "results", "tests"))
    failed = [name_of(test.get("name")) for test in tests if test.get("status") == "failed"]
    count = sum(test.get("status") in ("passed", "failed") for test in tests)
    for file in () if tests else verifier.rglob("*.xml"):
        try:
            cases = ElementTree.fromstring(one_source(file).read().lstrip()).iter("testcase")
        except (UnreadableError, ElementTree.ParseError) as error:
            notify(what, f"{file}  {error}")
            continue
        for case in cases:
            count += case.find("skipped") is None
            if case.find("failure") is not None or case.find("error") is not None:
                failed.append("::".join(filter(None, map(case.get, ("classname", "name")))))
    return tuple(filter(None, failed)), count


def _json_in(file: Path) -> Any:
    with suppress(UnreadableError):
        if os.path.isfile(file):
            return embedded_json(one_source(file).read().strip())
    return None
