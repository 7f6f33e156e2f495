"""Crons: stored runs, which the server starts without passing through the gateway."""

from functools import partial
from time import time

from memwarden.directory.interface import HookCall, Site
from memwarden.directory.langgraph.directory import GraphDirectory
from memwarden.directory.langgraph.paging import walk
from memwarden.directory.langgraph.pins import (
    AUTHOR,
    MADE_FOR,
    NULLED_KEYS,
    identity,
    identity_of,
    object_at,
    set_author,
    settings_of,
)
from memwarden.directory.langgraph.unnamed_threads import claim_unnamed_threads
from memwarden.directory.ledger.directory import same_holder
from memwarden.directory.ledger.kernel import Kernel, Rejected
from memwarden.identity.kernel_ids import is_in_tenant, person_in_one_space
from memwarden.identity.roster import Roster
from memwarden.policy.model import Action, Facts, Ref
from memwarden.profiles.reply import Parsed
from memwarden.state.entries import Entries, Entry, State
from memwarden.wire.fields import dig
from memwarden.wire.jsonrpc import Json


async def create_cron(_: GraphDirectory, call: HookCall) -> Parsed:
    body, pinned = call.body, identity_of(call.actor)
    body.update(_pinned(body, pinned))
    set_author(body, call.actor)
    if not call.resources:
        body["metadata"] = object_at(body, "metadata") | {MADE_FOR: pinned["user_id"]}
    return await call.send()


async def update_cron(directory: GraphDirectory, call: HookCall) -> Parsed:
    """The server replaces `config` whole, so the pin must be in each new one."""
    body, stored = call.body, await directory.kernel.get("cron", call.resources[0].id) or {}
    if thread := stored.get("thread_id"):  # an adopted cron's thread may be somebody else's
        await call.require(Action.WRITE, Ref("thread", thread))
    assistant = Ref("assistant", str(stored.get("assistant_id")))
    if body.get("enabled") and await directory.is_held(assistant):
        await call.require(Action.USE, assistant)
    if "config" in body or "context" in body:
        if body.get("config") is None:
            body["config"] = object_at(object_at(stored, "payload"), "config") | {
                "configurable": {}
            }
        body.update(_pinned(body, identity_of(call.actor)))
    set_author(body, call.actor)
    return await call.send()


async def align_crons(site: Site, roster: Roster, held: list[Entry]) -> None:
    """Stops those whose owner has left, restarts them on return, and pins each to its owner."""
    kernel = Kernel(site)
    if not (crons := {entry.id: entry for entry in held}):
        return
    failure = None
    # In an order that the changes below leave alone, so that no row moves to a page already read.
    async for rows in walk(kernel, "cron", {"sort_by": "cron_id"}):
        for row in rows:
            if entry := crons.get(row["cron_id"]):
                try:
                    await _align(site, kernel, roster, entry, row)
                except Rejected as rejected:  # the others must stop all the same
                    failure = rejected
    if failure:
        raise failure


async def _may_run(site: Site, roster: Roster, cron: Entry, row: Json) -> bool:
    owner = await roster.owner(cron.owner) if cron.state == State.HELD else None
    if owner is None or cron.channel not in (None, *owner.channels):
        return False
    thread, assistant = await site.ledger.read(
        lambda entries: [
            entries.get(kind, str(row.get(f"{kind}_id"))) for kind in ("thread", "assistant")
        ]
    )
    if row.get("thread_id") is not None and not same_holder(thread, cron):
        return False
    # Each run is given the assistant's settings as they are by then.
    if assistant is None or assistant.state != State.HELD:
        return True
    return site.policy.decide(owner, Action.USE, assistant.as_resource(), Facts(time())).allowed


async def _align(site: Site, kernel: Kernel, roster: Roster, entry: Entry, row: Json) -> None:
    may_run = await _may_run(site, roster, entry, row)
    pinned, payload = identity(site.tenant, entry.owner, entry.channel), object_at(row, "payload")
    change: Json = {}
    former = dig(payload, ("config", "configurable", "user_id"))
    is_nulled = NULLED_KEYS.items() <= object_at(payload, "config").items()
    if former != pinned["user_id"] or not is_nulled:
        change = _pinned(payload, pinned)
        if row.get("thread_id") is None:
            change["metadata"] = {MADE_FOR: pinned["user_id"]}
    # The mark is set before the stop and cleared after the restart, so a crash loses neither.
    if not may_run and row.get("enabled") is not False:
        await site.ledger.write(partial(_mark, entry, True))
        change["enabled"] = False
    elif may_run and entry.paused:
        change["enabled"] = True
        if entry.channel:  # it may have been transferred while it was stopped
            change["metadata"] = change.get("metadata", {}) | {AUTHOR: entry.owner}
    if change:
        await kernel.ask("PATCH", f"/runs/crons/{entry.id}", change)
    if change.get("enabled"):
        await site.ledger.write(partial(_mark, entry, False))
    elif "enabled" in change:  # a leaver will not search again, and a transfer must find these
        await claim_unnamed_threads(site, entry.owner, entry.channel)
    is_a_person = type(former) is str and person_in_one_space(former) is not None
    if "config" in change and is_a_person and is_in_tenant(former, site.tenant):
        await claim_unnamed_threads(site, former, None)


def _pinned(cron: Json, pinned: dict[str, str]) -> Json:
    """The server adds to a cron's `configurable`, so a `context` beside it could fail each run."""
    context, configurable = settings_of(cron)
    config = object_at(cron, "config") | {"configurable": configurable | context | pinned}
    return {"config": config | NULLED_KEYS, "context": {}}


def _mark(entry: Entry, paused: bool, entries: Entries) -> None:
    entries.change(entry, paused=paused)
