"""A kernel that answers as scripted, and clients that stall."""

import select
import socket
from contextlib import suppress

from tests.support.gateway import on_the_wire, read_response, signed_in
from tests.support.servers import eventually
from tests.support.settings import PROXY_TOKEN, merged

MIB, PATIENCE = 1 << 20, 60
PROFILE = """
format = 1

[common.own]
pin."query.user" = "actor.user"

[[route]]
match = ["POST /notes"]
use = ["own"]
action = "write"
accept = ["body.text"]
returns = ["body.text"]

[[route]]
match = ["GET /notes", "GET /large"]
use = ["own"]
action = "read"
returns = ["body.text"]

[[route]]
match = ["GET /events"]
use = ["own"]
action = "read"
stream = "events"
opaque = true
"""


def settings_before(kernel, folder, **changes):
    (folder / "notes.toml").write_text(PROFILE)
    usual = {
        "server": {"listen": "127.0.0.1:0"},
        "audit": {"path": "audit.jsonl"},
        "auth": {"proxy": {"token": PROXY_TOKEN}},
        "upstreams": {"notes": {"profile": "notes.toml", "url": kernel.url}},
        "tenants": {"acme": {"upstream": "notes"}},
    }
    return merged(usual, changes)


def get(path, user="bob", **headers):
    return on_the_wire(path, signed_in(user) | headers, method="GET")


def text_of(size):
    return b'{"text":"%b"}' % (b"x" * size)


def narrow_connection(gateway):
    """One on which the system takes in little for a client that does not read."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    connection.settimeout(PATIENCE)
    connection.connect(("127.0.0.1", int(gateway.url.rpartition(":")[2])))
    return connection


def has(event, connection):
    """Tells without reading. A connection that was dropped has every event."""
    poll = select.poll()
    poll.register(connection, event)
    return bool(poll.poll(0))


def wait_until_dropped(*connections):
    eventually(lambda: all(has(select.POLLHUP, each) for each in connections), PATIENCE)


def dribble(connections, piece):
    """Sends it again and again on each, until it is answered, and gives the answers."""

    def are_answered():
        waiting = [each for each in connections if not has(select.POLLIN, each)]
        for each in waiting:
            with suppress(ConnectionError):
                each.send(piece)
        return not waiting

    eventually(are_answered, PATIENCE)
    return list(map(read_response, connections))
