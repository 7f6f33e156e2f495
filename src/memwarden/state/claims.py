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
    held = select(claims.c.tenant, claims.c.owner, claims.c.filed_under)
    row = connection.execute(held.filter_by(**_which(kernel, kind, id))).one_or_none()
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
                **_which(kernel, claim.kind, claim.id),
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
    which = _which(kernel, claim.kind, claim.id)
    connection.execute(delete(claims).filter_by(**which, tenant=claim.tenant))


def _which(kernel: str, kind: str, id: tuple[str, ...]) -> dict[str, str]:
    return {"kernel": kernel, "kind": kind, "id": stored_id(id)}
