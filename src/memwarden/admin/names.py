"""From a name that somebody types to the tenant, realm or person that it means."""

from sqlalchemy import Connection, select

from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Auth, Settings
from memwarden.identity.kernel_ids import in_one_space
from memwarden.refusal import Reason, Refusal
from memwarden.state.people import aliases, find_person
from memwarden.state.schema import users


def tenant_named(settings: Settings, name: str | None) -> str:
    """With no name, the default tenant or the only one."""
    tenants = settings.tenants
    if name is None:  # an empty one comes from a variable that was not set
        name = settings.auth.default_tenant or (min(tenants) if len(tenants) == 1 else None)
    if name not in tenants:
        some = ", ".join(list(tenants)[:10]) + ", ..." * (len(tenants) > 10)
        raise Refusal(Reason.BAD_FIELD, f"tenant must be one of: {some}")
    return name


def realm_of(settings: Settings, realm: str | None, issuer: str | None) -> str:
    """A link in a realm that nobody can arrive in would look done, and do nothing."""
    auth = settings.auth
    reports_issuers = bool(auth.proxy and auth.proxy.headers.issuer)
    if issuer:
        realms = {each.realm_name for each in auth.jwt if each.issuer == issuer}
        if len(realms) > 1:
            raise Refusal(Reason.BAD_FIELD, "that issuer has several realms; give realm instead")
        if not (realms or reports_issuers):
            issuers = ", ".join(each.issuer for each in auth.jwt) or "(none is configured)"
            raise Refusal(Reason.BAD_FIELD, f"issuer must be one of: {issuers}")
        return min(realms, default=f"oidc:{issuer}")

    realms = {auth.user_realm, *_sso_realms(auth)}
    realms |= {f"service:{each.realm_name}" for each in auth.jwt if each.service_claim}
    realm = realm or MAIN_REALM
    if realm not in realms and not (reports_issuers and realm.startswith("oidc:")):
        raise Refusal(Reason.BAD_FIELD, f"realm must be one of: {', '.join(sorted(realms))}")
    return realm


def person_named(
    db: Connection, settings: Settings, tenant: str, name: str, realm: str | None
) -> tuple[str, str]:
    """Their own realm and id. Without a realm, a stored user's name comes first.

    An SSO's users are not stored, so where there is one, any name may be somebody's.
    """
    auth = settings.auth
    sso_realms = _sso_realms(auth)
    if realm:
        realm = realm_of(settings, realm, None)
    else:
        realm = _stored_realm(db, tenant, name, sso_realms) or _usual(sso_realms)
    person = find_person(db, realm, name)
    if not (sso_realms or auth.kernel_key or (person and tenant in person.memberships)):
        raise Refusal(Reason.BAD_FIELD, "a name is not that of a user in this tenant")
    return (person.realm, person.username) if person else (realm, name)


def ledger_ids(db: Connection, tenant: str, realm: str, subject: str) -> list[str]:
    """Their own, and those that their linked subjects had in the ledger before they were linked."""
    return [in_one_space(tenant, *each) for each in aliases(db, realm, subject)]


def _stored_realm(db: Connection, tenant: str, name: str, sso_realms: set[str]) -> str | None:
    """None for another tenant's user whom no SSO could bring here: a namesake must be meant."""
    realm = db.scalar(select(users.c.realm).filter_by(username=name))
    person = find_person(db, realm, name) if realm else None
    if person is None:
        return None
    is_elsewhere = person.memberships and tenant not in person.memberships
    may_sign_in = person.realm in sso_realms or len(aliases(db, person.realm, name)) > 1
    return None if is_elsewhere and not may_sign_in else person.realm


def _sso_realms(auth: Auth) -> set[str]:
    realms = {each.realm_name for each in auth.jwt}
    return realms | {auth.proxy.realm} if auth.proxy else realms


def _usual(realms: set[str]) -> str:
    if len(realms) > 1 and MAIN_REALM not in realms:
        raise Refusal(Reason.BAD_FIELD, f"realm is required: {', '.join(sorted(realms))}")
    return min(realms) if len(realms) == 1 else MAIN_REALM
