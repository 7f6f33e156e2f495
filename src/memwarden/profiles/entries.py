"""The `[[route]]`, `[[public]]` and `[[closed]]` tables of a profile, from file to endpoint."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from memwarden.config.document import ConfigError, Invalid, convert
from memwarden.policy.model import Action
from memwarden.profiles.checks import check_public, check_rule
from memwarden.profiles.layers import Fragments, Layer, Toml, blame, cases_of, merged
from memwarden.profiles.route import Endpoint, Route
from memwarden.profiles.schema import Closed, Document, Part, Public, Rule
from memwarden.profiles.terms import Pattern, read_term

Vet = Callable[[str, Rule, Document], None]  # a further check of a rule, given with its key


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
    removed = tuple(each for pattern in document.without for each in _going_with(pattern, entries))
    entries = [_less(each, removed) for each in entries]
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


def endpoints_of(
    entry: Entry, fragments: Fragments, profile: Document, vet: Vet
) -> Iterator[Endpoint]:
    written = entry.written
    if isinstance(written, Closed):
        yield from (Endpoint(pattern, closed=written) for pattern in entry.patterns)
    elif isinstance(written, Public):
        check_public(entry.key, written)
        yield from (Endpoint(pattern, public=written) for pattern in entry.patterns)
    else:
        cases = cases_of(Layer(entry.file, entry.key, entry.table), fragments)
        rules = [_rule(entry, case, layers, profile, vet) for case, layers in cases]
        for pattern in entry.patterns:
            yield Endpoint(pattern, tuple(Route(pattern, *each, profile) for each in rules))


def _rule(
    entry: Entry, case: Layer, layers: list[Layer], profile: Document, vet: Vet
) -> tuple[Action, Rule]:
    def read(layers: list[Layer]) -> tuple[Action, Rule]:
        rule = convert(merged(layers), Rule, case.key, read_term)
        action = check_rule(case.key, rule, entry.patterns, profile)
        vet(case.key, rule, profile)
        return action, rule

    try:
        return read(layers)
    except Invalid as invalid:
        file, key = blame(invalid, case, layers, read)
        cause = invalid.cause
        if key.startswith("common.") or not key.startswith(case.key):
            user = entry if case.key.startswith("common.") else case
            cause += f" (in {user.key} at {ConfigError(user.file, user.key, '').place})"
        raise ConfigError(file, key, cause) from None


def _mounted(entry: Entry, mount: Mapping[str, str]) -> tuple[Pattern, ...]:
    return tuple(
        Pattern(pattern.text.replace(old, new, 1))
        for pattern in entry.patterns
        for old, new in mount.items()
        if pattern.is_under(old)
    )


def _going_with(pattern: Pattern, entries: list[Entry]) -> tuple[Pattern, ...]:
    for entry in entries:
        if pattern in entry.patterns:
            # To close one path and leave its twin open would close nothing.
            return (pattern,) if isinstance(entry.written, Closed) else entry.patterns
    raise Invalid("without", f"{pattern.text} is not a route of the extended profile")


def _less(entry: Entry, gone: tuple[Pattern, ...]) -> Entry:
    return replace(entry, patterns=tuple(each for each in entry.patterns if each not in gone))
