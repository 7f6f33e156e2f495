"""Random people share, borrow, revoke, write and read, with the caches on.

The expected outcomes come from the small model below, which shares no code with the gateway.
Requests race in rounds. A reply may then reflect any state that the round passed through, but
once a round is over, exactly one state is right.
"""

import random
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import pytest

from tests.support.gateway import signed_in
from tests.support.office import Memory, Office

ROUNDS, RACERS = 12, 10
USERS = ("alice", "bob", "carol", "dave", "erin")
VISIBILITIES = ("private", "team", "team", "agent", "agent", "restricted")
MARKER = re.compile(r"marker\w+")

# For each route: the rest of its body, and whether it must show every message of the memory.
READS = {
    "/v3/conversation/query": ({"limit": 100}, True),
    "/v2/atomic/query": ({"limit": 100}, True),
    "/v3/scenario/read": ({"path": "notes.md"}, True),
    "/v3/conversation/search": ({"query": "note", "limit": 100}, True),
    "/v2/core/read": ({}, False),
}


@dataclass(eq=False)
class Shelf:
    """What the model knows of one memory."""

    tenant: str
    memory: Memory
    visibility: str
    borrows: list = field(default_factory=list)
    markers: set = field(default_factory=set)


class World:
    def __init__(self, rng, offices):
        self.rng, self.offices, self.serial = rng, offices, count()
        self.members, self.founders, self.shelves, self.home = {}, {}, [], {}
        for tenant, office in offices.items():
            office.hire("erin")
            for _ in range(2):
                founder, *others = rng.sample(USERS, rng.randint(2, 4))
                team = office.found_team(founder, *others)
                self.members[team], self.founders[team] = {founder, *others}, (tenant, founder)
                for owner in (founder, *others):
                    self.add_shelf(tenant, team, owner)

    def add_shelf(self, tenant, team, owner):
        office = self.offices[tenant]
        shelf = Shelf(tenant, office.new_agent(owner, team), self.rng.choice(VISIBILITIES))
        self.shelves.append(shelf)
        self.home[shelf.memory.marker] = shelf
        shelf.markers.add(marker := self.new_marker(shelf))
        office.say(shelf.memory, f"note {marker}")
        office.call("core/write", **shelf.memory.ids, content=shelf.memory.marker)
        office.share(shelf.memory, shelf.visibility)

    def new_marker(self, shelf):
        marker = f"marker{next(self.serial)}"
        self.home[marker] = shelf
        return marker

    def is_lent(self, shelf, user):
        return shelf.visibility in ("team", "agent") and user in self.members[shelf.memory.team]

    def ground(self, person, shelf):
        """Why this person may read the shelf, or None."""
        tenant, user = person
        if tenant != shelf.tenant:
            return None
        if user == shelf.memory.owner:
            return "owner"
        if not self.is_lent(shelf, user):
            return None
        if shelf.visibility == "team":
            return "teammate"
        theirs = (each for each in self.shelves if self.owner_of(each) == person)
        return "borrower" if any(shelf in each.borrows for each in theirs) else None

    def owner_of(self, shelf):
        return shelf.tenant, shelf.memory.owner

    def someone(self, shelf):
        """Mostly people near the shelf, since they are the hard cases."""
        if self.rng.random() < 0.75:
            return shelf.tenant, self.rng.choice(USERS)
        return self.rng.choice(list(self.offices)), self.rng.choice(USERS)

    def readers(self):
        people = [(tenant, user) for tenant in self.offices for user in USERS]
        return {(p, shelf) for p in people for shelf in self.shelves if self.ground(p, shelf)}

    def change(self):
        """A random write: who sends what, whether it must succeed, and its effect if it does."""
        shelf = self.rng.choice(self.shelves)
        person = self.owner_of(shelf) if self.rng.random() < 0.8 else self.someone(shelf)
        kind = self.rng.choice([self.share] * 4 + [self.borrow] * 4 + [self.say] * 2 + [self.clear])
        path, body, valid, effect = kind(shelf)
        return person, path, body, valid and person == self.owner_of(shelf), effect

    def share(self, shelf):
        visibility = self.rng.choice(VISIBILITIES)
        body = {"asset_id": shelf.memory.id, "visibility": visibility}
        return "meta/asset/update", body, True, lambda: setattr(shelf, "visibility", visibility)

    def borrow(self, shelf):
        mates = [s for s in self.shelves if s is not shelf and s.memory.team == shelf.memory.team]
        lent = [each for each in mates if self.is_lent(each, shelf.memory.owner)]
        pool = lent if self.rng.random() < 0.8 else mates
        wanted = self.rng.sample(pool, min(len(pool), self.rng.choice([0, 1, 2, 2, 2, 3])))
        body = {"agent_id": shelf.memory.agent, "bindings": [s.memory.binding for s in wanted]}
        valid = len(wanted) <= 2 and all(each in lent for each in wanted)
        return "meta/agent-fixed-asset/set", body, valid, lambda: setattr(shelf, "borrows", wanted)

    def say(self, shelf):
        marker = self.new_marker(shelf)
        body = shelf.memory.ids | {"messages": [{"role": "user", "content": f"note {marker}"}]}
        return "conversation/add", body, True, lambda: shelf.markers.add(marker)

    def clear(self, shelf):
        return "chat-memory/clear", {"memory_ids": [shelf.memory.id]}, True, shelf.markers.clear

    def dismiss_someone(self):
        team = self.rng.choice(list(self.members))
        tenant, founder = self.founders[team]
        if others := sorted(self.members[team] - {founder}):
            user = self.rng.choice(others)
            self.offices[tenant].call(
                "meta/team-member/remove", founder, team_id=team, user_id=user
            )
            self.members[team].remove(user)


class Run:
    def __init__(self, world, gateway, background):
        self.world, self.gateway, self.background = world, gateway, background
        self.tally = Counter()

    def post(self, person, path, body):
        tenant, user = person
        return self.gateway.post(signed_in(user, tenant), path, body)

    def random_read(self):
        rng = self.world.rng
        shelf = rng.choice(self.world.shelves)
        person, path = self.world.someone(shelf), rng.choice(list(READS))
        if rng.random() < 0.2:
            return (
                person,
                "meta/agent-fixed-asset/list-with-detail",
                {"agent_id": shelf.memory.agent},
            )
        claimed = rng.choice([shelf.memory.owner, person[1]])
        return person, path, shelf.memory.ids | {"user_id": claimed} | READS[path][0]

    def assert_no_leak(self, person, response, readers):
        for marker in MARKER.findall(response.text + str(response.headers)):
            assert (person, self.world.home[marker]) in readers, f"{person} saw {marker}"

    def race(self):
        """Reads are in flight while a few writes go through, one after another."""
        reads = [self.random_read() for _ in range(RACERS)]
        racing = [(read[0], self.background(self.post, *read)) for read in reads]
        readers = self.world.readers()
        for _ in range(4):
            person, path, body, allowed, effect = self.world.change()
            response = self.post(person, path, body)
            assert response.is_success == allowed, (person, path, response.text)
            self.assert_no_leak(person, response, readers)
            if allowed:
                effect()
            readers |= self.world.readers()
        for person, future in racing:
            self.assert_no_leak(person, future.result(), readers)

    def ask_in_a_group(self):
        """A channel is shown only what each of its members may read."""
        rng, shelf = self.world.rng, self.world.rng.choice(self.world.shelves)
        group = sorted({shelf.memory.owner, *rng.sample(USERS, rng.randint(1, 3))})
        self.gateway.root(f"tenants/{shelf.tenant}/channels/red", "PUT", members=group)
        asker = signed_in(shelf.memory.owner, shelf.tenant) | {"x-memory-channel": "red"}
        response = self.gateway.post(asker, "core/read", shelf.memory.ids)
        may_all_read = all(self.world.ground((shelf.tenant, user), shelf) for user in group)
        assert response.status_code == (200 if may_all_read else 403), group
        self.tally["shown to a group" if may_all_read else "kept from a group"] += 1

    def settle(self, pairs, path):
        """With nothing in flight, each gets every marker or is refused, as the model says."""
        readers = self.world.readers()
        extra, shows_messages = READS[path]
        for person, shelf in pairs:
            response = self.post(person, path, shelf.memory.ids | extra)
            ground = self.world.ground(person, shelf)
            assert response.status_code in ((200,) if ground else (403, 404)), (person, ground)
            self.assert_no_leak(person, response, readers)
            if ground and shows_messages:
                assert set(MARKER.findall(response.text)) == shelf.markers
            self.tally[ground or "refused"] += 1
            self.tally[response.headers.get("x-memwarden-cache")] += 1


def play(seed, http, kernel, office, deploy, background, facts_ttl, between_rounds=None):
    rng = random.Random(seed)
    offices = {"acme": office, "globex": Office(http, kernel.url)}
    gateway = deploy(
        tenants={"globex": offices["globex"].as_tenant()}, cache={"facts_ttl": facts_ttl}
    )
    run = Run(world := World(rng, offices), gateway, background)
    path = rng.choice([path for path, (_, shows_messages) in READS.items() if shows_messages])
    for _ in range(ROUNDS):
        before = world.readers()
        run.race()
        if between_rounds:
            between_rounds(world)
        for _ in range(3):
            run.ask_in_a_group()
        # Everyone whose access has just begun or ended, and everyone who has it.
        pairs = sorted(before | world.readers(), key=lambda p: (p[0], world.shelves.index(p[1])))
        strangers = [(world.someone(shelf), shelf) for shelf in rng.sample(world.shelves, 4)]
        run.settle(pairs + strangers, path)
    return run.tally


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 3))]
)
def test_nothing_leaks_and_nothing_is_lost(seed, http, kernel, office, deploy, background):
    tally = play(seed, http, kernel, office, deploy, background, facts_ttl=600)
    assert all(tally[each] for each in ("owner", "teammate", "borrower", "refused", "hit", "miss"))
    assert min(tally["shown to a group"], tally["kept from a group"]) > 0


@pytest.mark.slow
def test_nor_when_members_are_removed_behind_the_gateway(http, kernel, office, deploy, background):
    def sometimes_dismiss(world):
        if world.rng.random() < 0.35:
            world.dismiss_someone()
            time.sleep(0.1)

    tally = play(4, http, kernel, office, deploy, background, 0.1, sometimes_dismiss)
    assert all(tally[each] for each in ("owner", "teammate", "refused", "hit"))
