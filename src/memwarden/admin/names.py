"""Tenants and realms that root names, checked against the settings."""

from memwarden.admin.models import Identity
from memwarden.config.kinds import MAIN_REALM
from memwarden.config.settings import Settings
from memwarden.refusal import Reason, Refusal


def tenant_named(settings: Settings, name: str | None) -> str:
    """With no name, the default tenant or the only one."""
    tenants = settings.tenants
    name = name or settings.auth.default_tenant or (min(tenants) if len(tenants) == 1 else None)
    if name not in tenants:
        some = ", ".join(list(tenants)[:10]) + ", ..." * (len(tenants) > 10)
        raise Refusal(Reason.BAD_FIELD, f"tenant must be one of: {some}")
    return name


def realm_of(settings: Settings, identity: Identity) -> str:
    """A link in a realm that nobody can arrive in would look done, and do nothing."""
    auth = settings.auth
    by_issuer = {source.issuer: source.realm or MAIN_REALM for source in auth.jwt}
    if identity.issuer in by_issuer:
        return by_issuer[identity.issuer]
    reports_issuers = auth.proxy and auth.proxy.headers.issuer
    if identity.issuer:
        if not reports_issuers:
            raise Refusal(Reason.BAD_FIELD, f"issuer must be one of: {', '.join(by_issuer)}")
        return f"oidc:{identity.issuer}"

    realms = {auth.user_realm, *by_issuer.values(), *([auth.proxy.realm] if auth.proxy else [])}
    realm = identity.realm or MAIN_REALM
    if realm.partition(":")[0] not in realms | ({"oidc"} if reports_issuers else set()):
        raise Refusal(Reason.BAD_FIELD, f"realm must be one of: {', '.join(sorted(realms))}")
    return realm
