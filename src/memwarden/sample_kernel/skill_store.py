"""The versions of a skill, who may add one, and the asset that stands for the skill."""

import hashlib
import re
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from .assets import insert_asset
from .bindings import insert_binding
from .call import Call, Handler, Name, filters
from .failure import Failure
from .scope import ID_FIELDS
from .store import Instance, Row, now_ms, omit, pick

Version = Annotated[int, Meta(ge=1)]

CODES = {
    "INVALID_FRONTMATTER": 40001,
    "INVALID_PATH": 40001,
    "SKILL_NOT_OWNER": 40301,
    "SKILL_NOT_FOUND": 40401,
    "SKILL_VERSION_STALE": 40901,
    "SKILL_NAME_DUPLICATE": 42201,
    "SKILL_PATCH_NOT_UNIQUE": 42202,
    "SKILL_FRONTMATTER_INVALID": 42203,
}


def skill_error(name: str, detail: str, **extra: object) -> Failure:
    return Failure(CODES.get(name, 50001), f"{name}: {detail}", **extra)


@dataclass(frozen=True)
class SkillRoute:
    """Checks the ids that all skill routes take, and gives schema failures their own code."""

    handler: Handler

    def __call__(self, call: Call) -> Row | None:
        try:
            ids = call.optional(dict.fromkeys(ID_FIELDS, Name))
            if "agent_id" in ids and "team_id" not in ids:
                raise Failure(400, "agent_id: send team_id with it")
            return call.run(self.handler)
        except Failure as failure:
            if failure.code == 400:
                raise Failure(40001, str(failure.envelope["message"])) from failure
            raise


def versions_of(call: Call, skill_id: str) -> list[Row]:
    # Fault: the team is checked only if it is sent, and the asset's visibility never.
    return call.db.skills.find(skill_id=skill_id, **filters(team_id=call.body.get("team_id")))


def readable(call: Call, skill_id: str, version: int | None = None) -> Row:
    for skill in versions_of(call, skill_id):
        if version in (None, skill["version"]):
            return skill
    raise skill_error("SKILL_NOT_FOUND", f"nothing matches {skill_id}")


def writable(call: Call, skill_id: str, expected_version: int) -> Row:
    head = readable(call, skill_id)
    # Fault: leaving out the agent skips the owner check.
    if call.body.get("agent_id") not in (None, head["owner_agent_id"]):
        raise skill_error("SKILL_NOT_OWNER", f"it belongs to {head['owner_agent_id']}")
    if expected_version != head["version"]:
        current = {"current_version": head["version"]}
        raise skill_error("SKILL_VERSION_STALE", "there is a newer version", data=current)
    return head


def add_version(call: Call, base: Row, **changes: object) -> Row:
    skill: Row = base | changes
    version = base["version"] + 1
    if base["version"]:
        # Without a team the real kernel looks for the head in "default", and trips over version 1.
        if call.body.get("team_id", "default") != base["team_id"]:
            raise skill_error("SKILL_WRITE_FAILED", "version 1 exists already")
        call.db.skills.put(base | {"is_head": False})
    digest = hashlib.md5(utf8(skill["content"]), usedforsecurity=False)
    stamps = {
        "version": version,
        "is_head": True,
        "status": "active",
        # Fault: the "owner" is whoever the last write named.
        "owner_user_id": call.body.get("user_id", "default"),
        "task_id": call.body.get("task_id", "default"),
        "content_hash": digest.hexdigest(),
        "storage_dir": f"skills/{skill['skill_id']}/v{version}",
        **dict.fromkeys(("created_at_ms", "updated_at_ms"), now_ms()),
    }
    return call.db.skills.put(skill | stamps)


def summary(skill: Row) -> Row:
    return omit(skill, "content", "content_hash", "storage_dir", "files")


def description_in(content: str, name: str) -> str:
    """Checks the front matter, of which only plain `key: value` lines are understood."""
    block = re.match(r"---\n(.*?)\n---(\n|\Z)", re.sub(r"\r\n?", "\n", content), re.DOTALL)
    lines = re.findall(r"^(\w+): +(.*)$", block[1] if block else "", re.MULTILINE)
    fields: dict[str, str] = {key: value.strip().strip("\"'") for key, value in lines}
    if not (
        re.fullmatch(r"[a-z0-9][a-z0-9-]*", fields.get("name", "")) and fields.get("description")
    ):
        raise skill_error("SKILL_FRONTMATTER_INVALID", "give a lower-case name and a description")
    if fields["name"] != name:
        raise skill_error("INVALID_FRONTMATTER", f"the name has to be {name}")
    return fields["description"]


def owning_agent(db: Instance, skill: Row) -> Row | None:
    return db.agents.first(team_id=skill["team_id"], agent_id=skill["owner_agent_id"])


def ensure_skill_asset(db: Instance, skill: Row) -> None:
    # Fault: reads call this too, so anyone's read undoes the deletion of the asset.
    if db.assets.get(skill["skill_id"]) or not (agent := owning_agent(db, skill)):
        return
    ids = {"asset_id": skill["skill_id"], "asset_type": "skill"}
    details = {"name": skill["name"], "source_type": "extracted"}
    state = {"visibility": "private", "status": "active"}
    insert_asset(db, ids | details | state | pick(agent, "team_id", "owner_user_id"))
    binding = {"injection_mode": "reference", "created_by": agent["owner_user_id"]}
    insert_binding(db, agent, ids | binding)


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")
