"""The kernel's records, as far as a decision reads them."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256

import msgspec
from msgspec import Struct

CHAT_MEMORY = "chat_memory"
SYSTEM_ADMIN = "system_admin"  # a type of user
NOBODY = "default"  # what the kernel stores for an id that a request left out


def memory_id(team: str, agent: str) -> str:
    return f"{CHAT_MEMORY}-{team}-{agent}"


def adopted_session_owner(team: str | None, agent: str | None) -> str:
    """Its client chose the agent's id, so other teams may have it. Stored sessions end in this."""
    return "adopted-" + sha256(msgspec.json.encode((team, agent))).hexdigest()[:32]


def agent_named_by(asset_id: str, team: str) -> str | None:
    """The agent whose memory the kernel would clear, given an asset of this id in this team."""
    agent = asset_id.removeprefix(memory_id(team, ""))
    return agent if agent not in ("", asset_id) else None


def instant(moment: datetime) -> str:
    """In the one form that the kernel takes."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class User(Struct):
    user_id: str
    user_type: str = ""


class Verification(Struct):
    """The kernel's word on a key."""

    valid: bool
    user: User | None = None

    @property
    def holder(self) -> User | None:
        return self.user if self.valid else None


class Team(Struct):
    team_id: str
    owner_user_id: str
    status: str


class Member(Struct):
    role: str
    status: str


class Agent(Struct):
    agent_id: str
    team_id: str
    owner_user_id: str
    status: str
    visibility: str = "private"


class Task(Struct):
    task_id: str
    team_id: str
    creator_user_id: str


class TaskLink(Struct):
    task_id: str
    agent_id: str
    status: str


class _TaskNote(Struct):
    task_id: str | None = None


class Asset(Struct):
    asset_id: str
    team_id: str
    owner_user_id: str
    asset_type: str
    visibility: str
    status: str
    expires_at: str | None = None
    source_ref: str | None = None
    metadata_json: str | None = None

    @property
    def shared_until(self) -> float:
        if self.status == "archived":
            return -math.inf
        if not self.expires_at:
            return math.inf
        # The kernel stores any text here. One that is no date must not mean "for ever".
        try:
            expiry = datetime.fromisoformat(self.expires_at)
        except ValueError:
            return -math.inf
        return expiry.replace(tzinfo=expiry.tzinfo or UTC).timestamp()

    @property
    def task(self) -> str | None:
        """The kernel has the visibility `task`, but no field for which task that is."""
        if self.visibility != "task":
            return None
        with suppress(ValueError, RecursionError):
            if task := msgspec.json.decode(self.metadata_json or "", type=_TaskNote).task_id:
                return task
        return self.source_ref


class Grant(Struct):
    asset_id: str
    subject_type: str
    subject_id: str
    permission: str
    effect: str


class Binding(Struct):
    agent_id: str
    asset_id: str
    asset_type: str = CHAT_MEMORY
    injection_mode: str = "summary"
    priority: int = 50


class Row(Struct):
    """An L1 record."""

    id: str
    team_id: str | None = None
    agent_id: str | None = None
    user_id: str | None = None


class Skill(Struct):
    """Its `owner_user_id` is only the last writer, and is not read."""

    skill_id: str
    team_id: str
    owner_agent_id: str
    task_id: str | None = None


class Knowledge(Struct):
    knowledge_id: str
    team_id: str
    user_id: str | None = None


class Prompt(Struct):
    memory_prompt_id: str
    created_by: str | None = None

    @property
    def creator(self) -> str | None:
        """The kernel took it from a header, whose bytes it reads as Latin-1."""
        if self.created_by in (None, NOBODY):
            return None
        return str(self.created_by).encode("latin-1", "replace").decode(errors="replace")


class Setting(Struct):
    """Where a prompt applies, or once did."""

    team_id: str | None = None
    agent_id: str | None = None


class Log(Struct):
    log_id: str
    layer: str
    team_id: str | None = None
    agent_id: str | None = None
    user_id: str | None = None
