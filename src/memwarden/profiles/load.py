"""Loads a profile, with the one that it extends and the files that it includes."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memwarden.config.document import ConfigError, Invalid, convert, read_toml
from memwarden.config.lines import join, steps_to
from memwarden.config.values import path_from
from memwarden.policy.digest import digest
from memwarden.profiles.entries import Entry, Vet, endpoints_of, entries_in, inherit
from memwarden.profiles.layers import Fragments, Layer, merged
from memwarden.profiles.route import Endpoint, Profile, RouteTable
from memwarden.profiles.schema import FORMAT, Document, Part, Rule
from memwarden.profiles.terms import read_term
from memwarden.refusal import Reason

SHIPPED = Path(__file__).with_name("shipped")

_NOT_INHERITED = {"extends", "mount", "without", "include", "route", "closed", "public"}


@dataclass(frozen=True, slots=True)
class _Written:
    """A profile as its files have it. Fragments are not yet merged into its routes."""

    settings: list[Layer]  # one for each file, in the order of merging
    entries: list[Entry]

    @property
    def fragments(self) -> Fragments:
        found = defaultdict(list)
        for each in self.settings:
            for name, table in each.table.get("common", {}).items():
                found[name].append(Layer(each.file, join("common", name), table))
        return dict(found)

    def file_with(self, key: str) -> Path:
        """The last of those that come closest to it."""
        return max(reversed(self.settings), key=lambda each: len(steps_to(each.table, key))).file


def shipped_names() -> list[str]:
    return sorted(file.stem for file in SHIPPED.glob("*.toml"))


def locate(name: str, folder: Path) -> Path:
    """A bare word names a shipped profile; anything else is a path from `folder`."""
    if "/" in name or "." in name:
        return path_from(folder, name)
    if name not in (known := shipped_names()):
        raise ValueError(f"no shipped profile is named {name!r}; known: {', '.join(known)}")
    return SHIPPED / f"{name}.toml"


def load_profile(
    file: Path,
    vet_document: Callable[[Document], None] = lambda _: None,
    vet_rule: Vet = lambda *_: None,
) -> Profile:
    """The caller's own checks raise `Invalid`, and run here so that they too name a line."""
    written = _read(file, ())
    settings, fragments = merged(written.settings), written.fragments
    try:
        document = convert(settings, Document, hook=read_term)
        _check_codes(document)
        vet_document(document)
    except Invalid as invalid:
        raise ConfigError(written.file_with(invalid.key), invalid.key, invalid.cause) from None
    endpoints: list[Endpoint] = []
    for entry in written.entries:
        with _blaming(entry.file):
            for endpoint in endpoints_of(entry, fragments, document, vet_rule):
                _require_no_overlap(entry, endpoint, endpoints)
                endpoints.append(endpoint)
    table = RouteTable(endpoints)
    if not table.open:
        raise ConfigError(file, "route", "the profile opens no route")
    for entry in () if table.mcp else written.entries:
        if isinstance(entry.written, Rule) and not all(each.is_http for each in entry.patterns):
            cause = "a tool needs an endpoint: a route with mcp = true"
            raise ConfigError(entry.file, f"{entry.key}.match", cause)
    rules = [(entry.table, [each.text for each in entry.patterns]) for entry in written.entries]
    return Profile(file, document, table, digest(repr((settings, rules))))


def _read(file: Path, extended_by: tuple[Path, ...]) -> _Written:
    own = read_toml(file)
    with _blaming(file):
        if own.get("format") not in (FORMAT, str(FORMAT)):  # quotes get their own error below
            raise Invalid("format", f"must be {FORMAT}, the only one that this release reads")
        document = convert(own, Document, hook=read_term)
        parent = _read_parent(file, document, extended_by)
        settings, entries = parent.settings, inherit(file, parent.entries, document)
        for index, name in enumerate(document.include):
            _require_file(f"include[{index}]", file.parent / name)

    parts = {file.parent / name: read_toml(file.parent / name) for name in document.include}
    for source, toml in (parts | {file: own}).items():
        with _blaming(source):
            part = document if source == file else convert(toml, Part, hook=read_term)
            if source != file and any(closed.under for closed in part.closed):
                raise Invalid("closed", "under belongs in the file that has extends")
            entries += entries_in(source, toml, part)
        inherited = {key: toml[key] for key in toml if key not in _NOT_INHERITED}
        settings = [*settings, Layer(source, "", inherited)]
    return _Written(settings, entries)


def _read_parent(file: Path, document: Document, extended_by: tuple[Path, ...]) -> _Written:
    if document.extends is None:
        return _Written([], [])
    if file.resolve() in extended_by:
        raise Invalid("extends", "the profile extends itself")
    try:
        parent = locate(document.extends, file.parent)
    except ValueError as error:
        raise Invalid("extends", str(error)) from None
    _require_file("extends", parent)
    return _read(parent, (*extended_by, file.resolve()))


def _require_file(key: str, file: Path) -> None:
    if not file.is_file():
        raise Invalid(key, f"{file} is not a file")


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except Invalid as invalid:
        raise ConfigError(file, invalid.key, invalid.cause) from None


def _require_no_overlap(entry: Entry, endpoint: Endpoint, earlier: list[Endpoint]) -> None:
    for other in earlier:
        if endpoint.pattern.overlaps(other.pattern):
            written = entry.written.match
            index = f"[{written.index(endpoint.pattern)}]" if endpoint.pattern in written else ""
            raise Invalid(
                f"{entry.key}.match{index}",
                f"{endpoint.pattern.text} overlaps {other.pattern.text}; "
                "to replace an inherited route, name it in without",
            )


def _check_codes(document: Document) -> None:
    for table, kinds in (("codes", document.codes), ("numbers", document.numbers)):
        for kind, codes in kinds.items():
            if unknown := codes.keys() - Reason.__members__.keys():
                raise Invalid(f"{table}.{kind}.{min(unknown)}", "the gateway has no such reason")
