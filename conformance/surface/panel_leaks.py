"""The Panel's own leaks: each must show on the bare Panel, and not through the gateway."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from conformance.clients import Access
from conformance.gateway import gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface import acts
from conformance.surface.acts import meta, panel
from conformance.surface.call import PANEL, Reply, send
from conformance.world import Memory, Person, Tenant, fill, settle

# Who tries, what he sends, and the word that he must not get back.
Leak = tuple[Person, Callable[[Access], Reply], str]


def run(stack: Stack) -> Iterator[Table]:
    if not stack.panel:
        return
    tenant, table = stack.tenant(), Table("The Panel's leaks, bare Panel / gateway")
    leaks = _leaks(tenant)
    his, hers = tenant.bob.new_memory(), tenant.alice.new_memory()
    for memory in (his, hers):  # the kernel lets the owner of the oldest fact update any fact
        fill([memory])
    settle([his, hers])

    with gateway_for([tenant], panel=stack.panel, kernel_keys=True) as sign_in:

        def both(person: Person) -> list[Access]:
            return [sign_in(person), replace(person.bare, endpoint=stack.panel)]

        for name, (person, attempt, word) in leaks.items():
            proxied, bare = map(attempt, both(person))
            leaked = [word in reply.text for reply in (bare, proxied)]
            held = leaked == [True, False] and (proxied.refused or not proxied.code)
            seen = f"{'read' if leaked[0] else bare} / {'read' if leaked[1] else proxied}"
            table.add(name, "observed", held, seen)

        proxied, bare = (_takes_over(access, his, hers) for access in both(tenant.bob))
        seen = " / ".join("changed" if taken else "intact" for taken in (bare, proxied))
        table.add("layer-update of her fact, as his own", "observed", bare and not proxied, seen)

        signed_in, bare = both(tenant.bob)
        nobody = {"api_key": "", "user_key": None}
        for name, access in (("anyone", replace(signed_in, **nobody)), ("a user", signed_in)):
            direct, proxied = map(_callback, (replace(bare, **nobody), access))
            held = not direct.code and proxied.status in (401, 403, 404) and bool(proxied.reason)
            table.add(
                f"the status callback, from {name}", "observed", held, f"{direct} / {proxied}"
            )
    yield table


def _leaks(tenant: Tenant) -> dict[str, Leak]:
    alice, bob, dave = tenant.alice, tenant.bob, tenant.dave
    leaver = tenant.new_person("leaver", joining=alice)
    withdrawn, shared, freed = (acts.shared_memory(alice, "team") for _ in range(3))
    bobs, leavers = bob.new_memory(), leaver.new_memory()
    acts.borrow(bobs, withdrawn)
    acts.borrow(leavers, shared)
    acts.share(alice.bare, withdrawn.id, "private")
    meta(alice.bare, "team-member/remove", team_id=alice.team, user_id=leaver.id).require()
    meta(alice.bare, "asset/delete", asset_ids=[freed.id]).require()
    asset = {"asset_id": freed.id, "asset_type": "chat_memory", "source_type": "manual"}
    meta(dave.bare, "asset/create", **asset, team_id=dave.team, owner_user_id=dave.id, name="n")

    def reads(person: Person, memory: Memory) -> Leak:
        return person, lambda access: acts.panel_persona(access, memory), memory.secret

    def lists(person: Person, path: str, memory: Memory, **body: str) -> Leak:
        return person, lambda access: panel(access, path, **body), memory.secret

    return {
        "a borrower, after she makes it private": reads(bob, withdrawn),
        "a borrower, after leaving the team": reads(leaver, shared),
        "team-assets, without membership": lists(dave, "team-assets", shared, team_id=alice.team),
        "agent-fixed, with a private entry": lists(
            bob, "agent-fixed", withdrawn, agent_id=bobs.agent
        ),
        "agent-fixed, after leaving": lists(leaver, "agent-fixed", shared, agent_id=leavers.agent),
        "her asset id, registered again": reads(dave, freed),
    }


def _takes_over(access: Access, his: Memory, hers: Memory) -> bool:
    before = hers.layers()
    panel(access, "layer-update", block_id=his.id, layer="L1", id=hers.fact_id(), content="Mine")
    return hers.layers() != before


def _callback(access: Access) -> Reply:
    body = {"knowledge_id": "wiki-1", "type": "wiki", "status": "failed"}
    return send(
        access, f"{PANEL}knowledge/status-callback", body | {"service_id": access.service_id}
    )
