"""What lies under one team and agent, told by counting it."""

import re
from collections.abc import Collection

from msgspec import Struct

from memwarden.directory.tencentdb.api import Api
from memwarden.directory.tencentdb.records import NOBODY
from memwarden.directory.tencentdb.survey.lists import few_at_a_time
from memwarden.policy.model import Shelf

_PERSONAL = re.compile(r"personal-[0-9a-f]{32}")


class _Count(Struct):
    total: int


def is_personal(team: str, agent: str) -> bool:
    """Whether the gateway made these ids for somebody's personal space."""
    return bool(_PERSONAL.fullmatch(team) or _PERSONAL.fullmatch(agent))


def ids_of(shelf: Shelf) -> dict[str, object]:
    return {"team_id": shelf.team, "agent_id": shelf.agent, "user_id": shelf.user}


async def count(api: Api, layer: str, shelf: Shelf) -> int:
    return (await api.call(f"/v3/{layer}/count", _Count, **ids_of(shelf))).total


async def has_rows(api: Api, shelf: Shelf) -> bool:
    return bool(await count(api, "conversation", shelf) or await count(api, "atomic", shelf))


async def has_documents(api: Api, team: str, agent: str) -> bool:
    shelf = Shelf(team, agent, NOBODY)
    return bool(await count(api, "core", shelf) or await count(api, "scenario", shelf))


async def writers_of(
    api: Api, team: str, agent: str, logged: Collection[str], others: Collection[str]
) -> tuple[str, ...]:
    """The kernel counts for one user at a time. Only logged writers are asked about L1."""

    async def wrote(user: str) -> bool:
        shelf = Shelf(team, agent, user)
        if user in logged:
            return await has_rows(api, shelf)
        return await count(api, "conversation", shelf) > 0

    asked = sorted({*logged, *others, NOBODY})
    return tuple(
        user for user, did in zip(asked, await few_at_a_time(wrote, asked), strict=True) if did
    )
