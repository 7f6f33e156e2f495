"""Reads the audit log, with the files that rotation has made of it."""

import glob
import gzip
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from memwarden.audit import Record
from memwarden.cli.common import fail
from memwarden.config.load import load_settings
from memwarden.wire import strict_json

_DEPTH = 10


class LogReader:
    def __init__(self, files: Sequence[Path], config: Path) -> None:
        self.files = list(files) or _files_of(config)
        self.damaged = 0

    def __iter__(self) -> Iterator[Record]:
        for file in self.files:
            try:
                with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as lines:
                    yield from filter(None, map(self._record, filter(bytes.strip, lines)))
            except (OSError, EOFError, zlib.error) as error:
                fail(f"{file} cannot be read: {getattr(error, 'strerror', None) or error}")

    def _record(self, line: bytes) -> Record | None:
        """A full disk can leave half a line, and standard output holds other things too."""
        try:
            return msgspec.convert(strict_json.decode(line.lstrip(b"\0"), _DEPTH), Record)
        except ValueError:
            self.damaged += 1
            return None


def _files_of(config: Path) -> list[Path]:
    """The oldest first."""
    path = load_settings(config).audit.path
    if path is None:
        fail(f"{config} sends the audit log to standard output; name the files that hold it")
    found = [*path.parent.glob(glob.escape(path.name) + "[.-]*"), *filter(Path.exists, [path])]
    return sorted(found, key=lambda file: (file == path, file.stat().st_mtime)) or [path]
