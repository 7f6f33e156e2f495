"""From the name that somebody types to the person that it means."""

from sqlalchemy import Connection, select

from memwarden.admin.models import Identity
from memwarden.admin.names import realm_of
from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Settings
from memwarden.identity.kernel_ids import in_one_space
from memwarden.refusal import Reason, Refusal
from memwarden.state.channels import aliases
from memwarden.state.people import find_person
from memwarden.state.schema import users


def person_named(
    db: Connection, settings: Settings, tenant: str, name: str, realm: str | None
) -> tuple[str, str]:
    """Their own realm and id. Without a realm, a stored user's name comes first.

    An SSO's users are not stored, so where there is one, any name may be somebody's.
    """
    auth = settings.auth
    sso_realms = {each.realm_name for each in auth.jwt} | (
        {auth.proxy.realm} if auth.proxy else set()
    )
    if realm:
        realm = realm_of(settings, Identity(subject=name, realm=realm))
    else:
        stored = db.scalars(select(users.c.realm).filter_by(username=name)).first()
        realm = stored or _usual(sso_realms)
    person = find_person(db, realm, name)
    if not (sso_realms or auth.kernel_key or (person and tenant in person.memberships)):
        raise Refusal(Reason.BAD_FIELD, "a name is not that of a user in this tenant")
    return (person.realm, person.username) if person else (realm, name)


def ledger_ids(db: Connection, tenant: str, realm: str, subject: str) -> list[str]:
    """Their own, and those that their linked subjects had in the ledger before they were linked."""
    return [in_one_space(tenant, *each) for each in aliases(db, realm, subject)]


def _usual(realms: set[str]) -> str:
    if len(realms) > 1 and MAIN_REALM not in realms:
        raise Refusal(Reason.BAD_FIELD, f"realm is required: {', '.join(sorted(realms))}")
    return min(realms) if len(realms) == 1 else MAIN_REALM
