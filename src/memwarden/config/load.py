"""Loads `gateway.toml`, and refuses settings that are each valid but unsafe together."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memwarden.config.document import ConfigError, Invalid, convert, read_toml
from memwarden.config.settings import Auth, Settings
from memwarden.config.sources import check_issuers, check_proxy
from memwarden.config.values import Secret
from memwarden.wire.http import is_id


def load_settings(file: Path) -> Settings:
    try:
        settings = convert(read_toml(file), Settings, hook=partial(_read_value, file.parent))
        _check_workers(settings)
        _check_tenants(settings)
        _check_sources(settings.auth)
        _check_secrets_differ(settings)
    except Invalid as invalid:
        raise ConfigError(file, invalid.key, invalid.cause) from None
    return settings


def admitting_secrets(auth: Auth) -> Iterator[tuple[str, Secret]]:
    """The secrets that let their holder in, with their keys."""
    if auth.root_token:
        yield "auth.root_token", auth.root_token
    if auth.proxy and auth.proxy.token:
        yield "auth.proxy.token", auth.proxy.token


def _read_value(folder: Path, kind: type, value: Any) -> Any:
    if kind is Secret:
        return Secret.read(value, folder)
    if not isinstance(value, str) or not value:
        raise ValueError("expected a string that is not empty")
    return folder / value if kind is Path else kind(value)


def _check_workers(settings: Settings) -> None:
    if settings.server.workers > 1 and (settings.cache.ttl or settings.cache.facts_ttl):
        raise Invalid(
            "server.workers",
            "workers do not share a cache, so one could serve what another has revoked; "
            "use one worker, or set both cache.ttl and cache.facts_ttl to 0",
        )


def _check_tenants(settings: Settings) -> None:
    for name, upstream in settings.upstreams.items():
        if "?" in upstream.url:
            raise Invalid(f"upstreams.{name}.url", "the URL must hold no query")
    for name, tenant in settings.tenants.items():
        if not is_id(name) or name != name.strip():
            raise Invalid(f"tenants.{name!r}", "a tenant's name must be printable and not padded")
        if tenant.upstream not in settings.upstreams:
            raise Invalid(
                f"tenants.{name}.upstream",
                f"no upstream is named {tenant.upstream!r}; known: {', '.join(settings.upstreams)}",
            )
    default = settings.auth.default_tenant
    if default is not None and default not in settings.tenants:
        raise Invalid("auth.default_tenant", f"no tenant is named {default!r}")


def _check_sources(auth: Auth) -> None:
    if not (auth.root_token or auth.proxy or auth.jwt):
        raise Invalid("auth", "nobody could sign in; add [auth.proxy] or [[auth.jwt]]")
    if auth.proxy:
        check_proxy(auth.proxy)
    check_issuers(auth.jwt)


def _check_secrets_differ(settings: Settings) -> None:
    """What the kernel and its old clients know must not make them anybody here."""
    others = {f"upstreams.{name}.token": each.token for name, each in settings.upstreams.items()}
    for name, tenant in settings.tenants.items():
        others[f"tenants.{name}.lookup_key"] = tenant.lookup_key
        others[f"tenants.{name}.admin_key"] = tenant.admin_key
    for key, secret in admitting_secrets(settings.auth):
        for other_key, other in others.items():
            if other and other.matches(secret.value):
                raise Invalid(key, f"must differ from {other_key}")
        others[key] = secret
