import pytest

from tests.support.gateway import refusal, signed_in
from tests.support.servers import eventually

READ = "/v3/core/read"


@pytest.fixture
def two_tenants(deploy, office):
    globex = office.as_tenant() | {"service_id": "globex"}
    return lambda own={}, **limits: deploy(
        limits=limits, tenants={"globex": globex, "acme": own}, cache={"ttl": 0}
    )


def test_a_user_over_their_rate_uses_up_nothing_of_their_tenants(two_tenants, office, kernel):
    gateway = two_tenants({"rate": "3/hour"}, user_rate="2/hour", tenant_rate="1/hour")

    def ask(who):
        return gateway.post(who, READ, office.handbook.ids)

    assert [ask("alice").status_code for _ in range(4)] == [200, 200, 429, 429]
    assert [ask("bob").status_code for _ in range(2)] == [200, 429]
    assert len(kernel.sent(READ)) == 3
    refused = ask("carol")
    assert "the tenant is over its rate" in refused.json()["message"]
    assert 3000 < int(refused.headers["retry-after"]) <= 3600
    assert refusal(ask(signed_in("alice", "globex")))[0] != 429


@pytest.mark.parametrize(
    ("limit", "bobs"), [("user_concurrency", 200), ("tenant_concurrency", 429)]
)
def test_one_who_fills_their_slots_starves_nobody_else(
    two_tenants, office, kernel, gate, background, limit, bobs
):
    gateway = two_tenants(**{limit: 1})
    kernel.script("/v3/atomic/count", gate)
    held = background(gateway.post, "alice", "atomic/count", office.handbook.ids)
    eventually(lambda: gate.arrived)
    refused = gateway.post("alice", READ, office.handbook.ids)
    assert (*refusal(refused), refused.headers["retry-after"]) == (429, "TOO_MANY_REQUESTS", "1")
    assert gateway.post("bob", READ, office.handbook.ids).status_code == bobs
    assert gateway.post(signed_in("alice", "globex"), READ, office.handbook.ids).status_code != 429
    gate.open()
    assert held.result().is_success
    assert gateway.post("alice", READ, office.handbook.ids).is_success


def test_the_gateways_own_api_counts_too(two_tenants, office, kernel):
    gateway = two_tenants(user_rate="2/hour")

    def ask(who):
        return gateway.http.get(f"{gateway.url}/memwarden/preferences", headers=signed_in(who))

    assert [ask("alice").status_code for _ in range(3)] == [200, 200, 429]
    assert refusal(gateway.post("alice", READ, office.handbook.ids)) == (429, "TOO_MANY_REQUESTS")
    assert kernel.sent(READ) == []
    assert ask("bob").is_success
    assert gateway.whoami(signed_in("alice")).is_success
