"""A tool as the caller is shown it: with only the arguments that are theirs to choose."""

from collections.abc import Collection, Sequence
from typing import Any

from memwarden.profiles.route import Endpoint, Route, selectors
from memwarden.wire.jsonrpc import Json


def cases_at(tool: Endpoint, variables: Collection[str]) -> list[Route]:
    """Those for an endpoint with these variables. One that left a variable unjudged would be
    decided for one thing and run on another."""
    return [route for route in tool.cases if route.variables == set(variables)]


def as_shown(tool: Json, cases: Sequence[Route]) -> Json:
    shown, schema = dict(tool), tool.get("inputSchema")
    if type(schema) is dict and type(properties := schema.get("properties")) is dict:
        kept = [key for key in properties if any(_is_the_clients(route, key) for route in cases)]
        shown["inputSchema"] = schema | {"properties": {key: properties[key] for key in kept}}
        if type(required := schema.get("required")) is list:
            shown["inputSchema"]["required"] = [key for key in required if key in kept]
    # Clients check a result against this, and a filter drops what the profile does not name.
    output: Any = tool.get("outputSchema")
    if type(output) is dict and not all(route.passes_whole for route in cases):
        shown["outputSchema"] = _without_required(output)
    return shown


def _is_the_clients(route: Route, key: str) -> bool:
    rule, steps, body = route.rule, ("body", key), route.request_shape.children.get("body")
    places = [places for selector in selectors(rule) for places in selector.places]
    if any(field.steps[:2] == steps for each in places for field in each.fields):
        return True
    if any(field.steps == steps for field in (*rule.pin, *rule.yourself, *rule.forbid)):
        return False
    return body is not None and (body.whole or key in body.children)


def _without_required(schema: Any) -> Any:
    if type(schema) is list:
        return list(map(_without_required, schema))
    if type(schema) is not dict:
        return schema
    return {
        key: _without_required(value)
        for key, value in schema.items()
        if not (key == "required" and type(value) is list)
    }
