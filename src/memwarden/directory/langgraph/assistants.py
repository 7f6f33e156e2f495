"""Assistants: saved settings for a graph, whose deletion takes other things along."""

from memwarden.directory.interface import HookCall
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.paging import walk
from memwarden.directory.langgraph.pins import set_author, settings_of
from memwarden.policy.model import Action, Ref, Resource
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal
from memwarden.wire.jsonrpc import Json


async def write_assistant(_: GraphDirectory, call: HookCall) -> Parsed:
    settings_of(call.body)
    set_author(call.body, call.actor)
    return await call.send()


async def delete_assistant(directory: GraphDirectory, call: HookCall) -> Parsed:
    id = call.resources[0].id
    going = await _require_own(directory, call, "cron", {"assistant_id": id})
    query = call.message.setdefault("query", {})
    if str(query.pop("delete_threads", "")).lower() == "true":
        query["delete_threads"] = "true"
        going += await _require_own(directory, call, "thread", {"metadata": {"assistant_id": id}})
    reply = await call.send()
    if reply.succeeded and going:
        await directory.release(going)
    return reply


async def _require_own(
    directory: GraphDirectory, call: HookCall, kind: str, query: Json
) -> list[Resource]:
    own, key = [], f"{kind}_id"
    async for rows in walk(directory.kernel, kind, query | {"select": [key]}):
        await directory.prefetch(kind, [row[key] for row in rows])
        for row in rows:
            resource = await directory.find(Ref(kind, row[key]))
            if not (resource and (await call.decide(Action.DELETE, resource)).allowed):
                raise Refusal(Reason.ASSISTANT_IN_USE)
            own.append(resource)
    return own
