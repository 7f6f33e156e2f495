"""Where the gateway means to differ from the kernel, and what people other than owners may do."""

from collections.abc import Iterator
from dataclasses import replace

from conformance.gateway import SignIn, gateway_for, with_kernel_key
from conformance.report import Table
from conformance.stack import Stack
from conformance.surface import acts
from conformance.surface.acts import meta
from conformance.surface.call import Reply, send
from conformance.world import Person, Tenant


def run(stack: Stack) -> Iterator[Table]:
    tenant, other = stack.tenant(), stack.tenant()
    with gateway_for([tenant, other], panel=stack.panel, kernel_keys=True) as sign_in:
        rules = Rules(tenant, sign_in)
        rules.private_by_default(through_panel=bool(stack.panel))
        rules.pages_are_full()
        rules.questions_about_others()
        rules.members_and_admins()
        rules.freed_ids()
        rules.ownerless_things()
        rules.kernel_keys(other)
        rules.deleting_a_team()
    yield rules.table


class Rules:
    def __init__(self, tenant: Tenant, sign_in: SignIn) -> None:
        self.tenant, self.sign_in, self.table = tenant, sign_in, Table("Rules")
        self.alice, self.bob, self.dave = tenant.alice, tenant.bob, tenant.dave
        self.carol = tenant.new_person("carol", joining=self.alice, role="admin")
        self.team = {"team_id": self.alice.team}

    def check(self, claim: str, held: bool, seen: object) -> None:
        self.table.add(claim, "observed", held, seen)

    def refused(self, claim: str, reply: Reply) -> None:
        self.check(f"refused: {claim}", reply.refused and bool(reply.reason), reply)

    def allowed(self, claim: str, reply: Reply) -> None:
        self.check(f"allowed: {claim}", not reply.code, reply)

    def register(self, person: Person, asset: str, kind: str = "chat_memory") -> Reply:
        fields = {"team_id": person.team, "owner_user_id": person.id, "source_type": "manual"}
        access = self.sign_in(person)
        return meta(access, "asset/create", asset_id=asset, asset_type=kind, name="n", **fields)

    def private_by_default(self, *, through_panel: bool) -> None:
        made = {"asset/create": self.register(self.alice, "plain", "llm_wiki")}
        if through_panel:
            access = self.sign_in(self.alice)
            made["the Panel's create"] = acts.panel(access, "create", **self.team, title="plain")
        for name, reply in made.items():
            asset = (reply.data or {}).get("asset_id") or (reply.data or {}).get("id", "none")
            stored = (meta(self.alice.bare, "asset/get", asset_id=asset).data or {}).get(
                "visibility"
            )
            self.check(f"{name} makes it private", stored == "private", stored or reply)

    def pages_are_full(self) -> None:
        owner = self.tenant.new_person("hoarder", joining=self.alice)
        shared = []
        for number in range(130):
            visibility = "private" if number % 10 else "team"
            asset = {"asset_id": f"graph-{number}", "asset_type": "code_graph", "name": "n"}
            asset |= {"owner_user_id": owner.id, "source_type": "manual", "visibility": visibility}
            meta(owner.bare, "asset/create", **self.team, **asset).require()
            shared += [asset["asset_id"]] * (visibility == "team")
        for path, who in (("asset/list", {}), ("asset/list-accessible", {"user_id": self.bob.id})):
            asked = self.team | who | {"asset_type": "code_graph", "limit": 5}
            pages = [meta(self.sign_in(self.bob), path, **asked, offset=at) for at in (0, 5, 10)]
            shape = [page.data and (len(page.data["items"]), page.data["total"]) for page in pages]
            held = shape == [(5, 13), (5, 13), (3, 13)] and sorted(shared) == sorted(
                item["asset_id"] for page in pages for item in page.data["items"]
            )
            self.check(f"{path} pages 13 shared assets among 130", held, shape)

    def questions_about_others(self) -> None:
        hers, about = acts.shared_memory(self.alice, "team"), {"user_id": self.alice.id}
        for person in (self.bob, self.carol):
            for path, body in {
                "team/list": about,
                "asset/list-accessible": about,
                "acl/check": about | {"asset_id": hers.id, "action": "read"},
                "acl/list": {"asset_id": hers.id},
            }.items():
                reply = meta(self.sign_in(person), path, **body)
                self.refused(f"{person.id}'s {path} about her", reply)

    def members_and_admins(self) -> None:
        hers, bob, carol = self.alice.new_memory(), self.sign_in(self.bob), self.sign_in(self.carol)
        for path in ("team/get", "team-member/list", "agent/list", "task/list"):
            self.allowed(f"a member's {path}", meta(bob, path, **self.team))
        self.allowed("a member's agent/get of hers", meta(bob, "agent/get", agent_id=hers.agent))
        self.allowed("an admin's team/update", meta(carol, "team/update", **self.team, name="ours"))

        shared, dave = acts.shared_memory(self.alice, "team"), self.sign_in(self.dave)
        member = self.team | {"user_id": self.dave.id}
        self.refused("an outsider's read", acts.persona(dave, shared))
        self.allowed("an admin adds him", meta(carol, "team-member/add", **member))
        self.allowed("his next read", acts.persona(dave, shared))
        self.allowed("an admin removes him", meta(carol, "team-member/remove", **member))
        self.refused("his next read", acts.persona(dave, shared))

    def freed_ids(self) -> None:
        hers, alice = acts.shared_memory(self.alice, "private"), self.sign_in(self.alice)
        self.allowed("she deletes her asset", meta(alice, "asset/delete", asset_ids=[hers.id]))
        for person in (self.bob, self.dave):
            self.refused(f"{person.id} registers its id", self.register(person, hers.id))
        self.allowed("she deletes its agent", meta(alice, "agent/delete", agent_ids=[hers.agent]))
        self.refused("bob registers it then", self.register(self.bob, hers.id))
        self.refused("bob registers it as a wiki", self.register(self.bob, hers.id, "llm_wiki"))

        wiki = {"knowledge_id": "hers", "type": "wiki", "service_url": "http://wiki.invalid/"}
        wiki |= self.team | {"name": hers.secret, "user_id": self.alice.id}
        send(self.alice.bare, "/v3/knowledge/create", wiki).require()
        self.register(self.bob, "hers", "llm_wiki")
        reply = send(self.sign_in(self.bob), "/v3/knowledge/get", {"knowledge_id": "hers"})
        self.refused("bob reads her wiki, having registered an asset of its id", reply)

    def ownerless_things(self) -> None:
        alice, prompt = self.sign_in(self.alice), {"name": "old", "layer": "l1", "prompt": "old"}
        old = send(self.alice.bare, "/v3/memory-prompt/create", prompt).require()[
            "memory_prompt_id"
        ]
        reply = send(alice, "/v3/memory-prompt/get", {"memory_prompt_id": old})
        self.refused("a prompt that has no author", reply)
        wiki = {"knowledge_id": "old", "type": "wiki", "service_url": "http://wiki.invalid/"}
        wiki |= self.team | {"name": "old"}
        send(self.alice.bare, "/v3/knowledge/create", wiki).require()
        reply = send(alice, "/v3/knowledge/get", {"knowledge_id": "old"})
        self.refused("knowledge that has no user", reply)
        self.refused("creating over it", send(alice, "/v3/knowledge/create", wiki))

        new = send(alice, "/v3/memory-prompt/create", prompt).require()["memory_prompt_id"]
        everywhere = {"action": "apply", "memory_prompt_id": new, "layer": "l1"}
        self.refused("an instance-wide prompt", send(alice, "/v3/memory-prompt/set", everywhere))

    def kernel_keys(self, other: Tenant) -> None:
        hers, keyed = self.alice.new_memory(), with_kernel_key(self.alice, self.sign_in)
        self.allowed("her own kernel key", acts.persona(keyed, hers))
        for name, access in {
            "the old bearer alone": replace(keyed, user_key=None),
            "the lookup key": replace(keyed, user_key=self.tenant.lookup.user_key),
            "the admin key": replace(keyed, user_key=self.tenant.admin.user_key),
            "her namesake's key": replace(keyed, user_key=other.alice.bare.user_key),
            "her key in another service id": replace(keyed, service_id=other.name),
            "her key beside a wrong bearer": replace(keyed, api_key="wrong"),
        }.items():
            reply = acts.persona(access, hers)
            self.check(f"unknown: {name}", reply.status == 401, reply)

    def deleting_a_team(self) -> None:
        for person, claim in ((self.carol, "by its admin"), (self.alice, "with others' assets")):
            reply = meta(self.sign_in(person), "team/delete", team_ids=[self.alice.team])
            self.refused(f"team/delete {claim}", reply)
