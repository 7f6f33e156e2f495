"""Each tenant with its kernel, as a command sees it without a gateway."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import select

from memwarden.cache.versions import Versions
from memwarden.cli.common.terminal import noted, unless_main
from memwarden.directory.survey import Surveyor
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.tenants import connect_backends, connect_tenants
from memwarden.identity.kernel_ids import in_one_space, is_in_tenant, person_in_one_space
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.state.schema import memberships, users


@dataclass(frozen=True)
class TenantView:
    tenant: str
    kernel: str  # the upstream's name
    address: str  # the same for two upstreams that are one kernel
    separate_sessions: bool
    surveyor: Surveyor
    stored: dict[str, str]  # the kernel user id of each username

    def name_of(self, id: str) -> str:
        """A kernel user, as the operator knows them."""
        if (
            self.surveyor.keeps_ledger
            and is_in_tenant(id, self.tenant)
            and (person := person_in_one_space(id))
        ):
            return noted(person[1], unless_main(person[0]))
        username = self._usernames.get(id, id)
        return id if username == id else noted(username, f"as {id}")

    @cached_property
    def _usernames(self) -> dict[str, str]:
        return {id: username for username, id in self.stored.items()}

    async def require_access(self) -> None:
        for check in await self.surveyor.check_settings():
            if check.problem:
                detail = f"tenants.{self.tenant}: {check.setting}: {check.problem}"
                raise Refusal(Reason.LOOKUP_FAILED, detail)


@asynccontextmanager
async def tenant_views(
    deployment: Deployment, database: Database
) -> AsyncIterator[list[TenantView]]:
    backends, views = connect_backends(deployment), []
    async with AsyncExitStack() as stack:
        for backend in backends.values():
            stack.push_async_callback(backend.upstream.close)
        for tenant in connect_tenants(
            deployment, backends, database, Versions(database, 0)
        ).values():
            stack.push_async_callback(tenant.connection.close)
            kernel, surveyor = tenant.config.upstream, tenant.connection.surveyor()
            views.append(
                TenantView(
                    tenant.name,
                    kernel,
                    deployment.settings.upstreams[kernel].address,
                    tenant.separate_sessions,
                    surveyor,
                    _stored_users(database, tenant.name, in_ledger=surveyor.keeps_ledger),
                )
            )
        yield views


def _stored_users(database: Database, tenant: str, *, in_ledger: bool) -> dict[str, str]:
    members = select(users.c.realm, *memberships.c["username", "kernel_user"]).select_from(
        memberships.join(users)
    )
    with database.connected() as connection:
        rows = connection.execute(members.where(memberships.c.tenant == tenant))
        if in_ledger:
            return {row.username: in_one_space(tenant, row.realm, row.username) for row in rows}
        return {row.username: row.kernel_user for row in rows}
