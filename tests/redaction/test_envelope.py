"""Which records may be recalled, and what counts as a vault's ciphertext."""

import base64
import json
from functools import partial
from itertools import product

import pytest

from memwarden.redaction import Allowance, Redactor, redact_json
from memwarden.redaction.ciphertext import is_ciphertext
from memwarden.redaction.envelope import read_envelope
from tests.support.secrets import PRIVATE_KEY, TOKEN, armoured, ciphertexts, letters

VAULT, OPT_IN = {"security_mode": "vault"}, {"vault_semantic_index_opt_in": True}
NEVER, IF_THE_TENANT_OPTS_IN, ALWAYS = (False, False), (False, True), (True, True)
REDACTOR = Redactor()


def recalled(*places):
    return tuple(read_envelope(places).may_be_recalled(tenant_opts_in=it) for it in (False, True))


# The last is the answer for a record that nothing else withholds.
KINDS = [
    ({}, ALWAYS),
    ({"security_mode": "standard", "encryption_state": "plaintext"}, ALWAYS),
    (OPT_IN, ALWAYS),
    (VAULT, NEVER),
    ({"encryption_state": "ciphertext"}, NEVER),
    (VAULT | {"vault_semantic_index_opt_in": False}, NEVER),
    (VAULT | OPT_IN, IF_THE_TENANT_OPTS_IN),
    ({"encryption_state": "ciphertext"} | OPT_IN, IF_THE_TENANT_OPTS_IN),
]
SETTINGS = [
    ({}, False),
    ({"retrieval_visibility": "default", "server_embeddings_enabled": True}, False),
    ({"retrieval_visibility": None, "server_content_search_enabled": None}, False),
    ({"retrieval_visibility": "client_local_only"}, True),
    ({"retrieval_visibility": "not_retrievable"}, True),
    ({"server_embeddings_enabled": False}, True),
    ({"server_content_search_enabled": False}, True),
]


def test_the_truth_table_holds_wherever_the_fields_are():
    for (kind, usual), (setting, withholds) in product(KINDS, SETTINGS):
        expected, whole = NEVER if withholds else usual, kind | setting
        as_strings = {
            name: str(value).upper() for name, value in whole.items() if value is not None
        }
        for places in ([whole], [kind, setting], [None, json.dumps(whole)], [as_strings]):
            assert recalled(*places) == expected, places


@pytest.mark.parametrize(
    ("strict", "lax"),
    [
        (VAULT, {"security_mode": "standard"}),
        ({"retrieval_visibility": " Client-Local-Only "}, {"retrieval_visibility": "default"}),
        ({"server_embeddings_enabled": "no"}, {"server_embeddings_enabled": True}),
        ({"server_embeddings_enabled": 0}, VAULT | OPT_IN),
        ({"vault_semantic_index_opt_in": "perhaps"}, VAULT | OPT_IN),
    ],
)
def test_of_two_places_the_stricter_wins(strict, lax):
    assert recalled(strict, lax) == recalled(lax, strict) == NEVER != recalled(lax)


def test_what_is_no_envelope_withholds_nothing():
    assert recalled("vault", "[" * 100_000, [VAULT], 1, {"memory_type": "vault"}) == ALWAYS


def in_a_vault(content):
    return redact_json(
        REDACTOR, {"content": content}, True, spares=partial(is_ciphertext, REDACTOR, Allowance())
    )


def test_ciphertext_is_kept_in_every_form():
    for seed, size in product(range(12), (16, 45, 600)):
        for form, text in ciphertexts(seed, size).items():
            assert not in_a_vault(text).applied, (form, seed, size)
    assert not in_a_vault(json.loads(ciphertexts()["json"])).applied


def test_even_where_it_spells_a_key_or_a_label_by_chance():
    noise, key = letters(1280, 2), "AI" + "za" + letters(35)
    lines = [noise[start : start + 64] for start in range(0, len(noise), 64)]
    lines[5] = f"{noise[:11]}/{key}/{noise[:12]}"
    header = ciphertexts()["jwe"].partition(".")[0]
    for text in (
        armoured("PGP MESSAGE", "\n".join(lines)),
        f"{header}..{noise[:16]}.{noise}-{TOKEN}-{noise}.{noise[:22]}",
        f"{noise[:39]}/Pwd=:{noise[:16]}",
    ):
        assert (REDACTOR.sanitize(text).applied, in_a_vault(text).applied) == (True, False), text


def test_no_plain_secret_passes_for_ciphertext():
    real, password = ciphertexts(), letters(20)
    signed = base64.urlsafe_b64encode(b'{"alg":"HS256"}').decode()
    for content in (
        TOKEN,
        PRIVATE_KEY,
        f"password={password}",
        f"password:{password}",
        f"{real['base64']}\n{TOKEN}",
        f"{real['base64']},token={password}",
        f"{'padding/' * 60}{TOKEN}",
        f"{real['jwe'].partition('.')[0]}..iv.{TOKEN}.tag",
        f"{signed}.eyJ{letters(30)}.{letters(43)}.a.b",
        real["pgp"].replace("Version: 2", f"Comment: {TOKEN}"),
        json.loads(real["json"]) | {"password": password},
        json.dumps({"iv": letters(16), "ciphertext": TOKEN}),
    ):
        assert in_a_vault(content).applied, content
