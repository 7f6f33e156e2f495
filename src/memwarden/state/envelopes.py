"""The security envelopes of records, for a kernel whose results do not carry them."""

from collections.abc import Collection
from itertools import islice

from msgspec import Struct, json
from sqlalchemy import Connection, delete, insert, select

from memwarden.state.schema import envelopes

_IDS_A_QUERY = 500
_WHOLE_TENANT = ""


class StoredEnvelope(Struct, frozen=True):
    fields: dict[str, str]
    for_tenant: bool = False  # others in the tenant may be shown the record too


class Envelopes:
    """Those that bear on one user, within the caller's connection or transaction."""

    def __init__(self, connection: Connection, kernel: str, tenant: str, user: str) -> None:
        self._db, self._user, self._where = connection, user, {"kernel": kernel, "tenant": tenant}
        self._theirs = envelopes.c.owner.in_([user, _WHOLE_TENANT])

    def find(self, ids: Collection[str]) -> dict[str, list[StoredEnvelope]]:
        """For each id that has any: the tenant's, and then the user's own."""
        found, rest = dict[str, list[StoredEnvelope]](), iter(ids)
        query = select(envelopes).filter_by(**self._where).where(self._theirs)
        while batch := list(islice(rest, _IDS_A_QUERY)):
            rows = self._db.execute(query.where(envelopes.c.id.in_(batch)))
            for row in sorted(rows, key=lambda row: row.owner != _WHOLE_TENANT):
                noted = StoredEnvelope(json.decode(row.fields), row.owner == _WHOLE_TENANT)
                found.setdefault(row.id, []).append(noted)
        return found

    def distinct(self) -> list[dict[str, str]]:
        """Each different envelope, once."""
        query = select(envelopes.c.fields).filter_by(**self._where).where(self._theirs)
        return list(map(json.decode, self._db.scalars(query.distinct())))

    def set(self, id: str, noted: Collection[StoredEnvelope]) -> None:
        self._db.execute(delete(envelopes).filter_by(**self._where, id=id).where(self._theirs))
        for each in noted:
            row = {
                "owner": _WHOLE_TENANT if each.for_tenant else self._user,
                "fields": json.encode(each.fields, order="sorted").decode(),
            }
            self._db.execute(insert(envelopes), self._where | row | {"id": id})
