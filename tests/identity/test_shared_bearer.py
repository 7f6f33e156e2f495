"""The changeover: the old shared bearer passes until a date, and the log says what would fail."""

from datetime import UTC, datetime, timedelta

import pytest

from memwarden import ConfigError
from memwarden.cli.common.warnings import warnings
from memwarden.gateway.deployment import load_deployment
from tests.support.gateway import bearer, refusal
from tests.support.office import Office

OLD = "the-old-shared-bearer"
TODAY = datetime.now(UTC).date()


def until(days, **more):
    return {"shared_bearer": {"token": OLD, "until": str(TODAY + timedelta(days)), **more}}


@pytest.fixture
def gateway(deploy):
    return deploy(auth=until(1))


@pytest.fixture
def old(office):
    return bearer(OLD) | {"X-Tdai-Service-Id": office.service}


def verdicts(gateway):
    return [(each["subject"], each["would_refuse"]) for each in gateway.audit()]


def test_every_call_passes_and_is_audited_with_what_would_have_been_refused(gateway, office, old):
    ids = office.diary.ids
    calls = [
        (old, ids),
        (old, ids | {"user_id": "bob"}),
        (old | {"X-Tdai-User-Key": office.keys["dave"]}, ids),
        (old | {"X-Tdai-User-Id": "carol"}, {"team_id": office.team, "agent_id": ids["agent_id"]}),
        (old, {"team_id": office.team, "agent_id": ids["agent_id"]}),
    ]
    for headers, body in calls:
        assert office.diary.marker in str(gateway.call(headers, "core/read", body))

    assert verdicts(gateway) == [
        ("alice", None),
        ("bob", "ASSET_NOT_ACCESSIBLE"),
        ("dave", "ASSET_NOT_ACCESSIBLE"),
        ("carol", "ASSET_NOT_ACCESSIBLE"),
        ("shared-bearer", "NO_CREDENTIAL"),
    ]
    assert {(each["rung"], each["decision"], each["reason"]) for each in gateway.audit()} == {
        ("shared-bearer", "allow", "SHARED_BEARER")
    }


def test_a_closed_route_passes_unless_it_is_always_closed(gateway, office, kernel, old):
    keys = old | {"X-Tdai-User-Key": office.keys["alice"]}
    assert gateway.call(keys, "meta/user-key/list", {})["total"] == 1
    assert verdicts(gateway) == [("shared-bearer", "ROUTE_CLOSED")]
    kernel.reset()

    for path in ("/v3/instance/destroy", "/seed", "/v3/internal/meta/user/init-admin", "/v9/new"):
        assert refusal(gateway.post(old, path, {})) == (404, "ROUTE_CLOSED")
    assert refusal(gateway.admin("users", method="GET", who=old)) == (403, "ROOT_ONLY")
    assert kernel.seen == []


def test_its_writes_retire_what_others_have_cached(gateway, office, old):
    diary, keys = office.diary, old | {"X-Tdai-User-Key": office.keys["alice"]}
    office.share(diary, "team")
    gateway.call("bob", "core/read", diary.ids)

    gateway.call(old, "core/write", diary.ids | {"content": "new"})
    assert gateway.call("bob", "core/read", diary.ids)["content"] == "new"
    gateway.call(keys, "meta/asset/update", {"asset_id": diary.id, "visibility": "private"})
    assert gateway.post("bob", "core/read", diary.ids).status_code == 403


def test_it_reaches_only_the_listed_tenants(deploy, http, office, kernel, old):
    globex = Office(http, kernel.url)
    gateway = deploy(auth=until(1, tenants=["globex"]), tenants={"globex": globex.as_tenant()})

    assert refusal(gateway.post(old, "core/read", office.diary.ids)) == (403, "WRONG_TENANT")
    assert kernel.seen == []
    theirs = old | {"X-Tdai-Service-Id": globex.service}
    assert globex.diary.marker in str(gateway.call(theirs, "core/read", globex.diary.ids))


@pytest.mark.parametrize("table", [{"bearer": OLD}, {}, {"bearer": "another-old-bearer"}])
def test_a_client_that_has_a_key_is_held_to_the_rules_meanwhile(deploy, office, kernel, old, table):
    gateway = deploy(auth=until(1) | {"kernel_key": table})

    def read(key):
        return gateway.post(old | {"X-Tdai-User-Key": key}, "core/read", office.diary.ids)

    assert refusal(read(office.keys["bob"])) == (403, "ASSET_NOT_ACCESSIBLE")
    assert refusal(read("wrong")) == (401, "BAD_CREDENTIAL")
    assert kernel.sent("/v3/core/read") == []
    assert office.diary.marker in read(office.keys["alice"]).text
    assert office.diary.marker in gateway.post(old, "core/read", office.diary.ids).text


def test_a_key_is_no_obstacle_in_a_tenant_that_admits_only_the_bearer(
    deploy, ask, http, office, kernel, old
):
    keys, globex = {"kernel_key": {"bearer": OLD, "tenants": ["globex"]}}, Office(http, kernel.url)
    alice = old | {"X-Tdai-User-Key": office.keys["alice"]}
    for admitted, expected in (("acme", "delivered"), ("globex", (403, "WRONG_TENANT"))):
        auth = until(1, tenants=[admitted]) | keys
        assert ask(deploy(auth=auth, tenants={"globex": globex.as_tenant()}), alice) == expected


def test_its_clients_keys_go_to_no_other_kernel_with_that_service_id(
    deploy, ask, office, bystander, old
):
    gateway = deploy(
        auth=until(1, tenants=["acme"]) | {"kernel_key": {"tenants": ["globex"]}},
        upstreams={"other": {"profile": "tencentdb", "url": bystander.url}},
        tenants={"globex": office.as_tenant() | {"upstream": "other"}},
    )
    assert ask(gateway, old | {"X-Tdai-User-Key": office.keys["alice"]}) == "delivered"
    assert bystander.seen == []


def test_after_its_last_day_it_is_refused(deploy, ask, old, tmp_path):
    gateway = deploy(auth=until(-1))
    assert ask(gateway, old) == (401, "BAD_CREDENTIAL")
    assert "was admitted until" in gateway.audit()[0]["detail"]
    assert "remove the table" in str(list(warnings(load_deployment(tmp_path / "gateway.toml"))))


def test_the_start_warns_that_nothing_is_isolated(gateway, tmp_path):
    assert "nothing is isolated" in str(list(warnings(load_deployment(tmp_path / "gateway.toml"))))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"token": OLD}, r"auth\.shared_bearer\.until: is required"),
        ({"token": OLD, "until": "next June"}, r"auth\.shared_bearer\.until: .*date"),
    ],
)
def test_the_date_must_be_given(deploy, table, expected):
    with pytest.raises(ConfigError, match=expected):
        deploy(auth={"shared_bearer": table})
