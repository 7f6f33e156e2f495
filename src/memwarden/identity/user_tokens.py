"""A token that the gateway issued. Only its peppered hash is stored."""

import secrets
from collections.abc import Collection
from hashlib import sha256
from itertools import chain
from time import time

from memwarden.config.values import Secret
from memwarden.identity.caller import Caller
from memwarden.identity.people import People
from memwarden.policy.model import Key
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request

PREFIX = "mwu_"


def new_token() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def hash_token(token: str, pepper: Secret) -> str:
    return sha256(f"{token}:{pepper.value}".encode()).hexdigest()


def pepper_id(pepper: Secret) -> str:
    """Stored beside each hash, so that a changed pepper is noticed at start."""
    return hash_token("pepper", pepper)[:8]


class UserTokenRung:
    """A client that can send only a kernel's key may send a token in its place."""

    def __init__(self, pepper: Secret, people: People, key_headers: Collection[str]) -> None:
        self._pepper, self._people, self._key_headers = pepper, people, key_headers

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        offered = chain([bearer], map(request.header, self._key_headers))
        text = next((each for each in offered if each and each.startswith(PREFIX)), None)
        if text is None:
            return None
        token = await self._people.token(hash_token(text, self._pepper))
        if token is None:
            raise Refusal(Reason.BAD_CREDENTIAL, "the token is unknown, or has been replaced")
        if time() >= token.valid_until:
            raise Refusal(Reason.BAD_CREDENTIAL, "the token has expired")
        person, key = token.person, Key(text, is_kernels=False)
        return Caller(
            "token",
            person.realm,
            person.username,
            agent=token.agent,
            token=token,
            key=key,
            require_channel=token.require_channel,
        )
