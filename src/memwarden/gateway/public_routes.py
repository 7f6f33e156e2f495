"""What a client may ask before it has signed in: public pages, and whether its key is good."""

from collections.abc import Collection

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.gateway.client import Client
from memwarden.gateway.mcp.errors import RpcErrors
from memwarden.gateway.mcp.resource import ProtectedResource
from memwarden.gateway.tenants import Backend
from memwarden.identity.user_tokens import KEY_UNDER_TEST
from memwarden.profiles.reply import keep_only
from memwarden.profiles.request import decode_body
from memwarden.profiles.route import Endpoint, RouteTable
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import BodyLimit, Outbound, Reply, is_id

_SIGN_IN_LIMIT = BodyLimit(4096, "the limit for signing in")


class PublicRoutes:
    def __init__(self, backends: Collection[Backend], settings: Settings) -> None:
        self._json_depth = settings.limits.json_depth
        self._resource = ProtectedResource(settings, (backend.profile for backend in backends))
        self._backends = {
            endpoint.pattern: (backend, endpoint)
            for backend in reversed(list(backends))
            for endpoint in backend.profile.table.endpoints
            if endpoint.public or (endpoint.cases and endpoint.cases[0].rule.sign_in)
        }
        self._table = RouteTable(endpoint for _, endpoint in self._backends.values())

    async def public_page(
        self, path: tuple[str, ...], client: Client, record: Record
    ) -> Reply | None:
        """None unless the path is one. Any other request is made ready for signing in."""
        request, resource = client.request, self._resource
        if metadata := resource.metadata(request, path):
            record.route = "GET /.well-known/oauth-protected-resource"
            record.decision, record.reason = "allow", "PUBLIC"
            return metadata
        if resource.is_endpoint(request.method, path):
            client.errors = RpcErrors(resource.challenge(path))
            resource.check_origin(request)
        found = self._table.find(request.method, path)
        if found is None:
            return None
        backend, endpoint = self._backends[found[0].pattern]
        record.route = endpoint.pattern.text
        if endpoint.public:
            record.decision, record.reason = "allow", "PUBLIC"
            return await self._page(backend, endpoint, found[1])
        await self._take_key_from_body(backend, endpoint, client)
        return None

    async def _page(self, backend: Backend, endpoint: Endpoint, variables: dict[str, str]) -> Reply:
        page = await backend.upstream.send(
            Outbound("GET", endpoint.pattern.target(variables), (), None)
        )
        if page.status != 200:
            raise Refusal(Reason.NOT_FOUND if page.status == 404 else Reason.BAD_REPLY)
        if endpoint.public and endpoint.public.keep:
            return Reply(200, (), keep_only(endpoint.public.keep, page.body, self._json_depth))
        return Reply(
            200, [pair for pair in page.headers if pair[0] == "content-type"][:1], page.body
        )

    async def _take_key_from_body(
        self, backend: Backend, endpoint: Endpoint, client: Client
    ) -> None:
        """The key under test is the only credential that a sign-in page has."""
        field, clients = endpoint.cases[0].rule.sign_in, backend.profile.document.clients
        if field and clients and client.request.header(clients.key_header) is None:
            body = await client.read_body(_SIGN_IN_LIMIT)
            if body and is_id(key := field.get({"body": decode_body(body, self._json_depth)})):
                client.request.raw_headers[clients.key_header.encode()] = [key.encode()]
                client.request.raw_headers[KEY_UNDER_TEST] = []
