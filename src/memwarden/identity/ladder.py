"""The first rung that recognises a credential decides. A request never climbs to another."""

from collections.abc import Sequence

from memwarden.config.settings import Auth
from memwarden.identity.anonymous import AnonymousRung
from memwarden.identity.caller import Caller, Rung
from memwarden.identity.kernel_key import Door, KernelKeyRung
from memwarden.identity.people import People
from memwarden.identity.proxy import ProxyRung
from memwarden.identity.root import RootRung
from memwarden.identity.shared_bearer import SharedBearerRung
from memwarden.identity.tokens import jwt_rungs
from memwarden.identity.user_tokens import UserTokenRung
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request


class Ladder:
    def __init__(
        self,
        auth: Auth,
        people: People,
        doors: Sequence[Door] = (),
        token_headers: Sequence[str] = (),
    ) -> None:
        self._origins = auth.origins
        self._rungs: list[Rung] = []
        self._tokens: UserTokenRung | None = None
        if auth.root_token:
            self._rungs.append(RootRung(auth.root_token, auth.root_username))
        if auth.proxy:
            self._rungs.append(ProxyRung(auth.proxy, auth))
        old_bearers = (
            auth.kernel_key.bearer if auth.kernel_key else None,
            auth.shared_bearer.token if auth.shared_bearer else None,
        )
        self._rungs += jwt_rungs(auth.jwt, list(filter(None, old_bearers)))
        if auth.token_pepper:
            key_headers = [
                *dict.fromkeys(door.clients.key_header for door in doors),
                *token_headers,
            ]
            self._tokens = UserTokenRung(auth.token_pepper, people, key_headers)
            self._rungs.append(self._tokens)
        if auth.kernel_key:
            self._rungs.append(KernelKeyRung(auth, doors))
        if auth.shared_bearer:
            self._rungs.append(SharedBearerRung(auth.shared_bearer))
        if auth.allow_anonymous:
            self._rungs.append(AnonymousRung(auth))

    async def identify(self, request: Request) -> Caller:
        authorization = request.header("authorization")
        scheme, _, credential = (authorization or "").partition(" ")
        bearer = credential.strip() if scheme.lower() == "bearer" else None
        for rung in self._rungs:
            if caller := await rung.recognise(request, bearer):
                if caller.ambient:
                    self._refuse_other_sites(request)
                    if self._tokens and self._tokens.may_be_in(request, bearer):
                        return await self._tokens.narrow(caller, request, bearer)
                return caller
        raise Refusal(Reason.BAD_CREDENTIAL if authorization else Reason.NO_CREDENTIAL)

    def _refuse_other_sites(self, request: Request) -> None:
        """Any page can make a browser post JSON, and the front end would vouch for it."""
        site, origin = request.header("sec-fetch-site"), request.header("origin")
        if site in ("same-origin", "none") or origin in self._origins:
            return
        if site is not None or origin is not None:
            raise Refusal(Reason.CROSS_ORIGIN, "this page's origin is not in auth.origins")
