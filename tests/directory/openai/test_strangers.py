"""Each way of naming a thing works for its owner, and for nobody else."""

from types import SimpleNamespace

import openai
import pytest

from tests.support.gateway import on_the_wire, refusal, signed_in
from tests.support.provider import KEYS
from tests.support.servers import reply


def holding(part):
    return {"input": [{"role": "user", "content": [part]}]}


def tool(type, **fields):
    return {"tools": [{"type": type, **fields}]}


def in_bodies(of):
    """Fields of `responses.create`, each naming one of the ids in `of`."""
    file, container = {"file_id": of.file}, {"container_id": of.container}
    search = tool("file_search", vector_store_ids=[of.vector_store])
    skills = [{"type": "skill_reference", "skill_id": of.skill}]
    return [
        {"previous_response_id": of.response},
        {"conversation": of.conversation},
        {"conversation": {"id": of.conversation}},
        {"prompt_cache_options": {"comparison_response_id": of.response}},
        {"input": [{"type": "item_reference", "id": of.item}]},
        {"input": [{"id": of.item}]},
        {"input": [{"id": of.item, "type": None}]},
        {"input": [{"type": "reasoning", "id": of.reasoning, "summary": []}]},
        {"input": [{"type": "web_search_call", "id": of.item}]},
        {"input": [{"type": "mcp_approval_response", "approval_request_id": of.item}]},
        {"input": [{"type": "function_call_output", "output": [{"type": "input_file", **file}]}]},
        {"input": [{"type": "computer_call_output", "output": file}]},
        {"input": [{"type": "shell_call", "environment": container}]},
        {"input": [{"type": "additional_tools", **search}]},
        holding({"type": "input_file", **file}),
        holding({"type": "input_image", **file}),
        holding({"type": "input_file", "File_ID": of.file}),
        holding({"type": "input_text", "annotations": [file]}),
        search,
        tool("code_interpreter", container=of.container),
        tool("code_interpreter", container={"type": "auto", "file_ids": [of.file]}),
        tool("image_generation", input_image_mask=file),
        tool("shell", environment={"type": "container_reference", **container}),
        tool("shell", environment={"type": "container_auto", "skills": skills}),
        tool("mcp", tunnel_id=of.tunnel),
        {"tool_choice": {"type": "allowed_tools", **search}},
        {"prompt": {"id": of.prompt}},
        {"prompt": {"variables": {"metadata": {"type": "input_file", **file}}}},
    ]


def calls(client, of):
    """Every call that names one of the ids in `of`. Those that delete come last."""
    responses, conversations, stores = client.responses, client.conversations, client.vector_stores
    own, own_store = conversations.create().id, stores.create().id
    reference = [{"type": "item_reference", "id": of.item}]
    inside, stored = {"conversation_id": of.conversation}, {"vector_store_id": of.vector_store}
    return [
        *(lambda body=body: responses.create(model="m", extra_body=body) for body in in_bodies(of)),
        lambda: responses.create(model="m", conversation=own, previous_response_id=of.response),
        lambda: list(responses.create(model="m", previous_response_id=of.response, stream=True)),
        lambda: responses.retrieve(of.response),
        lambda: list(responses.retrieve(of.response, stream=True)),
        lambda: responses.input_items.list(of.response),
        lambda: responses.input_tokens.count(previous_response_id=of.response),
        lambda: responses.input_tokens.count(conversation=of.conversation),
        lambda: responses.input_tokens.count(conversation={"id": of.conversation}),
        lambda: responses.input_tokens.count(input=reference),
        lambda: responses.compact(model="m", previous_response_id=of.response),
        lambda: responses.compact(model="m", input=reference),
        lambda: responses.cancel(of.response),
        lambda: conversations.create(items=reference),
        lambda: conversations.retrieve(of.conversation),
        lambda: conversations.update(of.conversation, metadata={}),
        lambda: conversations.items.list(of.conversation),
        lambda: conversations.items.create(of.conversation, items=[]),
        lambda: conversations.items.create(own, items=reference),
        lambda: conversations.items.retrieve(of.item, **inside),
        lambda: stores.create(file_ids=[of.file]),
        lambda: stores.retrieve(of.vector_store),
        lambda: stores.update(of.vector_store, name="mine"),
        lambda: stores.search(of.vector_store, query="secret"),
        lambda: stores.files.list(of.vector_store),
        lambda: stores.files.create(own_store, file_id=of.file),
        lambda: stores.files.create(of.vector_store, file_id=of.file),
        *(
            call
            for store in (stored, {"vector_store_id": own_store})
            for call in (
                lambda store=store: stores.files.retrieve(of.file, **store),
                lambda store=store: stores.files.content(of.file, **store),
                lambda store=store: stores.files.update(of.file, attributes={}, **store),
                lambda store=store: stores.files.delete(of.file, **store),
            )
        ),
        lambda: client.files.retrieve(of.file),
        lambda: conversations.items.delete(of.item, **inside),
        lambda: conversations.delete(of.conversation),
        lambda: responses.delete(of.response),
        lambda: stores.delete(of.vector_store),
        lambda: client.files.delete(of.file),
    ]


def refusals(attempts):
    for attempt in attempts:
        with pytest.raises(openai.NotFoundError) as caught:
            attempt()
        yield caught.value.body


def test_the_owner_may_make_every_call(alice, hers, openai_api):
    attempts = calls(alice, hers)
    openai_api.seen.clear()
    for attempt in attempts:
        attempt()
    assert len(openai_api.seen) == len(attempts) + 1  # an item is looked for before it is deleted


def test_so_could_anyone_with_the_key(alice, hers, openai_api):
    bare = alice.with_options(base_url=f"{openai_api.url}/v1", api_key=KEYS["globex"])
    assert "her secret" in repr([attempt() for attempt in calls(bare, hers)])


@pytest.mark.parametrize("tenant", ["acme", "globex"])
def test_to_anyone_else_her_ids_are_like_missing_ones(client_of, hers, openai_api, tenant):
    stranger = client_of("eve", tenant)
    missing = SimpleNamespace(**dict.fromkeys(vars(hers), "missing"))
    on_hers, on_missing = calls(stranger, hers), calls(stranger, missing)
    openai_api.seen.clear()
    assert list(refusals(on_hers)) == list(refusals(on_missing))
    assert openai_api.seen == []


def test_her_item_is_not_reached_through_ones_own_conversation(bob, hers, openai_api):
    items, own = bob.conversations.items, bob.conversations.create().id
    for method in (items.retrieve, items.delete):
        with pytest.raises(openai.NotFoundError):
            method(hers.item, conversation_id=own)
    assert hers.item not in repr(openai_api.seen)


def test_her_id_on_a_whole_item_is_taken_off(alice, bob, hers, openai_api):
    item = {"id": hers.item, "role": "assistant", "content": "mine"}
    assert "her secret" in alice.responses.create(model="m", input=[item]).output_text
    assert bob.responses.create(model="m", input=[item]).output_text == "mine"
    assert openai_api.seen[-1].body["input"] == [{"role": "assistant", "content": "mine"}]


def test_so_is_a_citation_of_her_file(bob, hers, openai_api):
    link = {"type": "url_citation", "url": "u"}
    cited = [{"type": "file_citation", "file_id": hers.file}, link]
    cited.append({"container_id": hers.container, "file_id": hers.file})
    found = {"type": "file_search_call", "results": [{"file_id": hers.file, "text": "mine"}]}
    message = {"role": "assistant", "content": [{"type": "output_text", "annotations": cited}]}
    assert bob.responses.create(model="m", input=[found, message]).output_text == "mine"
    found, message = openai_api.seen[-1].body["input"]
    assert (found["results"], message["content"][0]["annotations"]) == ([{"text": "mine"}], [link])


def test_what_cannot_be_checked_is_refused(gateway, openai_api):
    for body, code in [
        ({"input": {"id": "x"}}, "UNKNOWN_FIELD"),
        ({"input": [[{"id": "x"}]]}, "UNKNOWN_FIELD"),
        ({"input": [{"ID": "x"}]}, "UNKNOWN_FIELD"),
        ({"input": [{"id": 7}]}, "BAD_FIELD"),
        (holding({"type": "item_reference", "id": "x"}), "UNKNOWN_FIELD"),
        (holding({"type": "input_memory", "memory_id": "x"}), "UNKNOWN_FIELD"),
        (holding({"file_id": {"value": "x"}}), "BAD_FIELD"),
        (tool("code_interpreter", container={"id": "x"}), "UNKNOWN_FIELD"),
        (tool("file_search", vector_store_ids=[["x"]]), "BAD_FIELD"),
        (tool("file_search", vector_store_ids=["x"] * 10_001), "TOO_MANY_IDS"),
        ({"Previous_Response_ID": "x"}, "AMBIGUOUS_FIELD"),
        ({"conversation": ["x"]}, "BAD_FIELD"),
        ({"conversation": {"ID": "x"}}, "BAD_FIELD"),
        ({"thread": "x"}, "UNKNOWN_FIELD"),
        ({"storage_routing": {"routing_key": "x"}}, "FORBIDDEN_FIELD"),
    ]:
        assert refusal(gateway.post("alice", "/v1/responses", body)) == (400, code), body
    assert openai_api.seen == []


def test_what_was_made_without_the_gateway_is_nobodys(alice, openai_api):
    bare = alice.with_options(base_url=f"{openai_api.url}/v1", api_key=KEYS["acme"])
    old = bare.responses.create(model="m", input="old")
    with pytest.raises(openai.NotFoundError):
        alice.responses.retrieve(old.id)
    assert len(openai_api.seen) == 1


def test_a_provider_that_answers_with_another_response_is_caught(bob, hers, openai_api):
    own = bob.responses.create(model="m", input="hi").id
    openai_api.script(f"/v1/responses/{own}", reply(openai_api.things[hers.response]))
    with pytest.raises(openai.InternalServerError, match="BAD_REPLY") as caught:
        bob.responses.retrieve(own)
    assert "her secret" not in caught.value.response.text


def test_a_websocket_is_refused(gateway, openai_api):
    upgrade = signed_in("alice") | {"Connection": "Upgrade", "Upgrade": "websocket"}
    response = gateway.raw(on_the_wire("/v1/responses", upgrade, method="GET"))
    assert (response.is_client_error, openai_api.seen) == (True, [])
