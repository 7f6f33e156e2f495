"""What a kernel says that it has, and its profile neither opens nor closes."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import AsyncExitStack

from memwarden.cli.check.undecided.routes import compare_routes
from memwarden.cli.check.undecided.surface import Server, Surface
from memwarden.cli.check.undecided.tools import compare_tools
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.tenants import connect_backends
from memwarden.refusal import Refusal
from memwarden.upstream import Upstream
from memwarden.wire.jsonrpc import Json

_AT_ONCE = 8


def as_lines(surfaces: dict[str, Surface]) -> Iterator[str]:
    for name, surface in surfaces.items():
        yield from ("", f"upstream {name}", *surface.as_lines())


def added_to(report: Json, surfaces: dict[str, Surface]) -> Json:
    upstreams = {name: surface.as_json() for name, surface in surfaces.items()}
    is_ok = report["ok"] and all(each["ok"] for each in upstreams.values())
    return report | {"ok": is_ok, "upstreams": upstreams}


async def survey_surfaces(deployment: Deployment) -> dict[str, Surface]:
    """By the upstream's name. It only reads, and ends each session that it starts."""
    surfaces, slots = dict[str, Surface](), asyncio.Semaphore(_AT_ONCE)

    async def attempt(surface: Surface, server: Server, what: str, work: Awaitable[None]) -> None:
        try:
            async with slots:
                await work
        except Refusal as refusal:
            surface.problems.add(f"{server.setting}: {what}: {refusal.detail}")

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        for name, backend in connect_backends(deployment).items():
            stack.push_async_callback(backend.upstream.close)
            surface, profile = surfaces.setdefault(name, Surface()), backend.profile
            endpoints = [
                each.cases[0] for each in profile.table.mcp if each.pattern.method == "POST"
            ]
            if not (path := profile.document.openapi):
                surface.notes.add("routes were not compared: the profile names no openapi document")
            for server in _servers(deployment, name, backend.upstream):
                if path:
                    work = compare_routes(surface, profile, server, path)
                    tasks.create_task(attempt(surface, server, f"GET {path}", work))
                for endpoint in endpoints:
                    work = compare_tools(
                        surface, profile, server, endpoint, deployment.settings.limits
                    )
                    tasks.create_task(attempt(surface, server, endpoint.pattern.text, work))
    return surfaces


def _servers(deployment: Deployment, name: str, common: Upstream) -> list[Server]:
    """One for each address and credential with which the gateway would call this upstream."""
    config, found = common.config, dict[object, Server]()
    for tenant_name, tenant in deployment.settings.tenants.items():
        if tenant.upstream not in (name, config.fronts):
            continue
        token = tenant.token.value if tenant.token and not config.fronts else None
        shared, key = common.with_token(token) if token else common, f"tenants.{tenant_name}"
        if config.fronts or not tenant.people:
            setting = key if token else f"upstreams.{name}"
            found.setdefault(token, Server(setting, config.url or "", shared, tenant, tenant_name))
            continue
        for who, person in tenant.people.items():
            own = shared.of_person(who, person.url, person.token.value if person.token else None)
            url = person.url or config.url or ""
            found[key, who] = Server(f"{key}.people.{who}", url, own, tenant, tenant_name)
    return list(found.values())
