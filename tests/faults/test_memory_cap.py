"""A real `memwarden serve` with little memory to spare. After each abuse, Alice is served."""

import gzip
import re
import resource
import socket
import struct
import sys
import time
import zlib
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from http.client import HTTPResponse

import psutil
import pytest

from memwarden.config.settings import Limits
from tests.faults.clients import (
    MIB,
    PATIENCE,
    dribble,
    get,
    narrow_connection,
    settings_before,
    text_of,
    wait_until_dropped,
)
from tests.support.commands import announced_url, started
from tests.support.feed import Feed, event
from tests.support.gateway import Gateway, bearer, on_the_wire, read_response, refusal, signed_in
from tests.support.issuer import Issuer
from tests.support.servers import eventually, reply
from tests.support.settings import write_toml

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit a running process"),
]

SPARE, GIB = 128 * MIB, 1 << 30
BOB, GZIP = signed_in("bob"), {"content-encoding": "gzip"}
CHUNKED = on_the_wire("/notes", BOB | {"Transfer-Encoding": "chunked"})
LIMITS = {
    "body_bytes": MIB,
    "reply_bytes": 12 * MIB,
    "header_bytes": 65536,
    "json_depth": 100,
    "header_timeout": 3,
    "body_timeout": 3,
    "idle_timeout": 3,
    "send_timeout": 3,
    "user_concurrency": 3,
    "tenant_concurrency": 20,
    "user_rate": "300/hour",
    "tenant_rate": "310/hour",
}


@cache
def bomb():
    """960 MiB of spaces, in less than `body_bytes`."""
    spaces, count, checksum = b" " * (8 * MIB), 120, 0
    deflater = zlib.compressobj(9, wbits=-zlib.MAX_WBITS)
    block = deflater.compress(spaces) + deflater.flush(zlib.Z_FULL_FLUSH)
    for _ in range(count):
        checksum = zlib.crc32(spaces, checksum)
    end = deflater.flush() + struct.pack("<II", checksum, count * len(spaces))
    return b"\x1f\x8b\x08" + bytes(7) + block * count + end


@contextmanager
def capped(http, kernel, folder, limits):
    """Gives the gateway, and a list that gets its log when it has stopped."""
    tenants = {name: {"upstream": "notes"} for name in ("acme", "globex", "initech")}
    auth, log = {"jwt": [Issuer(kernel).settings(keys_cooldown=0.01)]}, []
    settings = settings_before(kernel, folder, limits=limits, tenants=tenants, auth=auth)
    with started("serve", "--config", write_toml(folder / "gateway.toml", settings)) as process:
        gateway = Gateway(http, announced_url(process), folder / "audit.jsonl")
        http.get(f"{gateway.url}/healthz", timeout=PATIENCE)
        serve_alice(gateway, kernel)
        server = psutil.Process(process.pid)
        server.rlimit(resource.RLIMIT_DATA, (server.memory_info().data + SPARE,) * 2)
        yield gateway, log
        process.kill()
        log += process.stderr


def serve_alice(gateway, kernel):
    kernel.script("/notes", reply(text_of(5)))
    assert gateway.raw(get("/notes", "alice")).content == text_of(5)


@pytest.fixture(scope="module")
def server(http, taps, tmp_path_factory):
    with capped(http, taps[1], tmp_path_factory.mktemp("capped"), LIMITS) as (gateway, log):
        yield gateway
    assert not re.search("MemoryError|Traceback|ERROR", "".join(log))


@pytest.fixture
def gateway(server, mock):
    yield server
    serve_alice(server, mock)


@pytest.fixture
def crowd():
    """Opens connections one by one, and sends each its bytes."""

    def crowd(gateway, requests):
        for request in requests:
            connection = connections.enter_context(narrow_connection(gateway))
            with suppress(ConnectionError):
                connection.sendall(request)
            yield connection

    with ExitStack() as connections:
        yield crowd


def test_every_limit_is_tried():
    assert set(LIMITS) == set(Limits.__struct_fields__)


def test_without_the_limits_the_same_abuses_reach_the_cap(http, mock, tmp_path, crowd):
    loose = {"body_bytes": 2 * GIB, "reply_bytes": 2 * GIB}
    with capped(http, mock, tmp_path, loose) as (gateway, log):
        assert gateway.raw(on_the_wire("/notes", BOB | GZIP, bomb())).status_code == 500
        mock.script("/large", reply(bomb(), headers=GZIP))
        assert gateway.raw(get("/large")).status_code == 500
        mock.script("/large", reply(text_of(10 * MIB)))
        assert any(
            status_of(each) not in (200, 429) for each in crowd(gateway, [get("/large")] * 30)
        )
    assert "".join(log).count("MemoryError") >= 2


# ---- Slow senders


def test_slow_heads(gateway, crowd, mock):
    connections = list(crowd(gateway, [b"GET / HTTP/1.1\r\nCookie: " + b"x" * 60_000] * 200))
    serve_alice(gateway, mock)
    assert set(map(refusal, dribble(connections, b"x"))) == {(408, "HEADER_TIMEOUT")}


def test_slow_bodies(gateway, crowd, mock):
    request = on_the_wire("/notes", BOB | {"Content-Length": MIB}, b" " * (MIB - 50_000))
    connections = list(crowd(gateway, [request] * 200))
    serve_alice(gateway, mock)
    outcomes = set(map(refusal, dribble(connections, b" ")))
    assert outcomes == {(408, "BODY_TIMEOUT"), (429, "TOO_MANY_REQUESTS")}
    assert [each.method for each in mock.seen] == ["GET"]


def test_idle_connections(gateway, crowd, mock):
    unused = list(crowd(gateway, [b""] * 200))
    used = list(crowd(gateway, [on_the_wire("/healthz", {}, method="GET")] * 200))
    assert all(read_response(each).is_success for each in used)
    serve_alice(gateway, mock)
    assert {each.recv(1) for each in unused + used} == {b""}


# ---- Slow readers


def status_of(connection):
    """Leaves the reply unread."""
    return int(connection.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL)[9:] or 0)


def test_replies_that_are_not_read(gateway, crowd, mock):
    mock.script("/large", reply(text_of(10 * MIB)))
    answered = [(status_of(each), each) for each in crowd(gateway, [get("/large")] * 30)]
    serve_alice(gateway, mock)
    assert {status for status, _ in answered} == {200, 429}
    wait_until_dropped(*(each for status, each in answered if status == 200))
    eventually(lambda: gateway.raw(get("/notes")).is_success)


def test_streams_that_are_not_read(gateway, crowd, mock):
    mock.script("/events", feed := Feed(*[event(text="x" * MIB)] * 1024))
    connections = list(crowd(gateway, [get("/events", f"user-{n}") for n in range(8)]))
    assert set(map(status_of, connections)) == {200}
    serve_alice(gateway, mock)
    wait_until_dropped(*connections)
    eventually(lambda: feed.abandoned == len(connections))


def test_a_slow_but_steady_reader_gets_everything(gateway, crowd, mock):
    mock.script("/large", reply(text_of(11 * MIB)))
    (connection,), body = crowd(gateway, [get("/large", "carol")]), b""
    with HTTPResponse(connection) as response:
        response.begin()
        while part := response.read(MIB // 4):
            body += part
            time.sleep(0.15)  # in all, twice `send_timeout`
    assert body == text_of(11 * MIB)


# ---- Too much


def test_a_bomb_in_a_request(gateway, mock):
    assert len(bomb()) < LIMITS["body_bytes"]
    response = gateway.raw(on_the_wire("/notes", BOB | GZIP, bomb()))
    assert (refusal(response), mock.seen) == ((413, "BODY_TOO_LARGE"), [])
    assert "limits.body_bytes" in response.text


@pytest.mark.parametrize(
    ("path", "media_type", "reason"),
    [
        ("/large", "application/json", "REPLY_TOO_LARGE"),
        ("/events", "text/event-stream", "BAD_REPLY"),
    ],
)
def test_a_bomb_in_a_reply(gateway, mock, path, media_type, reason):
    mock.script(path, reply(bomb(), headers=GZIP | {"content-type": media_type}))
    assert refusal(gateway.raw(get(path))) == (502, reason)


@pytest.mark.parametrize("is_twice", [False, True])
def test_a_bomb_for_an_issuers_keys(gateway, issuer, is_twice):
    headers = {"content-encoding": "gzip, gzip"} if is_twice else GZIP
    body = gzip.compress(bomb()) if is_twice else bomb()
    issuer.tap.script(issuer.keys_path, reply(body, headers=headers))
    request = on_the_wire("/notes", bearer(issuer.token("bob")), method="GET")

    def is_refused_after_a_fetch():
        assert refusal(gateway.raw(request)) == (503, "ISSUER_UNAVAILABLE")
        return issuer.fetches

    eventually(is_refused_after_a_fetch)


@pytest.mark.parametrize(
    ("path", "media_type"), [("/large", "application/json"), ("/events", "text/event-stream")]
)
def test_a_reply_or_an_event_of_a_gib(gateway, mock, path, media_type):
    feed = Feed(b"data: ", *[b"x" * MIB] * 1024, headers={"content-type": media_type})
    mock.script(path, feed)
    assert "limits.reply_bytes" in gateway.raw(get(path)).text
    eventually(lambda: feed.abandoned)


@pytest.mark.parametrize(
    ("start", "piece", "expected"),
    [
        (b"GET /", b"x", (431, "HEADERS_TOO_LARGE")),
        (b"GET / HTTP/1.1\r\nCookie: ", b"x", (431, "HEADERS_TOO_LARGE")),
        (on_the_wire("/notes", BOB | {"Content-Length": GIB}), b"x", (413, "BODY_TOO_LARGE")),
        (CHUNKED, b"fff\r\n%b\r\n" % (b" " * 0xFFF), (413, "BODY_TOO_LARGE")),
        (CHUNKED + b"1;", b"x", (431, "HEADERS_TOO_LARGE")),
        (CHUNKED + b"0\r\n", b"a:\r\n", (431, "HEADERS_TOO_LARGE")),
    ],
    ids=["path", "header", "declared body", "chunks", "chunk extension", "trailers"],
)
def test_a_request_without_end(gateway, crowd, mock, start, piece, expected):
    connections = list(crowd(gateway, [start]))
    assert refusal(*dribble(connections, piece * (65536 // len(piece)))) == expected
    assert mock.seen == []


def test_strangers_heads_of_many_short_headers(gateway, crowd):
    request = b"GET /notes HTTP/1.1\r\n" + b"ab:cd\r\n" * 8_000 + b"\r\n"
    connections = list(crowd(gateway, [request] * 300))
    assert {refusal(read_response(each)) for each in connections} == {(431, "HEADERS_TOO_LARGE")}


def test_json_that_is_too_deep_in_either_direction(gateway, mock):
    deep = b"[" * (MIB // 2) + b"]" * (MIB // 2)
    mock.script("/large", reply(deep))
    sent, received = gateway.raw(on_the_wire("/notes", BOB, deep)), gateway.raw(get("/large"))
    assert (refusal(sent), refusal(received)) == ((400, "BAD_JSON"), (502, "BAD_REPLY"))
    assert "limits.json_depth" in sent.text
    assert "limits.json_depth" in received.text


def test_the_densest_json_that_fits(gateway, mock):
    mock.script("/notes", reply(text_of(1)))
    dense = b'{"text":[%b{}]}' % (b"{}," * (MIB // 3 - 5))
    response = gateway.raw(on_the_wire("/notes", BOB, dense))
    assert response.is_success, response.text
    assert mock.seen[0].raw == dense


def test_a_tenant_with_too_much_under_way(gateway, crowd, mock, gate):
    mock.script("/large", gate)
    people = [signed_in(f"user-{n}", "globex") for n in range(21)]
    *within, beyond = (on_the_wire("/large", each, method="GET") for each in people)
    list(crowd(gateway, within))
    eventually(lambda: gate.arrived == len(within))
    assert "the tenant already has 20" in gateway.raw(beyond).text
    serve_alice(gateway, mock)


def test_a_user_and_then_their_tenant_over_their_rates(gateway):
    def until_refused(user):
        request = on_the_wire("/closed", signed_in(user, "initech"))
        replies = enumerate(gateway.raw(request) for _ in range(400))
        return next((n, each.text) for n, each in replies if each.status_code == 429)

    (first, why_first), (second, why_second) = until_refused("bob"), until_refused("carol")
    assert (first, "the user is over" in why_first) == (300, True)
    assert (second, "the tenant is over" in why_second) == (10, True)
