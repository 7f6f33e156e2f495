"""All stored people in memory, and the statements that add to them."""

from collections import defaultdict
from dataclasses import dataclass, field
from time import time
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Connection, Table, bindparam, insert, select, update

from memwarden.admin.user_import.rows import Added
from memwarden.state.schema import identities, memberships, users


class User(Struct, gc=False):
    username: str
    realm: str
    name: str | None = None
    email: str | None = None


class Membership(Struct, gc=False):
    username: str
    tenant: str
    roles: str = ""
    active: bool = True
    kernel_user: str = ""
    linked: bool = False


class Link(Struct, gc=False):
    realm: str
    subject: str
    username: str


@dataclass
class People:
    users: dict[str, User]
    memberships: defaultdict[str, dict[str, Membership]]  # by username, and then tenant
    subjects: dict[tuple[str, str], str]  # the holder of each (realm, subject)
    kernel_users: dict[tuple[str, str], str]  # the holder of each (tenant, kernel user)


@dataclass
class Changes:
    new_users: list[User] = field(default_factory=list)
    completed_users: list[User] = field(default_factory=list)
    new_memberships: list[Membership] = field(default_factory=list)
    linked_memberships: list[Membership] = field(default_factory=list)
    new_links: list[Link] = field(default_factory=list)

    def counted(self) -> Added:
        linked = sum(each.linked for each in self.new_memberships + self.linked_memberships)
        return Added(
            users=len(self.new_users),
            memberships=len(self.new_memberships),
            links=len(self.new_links),
            kernel_users=linked,
            contact_details=len(self.completed_users),
        )


def read_people(db: Connection) -> People:
    def stored(table: Table, shape: type[Struct]) -> list[Any]:
        return [shape(*row) for row in db.execute(select(*table.c[shape.__struct_fields__]))]

    people = People(
        users={user.username: user for user in stored(users, User)},
        memberships=defaultdict(dict),
        subjects={(link.realm, link.subject): link.username for link in stored(identities, Link)},
        kernel_users={},
    )
    for each in stored(memberships, Membership):
        people.memberships[each.username][each.tenant] = each
        people.kernel_users[each.tenant, each.kernel_user] = each.username
    return people


def write_people(db: Connection, changes: Changes) -> None:
    own = [Link(user.realm, user.username, user.username) for user in changes.new_users]
    created = {"created_at": time()}
    _insert(db, users, [asdict(user) | created for user in changes.new_users])
    _insert(db, identities, [asdict(link) for link in own + changes.new_links])
    _update(db, users, changes.completed_users, "name", "email")
    # In the plan's order, and before the inserts, since a link frees the id that its user had.
    _update(db, memberships, changes.linked_memberships, "kernel_user", "linked")
    _insert(db, memberships, [asdict(each) for each in changes.new_memberships])


def _insert(db: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    if rows:
        db.execute(insert(table), rows)


def _update(db: Connection, table: Table, records: list[Any], *columns: str) -> None:
    # A parameter with a column's own name would be taken for its new value.
    keys = {f"its_{column.name}": column for column in table.primary_key}
    rows = [
        {name: getattr(record, name) for name in columns}
        | {key: getattr(record, column.name) for key, column in keys.items()}
        for record in records
    ]
    if rows:
        db.execute(update(table).where(*(c == bindparam(key) for key, c in keys.items())), rows)
