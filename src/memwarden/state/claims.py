"""The ledger as a kernel with owners of its own needs it: an owner for an id, and no more.

`entries` reads the same table for a kernel that has none, with shares and states.
"""

from collections.abc import Iterable
from time import time

from msgspec import Struct, json
from sqlalchemy import Connection, delete, insert, select

from memwarden.state.entries import State, stored_id
from memwarden.state.schema import claims


class Claim(Struct, frozen=True):
    kind: str
    id: tuple[str, ...]  # in as many parts as it takes to be unique in the kernel
    tenant: str
    owner: str
    filed_under: str | None = None  # the user id on the kernel's rows, if it is not the owner's


def find_claim(connection: Connection, kernel: str, kind: str, id: tuple[str, ...]) -> Claim | None:
    key = (claims.c.kernel == kernel, claims.c.kind == kind, claims.c.id == stored_id(id))
    held = select(claims.c.tenant, claims.c.owner, claims.c.filed_under).where(*key)
    row = connection.execute(held).one_or_none()
    return Claim(kind, id, *row) if row else None


def take_claims(connection: Connection, kernel: str, wanted: Iterable[Claim]) -> list[Claim]:
    """The claims that hold afterwards: each wanted one, or else the one that was there first.

    Must run in `Database.writing`, where writers take turns.
    """
    holding = []
    for claim in wanted:
        earlier = find_claim(connection, kernel, claim.kind, claim.id)
        if earlier is None:
            row = {
                "kernel": kernel,
                "kind": claim.kind,
                "id": stored_id(claim.id),
                "tenant": claim.tenant,
                "owner": claim.owner,
                "filed_under": claim.filed_under,
                "created_at": time(),
            }
            connection.execute(insert(claims), row)
        holding.append(earlier or claim)
    return holding


def list_claims(connection: Connection, kernel: str, tenant: str, kind: str) -> list[Claim]:
    held = select(claims.c.id, claims.c.owner, claims.c.filed_under).filter_by(
        kernel=kernel, tenant=tenant, kind=kind, state=State.HELD
    )
    return [
        Claim(kind, json.decode(id, type=tuple[str, ...]), tenant, owner, filed_under)
        for id, owner, filed_under in connection.execute(held.order_by(claims.c.id))
    ]


def drop_claim(connection: Connection, kernel: str, claim: Claim) -> None:
    key = (
        claims.c.kernel == kernel,
        claims.c.kind == claim.kind,
        claims.c.id == stored_id(claim.id),
    )
    connection.execute(delete(claims).where(*key, claims.c.tenant == claim.tenant))
