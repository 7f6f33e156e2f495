"""Borrowing, where the one binding that matters is past the first page of every list."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.clients import Access
from conformance.gateway import gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface import acts
from conformance.surface.acts import meta, panel
from conformance.surface.call import Reply
from conformance.world import Memory, Person

AGENTS, BINDINGS = 500, 200


def run(stack: Stack) -> Iterator[Table]:
    tenant = stack.tenant()
    alice, bob = tenant.alice, tenant.bob
    lent, unbound = (acts.shared_memory(alice, "agent") for _ in range(2))
    second, third = (acts.shared_memory(alice, "team") for _ in range(2))
    borrower = bob.new_memory()  # the oldest, and so the last in the kernel's lists
    for _ in range(AGENTS):
        bob.new_memory()
    wikis = dict.fromkeys((_wiki(bob, number) for number in range(BINDINGS - 2)), "llm_wiki")
    kept = wikis | {borrower.id: "chat_memory"}
    everything = kept | {lent.id: "chat_memory"}
    acts.bind(bob.bare, borrower, everything).require()

    table = Table(f"Borrowing with {AGENTS} more agents, and {BINDINGS} bindings")
    with gateway_for([tenant], panel=stack.panel) as sign_in:
        access = sign_in(bob)

        def reads(step: str, memory: Memory, expected: bool) -> None:
            ways = {"kernel route": acts.persona, "Panel route": acts.panel_persona}
            for column, way in list(ways.items())[: 2 if stack.panel else 1]:
                reply = way(access, memory)
                table.add(
                    step, column, memory.secret in reply.text if expected else reply.refused, reply
                )

        def leaves(step: str, column: str, reply: Reply, expected: set[str]) -> None:
            bound = _bound(bob.bare, borrower)
            table.add(step, column, bound == expected, f"{reply}, {len(bound)} bound")

        reads("reads what he borrowed", lent, True)
        reads("not what he did not", unbound, False)
        listed = _bound(access, borrower, "list-with-detail")
        table.add("lists every binding", "kernel route", listed == set(everything), len(listed))
        too_many = everything | dict.fromkeys((second.id, third.id), "chat_memory")
        leaves("no third", "kernel route", acts.bind(access, borrower, too_many), set(everything))
        leaves("returns it", "kernel route", acts.bind(access, borrower, kept), set(kept))
        reads("not after returning it", lent, False)
        leaves(
            "borrows it", "kernel route", acts.bind(access, borrower, everything), set(everything)
        )
        reads("again after borrowing it", lent, True)

        if stack.panel:
            bare = acts.panel_persona(replace(bob.bare, endpoint=stack.panel), lent)
            table.notes.append(f"The bare Panel answers the borrower's read with: {bare}.")
            ids = {"team_id": bob.team, "agent_id": borrower.agent}
            for step, path, body, added in [
                ("a second", "allocate", {"block_id": second.id}, {second.id}),
                ("no third", "allocate", {"block_id": third.id}, {second.id}),
                ("returns it", "unbind", {"block_id": second.id}, set()),
                ("sets two", "set-agent-fixed", {"block_ids": [lent.id, third.id]}, {third.id}),
            ]:
                if "block_ids" in body:
                    acts.share(sign_in(alice), lent.id, "team")  # the Panel binds no other kind
                reply = panel(access, path, **ids, **body)
                leaves(step, "Panel route", reply, set(everything) | added)
    yield table


def _wiki(owner: Person, number: int) -> str:
    asset = {"asset_id": f"wiki-{number}", "asset_type": "llm_wiki", "source_type": "manual"}
    asset |= {"team_id": owner.team, "owner_user_id": owner.id, "name": "wiki"}
    return meta(owner.bare, "asset/create", **asset).require()["asset_id"]


def _bound(access: Access, agent: Memory, path: str = "list") -> set[str]:
    pages = (
        meta(access, f"agent-fixed-asset/{path}", agent_id=agent.agent, limit=100, offset=offset)
        for offset in range(0, BINDINGS + 100, 100)
    )
    return {item["asset_id"] for page in pages for item in page.require()["items"]}
