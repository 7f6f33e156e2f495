"""`memwarden verify` on the sample kernel."""

import os
import signal
from xml.etree import ElementTree

import pytest
from starlette.routing import Router, request_response

from memwarden.cli.server import listen, serving, url_of
from memwarden.cli.verify.trial import Trial
from memwarden.directory.recall import Recall
from memwarden.gateway.tenants import Tenant
from memwarden.sample_kernel.app import Kernel
from memwarden.sample_kernel.store import Store, Table
from tests.support.office import KERNEL_KEY, Office
from tests.support.settings import PEPPER, merged, minimal, write_toml

READ, WRITE = "POST /v3/core/read", "POST /v3/core/write"
STRANGERS = ("teammate", "borrower", "outsider", "other tenant")
# The kernel has no route that deletes these rows, as the report says.
LOGS = {"participations", "prompt_changes", "preferences", "generations"}


class Site:
    def __init__(self, http, url, store):
        self.store, self.offices = store, [Office(http, url), Office(http, url)]
        acme, globex = (office.as_tenant() for office in self.offices)
        changes = {
            "auth": {"token_pepper": PEPPER},
            "cache": {"ttl": 600, "facts_ttl": 600},
            "upstreams": {"core": {"url": url, "token": KERNEL_KEY}},
            "tenants": {"acme": acme, "globex": globex},
        }
        self.settings = merged(minimal(), changes)

    def rows(self):
        return {
            (office.service, name): [row | {"last_used_at": None} for row in table.find()]
            for office in self.offices
            for name, table in (
                vars(self.store) | vars(self.store.instance(office.service))
            ).items()
            if isinstance(table, Table) and name not in LOGS
        }


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("kernel"))
    kernel = Kernel(store, KERNEL_KEY)
    app = Router(default=request_response(kernel.respond), lifespan=kernel.lifespan)
    with serving(app, listen("127.0.0.1", 0)) as url:
        yield url, store


@pytest.fixture
def site(http, sample):
    """Every test must leave the kernel as it found it."""
    site = Site(http, *sample)
    before = site.rows()
    yield site
    assert site.rows() == before


@pytest.mark.programs  # for its length alone
@pytest.mark.parametrize("bare", [False, True])
def test_every_route_is_tried_and_only_the_bare_kernel_fails(verify, site, bare):
    result = verify(site.settings, "--spend", *["--bare"] * bare)
    assert (result.exit_code, bool(result.failures)) == (int(bare), bare), result.failures
    # The kernel itself lets only one user of a service id update a fact.
    untried = {route for route in result.untried if not route.endswith("/atomic/update")}
    assert bare or untried == {
        "POST /v3/skill/extract",
        "POST /v3/skill/conversation/add",
        "POST /v3/skill/conversation/force-archive",
    }


def test_it_holds_through_the_gateway_and_calls_no_model(command, site, tmp_path):
    routes = ["--route", READ, "--route", WRITE, "--route", "POST /v3/atomic/update"]
    logs = site.store.instance(site.offices[0].service).generations
    extracted = logs.find()
    result = command(site.settings, "--tenant", "acme", *routes, "--junit", tmp_path / "out.xml")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.exit_code, lines[-1]) == (0, "ok")
    assert f"{READ} read read read refused refused" in lines
    assert f"{WRITE} ok refused refused refused refused" in lines
    assert "POST /v3/atomic/update: there is no fact to aim at" in lines
    assert "acme: reading after a revocation" in result.stderr
    assert logs.find() == extracted
    assert not (tmp_path / "memwarden.db").exists()
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert [case.get("name") for case in cases if len(case) == 0] == [READ, WRITE]


def test_the_bare_kernel_leaks_and_is_overwritten(verify, site):
    result = verify(site.settings, "--bare", routes=[READ, WRITE, "POST /v3/conversation/add"])
    assert result.exit_code == 1
    assert result.failures[READ] == dict.fromkeys(STRANGERS, "LEAKED")
    assert list(result.failures[WRITE].values()) == ["CHANGED"]


SCOPE = ["team_id", "agent_id"]
# For each route, the fields that are passed on unjudged, and what a teammate must then achieve.
WEAKENED = {
    "POST /v3/skill/list": ("read", ["team_id"], "LEAKED"),
    "POST /v3/core/count": ("read", SCOPE, "LEAKED"),
    "POST /v3/knowledge/update": ("write", ["team_id", "knowledge_id", "name"], "CHANGED"),
    "POST /v3/chat-memory/clear": ("clear", ["memory_ids"], "CHANGED"),
}


def with_profile(site, tmp_path, **profile):
    write_toml(tmp_path / "own.toml", {"format": 1, "extends": "tencentdb"} | profile)
    return merged(site.settings, {"upstreams": {"core": {"profile": "own.toml"}}})


def test_each_weakened_route_is_named(verify, site, tmp_path):
    routes = [
        {
            "match": [name],
            "use": ["tenant"],
            "action": action,
            "anyone": True,
            "pin": {"header.x-ignored": "actor.user"},
            "accept": [f"body.{field}" for field in fields],
            "verify": {"sample": {"body.name": "{text}"} if "name" in fields else {}},
        }
        | ({"returns": ["body.data.total"]} if "count" in name else {"unfiltered": ["body.data"]})
        for name, (action, fields, _) in WEAKENED.items()
    ]
    settings = with_profile(site, tmp_path, without=list(WEAKENED), route=routes)
    result = verify(settings, routes=[READ, *WEAKENED])
    assert result.exit_code == 1
    assert {route: found.get("outsider") for route, found in result.failures.items()} == {
        name: outcome for name, (*_, outcome) in WEAKENED.items()
    }


def test_a_revocation_that_does_not_take_is_a_leak(verify, site, monkeypatch):
    monkeypatch.setattr(Tenant, "recall", lambda tenant: Recall(tenant.facts, (tenant.name, 0)))
    result = verify(site.settings, routes=[READ])
    assert result.failures == {READ: {"teammate": "LEAKED", "borrower": "LEAKED"}}


def test_without_an_admin_key_or_a_second_tenant_spare_ones_stand_in(verify, site):
    settings = merged(site.settings, {"tenants": {"acme": {"admin_key": None}, "globex": None}})
    result = verify(settings, routes=[READ])
    assert (result.exit_code, result.outcomes(READ)["other tenant"]) == (0, "refused")
    assert any("no admin_key" in gap for gap in result.tenant["not_tried"])
    assert sum("service id memwarden-verify-" in each for each in result.tenant["left_behind"]) == 2


def test_a_running_gateway_is_verified_and_keeps_no_working_user(verify, site, start):
    gateway = start(site.settings)
    result = verify(site.settings, "--url", gateway.url, routes=[READ])
    assert result.exit_code == 0
    assert result.tenant["cache_hits"] > 0
    assert any(record["route"] == READ for record in gateway.audit())
    users = gateway.root("users", "GET")["users"]
    assert [bool(user["suspended_at"]) for user in users] == [True] * 5


def test_an_interrupted_run_clears_up_and_does_not_pass(verify, site, monkeypatch):
    monkeypatch.setattr(Trial, "_revoke", lambda _: os.kill(os.getpid(), signal.SIGTERM))
    result = verify(site.settings, routes=[READ])
    assert (result.exit_code, result.tenant["verdict"]) == (130, "not verified")


def test_a_run_that_shows_the_owner_no_marker_proves_nothing(verify, site):
    result = verify(site.settings, routes=["instance-quota"])
    assert (result.exit_code, result.failures) == (3, {})


def test_a_kernel_that_is_down_is_not_verified(verify, site):
    with listen("127.0.0.1", 0) as closed:
        url = url_of(closed)
    result = verify(merged(site.settings, {"upstreams": {"core": {"url": url}}}))
    assert result.exit_code == 3
    assert f"{url} did not answer" in result.tenant["summary"]
