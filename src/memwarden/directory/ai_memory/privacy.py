"""What stays one person's inside a project that others read: slots, sessions and their traces."""

import re
from collections.abc import Sequence
from hashlib import sha256
from unicodedata import normalize
from uuid import NAMESPACE_URL, UUID, uuid5

from memwarden.directory.ai_memory.names import Name, holder_of
from memwarden.identity.kernel_ids import person_in_one_space
from memwarden.policy.model import Actor, Resource
from memwarden.profiles.request import canonical_uuid

_SLOT = re.compile(r"_slots/([^/]+)/.")
_SESSION_PAGE = re.compile(r"sessions/([0-9a-f-]{36})\.md")
# Staged proposals, lint reports and the log of events, which blend everyone's work.
_BLENDED = re.compile(r"_pending/|_lint/|log(-\d+-\d+)?\.md$")


def bound_session(session: str, user: str, channel: str | None) -> str:
    """The server's id for a client's session. An id that is bound already stays as it is.

    Its second half is a digest of the first and of the user. So it shows whose it is, and nobody
    can have the gateway send another's.
    """
    whose = f"{user} {channel or ''}".encode()

    def completed(half: bytes) -> str:
        half = UUID(bytes=half * 2, version=4).bytes[:8]
        return str(UUID(bytes=half + sha256(half + whose).digest()[:8], version=4))

    if (id := canonical_uuid(session)) and completed(UUID(id).bytes[:8]) == id:
        return id
    given = (id or session).encode(errors="surrogatepass")
    return completed(sha256(whose + b"\0" + given).digest()[:8])


def slot_folder(user: str) -> str:
    """As the server names it."""
    if re.fullmatch(r"[a-z0-9._-]{0,63}[a-z0-9_-]", user):
        return f"u-{user}"
    return f"uh-{uuid5(NAMESPACE_URL, f'user:{user}').hex}"


class View:
    """One project, as far as the actor may see into it."""

    def __init__(self, actor: Actor, project: Resource) -> None:
        name = Name.parse(project.id)
        assert name, "the directory finds nothing else"  # noqa: S101
        self._user, self._channel = actor.user, project.channel
        is_owner = project.owner == actor.user and not (project.channel or actor.channel)
        # A channel's project holds each member's own work, which the others may not read.
        self.shows_own_work = is_owner or (project.channel is not None and not actor.is_overheard)
        self.is_adopter = is_owner and name.is_old
        self.is_sole_author = self.is_adopter or (is_owner and name.holder == holder_of(actor.user))

    def session(self, id: str) -> str:
        return bound_session(id, self._user, self._channel)

    def shows_session(self, id: object) -> bool:
        return self.is_adopter or self.shows_as_own(id)

    def shows_as_own(self, session: object) -> bool:
        return self.shows_own_work and type(session) is str and self.session(session) == session

    def shows(self, path: object) -> bool:
        if type(path) is not str:
            return False
        # The server reads pages from a disk, which may ignore case.
        path = normalize("NFKC", path).casefold().rstrip(". ")
        if slot := _SLOT.match(path):
            return self.shows_own_work and slot[1] in self._slot_folders()
        if page := _SESSION_PAGE.match(path):
            return self.shows_session(page[1])
        return self.is_sole_author or not _BLENDED.match(path)

    def may_change(self, path: str) -> bool:
        """The server turns a write to a common slot into one to its author's own."""
        return self.shows(path) and (self.shows_own_work or not path.startswith("_slots/"))

    def path_on_server(self, path: str) -> str:
        """A client may name a session's page by its own id for the session."""
        page = _SESSION_PAGE.fullmatch(path)
        return f"sessions/{self.session(page[1])}.md" if page and not self.shows(path) else path

    def _slot_folders(self) -> Sequence[str]:
        person = person_in_one_space(self._user) if self.is_adopter else None
        return [slot_folder(self._user), *([slot_folder(person[1])] if person else [])]
