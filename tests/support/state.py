from contextlib import closing, contextmanager
from pathlib import Path

from memwarden.config.values import StateUrl
from memwarden.state.database import Database


def database_at(url):
    return closing(Database(StateUrl.read(url, Path())))


@contextmanager
def connected(url):
    with database_at(url) as database, database.connected() as connection:
        yield connection
        connection.commit()
