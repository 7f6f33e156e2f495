"""Full pages and true totals for a list from which items are stripped.

The kernel's pages count what the caller may not see. So all of them are fetched and filtered, and
the page that the client asked for is cut from what is left.
"""

from typing import Any

from msgspec import Struct

from memwarden.profiles.schema import Filter, Paging
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import MISSING, Field, Message, dig

MAX_PAGES = 1000


class Window(Struct, frozen=True):
    limit: int
    offset: int

    def cut(self, items: list[Any]) -> list[Any]:
        return items[self.offset : self.offset + self.limit]


def read_window(paging: Paging, message: Message) -> Window:
    limit = _number(paging.limit, message, paging.default)
    if not 1 <= limit <= paging.max:
        raise Refusal(Reason.BAD_FIELD, f"{paging.limit} must be from 1 to {paging.max}")
    return Window(limit, _number(paging.offset, message, 0) if paging.offset else 0)


def ask_for_page(paging: Paging, message: Message, offset: int) -> None:
    paging.limit.set(message, paging.max)
    if paging.offset:
        paging.offset.set(message, offset)


def has_more(paging: Paging, rule: Filter, page: Message, fetched: int) -> bool:
    size = len(dig(page, rule.place))
    if not (paging.offset and size):
        return False
    return bool(fetched < rule.total.get(page)) if rule.total else size >= paging.max


def echo_window(window: Window, rule: Filter, reply: Message) -> None:
    """Kernels repeat the limit and offset beside a list, and must seem to repeat the client's."""
    beside = dig(reply, rule.place[:-1])
    for key, value in (("limit", window.limit), ("offset", window.offset)):
        if key in beside:
            beside[key] = value


def _number(field: Field, message: Message, default: int) -> int:
    value = field.get(message)
    if value is MISSING or value in (None, ""):
        return default
    text = str(value) if type(value) in (int, str) else ""
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Refusal(Reason.BAD_FIELD, f"{field} must be a whole number, and not negative")
    return int(text)
