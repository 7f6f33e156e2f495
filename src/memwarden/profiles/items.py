"""Sorts the items of a reply into those that the caller gets and those that are stripped."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from memwarden.policy.model import Ref, Resource
from memwarden.profiles.schema import Filter, ItemCheck
from memwarden.profiles.terms import Context, ItemKey
from memwarden.wire.fields import MISSING, dig
from memwarden.wire.http import is_id


class Item(Struct, frozen=True, gc=False):
    """What the audit log may know of a thing in a reply."""

    id: str | None
    owner: str | None = None
    visibility: str | None = None


class Verdict(NamedTuple):
    resource: Resource | None
    readable: bool


class Tally(Struct):
    returned: list[Item] = []
    stripped: list[Item] = []


class _Scope:
    """What the items of one allowed resource say about themselves. They share its decision."""

    def __init__(self, rule: Filter, context: Context) -> None:
        resource = context.resource
        self.owner = resource.owner if resource else context.actor.user
        self.visibility = resource.visibility if resource else None
        self._ownerless = rule.ownerless
        self._expected = {key: source.resolve(context) for key, source in rule.match.items()}
        flat = {key.steps[0]: value for key, value in self._expected.items() if key.is_flat}
        usable = len(flat) == len(self._expected) and None not in flat.values()
        self._shortcut = flat.items() if usable else None

    def holds(self, item: Any) -> bool:
        if type(item) is not dict:
            return False
        # The loop below, for the usual item, as one subset test.
        if self._shortcut and self._shortcut <= item.items():
            return True
        for key, value in self._expected.items():
            found = dig(item, key.steps)
            if not (self._ownerless if found is MISSING else value is not None and found == value):
                return False
        return True


def sift(
    rule: Filter,
    items: Sequence[Any],
    contexts: Sequence[Context],
    verdicts: Mapping[Ref, Verdict],
    tally: Tally,
) -> list[Any]:
    """The items that stay. `contexts` has one entry for each resource that was allowed."""
    scopes = [_Scope(rule, context) for context in contexts]
    kept = []
    for item in items:
        item_id = id_at(item, rule.id)
        for scope in scopes:
            if scope.holds(item) and (item_id or not rule.check):
                break
        else:
            tally.stripped.append(Item(item_id, _stated_owner(rule, item)))
            continue
        if rule.check:
            kept.append(_checked(rule.check, item, item_id, verdicts, tally))
        else:
            tally.returned.append(Item(item_id, scope.owner, scope.visibility))
            kept.append(item)
    return kept


def id_at(item: Any, key: ItemKey | None) -> str | None:
    value = dig(item, key.steps) if key else None
    text = str(value) if type(value) is int else value
    return text if is_id(text) else None


def _checked(
    check: ItemCheck, item: Any, item_id: str | None, verdicts: Mapping[Ref, Verdict], tally: Tally
) -> Any:
    resource, readable = verdicts[Ref(check.kind, item_id)]
    entry = Item(item_id, resource.owner, resource.visibility) if resource else Item(item_id)
    (tally.returned if readable else tally.stripped).append(entry)
    return item if readable else {key: item[key] for key in check.keep if key in item}


def _stated_owner(rule: Filter, item: Any) -> str | None:
    for key, source in rule.match.items():
        if source.name in ("resource.owner", "actor.user"):
            return id_at(item, key)
    return None
