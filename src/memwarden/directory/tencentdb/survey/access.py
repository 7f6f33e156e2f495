"""Whether a tenant's settings open the kernel, and whose keys they hold."""

from memwarden.directory.interface import Site
from memwarden.directory.survey import Probe
from memwarden.directory.tencentdb.api import KernelSaidNo
from memwarden.directory.tencentdb.records import SYSTEM_ADMIN, User
from memwarden.directory.tencentdb.survey.lists import KernelLists
from memwarden.directory.tencentdb.users import holder_of
from memwarden.refusal import Refusal

_UPSTREAM = "url, token and service_id"


async def probe(site: Site, lists: KernelLists) -> list[Probe]:
    try:
        await lists.users()
        holders = await key_holders(site)
    except Refusal as refusal:
        is_token = isinstance(refusal, KernelSaidNo) and refusal.kernel_code == 401
        problem = "the kernel does not accept the upstream's token" if is_token else refusal.detail
        return [Probe(_UPSTREAM, problem)]
    probes = [Probe(_UPSTREAM)]
    for setting, holder in holders.items():
        if holder is None:
            probes.append(
                Probe(setting, f"is no key under the service id {site.config.service_id}")
            )
        elif setting == "admin_key" and holder.user_type != SYSTEM_ADMIN:
            probes.append(Probe(setting, "is not the key of a system admin"))
        else:
            probes.append(Probe(setting))
    return probes


async def key_holders(site: Site) -> dict[str, User | None]:
    """For each key that is set."""
    keys = {"lookup_key": site.config.lookup_key, "admin_key": site.config.admin_key}
    return {setting: await holder_of(site, key.value) for setting, key in keys.items() if key}
