"""Shares and channels, as the official client meets them."""

import openai
import pytest

from tests.support.ledger import adopt, set_members, share, unshare


@pytest.fixture
def refused(openai_api):
    def refused(call, *arguments, **fields):
        before = len(openai_api.seen)
        with pytest.raises(openai.APIStatusError) as caught:
            call(*arguments, **fields)
        assert len(openai_api.seen) == before
        return caught.value.code

    return refused


def in_channel(client):
    return client.with_options(default_headers={"X-Memory-Channel": "team"})


def test_a_shared_response_can_be_read_and_continued(alice, bob, hers, gateway, refused):
    share(gateway, "alice", "response", hers.response, user="bob")
    assert bob.responses.retrieve(hers.response).output_text == "her secret"
    assert bob.responses.input_items.list(hers.response).data
    his = bob.responses.create(model="m", previous_response_id=hers.response)
    assert refused(alice.responses.retrieve, his.id) == "NOT_FOUND"
    assert refused(bob.responses.cancel, hers.response) == "NOT_OWNER"
    assert refused(bob.responses.delete, hers.response) == "NOT_OWNER"

    unshare(gateway, "alice", "response", hers.response)
    assert refused(bob.responses.retrieve, hers.response) == "NOT_FOUND"
    assert refused(bob.responses.create, previous_response_id=hers.response) == "NOT_FOUND"


def test_a_shared_conversation_is_read_only(alice, bob, hers, gateway, refused):
    share(gateway, "alice", "conversation", hers.conversation, user="bob")
    items, inside = bob.conversations.items, {"conversation_id": hers.conversation}
    asked = items.list(hers.conversation, order="asc").data[0]
    assert items.retrieve(asked.id, **inside) == asked
    assert refused(items.delete, asked.id, **inside) == "NOT_OWNER"
    assert refused(items.create, hers.conversation, items=[]) == "NOT_OWNER"
    assert refused(bob.responses.create, conversation=hers.conversation) == "NOT_OWNER"
    # He was the first to see its id, and that did not make it his.
    assert refused(bob.responses.create, input=[{"id": asked.id}]) == "NOT_FOUND"
    assert alice.responses.create(model="m", input=[{"id": asked.id}]).output_text == "her secret"


def test_it_opens_no_item_of_her_other_conversations(alice, bob, hers, gateway, openai_api):
    shared = alice.conversations.create(items=[{"role": "user", "content": "hi"}] * 150).id
    share(gateway, "alice", "conversation", shared, user="bob")
    on_second_page = openai_api.parts[shared][0]["id"]
    assert bob.conversations.items.retrieve(on_second_page, conversation_id=shared).role == "user"
    with pytest.raises(openai.NotFoundError):
        bob.conversations.items.retrieve(hers.item, conversation_id=shared)
    assert hers.item not in repr(openai_api.seen)


def test_to_continue_her_response_is_no_way_to_delete_her_items(bob, hers, gateway, openai_api):
    share(gateway, "alice", "response", hers.response, user="bob")
    his = bob.responses.create(model="m", previous_response_id=hers.response)
    asked = bob.responses.input_items.list(his.id, order="asc").data[0]
    with pytest.raises(openai.NotFoundError):
        bob.conversations.items.delete(asked.id, conversation_id=bob.conversations.create().id)
    assert asked.id not in repr(openai_api.seen)


def test_to_continue_her_response_takes_none_of_its_items_from_her(alice, bob, gateway, refused):
    questions = [{"role": "user", "content": f"question {n}"} for n in range(150)]
    hers = alice.responses.create(model="m", input=questions).id
    share(gateway, "alice", "response", hers, user="bob")
    his = bob.responses.create(model="m", previous_response_id=hers, input="his")
    first, *_, last_of_hers, _, own = bob.responses.input_items.list(his.id, order="asc")
    unshare(gateway, "alice", "response", hers)
    for item, text in ((first, "question 0"), (last_of_hers, "question 149")):
        assert alice.responses.create(model="m", input=[{"id": item.id}]).output_text == text
        assert refused(bob.responses.create, input=[{"id": item.id}]) == "NOT_FOUND"
    assert bob.responses.create(model="m", input=[{"id": own.id}]).output_text == "his"


def test_code_does_not_run_in_a_shared_container(bob, hers, gateway, refused):
    share(gateway, "alice", "container", hers.container, user="bob")
    tools = [{"type": "code_interpreter", "container": hers.container}]
    assert refused(bob.responses.create, tools=tools) == "NOT_OWNER"


def test_a_channels_conversation_is_its_members(alice, bob, client_of, gateway, refused):
    carol = client_of("carol")
    set_members(gateway, "team", "alice", "bob")
    id = in_channel(alice).conversations.create().id
    his = bob.responses.create(model="m", input="his", conversation=id)
    assert alice.responses.retrieve(his.id).output_text == "his"
    assert alice.responses.create(model="m", conversation=id).output_text == "his his"
    assert refused(carol.responses.retrieve, his.id) == "NOT_FOUND"
    assert refused(bob.conversations.delete, id) == "NOT_OWNER"
    alice.conversations.items.delete(his.output[0].id, conversation_id=id)

    set_members(gateway, "team", "alice")
    assert refused(bob.responses.retrieve, his.id) == "NOT_FOUND"
    assert refused(bob.conversations.items.list, id) == "NOT_FOUND"


def test_nothing_private_enters_a_channel(alice, bob, hers, gateway, refused):
    set_members(gateway, "team", "alice", "bob")
    id, create = in_channel(alice).conversations.create().id, alice.responses.create
    search = [{"type": "file_search", "vector_store_ids": [hers.vector_store]}]
    for body in (
        {"tools": search},
        {"input": [{"id": hers.item}]},
        {"previous_response_id": hers.response},
    ):
        assert refused(create, conversation=id, **body) == "NOT_SHOWABLE"
        assert refused(in_channel(alice).responses.create, **body) == "NOT_SHOWABLE"
    private = {"conversation": hers.conversation}
    assert refused(in_channel(alice).responses.create, **private) == "PROMOTION_REQUIRED"

    share(gateway, "alice", "vector_store", hers.vector_store, channel="team")
    assert create(model="m", conversation=id, tools=search).output_text == "her secret"


def test_nothing_private_enters_a_channels_container(alice, bob, hers, gateway, refused):
    set_members(gateway, "team", "alice", "bob")
    auto = [{"type": "code_interpreter", "container": {"type": "auto"}}]
    code, message = in_channel(bob).responses.create(model="m", input="hi", tools=auto).output
    tools = [{"type": "code_interpreter", "container": code.container_id}]
    create = alice.responses.create
    assert refused(create, previous_response_id=hers.response, tools=tools) == "WRONG_CHANNEL"
    assert in_channel(alice).responses.create(model="m", input="hi", tools=tools).output
    # Its answers, which cite the container, can still be taken into a private request.
    assert create(model="m", input=[message.to_dict() | {"id": None}]).output_text == "hi"


@pytest.mark.parametrize("through", ["share", "channel"])
def test_to_put_her_item_in_ones_own_conversation_is_no_way_to_delete_it(
    alice, bob, gateway, openai_api, through
):
    set_members(gateway, "team", "alice", "bob")
    asker = in_channel(alice) if through == "channel" else alice
    hers = asker.conversations.create().id
    item = alice.responses.create(model="m", input="hers", conversation=hers).output[0].id
    if through == "share":
        share(gateway, "alice", "item", item, user="bob")
    his = bob.conversations.create(items=[{"id": item}, {"role": "user", "content": "his"}]).id
    with pytest.raises(openai.PermissionDeniedError, match="NOT_OWNER"):
        bob.conversations.items.delete(item, conversation_id=his)
    assert not [each for each in openai_api.seen if each.method == "DELETE"]
    bob.conversations.items.delete(openai_api.parts[his][1]["id"], conversation_id=his)
    alice.conversations.items.delete(item, conversation_id=hers)


def test_to_continue_her_response_takes_no_output_that_she_has_yet_to_see(
    alice, bob, gateway, openai_api, refused
):
    """As of a response that ran in the background, or was adopted."""
    auto = {"type": "code_interpreter", "container": {"type": "auto"}}
    made = openai_api.create_response({"input": "her secret", "tools": [auto]})
    hers, (code, message) = adopt(gateway, "response", made["id"], "alice"), made["output"]
    share(gateway, "alice", "response", hers, user="bob")
    his = bob.responses.create(model="m", previous_response_id=hers)
    assert message["id"] in [each.id for each in bob.responses.input_items.list(his.id)]
    unshare(gateway, "alice", "response", hers)
    for body in (
        {"input": [{"id": message["id"]}]},
        {"tools": [auto | {"container": code["container_id"]}]},
    ):
        assert refused(bob.responses.create, **body) == "NOT_FOUND"
        assert alice.responses.create(model="m", **body).output


def test_only_its_maker_gives_a_channels_vector_store_an_end(alice, bob, gateway, refused):
    set_members(gateway, "team", "alice", "bob")
    id, soon = in_channel(alice).vector_stores.create().id, {"anchor": "last_active_at", "days": 1}
    assert refused(bob.vector_stores.update, id, expires_after=soon) == "NOT_OWNER"
    assert bob.vector_stores.update(id, name="ours").name == "ours"
    assert alice.vector_stores.update(id, expires_after=soon).expires_after.days == 1
    assert alice.vector_stores.update(id, expires_after=None).expires_after is None
