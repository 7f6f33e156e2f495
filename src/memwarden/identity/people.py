"""Stored users, tokens and channels, remembered until any of them changes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from memwarden.cache.bounded import Bounded
from memwarden.cache.versions import Versions
from memwarden.state.changes import PEOPLE
from memwarden.state.channels import find_channels, find_members
from memwarden.state.database import Database
from memwarden.state.people import Person, Token, find_holding_person, find_person, find_token
from memwarden.state.preferences import redacts_contacts
from memwarden.wire.fields import MISSING

T = TypeVar("T")

_MAX_ANSWERS = 250_000


class People:
    """Right as of the last `Versions.catch_up`, which each request makes first."""

    def __init__(self, database: Database, versions: Versions) -> None:
        self._database, self._versions = database, versions
        self._version: object = None
        self._answers: Bounded[Hashable, Any] = Bounded(_MAX_ANSWERS)

    async def person(self, realm: str, subject: str) -> Person | None:
        return await self._recall(find_person, realm, subject)

    async def token(self, digest: str) -> Token | None:
        # Anyone can make up tokens, so the unknown ones must not crowd out the rest.
        return await self._recall(find_token, digest, keep_none=False)

    async def holder(self, tenant: str, kernel_user: str) -> Person | None:
        return await self._recall(find_holding_person, tenant, kernel_user)

    async def channels(self, tenant: str, realm: str, subject: str) -> tuple[str, ...]:
        return await self._recall(find_channels, tenant, realm, subject)

    async def members(self, tenant: str, channel: str) -> list[tuple[str, str]]:
        return await self._recall(find_members, tenant, channel)

    async def redacts_contacts(self, tenant: str, user: str) -> bool:
        return await self._recall(redacts_contacts, tenant, user)

    async def _recall(self, query: Callable[..., T], *arguments: str, keep_none: bool = True) -> T:
        if (version := self._versions.current((PEOPLE,))) != self._version:
            self._version, self._answers = version, Bounded(_MAX_ANSWERS)
        # A read that a change overtakes is stored in the cache that the change threw away.
        answers, key = self._answers, (query, *arguments)
        answer: T = answers.get(key, MISSING)
        if answer is MISSING:
            answer = await self._database.read(lambda connection: query(connection, *arguments))
            if keep_none or answer is not None:
                answers.put(key, answer)
        return answer
