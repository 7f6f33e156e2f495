"""The profile against the surface of the official package, whose version is pinned."""

import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from types import UnionType
from typing import get_args, get_origin

import openai
import pytest
from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

from memwarden.directory.openai.references import mentions
from memwarden.profiles.load import SHIPPED, load_profile
from memwarden.profiles.route import accepted

TABLE = load_profile(SHIPPED / "openai.toml").table
PARAMETERS = {
    "POST responses": "responses.response_create_params",
    "POST responses/compact": "responses.response_compact_params",
    "POST responses/input_tokens": "responses.input_token_count_params",
    "GET responses/x": "responses.response_retrieve_params",
    "GET responses/x/input_items": "responses.input_item_list_params",
    "POST conversations": "conversations.conversation_create_params",
    "POST conversations/x": "conversations.conversation_update_params",
    "POST conversations/x/items": "conversations.item_create_params",
    "GET conversations/x/items": "conversations.item_list_params",
    "GET conversations/x/items/x": "conversations.item_retrieve_params",
    "POST vector_stores": "vector_store_create_params",
    "POST vector_stores/x": "vector_store_update_params",
    "POST vector_stores/x/search": "vector_store_search_params",
    "POST vector_stores/x/files": "vector_stores.file_create_params",
    "GET vector_stores/x/files": "vector_stores.file_list_params",
    "POST vector_stores/x/files/x": "vector_stores.file_update_params",
}
# The provider fetches nothing by these. Each is a key, after the one that holds it.
LOCAL = re.compile(
    r"\.(call_id|caller_id|video_id|connector_id)$"
    r"|(pending|acknowledged)_safety_checks\.id$|background_options\.continuation_id$"
)
ID = re.compile(r"(^|_)ids?$|^(container|conversation)$")


def endpoint_of(route):
    method, path = route.split()
    found = TABLE.find(method, ("v1", *path.split("/")))
    return found and found[0]


def fields_of(route):
    module = import_module(f"openai.types.{PARAMETERS[route]}")
    own = [each for each in vars(module).values() if is_typeddict(each)]
    top = [each for each in own if each.__module__ == module.__name__ and "Params" in each.__name__]
    return {name: hint for each in top for name, hint in get_type_hints(each).items()}


def samples(hint, outer=()):
    """For each plain value that the type can hold: the keys to it, and a value with only that."""
    if isinstance(hint, TypeAliasType):
        yield from samples(hint.__value__, outer)
    elif is_typeddict(hint):
        hints = {} if hint in outer else get_type_hints(hint)
        tags = [tag for tag in get_args(hints.get("type")) if isinstance(tag, str)]
        for name, inner in hints.items():
            for keys, value in samples(inner, (*outer, hint)):
                yield (name, *keys), ({"type": tags[0]} if tags else {}) | {name: value}
    elif hint in (str, object):
        yield (), "the-id" if hint is str else {"its_own_id": "x"}
    elif not isinstance(origin := get_origin(hint), type) or origin is UnionType:
        for each in get_args(hint):
            yield from samples(each, outer)
    elif not issubclass(origin, Mapping):
        yield from ((keys, [value]) for keys, value in samples(get_args(hint)[0], outer))
    else:
        yield (), {"its_own_id": "x"}
        for keys, value in samples(get_args(hint)[1], outer):
            yield ("any", *keys), {"any": value}


def test_every_route_is_open_or_closed_with_a_reason():
    resources = Path(openai.__file__).parent / "resources"
    files = [resources / "files.py"]
    for folder in ("responses", "conversations", "vector_stores"):
        files += (resources / folder).glob("*.py")
    call = re.compile(r'self\._(get|post|delete)\w*\(\s*(?:path_template\(\s*)?"/([^"]+)"')
    routes = {
        f"{method.upper()} {re.sub('{.+?}', 'x', path)}"
        for file in files
        for method, path in call.findall(file.read_text(encoding="utf-8"))
    }
    routes.remove("GET vector_stores/x/search")  # it is paged as a GET is, but sent as a POST
    routes.add("POST vector_stores/x/search")
    assert [route for route in routes if not endpoint_of(route)] == []
    opened = {route for route in routes if endpoint_of(route).cases}
    assert len(opened) == len(TABLE.open)
    assert {route for route in routes if route.split()[1].startswith(("resp", "conv"))} <= opened
    with_bodies = {route for route in opened if route.startswith("POST")}
    assert with_bodies - {*PARAMETERS} == {"POST responses/x/cancel"}


@pytest.mark.parametrize("route", PARAMETERS)
def test_every_top_level_field_is_decided(route):
    rules = [case.rule for case in endpoint_of(route).cases]
    named = [field for rule in rules for field in (*accepted(rule), *rule.forbid)]
    named += [places.first for rule in rules if rule.resource for places in rule.resource.places]
    assert fields_of(route)
    assert set(fields_of(route)) - {field.steps[1] for field in named} == set()


@pytest.mark.parametrize("route", [route for route in PARAMETERS if route.startswith("POST")])
def test_every_id_is_checked_or_local_and_nothing_else_is_refused(route):
    cases, unchecked = endpoint_of(route).cases, set()
    judged = {case.rule.resource.id.first.text for case in cases if case.rule.resource}
    variables = endpoint_of(route).pattern.variables.values()
    has_hook = all(case.rule.hook == "check_references" for case in cases)
    for name, hint in fields_of(route).items():
        for keys, value in () if name in variables else samples(hint):
            place = ".".join(("body", name, *keys))
            if place.startswith("body.tool_choice.tools"):  # untyped, and searched as tools are
                continue
            found = [each.ref.id for each in mentions({name: value})] if has_hook else []
            is_id = ID.search(place.rpartition(".")[2]) and not LOCAL.search(place)
            assert is_id or not found, place
            if is_id and found != ["the-id"] and place not in judged:
                unchecked.add(place)
    assert unchecked == set()


def test_the_search_of_the_types_goes_deep():
    places = {keys for keys, _ in samples(fields_of("POST responses")["input"])}
    assert ("tools", "add", "definition", "container", "file_ids") in places
