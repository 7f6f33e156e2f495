"""Projects' names. Clients take them from folders, so each person and channel has its own set.

A full name is the id in the ledger and the project's name on the server. No two projects have
the same one, and none holds a slash:

    acme:alice:api          Alice's `api`
    acme:alice:work:api     her `api` in the workspace `work`
    acme:partners!bob:api   that of Bob in the realm `partners`
    acme:@design:api        the channel's
    :default:api            from before the gateway came; it stays where it is on the server
"""

import re
from urllib.parse import quote, unquote

from msgspec import Struct

from memwarden.config.bounded import MAIN_REALM
from memwarden.identity.kernel_ids import is_encoded, of_group, person_in_one_space
from memwarden.policy.model import Actor

PROJECT = "project"
DEFAULT_WORKSPACE = "default"

# The server trims names, and splits a list of scopes at commas.
_SPECIAL = re.compile(r"[%:/\\,!]|^[@\s]|\s$")


class Name(Struct, frozen=True):
    tenant: str  # empty for an old project, as is the holder
    holder: str  # escaped already
    workspace: str
    project: str

    @classmethod
    def own(cls, actor: Actor, workspace: str, project: str) -> "Name":
        holder = holder_of_channel(actor.channel) if actor.channel else holder_of(actor.user)
        return cls(actor.tenant, holder, workspace, project)

    @classmethod
    def old(cls, workspace: str, project: str) -> "Name":
        return cls("", "", workspace, project)

    @classmethod
    def parse(cls, text: str) -> "Name | None":
        """None for any other text, a second spelling of a full name included."""
        match text.split(":"):
            case ["", workspace, project]:
                name = cls.old(unquote(workspace), unquote(project))
            case [tenant, holder, project] if holder:
                name = cls(unquote(tenant), holder, DEFAULT_WORKSPACE, unquote(project))
            case [tenant, holder, workspace, project] if tenant and holder:
                name = cls(unquote(tenant), holder, unquote(workspace), unquote(project))
            case _:
                return None
        is_tenants = name.is_old and is_encoded(name.workspace)
        is_whole = name.workspace and name.project and not is_tenants
        return name if is_whole and str(name) == text else None

    @classmethod
    def at(cls, workspace: object, project: object) -> "Name | None":
        """The project that the server knows by these names."""
        if type(workspace) is not str or type(project) is not str:
            return None
        name = cls.parse(project if is_encoded(workspace) else str(cls.old(workspace, project)))
        return name if name and name.on_server == (workspace, project) else None

    @property
    def is_old(self) -> bool:
        return not self.tenant

    @property
    def on_server(self) -> tuple[str, str]:
        if self.is_old:
            return self.workspace, self.project
        return of_group(self.tenant), str(self)

    def __str__(self) -> str:
        workspace, project = _escaped(self.workspace), _escaped(self.project)
        if self.is_old:
            return f":{workspace}:{project}"
        place = project if self.workspace == DEFAULT_WORKSPACE else f"{workspace}:{project}"
        return f"{_escaped(self.tenant)}:{self.holder}:{place}"


def holder_of(user: str) -> str:
    person = person_in_one_space(user)
    assert person, "the ledger knows people by their encoded ids"  # noqa: S101
    realm, subject = map(_escaped, person)
    return subject if realm == MAIN_REALM else f"{realm}!{subject}"


def holder_of_channel(channel: str) -> str:
    return f"@{_escaped(channel)}"


def _escaped(text: str) -> str:
    def encoded(char: str) -> str:
        return quote(char, safe="", errors="replace")

    text = _SPECIAL.sub(lambda found: encoded(found[0]), text)
    return "".join(char if char.isprintable() else encoded(char) for char in text)
