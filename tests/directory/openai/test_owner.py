"""Every method of the official client, sync and async, works for an owner."""

import asyncio
import inspect

import openai
import pydantic
import pytest

from tests.support.ledger import adopt
from tests.support.provider import KEYS, error


class Person(pydantic.BaseModel):
    user_id: str


def said(text):
    return {"type": "message", "role": "user", "content": text}


async def done(call):
    return await call if inspect.isawaitable(call) else call


async def each(call):
    """All the pages of a list, or the events of a stream."""
    source = await done(call)
    return [item async for item in source] if hasattr(source, "__aiter__") else list(source)


async def streamed(manager):
    if hasattr(manager, "__aenter__"):
        async with manager as stream:
            return await stream.get_final_response()
    with manager as stream:
        return stream.get_final_response()


async def responses(client, _file):
    api = client.responses
    first = await done(api.create(model="m", input=[said("one"), said("two")]))
    assert first.output_text == "one two"
    assert await done(api.retrieve(first.id, include=["reasoning.encrypted_content"])) == first
    listed = await each(api.input_items.list(first.id, limit=1, order="asc"))
    assert [item.content[0].text for item in listed] == ["one", "two"]

    on_top = {"model": "m", "previous_response_id": first.id}
    assert (await done(api.create(**on_top, input="3"))).output_text == "one two one two 3"
    assert (await done(api.input_tokens.count(**on_top))).input_tokens == 3
    compacted = await done(api.compact(**on_top))
    again = await done(api.create(model="m", input=compacted.output))
    assert again.output_text == "one two one two"
    parsed = await done(api.parse(model="m", input="7", text_format=Person))
    assert parsed.output_parsed == Person(user_id="7")

    await done(api.delete(first.id))
    with pytest.raises(openai.NotFoundError):
        await done(api.retrieve(first.id))


async def streams(client, _file):
    api = client.responses
    events = await each(api.create(model="m", input="one", stream=True))
    assert [event.sequence_number for event in events] == list(range(6))
    id = events[0].response.id
    assert await each(api.retrieve(id, stream=True, starting_after=2)) == events[3:]
    assert (await streamed(api.stream(response_id=id))).output_text == "one"
    following = api.stream(model="m", input="two", previous_response_id=id)
    assert (await streamed(following)).output_text == "one one two"


async def in_the_background(client, _file):
    api, options = client.responses, {"continuation_id": "any-text-of-the-clients"}
    queued = await done(api.create(model="m", background=True, background_options=options))
    assert (await done(api.retrieve(queued.id, stream=False))).status == "queued"
    assert (await done(api.cancel(queued.id))).status == "cancelled"


async def conversations(client, _file):
    api = client.conversations
    id = (await done(api.create(items=[said("one")], metadata={"user_id": "7"}))).id
    assert (await done(api.retrieve(id))).metadata == {"user_id": "7"}
    assert (await done(api.update(id, metadata={"file_id": "8"}))).metadata == {"file_id": "8"}
    (added,) = (await done(api.items.create(id, items=[said("two")]))).data
    assert await done(api.items.retrieve(added.id, conversation_id=id)) == added
    await done(api.items.delete(added.id, conversation_id=id))
    for named in (id, {"id": id}):
        assert await done(client.responses.create(model="m", conversation=named))
        assert await done(client.responses.input_tokens.count(conversation=named))
    listed = await each(api.items.list(id, limit=2, order="asc"))
    assert [item.content[0].text for item in listed] == ["one", "one", "one one"]
    assert (await done(api.delete(id))).deleted


async def vector_stores(client, file):
    api = client.vector_stores
    id = (await done(api.create(name="notes"))).id
    await done(api.update(id, name="diary"))
    assert (await done(api.retrieve(id))).name == "diary"
    await done(api.files.create(id, file_id=file, attributes={"user_id": "7"}))
    await done(api.files.update(file, vector_store_id=id, attributes={"a": 1}))
    assert (await done(api.files.retrieve(file, vector_store_id=id))).attributes == {"a": 1}
    assert [each.id for each in await each(api.files.list(id))] == [file]
    for found in (api.search(id, query="?"), api.files.content(file, vector_store_id=id)):
        assert [part.text for part in await each(found)] == ["a note"]
    assert (await done(api.files.delete(file, vector_store_id=id))).deleted
    assert (await done(api.delete(id))).deleted
    assert (await done(client.files.retrieve(file))).filename == "notes.txt"
    assert (await done(client.files.delete(file))).deleted


@pytest.mark.parametrize("manner", ["sync", "async"])
@pytest.mark.parametrize(
    "tour", [responses, streams, in_the_background, conversations, vector_stores]
)
def test_the_official_client(tour, manner, alice, gateway, openai_api):
    file = adopt(gateway, "file", openai_api.add_file("a note"), "alice")

    async def with_async_client():
        transport = openai.DefaultAsyncHttpxClient(trust_env=False)
        options = {"base_url": alice.base_url, "api_key": alice.api_key, "max_retries": 0}
        async with openai.AsyncOpenAI(**options, http_client=transport) as client:
            await tour(client, file)

    asyncio.run(tour(alice, file) if manner == "sync" else with_async_client())


def test_the_provider_gets_the_tenants_key_and_nothing_of_the_clients(client_of, openai_api):
    for tenant, key in KEYS.items():
        client = client_of(f"{tenant}-user", tenant).with_options(organization="o", project="p")
        client.responses.create(model="m", input="hi")
        sent = openai_api.seen[-1]
        assert sent.header("authorization") == [f"Bearer {key}"]
        assert client.api_key not in repr(sent)
        assert not [name for name, _ in sent.headers if name.startswith(("openai", "x-"))]


def test_the_providers_errors_reach_the_client(alice, openai_api):
    busy = error(429, "slow down")
    busy.headers.update({"retry-after": "3", "openai-organization": "the operator's"})
    openai_api.script("/v1/responses", busy)
    with pytest.raises(openai.RateLimitError, match="slow down") as caught:
        alice.responses.create(model="m", stream=True)
    assert caught.value.response.headers["retry-after"] == "3"
    assert "openai-organization" not in caught.value.response.headers


def test_but_not_what_it_says_about_its_key(alice, openai_api):
    openai_api.script("/v1/responses", error(401, f"{KEYS['acme']} is wrong"))
    with pytest.raises(openai.InternalServerError) as caught:
        alice.responses.create(model="m")
    assert caught.value.code == "UPSTREAM_REJECTED_GATEWAY"
    assert KEYS["acme"] not in caught.value.response.text
