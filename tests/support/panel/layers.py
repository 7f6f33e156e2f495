"""The content of a block, read and written under its owner's user id."""

import re
import secrets
from datetime import UTC, datetime, timedelta

from memwarden.sample_kernel.store import timestamp

from .visit import check, memory_id, present


async def read_layer(visit):
    block_id, layer = visit.required("block_id"), _layer(visit, "L0", "L1", "L2", "L3")
    limit, offset = visit.number("limit", 0), max(visit.number("offset", 0), 0)
    window = {"limit": limit if 0 < limit <= 200 else 50, "offset": offset}
    reply = {"layer": layer, "items": [], "total": 0} | window
    # Fault: here and in search, an id of another form is answered before the key is verified.
    if not _ids_in(block_id):
        return reply
    scope = await _readable(visit, block_id)
    if layer in ("L0", "L1"):
        return reply | await _records(visit, layer, scope | window)
    return reply | await (_scenarios if layer == "L2" else _persona)(visit, scope)


async def search(visit):
    block_id, query = visit.required("block_id"), visit.required("query")
    if not _ids_in(block_id):
        return {"items": [], "total": 0}
    limit = min(100, max(1, int(visit.number("limit", 30))))
    asked = await _readable(visit, block_id) | {"query": query, "limit": limit}
    if visit.text("layer").upper() == "L0":
        hits = (await visit.ask("conversation/search", **asked))["messages"]
        items = [_message(hit, hit["role"]) | {"score": hit["score"]} for hit in hits]
    else:
        hits = await visit.items("atomic/search", **asked, type=visit.text("type"))
        items = [_fact(hit) | {"score": hit["score"]} for hit in hits]
    return {"items": items, "total": len(items)}


async def update_layer(visit):
    block_id, layer = visit.required("block_id"), _layer(visit, "L1", "L2", "L3")
    content, item_id = visit.body.get("content"), visit.text("id")
    check(isinstance(content, str), "MISSING_CONTENT")
    check(item_id or layer == "L3", "MISSING_ITEM_ID")
    change = await _owned(visit, block_id) | {"content": content}
    if layer == "L1":
        # Fault: nothing checks that the fact is in this block.
        return await visit.relay("atomic/update", id=item_id, **change)
    if layer == "L2":
        summary = present(summary=visit.body.get("summary"))
        return await visit.relay("scenario/write", path=item_id, **summary, **change)
    return await visit.relay("core/write", **change)


async def delete_from_layer(visit):
    block_id, layer = visit.required("block_id"), _layer(visit, "L0", "L1")
    scope = await _owned(visit, block_id)
    limits = {"message_ids": 5000, "session_ids": 100} if layer == "L0" else {"ids": 5000}
    chosen = {name: ids for name in limits if (ids := visit.ids(name))}
    check(all(len(ids) <= limits[name] for name, ids in chosen.items()), "TOO_MANY_IDS")
    check(chosen, "MISSING_IDS")
    route = "conversation/delete" if layer == "L0" else "atomic/delete"
    return await visit.relay(route, **scope, **chosen)


async def clear(visit):
    ids = visit.ids("memory_ids")
    check(ids, "MISSING_MEMORY_IDS")
    check(len(ids) <= 100, "TOO_MANY_MEMORY_IDS")
    me = await visit.caller()
    for block_id in ids:
        check((await visit.block(block_id))["owner_user_id"] == me, "NOT_ASSET_OWNER", 403)
    return await visit.relay("chat-memory/clear", memory_ids=ids)


async def import_messages(visit):
    ids = {name: visit.required(name) for name in ("team_id", "agent_id")}
    given = visit.array("messages")
    check(given, "MISSING_MESSAGES")
    check(len(given) <= 100, "TOO_MANY_MESSAGES")
    messages = [
        {"role": each["role"], "content": each["content"]}
        for each in given
        if isinstance(each, dict) and each.get("role") and each.get("content")
    ]
    check(messages, "NO_VALID_MESSAGES")
    owner = (await visit.own_agent(**ids))["owner_user_id"]
    session = {"session_id": visit.text("session_id") or f"imported-{secrets.token_hex(4)}"}
    added = await visit.ask("conversation/add", user_id=owner, messages=messages, **ids, **session)
    count = len(added["accepted_ids"])
    return {"imported": True, "block_id": memory_id(**ids), "accepted_count": count} | session


def _layer(visit, *allowed):
    layer = visit.text("layer").upper()
    check(layer in allowed, "INVALID_LAYER")
    return layer


def _ids_in(block_id):
    """Fault: the id alone says whose content is meant, whoever registered it."""
    found = re.fullmatch(r"chat_memory-(?P<team_id>.*)-(?P<agent_id>agt.*)", block_id, re.DOTALL)
    return found and found.groupdict()


async def _owned(visit, block_id):
    check(_ids_in(block_id), "NOT_AGENT_MEMORY")
    me = await visit.caller()
    check((await visit.block(block_id))["owner_user_id"] == me, "NOT_ASSET_OWNER", 403)
    return _ids_in(block_id) | {"user_id": me}


async def _readable(visit, block_id):
    me, asset = await visit.caller(), await visit.block(block_id)
    check(await _may_read(visit, me, asset), "ASSET_NOT_ACCESSIBLE", 403)
    return _ids_in(block_id) | {"user_id": asset["owner_user_id"]}


async def _may_read(visit, me, asset):
    """Fault: status is ignored, and a binding outlasts both the sharing and the membership."""
    if asset["owner_user_id"] == me:
        return True
    if asset["visibility"] == "team" and await visit.is_member(asset["team_id"], me):
        return True
    for agent in await visit.agents_of(me, asset["team_id"]):
        bindings = await visit.items("meta/agent-fixed-asset/list", agent_id=agent["agent_id"])
        if any(binding["asset_id"] == asset["asset_id"] for binding in bindings):
            return True
    return False


async def _records(visit, layer, query):
    start, end = _moment(visit, "time_start"), _moment(visit, "time_end")
    if layer == "L0" and (before := _moment(visit, "before_ts", earlier_ms=1)):
        end, query = min(end or before, before), query | {"offset": 0}
    query |= present(time_start=start, time_end=end)
    if layer == "L0":
        page = await visit.ask("conversation/query", **query)
        items = [_message(m, f"{m['role']} @ {m['session_id']}") for m in page["messages"]]
    else:
        page = await visit.ask("atomic/query", **query)
        items = [_fact(fact) for fact in page["items"]]
    return {"items": items, "total": page["total"]}


async def _scenarios(visit, scope):
    if path := visit.text("path"):
        file = await visit.ask("scenario/read", path=path, **scope)
        content = file["content"] or ""
        item = _item(path, path, content, file["updated_at"], ["markdown"] if content else [])
        item.setdefault("created_at", None)
        return {"items": [item], "total": 1 if content else 0, "limit": 1, "offset": 0}
    files = (await visit.ask("scenario/ls", **scope))["entries"]
    items = [_item(file["path"], file["path"], "", file["updated_at"]) for file in files]
    return {"items": items, "total": len(items)}


async def _persona(visit, scope):
    core = await visit.ask("core/read", **scope)
    item = _item("core", "core memory", core["content"], core["updated_at"])
    return {"items": [item], "total": 1} if core["content"] else {}


def _moment(visit, name, earlier_ms=0):
    try:
        moment = datetime.fromisoformat(visit.text(name)).astimezone(UTC)
    except ValueError:
        return None
    return timestamp(moment - timedelta(milliseconds=earlier_ms))


def _message(message, title):
    role = message["role"]
    item = _item(message["id"], title, message["content"], message["timestamp"], [role])
    return item | {"role": role}


def _fact(fact):
    return _item(fact["id"], fact["type"], fact["content"], fact["created_at"])


def _item(item_id, title, body, created_at, tags=()):
    """Fault: an item does not say whose it is."""
    item = {"id": item_id, "title": title, "body": body, "tags": list(tags), "refs": []}
    return item | present(created_at=created_at)
