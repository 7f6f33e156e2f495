"""What a client may ask before it has signed in: public pages, and whether its key is good."""

from collections.abc import Collection

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.gateway.client import Client
from memwarden.gateway.mcp.errors import RpcErrors
from memwarden.gateway.mcp.resource import ProtectedResource
from memwarden.gateway.tenants import Face
from memwarden.profiles.reply import keep_only
from memwarden.profiles.request import decode_body
from memwarden.profiles.route import Endpoint, RouteTable
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import BodyLimit, Outbound, Reply, is_id

_SIGN_IN_LIMIT = BodyLimit(4096, "the limit for signing in")


class Entrances:
    def __init__(self, faces: Collection[Face], settings: Settings) -> None:
        self._json_depth = settings.limits.json_depth
        self._resource = ProtectedResource(settings, (face.profile for face in faces))
        self._faces = {
            endpoint.pattern: (face, endpoint)
            for face in reversed(list(faces))
            for endpoint in face.profile.table.endpoints
            if endpoint.public or (endpoint.cases and endpoint.cases[0].rule.sign_in)
        }
        self._table = RouteTable(endpoint for _, endpoint in self._faces.values())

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
        face, endpoint = self._faces[found[0].pattern]
        record.route = endpoint.pattern.text
        if endpoint.public:
            record.decision, record.reason = "allow", "PUBLIC"
            return await self._page(face, endpoint, found[1])
        await self._take_key_from_body(face, endpoint, client)
        return None

    async def _page(self, face: Face, endpoint: Endpoint, variables: dict[str, str]) -> Reply:
        page = await face.upstream.send(
            Outbound("GET", endpoint.pattern.target(variables), (), None)
        )
        if page.status != 200:
            raise Refusal(Reason.NOT_FOUND if page.status == 404 else Reason.BAD_REPLY)
        if endpoint.public and endpoint.public.keep:
            return Reply(200, (), keep_only(endpoint.public.keep, page.body, self._json_depth))
        return Reply(
            200, [pair for pair in page.headers if pair[0] == "content-type"][:1], page.body
        )

    async def _take_key_from_body(self, face: Face, endpoint: Endpoint, client: Client) -> None:
        """The key under test is the only credential that a sign-in page has."""
        field, clients = endpoint.cases[0].rule.sign_in, face.profile.document.clients
        if field and clients and client.request.header(clients.key_header) is None:
            body = await client.read_body(_SIGN_IN_LIMIT)
            if body and is_id(key := field.get({"body": decode_body(body, self._json_depth)})):
                client.request.raw_headers[clients.key_header.encode()] = [key.encode()]
