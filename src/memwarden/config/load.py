"""Loads `gateway.toml`, and refuses settings that are each valid but unsafe together."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from memwarden.config.document import ConfigError, Invalid, convert, read_toml
from memwarden.config.settings import Auth, ProxyAuth, Settings
from memwarden.config.values import KeyUrl, Secret
from memwarden.wire.http import is_id


def load_settings(file: Path) -> Settings:
    try:
        settings = convert(read_toml(file), Settings, hook=partial(_read_value, file.parent))
        _check_workers(settings)
        _check_tenants(settings)
        _check_sources(settings.auth)
        _check_issuers(settings.auth)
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
    names_tenant = {f"auth.jwt[{i}].tenant_claim": j.tenant_claim for i, j in enumerate(auth.jwt)}
    if auth.proxy:
        _check_proxy(auth.proxy)
        names_tenant["auth.proxy.headers.tenant"] = auth.proxy.headers.tenant
    for key, source in names_tenant.items():
        if source is None and auth.default_tenant is None:
            raise Invalid(key, "is required unless auth.default_tenant is set")


def _check_proxy(proxy: ProxyAuth) -> None:
    if not proxy.token and (proxy.token_header or not proxy.peers):
        raise Invalid("auth.proxy.token", "is required, unless peers alone vouch for the front end")
    if bool(proxy.headers.issuer) != bool(proxy.headers.subject):
        raise Invalid("auth.proxy.headers", "issuer and subject go together")
    if not (proxy.headers.user or proxy.headers.subject):
        raise Invalid("auth.proxy.headers.user", "is required, unless issuer and subject are set")


def _check_issuers(auth: Auth) -> None:
    for index, source in enumerate(auth.jwt):
        key = f"auth.jwt[{index}]"
        if any(earlier.issuer == source.issuer for earlier in auth.jwt[:index]):
            raise Invalid(f"{key}.issuer", "is listed twice")
        if source.realm is None and len(auth.jwt) > 1:
            raise Invalid(
                f"{key}.realm",
                "is required with more than one issuer: equal ids in one realm are one person",
            )
        if source.keys_max_age < source.keys_refresh + source.keys_cooldown:
            raise Invalid(f"{key}.keys_max_age", "must be at least keys_refresh + keys_cooldown")
        if source.jwks_url is None:
            try:
                KeyUrl(source.issuer)
            except ValueError as error:
                cause = f"cannot serve for discovery ({error}); set jwks_url"
                raise Invalid(f"{key}.issuer", cause) from None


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
