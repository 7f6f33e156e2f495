"""How surely a value is a secret by its looks alone, with no label to say so."""

from enum import Enum, auto

from memwarden.redaction.judging import values
from memwarden.redaction.patterns import JUMBLE, nearby

# A few characters that nearly every value with a `Look` has, and no word.
ODD = (
    rf"(?:{JUMBLE}|[a-z][@#_!.-]?\d{{3}}|[A-Za-z][!#$%^&*?@]\d|[A-Za-z]\d+[!@#$%^&*?]"
    r"|[a-z][!@#$%^&*.][a-z]+\d\d|[a-z][A-Z][a-z]+\d\d)"
)


class Look(Enum):
    RANDOM = auto()
    HEX = auto()  # as a digest is, so it needs the clearest mention
    PASSWORD = auto()  # `Tr0ub4dor&3`, which is nothing else
    CHOSEN = auto()  # `Falcon2024`, as a product may be named
    PLAIN = auto()  # `falcon888`, as a user may be named


_NOT_A_VALUE = nearby(
    r"[a-z]{2,8}[_-][A-Za-z\d]{12,}$|0x|[/.$#@%]|.*(?:://|\\|[a-z]{3}/[a-z]{3}|%[23][\dA-F].*%)"
)
_JOINED = nearby("[_-]")
_DOTTED = nearby(r"[a-z]{2}\.[A-Za-z]")
_NO_COMMIT = nearby(r"(?!.{40}$)\w{20,}")
_ONE_CASE = nearby("[^a-z]*|[^A-Z]*")
_WITH_A_SIGN = nearby(
    r"(?=.*[a-z].*[a-z])(?=.*\d)(?:(?=.*[!@$%&])|(?=.*[A-Z])(?=.*[#^*+]))[\w!@#$%^&*?+.-]+"
)
_WORDS_AND_NUMBER = nearby(
    r"(?:[a-z]{3,}[.-])?[A-Z][a-z]{2,}(?:[._-]?[A-Z]?[a-z]{3,}){0,3}(?:[._#-]?\d{3,8}|\d\d)[#?]?"
)
_WORD_AND_NUMBER = nearby(r"[a-z]{3,}\d{3,8}")


def look_of(value: bytes) -> Look | None:
    if _NOT_A_VALUE.match(value) or values.is_record_key(value):
        return None
    if values.DIGEST.fullmatch(value):
        return Look.HEX if _NO_COMMIT.fullmatch(value) else None
    if _WORDS_AND_NUMBER.fullmatch(value):
        return Look.CHOSEN
    if _DOTTED.search(value):
        return None
    has_both_cases = not _ONE_CASE.fullmatch(value)
    if len(value) >= 20 and values.is_random(value):
        return Look.RANDOM if value.isalnum() or has_both_cases else None
    is_one_run = len(value) >= 12 and has_both_cases and not _JOINED.search(value)
    if (is_one_run and values.is_scrambled(value)) or _WITH_A_SIGN.fullmatch(value):
        return Look.PASSWORD
    return Look.PLAIN if _WORD_AND_NUMBER.fullmatch(value) else None
