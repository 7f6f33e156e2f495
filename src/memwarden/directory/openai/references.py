"""Finds every id in a request that would make the provider fetch something.

The API gains fields often. So the whole request is searched, and an id of unknown meaning is
refused rather than passed.
"""

from collections.abc import Iterator
from typing import Any

from memwarden.directory.interface import Turn
from memwarden.directory.ownerless.directory import LedgerDirectory
from memwarden.policy.model import Action, Ref
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import is_id

MAX_REFERENCES = 10_000

_KINDS = {
    "previous_response_id": "response",
    "comparison_response_id": "response",
    "continuation_id": "response",
    "approval_request_id": "item",
    "file_id": "file",
    "file_ids": "file",
    "vector_store_ids": "vector_store",
    "container": "container",
    "container_id": "container",
    "skill_id": "skill",
    "tunnel_id": "tunnel",
}
# These mean something only within the request, or name one of the provider's public services.
_LOCAL = {"call_id", "caller_id", "video_id", "connector_id"}
# These hold the client's own keys, such as a JSON schema's, which the provider never resolves.
_OPAQUE = {
    "metadata", "parameters", "schema", "input_schema", "output_schema",
    "headers", "env", "attributes", "arguments", "filters",
}  # fmt: skip
# An item of these types says all that it has to say without its id.
_WHOLE = {
    "message",
    "function_call",
    "function_call_output",
    "custom_tool_call",
    "custom_tool_call_output",
}


async def check_references(directory: LedgerDirectory, turn: Turn) -> Parsed:
    body = turn.body
    items = [
        item for key in ("input", "items") if type(body.get(key)) is list for item in body[key]
    ]
    named = [(item, _ref("item", item["id"])) for item in items if _has_id(item)]
    others = list(dict.fromkeys(_references(body)))
    if _has_id(body.get("prompt")):
        others.append(_ref("prompt", body["prompt"]["id"]))
    if len(named) + len(others) > MAX_REFERENCES:
        raise Refusal(Reason.TOO_MANY_IDS, f"a request may name at most {MAX_REFERENCES} ids")

    await directory.prefetch("item", [str(ref.id) for _, ref in named])
    for item, ref in named:
        if not _stands_alone(item):
            await turn.require(Action.COPY, ref)
        elif not (await turn.decide(Action.COPY, await directory.find(ref))).allowed:
            del item["id"]  # clients make these up, or bring them from another provider
    for ref in others:
        # Code that runs in a container changes it.
        await turn.require(Action.WRITE if ref.kind == "container" else Action.COPY, ref)
    return await turn.send()


def _references(node: Any, *, has_own_keys: bool = False) -> Iterator[Ref]:
    if type(node) is list:
        for each in node:
            yield from _references(each)
    for key, value in node.items() if type(node) is dict else ():
        name = "" if has_own_keys else key.casefold()
        if value is None or name in _OPAQUE or name in _LOCAL:
            continue
        if name in _KINDS and type(value) is not dict:
            yield from (
                _ref(_KINDS[name], id) for id in (value if type(value) is list else [value])
            )
        elif name.endswith(("_id", "_ids")) or (name == "id" and key != name):
            raise Refusal(
                Reason.UNKNOWN_FIELD, "the request has an id that the gateway cannot check"
            )
        else:
            yield from _references(value, has_own_keys=name == "variables")


def _has_id(node: Any) -> bool:
    return type(node) is dict and node.get("id") is not None


def _stands_alone(item: dict[str, Any]) -> bool:
    kind = item.get("type") or ("message" if "role" in item else None)
    return type(kind) is str and kind in _WHOLE


def _ref(kind: str, id: Any) -> Ref:
    if not is_id(id):
        raise Refusal(Reason.BAD_FIELD, f"the id of a {kind} must be 1 to 512 printable characters")
    return Ref(kind, id)
