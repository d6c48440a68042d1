"""The ledger's own tools. Each runs on a worker thread."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, get_type_hints

from mcp import types

from aiobr_graph.ledger import Ledger
from aiobr_graph.mcp.artifacts import artifact_uri
from aiobr_graph.mcp.replies import REPLY_LENGTH, VALUE_LENGTH, Reply, clipped, fitting, schema_of
from aiobr_graph.mcp.server import inputs, outputs
from aiobr_graph.mcp.servers_file import Address
from aiobr_graph.mcp.sessions import Session, named_run
from aiobr_graph.model.errors import NotFoundError, UsageError
from aiobr_graph.model.memories import BINDING_KINDS, LASTING_KINDS
from aiobr_graph.model.runs import Step, Trajectory
from aiobr_graph.report import diff_formats
from aiobr_graph.report.formats import headline
from aiobr_graph.text.names import scope_name, short
from aiobr_graph.text.tool_calls import trigger_named

Meta = Mapping[str, Any] | None

_MOST_ITEMS = 200
_CITED = 3
_QUERY_LIMITS: dict[str, Any] = {"timeout": 10, "max_rows": 10_000, "max_bytes": 16 * 2**20}
_READS = {"read_only_hint": True}
_ADDS = {"read_only_hint": False, "destructive_hint": False, "idempotent_hint": False}
_CHANGES = {"read_only_hint": False, "destructive_hint": True, "idempotent_hint": True}
_HINTS = {
    "remember": _ADDS,
    "recall": _READS,
    "retract": _CHANGES,
    "suggest": _READS,
    "begin_run": _ADDS,
    "end_run": _ADDS | {"idempotent_hint": True},
    "replay": _READS,
    "query": _READS,
    "check": _READS,
    "report": _READS,
    "diff": _READS,
    "erase": _CHANGES,
    "approve": _CHANGES,
}
_ONLY_IF_ALLOWED = ("erase", "approve")


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of `aiobr mcp serve`. `allowed` holds any of `rules`, `erase` and `approve`."""

    session: str | None = None
    scope: str | None = None
    read_only: bool = False
    allowed: Collection[str] = ()
    servers: Sequence[Address] | None = None
    execute: bool = False
    probe: float = 10
    timeout: float = 120


@dataclass(frozen=True)
class OwnTool:
    listing: types.Tool
    takes: type[inputs.Arguments]
    call: Callable[[Any, Meta], Reply]


class Tools:
    def __init__(
        self, ledger: Ledger, session: Session, options: Options, want_evolve: Callable[[], None]
    ) -> None:
        self._ledger, self._session, self._want_evolve = ledger, session, want_evolve
        self._scope, self._allowed = options.scope, options.allowed
        self._read_only = options.read_only

    def offered(self) -> dict[str, OwnTool]:
        return {
            name: self._tool(name)
            for name, hints in _HINTS.items()
            if (hints is _READS or not self._read_only)
            and (name in self._allowed or name not in _ONLY_IF_ALLOWED)
        }

    def _tool(self, name: str) -> OwnTool:
        method = getattr(self, name)
        takes, gives = (get_type_hints(method)[part] for part in ("asked", "return"))
        schema: dict[str, Any] = schema_of(takes)
        if self._scope:
            schema["properties"].pop("scope", None)
        listing = types.Tool(
            name=name,
            title=name.replace("_", " ").capitalize(),
            description=" ".join((takes.__doc__ or name).split()),
            input_schema=schema,
            output_schema=schema_of(gives),
            annotations=types.ToolAnnotations.model_validate(
                _HINTS[name] | {"open_world_hint": False}
            ),
        )
        return OwnTool(listing, takes, method)

    def remember(self, asked: inputs.Remember, meta: Meta) -> outputs.Remembered:
        self._require_permission(asked.kind, "write")
        given: dict[str, Any] = dict(asked, scope=self._scope_of(asked.scope))
        return outputs.Remembered.of(self._ledger.remember(**given))

    def recall(self, asked: inputs.Recall, meta: Meta) -> outputs.Memories:
        given: dict[str, Any] = dict(asked, limit=min(asked.limit, _MOST_ITEMS))
        given["scope"] = self._scope_of(asked.scope)
        found = self._ledger.recall(**given)
        binding_first = sorted(found, key=lambda memory: memory.kind not in BINDING_KINDS)
        fit = {memory.id: memory for memory in fitting(map(outputs.Memory.of, binding_first))}
        kept = [fit[id] for memory in found if (id := clipped(memory.id)) in fit]
        return outputs.Memories(memories=kept, truncated=len(kept) < len(found))

    def retract(self, asked: inputs.Retract, meta: Meta) -> outputs.Changed:
        iri = self._removable(asked, "retract")
        self._ledger.retract(iri, reason=asked.reason)
        self._want_evolve()
        return self._changed(iri)

    def erase(self, asked: inputs.Erase, meta: Meta) -> outputs.Changed:
        return self._changed(self._ledger.erase(self._removable(asked, "erase")).id)

    def approve(self, asked: inputs.Approve, meta: Meta) -> outputs.Changed:
        return self._changed(self._ledger.approve(asked.name).id)

    def suggest(self, asked: inputs.Suggest, meta: Meta) -> outputs.Suggestions:
        steps = self._so_far(asked.steps, meta)[1]
        limit = min(asked.limit, _MOST_ITEMS)
        found = self._ledger.suggest(asked.goal, steps=steps, cue=asked.cue, limit=limit)
        reach = self._ledger.reach(self._scope)
        # A pitfall quotes the latest error of any run, which may be of another scope.
        if reach.hidden:
            found = [replace(one, pitfalls=()) for one in found]
        kept = fitting(
            outputs.Suggestion.of(
                one,
                evidence=fitting(reach.of(one.evidence), VALUE_LENGTH // 8),
                pitfalls=fitting(map(outputs.Pitfall.of, one.pitfalls), VALUE_LENGTH),
            )
            for one in found
        )
        return outputs.Suggestions(suggestions=kept, truncated=len(kept) < len(found))

    def check(self, asked: inputs.Check, meta: Meta) -> outputs.Objections:
        goal, steps = self._so_far(asked.steps, meta)
        call = Step(self._trigger_meant(asked.trigger), arguments=asked.arguments, cue=asked.cue)
        found = self._ledger.check(call, goal=asked.goal or goal, steps=steps)
        reach = self._ledger.reach(self._scope)
        found = [one for one in found if reach.has_learned(one.guard)]
        kept = fitting(
            outputs.Objection.of(one, evidence=reach.of(one.evidence)[:_CITED]) for one in found
        )
        return outputs.Objections(objections=kept, truncated=len(kept) < len(found))

    def report(self, asked: inputs.Report, meta: Meta) -> outputs.Report:
        if not self._read_only:
            self._ledger.catch_up()
        reach = self._ledger.reach(self._scope)
        if reach.hidden:
            found = self._ledger.report_within(reach)
            title = (
                "Some runs are of other scopes, so this has only errors and Guards without them."
            )
        else:
            found = self._ledger.report(learn=False)
            problems = (f"A claim was left out. {clipped(each)}" for each in found.problems)
            title = " ".join([headline(found.totals), *problems])
        sections = []
        for section in found.sections:
            claims = (
                outputs.Claim.of(one, details=[*map(clipped, one.details)], runs=one.runs[:_CITED])
                for one in section.claims
            )
            kept = fitting(claims, REPLY_LENGTH // len(found.sections))
            omitted = section.omitted + len(section.claims) - len(kept)
            sections.append(outputs.Section.of(section, claims=kept, omitted=omitted))
        return outputs.Report(headline=title, sections=sections)

    def diff(self, asked: inputs.Diff, meta: Meta) -> outputs.Diff:
        hidden = self._ledger.reach(self._scope).hidden
        found = self._ledger.diff_without(hidden, asked.base, asked.new)
        head, *sides = diff_formats.table(found)
        lines = [", ".join(map(" ".join, zip(head, row, strict=True))).strip() for row in sides]
        lines += [f"{title}: {line}" for title, said in diff_formats.parts(found) for line in said]
        whole = [found.better, found.worse, lines]
        rooms = (VALUE_LENGTH, VALUE_LENGTH, REPLY_LENGTH - 3 * VALUE_LENGTH)
        kept = [fitting(map(clipped, each), room) for each, room in zip(whole, rooms, strict=True)]
        return outputs.Diff.of(
            found,
            better=kept[0],
            worse=kept[1],
            summary=diff_formats.summary(found),
            changes=kept[2],
            truncated=kept != whole,
        )

    def begin_run(self, asked: inputs.BeginRun, meta: Meta) -> outputs.Begun:
        given: dict[str, Any] = dict(asked, id=asked.id or named_run(meta))
        reach = self._ledger.reach(self._scope)
        if given["id"] and not self._scope and not reach.has_run_named(given["id"]):
            raise UsageError("that id is taken; give another")
        run = self._ledger.run(**given, scope=self._scope)
        notices = []
        if displaced := self._session.begin(run.id):
            notices.append(
                f"The run {displaced} was not ended. This session's calls now go to the new one."
            )
        if given["id"] and (outcome := self._ledger.replay(run.id).outcome) != "unknown":
            notices.append(
                f"This resumes a run that ended as a {outcome}. For a new task, give a new id."
            )
        return outputs.Begun(id=run.id, notice=" ".join(notices) or None)

    def end_run(self, asked: inputs.EndRun, meta: Meta) -> outputs.Ended:
        iri = self._run_called(asked.id).id
        self._ledger.run(id=iri).finish(asked.outcome, reward=asked.reward, answer=asked.answer)
        current = self._session.current()
        with suppress(NotFoundError):
            if current and (current == iri or self._run_called(current).id == iri):
                self._session.leave(current)
        self._want_evolve()
        ended = self._ledger.replay(iri)
        return outputs.Ended.of(ended, steps=len(ended.steps))

    def replay(self, asked: inputs.Replay, meta: Meta) -> outputs.Replayed:
        run = self._replayed(asked.run)
        steps = fitting(
            (
                outputs.Step.of(step, artifact=step.artifact and artifact_uri(step.artifact))
                for step in run.steps[asked.offset :]
            ),
            REPLY_LENGTH - 2 * VALUE_LENGTH,
        )
        end, total = asked.offset + len(steps), len(run.steps)
        more = end if end < total else None
        return outputs.Replayed.of(run, steps=steps, total_steps=total, next_offset=more)

    def query(self, asked: inputs.Query, meta: Meta) -> outputs.Answer:
        given: dict[str, Any] = dict(asked, scopes=[self._scope] if self._scope else [])
        return outputs.plain_answer(
            self._ledger.sparql(**given, graph_type="application/n-triples", **_QUERY_LIMITS)
        )

    def _so_far(
        self, given: list[inputs.PastStep] | None, meta: Meta
    ) -> tuple[str | None, Sequence[Step]]:
        """The steps given, or else the present run's goal and steps."""
        if given is None and (name := named_run(meta) or self._session.current()):
            with suppress(NotFoundError):
                run = self._run_called(name)
                return run.goal, run.steps
        return None, [Step(**dict(step)) for step in given or ()]

    def _trigger_meant(self, name: str) -> str:
        """The trigger of a tool that a model knows as `mcp__server__tool`, or by its bare name."""
        trigger, known = trigger_named(name), {guard.trigger for guard in self._ledger.guards()}
        alike = [each for each in known if each and each.endswith(f"/{trigger}")]
        return alike[0] if len(alike) == 1 and trigger not in known else trigger

    def _scope_of(self, asked: str | None) -> str | None:
        if self._scope and asked not in (None, self._scope):
            raise UsageError("this server's scope is fixed; leave scope out")
        return self._scope or scope_name(asked)

    def _changed(self, iri: str) -> outputs.Changed:
        return outputs.Changed(id=iri, world_version=self._ledger.world_version)

    def _replayed(self, name: str) -> Trajectory:
        run = self._ledger.replay(self._ledger.reach(self._scope).run_named(name))
        if run.scope not in (None, self._scope):
            raise NotFoundError(f"the ledger holds no run {short(name)}")
        return run

    def _run_called(self, name: str) -> Trajectory:
        """The run of exactly this name: the start of an id won't do."""
        with suppress(NotFoundError):
            run = self._replayed(name)
            if not run.id.rpartition("/")[2][:-1].startswith(name.removeprefix("run/")):
                return run
        raise NotFoundError(f"there is no run {short(name)}; give the id that begin_run returned")

    def _removable(self, asked: inputs.Retract | inputs.Erase, verb: str) -> str:
        scope, found = self._scope_of(asked.scope), self._ledger.why(asked.name, limit=0)
        reach = self._ledger.reach(scope)
        if found.scope not in (None, scope) or not (
            reach.has(found.id) and reach.has_learned(found.id)
        ):
            raise NotFoundError(f"no memory {short(found.id)} is in reach; check the id and scope")
        if scope and not found.scope and found.kind != "run" and found.status != "erased":
            raise UsageError(f"all scopes share {short(found.id)}, so one may not {verb} it")
        self._require_permission(found.kind, verb)
        return found.id

    def _require_permission(self, kind: str, verb: str) -> None:
        if kind in LASTING_KINDS and "rules" not in self._allowed:
            raise UsageError(
                f"an MCP client may not {verb} a memory of kind {kind}; ask the user, who can do "
                "it on the command line or start the server with --allow rules"
            )
