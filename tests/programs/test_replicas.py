"""Two replicas behind a real nginx, on a real PostgreSQL; and each of their supports taken away."""

import itertools
import resource
import sys
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import psutil
import pytest

from memwarden.cli.server import listen, serving
from tests.programs.front_ends import NGINX_MAIN, running, two_free_ports
from tests.support.commands import announced_url, started
from tests.support.gateway import Gateway, bearer
from tests.support.issuer import Issuer
from tests.support.office import KERNEL_KEY, Office
from tests.support.postgres import postgres
from tests.support.servers import Tap, eventually
from tests.support.settings import PEPPER, merged, minimal, write_toml

pytestmark = pytest.mark.programs

BALANCER = """
upstream replicas {{ server {} max_fails=0; server {} max_fails=0; }}
server {{
    listen 127.0.0.1:{};
    location / {{ proxy_pass http://replicas; add_header X-Replica $upstream_addr always; }}
}}
"""
PATIENCE = 180


class Restartable:
    def __init__(self, enter):
        self._enter, self._stack = enter, ExitStack()

    def start(self):
        self.value = self._stack.enter_context(self._enter())

    def stop(self):
        self._stack.close()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    (kernel_port, issuer_port), (nginx_port, _) = two_free_ports(), two_free_ports()

    @contextmanager
    def kernel_process():
        with started(
            "sample-kernel",
            "--port",
            str(kernel_port),
            "--data",
            folder / "kernel",
            "--api-key",
            KERNEL_KEY,
        ) as process:
            yield announced_url(process)
            process.kill()

    with ExitStack() as stack:
        http = stack.enter_context(httpx.Client(trust_env=False, timeout=PATIENCE))
        database, tap = stack.enter_context(postgres()), Tap()
        kernel = Restartable(kernel_process)
        keys = Restartable(
            lambda: serving(tap, listen("127.0.0.1", issuer_port), interface="asgi3")
        )
        for each in (kernel, keys):
            each.start()
            stack.callback(each.stop)
        tap.url, office = keys.value, Office(http, kernel.value)
        issuer = Issuer(tap)
        settings = {
            "server": {"listen": "127.0.0.1:0"},
            "state": {"url": database.new_database()},
            "cache": {"ttl": 600, "facts_ttl": 600},
            "auth": {"token_pepper": PEPPER, "jwt": [issuer.settings()]},
            "upstreams": {"core": {"url": kernel.value, "token": KERNEL_KEY}},
            "tenants": {"acme": office.as_tenant()},
        }
        replicas = []
        for workers in (1, 2):
            own = {"server": {"workers": workers}, "audit": {"path": f"{workers}.jsonl"}}
            file = write_toml(folder / f"{workers}.toml", merged(merged(minimal(), settings), own))
            replicas.append(stack.enter_context(started("serve", "--config", file)))
        urls = list(map(announced_url, replicas))
        for url in urls:
            assert http.get(f"{url}/readyz").is_success
        (folder / "nginx.conf").write_text(NGINX_MAIN)
        addresses = [url.removeprefix("http://") for url in urls]
        (folder / "memwarden.conf").write_text(BALANCER.format(*addresses, nginx_port))
        options = "-p", folder, "-c", "nginx.conf", "-e", "stderr"
        gateway = Gateway(
            http, stack.enter_context(running(folder, "nginx", options, nginx_port, {})), None
        )
        yield SimpleNamespace(**locals())


def on_both(site, who, memory):
    """nginx takes the replicas in turn."""
    replies = [site.gateway.post(who, "core/read", memory.ids) for _ in range(2)]
    assert len({each.headers["x-replica"] for each in replies}) == 2
    return replies


def test_a_change_on_one_holds_on_the_others_very_next_request(site):
    gateway, memory = site.gateway, site.office.new_memory("alice", visibility="team")
    bob = gateway.add_user("bob")
    eventually(
        lambda: (
            {each.headers["x-memwarden-cache"] for each in on_both(site, bob, memory)} == {"hit"}
        )
    )

    gateway.call("alice", "core/write", memory.ids | {"content": "newer"})
    assert [each.json()["data"]["content"] for each in on_both(site, bob, memory)] == ["newer"] * 2

    rotated = bearer(gateway.root("users/bob/rotate-token")["token"])
    assert [each.status_code for each in on_both(site, bob, memory)] == [401, 401]
    assert [each.status_code for each in on_both(site, rotated, memory)] == [200, 200]

    gateway.call("alice", "meta/asset/update", {"asset_id": memory.id, "visibility": "private"})
    assert [each.status_code for each in on_both(site, rotated, memory)] == [403, 403]


@contextmanager
def without(part):
    part.stop()
    try:
        yield
    finally:
        part.start()


@contextmanager
def a_worker_killed(site):
    children = psutil.Process(site.replicas[1].pid).children()
    next(each for each in children if "--multiprocessing-fork" in each.cmdline()).kill()
    yield


@contextmanager
def a_full_disk(site):
    """No file of the first replica's can grow."""
    replica = psutil.Process(site.replicas[0].pid)
    usual = replica.rlimit(resource.RLIMIT_FSIZE)
    replica.rlimit(resource.RLIMIT_FSIZE, ((site.folder / "1.jsonl").stat().st_size + 10, usual[1]))
    try:
        yield
    finally:
        replica.rlimit(resource.RLIMIT_FSIZE, usual)


FAULTS = {
    "worker": (a_worker_killed, None),
    "kernel": (lambda site: without(site.kernel), "UPSTREAM_UNREACHABLE"),
    "issuer": (lambda site: without(site.keys), None),
    "database": (lambda site: without(site.database), "STATE_UNAVAILABLE"),
    "disk": (a_full_disk, "AUDIT_FAILED"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_under_load_nothing_leaks_or_is_lost_and_service_returns(site, background, name):
    if name == "disk" and sys.platform != "linux":
        pytest.skip("only Linux can limit a running process")
    gateway, diary, done = site.gateway, site.office.diary, threading.Event()
    owner, stranger = (bearer(site.issuer.token(user)) for user in ("alice", "carol"))
    outcomes, issued, numbers = Counter(), [], itertools.count()

    def read():
        while not done.is_set():
            query = diary.ids | {"limit": next(numbers) % 100 + 1, "session_id": str(next(numbers))}
            hers = gateway.post(owner, "conversation/query", query)
            outcomes[hers.headers.get("x-memwarden-reason", hers.status_code)] += 1
            theirs = gateway.post(stranger, "core/read", diary.ids)
            assert (theirs.is_success, diary.marker in theirs.text) == (False, False)

    def issue():
        while not done.is_set():
            added = gateway.admin("users", {"username": f"{name}-{next(numbers)}"})
            issued.extend([added.json()["token"]] if added.is_success else [])

    def after_more(outcome, count=10):
        wanted = outcomes[outcome] + count
        eventually(
            lambda: outcomes[outcome] >= wanted or any(each.done() for each in load), PATIENCE
        )

    load, (fault, refusal) = [background(read), background(read), background(issue)], FAULTS[name]
    try:
        after_more(200)
        with fault(site):
            after_more(refusal or 200)
        after_more(200)
    finally:
        done.set()
    for each in load:
        each.result()
    eventually(
        lambda: all(diary.marker in each.text for each in on_both(site, owner, diary)), PATIENCE
    )
    assert issued
    assert all(gateway.whoami(bearer(token)).is_success for token in issued)
