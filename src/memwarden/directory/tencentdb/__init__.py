"""TencentDB Agent Memory keeps owners, teams and bindings itself, under `/v3/meta`."""

import re
from collections.abc import Mapping

from memwarden.config.document import Invalid
from memwarden.config.settings import Limits, Settings, Tenant
from memwarden.directory.interface import Adapter, Directory, Keyring
from memwarden.directory.tencentdb.api import Api
from memwarden.directory.tencentdb.facts import KernelDirectory
from memwarden.directory.tencentdb.keys import KernelKeyring
from memwarden.upstream import Upstream

_SERVICE_ID = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*")


def _check_tenants(settings: Settings, tenants: Mapping[str, Tenant]) -> None:
    users_of_database: dict[tuple[str, str], str] = {}
    for name, tenant in tenants.items():
        key = f"tenants.{name}"
        if tenant.lookup_key is None:
            raise Invalid(f"{key}.lookup_key", "is required: the key of any ordinary kernel user")
        # The kernel makes a file path of it, unchecked.
        if tenant.service_id is None or not _SERVICE_ID.fullmatch(tenant.service_id):
            raise Invalid(
                f"{key}.service_id",
                "may hold letters, digits, _, - and dots, but not start with a dot",
            )
        # It names the metadata's database after this form of it.
        database = tenant.service_id.replace(".", "_")[:50].lower()
        kernel = settings.upstreams[tenant.upstream].url.rstrip("/").lower()
        other = users_of_database.setdefault((kernel, database), name)
        if other != name:
            raise Invalid(
                f"{key}.service_id", f"the kernel would give it the same data as tenants.{other}"
            )


def _connect(
    name: str, tenant: Tenant, upstream: Upstream, limits: Limits
) -> tuple[Directory, Keyring]:
    assert tenant.service_id and tenant.lookup_key, "see _check_tenants"  # noqa: PT018, S101
    lookup = Api(upstream, tenant.service_id, "lookup_key", tenant.lookup_key, limits)
    admin = None
    if tenant.admin_key:
        admin = Api(upstream, tenant.service_id, "admin_key", tenant.admin_key, limits)
    return KernelDirectory(name, lookup), KernelKeyring(tenant.lookup_key, admin)


ADAPTER = Adapter(
    kinds={
        "memory": ({"team", "agent"}, {"id"}),
        "record": ({"id", "team", "agent"},),
        "asset": ({"id"},),
        "agent": ({"id"},),
    },
    check_tenants=_check_tenants,
    connect=_connect,
)
