"""What the profile's tables cannot say."""

from collections.abc import AsyncIterator
from itertools import islice
from urllib.parse import quote

from memwarden.directory.interface import HookCall
from memwarden.directory.ledger.directory import LedgerDirectory
from memwarden.directory.openai.references import mentions
from memwarden.policy.model import Action, Actor, Ref, Resource
from memwarden.policy.rules import writes_from_outside
from memwarden.profiles.paging import MAX_PAGES
from memwarden.profiles.reply import Parsed, announced_ids
from memwarden.profiles.route import Route
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.http import is_id

MAX_REFERENCES = 10_000


async def check_references(directory: LedgerDirectory, call: HookCall) -> Parsed:
    found = list(islice(mentions(call.body), MAX_REFERENCES + 1))
    if len(found) > MAX_REFERENCES:
        raise Refusal(Reason.TOO_MANY_IDS, f"a request may name at most {MAX_REFERENCES} ids")
    refs = {each.ref for each in found}
    for kind in {ref.kind for ref in refs}:
        await directory.prefetch(kind, [str(ref.id) for ref in refs if ref.kind == kind])

    for ref, remove in found:
        # Code that runs in a container changes it.
        action = Action.WRITE if ref.kind == "container" else Action.COPY
        resource = await directory.find(ref)
        is_allowed = (await call.decide(action, resource)).allowed
        is_outside = is_allowed and resource and writes_from_outside(call.actor, action, resource)
        if remove and (is_outside or not is_allowed):
            remove()
        elif is_outside:
            raise Refusal(Reason.WRONG_CHANNEL)
        # What is required is audited and judged again, which a long history need not be.
        elif not (is_allowed and ref.kind == "item" and _has_without_share(resource, call.actor)):
            await call.require(action, ref)

    previous = call.body.get("previous_response_id")
    if is_id(previous) and not call.route.action.changes_nothing:
        continued = await directory.find(Ref("response", previous))
        if continued and not _has_without_share(continued, call.actor):
            await _claim_history(directory, call.route, continued)
    return await call.send()


async def require_item_inside(directory: LedgerDirectory, call: HookCall) -> Parsed:
    """The provider is not relied on to look for the item only inside the conversation."""
    id = call.message["path"]["item_id"]
    # To delete it takes more: whoever continues a shared response is given its earlier items.
    item, is_read = await directory.find(Ref("item", id)), call.route.action.changes_nothing
    is_harmless = is_read and (await call.decide(Action.READ, item)).allowed
    if not (is_harmless or await _is_listed(directory, call.resources[0], id)):
        raise Refusal(Reason.NOT_FOUND)
    # A reader can put another's item, by its id, into a conversation of their own.
    if item and not (is_read or _has_without_share(item, call.actor)):
        await call.require(Action.DELETE, Ref("item", id))
    return await call.send()


def _has_without_share(resource: Resource | None, actor: Actor) -> bool:
    """Whether the actor has it without any share."""
    if resource is None or resource.channel != actor.channel:
        return False
    return actor.channel is not None or resource.owner == actor.user


async def _claim_history(directory: LedgerDirectory, route: Route, response: Resource) -> None:
    """Its items are listed with whatever continues it, and must not go to whoever lists that.

    Its owner may not have seen even its output, if it ran in the background or was adopted.
    """
    stored = await directory.kernel.get(response.kind, response.id)
    await directory.record(announced_ids(route, {"body": stored or {}}), response)
    async for ids in _item_ids(directory, response, "input_items"):
        await directory.record([Ref("item", id) for id in ids], response)


async def _is_listed(directory: LedgerDirectory, conversation: Resource, id: str) -> bool:
    async for ids in _item_ids(directory, conversation, "items"):
        if id in ids:
            return True
    return False


async def _item_ids(
    directory: LedgerDirectory, whole: Resource, tail: str
) -> AsyncIterator[list[str]]:
    items, after = f"{directory.kernel.path_of(whole.kind, whole.id)}/{tail}", ""
    for _ in range(MAX_PAGES):
        page = await directory.kernel.get_at(f"{items}?limit=100{after}")
        if page and type(listed := page.get("data")) is list:
            yield [id for each in listed if is_id(id := dig(each, ("id",)))]
        match page:
            case {"has_more": True, "last_id": str(last)}:
                after = f"&after={quote(last, safe='')}"
            case _:
                return
    raise Refusal(Reason.LIST_TOO_LONG)
