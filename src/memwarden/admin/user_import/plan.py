"""What rows would add to the stored people, by the rules of `users.accounts`. It only adds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from memwarden.admin.names import realm_of, tenant_named
from memwarden.admin.user_import.rows import Mistake, Row, faults
from memwarden.admin.user_import.store import Changes, Link, Membership, People, User
from memwarden.admin.users.models import DEFAULT_ROLES
from memwarden.config.settings import Settings
from memwarden.identity.kernel_ids import among_own_users
from memwarden.refusal import Refusal

Rows = list[tuple[int, Row]]  # each with its number


class Plan:
    """All that needs no state is done at once, so that `compare` keeps other writers less long."""

    def __init__(self, settings: Settings, rows: Sequence[Row]) -> None:
        self._settings = settings
        self.changes = Changes()
        self.mistakes: list[Mistake] = []
        self._by_person: defaultdict[str, Rows] = defaultdict(list)
        self._links: list[tuple[int, Link]] = []
        for place, row in enumerate(rows, 1):
            self._take(row.row or place, row)

    def compare(self, people: People) -> None:
        """Fills in `changes` and `mistakes`. `people` become as the changes would leave them."""
        for username, rows in self._by_person.items():
            user = self._plan_user(people, username, rows)
            for tenant, there in self._by_tenant(people, username, rows).items():
                self._plan_membership(people, user, tenant, there)
        for number, link in self._links:
            self._plan_link(people, number, link)

    def _take(self, number: int, row: Row) -> None:
        if found := [Mistake(number, column, cause) for column, cause in faults(row)]:
            self.mistakes += found
            return
        self._by_person[row.username].append((number, row))
        if row.subject or row.realm or row.issuer:
            with self._blaming(number, "issuer" if row.issuer else "realm"):
                named = row.identity
                realm = realm_of(self._settings, named.realm, named.issuer)
                self._links.append((number, Link(realm, row.subject or "", row.username)))

    def _plan_user(self, people: People, username: str, rows: Rows) -> User:
        stored = people.users.get(username)
        user = stored or User(username, self._settings.auth.user_realm)
        before = user.name, user.email
        user.name = self._agreed("name", user.name, [(n, row.name) for n, row in rows])
        user.email = self._agreed("email", user.email, [(n, row.email) for n, row in rows])
        if stored:
            if (user.name, user.email) != before:
                self.changes.completed_users.append(user)
        elif holder := people.subjects.get((user.realm, username)):
            self._note(rows[0][0], "username", f"is a subject that belongs to the user {holder}")
        else:
            people.subjects[user.realm, username] = username
            self.changes.new_users.append(user)
        return user

    def _by_tenant(self, people: People, username: str, rows: Rows) -> dict[str, Rows]:
        """A row with no tenant never takes someone who has one into another."""
        stored, names_any = people.memberships[username], any(row.tenant for _, row in rows)
        grouped = defaultdict(list)
        for number, row in rows:
            tenant = row.tenant
            if not tenant and (stored or names_any):
                if not (row.roles or row.kernel_user):
                    continue
                if names_any or len(stored) > 1:
                    self._note(number, "tenant", "is empty, and could mean several; name one")
                    continue
                (tenant,) = stored
            if tenant and (tenant in stored or tenant in self._settings.tenants):
                grouped[tenant].append((number, row))
                continue
            with self._blaming(number, "tenant"):
                grouped[tenant_named(self._settings, tenant)].append((number, row))
        return grouped

    def _plan_membership(self, people: People, user: User, tenant: str, rows: Rows) -> None:
        stored = people.memberships[user.username].get(tenant)
        membership = stored or Membership(user.username, tenant)
        if not membership.active:
            cause = f"the user has left {tenant}; `memwarden user join` brings them back"
            self._note(rows[0][0], "tenant", cause)
            return
        claimed = [(number, " ".join(sorted(set(row.roles)))) for number, row in rows]
        roles = self._agreed("roles", stored.roles if stored else None, claimed)
        old_link = membership.kernel_user if membership.linked else None
        link = self._agreed("kernel_user", old_link, [(n, row.kernel_user) for n, row in rows])
        if stored and link == old_link:
            return

        kernel_user = link or among_own_users(user.realm, user.username)
        holder = people.kernel_users.get((tenant, kernel_user), user.username)
        if holder != user.username:
            number = next((n for n, row in rows if row.kernel_user), rows[0][0])
            cause = f"in {tenant} the kernel user {kernel_user} belongs to the user {holder}"
            self._note(number, "kernel_user" if link else "username", cause)
            return
        if stored:
            del people.kernel_users[tenant, stored.kernel_user]
            self.changes.linked_memberships.append(membership)
        else:
            membership.roles = roles or " ".join(DEFAULT_ROLES)
            self.changes.new_memberships.append(membership)
        membership.kernel_user, membership.linked = kernel_user, link is not None
        people.kernel_users[tenant, kernel_user] = user.username

    def _plan_link(self, people: People, number: int, link: Link) -> None:
        holder = people.subjects.get((link.realm, link.subject))
        if holder is None:
            people.subjects[link.realm, link.subject] = link.username
            self.changes.new_links.append(link)
        elif holder != link.username:
            self._note(number, "subject", f"belongs to the user {holder}")

    def _agreed(
        self, column: str, stored: str | None, claims: Sequence[tuple[int, str | None]]
    ) -> str | None:
        """The value that came first. Each row with another is a mistake."""
        agreed, origin = stored, None
        for number, value in claims:
            if value and agreed is None:
                agreed, origin = value, number
            elif value and value != agreed:
                source = "the state" if origin is None else f"row {origin}"
                self._note(number, column, f"is {value!r}, but {source} has {agreed!r}")
        return agreed

    @contextmanager
    def _blaming(self, number: int, column: str) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self._note(number, column, refusal.detail)
        except ValueError as error:
            self._note(number, column, str(error))

    def _note(self, number: int, column: str, cause: str) -> None:
        self.mistakes.append(Mistake(number, column, cause))
