"""All of the state that a kernel's adapter may use, confined to one tenant's kernel."""

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from memwarden.state.bookmarks import Bookmarks
from memwarden.state.changes import changing_permissions
from memwarden.state.claims import Claim, find_claim, list_claims, take_claims
from memwarden.state.database import Database
from memwarden.state.entries import Entries
from memwarden.state.envelopes import Envelopes
from memwarden.state.locks import locked

T = TypeVar("T")


class Ledger:
    def __init__(self, database: Database, kernel: str, tenant: str) -> None:
        self._database, self._kernel, self._tenant = database, kernel, tenant

    async def claim_on(self, kind: str, id: tuple[str, ...]) -> Claim | None:
        """Another tenant's claim does not exist."""
        claim = await self._database.read(lambda db: find_claim(db, self._kernel, kind, id))
        return claim if claim and claim.tenant == self._tenant else None

    async def claims(self, kind: str) -> list[Claim]:
        return await self._database.read(
            lambda db: list_claims(db, self._kernel, self._tenant, kind)
        )

    async def reserve(self, kind: str, ids: Iterable[tuple[str, ...]], owner: str) -> bool:
        """Whether all are the owner's now. Of two who race for one id, exactly one gets it."""
        wanted = [Claim(kind, id, self._tenant, owner) for id in ids]
        held = await self._database.write(lambda db: take_claims(db, self._kernel, wanted))
        return held == wanted

    async def read(self, query: Callable[[Entries], T]) -> T:
        return await self._database.read(lambda db: query(Entries(db, self._kernel)))

    async def write(self, change: Callable[[Entries], T]) -> T:
        """For a change that ends nobody's access. Any other goes through `revoke`."""
        return await self._database.write(lambda db: change(Entries(db, self._kernel)))

    async def read_bookmarks(self, owner: str, query: Callable[[Bookmarks], T]) -> T:
        return await self._database.read(lambda db: query(Bookmarks(db, self._kernel, owner)))

    async def write_bookmarks(self, owner: str, change: Callable[[Bookmarks], None]) -> None:
        await self._database.write(lambda db: change(Bookmarks(db, self._kernel, owner)))

    async def read_envelopes(self, user: str, query: Callable[[Envelopes], T]) -> T:
        whose = (self._kernel, self._tenant, user)
        return await self._database.read(lambda db: query(Envelopes(db, *whose)))

    async def write_envelopes(self, user: str, change: Callable[[Envelopes], None]) -> None:
        whose = (self._kernel, self._tenant, user)
        await self._database.write(lambda db: change(Envelopes(db, *whose)))

    def exclusively(self, name: str, longest: float) -> AbstractAsyncContextManager[None]:
        """One holder at a time in this tenant, across all workers."""
        return locked(self._database, f"{self._kernel}/{self._tenant}/{name}", longest)

    async def revoke(self, change: Callable[[Entries], T], tenant: str | None = None) -> T:
        """A write after which the tenant's caches and open streams are judged again."""

        def run() -> T:
            with changing_permissions(self._database, tenant or self._tenant) as connection:
                return change(Entries(connection, self._kernel))

        return await self._database.in_background(run)
