"""Odd requests, as raw bytes. Each is judged as the kernel would read it, or never reaches it."""

import gzip
import json
import re
import zlib

import pytest

from tests.support.gateway import on_the_wire, read_response, refusal, signed_in
from tests.support.servers import eventually

READ = "/v3/core/read"
ALICE = signed_in("alice")


def chunked(body, trailers=""):
    return b"%x\r\n%b\r\n0\r\n%b\r\n" % (len(body), body, trailers.encode())


@pytest.mark.parametrize(
    "target",
    [
        "/v3/x/../core/read",
        "/v3/core/./read",
        "/v3/x/%2e%2e/core/read",
        "/v3/x/.%2E/core/read",
        "/v3/x/..;/core/read",
        "/healthz/../v3/core/read",
        "/v3/core/read/../../../search/conversations",
        "//x/v3/core/read",
        "/v3//core/read",
        "/v3\\core\\read",
        "/v3/core%2Fread",
        "/v3/core%5Cread",
        "/v3/core/read%00",
        "/v3/core/read%0d%0aX:1",
        "/v3/core/%ff",
        "/v3/core/%zz",
    ],
)
def test_a_path_that_a_server_might_resolve_is_refused(gateway, office, kernel, target):
    assert refusal(gateway.raw(on_the_wire(target, ALICE, office.diary.ids))) == (400, "BAD_PATH")
    assert kernel.seen == []


@pytest.mark.parametrize(
    "target", [f"{READ}/", f"{READ}/more", f"{READ};x", "/v3/core/READ", "/v3/core/%2572ead", "/"]
)
def test_a_near_miss_is_a_closed_route(gateway, office, kernel, target):
    response = gateway.raw(on_the_wire(target, ALICE, office.diary.ids))
    assert refusal(response) == (404, "ROUTE_CLOSED")
    assert kernel.seen == []


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "OPTIONS", "TRACE"])
def test_another_method_is_a_closed_route(gateway, office, kernel, method):
    headers = ALICE | {"X-HTTP-Method-Override": "POST"}
    response = gateway.raw(on_the_wire(READ, headers, office.diary.ids, method))
    assert refusal(response) == (404, "ROUTE_CLOSED")
    assert kernel.seen == []


@pytest.mark.parametrize(
    "target", ["/v3/core/%72ead", f"{READ}?x=/healthz", f"{READ}#/healthz", f"http://other{READ}"]
)
def test_each_accepted_spelling_is_judged_and_sent_as_one(gateway, office, kernel, target):
    def send(headers):
        return gateway.raw(on_the_wire(target, headers, office.diary.ids))

    assert office.diary.marker in send(ALICE).text
    assert send(signed_in("bob")).status_code == 403
    assert send({}).status_code == 401
    assert [(each.path, each.query) for each in kernel.forwarded] == [(READ, "")]


@pytest.mark.parametrize(
    ("target", "headers"),
    [
        (READ, {"User-Agent": "kube-probe/1.30"}),
        (READ, {"X-Forwarded-Uri": "/healthz", "X-Original-Url": "/healthz"}),
        (READ, {"Host": "x/healthz?"}),
        (f"{READ}%23/healthz", {}),
        ("/healthz/", {}),
    ],
)
def test_nothing_passes_for_a_health_check(gateway, office, kernel, target, headers):
    for method in ("GET", "POST"):
        assert (
            gateway.raw(on_the_wire(target, headers, office.diary.ids, method)).status_code == 401
        )
    assert kernel.seen == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "Expecting"),
        (b'{"a": 1} {"a": 2}', "Extra data"),
        (b'{"agent_id": "a", "agent_id": "b"}', "twice"),
        (b'{"agent_id": "a", "agent_\\u0069d": "b"}', "twice"),
        (b'{"messages": [{"role": 1, "role": 2}]}', "twice"),
        (b'{"limit": NaN}', "finite"),
        (b'{"limit": 1e999}', "finite"),
        (b'{"limit": %b}' % (b"9" * 5000), "digits"),
        ('{"a": 1}'.encode("utf-16"), "UTF-8"),
        (b'{"a": "\xed\xa0\x80"}', "UTF-8"),
        (b"[" * 101 + b"]" * 101, "limits.json_depth"),
        (b"[" * 200_000, "limits.json_depth"),
        (b"team_id=t&agent_id=a", "Expecting"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_json_that_parsers_could_disagree_on_is_refused(gateway, kernel, body, cause):
    response = gateway.post("alice", READ, body)
    assert refusal(response) == (400, "BAD_JSON")
    assert cause in response.json()["message"]
    assert kernel.seen == []


@pytest.mark.parametrize("body", [b"", b"[]", b'"text"', b"7", b"null"])
def test_a_body_that_is_no_object_is_refused(gateway, kernel, body):
    assert refusal(gateway.post("alice", READ, body)) == (400, "BAD_FIELD")
    assert kernel.seen == []


@pytest.mark.parametrize("key", ["User_ID", "AGENT_ID", "u\u017fer_id", "tas\u212a_id"])
def test_a_key_that_differs_by_case_alone_is_refused(gateway, office, kernel, key):
    response = gateway.post("alice", READ, office.diary.ids | {key: "bob"})
    assert refusal(response) == (400, "AMBIGUOUS_FIELD")
    assert kernel.seen == []


def test_a_repeated_scope_header_is_refused(gateway, office, kernel):
    headers = [*ALICE.items(), ("x-tdai-agent-id", office.diary.agent), ("X-Tdai-Agent-Id", "b")]
    response = gateway.raw(on_the_wire(READ, headers, {"team_id": office.team}))
    assert refusal(response) == (400, "BAD_HEADER")
    assert kernel.seen == []


@pytest.mark.parametrize(
    "declared", [None, "Application/JSON", "text/plain", "multipart/form-data"]
)
def test_the_declared_content_type_skips_no_check(gateway, office, kernel, declared):
    headers = {"Content-Type": declared} if declared else {}
    assert (
        office.diary.marker in gateway.post("alice", READ, office.diary.ids, headers=headers).text
    )
    assert gateway.post("bob", READ, office.diary.ids, headers=headers).status_code == 403
    assert [each.body for each in kernel.forwarded] == [office.diary.ids]


@pytest.mark.parametrize(
    ("coding", "compress"), [("gzip", gzip.compress), ("Deflate", zlib.compress)]
)
def test_a_compressed_body_is_judged_inflated(gateway, office, kernel, coding, compress):
    body, headers = compress(json.dumps(office.diary.ids).encode()), {"Content-Encoding": coding}
    assert office.diary.marker in gateway.post("alice", READ, body, headers=headers).text
    assert gateway.post("bob", READ, body, headers=headers).status_code == 403
    assert [each.body for each in kernel.forwarded] == [office.diary.ids]


@pytest.mark.parametrize(
    ("coding", "body", "expected"),
    [
        ("br", b"{}", (415, "UNSUPPORTED_ENCODING")),
        ("gzip, gzip", gzip.compress(gzip.compress(b"{}")), (415, "UNSUPPORTED_ENCODING")),
        ("gzip", b"{}", (400, "BAD_ENCODING")),
        ("gzip", gzip.compress(b"{}")[:-4], (400, "BAD_ENCODING")),
        ("gzip", gzip.compress(b"{}") * 2, (400, "BAD_ENCODING")),
        ("gzip", gzip.compress(b" " * 20_000_000), (413, "BODY_TOO_LARGE")),
    ],
    ids=["brotli", "twice", "not gzip", "cut off", "two streams", "bomb"],
)
def test_a_body_that_cannot_be_inflated_is_refused(gateway, kernel, coding, body, expected):
    assert (
        refusal(gateway.post("alice", READ, body, headers={"Content-Encoding": coding})) == expected
    )
    assert kernel.seen == []


class TestLimits:
    def test_the_kernels_own_limit_is_the_edge(self, gateway, office, kernel):
        def write(size):
            body = json.dumps(office.diary.ids | {"content": ""}, separators=(",", ":"))
            content = "x" * (size - len(body))
            return gateway.post("alice", "core/write", body.replace('""', f'"{content}"').encode())

        over = write(1_048_577)
        assert refusal(over) == (413, "BODY_TOO_LARGE")
        assert "1048576" in over.text
        assert kernel.seen == []
        assert write(1_048_576).is_success

    def test_a_body_that_the_pin_would_push_over_is_not_sent(self, deploy, office, kernel):
        body = json.dumps(office.diary.ids | {"user_id": ""}, separators=(",", ":")).encode()
        gateway = deploy(upstreams={"core": {"body_bytes": len(body)}})
        assert refusal(gateway.post("alice", READ, body)) == (413, "BODY_TOO_LARGE")
        assert kernel.forwarded == []

    def test_a_declared_excess_is_refused_before_it_is_sent(self, gateway):
        response = gateway.raw(on_the_wire(READ, ALICE | {"Content-Length": 10**10}))
        assert refusal(response) == (413, "BODY_TOO_LARGE")

    def test_an_undeclared_excess_is_refused_before_it_ends(self, deploy):
        request = on_the_wire(
            READ, ALICE | {"Transfer-Encoding": "chunked"}, b"fff\r\n" + b" " * 2000
        )
        response = deploy(limits={"body_bytes": 1000}).raw(request)
        assert refusal(response) == (413, "BODY_TOO_LARGE")
        assert "limits.body_bytes" in response.text

    def test_a_strangers_body_is_not_waited_for(self, gateway):
        assert gateway.raw(on_the_wire(READ, {"Content-Length": 500})).status_code == 401

    def test_a_body_that_never_ends_times_out(self, deploy, kernel):
        request = on_the_wire(READ, ALICE | {"Content-Length": 500}, b"{")
        assert refusal(deploy(limits={"body_timeout": 0.1}).raw(request)) == (408, "BODY_TIMEOUT")
        assert kernel.seen == []

    def test_large_headers_name_the_limit(self, gateway, office):
        def send(size):
            return gateway.raw(on_the_wire(READ, ALICE | {"Cookie": "x" * size}, office.diary.ids))

        assert send(60_000).is_success
        assert refusal(send(70_000)) == (431, "HEADERS_TOO_LARGE")
        assert "limits.header_bytes" in send(70_000).text

    def test_a_head_that_never_ends_is_not_buffered(self, gateway):
        response = gateway.raw(b"POST / HTTP/1.1\r\nCookie: ".ljust(131_073, b"x"))
        assert refusal(response) == (431, "HEADERS_TOO_LARGE")


class TestFraming:
    def test_a_trailer_is_not_a_header(self, gateway, office, kernel):
        headers = ALICE | {"Transfer-Encoding": "chunked"}
        body = chunked(json.dumps(office.diary.ids).encode(), "X-Memory-Actor-User: alice\r\n")
        assert office.diary.marker in gateway.raw(on_the_wire(READ, headers, body)).text

        del headers["X-Memory-Actor-User"]
        assert gateway.raw(on_the_wire(READ, headers, body)).status_code == 401
        assert [each.header("x-memory-actor-user") for each in kernel.forwarded] == [[]]

    @pytest.mark.parametrize(
        ("headers", "body"),
        [
            ({"Transfer-Encoding": "chunked"}, b"%x\r\n%bXX0\r\n\r\n"),
            ({"Transfer-Encoding": "chunked", "Content-Length": 5}, b"%x\r\n%b\r\n0\r\n\r\n"),
            ({"Transfer-Encoding": "chunked", "X-A": "1\r\n X-B: 2"}, b"%x\r\n%b\r\n0\r\n\r\n"),
        ],
    )
    def test_ambiguous_framing_is_refused(self, gateway, office, kernel, headers, body):
        document = json.dumps(office.diary.ids).encode()
        request = on_the_wire(READ, ALICE | headers, body % (len(document), document))
        assert gateway.raw(request).status_code == 400
        assert kernel.seen == []

    def test_no_identity_outlives_its_request_on_a_connection(self, gateway, office):
        large = office.diary.ids | {"content": "x" * 500_000}
        with gateway.connect() as connection:
            statuses = []
            for headers in (ALICE, {}, signed_in("bob"), ALICE):
                connection.sendall(on_the_wire("/v3/core/write", headers, large))
                statuses.append(read_response(connection).status_code)
        assert statuses == [200, 401, 403, 200]

    @pytest.mark.parametrize("protocol", ["h2c", "websocket"])
    def test_an_offer_to_upgrade_is_passed_over(self, gateway, office, kernel, protocol):
        offer = {
            "Connection": "Upgrade, HTTP2-Settings",
            "Upgrade": protocol,
            "HTTP2-Settings": "A",
        }
        with gateway.connect() as connection:
            for headers, status in ((ALICE, 200), (signed_in("bob"), 403), ({}, 401)):
                connection.sendall(on_the_wire(READ, headers | offer, office.diary.ids))
                assert read_response(connection).status_code == status
        assert [each.header("upgrade") for each in kernel.forwarded] == [[]]

    def test_pipelined_requests_are_answered_in_order_up_to_a_bound(self, gateway, office):
        pair = b"".join(on_the_wire(READ, who, office.diary.ids) for who in (ALICE, {}))
        with gateway.connect() as connection, connection.makefile("rb") as replies:
            connection.sendall(pair * 20)
            statuses = re.findall(rb"HTTP/1.1 (\d+)", replies.read())
        assert statuses == [b"200", b"401"] * 8 + [b"200"]

    def test_junk_after_a_write_does_not_make_it_look_refused(self, gateway, office):
        write = on_the_wire("/v3/core/write", ALICE, office.diary.ids | {"content": "new"})
        response = gateway.raw(write + b"\x01junk")
        assert (response.status_code, response.headers["connection"]) == (200, "close")

    def test_hanging_up_cancels_a_read_with_others_behind_it(self, gateway, office, kernel, gate):
        kernel.script(READ, gate)
        with gateway.connect() as connection:
            connection.sendall(on_the_wire(READ, ALICE, office.diary.ids) * 2)
            eventually(lambda: gate.arrived)
        assert eventually(lambda: gate.abandoned) == 1

    @pytest.mark.parametrize("target", ["/v3/coré/read", "/v3/a b"])
    def test_what_is_not_http_has_a_reason_too(self, gateway, target):
        assert refusal(gateway.raw(on_the_wire(target, ALICE))) == (400, "BAD_HTTP")

    def test_a_length_may_have_leading_zeros(self, gateway, office):
        body = json.dumps(office.diary.ids).encode()
        headers = ALICE | {"Content-Length": str(len(body)).zfill(5000)}
        assert gateway.raw(on_the_wire(READ, headers, body)).is_success

    def test_no_tunnel_is_opened(self, gateway, kernel):
        target = kernel.url.removeprefix("http://")
        assert gateway.raw(on_the_wire(target, ALICE, method="CONNECT")).status_code == 400
        assert kernel.seen == []
