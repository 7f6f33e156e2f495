"""The `[[route]]`, `[[public]]` and `[[closed]]` tables of a profile, from file to endpoint."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from memwarden.config.document import Invalid, convert
from memwarden.profiles.checks import check_public, check_rule
from memwarden.profiles.route import Endpoint, Route
from memwarden.profiles.schema import Closed, Document, Part, Public, Rule
from memwarden.profiles.terms import Pattern, read_term

Toml = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Entry:
    file: Path
    key: str
    table: Toml
    written: Rule | Public | Closed
    patterns: tuple[Pattern, ...]  # those of `written`, unless it was inherited with changes


def entries_in(file: Path, toml: Toml, part: Part) -> Iterator[Entry]:
    for name in ("route", "public", "closed"):
        for index, written in enumerate(getattr(part, name)):
            key = f"{name}[{index}]"
            if not (written.match or getattr(written, "under", None)):
                raise Invalid(f"{key}.match", "is required")
            yield Entry(file, key, toml[name][index], written, written.match)


def inherit(file: Path, entries: list[Entry], document: Document) -> list[Entry]:
    """What is left of an extended profile's entries after `mount`, `without` and `under`."""
    if document.mount:
        entries = [replace(each, patterns=_mounted(each, document.mount)) for each in entries]
    for pattern in document.without:
        entries = _without(entries, pattern)
    for index, closed in enumerate(document.closed):
        for prefix in closed.under:
            key = f"closed[{index}]"
            opened = [each for each in entries if not isinstance(each.written, Closed)]
            taken = tuple(p for each in opened for p in each.patterns if p.is_under(prefix))
            if not taken:
                raise Invalid(f"{key}.under", f"no inherited route is open under {prefix}")
            entries = [_less(each, taken) for each in entries]
            entries.append(Entry(file, key, {"reason": closed.reason}, closed, taken))
    return [each for each in entries if each.patterns]


def endpoints_of(entry: Entry, common: Toml, profile: Document) -> Iterator[Endpoint]:
    written = entry.written
    if isinstance(written, Closed):
        yield from (Endpoint(pattern, closed=written) for pattern in entry.patterns)
    elif isinstance(written, Public):
        check_public(entry.key, written)
        yield from (Endpoint(pattern, public=written) for pattern in entry.patterns)
    else:
        rules = dict(_cases(entry, common))
        actions = {key: check_rule(key, rules[key], entry.patterns, profile) for key in rules}
        for pattern in entry.patterns:
            cases = (Route(pattern, actions[key], rule, profile) for key, rule in rules.items())
            yield Endpoint(pattern, tuple(cases))


def merge(base: Toml, over: Toml) -> Toml:
    """Tables merge key by key and arrays add up; otherwise the later value wins."""
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = merge(base[key], over[key])
        elif isinstance(base[key], list) and isinstance(over[key], list):
            merged[key] = base[key] + over[key]
    return merged


def _cases(entry: Entry, common: Toml) -> Iterator[tuple[str, Rule]]:
    shared = _expand(entry.key, entry.table, common)
    cases: list[Toml] = shared.pop("case", [])
    for index, case in enumerate(cases or [{}]):
        key = f"{entry.key}.case[{index}]" if cases else entry.key
        yield key, convert(merge(shared, _expand(key, case, common)), Rule, key, read_term)


def _expand(key: str, table: Toml, common: Toml, using: tuple[str, ...] = ()) -> Toml:
    expanded: Toml = {}
    for name in table.get("use", ()):
        if name not in common:
            raise Invalid(f"{key}.use", f"there is no [common.{name}]")
        if name in using:
            raise Invalid(f"common.{name}.use", "the fragment uses itself")
        expanded = merge(expanded, _expand(f"common.{name}", common[name], common, (*using, name)))
    return merge(expanded, table)


def _mounted(entry: Entry, mount: Mapping[str, str]) -> tuple[Pattern, ...]:
    return tuple(
        Pattern(pattern.text.replace(old, new, 1))
        for pattern in entry.patterns
        for old, new in mount.items()
        if pattern.is_under(old)
    )


def _without(entries: list[Entry], pattern: Pattern) -> list[Entry]:
    for entry in entries:
        if pattern in entry.patterns:
            # To close one path and leave its twin open would close nothing.
            gone = (pattern,) if isinstance(entry.written, Closed) else entry.patterns
            return [_less(each, gone) for each in entries]
    raise Invalid("without", f"{pattern.text} is not a route of the extended profile")


def _less(entry: Entry, gone: tuple[Pattern, ...]) -> Entry:
    return replace(entry, patterns=tuple(each for each in entry.patterns if each not in gone))
