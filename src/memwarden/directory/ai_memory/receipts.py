"""A batch's receipt, in the client's numbering. The server counts only what it was sent.

A client deletes what a receipt accepts, and in time gives up on what has failed.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from memwarden.directory.interface import Directory, HookCall
from memwarden.profiles.reply import Parsed
from memwarden.wire import strict_json
from memwarden.wire.fields import dig

_RECEIPT_DEPTH = 8


async def forward_batch(directory: Directory, call: HookCall) -> Parsed:
    """For a person's own server, whose other replies pass unread."""
    reply, receipt = await call.send(), None
    if call.skipped:
        with suppress(strict_json.JsonError):
            receipt = strict_json.decode(reply.raw.body, _RECEIPT_DEPTH)
    if not is_receipt(receipt):
        return reply
    receipt = renumbered(receipt, reply.succeeded, places_left(call), call.skipped)
    return replace(reply, raw=replace(reply.raw, body=strict_json.encode(receipt)))


def places_left(call: HookCall) -> list[int]:
    """Where each item that was not skipped stood in the client's list."""
    count, skipped = len(call.message["body"]) + len(call.skipped), set(call.skipped)
    return [place for place in range(count) if place not in skipped]


def is_receipt(body: Any) -> bool:
    return type(dig(body, ("accepted",))) is int


def renumbered(
    receipt: Any,
    succeeded: bool,
    sent: Sequence[int],
    skipped: Sequence[int],
    refused: Sequence[int] = (),
) -> dict[str, Any]:
    """What was skipped counts as accepted, so that the client does not send it again."""
    taken, failed = receipt.get("accepted_indices"), receipt.get("failed_index")
    if type(taken) is not list:
        taken = range(receipt["accepted"])
        if succeeded and failed is None:  # a bare count stops at the item that failed
            failed = receipt["accepted"]
    indices = sorted([*skipped, *(index for place, index in enumerate(sent) if place in taken)])
    leading = len(list(takewhile(lambda pair: pair[0] == pair[1], enumerate(indices))))
    ours = refused[0] if refused and succeeded else None
    failed = dict(enumerate(sent)).get(failed, ours) if type(failed) is int else ours
    shown = {"accepted": leading, "accepted_indices": indices}
    return shown if failed is None else shown | {"failed_index": failed}
