from types import SimpleNamespace

import openai
import pytest

from tests.support.ledger import adopt


@pytest.fixture(scope="session")
def transport():
    with openai.DefaultHttpxClient(trust_env=False) as client:
        yield client


@pytest.fixture
def gateway(start, openai_api):
    return start(openai_api.settings())


@pytest.fixture
def client_of(gateway, transport):
    """The official client, with a new user's token."""

    def client_of(name, tenant="acme"):
        token = gateway.root("users", username=name, tenant=tenant)["token"]
        url = f"{gateway.url}/v1"
        return openai.OpenAI(base_url=url, api_key=token, http_client=transport, max_retries=0)

    return client_of


@pytest.fixture
def alice(client_of):
    return client_of("alice")


@pytest.fixture
def bob(client_of):
    return client_of("bob")


@pytest.fixture
def hers(alice, gateway, openai_api):
    """The id of one thing of each kind that is Alice's, and holds her secret if it holds text."""
    conversation = alice.conversations.create()
    response = alice.responses.create(
        model="m",
        input="her secret",
        conversation=conversation.id,
        reasoning={"effort": "low"},
        tools=[{"type": "code_interpreter", "container": {"type": "auto"}}],
    )
    reasoning, code, message = response.output
    file = adopt(gateway, "file", openai_api.add_file("her secret"), "alice")
    return SimpleNamespace(
        conversation=conversation.id,
        response=response.id,
        reasoning=reasoning.id,
        item=message.id,
        container=code.container_id,
        file=file,
        vector_store=alice.vector_stores.create(file_ids=[file]).id,
        **{
            kind: adopt(gateway, kind, f"{kind}_1", "alice")
            for kind in ("prompt", "skill", "tunnel")
        },
    )
