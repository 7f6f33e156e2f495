"""Writes to threads, and the start of runs."""

import re
from typing import Any

from memwarden.directory.interface import HookCall
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.pins import (
    AUTHOR,
    MADE_FOR,
    identity_of,
    object_at,
    pin_run,
    set_author,
)
from memwarden.directory.langgraph.private_settings import without_runs_in_flight
from memwarden.directory.langgraph.unnamed_threads import claim_unnamed_threads
from memwarden.policy.model import Ref
from memwarden.profiles.reply import Parsed
from memwarden.profiles.request import canonical_uuid
from memwarden.refusal import Reason, Refusal
from memwarden.state.entries import State
from memwarden.wire.fields import dig


async def write_thread(_: GraphDirectory, call: HookCall) -> Parsed:
    set_author(call.body, call.actor)
    return await call.send()


async def update_state(_: GraphDirectory, call: HookCall) -> Parsed:
    """It runs the graph's edges, by default for whoever last ran the thread or its original."""
    actor = call.actor
    author = {AUTHOR: actor.user} if actor.channel else {}
    call.body["checkpoint"] = object_at(call.body, "checkpoint") | identity_of(actor) | author
    return without_runs_in_flight(await call.send())


async def start_run(_: GraphDirectory, call: HookCall) -> Parsed:
    pin_run(call.body, call.actor)
    return await call.send()


async def start_threadless_runs(directory: GraphDirectory, call: HookCall) -> Parsed:
    """The server makes a thread for each, and by default deletes it when the run ends."""
    body: Any = call.message.get("body")
    runs = body if type(body) is list else [body]
    for run in runs:
        if type(run) is not dict:
            raise Refusal(Reason.BAD_FIELD, "each run must be an object")
        pin_run(run, call.actor)
    # A batch's runs may come back in any order, so its threads are all treated alike.
    is_kept = any(run.get("on_completion") == "keep" for run in runs)
    will_be_unnamed = is_kept and call.route.rule.stream == "events"
    if will_be_unnamed:
        body["metadata"] = object_at(body, "metadata") | {
            MADE_FOR: identity_of(call.actor)["user_id"]
        }
    reply = await call.send()
    if reply.succeeded:
        refs = [Ref("thread", id) for id in _threads_made(reply) if id]
        await directory.record(refs, None, State.HELD if is_kept else State.GONE)
        if will_be_unnamed:
            await claim_unnamed_threads(directory.site, call.actor.user, call.actor.channel)
    return reply


def _threads_made(reply: Parsed) -> list[str | None]:
    if reply.rest is None:
        body = reply.message.get("body")
        runs = body if type(body) is list else [body]
        return [canonical_uuid(dig(run, ("thread_id",))) for run in runs]
    location = dict(reply.raw.headers).get("content-location", "")
    return list(map(canonical_uuid, re.findall(r"/threads/([^/]+)/runs/", location)))
