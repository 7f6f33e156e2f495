"""TencentDB Agent Memory keeps owners, teams and bindings itself, under `/v3/meta`."""

import re
from collections.abc import Mapping

from memwarden.config.document import Invalid
from memwarden.config.settings import Settings, Tenant
from memwarden.directory.interface import Adapter
from memwarden.directory.tencentdb.connection import KernelConnection
from memwarden.directory.tencentdb.hooks import CACHEABLE_HOOKS, HOOKS
from memwarden.directory.tencentdb.personal import PersonalConnection
from memwarden.directory.tencentdb.verification import PERSONAL_VERIFICATION, VERIFICATION

_SERVICE_ID = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*")


def _check_tenants(settings: Settings, tenants: Mapping[str, Tenant]) -> None:
    for name, tenant in tenants.items():
        if tenant.lookup_key is None:
            cause = "is required: the key of any ordinary kernel user"
            raise Invalid(f"tenants.{name}.lookup_key", cause)
    _check_service_ids(settings, tenants)


def _check_service_ids(settings: Settings, tenants: Mapping[str, Tenant]) -> None:
    for name, tenant in tenants.items():
        key = f"tenants.{name}.service_id"
        # The kernel makes a file path of it, unchecked.
        if tenant.service_id is None or not _SERVICE_ID.fullmatch(tenant.service_id):
            raise Invalid(key, "may hold letters, digits, _, - and dots, but not start with a dot")
        for other_name, other in settings.tenants.items():
            if other_name == name:
                break
            if _database(settings, other) == _database(settings, tenant):
                raise Invalid(
                    key, f"the kernel would give it the same data as tenants.{other_name}"
                )


def _database(settings: Settings, tenant: Tenant) -> tuple[str, str]:
    """The kernel names a database after this form of a service id."""
    kernel = settings.upstreams[tenant.upstream].address
    return kernel, (tenant.service_id or "").replace(".", "_")[:50].lower()


_BY_ID, _AS_LISTED = {"id"}, {"id", "record"}
_MEMORY, _ROW = {"team", "agent"}, {"id", "within"}

ADAPTER = Adapter(
    kinds={
        "memory": (_MEMORY, _BY_ID),
        "block": (_BY_ID,),
        "record": (_ROW,),
        "agent": (_BY_ID, {"id", "team"}, _AS_LISTED),
        "setting": (_AS_LISTED,),
        **dict.fromkeys(
            ("team", "task", "asset", "skill", "knowledge", "prompt", "log"), (_BY_ID, _AS_LISTED)
        ),
    },
    check_tenants=_check_tenants,
    connect=KernelConnection,
    hooks=HOOKS,
    cacheable_hooks=CACHEABLE_HOOKS,
    verification=VERIFICATION,
)

PERSONAL_ADAPTER = Adapter(
    kinds={"memory": (_MEMORY,), "record": (_ROW,)},
    check_tenants=_check_service_ids,
    connect=PersonalConnection,
    verification=PERSONAL_VERIFICATION,
)
