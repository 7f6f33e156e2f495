"""Two replicas behind a real nginx, on a real PostgreSQL; and each of their supports taken away."""

import os
import resource
import secrets
import sys
import threading
import uuid
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import httpx
import psutil
import pytest

from memwarden.cli.server import listen, serving
from tests.programs.front_ends import NGINX_MAIN, running, two_free_ports
from tests.support.commands import announced_url, started
from tests.support.gateway import Gateway, bearer, signed_in
from tests.support.issuer import Issuer
from tests.support.office import KERNEL_KEY, Office
from tests.support.postgres import postgres
from tests.support.servers import Tap, eventually
from tests.support.settings import PEPPER, merged, minimal, write_toml
from tests.support.studio import Person
from tests.support.toy_graph import ToyGraph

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
    (kernel_port, issuer_port), (nginx_port, graph_port) = two_free_ports(), two_free_ports()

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
        threads = ToyGraph()  # a kernel whose owners are claimed in the state
        graph = Restartable(
            lambda: serving(threads, listen("127.0.0.1", graph_port), interface="asgi3")
        )
        for each in (kernel, keys, graph):
            each.start()
            stack.callback(each.stop)
        tap.url, office = keys.value, Office(http, kernel.value)
        issuer = Issuer(tap)
        brief_keys = {"keys_refresh": 1, "keys_cooldown": 0.2, "keys_max_age": 3}
        changes = {
            "server": {"listen": "127.0.0.1:0"},
            "state": {"url": database.new_database()},
            "cache": {"ttl": 600, "facts_ttl": 600},
            "auth": {"token_pepper": PEPPER, "jwt": [issuer.settings(**brief_keys)]},
            "upstreams": {
                "core": {"url": kernel.value, "token": KERNEL_KEY},
                "graph": {"profile": "langgraph", "url": graph.value},
            },
            "tenants": {"acme": office.as_tenant(), "globex": {"upstream": "graph"}},
        }
        settings, replicas = merged(minimal(), changes), []
        for workers in (1, 2):
            own = {"server": {"workers": workers}, "audit": {"path": f"{workers}.jsonl"}}
            file = write_toml(folder / f"{workers}.toml", merged(settings, own))
            replicas.append(stack.enter_context(started("serve", "--config", file)))
        urls = list(map(announced_url, replicas))
        for url in urls:
            assert http.get(f"{url}/healthz").is_success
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


# ---- Faults. Each lasts for its block.


@contextmanager
def without(part, **how):
    part.stop(**how)
    try:
        yield
    finally:
        part.start()


@contextmanager
def the_kernels_killed(site):
    with without(site.kernel), without(site.graph):
        yield


@contextmanager
def a_worker_killed(site):
    """And then the other, so that only a successor can answer for that replica."""
    children = psutil.Process(site.replicas[1].pid).children()
    first, second = (each for each in children if "--multiprocessing-fork" in each.cmdline())
    first.kill()
    yield
    second.kill()
    assert httpx.get(f"{site.urls[1]}/healthz", trust_env=False, timeout=PATIENCE).is_success


@contextmanager
def a_full_disk(process, room):
    """None of its files can be written to past `room` bytes."""
    if sys.platform != "linux":
        pytest.skip("only Linux can limit a running process")
    gateway = psutil.Process(process.pid)
    usual = gateway.rlimit(resource.RLIMIT_FSIZE)
    gateway.rlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        yield
    finally:
        gateway.rlimit(resource.RLIMIT_FSIZE, usual)


def a_full_log(site):
    return a_full_disk(site.replicas[0], (site.folder / "1.jsonl").stat().st_size + 10)


class Load:
    """Alice reads and makes threads, root issues tokens, and Carol tries to get at Alice's."""

    def __init__(self, site, gateway):
        self._site, self._gateway, self._done = site, gateway, threading.Event()
        self._outcomes, self._tokens, self._threads = Counter(), [], {}
        self._alice, self._carol = (bearer(site.issuer.token(who)) for who in ("alice", "carol"))
        self._maker, self._taker = (Person(gateway, signed_in(who, "globex")) for who in "ac")

    def survives(self, fault, refusal, background):
        self._running = [
            background(self._repeat, step) for step in (self._read, self._claim, self._issue)
        ]
        try:
            self._wait_for("read", "claimed", "issued")
            with fault():
                self._wait_for(refusal or "read")
            self._wait_for("read", "claimed", "issued")
        finally:
            self._done.set()
        for each in self._running:
            each.result()

    def assert_nothing_is_lost(self):
        assert all(self._gateway.whoami(bearer(token)).is_success for token in self._tokens)
        for thread, text in self._threads.items():
            assert text in self._maker.load(thread).text
            assert self._taker.call("POST", "/threads", {"thread_id": thread}).status_code == 409
        assert self._taker.threads() == set()

    def _repeat(self, step):
        while not self._done.wait(0.02):  # leaves some CPU to whatever is restarting
            with suppress(httpx.TransportError):  # a reply that was cut off acknowledges nothing
                step(secrets.token_hex(8))

    def _wait_for(self, *outcomes):
        wanted = self._outcomes + Counter(dict.fromkeys(outcomes, 5))
        eventually(
            lambda: self._outcomes >= wanted or any(each.done() for each in self._running), PATIENCE
        )

    def _note(self, response, success):
        assert not response.is_client_error, "an outage must not look like the caller's fault"
        reason = response.headers.get("x-memwarden-reason", response.status_code)
        self._outcomes[success if response.is_success else reason] += 1
        return response.is_success

    def _read(self, unique):
        diary, post = self._site.office.diary, self._gateway.post
        uncached = diary.ids | {"query": f"{diary.marker} {unique}"}
        if self._note(hers := post(self._alice, "conversation/search", uncached), "read"):
            assert diary.marker in hers.text
        theirs = post(self._carol, "core/read", diary.ids)
        assert (theirs.is_success, diary.marker in theirs.text) == (False, False)

    def _claim(self, unique):
        thread = str(uuid.uuid4())
        body = {"thread_id": thread, "metadata": {"text": unique}}
        if self._note(self._maker.call("POST", "/threads", body), "claimed"):
            self._threads[thread] = unique
        for each in (thread, *list(self._threads)[-1:]):
            assert not self._taker.load(each).is_success

    def _issue(self, unique):
        added = self._gateway.admin("users", {"username": unique, "tenant": "acme"})
        if self._note(added, "issued"):
            self._tokens.append(added.json()["token"])


FAULTS = {
    "worker": (a_worker_killed, None),
    "kernel": (the_kernels_killed, "UPSTREAM_UNREACHABLE"),
    "issuer": (lambda site: without(site.keys), "ISSUER_UNAVAILABLE"),
    "database": (lambda site: without(site.database, mode="immediate"), "STATE_UNAVAILABLE"),
    "disk": (a_full_log, "AUDIT_FAILED"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_under_load_nothing_leaks_or_is_lost_and_service_returns(site, background, name):
    load, (fault, refusal), diary = Load(site, site.gateway), FAULTS[name], site.office.diary
    load.survives(lambda: fault(site), refusal, background)
    alice = bearer(site.issuer.token("alice"))
    eventually(
        lambda: all(diary.marker in each.text for each in on_both(site, alice, diary)), PATIENCE
    )
    load.assert_nothing_is_lost()


def test_nor_when_the_disk_under_sqlite_is_full(site, background, tmp_path):
    """The audit log is kept off that disk, or it would refuse each write before the state could."""
    own = {"state": {"url": "sqlite:///state.db"}, "audit": {"path": os.devnull}}
    file = write_toml(tmp_path / "gateway.toml", merged(site.settings, own))
    with started("serve", "--config", file) as process:
        load = Load(site, gateway := Gateway(site.http, announced_url(process), None))
        load.survives(lambda: a_full_disk(process, 0), "STATE_UNAVAILABLE", background)
        process.kill()
    with started("serve", "--config", file) as process:
        gateway.url = announced_url(process)
        load.assert_nothing_is_lost()
