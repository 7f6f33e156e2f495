"""Finds every id in a request that would make the provider fetch something.

The API gains fields often. So the whole request is searched, and an id of unknown meaning is
refused rather than passed.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

from memwarden.policy.model import Ref
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id
from memwarden.wire.jsonrpc import Json

_KINDS = {
    "previous_response_id": "response",
    "comparison_response_id": "response",
    "approval_request_id": "item",
    "file_id": "file",
    "file_ids": "file",
    "vector_store_ids": "vector_store",
    "container": "container",
    "container_id": "container",
    "skill_id": "skill",
    "tunnel_id": "tunnel",
}
# The client makes these up, or they name one of the provider's public services.
_LOCAL = {"call_id", "caller_id", "video_id", "continuation_id", "connector_id"}
# The plain `id` of these needs no check here: the route judges the first, and the rest are local.
_WITH_IDS = {"conversation", "pending_safety_checks", "acknowledged_safety_checks"}
# These hold the client's own keys, such as a JSON schema's, which the provider never resolves.
_OPAQUE = {
    "metadata", "parameters", "schema", "output_schema", "headers", "env", "attributes",
    "arguments", "filters", "parsed", "parsed_arguments",
}  # fmt: skip
# So do these, in an object of that type: an MCP server wrote them.
_OPAQUE_IN = {"mcp_list_tools": "tools", "mcp_tool_execution_error": "content"}
# An item of these types says all that it has to say without its id.
_WHOLE = {
    "message", "function_call", "function_call_output", "custom_tool_call",
    "custom_tool_call_output", "computer_call_output", "shell_call", "shell_call_output",
    "apply_patch_call", "apply_patch_call_output", "tool_search_call", "tool_search_output",
    "mcp_approval_response", "additional_tools", "configuration_update", "compaction_trigger",
    "video_metadata_call_output", "video_read_call_output",
}  # fmt: skip
# And so does one of these, if it carries its own encrypted content.
_SEALED = {"reasoning", "compaction"}


class Mention(NamedTuple):
    ref: Ref
    # Takes the id out of the request, where the request means the same without it.
    remove: Callable[[], object] | None = None


def mentions(body: Json) -> Iterator[Mention]:
    for key, value in body.items():
        if key in ("input", "items") and type(value) is list:
            for item in value:
                yield from _in_named("item", item)
        elif key == "prompt":
            yield from _in_named("prompt", value)
        else:
            yield from _within({key: value})


def _in_named(kind: str, node: Any) -> Iterator[Mention]:
    if type(node) is dict and node.get("id") is not None:
        # Clients make up the ids of items, or bring them from another provider.
        is_needless = kind == "item" and _stands_alone(node)
        yield Mention(_ref(kind, node["id"]), partial(node.pop, "id") if is_needless else None)
    yield from _within(node, has_id=True)


def _within(node: Any, *, has_id: bool = False) -> Iterator[Mention]:
    if type(node) is list:
        for each in node:
            yield from _within(each)
    for key, value in node.items() if type(node) is dict else ():
        name = key.casefold()
        is_opaque = name in _OPAQUE or key == _OPAQUE_IN.get(_type_of(node))
        if value is None or is_opaque or name in _LOCAL or (has_id and key == "id"):
            continue
        values = value if type(value) is list else [value]
        if name in _KINDS and (name, type(value)) != ("container", dict):
            yield from (Mention(_ref(_KINDS[name], id)) for id in values)
        elif name == "id" or name.endswith(("_id", "_ids")):
            detail = "the request has an id that the gateway cannot check"
            raise Refusal(Reason.UNKNOWN_FIELD, detail)
        elif name == "variables" and type(value) is dict:
            yield from _within(list(value.values()))
        elif (_type_of(node), key, type(value)) == ("output_text", "annotations", list):
            yield from _in_annotations(node)
        elif (_type_of(node), key, type(value)) == ("file_search_call", "results", list):
            yield from _in_results(value)
        else:
            for each in values:
                yield from _within(each, has_id=name in _WITH_IDS)


def _in_annotations(text: Json) -> Iterator[Mention]:
    """A reply may cite a file that its reader does not own, and must still be fit to send back."""

    @cache
    def remove_all() -> None:
        text["annotations"] = [each for each in text["annotations"] if not any(_within(each))]

    return (Mention(each.ref, remove_all) for each in _within(text["annotations"]))


def _in_results(results: list[Any]) -> Iterator[Mention]:
    """Likewise, but a result's text stays, for the model to go on with."""
    for result in results:
        if type(result) is dict and result.get("file_id") is not None:
            yield Mention(_ref("file", result["file_id"]), partial(result.pop, "file_id"))
            yield from _within(result | {"file_id": None})
        else:
            yield from _within(result)


def _type_of(node: Json) -> str:
    kind = node.get("type") or ("message" if "role" in node else "")
    return kind if type(kind) is str else ""


def _stands_alone(item: Json) -> bool:
    kind = _type_of(item)
    return kind in _WHOLE or (kind in _SEALED and bool(item.get("encrypted_content")))


def _ref(kind: str, id: Any) -> Ref:
    if not is_id(id):
        raise Refusal(Reason.BAD_FIELD, f"each {kind} id must be 1 to 512 printable characters")
    return Ref(kind, id)
