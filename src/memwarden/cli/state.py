"""`memwarden state`: backups, which may be made and restored while gateways are running."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from memwarden.admin.startup import open_state
from memwarden.admin.users.tokens import count_of_other_peppers
from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, fail, option
from memwarden.cli.common.admin_client import record_command
from memwarden.cli.common.state import temporary_database
from memwarden.cli.common.terminal import print_json, say
from memwarden.config.load import load_settings
from memwarden.state.backup import copy_state, holds_anything
from memwarden.state.database import Database
from memwarden.state.errors import StateError
from memwarden.state.schema import REVISION

app = typer.Typer(no_args_is_help=True, help="Back up and restore the gateway's own database.")


@app.command()
def backup(
    file: Annotated[Path, argument("FILE", "It must not exist yet.")],
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Write the state, as it stands at one moment, to a new SQLite file."""
    with _blaming(file):
        settings = load_settings(config)
        if file.exists():
            fail(f"{file} exists, and might be the only good backup; name a new file")
        with (
            closing(Database(settings.state.url)) as state,
            temporary_database(file.parent) as (path, copy),
        ):
            if state.revision() != REVISION:
                fail(f"{settings.state.url} has no state of this release; start the gateway once")
            copy.prepare()
            counts = copy_state(state, copy, [])
            copy.close()
            os.link(path, file)  # it appears whole or not at all, and replaces nothing
        record_command(settings, "state: backup", [])
    _report("wrote", file, counts, as_json)


@app.command()
def restore(
    file: Annotated[Path, argument("FILE", "One that `state backup` wrote.")],
    replace: Annotated[bool, option("Discard what the state holds now.", "--replace")] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Put a backup in the state's place: all of it, or none."""
    with _blaming(file), temporary_database() as (path, copy):
        settings = load_settings(config)
        if settings.policy.unowned == "shared":
            fail(
                'with policy.unowned = "shared", everyone could read what has been created or '
                'adopted since the backup; set it to "refused" until that has an owner again'
            )
        if (journal := Path(f"{os.path.realpath(file)}-wal")).exists() and journal.stat().st_size:
            fail(f"{file} lacks the changes in {journal}; make a copy with `state backup`")
        shutil.copyfile(file, path)  # an older one is migrated, and the original must stay
        try:
            if copy.revision() is None:
                fail(f"{file} is not a backup of Memwarden's state")
            copy.prepare()
        except StateError as error:
            fail(f"{file} cannot be restored: {error}")
        with copy.connected() as connection:
            if unusable := count_of_other_peppers(connection, settings.auth.token_pepper):
                fail(f"{file} has {unusable} token(s) of another auth.token_pepper; set that one")
        with closing(open_state(config, settings, any_pepper=True)) as state:
            if holds_anything(state) and not replace:
                fail(f"{settings.state.url} is not empty; back it up, then add --replace")
            counts = copy_state(copy, state, list(settings.tenants))
        record_command(settings, "state: restore", [])
    _report("restored", file, counts, as_json)


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fail(f"{file}: {error.strerror}")


def _report(verb: str, file: Path, counts: dict[str, int], as_json: bool) -> None:
    held = ", ".join(f"{count} {table}" for table, count in sorted(counts.items()) if count)
    if as_json:
        print_json({"file": str(file), "rows": counts})
    else:
        say(f"{verb} {file}: {held or 'empty'}")
