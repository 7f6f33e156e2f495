"""Clients hand a graph their keys in its settings. To share a thread is not to share those."""

from typing import Any

from msgspec.structs import replace

from memwarden.directory.interface import HookCall
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.policy.model import Actor, Ref, Resource
from memwarden.profiles.reply import Parsed
from memwarden.wire.fields import dig

_IN_FLIGHT = " has in-flight runs"


async def read_runs(_: GraphDirectory, call: HookCall) -> Parsed:
    reply = await call.send()
    if not reply.succeeded or _is_own(call.resources[0], call.actor):
        return reply
    for run in _rows(reply):
        _blank(run.get("kwargs"), config={}, context={}, webhook=None)
    return replace(reply, edited=True)


async def read_thread(directory: GraphDirectory, call: HookCall) -> Parsed:
    return await without_others_settings(directory, call, await call.send())


async def without_others_settings(
    directory: GraphDirectory, call: HookCall, reply: Parsed
) -> Parsed:
    """A thread's `config` holds the settings of each assistant that has run on it."""
    threads = _rows(reply) if reply.succeeded else []
    await directory.prefetch("thread", [str(each.get("thread_id")) for each in threads])
    paths = dig(call.message, ("body", "extract"))
    from_config = [
        alias
        for alias, path in (paths.items() if type(paths) is dict else ())
        if str(path).startswith("config")
    ]
    for thread in threads:
        resource = await directory.find(Ref("thread", str(thread.get("thread_id"))))
        if not _is_own(resource, call.actor):
            _blank(thread, config={})
            _blank(thread.get("extracted"), **dict.fromkeys(from_config))
            reply = replace(reply, edited=True)
    return reply


def without_runs_in_flight(reply: Parsed) -> Parsed:
    """The server's conflict quotes them whole."""
    detail = dig(reply.message, ("body", "detail"))
    if type(detail) is not str or _IN_FLIGHT not in detail:
        return reply
    reply.message["body"]["detail"] = detail.partition(_IN_FLIGHT)[0] + _IN_FLIGHT
    return replace(reply, edited=True)


def _is_own(thread: Resource | None, actor: Actor) -> bool:
    """What is shown in a channel is shown to all its members."""
    if thread is None or thread.channel or actor.channel:
        return False
    return thread.owner == actor.user


def _rows(reply: Parsed) -> list[dict[str, Any]]:
    body = reply.message.get("body")
    return [row for row in (body if type(body) is list else [body]) if type(row) is dict]


def _blank(holder: Any, /, **blanks: Any) -> None:
    if type(holder) is dict:
        holder.update({key: blank for key, blank in blanks.items() if key in holder})
