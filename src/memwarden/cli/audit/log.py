"""Reads the audit log, with the files that rotation has made of it."""

import glob
import gzip
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec

from memwarden.audit import Record
from memwarden.cli.common import fail
from memwarden.config.document import read_toml
from memwarden.gateway.shadow.comparison import Comparison
from memwarden.wire import strict_json
from memwarden.wire.fields import dig

_DEPTH = 10
# A process knows nothing of a record that another left torn, and puts its own on the same line.
# No string can hold this, since its quotes would be escaped.
_START_OF_RECORD = re.compile(rb'(?=\{"time":")')


class _Dated(msgspec.Struct):
    """A `Record` without a time would be given the present one."""

    time: Annotated[datetime, msgspec.Meta(tz=True)]


class LogReader:
    def __init__(self, files: Sequence[Path], config: Path) -> None:
        self.files = list(files) or _files_of(config)
        self.damaged = 0

    def __iter__(self) -> Iterator[Record | Comparison]:
        for file in self.files:
            try:
                with _opened(file) as lines:
                    parts = (part for line in lines for part in _START_OF_RECORD.split(line))
                    texts = filter(None, (part.lstrip(b"\0").strip() for part in parts))
                    yield from filter(None, map(self._entry, texts))
            except (OSError, EOFError, zlib.error) as error:
                fail(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}")

    def _entry(self, line: bytes) -> Record | Comparison | None:
        """A full disk can leave half a line, and standard output holds other things too."""
        try:
            fields = strict_json.decode(line, _DEPTH)
            msgspec.convert(fields, _Dated)
            if "shadow" in fields:
                return msgspec.convert(fields, Comparison)
            return msgspec.convert(fields, Record)
        except ValueError:
            self.damaged += 1
            return None


def _opened(file: Path) -> AbstractContextManager[IO[bytes] | Any]:
    if str(file) == "-":
        return nullcontext(sys.stdin.buffer)
    return gzip.open(file) if file.suffix == ".gz" else file.open("rb")


def _files_of(config: Path) -> list[Path]:
    """The oldest first. Only one key is read, so that an auditor needs none of the secrets."""
    name = dig(read_toml(config), ("audit", "path"))
    if type(name) is not str:
        fail(f"{config} names no audit.path; give the files that hold the log, or - for a pipe")
    path = config.parent / name
    found = [*path.parent.glob(glob.escape(path.name) + "[.-]*"), *filter(Path.exists, [path])]
    return sorted(found, key=lambda file: (file == path, file.stat().st_mtime)) or [path]
