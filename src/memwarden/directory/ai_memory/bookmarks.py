"""Where one user's hooks have been. The server's own "current project" may be anybody's."""

from msgspec import Struct, json

from memwarden.directory.ai_memory.privacy import bound_session
from memwarden.policy.model import Actor
from memwarden.state.ledger import Ledger


class Bookmark(Struct, frozen=True):
    project: str  # its full name
    folder: str | None = None


class ProjectBookmarks:
    """What was done in a channel leads nowhere outside it, nor the other way round."""

    def __init__(self, ledger: Ledger, actor: Actor) -> None:
        self._ledger, self._actor = ledger, actor
        self._known: dict[str, Bookmark | None] = {}
        self._changed: dict[str, str] = {}

    async def get(self, session: str | None = None) -> Bookmark | None:
        """Where a session began, or with none, where the user last was."""
        key = self._key(session)
        if key not in self._known:
            value = await self._ledger.read_bookmarks(self._actor.user, lambda kept: kept.get(key))
            self._known[key] = json.decode(value, type=Bookmark) if value else None
        return self._known[key]

    async def mark(self, bookmark: Bookmark, session: str | None = None) -> None:
        if bookmark != await self.get(session):
            key = self._key(session)
            self._known[key], self._changed[key] = bookmark, json.encode(bookmark).decode()

    async def save(self) -> None:
        if changed := self._changed:
            self._changed = {}
            await self._ledger.write_bookmarks(self._actor.user, lambda kept: kept.set(changed))

    def _key(self, session: str | None) -> str:
        user, channel = self._actor.user, self._actor.channel
        return bound_session(session, user, channel) if session else f"in {channel or ''}"
