"""A kernel that ignores the pin, or answers in a way that cannot be understood."""

import gzip
import json
import zlib

import pytest

from tests.support.gateway import refusal
from tests.support.servers import edited, ok, reply

QUERY = "/v3/conversation/query"
SECRET = "bobs-secret"


def item(memory, **changes):
    return {"id": "mine", "content": memory.marker, **memory.ids} | changes


def page(*items, total=500):
    return {"code": 0, "message": "ok", "data": {"messages": items, "total": total}}


@pytest.mark.parametrize(
    ("route", "key"),
    [
        ("conversation/query", "messages"),
        ("conversation/search", "messages"),
        ("atomic/query", "items"),
        ("atomic/search", "items"),
    ],
)
@pytest.mark.parametrize("differs", ["user_id", "agent_id", "team_id"])
def test_an_item_from_outside_the_scope_is_stripped(gateway, office, kernel, route, key, differs):
    mine = item(office.diary)
    foreign = item(office.diary, id="his", content=SECRET, **{differs: "bob"})
    kernel.script(f"/v3/{route}", ok({key: [foreign, mine, foreign], "total": 500}))

    data = gateway.call("alice", route, office.diary.ids | {"query": "q"})

    assert data == ({key: [mine], "total": 1} if route.endswith("query") else {key: [mine]})
    assert [each["id"] for each in gateway.audit()[-1]["stripped"]] == ["his", "his"]


@pytest.mark.parametrize(
    "odd",
    [
        {"content": SECRET},
        {"content": SECRET, "user_id": "alice"},
        SECRET,
        [SECRET],
        None,
    ],
)
def test_an_item_that_does_not_prove_its_owner_is_withheld(gateway, office, kernel, odd):
    kernel.script(QUERY, reply(page(item(office.diary), odd)))
    data = gateway.call("alice", QUERY, office.diary.ids)
    assert data == {"messages": [item(office.diary)], "total": 1}


@pytest.mark.parametrize("owner", [None, "", "Alice", "alice ", ["alice"], {"id": "alice"}, True])
def test_the_owner_must_match_exactly(gateway, office, kernel, owner):
    kernel.script(QUERY, reply(page(item(office.diary, user_id=owner))))
    assert gateway.call("alice", QUERY, office.diary.ids) == {"messages": [], "total": 0}


def test_a_guests_rows_in_a_shared_memory_are_shown_to_nobody(deploy, office, kernel):
    office.share(office.diary, "team")
    kernel.script(QUERY, reply(page(item(office.diary), item(office.diary, user_id="dave"))))
    gateway = deploy()
    for reader in ("alice", "bob"):
        assert gateway.call(reader, QUERY, office.diary.ids)["messages"] == [item(office.diary)]


def test_another_agents_scenarios_are_stripped(gateway, office, kernel):
    foreign = {"path": SECRET, "team_id": office.team, "agent_id": "agt-other"}
    kernel.script("/v3/scenario/ls", edited(lambda it: it["data"]["entries"].append(foreign)))
    data = gateway.call("alice", "scenario/ls", office.diary.ids)
    assert ([entry["path"] for entry in data["entries"]], data["total"]) == (["notes.md"], 1)


@pytest.mark.parametrize("route", ["core/read", "scenario/read"])
def test_another_agents_document_is_not_relayed(gateway, office, kernel, route):
    bobs = office.new_memory("bob")
    kernel.script(f"/v3/{route}", lambda it: it.real(it.seen.body | bobs.ids))
    response = gateway.post("alice", route, office.diary.ids | {"path": "notes.md"})
    assert refusal(response) == (502, "BAD_REPLY")
    assert bobs.marker not in response.text


@pytest.mark.parametrize("unknown", [[{"content": SECRET}], {"a": SECRET}, SECRET, 499])
def test_beside_a_list_nothing_unknown_is_relayed(gateway, office, kernel, unknown):
    envelope = page(item(office.diary), total=1)
    envelope["data"]["related"] = envelope["debug"] = unknown
    kernel.script(QUERY, reply(envelope))
    assert gateway.post("alice", QUERY, office.diary.ids).json() == {
        "code": 0,
        "message": "ok",
        "data": {"messages": [item(office.diary)], "total": 1},
    }


def test_what_may_derive_from_stripped_items_goes_with_them(gateway, office, kernel):
    envelope = page(item(office.diary), item(office.diary, user_id="bob"))
    envelope["data"] |= {"summary": SECRET, "hidden": 499}
    kernel.script(QUERY, reply(envelope, headers={"x-trace-id": SECRET}))

    response = gateway.post("alice", QUERY, office.diary.ids)

    assert response.json()["data"] == {"messages": [item(office.diary)], "total": 1}
    assert "x-trace-id" not in response.headers


def test_a_clean_reply_is_relayed_byte_for_byte(gateway, office, kernel):
    envelope = page(item(office.diary, score=1e-7, big=2**80, extra={"new": ["é"]}))
    sent = json.dumps(envelope, indent=3).encode()
    kernel.script(QUERY, reply(sent))
    assert gateway.post("alice", QUERY, office.diary.ids).content == sent


def test_a_document_keeps_new_plain_values_and_no_new_list(gateway, office, kernel):
    kernel.script("/v3/core/read", ok({"content": "c", "etag": "e", "related": [SECRET]}))
    assert gateway.call("alice", "core/read", office.diary.ids) == {"content": "c", "etag": "e"}


def test_a_clears_receipt_holds_only_what_was_asked_for(gateway, office, kernel):
    foreign = {"memory_id": SECRET, "cleared": True}
    kernel.script("/v3/chat-memory/clear", edited(lambda it: it["data"]["items"].append(foreign)))
    data = gateway.call("alice", "chat-memory/clear", {"memory_ids": [office.diary.id]})
    assert [each["memory_id"] for each in data["items"]] == [office.diary.id]


@pytest.mark.parametrize("differs", ["agent_id", "owner_user_id"])
def test_another_agents_prompt_is_not_relayed(gateway, office, kernel, differs):
    route = "/v3/meta/agent-fixed-asset/list-with-detail"
    kernel.script(route, edited(lambda it: it["data"]["agent"].update({differs: "other"})))
    response = gateway.post("alice", route, {"agent_id": office.diary.agent})
    assert refusal(response) == (502, "BAD_REPLY")


def test_a_kept_item_is_unchanged_by_stripping(gateway, office, kernel):
    mine = item(office.diary, score=0.1 + 0.2, big=2**80, content="é 🍑 \ud83d \u2028")
    kernel.script(QUERY, reply(page(mine, {})))
    assert gateway.call("alice", QUERY, office.diary.ids)["messages"] == [mine]


@pytest.mark.parametrize(
    ("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)]
)
def test_a_reply_compressed_unasked_is_still_filtered(gateway, office, kernel, coding, compress):
    mixed = json.dumps(page(item(office.diary), item(office.diary, user_id="bob"))).encode()
    kernel.script(QUERY, reply(compress(mixed), headers={"content-encoding": coding}))

    response = gateway.post("alice", QUERY, office.diary.ids)

    assert response.json()["data"]["messages"] == [item(office.diary)]
    assert "content-encoding" not in response.headers
    assert int(response.headers["content-length"]) == len(response.content)


def envelope_with(data):
    return b'{"code": 0, "message": "ok", "data": %b}' % data.replace(b"SECRET", SECRET.encode())


@pytest.mark.parametrize(
    "answer",
    [
        reply(f"<html>{SECRET}</html>".encode()),
        reply(f"<html>{SECRET}</html>".encode(), 500),
        reply(b""),
        reply(b"", 204),
        reply([SECRET]),
        reply({"error": SECRET}, 404),
        reply({"code": "0", "data": {"messages": [], "total": 0}, "message": SECRET}),
        reply({"code": False, "data": {"messages": [], "total": 0}, "message": SECRET}),
        reply({"code": 0, "data": {"messages": [], "total": 0}, "message": SECRET}, 500),
        reply(envelope_with(b'{"messages": ["SECRET"], "total": 1}')[:-3]),
        reply(envelope_with(b'{"results": ["SECRET"], "total": 1}')),
        reply(envelope_with(b'{"messages": {"a": "SECRET"}, "total": 1}')),
        reply(envelope_with(b'{"messages": [], "total": "SECRET"}')),
        reply(envelope_with(b'{"messages": ["SECRET"], "messages": [], "total": 0}')),
        reply(envelope_with(b'{"messages": [], "total": 0, "x": NaN, "y": "SECRET"}')),
        reply(envelope_with(b'["SECRET"]')),
        reply(envelope_with(b"[" * 200 + b'"SECRET"' + b"]" * 200)),
        reply(envelope_with(b'"\xff SECRET"')),
        reply(SECRET.encode(), headers={"content-encoding": "br"}),
        reply(SECRET.encode(), headers={"content-encoding": "gzip"}),
    ],
)
def test_a_reply_that_is_not_understood_is_never_relayed(gateway, office, kernel, caplog, answer):
    kernel.script(QUERY, answer)

    response = gateway.post("alice", QUERY, office.diary.ids)

    assert refusal(response) == (502, "BAD_REPLY")
    assert SECRET not in response.text + gateway.audit_file.read_text() + caplog.text
    kernel.reset()
    assert office.diary.marker in gateway.post("alice", QUERY, office.diary.ids).text


@pytest.mark.parametrize(
    "data", [{}, None, {"count": 1}, {"total": [SECRET]}, {"total": {"a": SECRET}}]
)
def test_a_count_is_a_plain_value(gateway, office, kernel, data):
    kernel.script("/v3/core/count", ok(data))
    assert refusal(gateway.post("alice", "core/count", office.diary.ids)) == (502, "BAD_REPLY")


@pytest.mark.parametrize(("status", "code"), [(500, 500), (200, 4291)])
def test_an_error_keeps_its_envelope_and_loses_its_data(gateway, office, kernel, status, code):
    error = {"code": code, "message": "no", "request_id": "req-1", "retryable": True}
    kernel.script(QUERY, reply(error | {"data": {"messages": [SECRET]}, "sql": SECRET}, status))
    response = gateway.post("alice", QUERY, office.diary.ids)
    assert (response.status_code, response.json()) == (status, error)


@pytest.mark.parametrize("squeeze", [False, True])
def test_an_oversized_reply_names_the_limit(deploy, office, kernel, squeeze):
    big = json.dumps(page(item(office.diary, content="x" * 100_000))).encode()
    headers = {"content-encoding": "gzip"} if squeeze else None
    kernel.script(QUERY, reply(gzip.compress(big) if squeeze else big, headers=headers))

    response = deploy(limits={"reply_bytes": 5000}).post("alice", QUERY, office.diary.ids)

    assert refusal(response) == (502, "REPLY_TOO_LARGE")
    assert "limits.reply_bytes" in response.text


def test_a_filter_that_raises_shows_nothing(gateway, office, monkeypatch, caplog):
    def broken(item, *_):
        raise KeyError(item)

    monkeypatch.setattr("memwarden.profiles.items.are_ids", broken)
    response = gateway.post("alice", QUERY, office.diary.ids)

    assert refusal(response) == (500, "INTERNAL_ERROR")
    assert response.headers["x-request-id"] in caplog.text
    assert office.diary.marker not in response.text + caplog.text
