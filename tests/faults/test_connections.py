"""A client that stalls, at any point, loses its connection."""

import select
import socket
import ssl
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from memwarden import create_app
from memwarden.cli.server import gateway_options, listen, listen_at, serving
from memwarden.config.load import load_settings
from tests.faults.clients import (
    MIB,
    PATIENCE,
    dribble,
    get,
    has,
    narrow_connection,
    settings_before,
    text_of,
    wait_until_dropped,
)
from tests.support.certificates import certificate
from tests.support.feed import Feed, event
from tests.support.gateway import Gateway, on_the_wire, read_response, refusal, signed_in
from tests.support.servers import eventually, reply
from tests.support.settings import write_toml

BRIEF, NEVER = 0.2, 600


@pytest.fixture
def serve(http, mock, tmp_path):
    """The session's server will not do: these limits are read when a server starts."""

    def serve(listener=None, options=None, **limits):
        long = dict.fromkeys(("header_timeout", "idle_timeout", "send_timeout"), NEVER)
        settings = settings_before(mock, tmp_path, limits=long | limits)
        file = write_toml(tmp_path / "gateway.toml", settings)
        options = gateway_options(load_settings(file)) | (options or {})
        server = serving(create_app(file), listener or listen("127.0.0.1", 0), **options)
        return Gateway(http, servers.enter_context(server), tmp_path / "audit.jsonl")

    mock.script("/notes", reply(text_of(1)))
    mock.script("/large", reply(text_of(8 * MIB)))
    with ExitStack() as servers:
        yield serve


def test_a_head_must_be_whole_in_time_however_steadily_it_comes(serve, mock):
    with serve(header_timeout=1).connect() as connection:
        connection.sendall(b"GET /notes HTTP/1.1\r\nCookie: ")
        assert refusal(*dribble([connection], b"x")) == (408, "HEADER_TIMEOUT")
    assert mock.seen == []


def test_a_connection_that_is_never_used_is_closed_without_a_reply(serve):
    with serve(header_timeout=BRIEF).connect() as connection:
        assert connection.recv(1) == b""


def test_so_is_one_that_is_used_no_more(serve):
    with serve(idle_timeout=BRIEF).connect() as connection:
        connection.sendall(get("/notes"))
        assert read_response(connection).is_success
        assert connection.recv(1) == b""


def test_a_refused_body_is_not_taken_in_for_ever(serve):
    with serve(header_timeout=1).connect() as connection:
        connection.sendall(on_the_wire("/notes", {"Content-Length": 10**9}))
        assert read_response(connection).status_code == 401
        with pytest.raises(ConnectionError):
            dribble([connection], b"x")


@pytest.mark.parametrize("ending", [b"\r\n", b""], ids=["whole", "unfinished"])
def test_a_head_may_have_500_headers(gateway, ending):
    def send(count, ending):
        return gateway.raw(
            b"GET /healthz HTTP/1.1\r\nHost: a\r\n" + b"a:\r\n" * (count - 1) + ending
        )

    assert send(500, b"\r\n").is_success
    assert refusal(send(502 - len(ending) // 2, ending)) == (431, "HEADERS_TOO_LARGE")


@contextmanager
def over_tcp(serve, _folder):
    with narrow_connection(serve(send_timeout=BRIEF)) as connection:
        yield connection


@contextmanager
def over_tls(serve, folder):
    file = certificate(folder / "ours.pem")
    plain = narrow_connection(serve(options={"ssl_certfile": file}, send_timeout=BRIEF))
    trusting = ssl.create_default_context(cafile=file)
    with trusting.wrap_socket(plain, server_hostname="localhost") as connection:
        yield connection


@contextmanager
def over_a_unix_socket(serve, _folder):
    with TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as connection:
        serve(listen_at(path := Path(short, "g.sock")), send_timeout=BRIEF)
        connection.connect(str(path))
        yield connection


@pytest.mark.parametrize("connected", [over_tcp, over_tls, over_a_unix_socket])
def test_a_client_that_does_not_take_its_reply_is_dropped(serve, tmp_path, caplog, connected):
    with connected(serve, tmp_path) as connection:
        connection.sendall(get("/large"))
        wait_until_dropped(connection)
    assert '"status":200' in (tmp_path / "audit.jsonl").read_text()
    assert caplog.text == ""


def test_so_is_one_that_leaves_only_the_last_few_bytes(serve, mock):
    """Too few for the transport to ask for a pause, but it would not close without them."""
    listener = listen("127.0.0.1", 0)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1)
    gateway = serve(listener, send_timeout=BRIEF)
    mock.script("/large", reply(text_of(40_000)))
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        connection.connect(listener.getsockname())
        connection.sendall(get("/large", Connection="close"))
        wait_until_dropped(connection)
    assert gateway.audit()[0]["status"] == 200


def test_a_stream_that_is_not_read_is_dropped_and_a_silent_one_is_not(serve, mock):
    gateway, silent = serve(send_timeout=BRIEF), Feed(event(n=1))
    mock.script("/events", silent)
    with gateway.http.stream("GET", f"{gateway.url}/events", headers=signed_in("alice")) as hers:
        pieces = hers.iter_raw()
        assert next(pieces) == event(n=1)
        mock.script("/events", flood := Feed(*[event(text="x" * MIB)] * 64))
        with narrow_connection(gateway) as his:
            his.sendall(get("/events"))
            wait_until_dropped(his)
        eventually(lambda: flood.abandoned)
        assert eventually(lambda: gateway.audit()[2:])[0]["reason"] == "CLIENT_LEFT"
        silent.send(event(n=2))
        assert next(pieces) == event(n=2)


def test_a_write_that_arrived_whole_is_made_though_its_client_did_not_wait(gateway, office, kernel):
    path, body = "/v3/core/write", office.diary.ids | {"content": "said in passing"}
    gateway.call("alice", path, body)  # the facts are cached, so no look-up can be abandoned
    for _ in range(5):
        with gateway.connect() as connection:
            connection.sendall(on_the_wire(path, signed_in("alice"), body))
    eventually(lambda: len(gateway.audit()) == 6)
    assert [record["reason"] for record in gateway.audit()] == ["OWNER"] * 6
    assert [seen.body["content"] for seen in kernel.sent(path)] == ["said in passing"] * 6


def test_a_large_reply_counts_against_its_caller_until_it_has_been_taken(serve):
    gateway = serve(user_concurrency=1)
    with narrow_connection(gateway) as connection:
        connection.sendall(get("/large"))
        eventually(lambda: has(select.POLLIN, connection), PATIENCE)
        assert refusal(gateway.raw(get("/notes"))) == (429, "TOO_MANY_REQUESTS")
        assert gateway.raw(get("/notes", "alice")).is_success
        assert read_response(connection).content == text_of(8 * MIB)
    eventually(lambda: gateway.raw(get("/notes")).is_success)
