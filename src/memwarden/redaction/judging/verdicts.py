"""Whether a value is a secret, given its label and how firmly it is tied to that."""

from memwarden.redaction.judging import values
from memwarden.redaction.judging.labels import Label
from memwarden.redaction.judging.literals import REACH
from memwarden.redaction.patterns import nearby

_NAME = nearby(r"[A-Za-z_]+\d?")
_CONSTANT = nearby(r"[A-Z]+\d?(?:_[A-Z]+\d?)+")


def is_assigned_secret(label: Label, value: bytes) -> bool:
    """For a value that is certainly data, and certainly belongs to the label."""
    value = value.strip()[:REACH]
    if len(value) < 3 or (label is Label.HINT and not values.is_random(value)):
        return False
    if values.is_inert(value) or values.is_description(value):
        return False
    if label is Label.HINT:
        return not values.is_record_key(value)
    if value.isdigit():
        return len(value) >= (4 if label is Label.PASSWORD else 8)
    if _CONSTANT.fullmatch(value) and values.CREDENTIAL_WORD.search(value):
        return False
    if value in (b"Password", b"Token", b"Secret") or value.lower() in values.TALK:
        return False
    return label is Label.PASSWORD or (len(value) >= 6 and (len(value) > 9 or value.isascii()))


def is_stated_secret(label: Label, value: bytes) -> bool:
    """For a value that a sentence ties to the label, and that must speak for itself."""
    if len(value) < 4 or (len(value) < 16 and value.isalpha() and value.islower()):
        return False
    if label is Label.HINT:
        stands_out = is_assigned_secret(label, value)
    elif value.isdigit():
        stands_out = label is Label.PASSWORD
    else:
        stands_out = values.is_made_up(value) or values.is_joined_words(value)
        stands_out = stands_out and not (b" " in value and values.is_description(value))
    return stands_out and not values.is_inert(value) and not values.is_code(value)


def is_variable(value: bytes) -> bool:
    """`user_input`, `newPassword`, `token`."""
    if not _NAME.fullmatch(value) or values.is_random(value) or values.is_scrambled(value):
        return False
    compound = b"_" in value or not (value.islower() or value.istitle() or value.isupper())
    return compound or bool(values.CREDENTIAL_WORD.search(value))
