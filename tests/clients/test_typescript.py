"""TencentDB's official TypeScript client, through the gateway."""

from dataclasses import dataclass, replace

import pytest

from tests.clients.tours import TOURS
from tests.clients.typescript import Client, TDAMError, running_node
from tests.support.settings import PEPPER

pytestmark = pytest.mark.programs

OLD_BEARER = "the-bearer-that-clients-had"
# These have no `userKey` option, so a user key takes a transport of the caller's making.
KEYLESS = ("SkillClient", "MemoryPromptClient", "MemoryGenerationLogClient")
# What the gateway may ask the kernel in order to refuse somebody.
QUESTIONS = {
    *(f"/v3/meta/{each}/get" for each in ("team", "agent", "task", "asset")),
    *(f"/v3/meta/{each}/list" for each in ("team", "agent", "acl", "user-key")),
    *("/v3/meta/auth/verify", "/v3/skill/versions", "/v3/knowledge/get", "/v3/memory-prompt/get"),
    *("/v3/meta/team-member/get", "/v3/meta/user-key/create"),  # a role is read with one's own key
}


@pytest.fixture(scope="module")
def node():
    with running_node() as node:
        yield node


@pytest.fixture
def gateway(deploy, tmp_path):
    return deploy(
        state={"url": f"sqlite:///{tmp_path / 'state.db'}"},
        auth={"token_pepper": PEPPER, "kernel_key": {"bearer": OLD_BEARER}},
    )


@pytest.fixture
def configured(node, gateway, office):
    """A client that names Alice's diary."""

    def configured(name, user, **credential):
        place = {"endpoint": gateway.url, "serviceId": office.service}
        ids = {"teamId": office.team, "agentId": office.diary.agent, "userId": user}
        return Client(node, name, place | ids | credential)

    return configured


@pytest.fixture(params=["token", "kernel key"])
def sign_in(request, configured, gateway, office):
    def with_token(name, user):
        token = gateway.root("users", username=user, tenant="acme")["token"]
        return configured(name, user, apiKey=token)

    def with_kernel_key(name, user):
        client = configured(name, user, apiKey=OLD_BEARER, userKey=office.keys[user])
        return replace(client, own_transport=name in KEYLESS)

    return with_token if request.param == "token" else with_kernel_key


@dataclass
class Visit:
    kernel: object
    alice: Client
    bob: Client

    @property
    def guarded(self):
        return Guarded(self)

    def refusal(self, client, method, /, *args, **fields):
        self.kernel.reset()
        with pytest.raises(TDAMError) as caught:
            getattr(client, method)(*args, **fields)
        assert {each.path for each in self.kernel.seen} <= QUESTIONS
        return caught.value


@dataclass
class Guarded:
    visit: Visit

    def __getattr__(self, method):
        def call(*args, **fields):
            error = self.visit.refusal(self.visit.bob, method, *args, **fields)
            assert error.code in (403, 404, 40301), error
            return getattr(self.visit.alice, method)(*args, **fields)

        return call


def test_every_client_has_a_tour(node):
    assert set(node.methods) == set(TOURS)


@pytest.mark.parametrize("name", TOURS)
def test_every_method_serves_the_owner_and_not_a_teammate(node, sign_in, kernel, office, name):
    alice = sign_in(name, "alice")
    TOURS[name](Visit(kernel, alice, sign_in(name, "bob")), office)
    assert alice.tried == node.methods[name]


def test_a_teammate_who_gives_the_owners_id_reads_only_what_is_shared(sign_in, kernel, office):
    alice, bob = sign_in("MetadataClient", "alice"), sign_in("MemoryClient", "bob")
    visit, as_alice = Visit(kernel, alice, bob), bob.withIsolation(userId="alice")
    error = visit.refusal(as_alice, "queryConversation")
    assert str(error).startswith("[403] ASSET_NOT_ACCESSIBLE")
    assert error.request_id

    alice.updateAsset(asset_id=office.diary.id, visibility="team")
    assert as_alice.readCore()["content"] == office.diary.marker
    assert "NOT_ASSET_OWNER" in str(visit.refusal(as_alice, "writeCore", content="mine"))


@pytest.mark.parametrize("name", KEYLESS)
def test_a_client_that_drops_its_user_key_is_not_signed_in(configured, kernel, office, name):
    client = configured(name, "alice", apiKey=OLD_BEARER, userKey=office.keys["alice"])
    with pytest.raises(TDAMError, match=r"^\[401\]"):
        client.list()
    assert kernel.seen == []


def test_a_question_about_anothers_key_is_refused(sign_in, office):
    """An answer about the caller instead would tell a service that Bob may do what Alice may."""
    alice, key = sign_in("MetadataClient", "alice"), office.keys["bob"]
    for method, fields in {
        "checkAcl": {"user_key": key, "asset_id": office.diary.id, "action": "delete"},
        "getUser": {"user_key": key},
        "listTeams": {"user_key": key},
        "listAccessibleAssets": {"user_key": key},
        "listAgents": {"owner_user_key": key},
        "listTasks": {"creator_user_key": key},
    }.items():
        with pytest.raises(TDAMError, match=r"^\[403\] NOT_YOURSELF"):
            getattr(alice, method)(**fields)
