"""From the name that an operator or an old row gives a person to the id that a claim holds."""

from collections.abc import Collection, Mapping

from memwarden.directory.survey import Unadoptable


class Roster:
    def __init__(self, stored: Mapping[str, str], kernel_users: Collection[str]) -> None:
        """`stored` has the kernel user id of each username."""
        self._stored, self._ids = stored, {*stored.values(), *kernel_users}

    def owner_named(self, name: str) -> str:
        id = self._stored.get(name, name)
        if id != name and name in self._ids:
            raise Unadoptable(
                f"{name} is both a kernel user and the username of the kernel user {id}; "
                "give the id that you mean in the column kernel_user"
            )
        return id

    def warnings_about(self, id: str) -> list[str]:
        if id in self._ids:
            return []
        return [f"{id} is no stored or kernel user; it goes to whoever signs in with that id"]
