"""A rule is merged from several tables, in several files. A mistake is traced back to one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from memwarden.config.document import ConfigError, Invalid

Toml = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Layer:
    """A table as one file has it."""

    file: Path
    key: str
    table: Toml

    def without(self, name: str) -> "Layer":
        return replace(self, table={key: self.table[key] for key in self.table if key != name})


Fragments = Mapping[str, list[Layer]]  # a file may add to a fragment that it inherits


def merge(base: Toml, over: Toml) -> Toml:
    """Tables merge key by key and arrays add up; otherwise the later value wins."""
    both = base | over
    for key in base.keys() & over.keys():
        if isinstance(base[key], dict) and isinstance(over[key], dict):
            both[key] = merge(base[key], over[key])
        elif isinstance(base[key], list) and isinstance(over[key], list):
            both[key] = base[key] + over[key]
    return both


def merged(layers: Iterable[Layer]) -> Toml:
    return reduce(merge, (each.table for each in layers), {})


def cases_of(route: Layer, fragments: Fragments) -> Iterator[tuple[Layer, list[Layer]]]:
    """Each case, with all that is merged to make it. A route without any is its own."""
    layers = list(_expand([route], fragments))
    shared = [each.without("case") for each in layers]
    cases = [
        Layer(each.file, f"{each.key}.case[{index}]", table)
        for each in layers
        for index, table in enumerate(each.table.get("case", ()))
    ]
    if not cases:
        yield route, shared
    for case in cases:
        yield case, [*shared, *_expand([case], fragments)]


def blame(
    invalid: Invalid, case: Layer, layers: list[Layer], read: Callable[[list[Layer]], object]
) -> tuple[Path, str]:
    """The file and the key of what `read` found wrong with the merged layers."""

    def cause_without(culprit: Layer, name: str) -> str | None:
        place = (culprit.file, culprit.key)  # a fragment may be merged in twice
        try:
            read([e.without(name) if (e.file, e.key) == place else e for e in layers])
        except Invalid as other:
            return other.cause
        return None

    rest = invalid.key.removeprefix(case.key)
    named = re.fullmatch(r"\.(\w+)(?:\[(\d+)\])?(.*)", rest)
    if named is None:  # the rule as a whole is wrong, but may be right without one of its keys
        for each in reversed(layers):
            for name in each.table:
                if cause_without(each, name) is None:
                    return each.file, f"{each.key}.{name}"
        return case.file, invalid.key
    name, index, inner = named.groups()
    holders = [each for each in layers if name in each.table]
    if index is not None:
        elements = [(each, at) for each in holders for at in range(len(each.table[name]))]
        holder, at = elements[int(index)]
        return holder.file, f"{holder.key}.{name}[{at}]{inner}"
    guilty = [each for each in holders if cause_without(each, name) != invalid.cause]
    holder = (guilty or holders or [case])[-1]
    return holder.file, holder.key + rest


def _expand(
    layers: list[Layer], fragments: Fragments, using: tuple[str, ...] = ()
) -> Iterator[Layer]:
    for layer in layers:
        for name in layer.table.get("use", ()):
            if name not in fragments:
                raise ConfigError(layer.file, f"{layer.key}.use", f"there is no [common.{name}]")
            if name in using:
                raise ConfigError(layer.file, f"{layer.key}.use", "the fragment uses itself")
            yield from _expand(fragments[name], fragments, (*using, name))
    yield from layers
