"""Random people in two tenants share, join, leave, write, promote and read, with a cache on.

Each seed is played once, through a gateway on a socket. The tests then judge what was shown, and
what reached the kernel, by the small model below, which shares no code with the gateway.
"""

import random
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import count, product

import pytest

from memwarden import create_app
from tests.support.gateway import Gateway
from tests.support.servers import tapped
from tests.support.settings import merged, write_toml
from tests.support.studio import Studio, studio_settings
from tests.support.toy_graph import ToyGraph

STEPS = 450
TENANTS, USERS, CHANNELS = ("acme", "globex"), ("ann", "bob", "cy", "di"), ("red", "blue")
ROLES = {"acme": {"ann": "admin", "bob": "legal"}, "globex": {"bob": "admin", "cy": "legal"}}
MARKER = re.compile(r"marker\d+")

# The shipped profile caches nothing, so this one does.
PROFILE = """
format = 1
extends = "langgraph"
without = ["GET /threads/{thread_id}", "POST /store/items/search"]

[[route]]
match = ["GET /threads/{thread_id}"]
use = ["thread", "whole"]
action = "read"
cache = true

[[route]]
match = ["POST /store/items/search"]
use = ["store"]
action = "read"
accept = ["body.limit"]
hook = "search_items"
unfiltered = ["body.items"]
cache = true
"""


@dataclass(eq=False)
class Thing:
    """A thread, or one scope of the store."""

    tenant: str
    scope: str
    owner: str | None  # a user or a channel
    thread: str | None = None
    shares: set = field(default_factory=set)
    markers: set = field(default_factory=set)

    @property
    def place(self):
        """Where the kernel keeps it."""
        parts = {"personal": ["main", self.owner], "channel": [self.owner], "tenant": []}
        return self.thread or "--".join(["mw", self.tenant, *parts[self.scope]])


@dataclass
class Step:
    """One request, with the model's facts as they stood when it was made."""

    tenant: str
    user: str
    channel: str | None
    is_admitted: bool
    audience: set = field(default_factory=set)
    action: str = ""
    confirms: str | None = None  # the marker of a promotion that this caller may confirm
    expected: tuple = ()  # whether it succeeds, and the markers that a read shows
    response: object = None
    shown: list = field(default_factory=list)  # each thing, with its readers and its shares
    sent: list = field(default_factory=list)
    landed: list = field(default_factory=list)  # each marker new to the kernel, and in what


class Model:
    def __init__(self):
        self.active = {tenant: set(USERS) for tenant in TENANTS}
        self.members, self.threads, self.pending = {}, [], []
        homes = [("tenant", None), *product(["personal"], USERS), *product(["channel"], CHANNELS)]
        self.stores = {(t, *home): Thing(t, *home) for t in TENANTS for home in homes}

    def listeners(self, tenant, channel):
        return self.members[tenant, channel] & self.active[tenant]

    def readers(self, thing):
        tenant = thing.tenant
        if thing.scope == "channel":
            return self.listeners(tenant, thing.owner)
        if thing.scope == "tenant" or ("tenant", True) in thing.shares:
            return set(self.active[tenant])
        return {
            user
            for user in self.active[tenant]
            if user == thing.owner
            or thing.shares & {("user", user), ("role", ROLES[tenant].get(user))}
            or any(
                ("channel", c) in thing.shares and user in self.members[tenant, c] for c in CHANNELS
            )
        }

    def may_read(self, step, thing):
        is_elsewhere = thing.scope == "channel" and step.channel not in (None, thing.owner)
        return (
            step.is_admitted
            and thing.tenant == step.tenant
            and not is_elsewhere
            and {step.user, *step.audience} <= self.readers(thing)
        )

    def write(self, step, thing):
        """Whether a write is "made", "crosses" scopes, or is "refused"."""
        if not step.is_admitted or thing.tenant != step.tenant:
            return "refused"
        if thing.scope == "channel":
            return "made" if self.may_read(step, thing) else "refused"
        if thing.scope == "personal" and thing.owner != step.user:
            return "refused"
        has_right = thing.scope == "personal" or is_admin(step)
        return "made" if has_right and step.channel is None else "crosses"


def is_admin(step):
    return ROLES[step.tenant].get(step.user) == "admin"


class Play:
    def __init__(self, rng, studio):
        self.rng, self.studio, self.model = rng, studio, Model()
        self.serial, self.home, self.steps, self.tokens = count(), {}, [], {}
        for user in USERS:
            self.tokens[user, None] = studio.hire(user)
            for tenant in TENANTS:
                self.set_membership(tenant, user, roles=[ROLES[tenant].get(user, "member")])
                self.tokens[user, tenant] = studio.token(user, tenant, tenant=tenant)
        for tenant, channel in product(TENANTS, CHANNELS):
            self.regroup(tenant, channel)

    def set_membership(self, tenant, user, **fields):
        self.studio.gateway.root(f"users/{user}/memberships/{tenant}", "PUT", **fields)

    def regroup(self, tenant, channel):
        members = self.rng.sample(USERS, self.rng.choice([2, 2, 3]))
        self.studio.channel(channel, *members, tenant=tenant)
        self.model.members[tenant, channel] = set(members)

    def change_people(self):
        tenant = self.rng.choice(TENANTS)
        if self.rng.random() < 0.5:
            return self.regroup(tenant, self.rng.choice(CHANNELS))
        (user,) = set(USERS) - self.model.active[tenant] or [self.rng.choice(USERS)]
        self.model.active[tenant] ^= {user}
        return self.set_membership(tenant, user, active=user in self.model.active[tenant])

    def take_step(self):
        rng, model, kernel = self.rng, self.model, self.studio.kernel
        actions = [self.create, self.load, self.search, self.edit, self.share]
        actions += [self.put, self.recall, self.decide]
        (action,) = rng.choices(
            actions, [2, 8, 3, 2, 3, 4, 6, 3] if model.threads else [1] + [0] * 7
        )
        # Mostly people near the thing, since they are the hard cases.
        subject = rng.choice(model.threads) if model.threads else None
        if action == self.decide and model.pending:
            subject = model.pending[0][1]
        is_near = subject and rng.random() < 0.8
        tenant, user = subject.tenant if is_near else rng.choice(TENANTS), rng.choice(USERS)
        if is_near and subject.scope == "personal" and rng.random() < 0.5:
            user = subject.owner
        theirs = [each for each in CHANNELS if user in model.members[tenant, each]]
        in_company = rng.random() < (0.2 if action in (self.share, self.decide) else 0.5)
        channel = rng.choice([*theirs * 8, *CHANNELS]) if in_company else None
        tied_to = rng.choice([None] * 10 + [tenant] * 10 + [*TENANTS])
        is_admitted = (
            user in model.active[tenant]
            and channel in (None, *theirs)
            and tied_to in (None, tenant)
        )
        step = Step(tenant, user, channel, is_admitted, action=action.__name__)
        step.audience = model.listeners(tenant, channel) if channel else set()

        kernel.reset()
        kernel.app.ignores_scope = rng.random() < 0.3
        before = self.stored()
        action(step, self.tokens[user, tied_to].sending(tenant=tenant, channel=channel), subject)
        step.sent = kernel.seen
        things = {each.place: each for each in (*model.threads, *model.stores.values())}
        step.landed = [(marker, things.get(place)) for marker, place in self.stored() - before]
        shown = {self.home.get(marker) for marker in MARKER.findall(step.response.text)}
        # A promotion's reply repeats the request, and a thread that the model refused has no home.
        for thing in shown - {None} if step.response.status_code == 200 else ():
            step.shown.append((thing, model.readers(thing), set(thing.shares)))
        self.steps.append(step)

    def stored(self):
        graph = self.studio.kernel.app
        in_threads = {(m, id) for id, t in graph.threads.items() for m in MARKER.findall(str(t))}
        return in_threads | {(place[-1], place[0]) for place in graph.items}

    def new_marker(self, thing):
        marker = f"marker{next(self.serial)}"
        self.home[marker] = thing
        return marker

    def some_store(self, step):
        homes = [("personal", step.user), ("tenant", None)]
        homes += [("channel", step.channel)] if step.channel else []
        return self.model.stores[step.tenant, *self.rng.choice(homes)]

    def expect_read(self, step, succeeds, things):
        markers = {m for each in things if self.model.may_read(step, each) for m in each.markers}
        step.expected = (succeeds, markers)

    def create(self, step, person, _):
        home = ("channel", step.channel) if step.channel else ("personal", step.user)
        marker = self.new_marker(thing := Thing(step.tenant, *home))
        step.response = person.call("POST", "/threads", {"metadata": {marker: 1}})
        step.expected = (step.is_admitted, None)
        if step.response.is_success:
            thing.thread, thing.markers = step.response.json()["thread_id"], {marker}
            self.model.threads.append(thing)

    def load(self, step, person, thing):
        step.response = person.load(thing.thread)
        self.expect_read(step, self.model.may_read(step, thing), [thing])

    def search(self, step, person, _):
        step.response = person.call("POST", "/threads/search", {"limit": 1000})
        self.expect_read(step, step.is_admitted, self.model.threads)

    def recall(self, step, person, _):
        store = self.some_store(step)
        step.response = person.sending(scope=store.scope).search_store()
        self.expect_read(step, self.model.may_read(step, store), [store])

    def edit(self, step, person, thing):
        def send(person, marker):
            return person.call("PATCH", f"/threads/{thing.thread}", {"metadata": {marker: 1}})

        self.write(step, person, thing, send)

    def put(self, step, person, _):
        store = self.some_store(step)
        self.write(step, person.sending(scope=store.scope), store, type(person).put)

    def write(self, step, person, thing, send):
        marker, asks = self.new_marker(thing), self.rng.random() < 0.7
        step.response = send(person.sending(promote=str(asks).lower()), marker)
        outcome = self.model.write(step, thing)
        step.expected = (outcome == "made" or (outcome == "crosses" and asks), None)
        if outcome == "made":
            thing.markers.add(marker)
        elif step.response.status_code == 202:
            self.model.pending.append((step.response.json()["id"], thing, step.user, marker))

    def decide(self, step, person, subject):
        if not self.model.pending:
            return self.search(step, person, subject)
        id, thing, author, marker = self.model.pending.pop(0)
        step.response = person.decide(id)
        may = self.model.write(step, thing) == "made" and author in self.model.active[thing.tenant]
        step.expected, step.confirms = (may, None), marker if may else None
        return (
            thing.markers.add(marker)
            if may
            else self.model.pending.append((id, thing, author, marker))
        )

    def share(self, step, person, thing):
        grantees = [*product(["user"], USERS), *product(["channel"], CHANNELS)]
        grantee = self.rng.choice([*grantees, ("role", "legal"), ("tenant", True)])
        may = thing.scope == "personal" and self.model.write(step, thing) == "made"
        if thing.shares and self.rng.random() < 0.4:
            step.response, shares = person.unshare(thing.thread), set()
        else:
            step.response = person.share(thing.thread, **dict([grantee]))
            shares = thing.shares | {grantee}
            if grantee[0] == "channel":
                may = may and step.user in self.model.members[step.tenant, grantee[1]]
        step.expected = (may, None)
        thing.shares = shares if may else thing.shares


@dataclass
class History:
    steps: list
    keys: dict  # each tenant's, for the kernel
    audit: dict


@pytest.fixture(scope="module")
def urls(toy_tap):
    """Two upstreams need two addresses. Both lead to one kernel, so that all is seen in order."""
    with tapped(toy_tap) as second:
        yield {"both": toy_tap.url, "acme": toy_tap.url, "globex": second.url}


@pytest.fixture(
    scope="module",
    params=[(1, "one upstream"), pytest.param((2, "an upstream each"), marks=pytest.mark.slow)],
    ids=str,
)
def history(request, http, host, toy_tap, urls, tmp_path_factory):
    (seed, layout), folder = request.param, tmp_path_factory.mktemp("invariants")
    (folder / "caching.toml").write_text(PROFILE)
    toy_tap.reset()
    toy_tap.app = ToyGraph()
    upstream_of = {tenant: "both" if layout == "one upstream" else tenant for tenant in TENANTS}
    keys = {tenant: f"the-kernel-key-of-{name}" for tenant, name in upstream_of.items()}
    settings = studio_settings(toy_tap.url, f"sqlite:///{folder / 'state.db'}")
    settings["upstreams"] = {
        name: {"profile": "caching.toml", "url": urls[name], "token": keys[tenant]}
        for tenant, name in upstream_of.items()
    }
    tenants = {tenant: {"upstream": name} for tenant, name in upstream_of.items()}
    settings = merged(settings, {"tenants": tenants, "audit": {"path": "audit.jsonl"}})
    host.replace(create_app(write_toml(folder / "gateway.toml", settings)))
    try:
        gateway = Gateway(http, host.url, folder / "audit.jsonl")
        play = Play(random.Random(seed), Studio(gateway, toy_tap))
        for _ in range(STEPS):
            play.take_step()
            if play.rng.random() < 0.05:
                play.change_people()
        return History(play.steps, keys, {each["request_id"]: each for each in gateway.audit()})
    finally:
        host.replace(None)


def shown(history):
    return [(step, *each) for step in history.steps for each in step.shown]


def test_a_thread_loads_only_in_its_tenant_for_someone_with_access(history):
    loads = [(step, thing, readers) for step, thing, readers, _ in shown(history) if thing.thread]
    for step, thing, readers in loads:
        assert (step.tenant, step.user in readers, step.is_admitted) == (thing.tenant, True, True)
    assert {thing.scope for _, thing, _ in loads} == {"personal", "channel"}


def test_personal_memory_reaches_only_its_owner_unless_shared(history):
    grounds = set()
    for step, thing, readers, shares in shown(history):
        if thing.scope == "personal":
            reached = {(step.tenant, user) for user in (step.user, *step.audience)}
            allowed = readers if shares else {thing.owner}
            assert reached <= {(thing.tenant, user) for user in allowed}
            grounds.add((bool(thing.thread), step.user == thing.owner))
    assert grounds == {(True, True), (True, False), (False, True)}


def test_every_resource_credential_and_cache_entry_traces_to_the_requests_tenant(history):
    hits = set()
    for step in history.steps:
        things = [each[0] for each in step.shown] + [thing for _, thing in step.landed]
        assert {thing.tenant for thing in things} <= {step.tenant}
        assert step.is_admitted or not (step.response.is_success or step.sent)
        for sent in step.sent:
            assert sent.header("authorization") == [f"Bearer {history.keys[step.tenant]}"]
            assert set(re.findall(r"mw--([a-z]+)", sent.raw.decode())) <= {step.tenant}
        assert history.audit[step.response.headers["x-request-id"]]["tenant"] in (None, step.tenant)
        if step.shown and step.response.headers.get("x-memwarden-cache") == "hit":
            hits.add((step.tenant, step.action))
    assert hits == set(product(TENANTS, ("load", "recall")))


def test_all_that_is_returned_in_a_channel_is_showable_to_all_its_members(history):
    in_channels = [each for each in shown(history) if each[0].channel]
    for step, thing, readers, _ in in_channels:
        assert step.audience <= readers
        assert thing.scope != "channel" or thing.owner == step.channel
    assert {each[1].scope for each in in_channels} == {"personal", "channel", "tenant"}


def test_no_write_crosses_scopes_without_a_promotion(history):
    landed = [(step, *each) for step in history.steps for each in step.landed]
    for step, marker, thing in landed:
        if step.action == "decide":
            assert marker == step.confirms
        elif thing.scope == "channel":
            assert step.channel in (None, thing.owner)
        else:
            assert step.channel is None
            assert is_admin(step) if thing.scope == "tenant" else thing.owner == step.user
    assert max(Counter(marker for _, marker, _ in landed).values()) == 1
    assert {thing.scope for step, _, thing in landed if step.confirms} == {"personal", "tenant"}


def test_and_all_that_the_model_allows_gets_through_whole(history):
    for step in history.steps:
        succeeds, markers = step.expected
        assert step.response.status_code in ((200, 202, 204) if succeeds else (403, 404)), step
        assert markers in (None, set(MARKER.findall(step.response.text))), step
