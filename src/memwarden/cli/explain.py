"""`memwarden explain`: how a request would be decided, or how a past one was."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from memwarden.admin.names import person_named, tenant_named
from memwarden.audit import Record
from memwarden.cli.audit.comparisons import changes_in_words
from memwarden.cli.audit.log import LogReader
from memwarden.cli.common import (
    DEFAULT_CONFIG,
    Config,
    Json,
    argument,
    fail,
    option,
    secret_from_environment,
)
from memwarden.cli.common.tenants import state_of
from memwarden.cli.common.terminal import print_json, say
from memwarden.gateway.deployment import Deployment, load_deployment
from memwarden.gateway.health import Health
from memwarden.gateway.mcp.resource import ProtectedResource
from memwarden.gateway.own_routes import PREFIXES
from memwarden.gateway.read_only import Gap
from memwarden.gateway.rehearsal import Rehearsal, Script, Stage
from memwarden.identity.caller import Caller
from memwarden.profiles.request import to_outbound
from memwarden.state.database import Database
from memwarden.state.people import find_person
from memwarden.wire import strict_json
from memwarden.wire.fields import is_given
from memwarden.wire.http import Request, is_id, path_segments

TOKEN_VARIABLE = "MEMWARDEN_TOKEN"  # noqa: S105

_ADVICE = {
    Gap.SHARED_BEARER: f"{Gap.SHARED_BEARER.value}; give --user, or a person's own token",
    Gap.NEEDS_KEY: f"{Gap.NEEDS_KEY.value}, which is a write; --mint-keys allows it",
}


def explain(
    method: Annotated[
        str, argument("METHOD|REQUEST_ID", "Such as GET; or an id from the audit log.")
    ],
    target: Annotated[str | None, argument("[PATH]", "With any query, after a method.")] = None,
    user: Annotated[
        str | None, option(f"Who asks. Default: whoever holds {TOKEN_VARIABLE}.")
    ] = None,
    tenant: Annotated[str | None, option("Needed where there are several.")] = None,
    realm: Annotated[str | None, option("The user's, where there are several.")] = None,
    data: Annotated[str, option("The body, or a tool's arguments, as JSON.", "--data", "-d")] = "",
    headers: Annotated[
        list[str] | None, option("NAME: VALUE; may be repeated.", "--header", "-H")
    ] = None,
    tool: Annotated[str | None, option("A tool to call at PATH, an MCP endpoint.")] = None,
    logs: Annotated[
        list[Path] | None,
        option("Where to look for REQUEST_ID; - is standard input. Default: audit.path.", "--log"),
    ] = None,
    mint_keys: Annotated[
        bool, option("Let it mint and revoke a kernel key, if a fact needs one.", "--mint-keys")
    ] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Show how a request would be decided, without sending it; or by its id, how one was."""
    if target is None:
        answers = _recorded(method, LogReader(logs or (), config))
    else:
        request = _request(method, target, headers or [], tenant, has_user=user is not None)
        deployment, body = load_deployment(config), data.encode(errors="surrogateescape")
        if tool is not None:
            _require_an_endpoint(deployment, request)
            body = _tool_call(tool, body)
        with state_of(deployment, to_change=False) as database:
            caller = None if user is None else _caller(deployment, database, user, realm, tenant)
            stage = Stage(deployment, database, may_mint_keys=mint_keys)
            answers = [_as_json(asyncio.run(_rehearsed(stage, caller, request, body)))]
    for number, shown in enumerate(answers):
        if as_json:
            print_json(shown)
        else:
            say(*[""] * bool(number), *_as_lines(shown))


def _recorded(request_id: str, log: LogReader) -> list[dict[str, Any]]:
    """Its record; then its stream's end, and shadow mode's comparison, if it had those."""
    found = [msgspec.to_builtins(each) for each in log if each.request_id == request_id]
    if not found:
        fail("the audit log has no such request id; for a new request, give METHOD and PATH")
    return [{key: value for key, value in each.items() if value} for each in found]


def _request(
    method: str, target: str, lines: list[str], tenant: str | None, *, has_user: bool
) -> Request:
    if not has_user:
        token = secret_from_environment(TOKEN_VARIABLE) or fail(
            f"give --user, or a bearer in {TOKEN_VARIABLE}"
        )
        lines = [*lines, f"authorization: Bearer {token.value}"]
    headers: dict[bytes, list[bytes]] = {}
    for line in [*lines, *([f"x-memory-tenant: {tenant}"] if tenant else [])]:
        name, colon, value = line.encode(errors="surrogateescape").partition(b":")
        if not colon:
            fail("--header must be NAME: VALUE")
        headers.setdefault(name.strip().lower(), []).append(value.strip())
    path, _, query = target.encode(errors="surrogateescape").partition(b"?")
    request = Request(method.upper(), path, query, headers, None)
    if Health.is_probe(request) or target.partition("?")[0].lstrip("/").split("/")[0] in PREFIXES:
        fail("the gateway answers that path itself; only a call to a kernel can be explained")
    return request


def _caller(
    deployment: Deployment, database: Database, user: str, realm: str | None, tenant: str | None
) -> Caller:
    """Someone whom only their SSO knows is taken to be in the tenant, without roles."""
    settings = deployment.settings
    if not all(is_id(name) for name in (user, realm) if name is not None):
        fail("--user and --realm must be printable text")
    with database.connected() as db:
        stored = find_person(db, realm or settings.auth.user_realm, user)
        if stored and stored.memberships:
            return Caller("assumed", realm or stored.realm, user)
        name = tenant_named(settings, tenant)
        return Caller("assumed", *person_named(db, settings, name, user, realm), {name: ()})


def _require_an_endpoint(deployment: Deployment, request: Request) -> None:
    resource = ProtectedResource(deployment.settings, deployment.profiles.values())
    if request.method != "POST" or not resource.is_endpoint(
        "POST", path_segments(request.raw_path)
    ):
        fail("--tool needs POST, and the path of an MCP endpoint")


def _tool_call(tool: str, arguments: bytes) -> bytes:
    """The arguments go in as they are, so that the gateway's own parser judges them."""
    call = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%b,"arguments":%b}}'
    return call % (strict_json.encode(tool), arguments or b"{}")


async def _rehearsed(
    stage: Stage, caller: Caller | None, request: Request, body: bytes
) -> Rehearsal:
    rehearsal = Rehearsal(Record(request_id=""))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(stage.close)
        await stage.rehearse(rehearsal, request, body, Script(), caller)
    if rehearsal.gap not in (None, Gap.NO_REPLY):
        fail(_ADVICE.get(rehearsal.gap) or rehearsal.gap.value)
    return rehearsal


def _as_json(rehearsal: Rehearsal) -> dict[str, Any]:
    shown: dict[str, Any] = msgspec.to_builtins(rehearsal.record)
    del shown["time"]
    if actor := rehearsal.actor:
        shown |= {"kernel_user": actor.user, "roles": list(actor.roles)}
    shown["facts"] = [
        {
            key: getattr(resource, key)
            for key in ("kind", "id", "owner", "visibility", "team", "channel")
        }
        | {"shares": [share.to + _until(share.until) for share in resource.shares]}
        | {relation.value: holds for relation, holds in relations.items()}
        for resource, relations in rehearsal.facts.items()
    ]
    if forwarding := rehearsal.forwarding:
        rule = forwarding.route.rule
        for field in filter(None, (rule.sign_in, rule.own_key)):
            if is_given(field.get(forwarding.message)):
                field.set(forwarding.message, "***")
        sent = to_outbound(forwarding.route, forwarding.message, rehearsal.door)
        shown["rewritten"] = {
            "method": sent.method,
            "target": sent.target,
            "headers": dict(sent.headers),
            "body": sent.body.decode() if sent.body else None,
        }
        shown["hook"] = rule.hook
    return {key: value for key, value in shown.items() if value}


def _until(moment: float) -> str:
    return (
        ""
        if moment == math.inf
        else f" until {datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"
    )


def _as_lines(shown: dict[str, Any]) -> Iterator[str]:
    for key, value in shown.items():
        if key == "rewritten":
            yield f"{key:12}{value['method']} {value['target']}"
            yield from (f"{'':12}{name}: {each}" for name, each in value["headers"].items())
            yield from [f"{'':12}{value['body']}"] if value["body"] else []
        elif key == "changes":
            for number, change in enumerate(changes_in_words(value)):
                yield f"{'' if number else key:12}{change}"
        elif key == "unknown":
            for number, name in enumerate(value):
                cause = Gap[name].value if name in Gap.__members__ else ""
                yield f"{'' if number else key:12}{name}: {cause}"
        elif key == "hook":
            yield f"{key:12}{value}, which is not run here, and may still change or refuse the call"
        else:
            for number, each in enumerate(value if type(value) is list else [value]):
                yield f"{'' if number else key:11} {_in_words(each)}"


def _in_words(value: Any) -> str:
    match value:
        case dict():
            given = ((key, each) for key, each in value.items() if each not in (None, []))
            return ", ".join(f"{key} {_in_words(each)}" for key, each in given)
        case list():
            return " and ".join(value)
        case bool():
            return "yes" if value else "no"
    return str(value)
