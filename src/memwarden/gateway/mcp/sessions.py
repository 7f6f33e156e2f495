"""A server ties its session ids to nobody. So each gets a seal that names its user."""

import hmac
import re

from memwarden.policy.digest import digest
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database
from memwarden.state.own_keys import own_key

HEADER = "mcp-session-id"


class Sessions:
    """Nothing is stored for a session, so any worker can serve it."""

    def __init__(self, database: Database) -> None:
        self._database, self._key = database, b""

    async def seal(self, id: str, holder: object) -> str:
        if not re.fullmatch(r"[!-~]{1,1024}", id):
            raise Refusal(Reason.BAD_REPLY, "the kernel's session id is not printable")
        self._key = self._key or await self._database.write(lambda db: own_key(db, "mcp sessions"))
        return f"{id}.{hmac.digest(self._key, digest(id, holder), 'sha256')[:16].hex()}"

    async def unseal(self, sealed: str, holder: object) -> str:
        id = sealed.rpartition(".")[0]
        is_well_formed = re.fullmatch(r"[!-~]{1,1024}\.[0-9a-f]{32}", sealed)
        if not (is_well_formed and hmac.compare_digest(sealed, await self.seal(id, holder))):
            raise Refusal(Reason.NO_SUCH_SESSION)
        return id
