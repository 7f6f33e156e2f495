"""An SSO front end that proves itself, and names the user in headers."""

from memwarden.config.settings import Auth
from memwarden.config.sso import ProxyAuth
from memwarden.identity.caller import Caller
from memwarden.identity.grants import Granter, matching
from memwarden.identity.headers import IdentityHeader
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request


class ProxyRung:
    def __init__(self, config: ProxyAuth, auth: Auth) -> None:
        self._config = config
        names, encodings, separators = config.headers, config.encodings, config.separators
        self._user = IdentityHeader(names.user, encodings.user)
        self._issuer = IdentityHeader(names.issuer, encodings.issuer)
        self._subject = IdentityHeader(names.subject, encodings.subject)
        self._tenant = IdentityHeader(names.tenant, encodings.tenant, separators.tenant)
        self._groups = IdentityHeader(names.groups, encodings.groups, separators.groups)
        self._granter = Granter(config, f"the header {names.tenant} is absent")
        # A subject is the same person whether the front end reports it or its own token does.
        self._realm_of_issuer = {
            source.issuer: source.realm_name
            for source in reversed(auth.jwt)
            if source.user_claim in ("sub", ("sub",)) and not source.user_prefix_claim
        }

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        if not self._is_front_end(request, bearer):
            return None
        names, groups = self._config.headers, self._config.groups
        user = self._user.one(request)
        issuer, subject = self._issuer.one(request), self._subject.one(request)
        tenants, cause = self._granter.tenants(
            self._tenant.ids(request) if names.tenant else None,
            matching(groups, self._groups.names(request)) if groups else (),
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
            tenants=tenants,
            tenant_source=cause,
            agent=request.label(names.agent) if names.agent else None,
            ambient=True,
            require_channel=self._config.require_channel,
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
