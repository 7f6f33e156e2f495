import pytest

from memwarden.cli.server import listen, serving
from tests.support.notes_server import NotesServer


@pytest.fixture(scope="session")
def notes_server():
    server = NotesServer()
    with serving(server, listen("127.0.0.1", 0), interface="asgi3") as server.url:
        yield server


@pytest.fixture
def notes(notes_server):
    notes_server.reset()
    yield notes_server
    notes_server.go_on.set()
