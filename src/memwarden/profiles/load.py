"""Loads a profile, with the one that it extends and the fragments that its routes use."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memwarden.config.document import ConfigError, Invalid, convert, read_toml
from memwarden.policy.digest import digest
from memwarden.profiles.checks import check_rule
from memwarden.profiles.route import Profile, Route, RouteTable
from memwarden.profiles.schema import FORMAT, Document, Rule
from memwarden.profiles.terms import read_term
from memwarden.refusal import Reason

SHIPPED = Path(__file__).with_name("shipped")

Toml = dict[str, Any]


def locate(name: str, folder: Path) -> Path:
    """A bare word names a shipped profile; anything else is a path from `folder`."""
    if "/" in name or "." in name:
        return folder / name
    shipped = sorted(file.stem for file in SHIPPED.glob("*.toml"))
    if name not in shipped:
        raise ValueError(f"no shipped profile is named {name!r}; known: {', '.join(shipped)}")
    return SHIPPED / f"{name}.toml"


def load_profile(file: Path) -> Profile:
    return _load(file, ())[1]


def _load(file: Path, extended_by: tuple[Path, ...]) -> tuple[Toml, Profile]:
    """Also returns the keys that a profile extending this one starts from."""
    own = read_toml(file)
    try:
        if own.get("format") != FORMAT:
            raise Invalid("format", f"must be {FORMAT}, the only one that this release reads")
        written = convert(own, Document, hook=read_term)
        base, parent = _load_parent(file, written, extended_by)
        merged = _merge(base, own)
        document = convert(merged, Document, hook=read_term)
        _check_codes(document)
        routes = list(_inherit(parent, document))
        for index, table in enumerate(own.get("route", ())):
            _add_routes(f"route[{index}]", table, merged.get("common", {}), document, routes)
        if not routes:
            raise Invalid("route", "the profile opens no route")
    except Invalid as invalid:
        raise ConfigError(file, invalid.key, invalid.cause) from None
    version = digest(parent and parent.version, repr(own))
    heritable = {key: merged[key] for key in merged.keys() - {"extends", "without", "route"}}
    return heritable, Profile(file, document, RouteTable(routes), version)


def _load_parent(
    file: Path, written: Document, extended_by: tuple[Path, ...]
) -> tuple[Toml, Profile | None]:
    if written.extends is None:
        return {}, None
    if file.resolve() in extended_by:
        raise Invalid("extends", "the profile extends itself")
    try:
        parent = locate(written.extends, file.parent)
    except ValueError as error:
        raise Invalid("extends", str(error)) from None
    return _load(parent, (*extended_by, file.resolve()))


def _inherit(parent: Profile | None, document: Document) -> Iterator[Route]:
    inherited = {route.pattern.text: route for route in parent.table.routes} if parent else {}
    for pattern in document.without:
        if pattern.text not in inherited:
            raise Invalid("without", f"{pattern.text} is not a route of the extended profile")
    # To close one path and leave its twin open would close nothing.
    closed = [inherited[pattern.text].rule for pattern in document.without]
    for route in inherited.values():
        if route.rule not in closed:
            yield Route(route.pattern, route.action, route.rule, document)


def _add_routes(key: str, table: Toml, common: Toml, profile: Document, into: list[Route]) -> None:
    rule = convert(_expand(key, table, common), Rule, key, read_term)
    action = check_rule(key, rule, profile)
    for pattern in rule.match:
        for other in into:
            if pattern.overlaps(other.pattern):
                hint = "; to replace an inherited route, name it in without" * bool(profile.extends)
                raise Invalid(f"{key}.match", f"{pattern.text} overlaps {other.pattern.text}{hint}")
        into.append(Route(pattern, action, rule, profile))


def _expand(key: str, table: Toml, common: Toml, using: tuple[str, ...] = ()) -> Toml:
    expanded: Toml = {}
    for name in table.get("use", ()):
        if name not in common:
            raise Invalid(f"{key}.use", f"there is no [common.{name}]")
        if name in using:
            raise Invalid(f"common.{name}.use", "the fragment uses itself")
        expanded = _merge(expanded, _expand(f"common.{name}", common[name], common, (*using, name)))
    return _merge(expanded, table)


def _merge(base: Toml, over: Toml) -> Toml:
    """Tables merge key by key and arrays add up; otherwise the later value wins."""
    merged = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            merged[key] = _merge(base[key], over[key])
        elif isinstance(base[key], list) and isinstance(over[key], list):
            merged[key] = base[key] + over[key]
    return merged


def _check_codes(document: Document) -> None:
    for kind, codes in document.codes.items():
        if unknown := codes.keys() - Reason.__members__.keys():
            raise Invalid(f"codes.{kind}.{min(unknown)}", "the gateway has no such reason")
