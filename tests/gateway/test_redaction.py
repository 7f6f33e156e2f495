"""Secrets on their way into TencentDB, and out of it."""

import base64
import json
import random
from pathlib import Path

import pytest

from memwarden.profiles.load import load_profile, locate, shipped_names
from memwarden.profiles.route import accepted
from tests.support.gateway import refusal, signed_in
from tests.support.secrets import PRIVATE_KEY, TOKEN, TOKEN_GONE
from tests.support.servers import ok

CONTACT = "write to mei@example.org"


@pytest.fixture
def say(office):
    def say(gateway, *texts, who="alice", memory=None, **fields):
        messages = [{"role": "user", "content": text} for text in texts]
        ids = (memory or office.diary).ids | {"user_id": who}
        return gateway.post(who, "conversation/add", ids | {"messages": messages} | fields)

    return say


def stored(kernel):
    return [
        each["content"]
        for sent in kernel.sent("/v3/conversation/add")
        for each in sent.body["messages"]
    ]


def test_a_secret_reaches_neither_the_kernel_nor_the_log(gateway, say, kernel):
    response = say(gateway, f"my key is {TOKEN}, keep it", "nothing here", session_id=TOKEN)
    assert (response.json()["code"], response.headers["x-memwarden-redacted"]) == (0, "1")
    assert stored(kernel) == ["my key is [REDACTED:github_token], keep it", "nothing here"]
    assert kernel.sent("/v3/conversation/add")[0].body["session_id"].startswith(TOKEN)  # an id
    record = gateway.audit()[-1]
    assert (record["redaction"], record["redacted"]) == ("redact", {"github_token": 1})
    assert TOKEN not in json.dumps(record | {"thread": None})


def test_a_clean_write_is_sent_as_it_is(gateway, say, kernel):
    assert say(gateway, "你好 \ud83c", CONTACT).headers["x-memwarden-redacted"] == "0"
    assert stored(kernel) == ["你好 \ud83c", CONTACT]


def test_a_value_that_only_its_key_marks_is_found_at_any_depth(gateway, office, kernel):
    metadata = {"deploy": [{"db": {"password": "swordfish", "port": 5432}}]}
    gateway.call(
        "alice",
        "meta/agent/update",
        {"agent_id": office.diary.agent, "metadata_json": json.dumps(metadata)},
    )
    (sent,) = kernel.sent("/v3/meta/agent/update")
    kept = {"password": "[REDACTED:credential]", "port": 5432}
    assert json.loads(sent.body["metadata_json"]) == {"deploy": [{"db": kept}]}


@pytest.mark.parametrize(
    ("changes", "mode"),
    [
        ({"redaction": {"mode": "report"}}, "report"),
        ({"upstreams": {"core": {"redaction": "off"}}}, None),
        (
            {
                "upstreams": {"core": {"redaction": "off"}},
                "tenants": {"acme": {"redaction": "report"}},
            },
            "report",
        ),
    ],
)
def test_the_other_modes_change_nothing(deploy, say, kernel, changes, mode):
    gateway = deploy(**changes)
    response = say(gateway, TOKEN, PRIVATE_KEY)
    assert stored(kernel) == [TOKEN, PRIVATE_KEY]
    assert "x-memwarden-redacted" not in response.headers
    record = gateway.audit()[-1]
    found = {"github_token": 1, "private_key": 1} if mode else {}
    assert (record["redaction"], record["redacted"], record["skipped"]) == (mode, found, 0)


def test_an_operators_own_rules_and_exemptions_apply(deploy, say, kernel):
    rules = {"rules": [{"kind": "badge", "pattern": "BADGE-[0-9]{6}"}], "exempt": [TOKEN]}
    say(deploy(redaction=rules), f"BADGE-123456 {TOKEN}")
    assert stored(kernel) == [f"[REDACTED:badge] {TOKEN}"]


def test_a_capture_skips_a_high_risk_event_and_keeps_the_rest(gateway, say, kernel):
    response = say(gateway, "before", f"use {PRIVATE_KEY}", f"after {TOKEN}")
    assert (response.json()["data"]["total_count"], response.headers["x-memwarden-skipped"]) == (
        2,
        "1",
    )
    assert stored(kernel) == ["before", "after [REDACTED:github_token]"]
    record = gateway.audit()[-1]
    assert (record["skipped"], record["redacted"]) == (1, {"private_key": 1, "github_token": 1})


def test_a_capture_with_nothing_left_looks_done(gateway, say, kernel):
    usual, skipped = say(gateway, "hello").json(), say(gateway, PRIVATE_KEY)
    assert (skipped.status_code, skipped.json()["code"]) == (200, 0)
    assert (skipped.json().keys(), skipped.json()["data"].keys()) == (
        usual.keys(),
        usual["data"].keys(),
    )
    assert stored(kernel) == ["hello"]
    assert refusal(say(gateway, PRIVATE_KEY, who="bob")) == (403, "NOT_ASSET_OWNER")


def test_an_explicit_write_is_redacted_instead(gateway, office, kernel):
    gateway.call("alice", "core/write", office.diary.ids | {"content": f"a\n{PRIVATE_KEY}\nb"})
    assert kernel.sent("/v3/core/write")[0].body["content"] == "a\n[REDACTED:private_key]\nb"


@pytest.mark.parametrize(
    ("room", "mark"), [(20, "[REDACTED:credential]"), (4, "[REDACTED]"), (0, "*")]
)
def test_the_result_still_fits_the_kernels_limit(gateway, say, kernel, room, mark):
    ending = " password=hunter22"
    filler = "🍑" * ((8192 - room - len(ending)) // 2)
    assert say(gateway, filler + ending).json()["code"] == 0
    assert stored(kernel) == [f"{filler} password={mark}"]


def test_a_text_that_could_only_be_removed_whole_is_refused(gateway, office, kernel):
    flood = office.diary.ids | {"content": 'pwd:"' * 20_000}
    assert refusal(gateway.post("alice", "core/write", flood)) == (422, "TOO_DENSE")
    assert kernel.forwarded == []


def test_a_large_body_is_redacted_too(gateway, say, kernel):
    say(gateway, *[f"{'word ' * 1000}{TOKEN}"] * 20)
    assert {text[-23:] for text in stored(kernel)} == {"[REDACTED:github_token]"}


def test_encoded_data_is_not_damaged_by_a_chance_match(gateway, say, kernel):
    noise = base64.urlsafe_b64encode(random.Random(1).randbytes(1500)).decode()
    say(gateway, f"{noise}-{TOKEN}-{noise}", f"x-{TOKEN}")
    assert stored(kernel) == [f"{noise}-{TOKEN}-{noise}", "x-[REDACTED:github_token]"]


def test_contact_details_go_only_for_whoever_asks(with_users, say, office, kernel):
    gateway, bobs = with_users(), office.new_memory("bob")

    def choose(wish):
        url = f"{gateway.url}/memwarden/preferences"
        chosen = gateway.http.put(url, json={"auto_redact_pii": wish}, headers=signed_in("alice"))
        assert chosen.json() == gateway.http.get(url, headers=signed_in("alice")).json()
        assert chosen.json() == {"auto_redact_pii": wish, "redaction": "redact"}

    say(gateway, CONTACT)
    choose(True)
    say(gateway, CONTACT)
    say(gateway, CONTACT, who="bob", memory=bobs)
    choose(False)
    say(gateway, CONTACT)
    assert stored(kernel) == [CONTACT, "write to [REDACTED:email]", CONTACT, CONTACT]


def test_a_pending_promotion_holds_no_secret(gateway, office, tmp_path):
    gateway.root("tenants/acme/channels/c", "PUT", members=["alice", "bob"])
    asking = {"X-Memory-Channel": "c", "X-Memory-Promote": "true"}
    held = gateway.post("alice", "core/write", office.diary.ids | {"content": TOKEN}, asking)
    assert json.loads(held.json()["write"]["body"])["content"] == "[REDACTED:github_token]"
    assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.glob("*.db*"))


@pytest.mark.parametrize(
    ("query", "unsent"),
    [(f"?note={TOKEN}", {}), ("", {"metadata": {"note": TOKEN}}), ("", {TOKEN: 1})],
    ids=["query", "field", "key"],
)
def test_nor_in_what_the_kernel_would_never_get(gateway, office, tmp_path, query, unsent):
    gateway.root("tenants/acme/channels/c", "PUT", members=["alice", "bob"])
    asking = {"X-Memory-Channel": "c", "X-Memory-Promote": "true"}
    body = office.diary.ids | {"content": "plain"} | unsent
    held = gateway.post("alice", f"core/write{query}", body, asking)
    assert json.loads(held.json()["write"]["body"])["content"] == "plain"
    assert (TOKEN in held.text, held.headers["x-memwarden-redacted"]) == (False, "1")
    assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.glob("*.db*"))


def test_nor_does_one_for_a_capture_that_would_be_skipped(gateway, office, tmp_path):
    gateway.root("tenants/acme/channels/c", "PUT", members=["alice", "bob"])
    asking = {"X-Memory-Channel": "c", "X-Memory-Promote": "true"}
    body = office.diary.ids | {"messages": [{"role": "user", "content": PRIVATE_KEY}]}
    held = gateway.post("alice", "conversation/add", body, asking).json()["write"]["body"]
    assert json.loads(held)["messages"][0]["content"] == "[REDACTED:private_key]"


@pytest.mark.parametrize("is_on", [False, True])
def test_replies_are_redacted_only_if_asked_for(deploy, office, is_on):
    office.say(office.diary, f"old: {TOKEN}")
    gateway = deploy(tenants={"acme": {"redact_replies": is_on}})
    for cache in ("miss", "hit"):
        response = gateway.post("alice", "conversation/query", office.diary.ids)
        assert response.headers["x-memwarden-cache"] == cache
        assert ("old: [REDACTED:github_token]" in response.text, TOKEN in response.text) == (
            is_on,
            not is_on,
        )
        assert gateway.audit()[-1]["redacted_in_reply"] == ({"github_token": 1} if is_on else {})


def test_a_replys_ids_stay_as_they_are(deploy, office, kernel):
    content = {"github_key": TOKEN, "next": f"use {TOKEN}", "path": f"https://a/?t={TOKEN}"}
    row = office.diary.ids | {"id": TOKEN, "session_id": TOKEN, "content": content}
    kernel.script("/v3/conversation/query", ok({"messages": [row], "total": 1}))
    (got,) = deploy(redaction={"replies": True}).call(
        "alice", "conversation/query", office.diary.ids
    )["messages"]
    cleaned = {key: text.replace(TOKEN, TOKEN_GONE) for key, text in content.items()}
    assert got == row | {"content": cleaned}


@pytest.mark.parametrize(
    "fields",
    [
        {"security_mode": "vault"},
        {"metadata": {"retrieval_visibility": "Not_Retrievable"}},
        {"metadata": json.dumps({"server_embeddings_enabled": False})},
        {
            "messages": [
                {"role": "user", "content": "c", "metadata": {"encryption_state": "ciphertext"}}
            ]
        },
        {"metadata": {"security_mode": "vault", "vault_semantic_index_opt_in": True}},
    ],
)
def test_a_kernel_that_would_index_a_withheld_record_does_not_get_it(gateway, say, kernel, fields):
    assert refusal(say(gateway, "c", **fields)) == (422, "WOULD_BE_INDEXED")
    assert stored(kernel) == []


def test_with_both_opt_ins_it_does_and_the_label_hides_no_secret(deploy, say, kernel):
    gateway = deploy(tenants={"acme": {"vault_semantic_index": True}})
    say(
        gateway,
        f"plain {TOKEN}",
        metadata={"security_mode": "vault", "vault_semantic_index_opt_in": True},
    )
    assert stored(kernel) == ["plain [REDACTED:github_token]"]


def test_one_records_opt_in_does_not_cover_its_batch(deploy, say, kernel):
    gateway, vault = (
        deploy(tenants={"acme": {"vault_semantic_index": True}}),
        {"security_mode": "vault"},
    )
    silent = {"role": "user", "content": "c", "metadata": vault}
    willing = silent | {"metadata": vault | {"vault_semantic_index_opt_in": True}}
    assert refusal(say(gateway, messages=[willing, silent])) == (422, "WOULD_BE_INDEXED")
    assert stored(kernel) == []
    assert say(gateway, messages=[willing, willing]).is_success


NOT_TEXT = set((Path(__file__).with_name("fields_that_are_not_text.txt")).read_text().split())


@pytest.mark.parametrize("name", shipped_names())
def test_each_field_of_each_write_is_stored_text_or_known_not_to_be(name):
    unknown = set()
    for route in load_profile(locate(name, Path())).table.routes:
        covered = [field.steps for field in route.rule.stored]
        for field in () if route.action.changes_nothing else accepted(route.rule):
            is_stored = any(
                steps[: len(field.steps)] == field.steps[: len(steps)] for steps in covered
            )
            key = next(step for step in reversed(field.steps) if step != "[]")
            if not (is_stored or key in NOT_TEXT or key.endswith(("_id", "_ids", "-id"))):
                unknown.add(key)
    assert unknown == set()
