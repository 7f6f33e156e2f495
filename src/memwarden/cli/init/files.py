"""Puts the settings and their secrets on disk: all of them or none, and over nothing."""

import os
import secrets
import shlex
import tempfile
from contextlib import ExitStack
from pathlib import Path

from memwarden.admin.startup import inspect_state
from memwarden.cli.common import fail
from memwarden.cli.init.answers import ADMIN_KEY, ANONYMOUS, Answers, Keys
from memwarden.cli.init.template import render
from memwarden.config.document import ConfigError
from memwarden.config.values import Secret
from memwarden.gateway.deployment import load_deployment

# By the last part of a setting's key, or by the whole.
_FLAGS = {
    "upstreams.core.url": "--kernel-url",
    "state.url": "--state-url",
    "token_pepper": "--state-url: its tokens need their old pepper: auth.token_pepper",
    "service_id": "--service-id",
    "allow_anonymous": "--sign-in anonymous",
    "issuer": "--issuer",
    "audience": "--audience",
    "signer": "--signer",
}


def secrets_folder(config: Path) -> Path:
    return config.parent / f"{config.stem}.secrets"


def refuse_existing(config: Path) -> None:
    for path in (config, secrets_folder(config)):
        if os.path.lexists(path):
            fail(f"{path} exists, and init never overwrites; choose another --config")
    if not config.name.isprintable():
        fail("--config: the file's name must be printable")


def check_before_writing(config: Path, answers: Answers) -> None:
    """Writes, checks and removes it all, so that a mistake is found before the kernel changes."""
    try:
        with ExitStack() as undo:
            _write(config, answers, Keys(Secret("not-yet-known"), None), undo)
            inspect_state(config, load_deployment(config).settings)
    except OSError as error:
        fail(f"{error.filename or config} cannot be written: {error.strerror}")
    except ConfigError as error:
        flag = _FLAGS.get(error.key) or _FLAGS.get(error.key.rpartition(".")[2], error.key)
        fail(f"{flag or config}: {error.cause}")


def write(config: Path, answers: Answers, keys: Keys) -> None:
    with ExitStack() as undo:
        _write(config, answers, keys, undo)
        undo.pop_all()


class AdminKeyFile:
    """A new admin key's own file, which outlasts a failure, a crash included."""

    def __init__(self, config: Path) -> None:
        self._config = config
        self._file: Path | None = None

    def keep(self, key: Secret) -> None:
        prefix = f"{self._config.stem}.admin-key-"
        descriptor, name = tempfile.mkstemp(prefix=prefix, dir=self._config.parent)
        try:
            _fill(descriptor, f"{key.value}\n")
        except OSError:
            Path(name).unlink()
            raise
        self.discard()
        self._file = Path(name)

    def discard(self) -> None:
        if self._file:
            self._file.unlink()
            self._file = None

    @property
    def advice(self) -> str:
        if self._file is None:
            return ""
        return (
            "; the kernel may now have an admin, whose key is kept: run init again with "
            f"{ADMIN_KEY}=$(cat {shlex.quote(str(self._file))})"
        )


def _write(config: Path, answers: Answers, keys: Keys, undo: ExitStack) -> None:
    folder, values = secrets_folder(config), _secrets(answers, keys)
    folder.mkdir(mode=0o700)
    undo.callback(folder.rmdir)
    _create(folder / ".gitignore", "*\n", 0o600, undo)
    for name, secret in values.items():
        _create(folder / name, f"{secret.value}\n", 0o600, undo)
    files = {name: f"{folder.name}/{name}" for name in values}
    _create(config, render(answers, files, was_empty=keys.was_empty), 0o644, undo)


def _secrets(answers: Answers, keys: Keys) -> dict[str, Secret]:
    own = [] if answers.sign_in == ANONYMOUS else ["root_token", "token_pepper"]
    own += ["proxy_token"] if answers.has_front_end else []
    given = {
        "kernel_api_key": answers.api_key,
        "lookup_key": keys.lookup,
        "admin_key": keys.admin,
        "state_url": None if answers.state.file else answers.state.secret,
    }
    fresh = {name: Secret(secrets.token_hex(32)) for name in own}
    return fresh | {name: secret for name, secret in given.items() if secret}


def _create(file: Path, text: str, mode: int, undo: ExitStack) -> None:
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    undo.callback(file.unlink)
    _fill(descriptor, text)


def _fill(descriptor: int, text: str) -> None:
    with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(descriptor)
