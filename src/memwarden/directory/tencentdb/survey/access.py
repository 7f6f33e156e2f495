"""Whether a tenant's settings open the kernel, and whose keys they hold."""

from memwarden.directory.interface import Site
from memwarden.directory.survey import SettingCheck
from memwarden.directory.tencentdb.api import EnvelopeError
from memwarden.directory.tencentdb.records import SYSTEM_ADMIN, User
from memwarden.directory.tencentdb.survey.lists import KernelLists
from memwarden.directory.tencentdb.users import holder_of
from memwarden.refusal import Refusal

_UPSTREAM = "url, token and service_id"


async def check_settings(site: Site, lists: KernelLists) -> list[SettingCheck]:
    try:
        await lists.users()
        holders = await key_holders(site)
    except Refusal as refusal:
        is_token = isinstance(refusal, EnvelopeError) and refusal.kernel_code == 401
        problem = "the kernel does not accept the upstream's token" if is_token else refusal.detail
        return [SettingCheck(_UPSTREAM, problem)]
    checks = [SettingCheck(_UPSTREAM)]
    for setting, holder in holders.items():
        if holder is None:
            checks.append(
                SettingCheck(setting, f"is no key under the service id {site.config.service_id}")
            )
        elif setting == "admin_key" and holder.user_type != SYSTEM_ADMIN:
            checks.append(SettingCheck(setting, "is not the key of a system admin"))
        else:
            checks.append(SettingCheck(setting))
    return checks


async def key_holders(site: Site) -> dict[str, User | None]:
    """For each key that is set."""
    keys = {"lookup_key": site.config.lookup_key, "admin_key": site.config.admin_key}
    return {setting: await holder_of(site, key.value) for setting, key in keys.items() if key}
