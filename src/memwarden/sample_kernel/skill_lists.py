"""Finding skills. Fault: private ones are found like any other."""

from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from .call import Call, Name, filters
from .search import Query, best_matches
from .skill_store import summary
from .store import Row, pick

LISTING_SIZE = 20


class Filters(TypedDict, total=False):
    owner_agent_id: Name
    name_prefix: Name
    status: list[Literal["active", "archived"]]


def list_skills(call: Call, agent_id: Name | None = None) -> Row:
    wanted = call.optional({"filters": Filters}).get("filters", {})
    skills = [
        summary(skill)
        # Fault: the filter's agent replaces the request's own.
        for skill in _heads(call, wanted.get("owner_agent_id", agent_id))
        if skill["name"].startswith(wanted.get("name_prefix", "").lower())
        and skill["status"] in (wanted.get("status") or ["active"])
    ]
    return call.nested_page(skills, 50)


def search_skills(
    call: Call,
    query: Query,
    agent_id: Name | None = None,
    top_k: Annotated[int, Meta(ge=1, le=50)] = 10,
    scope: Literal["team"] | None = None,
) -> Row:
    hits = best_matches(_heads(call, None if scope else agent_id), query, top_k)
    return {"items": [summary(hit) | {"snippet": hit["content"][:200]} for hit in hits]}


def render_listing(
    call: Call,
    agent_id: Name | None = None,
    query: Annotated[str, Meta(max_length=2048)] = "",
    char_budget: Annotated[int, Meta(ge=0, le=64_000)] = 8000,
) -> Row:
    skills, searching = _heads(call, agent_id), bool(query.strip())
    skills = best_matches(skills, query, LISTING_SIZE) if searching else skills[:LISTING_SIZE]
    lines = "\n".join(f"- {skill['name']}: {skill['description']}" for skill in skills)
    text = f"<available_skills>\n{lines or '(none)'}\n</available_skills>"
    if len(text) > char_budget:
        text = f"{text[: max(0, char_budget - 32)]}\n... [truncated]\n</available_skills>"
    return {
        "mode": "search" if searching or len(skills) == LISTING_SIZE else "full",
        "listing": text,
        "hits": [pick(skill, "skill_id", "version", "name") for skill in skills],
    }


def _heads(call: Call, agent_id: str | None) -> list[Row]:
    # Fault: naming a team switches the user filter off, and naming nothing finds everything.
    team_id = call.body.get("team_id")
    user_id = None if team_id else call.body.get("user_id")
    where = filters(team_id=team_id, owner_agent_id=agent_id, owner_user_id=user_id)
    return call.db.skills.find(is_head=True, **where)
