"""Every built-in rule. Where two overlap, all that either found goes, under the earlier's name."""

from memwarden.redaction import (
    contacts,
    labelled,
    lists,
    mentions,
    places,
    private_keys,
    sentences,
    shapes,
)

# It knows least about where a value begins and ends, so it reads only what the others leave.
LAST_RESORT = mentions.RULE

SECRETS = (
    *private_keys.RULES,
    *shapes.RULES,
    *places.RULES,
    *labelled.RULES,
    *sentences.RULES,
    *lists.TABLES,
    LAST_RESORT,
)
CONTACTS = contacts.RULES
