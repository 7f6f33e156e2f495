"""Sets a kernel's OpenAPI document against its profile."""

from collections.abc import Iterator
from typing import Any

import msgspec
from yarl import URL

from memwarden.cli.check.undecided.surface import Server, Surface, require_success
from memwarden.profiles.route import Profile
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.http import Outbound

# The gateway refuses every other method, and no profile could name one.
_METHODS = ("get", "post", "put", "patch", "delete")


class _Base(msgspec.Struct):
    url: str


class _OpenApi(msgspec.Struct, rename="camel"):
    paths: dict[str, Any]
    servers: list[_Base] = []
    base_path: str = ""  # Swagger's, before OpenAPI 3


async def compare_routes(surface: Surface, profile: Profile, server: Server, path: str) -> None:
    reply = await server.upstream.send(Outbound("GET", path, [], None))
    if reply.status == 404:  # servers can be told to withhold it, and work all the same
        surface.notes.add(f"routes were not compared: {server.setting} has no {path}")
        return
    require_success(reply.status)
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
