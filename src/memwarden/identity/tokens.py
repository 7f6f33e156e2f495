"""A JWT from a configured issuer, as the bearer or in a front end's header."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import time
from typing import Any

import jwt
from cachetools import LRUCache

from memwarden.config.kinds import MAIN_REALM
from memwarden.config.sources import Claim, JwtAuth
from memwarden.identity.caller import Caller
from memwarden.identity.keys import KeySet
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import dig
from memwarden.wire.http import Request, is_id

_REMEMBERED_TOKENS = 20_000
_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidAudienceError: "it is meant for another audience",
    jwt.MissingRequiredClaimError: "it lacks exp or aud",
}


@dataclass(frozen=True, slots=True)
class _Verified:
    caller: Caller
    expires: float
    key_set: KeySet
    keys: Sequence[jwt.PyJWK]


class JwtRung:
    """The issuers whose tokens arrive in one place: `header`, or the bearer if that is None."""

    def __init__(self, header: str | None, sources: Sequence[JwtAuth]) -> None:
        self._header = header
        self._issuers = {source.issuer: (source, KeySet(source)) for source in sources}
        self._verified: LRUCache[str, _Verified] = LRUCache(_REMEMBERED_TOKENS)

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        token = request.header(self._header) if self._header else bearer
        if token is None or (self._header is None and token.count(".") != 2):
            return None
        known = self._verified.get(token)
        if not (known and await known.key_set.current() is known.keys and time() < known.expires):
            try:
                known = self._verified[token] = await self._verify(token)
            except (jwt.PyJWTError, OverflowError) as error:
                # PyJWT's own messages may quote the token.
                raise _invalid(_CAUSES.get(type(error), "it is malformed")) from None
        return known.caller

    async def _verify(self, token: str) -> _Verified:
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
        issuer = unverified["payload"].get("iss")
        if not isinstance(issuer, str) or issuer not in self._issuers:
            raise _invalid("its issuer is not configured")
        source, key_set = self._issuers[issuer]

        keys = await key_set.current()
        claims = _claims(token, unverified["header"], source, keys)
        if claims is None:
            keys = await key_set.refetched()
            claims = _claims(token, unverified["header"], source, keys)
        if claims is None:
            raise _invalid("no key of its issuer signed it")

        user = _text_claim(claims, source.user_claim)
        if user is None:
            raise _invalid(
                f"the claim {source.user_claim!r} is absent, or is not one id as a string"
            )
        tenants: dict[str, tuple[str, ...]] | None = None
        if source.tenant_claim:
            tenant = _text_claim(claims, source.tenant_claim)
            tenants = {tenant: ()} if tenant else {}
        realm = source.realm or MAIN_REALM
        caller = Caller(
            "jwt",
            realm,
            user,
            tenants,
            f"the claim {source.tenant_claim!r} is absent, or not one string",
            ambient=self._header is not None,
        )
        return _Verified(caller, int(claims["exp"]) + source.leeway, key_set, keys)


def jwt_rungs(sources: Sequence[JwtAuth]) -> list[JwtRung]:
    """A front end's header comes before the bearer, which is then the client's own affair."""
    headers = sorted({source.header for source in sources}, key=lambda name: name or "~")
    return [JwtRung(name, [each for each in sources if each.header == name]) for name in headers]


def _claims(
    token: str, header: dict[str, Any], source: JwtAuth, keys: Sequence[jwt.PyJWK]
) -> dict[str, Any] | None:
    """None if none of these keys signed the token. Each key verifies one algorithm only."""
    for key in keys:
        if key.algorithm_name != header.get("alg") or header.get("kid") not in (None, key.key_id):
            continue
        try:
            return jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                issuer=source.issuer,
                audience=source.audience,
                leeway=source.leeway,
                # An `iat` ahead of our clock says nothing about whether the token is valid.
                options={
                    "require": ["exp"],
                    "verify_iat": False,
                    "verify_sub": False,
                    "enforce_minimum_key_length": True,
                },
            )
        except (jwt.InvalidSignatureError, jwt.InvalidKeyError):
            continue
    return None


def _text_claim(claims: dict[str, Any], claim: Claim) -> str | None:
    value = dig(claims, (claim,) if isinstance(claim, str) else claim)
    return value if is_id(value) else None


def _invalid(cause: str) -> Refusal:
    return Refusal(Reason.BAD_CREDENTIAL, f"the token is not valid: {cause}")
