"""Assistants: saved settings for a graph, whose deletion takes other things along."""

from memwarden.directory.interface import Turn
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.paging import walk
from memwarden.directory.langgraph.pins import Json, settings_of, sign
from memwarden.policy.model import Action, Ref, Resource
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal


async def write_assistant(_: GraphDirectory, turn: Turn) -> Parsed:
    settings_of(turn.body)
    sign(turn.body, turn.actor)
    return await turn.send()


async def delete_assistant(directory: GraphDirectory, turn: Turn) -> Parsed:
    id = turn.resources[0].id
    going = await _require_own(directory, turn, "cron", {"assistant_id": id})
    query = turn.message.setdefault("query", {})
    if str(query.pop("delete_threads", "")).lower() == "true":
        query["delete_threads"] = "true"
        going += await _require_own(directory, turn, "thread", {"metadata": {"assistant_id": id}})
    reply = await turn.send()
    if reply.succeeded and going:
        await directory.release(going)
    return reply


async def _require_own(
    directory: GraphDirectory, turn: Turn, kind: str, query: Json
) -> list[Resource]:
    own, key = [], f"{kind}_id"
    async for rows in walk(directory.kernel, kind, query | {"select": [key]}):
        await directory.prefetch(kind, [row[key] for row in rows])
        for row in rows:
            resource = await directory.find(Ref(kind, row[key]))
            if not (resource and (await turn.decide(Action.DELETE, resource)).allowed):
                raise Refusal(Reason.ASSISTANT_IN_USE)
            own.append(resource)
    return own
