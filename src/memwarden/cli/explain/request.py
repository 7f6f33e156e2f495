"""Makes, from flags, the request and the caller that the gateway would see."""

from memwarden.admin.names import person_named, tenant_named
from memwarden.cli.common import fail, secret_from_environment
from memwarden.cli.common.environment import TOKEN_VARIABLE
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.health import Health
from memwarden.gateway.mcp.resource import ProtectedResource
from memwarden.gateway.own_routes import PREFIXES
from memwarden.identity.caller import Caller
from memwarden.state.database import Database
from memwarden.state.people import find_person
from memwarden.wire import strict_json
from memwarden.wire.http import Request, is_id, path_segments


def build_request(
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


def assume_caller(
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


def require_an_endpoint(deployment: Deployment, request: Request) -> None:
    resource = ProtectedResource(deployment.settings, deployment.profiles.values())
    if request.method != "POST" or not resource.is_endpoint(
        "POST", path_segments(request.raw_path)
    ):
        fail("--tool needs POST, and the path of an MCP endpoint")


def tool_call(tool: str, arguments: bytes) -> bytes:
    """The arguments go in as they are, so that the gateway's own parser judges them."""
    call = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%b,"arguments":%b}}'
    return call % (strict_json.encode(tool), arguments or b"{}")
