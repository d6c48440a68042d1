"""Comparing the servers with what the Skills need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import anyio

from aiobr_graph.mcp.servers_file import Address
from aiobr_graph.mcp.skills.compatibility import misfit
from aiobr_graph.mcp.skills.upstreams import Upstream, Upstreams
from aiobr_graph.model.skills import Skill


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
    async def inspect() -> Upstreams:
        upstreams = Upstreams(addresses, timeout, timeout)
        await upstreams.inspect()
        return upstreams

    upstreams = anyio.run(inspect)
    problems = [misfit(skill.procedure, upstreams) for skill in skills]
    return list(map(_server_check, upstreams.by_name.values())), [
        SkillCheck(
            id=skill.id,
            tool=skill.slug,
            approved=skill.approval == "approved",
            ok=problem is None,
            problem=problem,
        )
        for skill, problem in zip(skills, problems, strict=True)
    ]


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
