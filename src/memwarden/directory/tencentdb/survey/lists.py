"""The kernel's lists, each read once and in full."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, TypeVar

from msgspec import Struct

from memwarden.directory.interface import Site
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.tencentdb.api import PAGE_SIZE, Api, convert, unreadable_reply
from memwarden.directory.tencentdb.records import (
    NOBODY,
    Agent,
    Asset,
    Knowledge,
    Log,
    Prompt,
    Skill,
    Team,
    User,
    instant,
)

T = TypeVar("T")
R = TypeVar("R")

USERS = "/v3/internal/meta/user/list-by-instance"
_LOGS = "/v3/memory-generation-log"
_LOG_SPAN = 90  # days: the most that one query may cover
_AT_ONCE = 8


class WrittenSkill(Skill):
    owner_user_id: str | None = None  # its last writer


class _Items(Struct):
    items: list[Any]
    next_cursor: str | None = None


class _LogEntry(Struct):
    log_id: str


async def few_at_a_time(ask: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """Not all at once, since the kernel may be serving people."""
    answers, waiting = list[R](), iter(items)
    while batch := list(islice(waiting, _AT_ONCE)):
        for answer in await asyncio.gather(*map(ask, batch), return_exceptions=True):
            if isinstance(answer, BaseException):
                raise answer
            answers.append(answer)
    return answers


class KernelLists:
    """Without a lookup key the metadata, apart from its users, reads as empty."""

    def __init__(self, site: Site) -> None:
        key = site.config.lookup_key
        self.has_metadata = key is not None
        self.api = Api(site, "lookup_key", key.value if key else None)
        self._cache = LookupCache()

    async def users(self) -> list[str]:
        users = await self._cache.per_request("users", lambda: self.api.all(USERS, User))
        return [user.user_id for user in users]

    async def members(self) -> dict[str, set[str]]:
        """Of each team that has any."""
        members: dict[str, set[str]] = {}
        for user, teams in (await self._by_user("team/list", Team, "user_id")).items():
            for team in teams:
                members.setdefault(team.team_id, set()).add(user)
        return members

    async def teams(self) -> list[str]:
        owned = await self._by_user("agent/list", Agent, "owner_user_id")
        with_agents = {agent.team_id for agents in owned.values() for agent in agents}
        return sorted({*await self.members(), *with_agents})

    async def agents(self) -> list[Agent]:
        return await self._by_team("agent/list", Agent)

    async def assets(self) -> list[Asset]:
        return await self._by_team("asset/list", Asset)

    async def accessible(self) -> dict[str, set[str]]:
        """The ids of the assets that each user may read, in the kernel's own opinion."""
        listed = await self._by_user("asset/list-accessible", Asset, "user_id")
        return {user: {asset.asset_id for asset in assets} for user, assets in listed.items()}

    async def skills(self) -> list[WrittenSkill]:
        """Those of every service id."""
        return await self._cache.per_request(
            "skills", lambda: self._until_short("/v3/skill/list", WrittenSkill, "pagination")
        )

    async def knowledge(self, team: str) -> list[Knowledge]:
        return await self._until_short("/v3/knowledge/list", Knowledge, "pagination", team_id=team)

    async def prompts(self) -> list[Prompt]:
        return await self._until_short("/v3/memory-prompt/get", Prompt, None)

    async def logged_writers(self, days: int) -> dict[tuple[str, str], set[str]]:
        """By team and agent. No other list shows a space that has no metadata."""
        return await self._cache.per_request(("logs", days), lambda: self._logged_writers(days))

    async def _logged_writers(self, days: int) -> dict[tuple[str, str], set[str]]:
        writers: dict[tuple[str, str], set[str]] = {}
        now = datetime.now(UTC) + timedelta(hours=1)  # the kernel's clock may be ahead
        for back in range(0, days, _LOG_SPAN):
            start, end = (now - timedelta(n) for n in (min(back + _LOG_SPAN, days), back))
            for log in filter(
                None, await few_at_a_time(self._log, await self._log_ids(start, end))
            ):
                space = (log.team_id or NOBODY, log.agent_id or NOBODY)
                writers.setdefault(space, set()).add(log.user_id or NOBODY)
        return writers

    async def _log_ids(self, start: datetime, end: datetime) -> list[str]:
        path, ids, cursors = f"{_LOGS}/list", list[str](), set[str]()
        query = {"start_time": instant(start), "end_time": instant(end), "layer": "l1"}
        while page := await self.api.find(path, _Items, (404,), limit=PAGE_SIZE, **query):
            ids += (convert(path, item, _LogEntry).log_id for item in page.items)
            if not page.next_cursor:
                break
            if page.next_cursor in cursors:
                raise unreadable_reply(path)
            cursors.add(page.next_cursor)
            query["cursor"] = page.next_cursor
        return ids

    async def _log(self, log_id: str) -> Log | None:
        return await self.api.find(f"{_LOGS}/get", Log, log_id=log_id)

    async def _by_user(self, route: str, shape: type[T], field: str) -> dict[str, list[T]]:
        users = await self.users() if self.has_metadata else []
        return dict(zip(users, await self._lists(route, shape, field, users), strict=True))

    async def _by_team(self, route: str, shape: type[T]) -> list[T]:
        lists = await self._lists(route, shape, "team_id", await self.teams())
        return [item for items in lists for item in items]

    async def _lists(self, route: str, shape: type[T], field: str, ids: list[str]) -> list[list[T]]:
        async def ask(id: str) -> list[T]:
            return await self.api.all(f"/v3/meta/{route}", shape, **{field: id})

        return await self._cache.per_request((route, field), lambda: few_at_a_time(ask, ids))

    async def _until_short(
        self, path: str, shape: type[T], nest: str | None, **fields: object
    ) -> list[T]:
        """Empty where the kernel has the feature switched off."""
        found, previous = list[T](), None
        while True:
            window: dict[str, object] = {"limit": PAGE_SIZE, "offset": len(found)}
            asked = fields | ({nest: window} if nest else window)
            page = await self.api.find(path, _Items, (404,), **asked)
            items = page.items if page else []
            if items == previous:
                raise unreadable_reply(path)
            found += (convert(path, item, shape) for item in items)
            if len(items) < PAGE_SIZE:
                return found
            previous = items
