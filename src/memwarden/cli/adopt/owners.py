"""From the name that an operator or an old row gives a person to the id that a claim holds."""

import unicodedata
from collections.abc import Collection, Mapping

from memwarden.admin.names import person_named
from memwarden.config.settings import Settings
from memwarden.directory.survey import Unadoptable
from memwarden.identity.kernel_ids import in_one_space, is_in_tenant, person_in_one_space
from memwarden.refusal import Reason, Refusal
from memwarden.state.database import Database

_RETYPE = "retype it, or give the id that you mean in the column kernel_user"


class Owners:
    def __init__(self, stored: Mapping[str, str], kernel_users: Collection[str]) -> None:
        """`stored` has the kernel user id of each username."""
        self._stored, self._ids = stored, {*stored.values(), *kernel_users}
        self._names = {*stored, *self._ids}
        self._by_look = {_look(name): name for name in sorted(self._names)}

    def knows(self, name: str) -> bool:
        return name in self._names

    def require_no_look_alike(self, typed: str) -> None:
        """A spreadsheet adds capitals, and macOS splits off accents. Each names another person."""
        if not self.knows(typed) and (known := self._by_look.get(_look(typed))):
            raise Unadoptable(
                f"{typed} differs from the user {known} only in case or in how a letter is "
                f"encoded; {_RETYPE}"
            )
        if not (self.knows(typed) or unicodedata.is_normalized("NFC", typed)):
            raise Unadoptable(f"{typed} has a loose accent, so it may be nobody's; {_RETYPE}")

    def owner_named(self, name: str) -> str:
        id = self._stored.get(name, name)
        if id != name and name in self._ids:
            raise Unadoptable(
                f"{name} is both a kernel user and the username of the kernel user {id}; "
                "give the id that you mean in the column kernel_user"
            )
        return id

    def owner_with_id(self, id: str) -> str:
        return id

    def warnings_about(self, id: str, name: str) -> list[str]:
        if id in self._ids:
            return []
        return [f"{name} is no stored or kernel user; it goes to whoever signs in with that id"]


class LedgerOwners(Owners):
    """For a kernel without users, where an owner's id is made from their tenant, realm and name."""

    def __init__(
        self, stored: Mapping[str, str], settings: Settings, database: Database, tenant: str
    ) -> None:
        super().__init__(stored, ())
        self._settings, self._database, self._tenant = settings, database, tenant

    def owner_named(self, name: str) -> str:
        if person_in_one_space(name):
            return self.owner_with_id(name)
        try:
            with self._database.connected() as db:
                person = person_named(db, self._settings, self._tenant, name, None)
        except Refusal as refusal:
            if refusal.reason is not Reason.BAD_FIELD:
                raise
            raise Unadoptable(f"{name}: {refusal.detail}") from None
        return in_one_space(self._tenant, *person)

    def owner_with_id(self, id: str) -> str:
        if not (person_in_one_space(id) and is_in_tenant(id, self._tenant)):
            raise Unadoptable(f"{id} is not the id of a person in this tenant")
        return id


def _look(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()
