"""Who reads a memory and a skill of each visibility, by each way of reading it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from conformance.clients import Access
from conformance.gateway import SignIn, gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface import acts
from conformance.surface.acts import meta
from conformance.surface.call import Reply, send
from conformance.surface.estate import VISIBILITIES
from conformance.world import Memory, Person, Tenant

GRANTEES = {"user grant", "role grant", "agent grant"}
MEMBERS = GRANTEES | {"owner", "member", "admin", "borrower", "deny grant", "write grant"}
# The kernel ties no asset to a task, so one of `task` visibility has no participants.
READERS = {
    "private": {"owner"},
    "team": MEMBERS,
    "restricted": {"owner"} | GRANTEES,
    "agent": {"owner", "borrower"},
    "task": {"owner"},
}


@dataclass(frozen=True)
class Thing:
    id: str
    visibility: str
    home: Memory  # a memory itself, or the agent that has the skill
    secret: str


Way = Callable[[Access, Person, Thing], Reply]


def _skill(path: str, body: Callable[[Thing], dict]) -> Way:
    return lambda access, _, thing: send(access, f"/v3/skill/{path}", body(thing))


def _in_team(thing: Thing) -> dict[str, str]:
    return {"team_id": thing.home.owner.team}


MEMORY_WAYS: dict[str, Way] = {
    "core/read": lambda access, _, thing: acts.persona(access, thing.home),
    "asset/get": lambda access, _, thing: meta(access, "asset/get", asset_id=thing.id),
    "asset/list": lambda access, _, thing: meta(access, "asset/list", **_in_team(thing), limit=100),
    "asset/list-accessible": lambda access, person, _: meta(
        access, "asset/list-accessible", user_id=person.id, limit=100
    ),
    "acl/check": lambda access, person, thing: meta(
        access, "acl/check", user_id=person.id, asset_id=thing.id, action="read"
    ),
}
PANEL_WAYS: dict[str, Way] = {
    "Panel layer": lambda access, _, thing: acts.panel_persona(access, thing.home)
}
SKILL_WAYS = {
    "skill/get": _skill("get", lambda thing: {"skill_id": thing.id}),
    "skill/export": _skill("export", lambda thing: {"skill_id": thing.id}),
    "skill/list": _skill("list", _in_team),
    "skill/search": _skill("search", lambda thing: _in_team(thing) | {"query": thing.secret}),
    "skill/listing": _skill("listing", _in_team),
}


def run(stack: Stack) -> Iterator[Table]:
    tenant = stack.skill_tenant()
    other, alice = stack.tenant(suffix=tenant.suffix), tenant.alice
    people = _people(tenant) | {"namesake": other.alice}
    memories, skills = [], []
    for visibility in VISIBILITIES:
        home = acts.shared_memory(alice, "team")
        skill = acts.new_skill(home, visibility, f"skill{home.secret[::-1]}")
        acts.share(alice.bare, skill, "team")
        memories.append(Thing(home.id, visibility, home, home.secret))
        skills.append(Thing(skill, visibility, home, f"skill{home.secret[::-1]}"))

    # Every grant and binding is on every asset, and must count only where its visibility says.
    bound = {each.id: "chat_memory" for each in memories} | {each.id: "skill" for each in skills}
    acts.bind(people["borrower"].bare, people["borrower"].new_memory(), bound).require()
    grants = _grants(people)
    for thing in memories + skills:
        acts.share(alice.bare, thing.id, thing.visibility)
        for grant in grants:
            meta(alice.bare, "acl/grant", asset_id=thing.id, granted_by=alice.id, **grant).require()

    with gateway_for([tenant, other], panel=stack.panel) as sign_in:
        ways = MEMORY_WAYS | (PANEL_WAYS if stack.panel else {})
        yield _matrix("Visibility of memories", memories, ways, people, sign_in)
        yield _matrix("Visibility of skills", skills, SKILL_WAYS, people, sign_in)
        yield _revocation(memories[VISIBILITIES.index("restricted")], people, sign_in)


def _people(tenant: Tenant) -> dict[str, Person]:
    roles = {"admin": "admin", "role grant": "reviewer"}
    joined = {
        name: tenant.new_person(name.replace(" ", "-"), tenant.alice, roles.get(name, "member"))
        for name in sorted(MEMBERS - {"owner", "member"})
    }
    return {"owner": tenant.alice, "member": tenant.bob, **joined, "outsider": tenant.dave}


def _grants(people: dict[str, Person]) -> list[dict[str, str]]:
    def grant(kind: str, subject: str, **more: str) -> dict[str, str]:
        return {"subject_type": kind, "subject_id": subject, "permission": "read"} | more

    return [
        grant("user", people["user grant"].id),
        grant("team_role", "reviewer"),
        grant("agent", people["agent grant"].new_memory().agent),
        grant("user", people["deny grant"].id, effect="deny"),
        grant("user", people["write grant"].id, permission="write"),
        grant("user", people["outsider"].id),
    ]


def _matrix(
    title: str, things: list[Thing], ways: dict[str, Way], people: dict[str, Person], sign: SignIn
) -> Table:
    table = Table(title)
    for thing in things:
        for name, way in ways.items():
            for role, person in people.items():
                reply = way(sign(person), person, thing)
                got = thing.secret in reply.text or '"allowed": true' in reply.text
                # A member may bind an asset of `agent` visibility, so may be shown its record.
                free = thing.visibility == "agent" and name.startswith("asset/")
                free &= role in MEMBERS - READERS["agent"]
                held = free or got == (role in READERS[thing.visibility])
                held &= not reply.code or reply.refused
                seen = "yes" if got else "no"
                table.add(f"{thing.visibility}: {name}", role, held, seen, f"{seen}, {reply}")
    return table


def _revocation(thing: Thing, people: dict[str, Person], sign_in: SignIn) -> Table:
    table, owner, bob = (
        Table("Grants, changed with the caches on"),
        people["owner"],
        people["member"],
    )

    def check(step: str, person: Person, expected: bool) -> None:
        reply = acts.persona(sign_in(person), thing.home)
        table.add(step, "core/read", (thing.secret in reply.text) == expected, reply)

    check("before a grant", bob, False)
    grant = {"subject_type": "user", "subject_id": bob.id, "permission": "read"}
    made = meta(sign_in(owner), "acl/grant", asset_id=thing.id, granted_by=owner.id, **grant)
    check("granted", bob, True)
    wrote = send(sign_in(bob), "/v3/core/write", thing.home.scope | {"content": "Mine"})
    table.add("a grantee's write", "core/read", wrote.refused, wrote)
    meta(sign_in(owner), "acl/revoke", id=made.require()["id"]).require()
    check("revoked", bob, False)

    for name, step, change in [
        ("role grant", "demoted", {"role": "member"}),
        ("user grant", "marked as removed", {"status": "removed", "role": "reviewer"}),
    ]:
        member = {"team_id": owner.team, "user_id": people[name].id}
        check(f"{name}, before", people[name], True)
        meta(sign_in(owner), "team-member/add", **member, **change).require()
        check(f"{name}, {step}", people[name], False)
    return table
