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

ADAPTERS = {"tencentdb": tencentdb.ADAPTER}


@dataclass(frozen=True, slots=True)
class Deployment:
    file: Path
    settings: Settings
    profiles: dict[str, Profile]  # by the upstream's name


def load_deployment(file: Path) -> Deployment:
    settings = load_settings(file)
    try:
        profiles = {name: _profile_of(name, settings, file.parent) for name in settings.upstreams}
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
    return Deployment(file, settings, profiles)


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
        _check_kinds(profile, ADAPTERS[directory])
    return profile


def _check_kinds(profile: Profile, adapter: Adapter) -> None:
    for route in profile.table.routes:
        named = [
            (selector.kind, {key for key in ("id", "team", "agent") if getattr(selector, key)})
            for selector in selectors(route.rule)
        ]
        named += [(each.check.kind, {"id"}) for each in route.rule.filter if each.check]
        for kind, keys in named:
            if keys not in adapter.kinds.get(kind, ()):
                known = "; ".join(
                    f"{name} by {' and '.join(sorted(way))}"
                    for name, ways in adapter.kinds.items()
                    for way in ways
                )
                cause = f"the directory cannot find {kind!r} that way; it finds {known}"
                raise ConfigError(profile.file, f"route {route.pattern.text}", cause)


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
