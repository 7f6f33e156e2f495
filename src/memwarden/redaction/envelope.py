"""The security envelope: fields by which a record asks not to be recalled by the server."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

FIELDS = (
    "security_mode",
    "encryption_state",
    "retrieval_visibility",
    "server_embeddings_enabled",
    "server_content_search_enabled",
    "vault_semantic_index_opt_in",
)
_VAULT = {("security_mode", "vault"), ("encryption_state", "ciphertext")}
_WITHHELD = {
    ("retrieval_visibility", "client_local_only"),
    ("retrieval_visibility", "not_retrievable"),
    ("server_embeddings_enabled", "false"),
    ("server_content_search_enabled", "false"),
}


class SecurityEnvelope(NamedTuple):
    is_vault: bool = False
    is_withheld: bool = False
    opts_in: bool = False

    def may_be_recalled(self, *, tenant_opts_in: bool) -> bool:
        return not self.is_withheld and (not self.is_vault or (self.opts_in and tenant_opts_in))


def read_envelope(places: Iterable[Any]) -> SecurityEnvelope:
    """Where the places disagree, the stricter wins."""
    said = {pair for place in places for pair in _fields_in(place)}
    opt_ins = {value for name, value in said if name == "vault_semantic_index_opt_in"}
    return SecurityEnvelope(bool(said & _VAULT), bool(said & _WITHHELD), opt_ins == {"true"})


def _fields_in(place: Any) -> Iterator[tuple[str, str]]:
    """Some kernels keep metadata as JSON in a string, and some keep each value as a string."""
    if type(place) is str:
        with suppress(ValueError, RecursionError):
            place = json.loads(place)
    for name in FIELDS if type(place) is dict else ():
        if (value := place.get(name)) is not None:
            yield name, "false" if value in (0, "0") else str(value).strip().lower()
