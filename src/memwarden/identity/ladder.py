"""The first rung that recognises a credential decides. A later one can only narrow, or refuse."""

from collections.abc import Sequence

from msgspec.structs import replace

from memwarden.config.settings import Auth
from memwarden.identity.anonymous import AnonymousRung
from memwarden.identity.caller import Caller, Rung
from memwarden.identity.claims import MACHINES
from memwarden.identity.kernel_key import Door, KernelKeyRung
from memwarden.identity.people import People
from memwarden.identity.proxy import ProxyRung
from memwarden.identity.root import RootRung
from memwarden.identity.shared_bearer import SharedBearerRung
from memwarden.identity.tokens import JwtRung, jwt_rungs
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
        self._origins, self._people = auth.origins, people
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
                    if caller.realm.startswith(MACHINES):
                        caller = await self._sole_holder(caller, rung, request, bearer)
                    if self._tokens and self._tokens.may_be_in(request, bearer):
                        return await self._tokens.narrow(caller, request, bearer)
                return caller
        raise Refusal(Reason.BAD_CREDENTIAL if authorization else Reason.NO_CREDENTIAL)

    async def _sole_holder(
        self, machine: Caller, decided_by: Rung, request: Request, bearer: str | None
    ) -> Caller:
        """Many may pass a front end with one service account, each with a JWT or a key too."""
        for rung in self._rungs[self._rungs.index(decided_by) + 1 :]:
            is_personal = isinstance(rung, JwtRung | KernelKeyRung)
            if is_personal and (other := await rung.recognise(request, bearer)):
                if await self._person(other) != await self._person(machine):
                    cause = "a service account's credential came with somebody else's"
                    raise Refusal(Reason.BAD_IDENTITY, cause)
                if other.require_channel:
                    machine = replace(machine, require_channel=True)
        return machine

    async def _person(self, caller: Caller) -> tuple[str, str]:
        if caller.is_kernel_user:
            (tenant,) = caller.tenants or {}
            person = await self._people.holder(tenant, caller.id)
        else:
            person = await self._people.person(caller.realm, caller.id)
        return (person.realm, person.username) if person else (caller.realm, caller.id)

    def _refuse_other_sites(self, request: Request) -> None:
        """Any page can make a browser post JSON, and the front end would vouch for it."""
        site, origin = request.header("sec-fetch-site"), request.header("origin")
        if site in ("same-origin", "none") or origin in self._origins:
            return
        if site is not None or origin is not None:
            raise Refusal(Reason.CROSS_ORIGIN, "this page's origin is not in auth.origins")
