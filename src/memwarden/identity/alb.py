"""Tokens from an AWS load balancer: the terms are in the JOSE header, and each key is a PEM."""

import asyncio
import logging
import math
import re
from collections import deque
from time import monotonic, time
from typing import Any

import jwt
from cachetools import TTLCache
from jwt.algorithms import ECAlgorithm

from memwarden.config.sso import JwtAuth
from memwarden.config.values import KeyUrl
from memwarden.identity.claims import Claims, invalid_token
from memwarden.identity.keys import FETCH_ERRORS, FETCH_TIMEOUT, NotServed, download
from memwarden.refusal import Reason, Refusal

log = logging.getLogger(__name__)

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE | re.ASCII)
_REMEMBERED_KEYS = 256
# A load balancer may sign with several keys at once, so one fetch for each cool-down is too few.
_FETCHES_PER_COOLDOWN = 8
_ES256 = ECAlgorithm(ECAlgorithm.SHA256)


class LoadBalancer:
    def __init__(self, source: JwtAuth, pem_url: KeyUrl) -> None:
        self._source = source
        self._url = pem_url.rstrip("/")
        self._keys = TTLCache[str, Any](_REMEMBERED_KEYS, source.keys_max_age)
        self._unknown = TTLCache[str, bool](_FETCHES_PER_COOLDOWN, source.keys_cooldown)
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._started = deque([-math.inf] * _FETCHES_PER_COOLDOWN, _FETCHES_PER_COOLDOWN)

    async def claims(self, token: str, header: dict[str, Any]) -> Claims:
        # The key host serves the keys of every AWS customer, so a good signature alone is nothing.
        if header.get("signer") != self._source.signer:
            raise invalid_token("another load balancer signed it")
        kid, expires = header.get("kid"), header.get("exp")
        if not (isinstance(kid, str) and _UUID.fullmatch(kid)):
            raise invalid_token("its key id is not a UUID")
        if not isinstance(expires, int):
            raise invalid_token("its header lacks exp")
        if expires + self._source.leeway <= time():
            raise jwt.ExpiredSignatureError

        claims = jwt.decode(
            token,
            await self._key(kid),
            algorithms=["ES256"],
            leeway=self._source.leeway,
            options={"verify_aud": False, "verify_iat": False, "verify_sub": False},
        )
        # The payload is the provider's user-info reply, which has no say in these.
        expires = min(expires, int(claims.get("exp", expires)))
        return claims | {"client": header.get("client"), "exp": expires}

    async def _key(self, kid: str) -> Any:
        if kid not in self._keys and kid not in self._unknown and (fetch := self._start_fetch(kid)):
            await asyncio.wait([fetch])
        if key := self._keys.get(kid):
            return key
        if kid in self._unknown:
            raise invalid_token("no key of its issuer signed it")
        raise Refusal(Reason.ISSUER_UNAVAILABLE)

    def _start_fetch(self, kid: str) -> asyncio.Task[None] | None:
        now = monotonic()
        if kid not in self._fetching and now - self._started[0] >= self._source.keys_cooldown:
            self._started.append(now)
            self._fetching[kid] = asyncio.create_task(self._fetch(kid))
        return self._fetching.get(kid)

    async def _fetch(self, kid: str) -> None:
        try:
            async with asyncio.timeout(FETCH_TIMEOUT):
                pem = await download(KeyUrl(f"{self._url}/{kid}"))
            if not pem.lstrip().startswith(b"-----BEGIN PUBLIC KEY-----"):
                raise ValueError("the reply is not a public key")
            self._keys[kid] = _ES256.prepare_key(pem)
        except (*FETCH_ERRORS, jwt.InvalidKeyError) as error:
            log.warning("a key was not fetched from %s: %r", self._url, error)
            # Object stores answer 403 for what they do not have.
            if isinstance(error, NotServed) and error.status in (403, 404):
                self._unknown[kid] = True
        finally:
            del self._fetching[kid]
