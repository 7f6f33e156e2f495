"""Defaults of HTTP clients that would not do for a gateway."""

import gzip
import json
from contextlib import ExitStack

from tests.faults.clients import PATIENCE, get, settings_before
from tests.support.gateway import bearer
from tests.support.issuer import jwk
from tests.support.servers import eventually, reply


def test_more_than_a_hundred_calls_may_be_under_way(start, mock, gate, tmp_path):
    gateway = start(settings_before(mock, tmp_path))
    mock.script("/notes", gate)
    with ExitStack() as stack:
        connections = [stack.enter_context(gateway.connect()) for _ in range(101)]
        for number, connection in enumerate(connections):
            connection.sendall(get("/notes", f"user-{number}"))
        eventually(lambda: gate.arrived == len(connections), PATIENCE)


def test_an_issuers_keys_may_come_compressed_unasked_and_its_cookies_are_not_kept(
    deploy, office, issuer
):
    discovery = {"issuer": issuer.url, "jwks_uri": issuer.url + issuer.keys_path}
    keys = gzip.compress(json.dumps({"keys": [jwk("rsa-1")]}).encode())
    issuer.tap.script(issuer.discovery_path, reply(discovery, headers={"set-cookie": "a=b"}))
    issuer.tap.script(issuer.keys_path, reply(keys, headers={"content-encoding": "gzip"}))
    gateway = deploy(auth={"jwt": [issuer.settings()]})
    hers = gateway.post(bearer(issuer.token("alice")), "core/read", office.diary.ids)
    assert office.diary.marker in hers.text
    sent = [(each.header("accept-encoding"), each.header("cookie")) for each in issuer.tap.seen]
    assert sent == [(["identity"], [])] * 2
