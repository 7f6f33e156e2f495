"""The projects that a server held before the gateway came."""

from collections.abc import Collection

from memwarden.directory.ai_memory.names import PROJECT, Name
from memwarden.directory.ai_memory.server import Server
from memwarden.directory.interface import Site
from memwarden.directory.ledger.surveyor import LedgerSurveyor
from memwarden.directory.survey import Holding, Leads, SettingCheck, Thing, Unadoptable
from memwarden.refusal import Refusal

_RESERVED = "the server itself mixes it into everyone's results"


class ProjectSurveyor(LedgerSurveyor):
    def __init__(self, site: Site, server: Server) -> None:
        super().__init__(site)
        self._server = server
        self._listed: Collection[Name] | None = None

    def canonical(self, thing: Thing) -> Thing:
        if Name.parse(thing.id[0]) is None:
            raise Unadoptable("its id must be a full name, such as :default:api")
        return thing

    async def check_settings(self) -> list[SettingCheck]:
        try:
            await self._server.require_users_apart()
            await self._projects()
        except Refusal as refusal:
            return [SettingCheck("url and token", refusal.detail)]
        return [SettingCheck("url and token")]

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        holdings = await super().holdings(people, leads, days)
        owned = {each.thing for each in holdings}
        for name in await self._projects():
            thing = Thing(PROJECT, (str(name),))
            entry = await self.entry(thing)
            if thing not in owned and self._is_ours(name) and (entry is None or entry.is_vacant):
                obstacle = _RESERVED if _is_reserved(name) else None
                if entry:
                    obstacle = "it was erased or released; name it in a file to adopt it"
                holdings.append(Holding(thing=thing, obstacle=obstacle))
        return holdings

    def blind_spots(self, days: int) -> list[str]:
        return ["Who wrote in a project: the server does not list that."]

    async def review(self, thing: Thing, owner: str, filed_under: str | None) -> list[str]:
        name = Name.parse(thing.id[0])
        if name is None or not self._is_ours(name) or name not in await self._projects():
            raise Unadoptable("the kernel has no such project")
        if _is_reserved(name):
            raise Unadoptable(_RESERVED)
        return ["its owner will read the pages made from everyone's sessions"] * name.is_old

    def _is_ours(self, name: Name) -> bool:
        return name.tenant in ("", self.site.tenant)

    async def _projects(self) -> Collection[Name]:
        if self._listed is None:
            self._listed = await self._server.projects()
        return self._listed


def _is_reserved(name: Name) -> bool:
    return name.is_old and name.project.startswith(("_global", "_profile"))
