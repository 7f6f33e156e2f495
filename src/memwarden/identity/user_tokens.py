"""A token that the gateway issued. Only its peppered hash is stored."""

import secrets
from collections.abc import Collection
from hashlib import sha256
from itertools import chain
from time import time

from msgspec.structs import replace

from memwarden.config.values import Secret
from memwarden.identity.caller import Caller
from memwarden.identity.people import People
from memwarden.policy.model import Key
from memwarden.refusal import Reason, Refusal
from memwarden.wire.http import Request

PREFIX = "mwu_"
# Marks a request whose key header holds a key that it asks about. No client can send this name.
KEY_UNDER_TEST = b":key-under-test"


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
        self._raw_key_headers = [name.encode() for name in key_headers]

    def may_be_in(self, request: Request, bearer: str | None) -> bool:
        """Quick enough to ask of every request that another rung has recognised."""
        if bearer is not None and bearer.startswith(PREFIX):
            return True
        names = request.raw_headers.keys()
        return not (names.isdisjoint(self._raw_key_headers) or KEY_UNDER_TEST in names)

    async def narrow(self, caller: Caller, request: Request, bearer: str | None) -> Caller:
        """For someone whom an SSO signed in. A token beside that must be theirs, and limits them.

        If it were ignored, all who pass a front end with one service account would be one person.
        """
        if (holder := await self.recognise(request, bearer)) is None:
            return caller
        person = await self._people.person(caller.realm, caller.id)
        if person is None or person.username != holder.id:
            cause = "the user token is not that of the person whom the SSO signed in"
            raise Refusal(Reason.BAD_IDENTITY, cause)
        return replace(
            caller,
            agent=holder.agent or caller.agent,
            token=holder.token,
            key=holder.key,
            require_channel=caller.require_channel or holder.require_channel,
        )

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
