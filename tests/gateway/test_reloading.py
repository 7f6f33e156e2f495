import signal

import pytest

from tests.support.commands import announced_url, started
from tests.support.feed import Feed, event, listening
from tests.support.gateway import Gateway, signed_in
from tests.support.servers import eventually, reply
from tests.support.settings import minimal, write_toml

PROFILE = """
format = 1
[common.own]
pin."body.user" = "actor.user"
opaque = true

[[route]]
match = ["POST /feed"]
use = ["own"]
action = "read"
stream = "events"

[[route]]
match = ["POST /slow"]
use = ["own"]
action = "write"
"""


@pytest.mark.slow
def test_a_reload_ends_streams_and_lets_a_slower_write_finish(
    mock, http, gate, background, tmp_path
):
    async def slowly(exchange):
        await gate(exchange)
        return reply({"written": True})

    mock.script("/feed", Feed(event(n=1)))
    mock.script("/slow", slowly)
    (tmp_path / "own.toml").write_text(PROFILE)
    settings = {
        "auth": minimal()["auth"],
        "server": {"listen": "127.0.0.1:0", "shutdown_timeout": 1},
        "audit": {"path": "log"},
        "upstreams": {"own": {"profile": "own.toml", "url": mock.url}},
        "tenants": {"acme": {"upstream": "own"}},
    }
    with started("serve", "-c", write_toml(tmp_path / "gateway.toml", settings)) as process:
        gateway = Gateway(http, announced_url(process), tmp_path / "log")
        write = background(gateway.post, "alice", "/slow", {})
        eventually(lambda: gate.arrived)
        with listening(gateway, signed_in("alice"), "/feed", {}) as events:
            assert next(events) == {"n": 1}
            process.send_signal(signal.SIGHUP)
            eventually(lambda: any(line["reason"] == "INTERRUPTED" for line in gateway.audit()))
        gate.open()
        assert (write.result().status_code, gate.abandoned) == (200, 0)
