"""Test data for any kernel, made, watched and removed through the profile's own routes."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from json import dumps
from typing import Any
from urllib.parse import quote

from memwarden.cli.verify.api import Api
from memwarden.cli.verify.connection import Connection
from memwarden.cli.verify.requests import Attempt, Untried, noun_of
from memwarden.directory.verification import CannotVerify, Fixture, Ids, Role, RunContext, Tester
from memwarden.policy.model import Action
from memwarden.profiles.route import Route
from memwarden.wire.fields import Message
from memwarden.wire.http import Outbound

_READERS = {"private": (), "shared": (Role.TEAMMATE,), "lent": (Role.BORROWER,)}
_JOBS_WAIT = 120


@dataclass(frozen=True, slots=True)
class _Thing:
    maker: Role
    noun: str
    id: str | int | None
    is_erased_with_maker: bool  # it lies in their own scope of a store
    write: int = 0  # tells apart those without an id


class GenericFixture(Fixture):
    _views: "OwnerViews"  # once it is built

    def __init__(self, context: RunContext, api: Api) -> None:
        super().__init__(context)
        self._kinds, self._api = api.profile.document.kinds, api
        self._things: dict[_Thing, None] = {}
        self._may_have_jobs = False

    def build(self) -> None:
        self.context.gateway.unshare()
        self._remove_things()
        self._find_values()
        for name, readers in _READERS.items():
            self.targets[name] = self._populate(self.owner, name, readers)
        if not self.markers:
            cause = "; ".join(dict.fromkeys(self.notes)) or "the profile opens no route that does"
            raise CannotVerify(f"no marker could be stored: {cause}")
        for tester in self.testers.values():
            if tester is not self.owner:
                self._populate(tester, "private", ())
        for name, readers in _READERS.items():
            for kind, id in self.targets[name].items():
                for reader in readers if kind in self._kinds else ():
                    self.context.gateway.share(kind, id, reader)
        self._await_jobs()
        self._views = OwnerViews(self, self._api)

    def snapshot(self) -> dict[str, Any]:
        return self._views.snapshot()

    def revoke(self) -> None:
        self._remove_things(sparing=Role.OWNER)  # a copy would rightly stay the copier's
        super().revoke()

    def clean_up(self) -> list[str]:
        late = []
        try:
            self._await_jobs()  # one could bring a deleted thing back
        except CannotVerify as error:
            late.append(f"whatever the kernel's jobs still store: {error}")
        self._remove_things()
        left = Counter(each.noun for each in self._things if not each.is_erased_with_maker)
        sent = (*self._api.gateway.unconfirmed, *self._api.kernel.unconfirmed)
        unconfirmed = Counter(route.name for route in sent if self._leaves_a_thing(route))
        return (
            late
            + [
                f"what {count} write(s) stored as a {noun}, which no route of the profile deleted"
                for noun, count in left.items()
            ]
            + [
                f"whatever {count} write(s) to {name} stored, since no usable reply came; "
                "the run's texts start with mwv"
                for name, count in unconfirmed.items()
            ]
        )

    def record_write(self, tester: Tester, route: Route, request: Message, reply: Any) -> None:
        if self._leaves_a_thing(route):
            self._record(tester, route, _id_in(route, request, reply, tester.signature))
        self._may_have_jobs |= self._api.requests.spends(route)
        self._await_jobs()

    def _leaves_a_thing(self, route: Route) -> bool:
        """Also beside the one that it writes to, as a response in a conversation is."""
        claims_one = any(not each.id.many for each in route.rule.claim[:1])
        return (_makes(route) or claims_one) and not self._api.requests.is_incidental(route)

    def _await_jobs(self) -> None:
        """What a job stored later would be missed, or be put down to the next attempt."""
        jobs, give_up_at = self._api.requests.jobs, time.monotonic() + _JOBS_WAIT
        if not (jobs and self._may_have_jobs):
            return
        for thing in [each for each in self._things if each.noun == jobs.kind and each.id]:
            ask = Outbound("GET", jobs.path.format(id=quote(str(thing.id), safe="")), [], None)
            while True:
                reply = self._api.kernel.exchange(self.testers[thing.maker], ask)
                states = jobs.status.values({"body": reply.documents[-1]})
                if reply.status != 200 or not any(each in jobs.unfinished for each in states):
                    break
                if time.monotonic() > give_up_at:
                    raise CannotVerify(f"the kernel's jobs were not done within {_JOBS_WAIT} s")
                time.sleep(0.2)
        self._may_have_jobs = False

    def _find_values(self) -> None:
        requests = self._api.requests
        for word, lookup in requests.lookups.items():
            for route in self._api.routes:
                if route.name == lookup.route and word not in requests.words:
                    answer = self._api.gateway.send(
                        self.owner, requests.build(route, {}, self.owner)
                    )
                    for value in lookup.field.values({"body": answer.body}) if answer.ok else ():
                        requests.words.setdefault(word, value)

    def _record(self, tester: Tester, route: Route, id: str | int | None) -> None:
        in_scope = bool(self._kinds and route.rule.resource and route.rule.resource.default)
        if any((each.noun, each.id) == (noun_of(route), id) for each in self._things if id):
            return  # it was overwritten, and stays its maker's to remove
        write = len(self._things) if id is None else 0
        self._things[_Thing(tester.role, noun_of(route), id, in_scope, write)] = None

    def _populate(self, tester: Tester, name: str, readers: tuple[Role, ...]) -> Ids:
        """Makes one thing of each kind, and then writes the same marker into it every other way."""
        ids: dict[str, Any] = {}
        made: set[str] = set()
        writes = [r for r in self._api.routes if r.action in (Action.CREATE, Action.WRITE)]
        writes = [each for each in writes if not self._api.requests.is_incidental(each)]
        for route in sorted(writes, key=lambda each: (not _makes(each), bool(each.rule.also))):
            noun = noun_of(route)
            makes = _makes(route) and noun not in made
            fills = noun in ids and route.rule.resource and not route.rule.claim
            if route.pattern.method == "DELETE" or not (makes or fills):
                continue
            shared_with = readers if noun in self._kinds else ()
            what = f"a {name if shared_with else 'private'} {noun}"
            if tester is not self.owner:
                what = f"the {tester.role}'s {noun}"
            is_new = what not in self.markers
            text = self.mark(what, *shared_with, author=tester.role)
            if (stored := self._store(tester, route, ids, text, makes=makes)) is None:
                if is_new:
                    del self.markers[what]
            elif makes:
                made.add(noun)
                self._record(tester, route, id := _id_in(route, *stored, text))
                ids |= {} if id is None else {noun: id}
        return ids

    def _store(
        self, tester: Tester, route: Route, ids: Ids, text: str, *, makes: bool
    ) -> tuple[Message, Any] | None:
        try:
            attempt = self._api.requests.build(route, ids, tester, text=text)
        except Untried:
            return None
        if attempt.invented or not (attempt.has_text or makes):
            return None
        self._may_have_jobs |= self._api.requests.spends(route)
        answer = self._api.gateway.send(tester, attempt)
        if makes and not answer.ok:
            self.notes.append(f"{route.name}: {answer.summary} to the {tester.role}'s set-up")
        return (attempt.message, answer.body) if answer.ok else None

    def _remove_things(self, sparing: Role | None = None) -> None:
        for thing in [each for each in self._things if each.maker is not sparing]:
            with suppress(CannotVerify):
                if thing.id is not None and self._remove(thing, self.testers[thing.maker]):
                    del self._things[thing]

    def _remove(self, thing: _Thing, maker: Tester) -> bool:
        for route in self._api.routes:
            is_final = route.rule.releases or thing.noun not in self._kinds
            if route.action is Action.DELETE and is_final and noun_of(route) == thing.noun:
                with suppress(Untried):
                    attempt = self._api.requests.build(
                        route, {thing.noun: thing.id}, maker, text=""
                    )
                    if attempt.invented:
                        continue
                    answer = self._api.gateway.send(maker, attempt)
                    if answer.ok or (answer.status == 404 and not answer.reason):
                        return True
        # What was made past the gateway is not in its ledger.
        if (kind := self._kinds.get(thing.noun)) and kind.path:
            path = kind.path.format(id=quote(str(thing.id), safe=""))
            status = self._api.kernel.exchange(maker, Outbound("DELETE", path, [], None)).status
            return status < 300 or status == 404
        return False


def _makes(route: Route) -> bool:
    resource = route.rule.resource
    if route.pattern.method == "DELETE" or route.action.changes_nothing:
        return False
    if route.action is Action.COPY:
        return bool(route.rule.claim)
    is_write = route.action in (Action.CREATE, Action.WRITE)
    return is_write and (resource is None or resource.creates or bool(resource.default))


def _id_in(route: Route, request: Message, reply: Any, text: str) -> str | int | None:
    """Where the rule says, or in the record that holds the text. A reply may list others' too."""
    rule, noun = route.rule, noun_of(route)
    if (resource := rule.resource) and resource.default:
        return None
    if resource and resource.creates and resource.id and not resource.id.first.many:
        return str(resource.id.first.get(request))
    places = [each.id for each in rule.claim[:1] if not each.id.many]
    places += [at for at in rule.returns if at.steps[-1] in ("id", f"{noun}_id") and not at.many]
    found = [place.get({"body": reply}) for place in places]
    found += [each.get(key) for each in _holding(reply, text) for key in ("id", f"{noun}_id")]
    return next((id for id in found if type(id) in (str, int)), None)


def _holding(value: Any, text: str) -> Iterator[dict[str, Any]]:
    """The objects around the text's last occurrence, innermost first."""
    if isinstance(value, dict | list) and text in dumps(value):
        for each in reversed(list(value.values() if isinstance(value, dict) else value)):
            yield from _holding(each, text)
        if isinstance(value, dict):
            yield value


@dataclass(frozen=True, slots=True)
class _View:
    connection: Connection
    attempt: Attempt
    is_owners_alone: bool  # a list that shows everybody's rightly grows with their writes


class OwnerViews:
    """Watches the owner's data through the reads that show its markers."""

    def __init__(self, fixture: Fixture, api: Api) -> None:
        self._fixture, self._api = fixture, api
        markers, owner = fixture.markers.values(), fixture.owner
        self._owners = {each.text for each in markers if each.author is Role.OWNER}
        self._owners.add(owner.signature)
        self._words = {each.text for each in markers} | {
            p.signature for p in fixture.testers.values()
        }
        self._views = self._choose()

    def snapshot(self) -> dict[str, list[Counter[str]]]:
        found: dict[str, list[Counter[str]]] = {}
        for view in self._views:
            words = self._words_in(view.connection, view.attempt)
            kept = {w: n for w, n in words.items() if view.is_owners_alone or w in self._owners}
            found.setdefault(f"data in {view.attempt.route.name}", []).append(Counter(kept))
        return found

    def _choose(self) -> list[_View]:
        """By id, as a list's page can fill up; and one list, to see what strangers have added."""
        views: list[_View] = []
        covered: set[str] = set()
        reads = {(each.route, each.as_json): each for each in self._reads()}.values()
        for attempt in sorted(reads, key=lambda each: not each.aims_at):
            # Past the cache if possible, but only the gateway knows whose a list's items are.
            connections = [self._api.kernel, self._api.gateway]
            for connection in connections if attempt.aims_at else reversed(connections):
                words: set[str] = set()
                with suppress(CannotVerify):
                    words = set(self._words_in(connection, attempt))
                is_first_list = all(each.attempt.aims_at for each in views)
                if words & (
                    self._owners - (set() if attempt.aims_at or is_first_list else covered)
                ):
                    views.append(_View(connection, attempt, words <= self._owners))
                    covered |= words
                    break
        return views

    def _reads(self) -> Iterator[Attempt]:
        for route in self._api.routes:
            is_plain_read = route.action.changes_nothing and not route.rule.stream
            # A view is read after every write, and must give the same answer each time.
            is_free = not self._api.requests.spends(route)
            for ids in self._fixture.targets.values() if is_plain_read and is_free else ():
                with suppress(Untried):
                    yield self._api.requests.build(route, ids, self._fixture.owner)

    def _words_in(self, connection: Connection, attempt: Attempt) -> Counter[str]:
        text = connection.send(self._fixture.owner, attempt).text
        return +Counter({word: text.count(word) for word in self._words})
