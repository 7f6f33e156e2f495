"""The throwaway PostgreSQL does what the tests of the state count on."""

import psycopg
import pytest

from tests.support.postgres import postgres

pytestmark = pytest.mark.programs


def tables_in(url):
    with psycopg.connect(url) as connection:
        return connection.execute("SELECT relname FROM pg_stat_user_tables").fetchall()


def test_databases_are_separate_and_outlast_a_restart_but_not_the_block():
    with postgres() as server:
        url = server.new_database()
        with psycopg.connect(url) as connection:
            connection.execute("CREATE TABLE kept (id integer)")
        assert tables_in(server.new_database()) == []

        server.stop()
        with pytest.raises(psycopg.OperationalError):
            tables_in(url)
        server.start()
        assert tables_in(url) == [("kept",)]

    with pytest.raises(psycopg.OperationalError):
        tables_in(url)
