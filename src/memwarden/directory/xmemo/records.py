"""How XMemo's clients expect a record to look, and the names that the index knows it by."""

from collections.abc import Iterator
from typing import Any

from memwarden.policy.digest import digest
from memwarden.profiles.request import canonical_uuid
from memwarden.wire.fields import dig
from memwarden.wire.http import is_id

_ID_KEYS = ("id", "memory_id", "logical_memory_id")


def name_of_id(id: Any) -> str | None:
    text = str(id) if type(id) is int else id
    return f"id:{canonical_uuid(text) or text}" if is_id(text) else None


def name_of_content(content: Any) -> str | None:
    """For a record whose id is not known, or not yet."""
    if type(content) is not str:
        return None
    return f"content:{digest(content.strip().encode(errors='surrogatepass')).hex()}"


def forms_of(record: Any) -> list[dict[str, Any]]:
    """It may be wrapped."""
    return [each for each in (record, dig(record, ("memory",))) if type(each) is dict]


def ids_of(record: Any) -> list[str]:
    names = (name_of_id(form.get(key)) for form in forms_of(record) for key in _ID_KEYS)
    return list(dict.fromkeys(filter(None, names)))


def text_of(record: Any) -> str | None:
    texts = (form.get(key) for key in ("content", "snippet") for form in forms_of(record))
    return next((text for text in texts if type(text) is str), None)


def objects_in(value: Any) -> Iterator[dict[str, Any]]:
    pending = [value]
    for each in pending:
        if type(each) is dict:
            yield each
            pending += each.values()
        elif type(each) is list:
            pending += each
