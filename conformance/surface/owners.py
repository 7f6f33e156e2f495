"""Every open route gives its owner what the bare kernel or the bare Panel gives her.

Reads ask both about the same data. Writes go to twins, each in a tenant of its own, and must get
the same reply and leave the same change.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import unified_diff
from typing import Any

from conformance.clients import Access
from conformance.gateway import gateway_for, with_kernel_key
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface.call import Call, Kind
from conformance.surface.estate import Estate, Space, populate
from conformance.surface.fronts import Front, coverage, fronts
from conformance.world import changes

PUBLIC = ("instance_id", "name")
GENERATED = re.compile(
    r"\b(msg|team|agt|task|skl|mem)-[A-Za-z0-9]{8,12}\b|\bm_\d+_\w+|zq\d{10}|\bconformance-\w+"
    r"|[0-9a-f]{8}-[0-9a-f-]{27}|[0-9a-f]{32,}|\d{4}-\d\d-\d\dT[\d:.]+Z|\b1\d{12}\b"
)


def run(stack: Stack) -> Iterator[Table]:
    for front in fronts(stack):
        direct, by_token, by_key = estates = [Estate(front.tenant(stack)) for _ in range(3)]
        populate(estates)
        tenants = [estate.tenant for estate in estates]
        with gateway_for(tenants, panel=front.panel, kernel_keys=True) as sign_in:
            keyed = with_kernel_key(by_key.owner, sign_in)
            callers = {
                "a token": (by_token, replace(sign_in(by_token.owner), user_key=None)),
                # The Panel's pages send no bearer.
                "her kernel key": (by_key, replace(keyed, api_key="") if front.panel else keyed),
            }
            yield _reads(front, callers)
            yield compare_writes(front, direct, callers)
    yield coverage(fronts(stack))


def _reads(front: Front, callers: dict[str, tuple[Estate, Access]]) -> Table:
    table = Table(f"{front.title}: the owner's reads")
    for number, call in enumerate(front.reads, 1):
        for column, (estate, access) in callers.items():
            bare, proxied = call.send(front.bare(estate.owner), estate), call.send(access, estate)
            expected, got = _entitled(bare.data, estate), _without_secrets(proxied.data)
            if call.kind is Kind.BROAD:
                expected, got = (
                    sorted(w for w in estate.private if w in r.text) for r in (bare, proxied)
                )
            held = not bare.code and not proxied.code and expected == got
            detail = proxied.text[:300] if proxied.code else difference(expected, got)
            seen = "same" if held else f"{bare} / {proxied}"
            table.add(label(number, call), column, held, seen, f"{call.body}: {detail}")
    return table


def compare_writes(front: Front, direct: Space, callers: dict[str, tuple[Space, Access]]) -> Table:
    table = Table(f"{front.title}: the owner's writes")
    for number, call in enumerate(front.writes, 1):
        expected = _effect(call, direct, front.bare(direct.owner))
        for column, (space, access) in callers.items():
            got = _effect(call, space, access)
            held = not expected["code"] and expected == got
            same = f"same, changed {' '.join(expected['changed']) or 'nothing that is read back'}"
            seen = same if held else f"{expected['code']} / {got['code']}"
            detail = got["reply"] if got["code"] else difference(expected, got)
            table.add(label(number, call), column, held, seen, f"{call.body}: {detail}")
    return table


def _effect(call: Call, space: Space, access: Access) -> dict[str, Any]:
    before = space.snapshot()
    reply, after = call.send(access, space), space.snapshot()
    changed = {part: _new_in(before[part], after[part]) for part in changes(before, after)}
    said = reply.text if reply.code else reply.data
    return blurred({"code": reply.code, "reply": said, "changed": changed})


def _new_in(before: Any, after: Any) -> Any:
    """Only the rows that differ, so that one fault does not fail every later write."""
    if not isinstance(after, list):
        return after
    return {"rows": [row for row in after if row not in before], "more": len(after) - len(before)}


def _entitled(data: Any, estate: Estate) -> Any:
    """The bare answer, less teammates' private assets, others' logs and the kernel's address."""
    if isinstance(data, dict) and (instances := data.get("instances")):
        return {"instances": [{key: each[key] for key in PUBLIC} for each in instances]}
    if isinstance(data, dict) and (items := data.get("items")):
        if "log_id" in items[0]:
            return data | {"items": list(filter(estate.has_log, items))}
        kept = [
            item
            for item in items
            if not ("asset_id" in item and _theirs(item) and item["visibility"] == "private")
        ]
        if len(kept) < len(items):
            data = data | {"items": kept, "total": len(kept)}
    return _without_secrets(data)


def _without_secrets(data: Any) -> Any:
    """Whether others' prompts are withheld is for the strangers to find out."""
    if not (isinstance(data, dict) and data.get("items")):
        return data
    blank = {"prompt": None, "metadata_json": None}
    return data | {"items": [item | blank if _theirs(item) else item for item in data["items"]]}


def _theirs(item: dict[str, Any]) -> bool:
    return not item.get("owner_user_id", "alice").startswith("alice")


def blurred(value: Any) -> Any:
    """Without what differs between twins: generated ids and times, and the order they impose."""
    match value:
        case dict():
            return {key: blurred(each) for key, each in value.items()}
        case list():
            return sorted(map(blurred, value), key=lambda each: json.dumps(each, sort_keys=True))
        case str():
            return GENERATED.sub("*", value)
        case int() if value > 10**12:
            return "*"
        case float():
            return "*"  # a search's score moves with everyone's data
    return value


def difference(expected: Any, got: Any) -> str:
    sides = (json.dumps(each, indent=0, sort_keys=True).splitlines() for each in (expected, got))
    lines = list(unified_diff(*sides, n=0))[2:]
    return " ".join(line for line in lines if line[0] != "@")[:600]


def label(number: int, call: Call) -> str:
    return f"{number:3} {call.route}"
