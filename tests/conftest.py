import gc
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import sqlalchemy
from hypothesis import settings as hypothesis_settings
from sqlalchemy.util import LRUCache

from memwarden import create_app
from memwarden.cli.server import gateway_options, listen, serving
from memwarden.config.load import load_settings
from memwarden.sample_kernel import create_kernel
from tests.support.deadline import Deadline
from tests.support.gateway import Gateway, Host
from tests.support.issuer import Issuer
from tests.support.office import KERNEL_KEY, Office
from tests.support.postgres import postgres
from tests.support.provider import providing
from tests.support.servers import Gate, tapped
from tests.support.settings import PEPPER, merged, minimal, write_toml
from tests.support.state import database_at
from tests.support.studio import Studio, studio_settings
from tests.support.toy_graph import ToyGraph

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported stays for good, so the garbage collector need never look through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # as in `serve`
        gc.enable()


def pytest_xdist_auto_num_workers():
    """One more than there are cores, which fills the time that tests spend waiting."""
    return min(os.cpu_count() + 1, 6)


@pytest.fixture(scope="session", autouse=True)
def statements_compiled_once():
    """Each test has its own SQLite engine, which would compile every statement again."""
    template = sqlalchemy.create_engine("sqlite:///:memory:")
    template.connect().close()  # a dialect learns SQLite's version from its first connection
    template.dispose()
    compiled = LRUCache(2000)

    def create_engine(*arguments, **options):
        engine = sqlalchemy.create_engine(*arguments, **options)
        if engine.name == "sqlite":
            engine.dialect = template.dialect  # part of the cache's key
            engine.update_execution_options(compiled_cache=compiled)
        return engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("memwarden.state.database.create_engine", create_engine)
        yield


@pytest.fixture(scope="session")
def http():
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def taps(tmp_path_factory):
    app = create_kernel(tmp_path_factory.mktemp("kernel"), KERNEL_KEY)
    with tapped(app) as kernel, tapped() as mock, tapped() as bystander:
        yield kernel, mock, bystander


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    file = write_toml(tmp_path_factory.mktemp("host") / "gateway.toml", minimal())
    host, options = Host(), gateway_options(load_settings(file))
    with serving(host, listen("127.0.0.1", 0), interface="asgi3", **options) as host.url:
        yield host


@pytest.fixture
def kernel(taps):
    """The sample kernel, and all that the gateway has sent it in this test."""
    taps[0].reset()
    return taps[0]


@pytest.fixture
def mock(taps):
    """A server that answers only as scripted."""
    taps[1].reset()
    return taps[1]


@pytest.fixture
def bystander(taps):
    """A server that the gateway must never call."""
    taps[2].reset()
    return taps[2]


@pytest.fixture(scope="session")
def provider_server():
    with providing() as server:
        yield server


@pytest.fixture
def openai_api(provider_server):
    """A stand-in for OpenAI, and all that the gateway has sent it in this test."""
    provider_server.reset()
    return provider_server


@pytest.fixture
def issuer(mock):
    return Issuer(mock)


@pytest.fixture
def office(http, kernel):
    return Office(http, kernel.url)


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An empty state to copy. Migrating a new one would take longer than most tests do."""
    file = tmp_path_factory.mktemp("state") / "migrated.db"
    with database_at(f"sqlite:///{file}") as database:
        database.prepare()
    return file


@pytest.fixture
def start(http, host, tmp_path, migrated):
    """Starts a gateway from whole settings."""

    def start(settings):
        settings = merged({"audit": {"path": "audit.jsonl"}}, settings)
        file = write_toml(tmp_path / "gateway.toml", settings)
        if (state := load_settings(file).state.url.file) and not state.exists():
            shutil.copy(migrated, state)
        host.replace(create_app(file))
        return Gateway(http, host.url, tmp_path / "audit.jsonl")

    yield start
    host.replace(None)


@pytest.fixture
def settings(kernel, office):
    """Settings that put the gateway in front of `office`, as the tenant acme."""
    return merged(
        minimal(),
        {
            # Long enough that a test of staleness cannot pass by being slow.
            "cache": {"ttl": 600, "facts_ttl": 600},
            "upstreams": {"core": {"url": kernel.url, "token": KERNEL_KEY}},
            "tenants": {"acme": office.as_tenant()},
        },
    )


@pytest.fixture
def deploy(start, settings):
    """Starts a gateway in front of `office`, with changes to the usual settings."""
    return lambda **changes: start(merged(settings, changes))


@pytest.fixture
def gateway(deploy):
    return deploy()


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.programs)])
def state_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'state.db'}"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def with_users(start, settings, state_url):
    """Starts a gateway that issues tokens, on each kind of database."""
    usual = {"state": {"url": state_url}, "auth": {"token_pepper": PEPPER}}
    return lambda **changes: start(merged(merged(settings, usual), changes))


@pytest.fixture(scope="session")
def toy_tap():
    with tapped() as tap:
        yield tap


@pytest.fixture
def open_studio(request, start, toy_tap):
    """Starts, or restarts, a gateway in front of one `ToyGraph`; on `state_url` if that is used."""
    is_asked_for = "state_url" in request.fixturenames
    state_url = request.getfixturevalue("state_url") if is_asked_for else "sqlite:///state.db"
    toy_tap.reset()
    toy_tap.app = ToyGraph()
    usual = studio_settings(toy_tap.url, state_url)
    return lambda **changes: Studio(start(merged(usual, changes)), toy_tap)


@pytest.fixture
def studio(open_studio):
    return open_studio()


@pytest.fixture
def background():
    with ThreadPoolExecutor(32) as pool:
        yield pool.submit


@pytest.fixture
def deadline(background, monkeypatch):
    return Deadline(background, monkeypatch)


@pytest.fixture
def gate(background):
    gate = Gate()
    yield gate
    gate.open()
