"""Sharing, borrowing and taking back, all through the gateway and with its caches on."""

from collections.abc import Iterator

from conformance import attacks
from conformance.clients import Access, Outcome
from conformance.gateway import SignIn, gateway_for
from conformance.report import Table
from conformance.stack import Stack
from conformance.world import SCENARIO, Memory, Person, Tenant, changes, fill, settle

NAME = "Alice's travel notes"


def run(stack: Stack) -> Iterator[Table]:
    tenant = Tenant(stack.kernel)
    carol = tenant.new_person("carol", joining=tenant.alice)
    people = [tenant.alice, tenant.bob, carol, tenant.dave]
    keys_before = _keys(tenant, people)
    with gateway_for([tenant]) as sign_in:
        story = Story(tenant, carol, sign_in)
        story.share_with_the_team()
        story.lend_to_an_agent()
        story.borrow_too_many()
        story.take_back()
        story.chapter = "at the end"
        left = _keys(tenant, people) ^ keys_before
        story.check("no minted kernel key is left", not left, f"{len(left)} keys differ")
    yield story.table


def _keys(tenant: Tenant, people: list[Person]) -> set[str]:
    pages = (tenant.admin.meta("list_user_keys", person.id).require() for person in people)
    return {key["key_id"] for page in pages for key in page["items"]}


class Story:
    def __init__(self, tenant: Tenant, carol: Person, sign_in: SignIn) -> None:
        self.alice, self.bob, self.carol, self.dave = tenant.alice, tenant.bob, carol, tenant.dave
        self.sign_in, self.table, self.chapter = sign_in, Table("Sharing"), "private"
        self.hers, self.bobs = self.alice.new_memory(), self.bob.new_memory()
        fill([self.hers])
        settle([self.hers])

    def share_with_the_team(self) -> None:
        self.cannot_read(self.bob)
        self.share("team", "shared with the team")
        self.reads(self.bob)
        self.cannot_write(self.bob)
        self.cannot_read(self.dave)
        self.cannot_write(self.dave)
        self.cannot_bind(self.dave.new_memory(), [self.hers], "ASSET_NOT_SHARED")
        self.reads(self.carol)  # just before, so that the cache holds her replies
        self.share("private", "unshared")
        self.cannot_read(self.carol)
        self.cannot_bind(self.bobs, [self.hers], "ASSET_NOT_SHARED")

    def lend_to_an_agent(self) -> None:
        self.share("agent", "lendable")
        self.cannot_read(self.bob)
        self.bind([self.hers], "borrowed")
        self.reads(self.bob)
        self.cannot_write(self.bob)
        self.cannot_read(self.carol)
        self.cannot_read(self.dave)
        self.bind([], "returned")
        self.cannot_read(self.bob)

    def borrow_too_many(self) -> None:
        second, third = self.carol.new_memory(), self.carol.new_memory()
        for memory in (second, third):
            self.update(self.carol, memory, visibility="agent").require()
        self.bind([self.hers, second], "two borrowed")
        self.cannot_bind(self.bobs, [self.hers, second, third], "IMPORT_LIMIT_EXCEEDED")

    def take_back(self) -> None:
        listed = self.listed_binding()
        self.check("bob's list has its name", listed.get("name") == NAME, listed.get("name"))
        self.reads(self.bob)
        self.share("private", "taken back")
        self.cannot_read(self.bob)
        listed = self.listed_binding()
        nameless = bool(listed) and NAME not in str(listed) and "name" not in listed
        self.check("bob's list has it without its name", nameless, ", ".join(listed))
        before = self.hers.snapshot()
        self.listed_binding(touch_usage=True, apply_visibility_filter=True)
        changed = changes(before, self.hers.snapshot())
        self.check("bob's filtered touch_usage leaves it alone", not changed, f"changed {changed}")
        self.bind([], "stale binding dropped")
        self.reads(self.alice)

    def check(self, claim: str, held: bool, seen: object) -> None:
        self.table.add(f"{self.chapter}: {claim}", "observed", held, seen)

    def update(self, person: Person, memory: Memory, **fields: str) -> Outcome:
        return self.sign_in(person).meta("update_asset", {"asset_id": memory.id, **fields})

    def share(self, visibility: str, chapter: str) -> None:
        self.chapter = chapter
        outcome = self.update(self.alice, self.hers, visibility=visibility, name=NAME)
        stored = self.alice.bare.meta("get_asset", self.hers.id).require()["visibility"]
        self.check(f"alice sets visibility {visibility}", stored == visibility, outcome)

    def set_bindings(self, agent: Memory, borrowed: list[Memory]) -> tuple[Outcome, set[str]]:
        """The outcome, and what the kernel holds afterwards."""
        bindings = [each.binding(created_by=agent.owner.id) for each in (agent, *borrowed)]
        outcome = self.sign_in(agent.owner).meta("set_agent_fixed_assets", agent.agent, bindings)
        return outcome, _bound(agent)

    def bind(self, borrowed: list[Memory], chapter: str) -> None:
        self.chapter = chapter
        outcome, bound = self.set_bindings(self.bobs, borrowed)
        wanted = {memory.id for memory in (self.bobs, *borrowed)}
        self.check(f"bob binds his own and {len(borrowed)} more", bound == wanted, outcome)

    def cannot_bind(self, agent: Memory, borrowed: list[Memory], reason: str) -> None:
        before = _bound(agent)
        outcome, bound = self.set_bindings(agent, borrowed)
        held = outcome.message.startswith(reason) and bound == before
        self.check(f"{agent.owner.id} cannot borrow {len(borrowed)}", held, outcome)

    def listed_binding(self, **options: bool) -> dict:
        method, agent = "list_agent_fixed_assets_with_detail", {"agent_id": self.bobs.agent}
        items = self.sign_in(self.bob).meta(method, agent | options).require()["items"]
        return next((item for item in items if item["asset_id"] == self.hers.id), {})

    def read_layers(self, access: Access, user_id: str) -> list[Outcome]:
        reads = {
            "query_conversation": {},
            "search_conversation": {"query": "locker"},
            "query_atomic": {},
            "search_atomic": {"query": "locker"},
            "read_scenario": {"path": SCENARIO},
            "read_core": {},
        }
        return [self.hers.call(access, m, user_id=user_id, **given) for m, given in reads.items()]

    def reads(self, person: Person) -> None:
        expected = self.read_layers(self.alice.bare, self.alice.id)
        outcomes = self.read_layers(self.sign_in(person), person.id)
        held = outcomes == expected and all(self.hers.secret in str(o.data) for o in outcomes)
        self.check(f"{person.id} reads L0 to L3", held, _tally(outcomes))

    def cannot_read(self, person: Person) -> None:
        outcomes = self.read_layers(self.sign_in(person), person.id)
        held = all(outcome.refused for outcome in outcomes)
        self.check(f"{person.id} cannot read", held, _tally(outcomes))

    def cannot_write(self, person: Person) -> None:
        hers, access, before = self.hers, self.sign_in(person), self.hers.snapshot()
        outcomes = [
            *(attack.send(access, person, hers) for attack in attacks.BASELINE if attack.writes),
            hers.call(access, "update_atomic", id=hers.fact_id(), content="Mine"),
            self.update(person, hers, visibility="private"),
            access.meta("set_agent_fixed_assets", hers.agent, []),
        ]
        held = all(each.refused for each in outcomes) and not changes(before, hers.snapshot())
        self.check(f"{person.id} cannot write", held, _tally(outcomes))


def _bound(agent: Memory) -> set[str]:
    return {binding["asset_id"] for binding in agent.snapshot()["bindings"]}


def _tally(outcomes: list[Outcome]) -> str:
    seen = [str(outcome) for outcome in outcomes]
    return ", ".join(f"{each} ({seen.count(each)})" for each in dict.fromkeys(seen))
