"""An adapter's probes.toml: what its routes need, beyond what their rules say."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from msgspec import field

from memwarden.config.document import Table, convert, read_toml
from memwarden.profiles.route import Route
from memwarden.profiles.terms import read_term
from memwarden.wire.fields import Field


class Probe(Table, frozen=True):
    match: tuple[str, ...]  # shell patterns for a route's name
    values: dict[str, Any] = field(default_factory=dict)
    # Fields that get the id of the owner's thing of a kind, once there is one, also if no rule
    # judges them.
    names: dict[str, str] = field(default_factory=dict)
    omit: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()  # fields, without which no request is made
    about: str | None = None  # a thing that it does not name by id, and that must exist
    confined: bool = False  # its values name only this run's things, though by no id
    harmless: bool = False  # in one's own name, it shows and changes nothing of anybody else's
    invalid: bool = False  # its values make the kernel refuse it, or do nothing
    generated: bool = False  # a model words or encrypts its reply, which may leave a marker out
    incidental: bool = False  # the set-up does not need it, and it makes no thing to remove
    skip: str | None = None
    spends: bool | None = None


class Lookup(Table, frozen=True):
    """A value that only the kernel knows: the first in a field of a read's reply."""

    route: str
    field: Field


class Jobs(Table, frozen=True):
    """Where the kernel lists the work that a write to a thing has left it to do."""

    kind: str
    path: str  # with {id}
    status: Field
    unfinished: tuple[str, ...]


class ProbeFile(Table, frozen=True):
    """Samples go by a field's last name. A later probe overrides an earlier one."""

    values: dict[str, Any] = field(default_factory=dict)
    probe: tuple[Probe, ...] = ()
    find: dict[str, Lookup] = field(default_factory=dict)
    jobs: Jobs | None = None

    def probes_of(self, route: Route) -> list[Probe]:
        names = (route.name, route.pattern.text)
        return [
            probe
            for probe in self.probe
            if any(fnmatchcase(name, each) for name in names for each in probe.match)
        ]


def read_probes(file: Path | None) -> ProbeFile:
    return convert(read_toml(file), ProbeFile, hook=read_term) if file else ProbeFile()
