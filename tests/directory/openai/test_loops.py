"""What agents ordinarily send reaches the provider as they wrote it."""

import json

import openai
import pydantic
import pytest

from tests.support.ledger import share

ASK = {"role": "user", "content": "who?"}
NAMES = ("id", "user_id", "file_id", "metadata", "container", "previous_response_id")
SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in NAMES}}
LOOK_UP = {"type": "function", "name": "look_up", "parameters": SCHEMA, "output_schema": SCHEMA}


class Person(pydantic.BaseModel):
    user_id: str


def create_intact(client, openai_api, **fields):
    raw = client.responses.with_raw_response.create(model="m", **fields)
    assert openai_api.seen[-1].body == json.loads(raw.http_request.content)
    return raw.parse()


@pytest.mark.parametrize(
    "options", [{}, {"store": False, "include": ["reasoning.encrypted_content"]}]
)
def test_a_function_call_with_reasoning(alice, openai_api, options):
    options = options | {"tools": [LOOK_UP], "reasoning": {"effort": "low"}}
    first = create_intact(alice, openai_api, input=[ASK], **options)
    result = {"type": "function_call_output", "call_id": first.output[1].call_id, "output": "Ann"}
    second = create_intact(alice, openai_api, input=[ASK, *first.output, result], **options)
    assert second.output_text == ("who? a thought Ann" if "store" in options else "who? Ann")


def test_the_output_of_a_stream_can_be_sent_back(alice, openai_api):
    with alice.responses.stream(model="m", input=[ASK], reasoning={"effort": "low"}) as stream:
        output = stream.get_final_response().output
    assert create_intact(alice, openai_api, input=output).output_text == "who?"


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(
    "asked", [{"text_format": Person}, {"tools": [openai.pydantic_function_tool(Person)]}]
)
def test_so_can_parsed_output(alice, openai_api, asked):
    output = alice.responses.parse(model="m", input=[ASK], **asked).output
    assert create_intact(alice, openai_api, input=[item.model_dump() for item in output]).id


def test_and_that_of_hosted_tools(alice, bob, hers, gateway, openai_api):
    share(gateway, "alice", "vector_store", hers.vector_store, user="bob")
    tools = [
        {"type": "file_search", "vector_store_ids": [hers.vector_store]},
        {"type": "code_interpreter", "container": {"type": "auto"}},
        {"type": "shell", "environment": {"type": "container_auto"}},
    ]
    for client in (alice, bob):
        first = client.responses.create(model="m", input=[ASK], tools=tools)
        second = client.responses.create(model="m", input=first.output, tools=tools)
        assert "her secret" in second.output_text
        sent = openai_api.seen[-1].body["input"]
        assert [item["id"] for item in sent] == [item.id for item in first.output]


def test_a_history_from_elsewhere_loses_only_its_ids(alice, openai_api):
    history = [
        {"type": "reasoning", "summary": [], "encrypted_content": b"hm".hex()},
        {"type": "message", "role": "assistant", "content": "hello"},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "shell_call_output", "call_id": "c", "output": []},
    ]
    alice.responses.create(model="m", input=[item | {"id": "made-up"} for item in history])
    assert openai_api.seen[-1].body["input"] == history


def test_the_clients_own_keys_are_not_taken_for_ids(alice, hers, openai_api):
    own = dict.fromkeys(NAMES, "x")
    failure = {"type": "mcp_tool_execution_error", "content": [own]}
    listed = [{"name": "t", "input_schema": SCHEMA, "annotations": own}]
    create_intact(
        alice,
        openai_api,
        metadata=own,
        prompt={"id": hers.prompt, "variables": own},
        text={"format": {"type": "json_schema", "name": "n", "schema": SCHEMA}},
        tools=[{"type": "mcp", "headers": own, "connector_id": "connector_gmail"}],
        input=[
            {"type": "mcp_call", "id": hers.item, "error": failure},
            {"type": "mcp_list_tools", "id": hers.item, "tools": listed},
            {"type": "tool_search_call", "arguments": own},
            {"type": "computer_call_output", "acknowledged_safety_checks": [{"id": "check_1"}]},
        ],
    )


def test_a_null_names_nothing(alice, openai_api):
    nulls = {"conversation": None, "previous_response_id": None, "prompt": None}
    assert create_intact(alice, openai_api, input=[ASK | {"id": None}], **nulls).output_text
