"""One tenant's connection to an ai-memory server."""

from memwarden.directory.ai_memory.directory import ProjectDirectory
from memwarden.directory.ai_memory.server import Server
from memwarden.directory.ai_memory.surveyor import ProjectSurveyor
from memwarden.directory.interface import Directory, Site
from memwarden.directory.ledger.connection import LedgerConnection
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import Surveyor
from memwarden.policy.model import Actor
from memwarden.state.bookmarks import Bookmarks
from memwarden.state.entries import PERSONAL_SPACE, Entry


class ProjectConnection(LedgerConnection):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._server = Server(site)

    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return ProjectDirectory(self.site, actor, cache, self._server)

    def surveyor(self) -> Surveyor:
        return ProjectSurveyor(self.site, self._server)

    async def erase(self, entry: Entry) -> None:
        """Only the server's root can delete a project, so that is just left out of reach."""
        if entry.kind == PERSONAL_SPACE:
            await self.site.ledger.write_bookmarks(entry.id, Bookmarks.clear)
