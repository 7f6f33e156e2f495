"""Settings and profiles, checked against each other. Nothing here touches the network."""

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from memwarden.config.document import ConfigError, Invalid
from memwarden.config.load import load_settings
from memwarden.config.settings import Settings, Tenant
from memwarden.directory import ai_memory, hindsight, langgraph, ledger, openai, tencentdb, xmemo
from memwarden.identity.kernel_ids import Naming
from memwarden.profiles.load import SHIPPED, load_profile, locate
from memwarden.profiles.route import Profile, sources
from memwarden.profiles.schema import Document, Rule

ADAPTERS = {
    "ledger": ledger.ADAPTER,
    "ai-memory": ai_memory.ADAPTER,
    "ai-memory-personal": ai_memory.PERSONAL_ADAPTER,
    "hindsight": hindsight.ADAPTER,
    "langgraph": langgraph.ADAPTER,
    "openai": openai.ADAPTER,
    "tencentdb": tencentdb.ADAPTER,
    "tencentdb-personal": tencentdb.PERSONAL_ADAPTER,
    "xmemo": xmemo.ADAPTER,
}


@dataclass(frozen=True, slots=True)
class Deployment:
    file: Path
    settings: Settings
    profiles: dict[str, Profile]  # by the upstream's name
    candidate: "Deployment | None" = None  # what runs beside it, in shadow mode

    def backends_of(self, kernel: str) -> list[str]:
        """The kernel's own upstream, and those that stand in front of it."""
        upstreams = self.settings.upstreams
        return [kernel, *(name for name in upstreams if upstreams[name].fronts == kernel)]

    def separates_sessions(self, upstream: str) -> bool:
        setting = self.settings.upstreams[upstream].separate_sessions
        return self.profiles[upstream].document.separate_sessions if setting is None else setting

    def profile_of(self, tenant: str) -> Profile:
        return self.profiles[self.settings.tenants[tenant].upstream]

    @property
    def token_headers(self) -> list[str]:
        return sorted(
            {name for each in self.profiles.values() for name in each.document.token_headers}
        )

    @property
    def namings(self) -> dict[str, Naming]:
        return {name: _naming(self.profile_of(name)) for name in self.settings.tenants}

    def is_in_ledger(self, tenant: str) -> bool:
        """Whether the gateway keeps the owners of this tenant's data, and not its kernel."""
        return _naming(self.profile_of(tenant)) is Naming.LEDGER


def _naming(profile: Profile) -> Naming:
    directory = profile.document.directory
    return ADAPTERS[directory].naming if directory else Naming.ONE_SPACE


def load_deployment(file: Path) -> Deployment:
    """A candidate's own `[shadow]` is not followed, so it can begin as a copy of the file."""
    deployment = _load_alone(file)
    if (shadow := deployment.settings.shadow) is None:
        return deployment
    if not shadow.config.is_file():
        raise ConfigError(file, "shadow.config", f"{shadow.config} is not a file")
    candidate = _load_alone(shadow.config)
    ours, its = (
        url.file.resolve() if url.file else url.secret.value
        for url in (deployment.settings.state.url, candidate.settings.state.url)
    )
    if ours != its:
        cause = f"must be the state of {file}, since a candidate is judged on its users and owners"
        raise ConfigError(candidate.file, "state.url", cause)
    return replace(deployment, candidate=candidate)


def _load_alone(file: Path) -> Deployment:
    settings = load_settings(file)
    try:
        profiles = {name: _profile_of(name, settings, file.parent) for name in settings.upstreams}
        deployment = Deployment(file, settings, profiles)
        for name in profiles:
            _check_front(name, deployment)
        for key in ("kernel_key", "shared_bearer"):
            if rung := getattr(settings.auth, key):
                _check_doors(f"auth.{key}", rung.tenants, deployment)
        for name, tenant in settings.tenants.items():
            _check_tenant_keys(name, tenant, profiles[tenant.upstream])
        for name, adapter in ADAPTERS.items():
            served = {
                tenant_name: tenant
                for tenant_name, tenant in settings.tenants.items()
                if profiles[tenant.upstream].document.directory == name
            }
            if adapter.check_tenants:
                adapter.check_tenants(settings, served)
        _check_unowned(deployment)
        _check_writable("audit.path", settings.audit.path)
        _check_writable("state.url", settings.state.url.file)
    except Invalid as invalid:
        raise ConfigError(file, invalid.key, invalid.cause) from None
    return deployment


def _profile_of(upstream: str, settings: Settings, folder: Path) -> Profile:
    key = f"upstreams.{upstream}.profile"
    try:
        file = locate(settings.upstreams[upstream].profile, folder)
    except ValueError as error:
        raise Invalid(key, str(error)) from None
    if not file.is_file():
        raise Invalid(key, f"{file} is not a file")
    profile = load_usable_profile(file)
    if settings.upstreams[upstream].separate_sessions and not profile.has_sessions:
        raise Invalid(f"upstreams.{upstream}.separate_sessions", "the profile names no sessions")
    directory = profile.document.directory
    if settings.upstreams[upstream].namespaces and not (
        directory and "store" in ADAPTERS[directory].kinds
    ):
        raise Invalid(f"upstreams.{upstream}.namespaces", "the profile has no store")
    return profile


def load_usable_profile(file: Path) -> Profile:
    """A profile, checked against the directory that it names."""
    return _load_shipped(file) if file.parent == SHIPPED else _load(file)


def _load(file: Path) -> Profile:
    return load_profile(file, _check_directory, _check_against_adapter)


# These change only with the code, and a deployment may name one for each of many upstreams.
_load_shipped = cache(_load)


def _check_directory(document: Document) -> None:
    directory = document.directory
    if directory and directory not in ADAPTERS:
        raise Invalid("directory", f"is not one of: {', '.join(ADAPTERS)}")
    if document.kinds and not (directory and ADAPTERS[directory].naming is Naming.LEDGER):
        raise Invalid("kinds", 'needs directory = "ledger"')


def _check_against_adapter(key: str, rule: Rule, document: Document) -> None:
    if not document.directory:
        return
    adapter = ADAPTERS[document.directory]
    findable = {kind: ({"id"}, {"id", "within"}) for kind in document.kinds} | dict(adapter.kinds)
    if rule.hook and rule.hook not in adapter.hooks:
        raise Invalid(f"{key}.hook", f"the directory has no hook named {rule.hook!r}")
    if rule.cache and rule.hook and rule.hook not in adapter.cacheable_hooks:
        cause = f"the reply of the hook {rule.hook} may depend on who asks, and cannot be cached"
        raise Invalid(f"{key}.cache", cause)
    selecting = {"resource": rule.resource} | {f"also[{i}]": s for i, s in enumerate(rule.also)}
    named = [
        (at, each.kind, {w for w in ("id", "team", "agent", "within") if getattr(each, w, None)})
        for at, each in selecting.items()
        if each
    ]
    named += [
        (f"filter[{index}].check", check.kind, {"id", "record"} if check.record else {"id"})
        for index, each in enumerate(rule.filter)
        if (check := each.check)
    ]
    for at, kind, keys in named:
        if keys not in findable.get(kind, ()):
            known = "; ".join(
                f"{name} by {' and '.join(sorted(way))}"
                for name, ways in findable.items()
                for way in ways
            )
            cause = f"the directory cannot find {kind!r} that way; it finds {known}"
            raise Invalid(f"{key}.{at}", cause)


def _check_front(name: str, deployment: Deployment) -> None:
    profile, kernel = deployment.profiles[name], deployment.settings.upstreams[name].fronts
    key = f"upstreams.{name}.fronts"
    if kernel is None:
        if profile.document.front:
            raise Invalid(key, "is required: name the upstream of the kernel that it stands before")
        return
    if not profile.document.front:
        raise Invalid(key, f"the profile {profile.file.name} is not for a front end")
    if profile.document.directory != deployment.profiles[kernel].document.directory:
        raise Invalid(key, f"the profile of {kernel} has another directory")
    for other in deployment.backends_of(kernel):
        for theirs in deployment.profiles[other].table.endpoints if other != name else ():
            if any(ours.pattern.overlaps(theirs.pattern) for ours in profile.table.endpoints):
                raise Invalid(key, f"{other} serves {theirs.pattern.text} too")


def _check_doors(key: str, listed: tuple[str, ...] | None, deployment: Deployment) -> None:
    """These credentials name their tenant by its service id alone."""
    tenants = deployment.settings.tenants
    able = [
        name for name in tenants if deployment.profiles[tenants[name].upstream].document.clients
    ]
    if not able:
        raise Invalid(key, "no tenant's kernel has such a credential")
    first_with: dict[str | None, str] = {}
    for name in listed or able:
        if name not in able:
            raise Invalid(f"{key}.tenants", f"{name!r} is not one of: {', '.join(able)}")
        if (other := first_with.setdefault(tenants[name].service_id, name)) != name:
            raise Invalid(f"{key}.tenants", f"must leave out {other} or {name}: one service_id")


def _check_tenant_keys(name: str, tenant: Tenant, profile: Profile) -> None:
    """A key that nothing reads would look like protection and give none."""
    if profile.document.per_person and not tenant.people:
        cause = f"is required: the profile {profile.file.name} keeps nobody apart on one server"
        raise Invalid(f"tenants.{name}.people", cause)
    if tenant.people and profile.document.directory and not profile.document.per_person:
        cause = f"the profile {profile.file.name} is for one server that a tenant shares"
        raise Invalid(f"tenants.{name}.people", cause)
    has_users = _naming(profile) is Naming.OWN_USERS
    needs_service_id = has_users or any(
        source.name == "tenant.service_id"
        for route in profile.table.routes
        for source in sources(route.rule)
    )
    if needs_service_id and not tenant.service_id:
        raise Invalid(f"tenants.{name}.service_id", "is required")
    unused = {
        "service_id": tenant.service_id and not needs_service_id,
        "lookup_key": tenant.lookup_key and not has_users,
        "admin_key": tenant.admin_key and not has_users,
    }
    if key := next(filter(unused.get, unused), None):
        raise Invalid(f"tenants.{name}.{key}", f"means nothing to the profile {profile.file.name}")


def _check_unowned(deployment: Deployment) -> None:
    """Old data has no tenant, so it can be shared only where there is just one."""
    settings = deployment.settings
    if settings.policy.unowned != "shared":
        return
    tenants_at: dict[str, list[str]] = {}
    for name, tenant in settings.tenants.items():
        directory = deployment.profile_of(name).document.directory
        if directory and ADAPTERS[directory].can_share_unowned:
            url = settings.upstreams[tenant.upstream].address
            tenants_at.setdefault(url, []).append(name)
    if not tenants_at:
        raise Invalid("policy.unowned", "no kernel here can share old data; use `memwarden adopt`")
    for names in tenants_at.values():
        if len(names) > 1:
            raise Invalid(
                "policy.unowned",
                f"{names[0]} and {names[1]} share a kernel, and so would its old data",
            )


def _check_writable(key: str, path: Path | None) -> None:
    if path is None:
        return
    if not path.parent.is_dir():
        raise Invalid(key, f"the folder {path.parent} does not exist")
    if path.is_dir():
        raise Invalid(key, f"{path} is a folder")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise Invalid(key, f"{path} cannot be written")
