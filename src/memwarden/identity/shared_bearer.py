"""The one bearer that all of a kernel's clients held, while they move to their own credentials."""

from datetime import UTC, datetime

from memwarden.config.settings import SharedBearer
from memwarden.identity.caller import Caller
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request

SHARED_BEARER = "shared-bearer"


class SharedBearerRung:
    def __init__(self, config: SharedBearer) -> None:
        self._config = config

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        if not (bearer and self._config.token.matches(bearer)):
            return None
        if datetime.now(UTC).date() > self._config.until:
            detail = (
                f"the shared bearer was admitted until {self._config.until}; use your own token"
            )
            raise Refusal(Reason.BAD_CREDENTIAL, detail)
        return Caller(SHARED_BEARER, SHARED_BEARER, SHARED_BEARER, tenants={})
