"""Whether a tenant's settings open the kernel, and whose keys they hold."""

from msgspec import Struct

from memwarden.directory.interface import Site
from memwarden.directory.survey import Probe
from memwarden.directory.tencentdb.api import Api, KernelSaidNo
from memwarden.directory.tencentdb.survey.lists import KernelLists
from memwarden.refusal import Refusal

_UPSTREAM = "url, token and service_id"


class Holder(Struct):
    user_id: str
    user_type: str


class _Verified(Struct):
    user: Holder | None = None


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
        elif setting == "admin_key" and holder.user_type != "system_admin":
            probes.append(Probe(setting, "is not the key of a system admin"))
        else:
            probes.append(Probe(setting))
    return probes


async def key_holders(site: Site) -> dict[str, Holder | None]:
    """For each key that is set."""
    config, api, holders = site.config, Api(site, "upstream", None), {}
    for setting, key in (("lookup_key", config.lookup_key), ("admin_key", config.admin_key)):
        if key:
            verified = await api.call("/v3/meta/auth/verify", _Verified, user_key=key.value)
            holders[setting] = verified.user
    return holders
