"""Sorts the items of a reply into those that the caller gets and those that are stripped."""

from collections.abc import Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

from msgspec import Struct

from memwarden.policy.model import Resource
from memwarden.profiles.schema import Filter
from memwarden.profiles.terms import CLIENTS_NAMES, Context, ItemKey
from memwarden.redaction.envelope import read_envelope
from memwarden.wire.fields import MISSING, dig
from memwarden.wire.http import are_ids, is_id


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
    redacted: dict[str, int] = {}  # secrets that were removed from the reply, by kind
    out_of_scope: int = 0  # of the stripped, those that the kernel was not asked for
    edited: bool = False  # an item that stays is no longer as the kernel wrote it


Kept = tuple[Any, Item | None]  # the entry is None for the stub of an item that was stripped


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
        self._flat = flat if usable else None
        # Where the kernel knows the resource by other ids, the client gets its own back.
        self.renames = {
            key.steps[0]: CLIENTS_NAMES[source.name](context)
            for key, source in (rule.match.items() if resource and resource.shelf else ())
            if key.is_flat and source.name in CLIENTS_NAMES
        }

    def holds_all(self, items: Sequence[Any]) -> bool:
        """The usual page, without a step of Python for each item. False decides nothing."""
        if not (self._flat and items):
            return False
        values_of = itemgetter(*self._flat)
        try:
            return list(map(values_of, items)).count(values_of(self._flat)) == len(items)
        except (KeyError, TypeError):  # an item lacks a key, or is not an object
            return False

    def holds(self, item: Any) -> bool:
        if type(item) is not dict:
            return False
        for key, value in self._expected.items():
            found = dig(item, key.steps)
            if not (self._ownerless if found is MISSING else value is not None and found == value):
                return False
        return True


def sift(
    rule: Filter,
    items: Sequence[Any],
    contexts: Sequence[Context],
    verdicts: Sequence[Verdict],
    tally: Tally,
) -> list[Kept]:
    """The items that stay; the others go in the tally.

    `contexts` has one entry for each resource that was allowed, and `verdicts` one for each item
    if the rule has a check.
    """
    scopes = [_Scope(rule, context) for context in contexts]
    first, actor, kept = scopes[0], contexts[0].actor, list[Kept]()
    is_plain = not (rule.check or rule.owner_only or first.renames) and rule.security is None
    if is_plain and first.holds_all(items):
        entries = map(Item, _ids_at(items, rule.id), repeat(first.owner), repeat(first.visibility))
        return list(zip(items, entries, strict=True))
    for index, item in enumerate(items):
        item_id = id_at(item, rule.id)
        is_recalled = _may_be_recalled(rule, item, contexts[0])
        for scope in scopes if is_recalled else ():
            if scope.holds(item) and (item_id or not rule.check):
                break
        else:
            tally.stripped.append(Item(item_id, _stated_owner(rule, item)))
            tally.out_of_scope += is_recalled and not rule.check
            continue
        entry = Item(item_id, scope.owner, scope.visibility)
        if rule.check:
            resource, readable = verdicts[index]
            entry = (
                Item(item_id, resource.owner, resource.visibility) if resource else Item(item_id)
            )
            if not readable:
                tally.stripped.append(entry)
                if keep := rule.check.keep:
                    kept.append(({key: item[key] for key in keep if key in item}, None))
                continue
        if scope.renames:
            _overwrite(item, scope.renames, tally)
        if rule.owner_only and (entry.owner != actor.user or actor.channel):
            _overwrite(item, rule.owner_only, tally)
        kept.append((item, entry))
    return kept


def _may_be_recalled(rule: Filter, item: Any, context: Context) -> bool:
    if rule.security is None:
        return True
    envelope = read_envelope([item, *(dig(item, key.steps) for key in rule.security)])
    return envelope.may_be_recalled(tenant_opts_in=context.tenant.vault_semantic_index)


def id_at(item: Any, key: ItemKey | None) -> str | None:
    value = dig(item, key.steps) if key else None
    text = str(value) if type(value) is int else value
    return text if is_id(text) else None


def _ids_at(items: Sequence[Any], key: ItemKey | None) -> list[str | None]:
    if key and key.is_flat and are_ids(ids := [item.get(key.steps[0]) for item in items]):
        return ids
    return [id_at(item, key) for item in items]


def _overwrite(item: dict[str, Any], values: dict[str, Any], tally: Tally) -> None:
    item.update({key: value for key, value in values.items() if key in item})
    tally.edited = True


def _stated_owner(rule: Filter, item: Any) -> str | None:
    for key, source in rule.match.items():
        if source.name in ("resource.owner", "stored.user", "actor.user"):
            return id_at(item, key)
    return None
