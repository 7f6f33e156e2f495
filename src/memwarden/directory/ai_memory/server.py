"""The gateway's own questions to the server."""

from typing import Any

from memwarden.cache.memo import Memo
from memwarden.directory.ai_memory.names import Name
from memwarden.directory.interface import Site
from memwarden.directory.ledger.kernel import Kernel
from memwarden.identity.kernel_ids import of_group
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig

_PROJECTS = "/api/v1/projects"
_RECHECK_AFTER = 60


class Server:
    def __init__(self, site: Site) -> None:
        self._tenant, self._kernel = site.tenant, Kernel(site)
        self._tells_users_apart: Memo[bool] = Memo(_RECHECK_AFTER, 1, lambda is_so: is_so or None)

    async def projects(self) -> dict[Name, dict[str, Any]]:
        """Everyone's, each with the server's figures."""
        as_tenant = [("x-memory-actor-user", of_group(self._tenant))]
        reply = await self._kernel.send("GET", _PROJECTS, headers=as_tenant)
        rows = self._kernel.json_in(reply) if reply.status == 200 else None
        if type(rows) is not list:
            raise Refusal(Reason.LOOKUP_FAILED, "the kernel lists no projects; see --enable-web")
        return {name: row for row in rows if (name := _name_in(row))}

    async def require_users_apart(self) -> None:
        """With any other token it ignores who is named, and hands each handoff to anyone."""

        async def needs_a_name() -> bool:
            return (await self._kernel.send("GET", _PROJECTS)).status == 400

        is_so = await self._tells_users_apart.get((), needs_a_name)
        if not is_so:
            cause = "the upstream's token must be the kernel's actor_proxy_bearer_token"
            raise Refusal(Reason.LOOKUP_FAILED, cause)


def _name_in(row: Any) -> Name | None:
    return Name.at(dig(row, ("workspace_name",)), dig(row, ("project_name",)))
