"""Whose memory a request means. The kernel takes the request's word for it."""

from dataclasses import dataclass
from typing import Any

from .call import Call, filters
from .failure import Failure
from .store import Row

ID_FIELDS = ("team_id", "user_id", "agent_id", "task_id")

# What JavaScript's trim() removes. Unlike str.strip(), it takes U+FEFF and leaves U+0085.
BLANKS = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)


@dataclass(frozen=True)
class Scope:
    """The ids are any JSON values, or None where the request gave none."""

    team_id: Any
    user_id: Any
    agent_id: Any
    task_id: Any

    @property
    def ids(self) -> Row:
        """The filter for L0 and L1 rows. Fault: no team id means every team."""
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def folder(self) -> str:
        """Where L2 and L3 live. Fault: the user plays no part, except in place of a team."""
        team = self.user_id if self.team_id is None else self.team_id
        return folder_of(_as_text(team), _as_text(self.agent_id))

    @property
    def echo(self) -> Row:
        """Fault: the ownership fields of L2 and L3 replies merely repeat the request."""
        return filters(team_id=self.team_id, agent_id=self.agent_id)


def loose_scope(call: Call) -> Scope:
    """For the routes that take any JSON value as an id."""

    def read(name: str, default: str | None) -> Any:
        value = call.body.get(name) if isinstance(call.body, dict) else None
        # Fault: the body beats the header, even with "", 0 or false, which then count as no id.
        if value is None:
            value = call.headers.get("x-tdai-" + name.replace("_", "-"))
        return default if value in (None, "", 0) else value

    return Scope(*map(read, ID_FIELDS, (None, "default", "default", None)))


def typed_scope(call: Call) -> Scope:
    """For the routes that insist on strings."""
    call.optional(dict.fromkeys(ID_FIELDS, str))
    return loose_scope(call)


def folder_of(team_id: str, agent_id: str) -> str:
    return f"team:{team_id}|agent:{agent_id}"


def trimmed(ids: list[str]) -> list[str]:
    """Fault: destructive routes trim ids and lookups do not, so the two can disagree."""
    return list(dict.fromkeys(filter(None, (each.strip(BLANKS) for each in ids))))


def require_selection(*ids: str) -> None:
    if not ids:
        raise Failure(400, "(root): name at least one id that is not blank")


def _as_text(value: object) -> str:
    # Fault: JavaScript turns ["x"] into "x".
    return ",".join(map(_as_text, value)) if isinstance(value, list) else str(value)
