"""Caches look-ups: always within a request, and for `cache.facts_ttl` between requests."""

from collections.abc import Callable, Coroutine, Hashable
from typing import Any, TypeVar

from memwarden.cache.memo import Memo

T = TypeVar("T")
Ask = Callable[[], Coroutine[Any, Any, T]]

_MAX_FACTS = 100_000
_ABSENT = object()


def new_memo(ttl: float) -> Memo[Any]:
    # "No such thing" is not kept, so that what was just created works at once.
    return Memo(ttl, _MAX_FACTS, weigh=lambda fact: None if fact is None else 1)


class LookupCache:
    """One request's answers. Given a memo, they are shared with others of the same `version`.

    An answer must not be made from shared ones, or it could be twice as old as the memo allows.
    A shared question names whom it is about.
    """

    def __init__(self, memo: Memo[Any] | None = None, version: Hashable = None) -> None:
        self._memo, self._version = memo, version
        self._answers: dict[Hashable, Any] = {}

    def for_another(self) -> "LookupCache":
        """For another actor in the same request, who must get none of this one's own answers."""
        return LookupCache(self._memo, self._version)

    async def shared(self, question: Hashable, ask: Ask[T]) -> T:
        memo = self._memo
        if memo is None:
            return await self.per_request(question, ask)
        if question not in self._answers:
            self._answers[question] = await memo.get((self._version, question), ask)
        answer: T = self._answers[question]
        return answer

    async def shared_even_if_absent(self, question: Hashable, ask: Ask[T | None]) -> T | None:
        """Also caches "no such thing". Only for ids from the kernel: a client's could flood it."""

        async def or_absent() -> Any:
            return await ask() or _ABSENT

        answer = await self.shared((_ABSENT, question), or_absent)
        return None if answer is _ABSENT else answer

    async def per_request(self, question: Hashable, ask: Ask[T]) -> T:
        if question not in self._answers:
            self._answers[question] = await ask()
        answer: T = self._answers[question]
        return answer
