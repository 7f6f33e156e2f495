from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import inspect, text

from memwarden.config.values import StateUrl
from memwarden.state.database import Database


def database_at(url):
    return closing(Database(StateUrl.read(url, Path())))


@contextmanager
def connected(url):
    with database_at(url) as database, database.connected() as connection:
        yield connection
        connection.commit()


def prepare(url):
    with database_at(url) as database:
        database.prepare()
        return database.revision()


def contents(url):
    with connected(url) as db:
        tables = inspect(db).get_table_names()
        return {name: db.execute(text(f"SELECT * FROM {name}")).all() for name in tables}
