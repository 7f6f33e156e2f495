"""A directory whose answers are remembered for a few seconds."""

from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar, cast

from memwarden.cache.memo import Memo
from memwarden.cache.versions import Versions
from memwarden.directory.interface import Directory
from memwarden.policy.model import Actor, Ref, Resource

T = TypeVar("T")

_MAX_FACTS = 100_000


def new_memo(ttl: float) -> Memo[object]:
    # "No such thing" is not kept, so that what was just created works at once.
    return Memo(ttl, _MAX_FACTS, weigh=lambda fact: None if fact is None else 1)


class CachedDirectory:
    """Whatever changes a permission in the tenant moves the version of `scope`."""

    def __init__(
        self, fresh: Directory, scope: str, memo: Memo[object], versions: Versions
    ) -> None:
        self._fresh, self._scopes, self._memo, self._versions = fresh, [scope], memo, versions

    async def find(self, ref: Ref) -> Resource | None:
        return await self._recall(ref, lambda: self._fresh.find(ref))

    async def is_member(self, user: str, resource: Resource) -> bool:
        question = ("member", user, resource.team)
        return await self._recall(question, lambda: self._fresh.is_member(user, resource))

    async def has_borrowed(self, actor: Actor, resource: Resource) -> bool:
        question = ("borrowed", actor.user, actor.agent, resource.team, resource.id)
        return await self._recall(question, lambda: self._fresh.has_borrowed(actor, resource))

    async def _recall(self, question: Hashable, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        version = self._versions.current(self._scopes)
        if version is None or not self._memo.ttl:
            return await ask()
        fact, _ = await self._memo.get((*self._scopes, version, question), ask)
        return cast(T, fact)
