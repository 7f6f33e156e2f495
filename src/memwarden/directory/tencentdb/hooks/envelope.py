"""Reading a request and writing a reply, for hooks."""

from typing import Any, TypeVar

import msgspec

from memwarden.directory.interface import HookCall
from memwarden.profiles.reply import Parsed, made_reply
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Reply

T = TypeVar("T")


def body_as(call: HookCall, shape: type[T]) -> T:
    try:
        # Not strict, because a number in a query string is text.
        return msgspec.convert(call.body, shape, strict=False)
    except msgspec.ValidationError as error:
        # Before the place, the library's message may quote the value.
        _, at, place = str(error).rpartition(" - at `$")
        detail = f"body{place.rstrip('`')} has an unusable value" if at else place
        raise Refusal(Reason.BAD_FIELD, detail) from None


def data_of(parsed: Parsed) -> Any:
    return parsed.message["body"]["data"]


def answer(call: HookCall, **data: object) -> Parsed:
    envelope = {"code": 0, "message": "ok", "request_id": call.request_id, "data": data}
    return made_reply(call.route, envelope)


def failure(call: HookCall, status: int, message: str) -> Parsed:
    """For a client that compares the whole message, to which a refusal adds an explanation."""
    envelope = {"code": status, "message": message, "request_id": call.request_id}
    return Parsed(Reply(status, (), b""), {"body": envelope}, False, status, edited=True)
