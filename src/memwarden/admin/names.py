"""Tenants and realms that root names, checked against the settings."""

from memwarden.admin.models import Identity
from memwarden.config.bounded import MAIN_REALM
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
    reports_issuers = bool(auth.proxy and auth.proxy.headers.issuer)
    if identity.issuer:
        realms = {each.realm_name for each in auth.jwt if each.issuer == identity.issuer}
        if len(realms) > 1:
            raise Refusal(Reason.BAD_FIELD, "that issuer has several realms; give realm instead")
        if not (realms or reports_issuers):
            issuers = ", ".join(each.issuer for each in auth.jwt) or "(none is configured)"
            raise Refusal(Reason.BAD_FIELD, f"issuer must be one of: {issuers}")
        return min(realms, default=f"oidc:{identity.issuer}")

    realms = {auth.user_realm, *(each.realm_name for each in auth.jwt)}
    realms |= {f"service:{each.realm_name}" for each in auth.jwt if each.service_claim}
    realms |= {auth.proxy.realm} if auth.proxy else set()
    realm = identity.realm or MAIN_REALM
    if realm not in realms and not (reports_issuers and realm.startswith("oidc:")):
        raise Refusal(Reason.BAD_FIELD, f"realm must be one of: {', '.join(sorted(realms))}")
    return realm
