"""Opens the state for a settings file, and reports what is wrong with it before it is used."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from memwarden.admin.users.tokens import count_of_other_peppers
from memwarden.config.document import ConfigError
from memwarden.config.settings import Settings
from memwarden.state.database import Database
from memwarden.state.errors import StateError
from memwarden.state.schema import REVISION


def open_state(file: Path, settings: Settings, *, any_pepper: bool = False) -> Database:
    """Creates or migrates it. No connection stays open, so the process may still fork."""
    with closing(Database(settings.state.url)) as database, _blaming_the_url(file, settings):
        database.prepare()
        if not any_pepper:
            _check_pepper(file, settings, database)
    return database


def inspect_state(file: Path, settings: Settings) -> str:
    """The same checks, changing nothing. Says what a start would do."""
    with closing(Database(settings.state.url)) as database, _blaming_the_url(file, settings):
        revision = database.revision()
        if revision is None:
            return "to be created"
        if revision != REVISION:
            return f"to be migrated from schema {revision}"
        _check_pepper(file, settings, database)
    return "up to date"


@contextmanager
def _blaming_the_url(file: Path, settings: Settings) -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise ConfigError(file, "state.url", f"{settings.state.url}: {error}") from None


def _check_pepper(file: Path, settings: Settings, database: Database) -> None:
    pepper = settings.auth.token_pepper
    with database.connected() as connection:
        unusable = count_of_other_peppers(connection, pepper)
    if unusable:
        raise ConfigError(
            file,
            "auth.token_pepper",
            f"{'has changed' if pepper else 'is not set'}, so {unusable} stored token(s) could "
            "never match; restore the old pepper, or drop them with `memwarden user forget-tokens`",
        )
