"""A JWT from a configured issuer, as the bearer or in a front end's header."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import time
from typing import Any

import jwt

from memwarden.cache.bounded import Bounded
from memwarden.config.sso import JwtAuth
from memwarden.config.values import Secret
from memwarden.identity.alb import LoadBalancer
from memwarden.identity.caller import Caller
from memwarden.identity.claims import ClaimReader, Claims, invalid_token
from memwarden.identity.keys import KeySet
from memwarden.wire.http import Request

_REMEMBERED_TOKENS = 20_000
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidSignatureError: "no key of its issuer signed it",
    jwt.MissingRequiredClaimError: "it lacks exp",
}


@dataclass(frozen=True, slots=True)
class _Verified:
    caller: Caller
    expires: float
    key_set: KeySet | None  # None where keys are not listed, and so never withdrawn
    keys: Sequence[jwt.PyJWK]


class _Issuer:
    def __init__(self, source: JwtAuth) -> None:
        self._source = source
        self._reader = ClaimReader(source)
        self._signer = LoadBalancer(source, source.pem_url) if source.pem_url else KeySet(source)

    async def verify(self, token: str, header: dict[str, Any]) -> _Verified:
        if isinstance(self._signer, LoadBalancer):
            return self._verified(await self._signer.claims(token, header), None, ())
        for fetch in (self._signer.current, self._signer.refetched):
            keys = await fetch()
            if (claims := self._claims(token, header, keys)) is not None:
                return self._verified(claims, self._signer, keys)
        raise jwt.InvalidSignatureError

    def _verified(
        self, claims: Claims, key_set: KeySet | None, keys: Sequence[jwt.PyJWK]
    ) -> _Verified:
        expires = int(claims["exp"]) + self._source.leeway
        return _Verified(self._reader.caller(claims), expires, key_set, keys)

    def _claims(
        self, token: str, header: dict[str, Any], keys: Sequence[jwt.PyJWK]
    ) -> Claims | None:
        """None if none of these keys signed the token. Each key verifies one algorithm only."""
        algorithm, kid = header.get("alg"), header.get("kid")
        for key in keys:
            if key.algorithm_name != algorithm or kid not in (None, key.key_id):
                continue
            try:
                return jwt.decode(
                    token,
                    key,
                    algorithms=[key.algorithm_name],
                    issuer=self._source.issuer,
                    leeway=self._source.leeway,
                    options={
                        "require": ["exp"],
                        # ClaimReader checks the audience, which may be in another claim.
                        "verify_aud": False,
                        # An `iat` ahead of our clock says nothing about whether the token is valid.
                        "verify_iat": False,
                        "verify_sub": False,
                        "enforce_minimum_key_length": True,
                    },
                )
            except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
                continue
        return None


class JwtRung:
    """The issuers whose tokens arrive in one place: `header`, or the bearer if that is None."""

    def __init__(
        self, header: str | None, sources: Sequence[JwtAuth], old_bearers: Sequence[Secret]
    ) -> None:
        self._header = header
        self._old_bearers = () if header else old_bearers  # a kernel's API key may have two dots
        self._issuers = {source.issuer: _Issuer(source) for source in sources}
        self._verified: Bounded[str, _Verified] = Bounded(_REMEMBERED_TOKENS)

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        token = request.header(self._header) if self._header else bearer
        if token is None or (self._header is None and token.count(".") != 2):
            return None
        known = self._verified.get(token)
        if known is None and any(each.matches(token) for each in self._old_bearers):
            return None
        if (
            known is None
            or (known.key_set and await known.key_set.current() is not known.keys)
            or time() >= known.expires
        ):
            try:
                known = self._verified.put(token, await self._verify(token))
            except (jwt.PyJWTError, OverflowError) as error:
                # PyJWT's own messages may quote the token.
                raise invalid_token(_CAUSES.get(type(error), "it is malformed")) from None
        return known.caller

    async def _verify(self, token: str) -> _Verified:
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        header = unverified["header"]
        issuer = (header if "signer" in header else unverified["payload"]).get("iss")
        if not isinstance(issuer, str) or issuer not in self._issuers:
            raise invalid_token("its issuer is not configured")
        return await self._issuers[issuer].verify(token, header)


def jwt_rungs(sources: Sequence[JwtAuth], old_bearers: Sequence[Secret] = ()) -> list[JwtRung]:
    """A front end's header comes before the bearer, which is then the client's own affair."""
    headers = sorted({source.header for source in sources}, key=lambda name: name or "~")
    return [
        JwtRung(name, [each for each in sources if each.header == name], old_bearers)
        for name in headers
    ]
