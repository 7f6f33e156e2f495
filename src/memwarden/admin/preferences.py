"""A user's own settings. Each function's docstring is its summary."""

from typing import Annotated

from msgspec import Meta, Struct

from memwarden.admin.fields import Input
from memwarden.admin.visit import Visit
from memwarden.policy.model import Action
from memwarden.state.changes import changing_people
from memwarden.state.preferences import redacts_contacts, set_redacts_contacts


class PreferenceChange(Input, frozen=True):
    auto_redact_pii: Annotated[bool, Meta(description="Remove e-mail addresses and phone numbers")]


class Preferences(Struct):
    auto_redact_pii: bool
    redaction: Annotated[
        str, Meta(description="The tenant's mode. Only `redact` removes anything.")
    ]


def show_preferences(visit: Visit) -> Preferences:
    """Show the caller's settings in this tenant."""
    visit.require_alone(Action.READ)
    tenant = visit.actor.tenant
    with visit.database.connected() as db:
        wish = redacts_contacts(db, tenant, visit.actor.user)
    return Preferences(wish, visit.settings.redaction_of(tenant).mode)


def set_preferences(visit: Visit, change: PreferenceChange) -> Preferences:
    """Choose whether contact details are removed from what the caller writes from now on."""
    visit.require_alone(Action.WRITE)
    if show_preferences(visit).auto_redact_pii != change.auto_redact_pii:
        with changing_people(visit.database) as db:
            set_redacts_contacts(db, visit.actor.tenant, visit.actor.user, change.auto_redact_pii)
    return show_preferences(visit)
