"""A user's own settings. Each function's docstring is its summary."""

from typing import Annotated

from msgspec import Meta, Struct

from memwarden.admin.context import UserContext
from memwarden.admin.fields import Input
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


def show_preferences(context: UserContext) -> Preferences:
    """Show the caller's settings in this tenant."""
    context.require_private(Action.READ)
    tenant = context.actor.tenant
    with context.database.connected() as db:
        wish = redacts_contacts(db, tenant, context.actor.user)
    return Preferences(wish, context.settings.redaction_of(tenant).mode)


def set_preferences(context: UserContext, change: PreferenceChange) -> Preferences:
    """Choose whether contact details are removed from what the caller writes from now on."""
    context.require_private(Action.WRITE)
    if show_preferences(context).auto_redact_pii != change.auto_redact_pii:
        with changing_people(context.database) as db:
            set_redacts_contacts(
                db, context.actor.tenant, context.actor.user, change.auto_redact_pii
            )
    return show_preferences(context)
