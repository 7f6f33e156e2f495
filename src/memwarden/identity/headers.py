"""Reads a front end's headers as configured. A guess would make `a%40b` and `a@b` one person."""

import re
from base64 import b64decode
from urllib.parse import unquote

import msgspec

from memwarden.config.sso import Encoding
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request, is_id

_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_NAMES = msgspec.json.Decoder(str | list[str])


class IdentityHeader:
    def __init__(self, name: str | None, encoding: Encoding, separator: str | None = None) -> None:
        self._name, self._encoding, self._separator = name, encoding, separator

    def one(self, request: Request) -> str | None:
        ids = self.ids(request)
        if len(ids) > 1:
            raise self._refusal("has more than one value")
        return ids[0] if ids else None

    def ids(self, request: Request) -> list[str]:
        ids = self.names(request)
        if not all(map(is_id, ids)):
            raise self._refusal("must be 1 to 512 printable characters")
        return ids

    def names(self, request: Request) -> list[str]:
        """A front end that appends to the client's header, or joins the two, is not believed."""
        values = request.header_values(self._name) if self._name else []
        if not values:
            return []
        if len(values) > 1 or (self._separator is None and "," in values[0]):
            raise self._refusal("has more than one value")
        try:
            return self._decode(values[0])
        except ValueError:
            raise self._refusal(f"is not in the encoding {self._encoding}") from None

    def _decode(self, text: str) -> list[str]:
        if self._encoding == "base64-json" and text:
            padded = text + "=" * (-len(text) % 4)
            decoded: str | list[str] = _NAMES.decode(
                b64decode(padded.replace("-", "+").replace("_", "/"), validate=True)
            )
            return [decoded] if isinstance(decoded, str) else decoded
        # Split first, so that an escaped separator stays inside its name.
        parts = text.split(self._separator) if self._separator else [text]
        if self._encoding == "percent":
            if _BAD_ESCAPE.search(text):
                raise ValueError("broken escape")
            return [unquote(part, errors="strict") for part in parts]
        return parts

    def _refusal(self, cause: str) -> Refusal:
        return Refusal(Reason.BAD_IDENTITY, f"{self._name} {cause}")
