"""Who a credential is taken for: suspension, links, memberships and the choice of tenant."""

import pytest

from tests.support.gateway import bearer, refusal, signed_in
from tests.support.office import Office
from tests.support.settings import PROXY_TOKEN, ROOT_TOKEN

NOT_HERS = (403, "ASSET_NOT_ACCESSIBLE")
WRONG_TENANT = (403, "WRONG_TENANT")
SUSPENDED = (403, "SUSPENDED")


@pytest.fixture
def globex(http, kernel):
    return Office(http, kernel.url)


@pytest.fixture
def gateway(with_users, issuer, globex):
    """The issuer is in a realm of its own, and names no tenant."""
    return with_users(
        auth={"jwt": [issuer.settings(realm="idp", tenant_claim=None)]},
        tenants={"globex": globex.as_tenant(), "initech": globex.as_tenant() | {"service_id": "i"}},
    )


def choosing(tenant):
    return {"X-Memory-Tenant": tenant}


def test_suspension_stops_a_person_on_every_rung(gateway, ask, issuer):
    credentials = [gateway.add_user("alice"), signed_in("alice"), bearer(issuer.token("123"))]
    gateway.root("users/alice/link", issuer=issuer.url, subject="123")
    assert [ask(gateway, each) for each in credentials] == ["delivered"] * 3

    gateway.root("users/alice/suspend")
    assert [ask(gateway, each) for each in credentials] == [SUSPENDED] * 3
    assert refusal(gateway.whoami(credentials[0])) == SUSPENDED
    assert ask(gateway, signed_in("bob")) == NOT_HERS

    gateway.root("users/alice/resume")
    assert [ask(gateway, each) for each in credentials] == ["delivered"] * 3


def test_a_link_brings_a_subject_to_the_data_that_they_own(gateway, ask, issuer, kernel):
    ann, stranger = bearer(issuer.token("123")), bearer(issuer.token("456"))
    gateway.root("users", username="ann", tenant="acme", token=False)
    assert ask(gateway, ann) == (403, "NO_TENANT")

    gateway.root("users/ann/link", realm="idp", subject="123", kernel_user="alice")
    assert ask(gateway, ann) == "delivered"
    assert kernel.forwarded[0].body["user_id"] == "alice"
    assert [gateway.audit()[-1][key] for key in ("user", "realm", "subject")] == [
        "ann",
        "idp",
        "123",
    ]
    assert ask(gateway, stranger) == (403, "NO_TENANT")
    assert ask(gateway, signed_in("123")) == NOT_HERS

    gateway.root("users/ann/unlink", tenant="acme")
    assert ask(gateway, ann) == NOT_HERS
    gateway.root("users/ann/unlink", realm="idp", subject="123")
    assert ask(gateway, ann) == (403, "NO_TENANT")


def test_a_kernel_user_is_linked_in_one_tenant_only(gateway, globex):
    ann = gateway.add_user("ann")
    gateway.root("users/ann/link", kernel_user="alice")
    gateway.root("users/ann/memberships/globex", "PUT")
    assert (
        refusal(gateway.post(ann | choosing("globex"), "core/read", globex.diary.ids)) == NOT_HERS
    )


def test_a_linked_kernel_id_is_no_longer_open_to_its_namesake(gateway, ask):
    ann = gateway.add_user("ann")
    assert ask(gateway, signed_in("alice")) == "delivered"

    gateway.root("users/ann/link", kernel_user="alice")
    assert (ask(gateway, ann), ask(gateway, signed_in("alice"))) == ("delivered", (403, "ID_TAKEN"))
    gateway.add_user("alice", tenant="globex")
    assert ask(gateway, signed_in("alice")) == (403, "ID_TAKEN")


def test_a_link_admits_nobody_to_a_tenant(gateway):
    ann = gateway.add_user("ann")
    response = gateway.admin("users/ann/link", {"kernel_user": "alice", "tenant": "globex"})
    assert refusal(response) == (400, "BAD_FIELD")
    assert gateway.whoami(ann).json()["tenants"] == ["acme"]


def test_tokens_can_have_a_realm_of_their_own(with_users, ask):
    gateway = with_users(auth={"user_realm": "local"})
    alice = gateway.add_user("alice")
    gateway.root("users/alice/suspend")
    assert ask(gateway, signed_in("alice")) == "delivered"
    gateway.root("users/alice/resume")
    assert ask(gateway, alice) == NOT_HERS
    assert gateway.whoami(alice).json()["kernel_user"] == "mw--local--alice"


class TestSeveralTenants:
    @pytest.fixture
    def alice(self, gateway):
        alice = gateway.add_user("alice")
        gateway.root("users/alice/memberships/globex", "PUT", roles=["admin"])
        return alice

    def test_she_chooses_among_her_own(self, gateway, ask, kernel, globex, alice):
        assert ask(gateway, alice | choosing("acme")) == "delivered"
        assert ask(gateway, alice | choosing("globex")) == (404, "BLOCK_NOT_FOUND")
        assert {each.header("x-tdai-service-id")[0] for each in kernel.seen} == {globex.service}
        assert gateway.post(alice | choosing("globex"), "core/read", globex.diary.ids).is_success

        for other in ("initech", "unheard of", "", "acme, globex"):
            assert ask(gateway, alice | choosing(other)) == WRONG_TENANT
            assert kernel.seen == []

    def test_none_is_chosen_for_her(self, gateway, ask, alice):
        assert ask(gateway, alice) == (400, "TENANT_REQUIRED")

    def test_a_token_can_be_tied_to_one(self, gateway, ask, alice):
        tied = bearer(gateway.root("users/alice/tokens", label="work", tenant="acme")["token"])
        assert ask(gateway, tied) == "delivered"
        assert ask(gateway, tied | choosing("globex")) == WRONG_TENANT

    def test_a_credential_that_names_a_tenant_is_confined_to_it(self, gateway, ask, alice):
        assert ask(gateway, signed_in("alice", "globex") | choosing("acme")) == WRONG_TENANT
        absent = bearer(PROXY_TOKEN) | {"X-Memory-Actor-User": "alice"} | choosing("acme")
        assert ask(gateway, absent) == (403, "NO_TENANT")

    def test_leaving_holds_even_against_her_sso(self, gateway, ask, alice):
        assert ask(gateway, signed_in("alice")) == "delivered"
        gateway.root("users/alice/memberships/acme", "PUT", active=False)
        assert (
            ask(gateway, signed_in("alice"))
            == ask(gateway, alice | choosing("acme"))
            == WRONG_TENANT
        )

        gateway.root("users/alice/memberships/acme", "PUT", active=True)
        assert ask(gateway, alice | choosing("acme")) == "delivered"


def test_the_default_tenant_is_not_for_those_with_memberships(with_users, ask, issuer, globex):
    gateway = with_users(
        auth={"jwt": [issuer.settings(tenant_claim=None)], "default_tenant": "acme"},
        tenants={"globex": globex.as_tenant()},
    )
    alice = bearer(issuer.token("alice"))
    assert ask(gateway, alice) == "delivered"

    gateway.add_user("alice", tenant="globex")
    assert ask(gateway, alice | choosing("acme")) == WRONG_TENANT
    gateway.root("users/alice/memberships/globex", "PUT", active=False)
    assert ask(gateway, alice) == WRONG_TENANT


def test_an_admin_role_opens_no_memory(gateway, ask):
    assert ask(gateway, gateway.add_user("bob", roles=["admin"])) == NOT_HERS


class TestWhoami:
    def test_a_user_token(self, gateway):
        ann = gateway.add_user("ann", roles=["reviewer", "admin"])
        gateway.root("users/ann/link", kernel_user="alice")
        assert gateway.whoami(ann).json() == {
            "user": "ann",
            "rung": "token",
            "realm": "main",
            "subject": "ann",
            "stored": True,
            "tenant": "acme",
            "roles": ["admin", "reviewer"],
            "kernel_user": "alice",
            "tenants": ["acme"],
            "token": {"label": "default", "read_only": False, "agent": None},
            "problem": None,
        }

    def test_every_other_rung(self, gateway, issuer, kernel):
        def summary(headers):
            reply = gateway.whoami(headers).json()
            return reply["rung"], reply["user"], reply["tenant"], (reply["problem"] or "")[:9]

        assert summary(bearer(ROOT_TOKEN)) == ("root", "root", None, "")
        assert summary(signed_in("bob")) == ("proxy", "bob", "acme", "")
        assert summary(bearer(issuer.token("123"))) == ("jwt", "123", None, "NO_TENANT")
        assert refusal(gateway.whoami({})) == (401, "NO_CREDENTIAL")
        assert kernel.seen == []


def test_a_machine_can_be_linked_and_a_person_of_that_name_is_not(with_users, ask, issuer):
    source = issuer.settings(person_claim="sub", service_claim="client")
    gateway = with_users(auth={"jwt": [source]})
    gateway.add_user("alice")
    gateway.root("users/alice/link", realm="service:main", subject="backup")

    assert ask(gateway, bearer(issuer.token("", client="backup"))) == "delivered"
    assert ask(gateway, bearer(issuer.token("backup"))) == NOT_HERS
