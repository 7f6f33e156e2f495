"""Which names of banks are free to claim, or to adopt."""

from collections.abc import Collection
from typing import Any
from urllib.parse import quote

from memwarden.directory.interface import Directory, Site
from memwarden.directory.ledger.connection import LedgerConnection
from memwarden.directory.ledger.directory import LedgerDirectory, same_holder
from memwarden.directory.ledger.kernel import Kernel, Rejected
from memwarden.directory.ledger.surveyor import LedgerSurveyor
from memwarden.directory.lookup_cache import LookupCache
from memwarden.directory.survey import Holding, Leads, Surveyor, Thing, Unadoptable
from memwarden.policy.model import Actor, Ref, Resource
from memwarden.profiles.paging import MAX_PAGES
from memwarden.refusal import Reason, Refusal
from memwarden.state.entries import State
from memwarden.wire.fields import dig
from memwarden.wire.http import is_plain_segment

BANK = "bank"
_PAGE = 1000


class BankKernel(Kernel):
    async def get(self, kind: str, id: str) -> dict[str, Any] | None:
        """A 404 counts only if it names the bank that was asked for.

        A server without the route gives one too. So does an alias whose bank has just been
        deleted, and for a while that alias still leads to the bank's name.
        """
        path = str(self._site.kinds[kind].probe).format(id=quote(id, safe=""))
        reply = await self.send("GET", path)
        match reply.status, self.json_in(reply):
            case 200, dict(found):
                return found
            case 404, {"detail": detail} if detail == f"Bank '{id}' not found":
                return None
        raise Rejected(reply)


class BankDirectory(LedgerDirectory):
    def __init__(self, site: Site, actor: Actor) -> None:
        super().__init__(site, actor)
        self.kernel = BankKernel(site)

    async def find_or_draft(self, ref: Ref) -> Resource | None:
        """A name never passes to another: the server's audit log and jobs outlive its bank."""
        name = str(ref.id)
        # In a path or a header, such a name would be read as another.
        if not is_plain_segment(name) or name != name.strip(" "):
            cause = "a bank's name must be one segment of a path, with no space at either end"
            raise Refusal(Reason.BAD_FIELD, cause)
        entry = await self._entry(ref.kind, name)
        was_deleted = entry and entry.state in (State.GONE, State.ERASED)
        if was_deleted and not same_holder(entry, self._new_entry(ref.kind, name)):
            return None
        return await super().find_or_draft(ref)


class BankSurveyor(LedgerSurveyor):
    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.kernel = BankKernel(site)

    async def holdings(self, people: Collection[str], leads: Leads, days: int) -> list[Holding]:
        names = await self._all_names()
        taken = await self.taken(BANK, names)
        unowned = [
            Holding(thing=Thing(BANK, (name,)), traced=False) for name in names if name not in taken
        ]
        return [*await super().holdings(people, leads, days), *unowned]

    def blind_spots(self, days: int) -> list[str]:
        return ["Who wrote to a bank: the server does not record it."]

    async def fetch(self, thing: Thing) -> dict[str, object]:
        found = await super().fetch(thing)
        if found.get("bank_id") != thing.id[0]:
            raise Unadoptable("it is an alias; adopt the bank under its own name")
        return found

    async def _all_names(self) -> list[str]:
        names: list[str] = []
        for _ in range(MAX_PAGES):
            page = await self.kernel.get_at(f"/v1/default/banks?limit={_PAGE}&offset={len(names)}")
            if type(banks := dig(page, ("banks",))) is not list:
                raise Refusal(Reason.LOOKUP_FAILED)
            names += [str(dig(bank, ("bank_id",))) for bank in banks]
            if len(banks) < _PAGE:
                return list(dict.fromkeys(names))
        raise Refusal(Reason.LIST_TOO_LONG)


class BankConnection(LedgerConnection):
    def directory(self, actor: Actor, cache: LookupCache) -> Directory:
        return BankDirectory(self.site, actor)

    def surveyor(self) -> Surveyor:
        return BankSurveyor(self.site)
