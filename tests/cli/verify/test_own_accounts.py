"""`memwarden verify` where each person has a server or a credential of their own."""

import pytest

from memwarden.cli.server import listen, serving
from memwarden.gateway.tenants import Tenant
from tests.support.ai_memory import AiMemory
from tests.support.servers import Tap
from tests.support.settings import merged, minimal
from tests.support.xmemo import XMemo

SPARES = ("--spare", "acme/one", "--spare", "acme/two")
SEARCH, UPDATE = "GET /v1/memories/search", "PATCH /v1/memories/{id}"


@pytest.fixture
def xmemo():
    tap = Tap(XMemo())

    async def app(scope, receive, send):
        await (tap.app if scope.get("path") == "/mcp" else tap)(scope, receive, send)

    with serving(app, listen("127.0.0.1", 0), interface="asgi3") as tap.url:
        yield tap


@pytest.fixture
def accounts(one_tenant):
    people = {name: {"token": f"key-of-{name}"} for name in ("alice", "one", "two")}
    return lambda url: one_tenant("xmemo", url, people=people)


def test_without_spare_accounts_only_an_unlisted_person_is_tried(verify, accounts, bystander):
    result = verify(accounts(bystander.url))
    assert (result.exit_code, bystander.seen) == (3, [])
    assert "--spare acme/PERSON" in result.why_unverified
    outcomes = [row["outcomes"] for row in result.tenant["routes"]]
    assert len(outcomes) > 70
    assert outcomes == [{"unlisted": "refused"}] * len(result.unproved)


def test_an_unlisted_person_who_is_let_in_fails_and_reaches_nothing_real(
    verify, accounts, bystander, monkeypatch
):
    monkeypatch.setattr(Tenant, "backend_for", lambda tenant, identity, backend: backend)
    result = verify(accounts(bystander.url), *SPARES)
    assert (result.exit_code, bystander.seen) == (1, [])
    assert result.failures == {"GET /v1/memories/{id*}": {"unlisted": "LEAKED"}}


def test_spare_accounts_are_tried_and_emptied_and_no_other_is_used(verify, accounts, xmemo):
    xmemo.app.accounts["Bearer key-of-one"]["old"] = {"id": "old", "content": "not the run's"}
    result = verify(accounts(xmemo.url), *SPARES, routes=[SEARCH, UPDATE, "POST /v1/remember"])
    assert (result.exit_code, result.unproved) == (0, {})
    assert result.outcomes(SEARCH) == {
        "owner": "read",
        "outsider": "nothing",
        "unlisted": "refused",
    }
    used = {key for each in xmemo.seen for key in each.header("authorization")}
    assert used == {"Bearer key-of-one", "Bearer key-of-two"}
    forgotten = {each.path.split("/")[3] for each in xmemo.seen if each.path.endswith("/forget")}
    assert forgotten == {id for each in xmemo.app.accounts.values() for id in each} - {"old"}


def test_two_credentials_for_one_account_fail(verify, accounts, xmemo):
    xmemo.app.accounts["Bearer key-of-two"] = xmemo.app.accounts["Bearer key-of-one"]
    result = verify(accounts(xmemo.url), *SPARES, routes=[SEARCH, UPDATE])
    assert result.exit_code == 1
    assert result.failures == {SEARCH: {"outsider": "LEAKED"}, UPDATE: {"outsider": "CHANGED"}}


def test_a_spare_account_must_be_one_of_the_tenants_people(command, accounts, bystander):
    result = command(accounts(bystander.url), "--spare", "one")
    assert result.exit_code == 1
    assert "'one' is not TENANT/PERSON" in result.stderr


@pytest.mark.slow
def test_a_running_gateway_keeps_its_spare_users_as_they_were(verify, accounts, xmemo, start):
    settings = merged(accounts(xmemo.url), {"auth": minimal()["auth"]})
    gateway = start(settings)
    gateway.add_user("one")
    before = gateway.root("users/one", "GET")
    result = verify(settings, *SPARES, "--url", gateway.url)
    assert (result.exit_code, result.outcomes(SEARCH)["unlisted"]) == (0, "refused")
    assert gateway.root("users/one", "GET") == before
    assert gateway.root("users/two", "GET")["user"]["tokens"] == []


@pytest.mark.slow
def test_servers_of_their_own_hold_and_keep_no_page(verify, one_tenant, bystander):
    servers = {"one": AiMemory("one"), "two": AiMemory("two")}
    with (
        serving(servers["one"], listen("127.0.0.1", 0), interface="asgi3") as one,
        serving(servers["two"], listen("127.0.0.1", 0), interface="asgi3") as two,
    ):
        urls = {"alice": bystander.url, "one": one, "two": two}
        people = {name: {"url": url, "token": name} for name, url in urls.items()}
        result = verify(one_tenant("ai-memory-personal", people=people), *SPARES)
    assert (result.exit_code, bystander.seen) == (0, []), result.failures
    assert result.outcomes("TOOL memory_query")["owner"] == "read"
    assert not any(p.pages for each in servers.values() for p in each.wiki.projects.values())
