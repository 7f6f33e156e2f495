"""What the operations on users take and give."""

import re
import unicodedata
from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from memwarden.admin.fields import Input, Next, check_ids, is_credential
from memwarden.config.bounded import Role, matching
from memwarden.wire.http import is_id

DEFAULT_LABEL = "default"
DEFAULT_ROLES = ("member",)
LONGEST_LIFETIME = 100 * 365 * 86_400
LABEL_RULE = "up to 64 letters, digits, dots, hyphens and underscores"

Label = Annotated[str, matching("[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", LABEL_RULE)]
Lifetime = Annotated[int, Meta(ge=1, le=LONGEST_LIFETIME, description="Seconds")]


def check_username(username: str) -> None:
    if is_credential(username):
        raise ValueError("username looks like a token or a key")
    if not is_id(username) or len(username) > 254 or username in (".", ".."):
        raise ValueError("username must be 1 to 254 printable characters")
    if re.search(r"""[\s/\\:;,"'`]""", username):
        raise ValueError("username may hold no space, slash, colon, semicolon, comma or quote")
    if not unicodedata.is_normalized("NFC", username):
        raise ValueError("username has a loose accent, so it could be a look-alike; retype it")


def check_contact(name: str | None, email: str | None) -> None:
    if name is not None and not re.fullmatch(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,256}", name):
        raise ValueError("name must be one line of 1 to 256 characters")
    if email is not None and not (is_id(email) and re.fullmatch(r"[^@\s]+@[^@\s]+", email)):
        raise ValueError("email must be one address, with one @")


class NewUser(Input, frozen=True):
    username: str
    name: str | None = None
    email: str | None = None
    tenant: Annotated[str | None, Meta(description="Default: the default or only one")] = None
    roles: tuple[Role, ...] = DEFAULT_ROLES
    token: Annotated[bool, Meta(description="False for someone who signs in by SSO")] = True

    def __post_init__(self) -> None:
        check_username(self.username)
        check_contact(self.name, self.email)


class NewToken(Input, frozen=True):
    label: Label = DEFAULT_LABEL
    lifetime: Lifetime | None = None
    read_only: bool = False
    agent: Annotated[str | None, Meta(description="The one agent that it may reach")] = None
    tenant: Annotated[str | None, Meta(description="The one tenant that it works in")] = None
    require_channel: Annotated[bool, Meta(description="It works only inside a channel")] = False
    manage_channels: Annotated[
        bool, Meta(description="It may set the members of any channel in its tenant")
    ] = False

    def __post_init__(self) -> None:
        check_ids(agent=self.agent)


class WhichToken(Input, frozen=True):
    label: Label | None = None


class MembershipChange(Input, frozen=True):
    """What is left out stays as it is. A new membership is active, with the role `member`."""

    roles: tuple[Role, ...] | UnsetType = UNSET
    active: bool | UnsetType = UNSET
    kernel_user: Annotated[str | UnsetType | None, Meta(description="null unlinks")] = UNSET

    def __post_init__(self) -> None:
        check_ids(kernel_user=self.kernel_user)


class Identity(Input, frozen=True):
    """A subject, in the realm that is named or that the issuer has. Default: `main`."""

    subject: str | None = None
    realm: str | None = None
    issuer: str | None = None

    def __post_init__(self) -> None:
        check_ids(subject=self.subject, realm=self.realm, issuer=self.issuer)
        if self.realm and self.issuer:
            raise ValueError("give realm or issuer, not both")
        if (self.realm or self.issuer) and not self.subject:
            raise ValueError("realm and issuer need a subject")


class NewLink(Identity, frozen=True):
    """A subject to join to the user, or a kernel user to join them to, or both."""

    kernel_user: str | None = None
    tenant: Annotated[str | None, Meta(description="Default: the user's only one")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ids(kernel_user=self.kernel_user, tenant=self.tenant)
        if not (self.subject or self.kernel_user):
            raise ValueError("give subject, kernel_user or both")


class OldLink(Identity, frozen=True):
    """A subject, or else the tenant of a kernel user."""

    tenant: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.subject) == bool(self.tenant):
            raise ValueError("give either subject or tenant")


class Membership(Struct):
    tenant: str
    roles: list[str]
    active: bool
    kernel_user: Annotated[str | None, Meta(description="If linked")]


class Link(Struct):
    realm: str
    subject: str


class Token(Struct):
    label: str
    created_at: datetime
    expires_at: Annotated[datetime | None, Meta(description="The end of its lifetime")]
    expired_at: Annotated[datetime | None, Meta(description="When root expired it")]
    read_only: bool
    agent: str | None
    tenant: str | None
    require_channel: bool
    manage_channels: bool


class User(Struct):
    username: str
    name: str | None
    email: str | None
    created_at: datetime
    suspended_at: datetime | None
    memberships: list[Membership] = []
    links: list[Link] = []
    tokens: list[Token] = []


class Outcome(Struct, omit_defaults=True):
    username: str
    user: User
    token: Annotated[str | None, Meta(description="If one was issued; shown only here")] = None


class Users(Struct):
    users: list[User]
    next: Next
