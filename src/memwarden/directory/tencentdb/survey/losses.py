"""Who reads an asset today, by the kernel's checker or the Panel's rule, and would be refused."""

from collections import defaultdict
from collections.abc import Callable
from time import time

from msgspec.structs import asdict

from memwarden.directory.interface import Directory, Site
from memwarden.directory.survey import Cause, Decide, Loss, Thing
from memwarden.directory.tencentdb.records import CHAT_MEMORY, Agent, Asset, Binding
from memwarden.directory.tencentdb.survey.lists import KernelLists, few_at_a_time
from memwarden.policy.model import Action, Actor, Ref, Resource
from memwarden.policy.rules import BORROW_LIMIT, decide_bindings
from memwarden.refusal import Reason

FORGED = Cause(
    "forged-asset",
    "The asset record is not from the owner of what its id names, or has outlived its agent. "
    "It shares nothing.",
)
LEFT = Cause("borrower-left", "They borrow it, but are no longer members of its team.")
EXPIRED = Cause("expired", "It is archived or has expired, and so is shared with nobody.")
OTHER = Cause("not-shared", "Its team is archived, or its visibility is unknown to the gateway.")
BY_VISIBILITY = {
    "private": Cause(
        "borrowed-private",
        "They borrow it, but its owner has made it private. See policy.borrow_survives_private.",
    ),
    "restricted": Cause(
        "restricted",
        "They read it as team admins or borrowers, and will need a grant. Grants were not read.",
    ),
    "agent": Cause("agent-visibility", "Its visibility is agent, and no agent of theirs binds it."),
    "task": Cause("task-visibility", "Its visibility is task, and they take no part in the task."),
}
NO_GRANTS = Cause(
    "restricted-without-admin-key",
    "The tenant has no admin_key to read grants with, so only the owner will read it.",
)
OVER_LIMIT = Cause(
    "over-borrow-limit",
    f"The agent borrows more than {BORROW_LIMIT} memories. It still reads them, but its owner "
    "can next set its bindings only to a list within the limit.",
)


class Losses:
    def __init__(
        self, site: Site, lists: KernelLists, directory: Callable[[str], Directory], decide: Decide
    ) -> None:
        self._site, self._lists, self._directory, self._decide = site, lists, directory, decide

    async def find(self) -> list[Loss]:
        assets = await self._lists.assets()
        agents = [agent for agent in await self._lists.agents() if agent.status == "active"]
        bound = await few_at_a_time(self._bound_to, agents)
        contents = await few_at_a_time(self._content_of, assets)
        by_id = {asset.asset_id: content for asset, content in zip(assets, contents, strict=True)}

        losses, borrowers = [], defaultdict(set)
        for agent, ids in zip(agents, bound, strict=True):
            for id in ids:
                borrowers[agent.team_id, id].add(agent.owner_user_id)
            if await self._is_over_limit(agent, list(filter(None, map(by_id.get, ids)))):
                thing = Thing("agent", (agent.agent_id,))
                losses.append(Loss(OVER_LIMIT, thing, (agent.owner_user_id,)))

        members, accessible = await self._lists.members(), await self._lists.accessible()
        for asset, content in zip(assets, contents, strict=True):
            team = members.get(asset.team_id, set())
            readers = {asset.owner_user_id, *borrowers[asset.team_id, asset.asset_id]}
            readers |= {user for user in team if asset.asset_id in accessible[user]}
            if (asset.asset_type, asset.visibility) == (CHAT_MEMORY, "team"):
                readers |= team  # the Panel ignores an asset's status
            losses += await self._of_asset(asset, content, readers, team)
        return losses

    async def _of_asset(
        self, asset: Asset, content: Resource | None, readers: set[str], members: set[str]
    ) -> list[Loss]:
        refused = defaultdict(list)
        if not _is_genuine(asset, content):
            refused[FORGED] = list[str]()
        elif asset.visibility == "restricted" and self._site.config.admin_key is None:
            refused[NO_GRANTS] = []
        for user in sorted(readers):
            actor = Actor(self._site.tenant, user)
            decision = await self._decide(actor, self._directory(user), Action.READ, content)
            if not decision.allowed:
                refused[self._cause(asset, content, user in members)].append(user)
        thing = Thing("asset", (asset.asset_id,))
        return [Loss(cause, thing, tuple(users)) for cause, users in refused.items()]

    def _cause(self, asset: Asset, content: Resource | None, is_member: bool) -> Cause:
        """Only words for a refusal that the policy has already made."""
        if not _is_genuine(asset, content):
            return FORGED
        if not is_member:
            return LEFT
        if asset.shared_until <= time():
            return EXPIRED
        if asset.visibility == "restricted" and self._site.config.admin_key is None:
            return NO_GRANTS
        return BY_VISIBILITY.get(asset.visibility, OTHER)

    async def _content_of(self, asset: Asset) -> Resource | None:
        directory, id = self._directory(asset.owner_user_id), asset.asset_id
        if asset.asset_type == CHAT_MEMORY:
            return await directory.find(Ref("memory", id))
        kind = "skill" if asset.asset_type == "skill" else "knowledge"
        return await directory.find(Ref(kind, id)) or await directory.find(Ref("asset", id))

    async def _bound_to(self, agent: Agent) -> list[str]:
        path = "/v3/meta/agent-fixed-asset/list"
        bindings = await self._lists.api.all(path, Binding, agent_id=agent.agent_id)
        return [binding.asset_id for binding in bindings]

    async def _is_over_limit(self, agent: Agent, bound: list[Resource]) -> bool:
        holder = await self._directory(agent.owner_user_id).describe("agent", asdict(agent))
        verdict = holder and decide_bindings(holder, bound).reason
        return verdict == Reason.IMPORT_LIMIT_EXCEEDED.name


def _is_genuine(asset: Asset, content: Resource | None) -> bool:
    registered = (asset.owner_user_id, asset.team_id)
    return content is not None and (content.owner, content.team) == registered
