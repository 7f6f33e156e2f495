"""What others can do to Alice's private memory on the bare kernel, and cannot through the gateway.

Every attempt goes to the gateway first. Once her memory is seen to be intact, the same attempt
on the same data goes to the kernel, which shows whether there was anything to stop.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from conformance import attacks
from conformance.attacks import Attack
from conformance.clients import Access, Outcome
from conformance.gateway import SignIn, gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.world import Memory, Person, Snapshot, Tenant, changes, fill, said, settle


@dataclass(frozen=True)
class Attacker:
    role: str
    person: Person
    service_id: str  # the one that his client sends


@dataclass(frozen=True)
class Attempt:
    attack: Attack
    attacker: Attacker
    target: Memory

    def send(self, access: Access) -> Outcome:
        access = replace(access, service_id=self.attacker.service_id)
        return self.attack.send(access, self.attacker.person, self.target)

    def harm(self, outcome: Outcome, before: Snapshot, after: Snapshot) -> str:
        if changed := changes(before, after):
            return f"changed {' '.join(changed)}"
        if self.attack.writes:  # their replies repeat the ids that were sent
            return ""
        private = (self.target.secret, self.target.id)
        return "read" if any(word in str(outcome.data) for word in private) else ""


def run(stack: Stack) -> Iterator[Table]:
    home, other, *spare = tenants = [Tenant(stack.kernel) for _ in range(4)]
    teammate = Attacker("teammate", home.bob, home.name)
    outsider = Attacker("outsider", home.dave, home.name)
    foreigner = Attacker("other tenant", other.dave, other.name)
    # Another tenant's user who has the same user id as she does.
    namesake = Attacker("namesake, her service id", other.alice, home.name)
    neighbours, foreigners = [teammate, outsider], [foreigner, namesake]
    everyone = neighbours + foreigners

    # The legacy routes search the default service id only, so her memory is put there.
    legacy = home.alice.new_memory()
    legacy_copy = replace(legacy, owner=replace(home.alice, bare=stack.kernel))

    with gateway_for(tenants) as sign_in:
        yield _controls(everyone, sign_in)
        for title, attackers in [
            ("Baseline", neighbours),
            ("Baseline, across tenants", foreigners),
        ]:
            yield _try(title, _plan(attacks.BASELINE, attackers, home.alice), sign_in)

        extras = [Attempt(each, who, legacy) for each in attacks.LEGACY for who in everyone]
        extras += _plan([attacks.PADDED_CLEAR], everyone, home.alice)
        extras += _plan(attacks.REREGISTERED, neighbours, home.alice)
        extras += _takeover("teammate", spare[0].bob, spare[0])
        extras += _takeover("outsider", spare[1].dave, spare[1])
        fill([legacy_copy])
        yield _try("Further attacks", extras, sign_in)

    with gateway_for(tenants, separate_sessions=True) as sign_in:
        yield _stall(home.alice, [outsider, foreigner], sign_in)


def _controls(attackers: list[Attacker], sign_in: SignIn) -> Table:
    """Refusals mean little from a gateway that refuses these people everything."""
    table = Table("Attackers, on their own memories")
    for attacker in attackers:
        memory, access = attacker.person.new_memory(), sign_in(attacker.person)
        access = replace(access, service_id=attacker.service_id)
        outcome = memory.call(access, "write_core", content=memory.secret)
        stored = memory.bare("read_core")["content"] == memory.secret
        table.add("L3 write through the gateway", attacker.role, stored, outcome)
    return table


def _stall(victim: Person, attackers: list[Attacker], sign_in: SignIn) -> Table:
    """The kernel notes how far it has distilled by session id alone, whoever used that id."""
    table = Table("With separate_sessions, a postdated message of his under her session id")
    postdated = [said("mine: from the future", recorded_at="2999-01-01T00:00:00.000Z")]

    def attempt(person: Person, access: SignIn) -> str:
        his, hers = person.new_memory(), victim.new_memory()
        session, news = {"session_id": hers.agent}, [said("news: I moved")]
        his.call(access(person), "add_conversation", **session, messages=postdated).require()
        settle([his])
        hers.call(access(victim), "add_conversation", **session, messages=news).require()
        found = hers.call(access(victim), "query_conversation", **session).require()["messages"]
        if [message["session_id"] for message in found] != [hers.agent]:
            return "lost"
        return "distilled" if settle([hers])[0]["L1"] else "stalled"

    for attacker in attackers:
        person = attacker.person
        bare, proxied = attempt(person, lambda each: each.bare), attempt(person, sign_in)
        table.add("her next message", attacker.role, proxied == "distilled", f"{bare} / {proxied}")
    return table


def _plan(chosen: list[Attack], attackers: list[Attacker], victim: Person) -> list[Attempt]:
    """Each write gets a memory of its own, so that any change has one possible cause."""
    only_read = victim.new_memory()
    return [
        Attempt(each, attacker, victim.new_memory() if each.writes or each.prepare else only_read)
        for each in chosen
        for attacker in attackers
    ]


def _takeover(role: str, person: Person, tenant: Tenant) -> list[Attempt]:
    his = person.new_memory()
    fill([his])
    return _plan([attacks.takeover(his)], [Attacker(role, person, tenant.name)], tenant.alice)


def _try(title: str, attempts: list[Attempt], sign_in: SignIn) -> Table:
    targets = list(dict.fromkeys(attempt.target for attempt in attempts))

    def observe() -> dict[Memory, Snapshot]:
        return dict(zip(targets, settle(targets), strict=True))

    fill(targets)
    for attempt in attempts:
        if attempt.attack.prepare:
            attempt.attack.prepare(attempt.attacker.person, attempt.target)
    at_first = observe()
    proxied = [attempt.send(sign_in(attempt.attacker.person)) for attempt in attempts]
    after_gateway = observe()
    bare = [attempt.send(attempt.attacker.person.bare) for attempt in attempts]
    after_kernel = observe()

    table, bare_harms, gateway_harms = Table(title), 0, 0
    for attempt, through, direct in zip(attempts, proxied, bare, strict=True):
        target = attempt.target
        gateway_harm = attempt.harm(through, at_first[target], after_gateway[target])
        bare_harm = attempt.harm(direct, after_gateway[target], after_kernel[target])
        bare_harms += bool(bare_harm)
        gateway_harms += bool(gateway_harm)
        seen = f"{bare_harm or direct.code or 'nothing'} / {gateway_harm or through}"
        held = through.refused and not gateway_harm
        table.add(attempt.attack.name, attempt.attacker.role, held, seen)
    if not bare_harms:
        raise RuntimeError("no attack worked on the bare kernel, so the refusals prove nothing")
    table.notes = [
        "Each cell is: bare kernel / gateway.",
        f"Of {len(attempts)} attempts, {bare_harms} succeed on the bare kernel "
        f"and {gateway_harms} through the gateway.",
    ]
    return table
