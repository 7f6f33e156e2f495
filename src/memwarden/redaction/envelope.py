"""The security envelope: fields by which a record asks not to be recalled by the server."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

OPT_IN = "vault_semantic_index_opt_in"
SWITCHES = ("server_embeddings_enabled", "server_content_search_enabled")
FIELDS = ("security_mode", "encryption_state", "retrieval_visibility", *SWITCHES, OPT_IN)

_VAULT = {("security_mode", "vault"), ("encryption_state", "ciphertext")}
_WITHHELD = {
    ("retrieval_visibility", "client_local_only"),
    ("retrieval_visibility", "not_retrievable"),
    *((switch, "false") for switch in SWITCHES),
}
_FALSE = {"false", "0", "0.0", "no", "off"}  # all of which a lenient parser takes for false


class SecurityEnvelope(NamedTuple):
    is_vault: bool = False
    is_withheld: bool = False
    opts_in: bool = False

    def may_be_recalled(self, *, tenant_opts_in: bool) -> bool:
        return not self.is_withheld and (not self.is_vault or (self.opts_in and tenant_opts_in))


def read_envelope(places: Iterable[Any]) -> SecurityEnvelope:
    fields = fields_of(places)
    said = set(fields.items())
    return SecurityEnvelope(bool(said & _VAULT), bool(said & _WITHHELD), (OPT_IN, "true") in said)


def fields_of(places: Iterable[Any]) -> dict[str, str]:
    """Each in one spelling. Where the places disagree, the stricter wins."""
    said = [pair for place in places for pair in _fields_in(place)]
    return dict(sorted(said, key=_is_strict))


def _is_strict(pair: tuple[str, str]) -> bool:
    return pair in _VAULT or pair in _WITHHELD or (pair[0] == OPT_IN and pair[1] != "true")


def _fields_in(place: Any) -> Iterator[tuple[str, str]]:
    """Some kernels keep metadata as JSON in a string, and some keep each value as a string."""
    if type(place) is str:
        with suppress(ValueError, RecursionError):
            place = json.loads(place)
    for name in FIELDS if type(place) is dict else ():
        if (value := place.get(name)) is not None:
            text = str(value).strip().lower().replace("-", "_")
            is_false = name in (*SWITCHES, OPT_IN) and text in _FALSE
            yield name, "false" if is_false else text
