"""Encoded data holds a key's prefix or a label by chance, and one changed letter destroys it."""

import base64
import re
from contextlib import suppress

from memwarden.redaction.allowance import Allowance
from memwarden.redaction.redactor import Redactor
from memwarden.redaction.results import Redaction, Sanitized

_LINES = r"(?:[\w+/-]{60,}+\r?\n)*+[\w+/-]*+={0,2}"
_ENCODED = re.compile(rf"(?:data:[\w/+.;=-]{{0,200}},)?{_LINES}\s?", re.ASCII)
_ARMOURED = re.compile(
    r"\s*+-----BEGIN [A-Z\d ]++-----\s++(?:[\w-]++: [^\n]*+\s++)*+"
    r"[\w+/=\r\n]++-----END [A-Z\d ]++-----\s*+",
    re.ASCII,
)
_JWE = re.compile(r"(eyJ[\w-]++)\.[\w-]*+\.[\w-]++\.[\w-]++\.[\w-]++", re.ASCII)
# Alone, or joined as in `v1:NONCE:DATA` and `ENC[AES256_GCM,data:…,iv:…]`.
_FIELDS = re.compile(r"(?=(?s:.)*?[\w+/-]{16})[\w+/=:,;.|$\[\]\r\n-]++", re.ASCII)
_FIELD = re.compile(r"[A-Za-z\d+/]++=*+", re.ASCII)
_RUN = re.compile(r"[\w+/-]*+", re.ASCII)
_PART = re.compile(
    r"content|cipher.?text|cipher|ct|data|payload|iv|nonce|salt|(auth.?)?tag|h?mac"
    r"|(encrypted|wrapped|sealed|encapsulated).*",
    re.IGNORECASE,
)
_WRAPPED_BY_RSA = 340  # characters; no plain symmetric key is that long

# Around a chance find: random text of this length has about 60 of its 64 letters, and a path 40.
_SHORTEST, _FEWEST_LETTERS, _NEIGHBOURS = 192, 48, 16


def is_encoded_data(text: str, found: Sanitized) -> bool:
    return _ENCODED.fullmatch(text) is not None and _is_chance(text, found)


def is_ciphertext(redactor: Redactor, allowance: Allowance, key: str, text: str) -> bool:
    """Whether it has the form of ciphertext or a part of it, and no plain secret beside that."""
    is_part = _PART.fullmatch(key) or (key.lower() == "key" and len(text) >= _WRAPPED_BY_RSA)
    if (jwe := _JWE.fullmatch(text)) and _names_a_cipher(jwe[1]):
        text = text[jwe.end(1) :]  # with its header, it would be taken for a token
    elif is_part and _FIELDS.fullmatch(text):
        text = _FIELD.sub(_unlike_a_label, text)
    elif not _ARMOURED.fullmatch(text):
        return False
    found = redactor.sanitize(text, allowance=allowance)
    return not found.applied or _is_chance(text, found)


def _names_a_cipher(header: str) -> bool:
    with suppress(ValueError):
        return b'"enc"' in base64.urlsafe_b64decode(f"{header}==")
    return False


def _unlike_a_label(field: re.Match[str]) -> str:
    """One that ends in `Pw=` would mark the next as a password."""
    text, is_followed = field[0], field.string.startswith(tuple(":,;.|$]"), field.end())
    is_encoded = len(text) >= (16 if text.endswith("=") else 32)
    return f"{text.replace('=', 'q')}q" if is_followed and is_encoded else text


def _is_chance(text: str, found: Sanitized) -> bool:
    """A key is base64 too, but then it stands apart, or in text that is not random."""
    starts = [0, *(each.end for each in found.redactions)]
    ends = [*(each.start for each in found.redactions), len(text)]
    rest = "".join(text[start:end] for start, end in zip(starts, ends, strict=True))
    is_random = len(rest) >= _SHORTEST and len(set(rest[:4096] + rest[-4096:])) >= _FEWEST_LETTERS
    return is_random and all(_is_embedded(text, each) for each in found.redactions)


def _is_embedded(text: str, found: Redaction) -> bool:
    before = text[max(0, found.start - _NEIGHBOURS) : found.start][::-1]
    runs = (_RUN.match(side) for side in (before, text[found.end : found.end + _NEIGHBOURS]))
    return sum(run.end() for run in runs if run) >= _NEIGHBOURS
