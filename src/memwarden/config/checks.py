"""Refuses settings that are each valid, but unsafe together."""

import re
from collections.abc import Iterator

from memwarden.config.document import Invalid
from memwarden.config.redaction import check_redaction
from memwarden.config.settings import Auth, Namespaces, Settings
from memwarden.config.sso import check_sources
from memwarden.config.tls import check_tls
from memwarden.config.values import Secret, is_loopback
from memwarden.wire.http import is_id


def check_settings(settings: Settings) -> None:
    """Raises `Invalid`."""
    _check_tenants(settings)
    _check_rungs(settings)
    check_sources(settings.auth.proxy, settings.auth.jwt, list(settings.tenants))
    _check_secrets_differ(settings)
    check_tls(settings)
    check_redaction(settings.redaction)


def admitting_secrets(auth: Auth) -> Iterator[tuple[str, Secret]]:
    """The secrets that let their holder in, with their keys."""
    if auth.root_token:
        yield "auth.root_token", auth.root_token
    if auth.proxy and auth.proxy.token:
        yield "auth.proxy.token", auth.proxy.token


def _check_tenants(settings: Settings) -> None:
    for name, upstream in settings.upstreams.items():
        if "?" in (upstream.url or ""):
            raise Invalid(f"upstreams.{name}.url", "the URL must hold no query")
        if upstream.namespaces:
            _check_namespaces(f"upstreams.{name}.namespaces", upstream.namespaces)
        behind = settings.upstreams.get(upstream.fronts or "")
        if upstream.fronts and (behind is None or behind.fronts):
            raise Invalid(f"upstreams.{name}.fronts", "must name the upstream of a kernel")
        for key in ("separate_sessions", "redaction", "redact_replies") if upstream.fronts else ():
            if getattr(upstream, key) is not None:
                raise Invalid(f"upstreams.{name}.{key}", f"belongs to {upstream.fronts}")
    for name, tenant in settings.tenants.items():
        if not is_id(name) or name != name.strip():
            raise Invalid(f"tenants.{name!r}", "a tenant's name must be printable and not padded")
        if tenant.upstream not in settings.upstreams:
            raise Invalid(
                f"tenants.{name}.upstream",
                f"no upstream is named {tenant.upstream!r}; known: {', '.join(settings.upstreams)}",
            )
        if behind_name := settings.upstreams[tenant.upstream].fronts:
            cause = f"must be {behind_name}: its tenants are served by {tenant.upstream} too"
            raise Invalid(f"tenants.{name}.upstream", cause)
        if tenant.create_users and not tenant.admin_key:
            raise Invalid(f"tenants.{name}.admin_key", "is required with create_users")
    _check_people(settings)
    default = settings.auth.default_tenant
    if default is not None and default not in settings.tenants:
        raise Invalid("auth.default_tenant", f"no tenant is named {default!r}")


def _check_people(settings: Settings) -> None:
    """Two people at one server with one credential would share everything."""
    first_with: dict[tuple[str, str | None], str] = {}
    for name, tenant in settings.tenants.items():
        upstream = settings.upstreams[tenant.upstream]
        for username, person in tenant.people.items():
            key, url = f"tenants.{name}.people.{username}", person.url or upstream.url
            if url is None or "?" in url:
                raise Invalid(
                    f"{key}.url", "is required, without a query, where the upstream has none"
                )
            if not (person.url or person.token):
                raise Invalid(key, "needs a url or a token of their own")
            token = person.token or tenant.token or upstream.token
            other = first_with.setdefault(
                (url.rstrip("/").lower(), token.value if token else None), key
            )
            if other != key:
                raise Invalid(key, f"has the same url and token as {other}, and so the same memory")
    for name, upstream in settings.upstreams.items():
        served = [each for each in settings.tenants.values() if each.upstream == name]
        if upstream.url is None and not (served and all(each.people for each in served)):
            raise Invalid(f"upstreams.{name}.url", "is required")


def _check_namespaces(key: str, namespaces: Namespaces) -> None:
    for scope, own in (("personal", "{user}"), ("channel", "{channel}"), ("tenant", "{tenant}")):
        labels = list(getattr(namespaces, scope) or [own])
        if own not in labels:
            raise Invalid(f"{key}.{scope}", f"must have {own} as one of its labels")
        labels.remove(own)
        if any(re.search(r"[.*{}]|^mw--", label) for label in labels):
            cause = "its other labels may hold no dot, star or brace, nor start with mw--"
            raise Invalid(f"{key}.{scope}", cause)


def _check_rungs(settings: Settings) -> None:
    auth = settings.auth
    if auth.cors and not auth.origins:
        raise Invalid("auth.cors", "needs auth.origins, the sites whose pages may call")
    rungs = ("root_token", "token_pepper", "proxy", "jwt", "kernel_key", "shared_bearer")
    others = [key for key in rungs if getattr(auth, key)]
    if not auth.allow_anonymous:
        if auth.anonymous_token:
            raise Invalid("auth.anonymous_token", "means nothing without auth.allow_anonymous")
        if not others:
            raise Invalid(
                "auth", "nobody could sign in; set token_pepper, proxy, jwt or kernel_key"
            )
    elif others:
        raise Invalid("auth.allow_anonymous", f"would let anyone past auth.{others[0]}")
    elif not is_loopback(settings.server.listen.host):
        raise Invalid("auth.allow_anonymous", "needs server.listen to be on loopback")
    elif not is_id(auth.anonymous_user):
        raise Invalid("auth.anonymous_user", "must be 1 to 512 printable characters")
    elif auth.default_tenant is None and len(settings.tenants) > 1:
        raise Invalid("auth.default_tenant", "is required, to say which is the anonymous user's")


def _check_secrets_differ(settings: Settings) -> None:
    """What the kernel and its old clients know must not make them anybody here."""
    others = {f"upstreams.{name}.token": each.token for name, each in settings.upstreams.items()}
    auth = settings.auth
    others["auth.token_pepper"] = auth.token_pepper
    others["auth.kernel_key.bearer"] = auth.kernel_key.bearer if auth.kernel_key else None
    others["auth.shared_bearer.token"] = auth.shared_bearer.token if auth.shared_bearer else None
    for name, tenant in settings.tenants.items():
        others[f"tenants.{name}.token"] = tenant.token
        others |= {
            f"tenants.{name}.people.{who}.token": each.token for who, each in tenant.people.items()
        }
        others[f"tenants.{name}.lookup_key"] = tenant.lookup_key
        others[f"tenants.{name}.admin_key"] = tenant.admin_key
    for key, secret in admitting_secrets(auth):
        for other_key, other in others.items():
            if other and other.matches(secret.value):
                raise Invalid(key, f"must differ from {other_key}")
        others[key] = secret
