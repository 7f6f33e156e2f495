"""Creating, reading, changing and deleting one skill."""

import secrets
import string
from typing import Annotated

from msgspec import Meta

from .assets import remove_asset
from .call import Call, Name, filters
from .skill_files import File, manifest, stored
from .skill_store import (
    Version,
    add_version,
    description_in,
    ensure_skill_asset,
    owning_agent,
    readable,
    skill_error,
    summary,
    versions_of,
    writable,
)
from .store import Row, omit

SkillName = Annotated[str, Meta(min_length=1, max_length=64)]


def create_skill(
    call: Call,
    name: SkillName,
    content: Name,
    team_id: Name = "default",
    agent_id: Name = "default",
    resources: Annotated[list[File], Meta(max_length=100)] | None = None,
    metadata: Row | None = None,
) -> Row:
    text = {"content": content, "description": description_in(content, name)}
    place = {"team_id": team_id, "owner_agent_id": agent_id, "name": name}
    if call.db.skills.find(**place):
        raise skill_error("SKILL_NAME_DUPLICATE", f"this agent has a skill called {name}")
    suffix = "".join(secrets.choice(string.ascii_letters + string.digits) for _ in range(12))
    blank = {"skill_id": f"skl-{suffix}", "version": 0, "files": stored(resources or [])}
    skill = add_version(call, blank | place | text | filters(metadata=metadata))
    if not owning_agent(call.db, skill):
        # Fault: if no agent was named, the skill stays, with no asset, although this is an error.
        if "agent_id" in call.body:
            call.db.skills.remove([skill])
        raise skill_error("agent_not_found", f"{team_id} has no agent {agent_id}")
    ensure_skill_asset(call.db, skill)
    return summary(skill)


def get_skill(call: Call, skill_id: Name) -> Row:
    options = call.optional({"version": Version, "include_content": bool, "include_manifest": bool})
    skill = readable(call, skill_id, options.get("version"))
    ensure_skill_asset(call.db, skill)
    unwanted = [part for part in ("content", "manifest") if options.get(f"include_{part}") is False]
    return omit(skill | {"manifest": manifest(skill)}, "files", *unwanted)


def get_skill_by_name(call: Call, team_id: Name, agent_id: Name, skill_name: SkillName) -> Row:
    skill = call.db.skills.first(team_id=team_id, owner_agent_id=agent_id, name=skill_name)
    if not skill:
        raise skill_error("SKILL_NOT_FOUND", f"this agent has no skill called {skill_name}")
    return get_skill(call, skill["skill_id"])


def list_versions(call: Call, skill_id: Name) -> Row:
    readable(call, skill_id)
    versions = [summary(skill) | {"is_expired": False} for skill in versions_of(call, skill_id)]
    return call.nested_page(versions, 50)


def update_skill(call: Call, skill_id: Name, expected_version: Version, content: Name) -> Row:
    return _rewrite(call, writable(call, skill_id, expected_version), content)


def patch_skill(
    call: Call,
    skill_id: Name,
    expected_version: Version,
    old_string: Name,
    new_string: str,
    replace_all: bool = False,
) -> Row:
    head = writable(call, skill_id, expected_version)
    found = head["content"].count(old_string)
    if found == 0 or (found > 1 and not replace_all):
        raise skill_error("SKILL_PATCH_NOT_UNIQUE", f"the text has {found} matches")
    return _rewrite(call, head, head["content"].replace(old_string, new_string))


def delete_skill(call: Call, skill_id: Name, expected_version: Version) -> Row:
    writable(call, skill_id, expected_version)
    # The reply says "archived", but every version is gone.
    call.db.skills.remove_where(skill_id=skill_id)
    remove_asset(call.db, skill_id)
    return {"skill_id": skill_id, "archived": True}


def _rewrite(call: Call, head: Row, content: str) -> Row:
    if content == head["content"]:
        return summary(head)
    description = description_in(content, head["name"])
    return summary(add_version(call, head, content=content, description=description))
