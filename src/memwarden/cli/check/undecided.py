"""What a kernel says that it has, and its profile neither opens nor closes."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any
from uuid import uuid4

import msgspec
from yarl import URL

from memwarden.config.settings import Limits, Tenant
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.mcp.link import Link, Response
from memwarden.gateway.tenants import connect_faces
from memwarden.profiles.request import to_outbound
from memwarden.profiles.route import Profile, Route
from memwarden.profiles.terms import TOOL
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire.fields import dig
from memwarden.wire.http import Outbound
from memwarden.wire.jsonrpc import CAPABILITIES_KEY, REVISIONS, VERSION_KEY, Json, Rpc

# The gateway refuses every other method, and no profile could name one.
_METHODS = ("get", "post", "put", "patch", "delete")
_AT_ONCE, _MAX_PAGES = 8, 100


@dataclass
class Surface:
    """That of one upstream. Where people have servers of their own, what any of them has."""

    routes: set[str] = field(default_factory=set)
    tools: set[str] = field(default_factory=set)
    undecided: set[str] = field(default_factory=set)
    taken_for: dict[str, str] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    problems: set[str] = field(default_factory=set)

    def as_json(self) -> Json:
        return {
            "ok": not self.problems,
            "routes": len(self.routes),
            "tools": len(self.tools),
            "undecided": sorted(self.undecided, key=_by_path),
            "taken_for": dict(sorted(self.taken_for.items())),
            "notes": sorted(self.notes),
            "problems": sorted(self.problems),
        }

    def as_lines(self) -> Iterator[str]:
        yield from (f"  {each}" for each in [*sorted(self.problems), *sorted(self.notes)])
        if self.routes or self.tools or not (self.problems or self.notes):
            listed = f"{len(self.routes)} route(s) and {len(self.tools)} tool(s) listed"
            count = len(self.undecided)
            yield f"  {listed}, {f'{count} undecided and so refused:' if count else 'all decided'}"
        yield from (f"    {each}" for each in sorted(self.undecided, key=_by_path))
        for theirs, ours in sorted(self.taken_for.items()):
            yield f"  {theirs} is a route of its own, but is judged as {ours}"


@dataclass(frozen=True, slots=True)
class _Server:
    setting: str
    url: str
    upstream: Upstream
    tenant: Tenant
    tenant_name: str


class _Base(msgspec.Struct):
    url: str


class _OpenApi(msgspec.Struct, rename="camel"):
    paths: dict[str, Any]
    servers: list[_Base] = []
    base_path: str = ""  # Swagger's, before OpenAPI 3


class _Tool(msgspec.Struct):
    name: str


class _Page(msgspec.Struct, rename="camel"):
    tools: list[_Tool]
    next_cursor: str | None = None


def as_lines(surfaces: dict[str, Surface]) -> Iterator[str]:
    for name, surface in surfaces.items():
        yield from ("", f"upstream {name}", *surface.as_lines())


def added_to(report: Json, surfaces: dict[str, Surface]) -> Json:
    upstreams = {name: surface.as_json() for name, surface in surfaces.items()}
    is_ok = report["ok"] and all(each["ok"] for each in upstreams.values())
    return report | {"ok": is_ok, "upstreams": upstreams}


async def survey_surfaces(deployment: Deployment) -> dict[str, Surface]:
    """By the upstream's name. It only reads, and ends each session that it starts."""
    surfaces, turns = dict[str, Surface](), asyncio.Semaphore(_AT_ONCE)

    async def attempt(surface: Surface, server: _Server, what: str, work: Awaitable[None]) -> None:
        try:
            async with turns:
                await work
        except Refusal as refusal:
            surface.problems.add(f"{server.setting}: {what}: {refusal.detail}")

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        for name, face in connect_faces(deployment).items():
            stack.push_async_callback(face.upstream.close)
            surface, profile = surfaces.setdefault(name, Surface()), face.profile
            doors = [each.cases[0] for each in profile.table.mcp if each.pattern.method == "POST"]
            if not (path := profile.document.openapi):
                surface.notes.add("routes were not compared: the profile names no openapi document")
            for server in _servers(deployment, name, face.upstream):
                if path:
                    work = _compare_routes(surface, profile, server, path)
                    tasks.create_task(attempt(surface, server, f"GET {path}", work))
                for door in doors:
                    work = _compare_tools(
                        surface, profile, server, door, deployment.settings.limits
                    )
                    tasks.create_task(attempt(surface, server, door.pattern.text, work))
    return surfaces


def _servers(deployment: Deployment, name: str, common: Upstream) -> list[_Server]:
    """One for each address and credential with which the gateway would call this upstream."""
    config, found = common.config, dict[object, _Server]()
    for tenant_name, tenant in deployment.settings.tenants.items():
        if tenant.upstream not in (name, config.fronts):
            continue
        token = tenant.token.value if tenant.token and not config.fronts else None
        shared, key = common.with_token(token) if token else common, f"tenants.{tenant_name}"
        if config.fronts or not tenant.people:
            setting = key if token else f"upstreams.{name}"
            found.setdefault(token, _Server(setting, config.url or "", shared, tenant, tenant_name))
            continue
        for who, person in tenant.people.items():
            own = shared.of_person(who, person.url, person.token.value if person.token else None)
            url = person.url or config.url or ""
            found[key, who] = _Server(f"{key}.people.{who}", url, own, tenant, tenant_name)
    return list(found.values())


async def _compare_routes(surface: Surface, profile: Profile, server: _Server, path: str) -> None:
    reply = await server.upstream.send(Outbound("GET", path, [], None))
    if reply.status == 404:  # servers can be told to withhold it, and work all the same
        surface.notes.add(f"routes were not compared: {server.setting} has no {path}")
        return
    _require_success(reply.status)
    try:
        operations = list(_operations(msgspec.json.decode(reply.body), server.url))
    except (ValueError, RecursionError) as error:
        raise Refusal(Reason.BAD_REPLY, f"not an OpenAPI document in JSON: {error}") from None
    for method, template in operations:
        surface.routes.add(name := f"{method} {template}")
        # As a segment of a request, `{id}` fits only a variable.
        found = profile.table.find(method, tuple(template.split("/")[1:]))
        if found is None:
            surface.undecided.add(name)
        elif not found[0].closed and any("{" not in value for value in found[1].values()):
            surface.taken_for[name] = found[0].pattern.text


def _operations(document: Any, url: str) -> Iterator[tuple[str, str]]:
    """With paths as the gateway sees them: from the upstream's URL on."""
    described = msgspec.convert(document, _OpenApi)
    base = URL(described.servers[0].url if described.servers else described.base_path).path
    base = f"/{base.strip('/')}/".replace("//", "/").removeprefix(URL(url).path.rstrip("/") + "/")
    prefix = f"/{base.strip('/')}".rstrip("/")
    for path, item in described.paths.items():
        if not path.startswith("/"):
            continue
        if type(item) is dict and type(reference := item.get("$ref")) is str:
            steps = (
                each.replace("~1", "/").replace("~0", "~") for each in reference.split("/")[1:]
            )
            item = dig(document, tuple(steps)) if reference.startswith("#/") else None
        if type(item) is not dict:
            raise ValueError(f"{path} is not described in it")
        yield from ((method.upper(), prefix + path) for method in _METHODS if method in item)


async def _compare_tools(
    surface: Surface, profile: Profile, server: _Server, door: Route, limits: Limits
) -> None:
    where, upstream = _as_nobody(door, server), server.upstream
    link = Link(limits, None)

    async def ask(method: str, id: int | None, params: Json, revision: str | None) -> Response:
        try:
            async with asyncio.timeout(longest := upstream.config.timeout):
                return await link.ask(upstream, where, Rpc(method, id, params, revision))
        except TimeoutError:
            detail = f"the kernel did not answer within {longest:g} s"
            raise Refusal(Reason.UPSTREAM_TIMEOUT, detail) from None

    # The handshake comes first: asked the newer way, an older server may open a session unasked.
    revision, params = REVISIONS[-2], dict[str, Any]()
    client = {"name": "memwarden", "version": version("memwarden")}
    greeting = {"protocolVersion": revision, "capabilities": {}, "clientInfo": client}
    welcome = await ask("initialize", 0, greeting, None)
    link = Link(limits, welcome.session)
    try:
        if welcome.result is None:
            revision = REVISIONS[-1]
            params["_meta"] = {VERSION_KEY: revision, CAPABILITIES_KEY: {}}
        else:
            agreed = welcome.result.get("protocolVersion")
            revision = agreed if agreed in REVISIONS else revision
            await ask("notifications/initialized", None, {}, revision)
        for number in range(1, _MAX_PAGES + 1):
            page = _page_in(await ask("tools/list", number, params, revision))
            for tool in page.tools:
                surface.tools.add(tool.name)
                if profile.table.named(TOOL, tool.name) is None:
                    surface.undecided.add(f"{TOOL} {tool.name}")
            if page.next_cursor is None:
                return
            params["cursor"] = page.next_cursor
        raise Refusal(Reason.BAD_REPLY, f"its list of tools has over {_MAX_PAGES} pages")
    finally:
        if link.headers:
            headers = [*where.headers, *link.headers, *Rpc(None, None, {}, revision).headers()]
            with suppress(Refusal):
                await upstream.send(Outbound("DELETE", where.target, headers, None))


def _as_nobody(door: Route, server: _Server) -> Outbound:
    """An endpoint's request, with an id that nobody has wherever it names a person or a thing."""
    nobody = str(uuid4())
    known = {"actor.tenant": server.tenant_name, "tenant.service_id": server.tenant.service_id}
    message: dict[str, Any] = {"path": dict.fromkeys(door.pattern.variables.values(), nobody)}
    for place, source in door.rule.pin.items():
        place.set(message, known.get(source.name, nobody) if source.name else source.resolve(None))
    return to_outbound(door, message)


def _page_in(response: Response) -> _Page:
    _require_success(response.status)
    if response.error:
        raise Refusal(Reason.BAD_REPLY, f"tools/list gave the error {response.error['code']}")
    try:
        return msgspec.convert(response.result, _Page)
    except msgspec.ValidationError:
        raise Refusal(Reason.BAD_REPLY, "tools/list gave no list of named tools") from None


def _require_success(status: int) -> None:
    if status == 401:
        raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
    if status != 200:
        raise Refusal(Reason.BAD_REPLY, f"the kernel's status is {status}")


def _by_path(name: str) -> tuple[str, str]:
    method, _, path = name.partition(" ")
    return path, method
