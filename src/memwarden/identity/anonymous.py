"""One person on their own machine, with no credential."""

import re

from memwarden.config.bounded import MAIN_REALM
from memwarden.config.settings import Auth
from memwarden.config.values import is_loopback
from memwarden.identity.caller import Caller
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request

_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?")
_FORWARDING = ("forwarded", "x-forwarded-for", "x-real-ip", "via")


class AnonymousRung:
    def __init__(self, auth: Auth) -> None:
        self._placeholder = auth.anonymous_token
        self._caller = Caller("anonymous", MAIN_REALM, auth.anonymous_user, ambient=True)

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        is_placeholder = bearer and self._placeholder and self._placeholder.matches(bearer)
        if request.header("authorization") is not None and not is_placeholder:
            return None
        if not _is_local(request):
            raise Refusal(Reason.NO_CREDENTIAL, "anonymous calls must come straight from loopback")
        return self._caller


def _is_local(request: Request) -> bool:
    """A web page can point its own host name at loopback, and a proxy can stand there."""
    host = _HOST.fullmatch((request.header("host") or "").lower())
    return (
        is_loopback(request.peer or "")
        and is_loopback(host[1] or host[2] if host else "")
        and not any(request.header_values(name) for name in _FORWARDING)
    )
