"""Writes keep the index, and tell XMemo not to index what may not be recalled.

A record is noted before XMemo hears of it, and released only after XMemo has agreed. So whatever
fails in between, the stricter of the two states holds.
"""

from collections.abc import Mapping
from typing import Any

from memwarden.directory.interface import HookCall
from memwarden.directory.xmemo.index import Index
from memwarden.directory.xmemo.records import forms_of, ids_of, name_of_content, name_of_id, text_of
from memwarden.profiles.reply import Parsed
from memwarden.redaction.envelope import OPT_IN, SWITCHES, fields_of, read_envelope
from memwarden.refusal import Reason, Refusal
from memwarden.state.envelopes import StoredEnvelope

Fields = dict[str, str]

_BOOLEANS = {"true": True, "false": False}


async def remember(index: Index, call: HookCall) -> Parsed:
    fields = _said_in(call.body)
    if not _is_restricted(fields):
        return await call.send()
    if (content := name_of_content(call.body.get("content"))) is None:
        raise Refusal(Reason.BAD_FIELD, "body.content must be a string")
    if index.withholds(fields):
        _switch_off(call.body, fields)
    before = (await index.noted([content])).get(content, [])
    noted = StoredEnvelope(fields, for_tenant=_is_a_teams(call.body))
    reply = await _send_noted(index, call, content, before, [noted])
    if reply.succeeded and (ids := ids_of(reply.message.get("body"))):
        # XMemo may answer with an older record that it takes for the same, which stays withheld.
        older = () if index.withholds(fields) else await index.withheld_among(ids)
        await index.note({id: [noted] for id in ids if id not in older} | {content: before})
    return reply


async def update(index: Index, call: HookCall) -> Parsed:
    """A field of the envelope holds until an update names it, or replaces the whole envelope."""
    id, body = _name(call.message["path"]["id"]), call.body
    async with index.site.ledger.exclusively(id, 2 * index.site.upstream.config.timeout):
        before = (await index.noted([id])).get(id, [])
        earlier, said = before[-1].fields if before else {}, _said_in(body)
        fields = said if said and body.get("merge_metadata") is False else earlier | said
        if not (before or _is_restricted(fields)):
            return await call.send()
        ahead = before
        if index.withholds(fields):
            _switch_off(body, fields)
            # Only for the caller, until XMemo has said that the record is theirs to change.
            ahead = [*(each for each in before if each.for_tenant), StoredEnvelope(fields)]
        elif index.withholds(earlier):
            _state(body, dict.fromkeys(SWITCHES, "true") | fields)
        reply = await _send_noted(index, call, id, before, ahead)
        if reply.succeeded:
            record = reply.message.get("body")
            is_shared = any(each.for_tenant for each in before) or _is_a_teams(body, record)
            after = [StoredEnvelope(fields, is_shared)] if _is_restricted(fields) else []
            changes = dict.fromkeys([id, *ids_of(record)], after)
            if not index.withholds(fields) and (content := name_of_content(text_of(record))):
                changes[content] = []
            await index.note(changes)
        return reply


async def require_ordinary(index: Index, call: HookCall) -> Parsed:
    """For a write that cannot carry the switches, or whose reply need not name the record."""
    id = call.body.get("memory_id")
    if _is_restricted(_said_in(call.body)) or (id is not None and await index.noted([_name(id)])):
        raise Refusal(
            Reason.WOULD_BE_INDEXED,
            "a vault's or a withheld record is written only by POST /v1/remember and "
            "PATCH /v1/memories/{id}",
        )
    return await call.send()


async def _send_noted(
    index: Index,
    call: HookCall,
    name: str,
    before: list[StoredEnvelope],
    ahead: list[StoredEnvelope],
) -> Parsed:
    """The note is taken back only if XMemo has certainly stored nothing."""
    await index.note({name: ahead})
    try:
        reply = await call.send()
    except Refusal as refusal:
        if refusal.was_never_sent or refusal.reason is Reason.UPSTREAM_REJECTED_GATEWAY:
            await index.note({name: before})
        raise
    if 400 <= reply.code < 500:
        await index.note({name: before})
    return reply


def _name(id: Any) -> str:
    if (name := name_of_id(id.strip() if type(id) is str else id)) is None:
        raise Refusal(Reason.BAD_FIELD, "a memory's id must be 1 to 512 printable characters")
    return name


def _said_in(body: dict[str, Any]) -> Fields:
    return fields_of([body, body.get("metadata")])


def _is_restricted(fields: Fields) -> bool:
    """Also if it may be recalled today: its tenant can opt out again."""
    return not read_envelope([fields]).may_be_recalled(tenant_opts_in=False)


def _is_a_teams(*records: Any) -> bool:
    return any(form.get("team_id") for record in records for form in forms_of(record))


def _switch_off(body: dict[str, Any], fields: Fields) -> None:
    """XMemo would act on a record's own opt-in, whatever its tenant has chosen."""
    off = [*SWITCHES, OPT_IN] if OPT_IN in fields else SWITCHES
    _state(body, fields | dict.fromkeys(off, "false"))


def _state(body: dict[str, Any], fields: Mapping[str, str]) -> None:
    """In the metadata, and at the top level if the client has its envelope there."""
    if body.get("metadata") is None:
        body["metadata"] = {}
    if type(metadata := body["metadata"]) is not dict:
        raise Refusal(Reason.BAD_FIELD, "body.metadata must be an object")
    for place in (metadata, body) if fields_of([body]) else (metadata,):
        said = fields_of([place])
        for name, value in fields.items():
            if said.get(name) != value:
                place[name] = _BOOLEANS.get(value, value)
