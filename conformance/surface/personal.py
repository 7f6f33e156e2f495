"""With `tencentdb-personal`, people who all send the same made-up ids each have their own space."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from conformance.clients import Access
from conformance.gateway import gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface.estate import Space, populate
from conformance.surface.fronts import PERSONAL, coverage
from conformance.surface.owners import blurred, compare_writes, difference, label
from conformance.surface.strangers import Stranger, judge, sweep
from conformance.world import Memory, Person, Tenant


def run(stack: Stack) -> Iterator[Table]:
    home, other, *bare = [Tenant(stack.kernel) for _ in range(5)]
    with gateway_for([home, other], profile=PERSONAL.profile) as sign_in:

        def access(person: Person) -> Access:
            return replace(sign_in(person), user_key=None)

        hers = _space(access(home.alice))
        direct, *copies = [_registered(tenant) for tenant in bare]
        populate([hers, direct, *copies])
        yield _reads(direct, hers)

        table = Table(f"{PERSONAL.profile}: strangers")
        for role, person, elsewhere, copy in [
            ("same tenant", home.bob, bare[1].bob.bare, copies[0]),
            ("namesake in another", other.alice, other.alice.bare, copies[1]),
        ]:
            own = Memory(replace(person, team="mine"), "mine", "")
            harms = sweep(PERSONAL.calls, Stranger(role, own, elsewhere), copy)
            judge(table, PERSONAL, Stranger(role, own, access(person)), hers, harms)
        yield table
        yield compare_writes(PERSONAL, direct, {"a token": (hers, hers.owner.bare)})
    yield coverage([PERSONAL])


def _space(access: Access) -> Space:
    """The kernel keeps L2 and L3 by these ids alone, so they differ from run to run."""
    team, agent = (f"{kind}-{secrets.token_hex(5)}" for kind in ("team", "agt"))
    return Space(Person("alice", team, access), agent)


def _registered(tenant: Tenant) -> Space:
    return Space(tenant.alice, tenant.alice.new_memory().agent)


def _reads(direct: Space, hers: Space) -> Table:
    table = Table(f"{PERSONAL.profile}: the owner's reads")
    for number, call in enumerate(PERSONAL.reads, 1):
        bare, proxied = (call.send(space.owner.bare, space) for space in (direct, hers))
        expected, got = blurred(bare.data), blurred(proxied.data)
        held = not bare.code and expected == got
        seen = "same" if held else f"{bare} / {proxied}"
        table.add(label(number, call), "a token", held, seen, difference(expected, got))
    return table
