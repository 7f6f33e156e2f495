"""Settings and profiles, checked against each other. Nothing here touches the network."""

import os
from dataclasses import dataclass
from pathlib import Path

from memwarden.config.document import ConfigError, Invalid
from memwarden.config.load import load_settings
from memwarden.config.settings import Settings, Tenant
from memwarden.directory import tencentdb
from memwarden.directory.interface import Adapter
from memwarden.profiles.load import load_profile, locate
from memwarden.profiles.route import Profile, selectors, sources

ADAPTERS = {"tencentdb": tencentdb.ADAPTER, "tencentdb-personal": tencentdb.PERSONAL_ADAPTER}


@dataclass(frozen=True, slots=True)
class Deployment:
    file: Path
    settings: Settings
    profiles: dict[str, Profile]  # by the upstream's name

    def faces_of(self, kernel: str) -> list[str]:
        """The kernel's own upstream, and those that stand in front of it."""
        upstreams = self.settings.upstreams
        return [kernel, *(name for name in upstreams if upstreams[name].fronts == kernel)]

    def separates_sessions(self, upstream: str) -> bool:
        setting = self.settings.upstreams[upstream].separate_sessions
        return self.profiles[upstream].document.separate_sessions if setting is None else setting

    def has_directory(self, tenant: str) -> bool:
        return bool(self.profiles[self.settings.tenants[tenant].upstream].document.directory)


def load_deployment(file: Path) -> Deployment:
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
            adapter.check_tenants(settings, served)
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
    profile = load_profile(file)
    if settings.upstreams[upstream].separate_sessions and not profile.has_sessions:
        raise Invalid(f"upstreams.{upstream}.separate_sessions", "the profile names no sessions")
    if directory := profile.document.directory:
        if directory not in ADAPTERS:
            raise ConfigError(file, "directory", f"is not one of: {', '.join(ADAPTERS)}")
        _check_against_adapter(profile, ADAPTERS[directory])
    return profile


def _check_against_adapter(profile: Profile, adapter: Adapter) -> None:
    for route in profile.table.routes:
        key, rule = f"route {route.pattern.text}", route.rule
        if rule.hook and rule.hook not in adapter.hooks:
            raise ConfigError(profile.file, key, f"the directory has no hook named {rule.hook!r}")
        ways = ("id", "team", "agent", "within")
        named = [
            (selector.kind, {way for way in ways if getattr(selector, way, None)})
            for selector in selectors(rule)
        ]
        checks = [each.check for each in rule.filter if each.check]
        named += [(check.kind, {"id", "record"} if check.record else {"id"}) for check in checks]
        for kind, keys in named:
            if keys not in adapter.kinds.get(kind, ()):
                known = "; ".join(
                    f"{name} by {' and '.join(sorted(way))}"
                    for name, ways in adapter.kinds.items()
                    for way in ways
                )
                cause = f"the directory cannot find {kind!r} that way; it finds {known}"
                raise ConfigError(profile.file, key, cause)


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
    for other in deployment.faces_of(kernel):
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
    needs_service_id = profile.document.directory or any(
        source.name == "tenant.service_id"
        for route in profile.table.routes
        for source in sources(route.rule)
    )
    if needs_service_id and not tenant.service_id:
        raise Invalid(f"tenants.{name}.service_id", "is required")
    unused = {
        "service_id": tenant.service_id and not needs_service_id,
        "lookup_key": tenant.lookup_key and not profile.document.directory,
        "admin_key": tenant.admin_key and not profile.document.directory,
    }
    if key := next(filter(unused.get, unused), None):
        raise Invalid(f"tenants.{name}.{key}", f"means nothing to the profile {profile.file.name}")


def _check_writable(key: str, path: Path | None) -> None:
    if path is None:
        return
    if not path.parent.is_dir():
        raise Invalid(key, f"the folder {path.parent} does not exist")
    if path.is_dir():
        raise Invalid(key, f"{path} is a folder")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise Invalid(key, f"{path} cannot be written")
