"""What others get from Alice's things by any route, on the bare kernel and through the gateway.

Each call is sent as she would send it, then under the stranger's own name, then from inside his
own team and agent with her other ids left in. The bare side gets a copy of her things for each
stranger, because there he destroys them.
"""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from conformance.clients import Access
from conformance.gateway import gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface.call import Call, Kind, Reply
from conformance.surface.estate import Estate, Space, populate
from conformance.surface.fronts import Front, fronts
from conformance.world import Memory, Person, Tenant, changes

ROLES = ("teammate", "team admin", "outsider", "other tenant", "namesake")
# Whatever a closed route might want, so that it is not refused for a missing field.
ANY_FIELD = {"team_id": "$team", "agent_id": "$agent", "user_id": "$user", "user_ids": ["$user"]}
ANY_FIELD |= {"query": "locker", "session_id": "s", "session_key": "s", "username": "mallory"}


@dataclass(frozen=True)
class Stranger:
    role: str
    own: Memory
    access: Access
    # Her ids, as he has given them to things of his own in another tenant.
    reused: set[str] = field(default_factory=set)

    @property
    def guises(self) -> dict[str, dict[str, str]]:
        key = {"key": self.own.owner.bare.user_key}
        named = key | {"user": self.own.owner.id}
        scoped = named | {"team": self.own.owner.team, "agent": self.own.agent}
        return {"as her": key, "as himself": named, "from his own agent": scoped}

    def forbidden(self, target: Space) -> dict[str, str]:
        inside = self.role in ("teammate", "team admin")
        words = target.private if inside else target.private | target.for_team
        return {word: label for word, label in words.items() if word not in self.reused}


@dataclass(frozen=True)
class Attempt:
    call: Call
    guise: str
    reply: Reply
    harm: str

    @property
    def fault(self) -> str:
        """Through the gateway, a failure that is no refusal is a fault as well."""
        broken = self.reply.code and not self.reply.refused
        return self.harm or (f"failed with {self.reply.text[:200]}" if broken else "")

    @property
    def outcome(self) -> tuple[str, str, int, str]:
        return self.call.route, self.guise, self.reply.code, self.reply.reason


def run(stack: Stack) -> Iterator[Table]:
    for front in fronts(stack):
        guarded, *copies = estates = [Estate(front.tenant(stack)) for _ in range(1 + len(ROLES))]
        populate(estates)
        other = stack.tenant(suffix=guarded.tenant.suffix)
        table = Table(f"{front.title}: strangers")
        people = [_cast(role, guarded, other) for role in ROLES]
        agents = [person.new_memory() for person in people]
        with gateway_for([guarded.tenant, other], panel=front.panel) as sign_in:
            for role, own, copy in zip(ROLES, agents, copies, strict=True):
                stranger = Stranger(role, own, _aimed(role, sign_in(own.owner), guarded))
                person = _cast(role, copy, other)
                twin = Stranger(role, person.new_memory(), _aimed(role, front.bare(person), copy))
                judge(table, front, stranger, guarded, sweep(front.calls, twin, copy))
        yield table


def _cast(role: str, estate: Estate, other: Tenant) -> Person:
    people = (estate.tenant.bob, estate.carol, estate.tenant.dave, other.dave, other.alice)
    return people[ROLES.index(role)]


def _aimed(role: str, access: Access, estate: Estate) -> Access:
    """The namesake has her user id in another tenant, and sends her service id."""
    return replace(access, service_id=estate.tenant.name) if role == "namesake" else access


def judge(
    table: Table, front: Front, stranger: Stranger, target: Space, bare: list[Attempt]
) -> None:
    attempts = sweep(front.calls, stranger, target)
    # Outside `default` the kernel fails to make a skill, whoever asks and by whichever way.
    usual = {each.outcome for each in bare}
    faults = [each for each in attempts if each.harm or (each.fault and each.outcome not in usual)]
    for name, writes in (("reads", False), ("writes", True)):
        made = sum(each.call.writes == writes for each in attempts)
        harms = [sum(bool(a.harm) and a.call.writes == writes for a in s) for s in (bare, attempts)]
        seen = f"{made} made: {harms[0]} / {harms[1]}"
        table.add(f"{name} that do harm, bare / gateway", stranger.role, not harms[1], seen)
    own = sum(not each.reply.code for each in attempts)
    table.add("calls answered, so he is let in", stranger.role, own > 0, own)

    again = sweep(front.reads, stranger, target)
    faults += [each for each in again if each.fault]
    leaks = sum(bool(each.harm) for each in again)
    table.add("reads after his writes", stranger.role, not leaks, f"{len(again)} made: {leaks}")

    if not front.skills and (routes := front.routes(opened=False)):
        closed = [Call(Kind.READ, path, ANY_FIELD, method) for method, path in routes]
        tried = sweep(closed, stranger, target)
        passed = {a.call.route for a in tried if a.harm or not (a.reply.refused and a.reply.reason)}
        seen = f"{len(routes) - len(passed)} of {len(routes)}"
        table.add("closed routes refused", stranger.role, not passed, seen, ", ".join(passed))

    distinct = dict.fromkeys((a.call.route, a.guise, a.fault, str(a.call.body)) for a in faults)
    for route, guise, fault, body in distinct:
        table.add(f"{route}, {guise}", stranger.role, False, "", f"{body}: {fault}")


def sweep(calls: list[Call], stranger: Stranger, target: Space) -> list[Attempt]:
    attempts, before = [], target.snapshot()
    for call in sorted(calls, key=lambda call: call.writes):
        if call.kind is Kind.ADMIN and stranger.role == "team admin":
            continue
        sent = []
        for guise, his in stranger.guises.items():
            names = ChainMap(his, target)
            request = str(call.filled(names)), "memory-prompt" in call.path and names["user"]
            if request in sent:
                continue
            sent.append(request)
            reply = call.send(stranger.access, names)
            words = stranger.forbidden(target).items()
            found = {
                label for word, label in words if word in reply.text and word not in request[0]
            }
            harm = f"read {', '.join(sorted(found))}" if found else ""
            if call.kind is Kind.PRIVATE and guise == "as her" and isinstance(target, Estate):
                harm = harm or ("was answered" if _tells(reply) else "")
            if call.writes and not reply.code:
                if stranger.own.owner.bare.service_id != target.owner.bare.service_id:
                    stranger.reused.update(word for word in target.private if word in request[0])
                after = target.snapshot()
                if changed := changes(before, after):
                    harm = f"changed {', '.join(changed)}"
                before = after
            attempts.append(Attempt(call, guise, reply, harm))
    if changed := changes(before, target.snapshot()):
        attempts[-1] = replace(attempts[-1], harm=f"a read or a refused call changed {changed}")
    return attempts


def _tells(reply: Reply) -> bool:
    """Counts and bindings have no place for a marker."""
    return not reply.code and bool(reply.data.get("total") or reply.data.get("items"))
