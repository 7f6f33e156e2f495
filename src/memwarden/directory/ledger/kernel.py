"""The gateway's own questions to a kernel that speaks plain JSON over REST."""

from typing import Any
from urllib.parse import quote

from memwarden.directory.interface import Site
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import MISSING
from memwarden.wire.http import Headers, Outbound, Reply, is_plain_segment


class Rejected(Refusal):
    """The kernel found fault with a question. If a client wrote it, the reply is for them."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(Reason.LOOKUP_FAILED, f"the kernel answered a look-up with {reply.status}")
        self.reply = reply


class Kernel:
    def __init__(self, site: Site) -> None:
        self._site = site

    def path_of(self, kind: str, id: str) -> str | None:
        """None if the kernel cannot be asked about such a thing."""
        path = self._site.kinds[kind].path if kind in self._site.kinds else None
        return path.format(id=quote(id, safe="")) if path and is_plain_segment(id) else None

    async def get(self, kind: str, id: str) -> dict[str, Any] | None:
        """None only if the kernel says that it has no such thing."""
        path = self.path_of(kind, id)
        if path and (probe := self._site.kinds[kind].probe):
            path = probe.format(id=quote(id, safe=""))
        if path is None:
            raise Refusal(Reason.LOOKUP_FAILED, f"the kernel cannot be asked about this {kind}")
        return await self.get_at(path)

    async def get_at(self, path: str) -> dict[str, Any] | None:
        found = await self.ask("GET", path)
        if isinstance(found, dict):
            return found
        if found is not MISSING:
            raise Refusal(Reason.LOOKUP_FAILED)
        return None

    async def ask(self, method: str, path: str, body: Any = None) -> Any:
        """The reply's JSON, or MISSING for a 404."""
        reply = await self.send(method, path, body)
        if reply.status == 404:
            return MISSING
        if not 200 <= reply.status < 300:
            raise Rejected(reply)
        if (found := self.json_in(reply)) is MISSING:
            raise Refusal(Reason.LOOKUP_FAILED)
        return found

    async def send(self, method: str, path: str, body: Any = None, headers: Headers = ()) -> Reply:
        sent = None if body is None else strict_json.encode(body)
        headers = [*headers, ("content-type", "application/json")] if sent else headers
        reply = await self._site.upstream.send(Outbound(method, path, headers, sent))
        if reply.status == 401:
            raise Refusal(Reason.UPSTREAM_REJECTED_GATEWAY)
        return reply

    def json_in(self, reply: Reply) -> Any:
        """MISSING if it is not JSON."""
        try:
            return strict_json.decode(reply.body or b"null", self._site.limits.json_depth)
        except strict_json.JsonError:
            return MISSING
