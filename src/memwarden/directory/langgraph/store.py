"""The store. Each scope's items lie under a prefix, which clients neither send nor see."""

from typing import Any

from msgspec.structs import replace

from memwarden.config.settings import Namespaces
from memwarden.directory.interface import HookCall, Site
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.profiles.items import Item
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.http import is_id


def prefix_of(site: Site, scope: str, id: str) -> list[str]:
    return (site.upstream.config.namespaces or Namespaces()).prefix(scope, id)


async def reach_item(directory: GraphDirectory, call: HookCall) -> Parsed:
    prefix = _prefix_for(directory, call)
    if call.route.pattern.method != "GET":
        call.body["namespace"] = prefix + _labels(call.body.get("namespace"), "namespace")
        return await call.send()

    query = call.message.setdefault("query", {})
    if type(dotted := query.get("namespace", "")) is not str:
        raise Refusal(Reason.BAD_FIELD, "query.namespace is repeated")
    query["namespace"] = ".".join(
        prefix + _labels(dotted.split(".") if dotted else [], "namespace")
    )
    reply = await call.send()
    if reply.succeeded and (item := reply.message.get("body")) is not None:
        reply.message["body"] = item = next(iter(_unprefixed(call, [item], prefix)), None)
        if item and is_id(key := item.get("key")):
            call.tally.returned.append(
                Item(key, call.resources[0].owner, call.resources[0].visibility)
            )
    return replace(reply, edited=True)


async def search_items(directory: GraphDirectory, call: HookCall) -> Parsed:
    prefix, key = _prefix_for(directory, call), "namespace_prefix"
    call.body[key] = prefix + _labels(call.body.get(key), key)
    reply = await call.send()
    if reply.succeeded:
        items = _list_at(reply, "items")
        items[:] = _unprefixed(call, items, prefix)
    return replace(reply, edited=True)


async def list_namespaces(directory: GraphDirectory, call: HookCall) -> Parsed:
    prefix, body = _prefix_for(directory, call), call.body
    body["prefix"] = prefix + _labels(body.get("prefix"), "prefix")
    _labels(body.get("suffix"), "suffix")
    if (depth := body.get("max_depth")) is not None:
        if type(depth) is not int or depth < 0:
            raise Refusal(Reason.BAD_FIELD, "max_depth must be a whole number")
        body["max_depth"] = depth + len(prefix)
    reply = await call.send()
    if reply.succeeded:
        found = _list_at(reply, "namespaces")
        found[:] = [each[len(prefix) :] for each in found if is_under(each, prefix)]
    return replace(reply, edited=True)


def _prefix_for(directory: GraphDirectory, call: HookCall) -> list[str]:
    """The prefix of the scope that was judged. The server has no use for the header."""
    (store,) = call.resources
    call.message.pop("header", None)
    scope = "channel" if store.channel else store.home.value
    return prefix_of(directory.site, scope, store.id)


def _labels(labels: Any, name: str) -> list[str]:
    if labels is None:
        return []
    if type(labels) is not list or not all(
        type(each) is str and each and "." not in each for each in labels
    ):
        raise Refusal(
            Reason.BAD_FIELD, f"{name} must be a list of labels, none empty or with a dot"
        )
    return labels


def _list_at(reply: Parsed, key: str) -> list[Any]:
    if type(found := dig(reply.message, ("body", key))) is not list:
        raise Refusal(Reason.BAD_REPLY, f"the kernel's reply has no list of {key}")
    return found


def is_under(namespace: Any, prefix: list[str]) -> bool:
    return type(namespace) is list and namespace[: len(prefix)] == prefix


def _unprefixed(call: HookCall, items: list[Any], prefix: list[str]) -> list[Any]:
    """Without any from outside the prefix, which a store that matches loosely would add."""
    kept = []
    for item in items:
        if not is_under(dig(item, ("namespace",)), prefix):
            call.tally.stripped.append(Item(None))
            continue
        item["namespace"] = item["namespace"][len(prefix) :]
        kept.append(item)
    return kept
