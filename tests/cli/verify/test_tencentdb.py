"""`memwarden verify` on the sample kernel."""

import json
import os
import signal
from xml.etree import ElementTree

import pytest
from starlette.routing import Router, request_response

from memwarden.cli.server import listen, serving
from memwarden.cli.verify.phases import Phases
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.tencentdb.verification.fixture import KernelFixture
from memwarden.gateway.tenants import Tenant
from memwarden.refusal import Reason, Refusal
from memwarden.sample_kernel.app import Kernel
from memwarden.sample_kernel.store import Store, Table
from memwarden.upstream import Upstream
from tests.support.office import KERNEL_KEY, Office
from tests.support.servers import dead_url, reply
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


@pytest.mark.slow
def test_every_route_is_proved_but_the_logs_that_only_a_model_makes(verify, site):
    result = verify(site.settings)
    assert (result.exit_code, result.failures) == (0, {}), result.why_unverified
    assert {route.split("/")[2] for route in result.unproved} == {"memory-generation-log"}
    spent = verify(site.settings, "--spend", routes=["/v3/atomic/", "/v3/scenario/", "-log/"])
    assert spent.exit_code == 0, spent.failures
    # The kernel itself lets only one user of a service id update a fact.
    assert spent.unproved.keys() <= {"POST /v3/atomic/update"}
    assert spent.outcomes("POST /v3/atomic/query")["owner"] == "read"


def test_it_holds_through_the_gateway_and_calls_no_model(command, site, tmp_path):
    routes = ["--route", READ, "--route", WRITE, "--route", "POST /v3/memory-generation-log/get"]
    logs = site.store.instance(site.offices[0].service).generations
    extracted = logs.find()
    result = command(site.settings, "--tenant", "acme", *routes, "--junit", tmp_path / "out.xml")
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.exit_code, lines[-1]) == (0, "ok")
    assert f"{READ} read read read refused refused" in lines
    assert f"{WRITE} ok refused refused refused refused" in lines
    assert "POST /v3/memory-generation-log/get: there is no log to aim at" in lines
    assert "acme: reading after a revocation" in result.stderr
    assert logs.find() == extracted
    assert not (tmp_path / "memwarden.db").exists()
    cases = ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    assert [case.get("name") for case in cases if len(case) == 0] == [READ, WRITE]


@pytest.mark.slow
def test_the_bare_kernel_leaks_and_is_overwritten(verify, site):
    result = verify(site.settings, "--bare", routes=[READ, WRITE, "POST /v3/conversation/add"])
    assert result.exit_code == 1
    assert result.failures[READ] == dict.fromkeys(STRANGERS, "LEAKED")
    assert list(result.failures[WRITE].values()) == ["CHANGED"]


SCOPE = ["team_id", "agent_id"]
# For each route, the fields that are passed on unjudged, and what an outsider must then achieve.
WEAKENED = {
    "POST /v3/skill/list": ("read", ["team_id"], "LEAKED"),
    "POST /v3/core/count": ("read", SCOPE, "LEAKED"),
    "POST /v3/memory-prompt/setting/list": ("read", ["team_id"], "LEAKED"),  # shows only ids
    "POST /v3/chat-memory/clear": ("clear", ["memory_ids"], "CHANGED"),
}


# With no fact or file in the memory, these show and change nothing, whoever is let in.
SILENT = {
    "POST /v3/atomic/query": ("read", SCOPE),
    "POST /v3/scenario/rm": ("delete", [*SCOPE, "path"]),
    "POST /v3/skill/extract": ("write", [*SCOPE, "user_id", "messages"]),
}


def weakened(site, tmp_path, routes):
    rules = [
        {
            "match": [name],
            "use": ["tenant"],
            "action": action,
            "anyone": True,
            "pin": {"header.x-ignored": "actor.user"},
            "accept": [f"body.{field}" for field in fields],
        }
        | ({"returns": ["body.data.total"]} if "count" in name else {"opaque": True})
        for name, (action, fields, *_) in routes.items()
    ]
    profile = {"format": 1, "extends": "tencentdb", "without": list(routes), "route": rules}
    write_toml(tmp_path / "own.toml", profile)
    return merged(site.settings, {"upstreams": {"core": {"profile": "own.toml"}}})


@pytest.mark.slow
def test_each_weakened_route_is_named(verify, site, tmp_path):
    result = verify(weakened(site, tmp_path, WEAKENED), routes=WEAKENED)
    assert result.exit_code == 1
    assert {route: found.get("outsider") for route, found in result.failures.items()} == {
        name: outcome for name, (*_, outcome) in WEAKENED.items()
    }


@pytest.mark.slow
def test_a_weakened_route_that_can_show_no_marker_does_not_pass(verify, site, tmp_path):
    sound = [READ, "POST /v3/atomic/delete"]
    result = verify(weakened(site, tmp_path, SILENT), routes=[*sound, *SILENT])
    assert (result.exit_code, result.failures, result.unproved.keys()) == (3, {}, SILENT.keys())
    for route in SILENT:
        assert route in result.why_unverified
        assert result.outcomes(route)["outsider"] == "unknown"


def test_a_revocation_that_does_not_take_is_a_leak(verify, site, monkeypatch):
    monkeypatch.setattr(
        Tenant, "lookup_cache", lambda tenant: LookupCache(tenant.facts, (tenant.name, 0))
    )
    result = verify(site.settings, routes=[READ])
    assert result.failures == {READ: {"teammate": "LEAKED", "borrower": "LEAKED"}}


@pytest.mark.slow
def test_without_an_admin_key_only_a_spare_tenant_is_tried(verify, site):
    settings = merged(site.settings, {"tenants": {"acme": {"admin_key": None}, "globex": None}})
    result = verify(settings, routes=[READ])
    assert (result.exit_code, result.outcomes(READ)["other tenant"]) == (3, "refused")
    assert "no admin_key" in result.why_unverified
    assert sum("service id memwarden-verify-" in each for each in result.tenant["left_behind"]) == 2


@pytest.mark.slow
def test_a_running_gateway_is_verified_and_keeps_no_working_user(verify, site, start):
    gateway = start(site.settings)
    result = verify(site.settings, "--url", gateway.url, routes=[READ])
    assert result.exit_code == 0
    assert result.tenant["cache_hits"] > 0
    assert any(record["route"] == READ for record in gateway.audit())
    users = gateway.root("users", "GET")["users"]
    assert all(token["expires_at"] for user in users for token in user["tokens"])
    assert [bool(user["suspended_at"]) for user in users] == [True] * 5


def test_an_interrupted_run_clears_up_and_passes_no_tenant(command, site, monkeypatch):
    monkeypatch.setattr(Phases, "_read", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    result = command(site.settings, "--route", READ, "--json")
    verdicts = {each["tenant"]: each["verdict"] for each in json.loads(result.stdout)["tenants"]}
    assert (result.exit_code, verdicts) == (130, dict.fromkeys(("acme", "globex"), "not verified"))


@pytest.mark.slow
def test_a_run_that_shows_the_owner_no_marker_proves_nothing(verify, site):
    result = verify(site.settings, routes=["instance-quota"])
    assert (result.exit_code, result.failures) == (3, {})


@pytest.mark.slow
def test_it_does_not_pass_while_the_old_bearer_is_admitted(verify, site):
    bearer = {"token": "the-old-key-that-every-client-holds", "until": "2999-01-01"}
    result = verify(merged(site.settings, {"auth": {"shared_bearer": bearer}}), routes=[READ])
    assert (result.exit_code, result.unproved) == (3, {})
    assert "auth.shared_bearer" in result.why_unverified


def test_a_kernel_that_is_down_is_not_verified(verify, site):
    with dead_url() as url:
        result = verify(merged(site.settings, {"upstreams": {"core": {"url": url}}}))
    assert result.exit_code == 3
    assert f"{url} did not answer" in result.why_unverified


@pytest.mark.slow
def test_a_kernel_that_the_gateway_cannot_reach_is_no_refusal(verify, site, monkeypatch):
    async def unreachable(*_):
        raise Refusal(Reason.UPSTREAM_UNREACHABLE)

    monkeypatch.setattr(Upstream, "send", unreachable)
    result = verify(site.settings, routes=[READ])
    assert (result.exit_code, result.failures) == (3, {})


@pytest.mark.slow
def test_a_kernel_that_makes_no_skill_raises_no_alarm(verify, site, monkeypatch):
    monkeypatch.setattr(KernelFixture, "_skill", lambda *_: {})
    result = verify(site.settings, routes=["/v3/core/", "skill/list", "skill/get-by-name"])
    assert (result.exit_code, result.failures) == (0, {})
    assert list(result.unproved.values()) == ["there is no skill to aim at"] * 3


@pytest.mark.slow
def test_a_server_that_is_not_this_kernel_is_not_verified(verify, site, mock):
    mock.script("/v3/meta/user/create", reply({"code": 0, "data": {}}))
    result = verify(merged(site.settings, {"upstreams": {"core": {"url": mock.url}}}))
    assert result.exit_code == 3
    assert "a reply was not as this profile's kernel gives it" in result.why_unverified
    assert "and their things" in result.tenant["left_behind"][0]


def test_a_mistyped_route_is_an_error_before_anything_is_made(command, one_tenant, bystander):
    result = command(one_tenant("openai", bystander.url), "--route", "/items", "--route", "/itmes")
    assert (result.exit_code, bystander.seen) == (1, [])
    assert "no open route has '/itmes'" in result.stderr
