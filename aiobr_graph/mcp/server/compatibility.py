"""Whether the servers, as they are now, can take a Skill's steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import anyio
from jsonschema.validators import Draft202012Validator, validator_for
from referencing import Registry

from aiobr_graph.mcp.jsonrpc import member, trigger_of
from aiobr_graph.mcp.server.upstreams import Upstream, Upstreams
from aiobr_graph.mcp.servers_file import Address
from aiobr_graph.model.errors import NotFoundError
from aiobr_graph.model.skills import Procedure, ProcedureStep, Skill


def route(upstreams: Upstreams, trigger: str) -> tuple[Upstream, str]:
    """The live server of a trigger, and the name that the tool has there."""
    servers = upstreams.by_name.values()
    if not trigger.startswith("mcp://"):
        owners = [server for server in servers if trigger in server.tools]
        if len(owners) != 1:
            names = " and ".join(server.name for server in owners)
            cause = f"both {names} have it" if owners else "none has it"
            raise NotFoundError(f"the tool {trigger} names no server, and {cause}")
        owner, tool = owners[0], trigger
    else:
        owners = [server for server in servers if trigger.startswith(trigger_of(server.name, ""))]
        if not owners:
            name = trigger.removeprefix("mcp://").partition("/")[0]
            raise NotFoundError(f"the server {name} is not among those given")
        owner = max(owners, key=lambda server: len(server.name))
        tool = trigger.removeprefix(trigger_of(owner.name, ""))
    if owner.problem is not None:
        raise NotFoundError(f"the server {owner.name} is down: {owner.problem}")
    if tool not in owner.tools:
        raise NotFoundError(f"the server {owner.name} has no tool {tool}")
    return owner, tool


def misfit(procedure: Procedure, upstreams: Upstreams) -> str | None:
    """Why the required steps cannot be taken, or None if they can."""
    reasons = []
    for step in procedure.steps:
        if not step.optional:
            try:
                server, tool = route(upstreams, step.trigger)
            except NotFoundError as error:
                reasons.append(str(error))
            else:
                reasons += _schema_faults(step, server.tools[tool])
    return "; ".join(dict.fromkeys(reasons)) or None


def violation(schema: dict[str, Any], arguments: dict[str, Any], *, whole: bool) -> str | None:
    """How the arguments break the schema. Unless `whole`, only those given are judged."""
    try:
        # With an empty registry, no $ref is ever fetched.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        for error in validator.iter_errors(arguments):
            if error.path:
                return f"{error.path[0]}: {error.message}"
            if whole:
                return str(error.message)
    except Exception:
        # The schema is broken, or refers elsewhere: its server will judge for itself.
        return None
    return None


def _schema_faults(step: ProcedureStep, schema: dict[str, Any]) -> list[str]:
    properties, required = member(schema, "properties"), schema.get("required")
    given = {argument.name for argument in step.arguments}
    needed = required if isinstance(required, list) else []
    faults = [f"now requires {name}" for name in map(str, needed) if name not in given]
    # Servers mostly ignore an argument that they do not know, and then do something else.
    takes_any = schema.get("additionalProperties", "properties" not in schema) is not False
    takes_any |= any(key in schema for key in ("patternProperties", "allOf", "anyOf", "oneOf"))
    for argument in step.arguments:
        if argument.name not in properties:
            if argument.required and not takes_any:
                faults.append(f"no longer takes {argument.name}")
            continue
        types, seen = _types(properties[argument.name], schema), set(argument.types) - {"null"}
        if types and seen and not seen & (types | ({"integer"} if "number" in types else set())):
            wanted, had = (" or ".join(sorted(kinds)) for kinds in (types, seen))
            faults.append(f"takes {argument.name} as {wanted}, not {had}")
        elif argument.source == "constant":
            fault = violation(schema, {argument.name: argument.value}, whole=False)
            if fault:
                faults.append(f"refuses the constant {fault}")
    return [f"{step.trigger} {fault}" for fault in faults]


def _types(schema: Any, root: dict[str, Any], depth: int = 0) -> set[str]:
    """The JSON types that a schema allows; none if it does not say."""
    schema = member(schema)
    declared, reference = schema.get("type"), schema.get("$ref")
    if declared:
        return set(map(str, declared if isinstance(declared, list) else [declared]))
    options = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(reference, str) and reference.startswith("#/"):
        options = [member(root, *reference[2:].split("/"))]
    if depth > 4 or not isinstance(options, list):
        return set()
    each = [_types(option, root, depth + 1) for option in options]
    return set().union(*each) if all(each) else set()


@dataclass(frozen=True, kw_only=True)
class ServerCheck:
    server: str
    ok: bool
    protocol: str | None
    connect_ms: float | None
    list_ms: float | None
    tools: tuple[str, ...]
    problem: str | None


@dataclass(frozen=True, kw_only=True)
class SkillCheck:
    id: str
    tool: str
    approved: bool
    ok: bool
    problem: str | None


def check(
    addresses: Iterable[Address], skills: Sequence[Skill], timeout: float
) -> tuple[list[ServerCheck], list[SkillCheck]]:
    """Connect to each server once, and compare its tools with what the Skills need."""

    async def inspect() -> Upstreams:
        upstreams = Upstreams(addresses, timeout, timeout)
        # One at a time, or each would be timed while the others start.
        for upstream in upstreams.by_name.values():
            await upstream.inspect(timeout)
        return upstreams

    upstreams = anyio.run(inspect)
    servers = list(map(_server_check, upstreams.by_name.values()))
    return servers, [_skill_check(skill, upstreams) for skill in skills]


def _skill_check(skill: Skill, upstreams: Upstreams) -> SkillCheck:
    problem, approved = misfit(skill.procedure, upstreams), skill.approval == "approved"
    return SkillCheck(
        id=skill.id, tool=skill.slug, approved=approved, ok=not problem, problem=problem
    )


def _server_check(server: Upstream) -> ServerCheck:
    return ServerCheck(
        server=server.name,
        ok=server.problem is None,
        protocol=server.revision,
        connect_ms=server.connect_seconds and round(1000 * server.connect_seconds, 1),
        list_ms=server.list_seconds and round(1000 * server.list_seconds, 1),
        tools=tuple(server.tools),
        problem=server.problem,
    )
