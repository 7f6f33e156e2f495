"""Brings a database up to this release's schema, or refuses it untouched."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, text

from memwarden.state.errors import ForeignDatabase
from memwarden.state.schema import REVISION

if TYPE_CHECKING:
    from alembic.config import Config

SCRIPTS = Path(__file__).with_name("migrations")

# Workers start together, and must not both find the database empty.
_TAKE_TURNS = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "SELECT pg_advisory_xact_lock(8700)"}


def stored_revision(connection: Connection) -> str | None:
    """None for an empty database."""
    tables = inspect(connection).get_table_names()
    if not tables:
        return None
    if "alembic_version" not in tables:
        raise ForeignDatabase("it holds another program's tables; give Memwarden an empty database")
    revision: str = connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one()
    if revision != REVISION and revision not in _known_revisions():
        raise ForeignDatabase(
            f"it was written by a newer release (schema {revision}; this one has {REVISION}), "
            "and has been left as it is"
        )
    return revision


def migrate(connection: Connection) -> None:
    """All or nothing."""
    if stored_revision(connection) == REVISION:
        return
    from alembic.command import upgrade  # slow to import, and seldom needed

    connection.exec_driver_sql(_TAKE_TURNS[connection.dialect.name])
    config = _config()
    config.attributes["connection"] = connection
    upgrade(config, REVISION)
    connection.commit()


def _known_revisions() -> set[str]:
    from alembic.script import ScriptDirectory

    return {each.revision for each in ScriptDirectory.from_config(_config()).walk_revisions()}


def _config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    return config
