"""Every built-in rule. Where two overlap, all that either found goes, under the earlier's name."""

from memwarden.redaction.rules import (
    contacts,
    escaped,
    mentions,
    places,
    private_keys,
    sentences,
    settings,
    shapes,
    tables,
)

# It knows least about where a value begins and ends, so it reads only what the others leave.
LAST_RESORT = mentions.RULE

SECRETS = (
    *private_keys.RULES,
    *shapes.RULES,
    *places.RULES,
    *settings.RULES,
    *sentences.RULES,
    *tables.RULES,
    escaped.RULE,
    LAST_RESORT,
)
CONTACTS = contacts.RULES
