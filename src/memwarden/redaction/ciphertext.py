"""Long encoded data holds a key's prefix by chance, and one changed letter would destroy it."""

import re

from memwarden.redaction.redactor import Sanitized

_ENCODED = re.compile(
    r"(?:data:[\w/+.;=-]{0,200},)?(?:[\w+/-]{60,}+\r?\n)*+[\w+/-]*+={0,2}\s?", re.ASCII
)
_JWE = re.compile(r"eyJ[\w-]++\.[\w-]*+\.[\w-]++\.[\w-]++\.[\w-]++", re.ASCII)
_SHORTEST = 256


def is_encoded_data(text: str, found: Sanitized) -> bool:
    """A key is base64 too, but then what was found is most of it."""
    covered = sum(each.end - each.start for each in found.redactions)
    return len(text) >= max(_SHORTEST, 4 * covered) and _ENCODED.fullmatch(text) is not None


def is_jwe(value: object) -> bool:
    """Outside a vault record it is taken for a token."""
    return type(value) is str and _JWE.fullmatch(value) is not None
