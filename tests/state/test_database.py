import asyncio
import threading

import pytest

from tests.support.servers import eventually
from tests.support.state import database_at


@pytest.mark.programs
def test_closing_waits_for_a_read_whose_caller_was_cancelled(postgres_server):
    begun, closing, drivers = threading.Event(), threading.Event(), []

    def slow(connection):
        drivers.append(connection.connection.driver_connection)
        begun.set()
        closing.wait(10)
        connection.exec_driver_sql("SELECT pg_sleep(0.2)")

    async def cancel_and_close(database):
        read = asyncio.create_task(database.read(slow))
        await asyncio.to_thread(eventually, begun.is_set)
        read.cancel()
        closing.set()
        database.close()
        assert drivers[0].closed

    with database_at(postgres_server.new_database()) as database:
        asyncio.run(cancel_and_close(database))
