"""The root and proxy rungs, the order of the rungs, and the choice of tenant."""

import pytest

from tests.support.gateway import bearer, on_the_wire, refusal, signed_in
from tests.support.settings import PROXY_TOKEN, ROOT_TOKEN

READ = "/v3/core/read"
USER, TENANT = "X-Memory-Actor-User", "X-Memory-Actor-Tenant"
ISSUER, SUBJECT = "X-Memory-Actor-Issuer", "X-Memory-Actor-Sub"
NAMED = {USER: "alice", TENANT: "acme"}


@pytest.mark.parametrize(
    ("authorization", "expected"),
    [
        (f"Bearer {PROXY_TOKEN}", "delivered"),
        (f"bearer  {PROXY_TOKEN}", "delivered"),
        (None, (401, "NO_CREDENTIAL")),
        ("Bearer", (401, "BAD_CREDENTIAL")),
        (f"Bearer {PROXY_TOKEN[:-1]}", (401, "BAD_CREDENTIAL")),
        (f"Bearer {PROXY_TOKEN}x", (401, "BAD_CREDENTIAL")),
        (f"Basic {PROXY_TOKEN}", (401, "BAD_CREDENTIAL")),
        ("Bearer 密码", (401, "BAD_CREDENTIAL")),
        (f"Bearer {ROOT_TOKEN}", (403, "ROOT_NOT_ALLOWED")),
    ],
)
def test_actor_headers_count_only_beside_the_front_ends_token(
    gateway, ask, authorization, expected
):
    headers = NAMED | ({"Authorization": authorization} if authorization else {})
    assert ask(gateway, headers) == expected


def test_a_401_has_a_challenge_in_the_kernels_envelope(gateway):
    response = gateway.post({}, READ, {})
    assert response.headers["www-authenticate"] == 'Bearer realm="memwarden"'
    assert response.json() == {
        "code": 401,
        "message": "NO_CREDENTIAL: the request carries no credential",
        "request_id": response.headers["x-request-id"],
    }


def test_root_is_logged_by_its_own_name_whatever_the_headers_say(deploy, ask):
    gateway = deploy(auth={"root_username": "ops"})
    ask(gateway, NAMED | bearer(ROOT_TOKEN))
    assert [(each["rung"], each["user"], each["tenant"]) for each in gateway.audit()] == [
        ("root", "ops", None)
    ]


def test_two_credentials_are_refused(gateway, ask):
    headers = [*signed_in("alice").items(), ("Authorization", f"Bearer {ROOT_TOKEN}")]
    assert ask(gateway, headers) == (400, "BAD_HEADER")


@pytest.mark.parametrize("name", [USER, TENANT, ISSUER, SUBJECT])
@pytest.mark.parametrize("values", [["{}", "{}"], ["{}, other"], ["other,{}"], [""], [" "]])
def test_an_ambiguous_identity_header_is_refused(gateway, ask, name, values):
    usual = signed_in("alice") | {ISSUER: "https://idp.example", SUBJECT: "alice"}
    value = usual.pop(name)
    headers = [*usual.items(), *((name, each.format(value)) for each in values)]
    assert ask(gateway, headers) == (400, "BAD_IDENTITY")


@pytest.mark.parametrize("half", [ISSUER, SUBJECT])
def test_half_a_pair_is_refused(gateway, ask, half):
    assert ask(gateway, signed_in("alice") | {half: "alice"}) == (400, "BAD_IDENTITY")


def test_there_is_no_default_user(gateway, ask):
    headers = bearer(PROXY_TOKEN) | {TENANT: "acme", "X_Memory_Actor_User": "alice"}
    assert ask(gateway, headers) == (401, "NO_CREDENTIAL")


def test_a_subject_is_not_the_user_of_the_same_name(gateway, ask):
    headers = signed_in("alice") | {ISSUER: "https://other.example", SUBJECT: "alice"}
    assert ask(gateway, headers) == (403, "ASSET_NOT_ACCESSIBLE")


def test_a_subject_of_a_configured_issuer_is_who_its_token_would_be(deploy, ask, issuer):
    headers = signed_in("a display name") | {ISSUER: issuer.url, SUBJECT: "alice"}
    assert ask(deploy(auth={"jwt": [issuer.settings()]}), headers) == "delivered"


def test_names_are_utf8_and_equal_their_form_in_a_token(deploy, office, issuer):
    gateway = deploy(auth={"jwt": [issuer.settings()]})
    office.hire("张三")
    memory = office.new_memory("张三", office.found_team("张三"))

    assert memory.marker in gateway.post("张三", READ, memory.ids).text
    assert memory.marker in gateway.post(bearer(issuer.token("张三")), READ, memory.ids).text
    assert gateway.post("李四", READ, memory.ids).status_code == 403
    assert refusal(gateway.raw(on_the_wire(READ, signed_in("\udcff"), {}))) == (400, "BAD_HEADER")


class TestTenant:
    def test_one_that_is_not_configured_is_refused(self, gateway, ask):
        assert ask(gateway, signed_in("alice", "ACME")) == (403, "WRONG_TENANT")

    def test_the_default_does_not_stand_in_for_a_missing_header(self, deploy, ask):
        gateway = deploy(auth={"default_tenant": "acme"})
        assert ask(gateway, bearer(PROXY_TOKEN) | {USER: "alice"}) == (403, "NO_TENANT")
        assert "x-memory-actor-tenant is absent" in gateway.audit()[0]["detail"]

    def test_the_default_serves_a_source_with_no_tenant_header(self, deploy, ask):
        proxy = {"headers": {"user": "X-Forwarded-User"}}
        gateway = deploy(auth={"default_tenant": "acme", "proxy": proxy})
        unread = {TENANT: "globex", USER: "bob", ISSUER: "x"}
        assert (
            ask(gateway, bearer(PROXY_TOKEN) | {"X-Forwarded-User": "alice"} | unread)
            == "delivered"
        )
        assert ask(gateway, signed_in("alice")) == (401, "NO_CREDENTIAL")

    def test_the_client_cannot_choose_another(self, deploy, office, ask):
        gateway = deploy(tenants={"globex": office.as_tenant() | {"service_id": "globex"}})
        choice = {"X-Memory-Tenant": "acme"}
        assert ask(gateway, signed_in("alice") | choice) == "delivered"
        assert ask(gateway, signed_in("alice", "globex") | choice) == (403, "WRONG_TENANT")


def test_a_channel_is_not_silently_ignored(gateway, ask):
    assert ask(gateway, signed_in("alice") | {"X-Memory-Channel": "general"}) == (
        403,
        "NOT_IN_CHANNEL",
    )


class TestAFrontEndThatCannotSendABearer:
    def test_a_secret_header(self, deploy, ask, issuer):
        gateway = deploy(auth={"proxy": {"token_header": "X-Secret"}, "jwt": [issuer.settings()]})
        assert (
            ask(gateway, NAMED | {"X-Secret": PROXY_TOKEN} | bearer("the client's")) == "delivered"
        )
        assert ask(gateway, signed_in("alice")) == (401, "BAD_CREDENTIAL")
        climbing = {"X-Secret": "wrong"} | bearer(issuer.token("alice"))
        assert ask(gateway, climbing) == (401, "BAD_CREDENTIAL")

    def test_a_listed_peer(self, deploy, ask):
        gateway = deploy(auth={"proxy": {"token": None, "peers": ["127.0.0.0/8"]}})
        assert ask(gateway, NAMED) == "delivered"
        assert ask(gateway, {}) == (401, "NO_CREDENTIAL")

    @pytest.mark.parametrize("token", [None, PROXY_TOKEN])
    def test_an_unlisted_peer_cannot_claim_an_address(self, deploy, ask, token):
        gateway = deploy(auth={"proxy": {"token": token, "peers": ["192.0.2.1"]}})
        forged = {"X-Forwarded-For": "192.0.2.1", "Forwarded": "for=192.0.2.1"}
        assert ask(gateway, signed_in("alice") | forged) == (401, "BAD_CREDENTIAL")


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Origin": "https://evil.example"}, (403, "CROSS_ORIGIN")),
        ({"Origin": "null"}, (403, "CROSS_ORIGIN")),
        ({"Sec-Fetch-Site": "cross-site"}, (403, "CROSS_ORIGIN")),
        ({"Origin": "https://app.example", "Sec-Fetch-Site": "same-site"}, "delivered"),
        ({"Origin": "https://gateway.example", "Sec-Fetch-Site": "same-origin"}, "delivered"),
    ],
)
def test_another_sites_page_cannot_ride_on_a_sign_in(deploy, ask, headers, expected):
    gateway = deploy(auth={"origins": ["https://App.example:443/"]})
    assert ask(gateway, signed_in("alice") | headers) == expected
