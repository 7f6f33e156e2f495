"""An SSO front end that proves itself, and names the user in headers."""

from memwarden.config.kinds import MAIN_REALM
from memwarden.config.settings import Auth
from memwarden.config.sources import ProxyAuth
from memwarden.identity.caller import Caller
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request, is_id


class ProxyRung:
    def __init__(self, config: ProxyAuth, auth: Auth) -> None:
        self._config = config
        # A subject is the same person whether the front end reports it or its own token does.
        self._realm_of_issuer = {
            source.issuer: source.realm or MAIN_REALM
            for source in auth.jwt
            if source.user_claim in ("sub", ("sub",))
        }

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        if not self._is_front_end(request, bearer):
            return None
        names = self._config.headers
        user, issuer, subject, tenant = (
            _unambiguous(request, name)
            for name in (names.user, names.issuer, names.subject, names.tenant)
        )
        if issuer and subject:
            realm, user = self._realm_of_issuer.get(issuer, f"oidc:{issuer}"), subject
        elif issuer or subject:
            raise Refusal(Reason.BAD_IDENTITY, f"{names.issuer} and {names.subject} go together")
        elif user:
            realm = self._config.realm
        else:
            raise Refusal(Reason.NO_CREDENTIAL, "the front end named no user")
        return Caller(
            rung="proxy",
            realm=realm,
            id=user,
            tenants=({tenant: ()} if tenant else {}) if names.tenant else None,
            tenant_source=f"the header {names.tenant} is absent",
            agent=request.label(names.agent) if names.agent else None,
            ambient=True,
        )

    def _is_front_end(self, request: Request, bearer: str | None) -> bool:
        """With both a token and peers, it takes both."""
        config = self._config
        listed = request.peer is not None and any(request.peer in net for net in config.peers)
        if config.token is None:
            names = (config.headers.user, config.headers.issuer, config.headers.subject)
            return listed and any(name and request.header_values(name) for name in names)

        offered = request.header(config.token_header) if config.token_header else bearer
        if offered is None:
            return False
        if not config.token.matches(offered):
            if config.token_header:
                raise Refusal(Reason.BAD_CREDENTIAL)
            return False
        if config.peers and not listed:
            raise Refusal(Reason.BAD_CREDENTIAL, "this address is not in auth.proxy.peers")
        return True


def _unambiguous(request: Request, name: str | None) -> str | None:
    """A front end that appends to the client's header, or joins the two, must not be believed."""
    values = request.header_values(name) if name else []
    if not values:
        return None
    if len(values) > 1 or "," in values[0]:
        raise Refusal(Reason.BAD_IDENTITY, f"{name} has more than one value")
    if not is_id(values[0]):
        raise Refusal(Reason.BAD_IDENTITY, f"{name} must be 1 to 512 printable characters")
    return values[0]
