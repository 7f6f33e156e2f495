"""The pool to the kernel: what it sends, and what happens when the kernel or the client fails."""

import json

import pytest

from tests.support.gateway import on_the_wire, refusal, signed_in
from tests.support.servers import dead_url, eventually, raw_server, reply

READ, WRITE = "/v3/core/read", "/v3/core/write"


def test_a_kernel_that_is_down_gives_502_whose_address_only_the_log_has(deploy, office, caplog):
    with dead_url() as url:
        response = deploy(upstreams={"core": {"url": url}}).post("alice", READ, office.diary.ids)
    assert refusal(response) == (502, "UPSTREAM_UNREACHABLE")
    assert "127.0.0.1" not in response.text
    assert url.removeprefix("http://") in caplog.text


@pytest.mark.parametrize("slow", [READ, "/v3/meta/agent/get"])
def test_a_slow_kernel_gives_504_and_the_next_request_works(
    deploy, office, kernel, gate, deadline, slow
):
    gateway = deploy(upstreams={"core": {"timeout": deadline.seconds, "max_connections": 1}})
    kernel.script(slow, gate)
    held = deadline.passing_at(gate, gateway.post, "alice", READ, office.diary.ids)
    assert refusal(held) == (504, "UPSTREAM_TIMEOUT")
    eventually(lambda: gate.abandoned)

    kernel.reset()
    assert office.diary.marker in gateway.post("alice", READ, office.diary.ids).text


@pytest.mark.parametrize(
    "answer",
    [
        b"",
        b"secret nonsense\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\nsecret",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nsecret\r\n",
        b"HTTP/1.1 200 OK\r\nX: " + b"secret" * 20_000 + b"\r\n\r\n",
    ],
    ids=["hangs up", "not http", "cut off", "bad chunk", "huge header"],
)
def test_broken_http_gives_502(deploy, office, caplog, answer):
    def talk_nonsense(connection):
        connection.recv(65536)
        connection.sendall(answer)

    with raw_server(talk_nonsense) as url:
        response = deploy(upstreams={"core": {"url": url}}).post("alice", READ, office.diary.ids)
    assert refusal(response) == (502, "BAD_REPLY")
    assert "secret" not in response.text + caplog.text


def test_a_wrong_upstream_token_is_the_gateways_fault_and_not_the_clients(gateway, office, kernel):
    kernel.script(READ, reply({"code": 401, "message": "bad bearer"}, 401))
    response = gateway.post("alice", READ, office.diary.ids)
    assert refusal(response) == (502, "UPSTREAM_REJECTED_GATEWAY")


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_write_is_never_sent_twice(start, tmp_path, method):
    (tmp_path / "notes.toml").write_text(
        f'format = 1\n[[route]]\nmatch = ["{method} /notes"]\naction = "write"\n'
        'pin."query.user" = "actor.user"\n'
    )
    received = []

    def answer_once_then_hang_up(connection):
        received.append(connection.recv(65536))
        connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
        received.append(connection.recv(65536))

    with raw_server(answer_once_then_hang_up) as url:
        gateway = start(
            {
                "auth": {"proxy": {"token": signed_in("a")["Authorization"].split()[1]}},
                "upstreams": {"core": {"profile": "notes.toml", "url": url}},
                "tenants": {"acme": {"upstream": "core"}},
            }
        )
        request = on_the_wire("/notes", signed_in("alice"), method=method)
        assert [gateway.raw(request).status_code for _ in range(2)] == [204, 502]
    assert [each.split()[0].decode() for each in received] == [method, method]


@pytest.mark.parametrize("path", [READ, "/v3/meta/agent/get"])
def test_a_redirect_is_neither_followed_nor_shown(gateway, office, kernel, bystander, path):
    kernel.script(path, reply(b"", 307, {"location": bystander.url + path}))
    response = gateway.post("alice", READ, office.diary.ids)
    assert response.status_code == 502
    assert bystander.url not in response.text + str(response.headers)
    assert bystander.seen == []


def test_the_environments_proxy_is_not_used(deploy, office, issuer, bystander, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, bystander.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    gateway = deploy(auth={"jwt": [issuer.settings()]})
    token = {"Authorization": f"Bearer {issuer.token('alice')}"}

    assert office.diary.marker in gateway.post(token, READ, office.diary.ids).text
    assert bystander.seen == []


def test_cookies_are_neither_kept_nor_passed_on(deploy, office, kernel):
    async def set_cookie(exchange):
        response = await exchange.real()
        response.raw_headers += [(b"set-cookie", b"who=alice; Path=/"), (b"server", b"kernel")]
        response.raw_headers += [(b"x-trace-id", b"one"), (b"x-trace-id", b"two")]
        return response

    # Cookie jars ignore servers that are named by their address.
    gateway = deploy(upstreams={"core": {"url": kernel.url.replace("127.0.0.1", "localhost")}})
    kernel.script(READ, set_cookie)

    response = gateway.post("alice", READ, office.diary.ids)
    gateway.call("bob", READ, office.new_memory("bob").ids)

    assert not {"set-cookie", "server"} & set(response.headers)
    assert response.headers.get_list("x-trace-id") == ["one", "two"]
    assert not any(each.header("cookie") for each in kernel.seen)


def test_interleaved_callers_never_mix(deploy, office, kernel, background):
    gateway = deploy(cache={"ttl": 0})
    memories = [office.diary, office.new_memory("bob")] * 100

    replies = [background(gateway.call, each.owner, READ, each.ids) for each in memories]

    assert [each.result()["content"] for each in replies] == [each.marker for each in memories]
    sent = sorted(json.dumps(each.body) for each in kernel.forwarded)
    assert sent == sorted(json.dumps(each.ids) for each in memories)


@pytest.mark.parametrize("ttl", [0, 600])
@pytest.mark.parametrize("stage", ["/v3/meta/agent/get", READ])
def test_clients_that_hang_up_free_their_connections(deploy, office, kernel, gate, stage, ttl):
    gateway = deploy(
        upstreams={"core": {"max_connections": 2}}, cache={"ttl": ttl, "facts_ttl": ttl}
    )
    kernel.script(stage, gate)
    connections = [gateway.connect() for _ in range(20)]
    for connection in connections:
        connection.sendall(on_the_wire(READ, signed_in("alice"), office.diary.ids))
    eventually(lambda: gate.arrived)
    for connection in connections:
        connection.close()

    eventually(lambda: gateway.audit_file.exists() and len(gateway.audit()) == 20)
    eventually(lambda: gate.abandoned == gate.arrived)
    assert {record["reason"] for record in gateway.audit()} == {"CLIENT_LEFT"}
    kernel.reset()
    assert office.diary.marker in gateway.post("alice", READ, office.diary.ids).text


def test_one_client_leaving_does_not_fail_another_who_shares_its_call(
    gateway, office, kernel, gate, background
):
    kernel.script(READ, gate)
    with gateway.connect() as first:
        first.sendall(on_the_wire(READ, signed_in("alice"), office.diary.ids))
        eventually(lambda: gate.arrived)
        second = background(gateway.post, "alice", READ, office.diary.ids)
        gateway.http.get(f"{gateway.url}/healthz")
    eventually(gateway.audit_file.exists)
    gate.open()
    assert office.diary.marker in second.result().text


def test_a_write_is_seen_through_when_its_client_leaves(gateway, office, kernel, gate):
    kernel.script(WRITE, gate)
    with gateway.connect() as connection:
        body = office.diary.ids | {"content": "new"}
        connection.sendall(on_the_wire(WRITE, signed_in("alice"), body))
        eventually(lambda: gate.arrived)
    with pytest.raises(AssertionError):
        eventually(lambda: gate.abandoned, timeout=0.2)
    gate.open()

    eventually(lambda: gateway.audit_file.exists() and gateway.audit())
    assert [(each["decision"], each["status"]) for each in gateway.audit()] == [("allow", 200)]
    assert gateway.call("alice", READ, office.diary.ids)["content"] == "new"


def test_a_full_pool_gives_503(deploy, office, kernel, gate, background, monkeypatch):
    monkeypatch.setattr("memwarden.upstream._POOL_WAIT", 0.05)
    gateway = deploy(upstreams={"core": {"max_connections": 1}})
    kernel.script(READ, gate)
    holder = background(gateway.post, "alice", READ, office.diary.ids)
    eventually(lambda: gate.arrived)

    write = gateway.post("alice", WRITE, office.diary.ids | {"content": "x"})
    assert refusal(write) == (503, "UPSTREAM_BUSY")
    gate.open()
    assert holder.result().is_success
    reads = [gateway.post("alice", READ, office.diary.ids) for _ in range(2)]
    assert reads[1].headers["x-memwarden-cache"] == "hit", "a write that was not sent is settled"


def test_the_upstream_may_live_under_a_path(deploy, office, mock):
    deploy(upstreams={"core": {"url": f"{mock.url}/memory core/".replace(" ", "%20")}}).post(
        "alice", READ, office.diary.ids
    )
    assert [each.path for each in mock.seen] == ["/memory%20core/v3/meta/agent/get"]
