"""Where a tool differs from a route: how it is shown, and how its server reads and answers it."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from memwarden.profiles.route import Endpoint, Route, selectors
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import Message
from memwarden.wire.jsonrpc import Json

# Keywords that a result may no longer meet once it is filtered, and the type of their values.
_DEMANDS = {"required": list, "minItems": int, "minProperties": int}


def cases_at(tool: Endpoint, variables: Collection[str]) -> list[Route]:
    """Those for an endpoint with these variables. One that left a variable unjudged would be
    decided for one thing and run on another."""
    return [route for route in tool.cases if route.variables == set(variables)]


def require_literal_ids(route: Route, message: Message) -> None:
    """The official Python SDK parses an argument that reads as JSON. The id `["alice"]` would be
    judged as a name that nobody has, and run as a list with somebody's."""
    judged = [places.first for each in selectors(route.rule) for places in each.places]
    for field in (*judged, *route.rule.confine):
        if field.steps[0] == "body" and any(map(_reads_as_json, field.values(message))):
            cause = f"{field} may not be text that reads as a JSON list, object or null"
            raise Refusal(Reason.BAD_FIELD, cause)


def lists_items(route: Route) -> bool:
    """With `ownerless`, an object that wraps everybody's items would pass for one of them."""
    return any(str(each.items) == "body[]" and not each.ownerless for each in route.rule.filter)


def as_shown(tool: Json, cases: Sequence[Route]) -> Json:
    """With only the arguments that are the caller's to choose."""
    shown, schema = dict(tool), tool.get("inputSchema")
    if type(schema) is dict and type(properties := schema.get("properties")) is dict:
        kept = [key for key in properties if any(_is_the_clients(route, key) for route in cases)]
        shown["inputSchema"] = schema | {"properties": {key: properties[key] for key in kept}}
        if type(required := schema.get("required")) is list:
            shown["inputSchema"]["required"] = [key for key in required if key in kept]
    # Clients check a result against this, and a filter drops what the profile does not name.
    output: Any = tool.get("outputSchema")
    if type(output) is dict and not all(route.passes_whole for route in cases):
        shown["outputSchema"] = _loosened(output)
    return shown


def _is_the_clients(route: Route, key: str) -> bool:
    rule, steps, body = route.rule, ("body", key), route.request_shape.children.get("body")
    places = [places for selector in selectors(rule) for places in selector.places]
    if any(field.steps[:2] == steps for each in places for field in each.fields):
        return True
    if any(field.steps == steps for field in (*rule.pin, *rule.yourself, *rule.forbid)):
        return False
    return body is not None and (body.whole or key in body.children)


def _reads_as_json(value: Any) -> bool:
    with suppress(ValueError, RecursionError):
        return type(value) is str and not isinstance(json.loads(value), str | int | float)
    return False


def _loosened(schema: Any) -> Any:
    """Alternatives that differed only in what they required now all fit, so `oneOf` would fail."""
    if type(schema) is list:
        return list(map(_loosened, schema))
    if type(schema) is not dict:
        return schema
    return {
        "anyOf" if key == "oneOf" and type(value) is list else key: _loosened(value)
        for key, value in schema.items()
        if _DEMANDS.get(key) is not type(value)
    }
