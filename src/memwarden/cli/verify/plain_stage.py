"""A stage for any kernel: things are made, shared and removed by the profile's own routes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from json import dumps
from typing import Any
from urllib.parse import quote

from memwarden.cli.verify.face import Face
from memwarden.cli.verify.probes import Untried, noun_of
from memwarden.cli.verify.views import Views
from memwarden.directory.staging import CannotVerify, Ids, Player, Production, Role, Stage
from memwarden.policy.model import Action
from memwarden.profiles.route import Route
from memwarden.wire.fields import Message
from memwarden.wire.http import Outbound

_READERS = {"private": (), "shared": (Role.TEAMMATE,), "lent": (Role.BORROWER,)}


@dataclass(frozen=True, slots=True)
class _Thing:
    maker: Role
    noun: str
    id: str | int | None
    is_erased_with_maker: bool  # it lies in their own scope of a store
    write: int = 0  # tells apart those without an id


class PlainStage(Stage):
    _views: Views  # once it is built

    def __init__(self, production: Production, face: Face) -> None:
        super().__init__(production)
        self._kinds, self._face = face.profile.document.kinds, face
        self._things: dict[_Thing, None] = {}

    def build(self) -> None:
        self.production.gateway.unshare()
        self._remove_things()
        self._look_around()
        for name, readers in _READERS.items():
            self.targets[name] = self._furnish(self.owner, name, readers)
        if not self.markers:
            cause = "; ".join(dict.fromkeys(self.notes)) or "the profile opens no route that does"
            raise CannotVerify(f"no marker could be stored: {cause}")
        for player in self.players.values():
            if player is not self.owner:
                self._furnish(player, "private", ())
        for name, readers in _READERS.items():
            for kind, id in self.targets[name].items():
                for reader in readers if kind in self._kinds else ():
                    self.production.gateway.share(kind, id, reader)
        self._views = Views(self, self._face)

    def look(self) -> dict[str, Any]:
        return self._views.look()

    def revoke(self) -> None:
        self._remove_things(sparing=Role.OWNER)  # a copy would rightly stay the copier's
        super().revoke()

    def strike(self) -> list[str]:
        self._remove_things()
        left = Counter(each.noun for each in self._things if not each.is_erased_with_maker)
        return [
            f"what {count} write(s) stored as a {noun}, which no route of the profile deleted"
            for noun, count in left.items()
        ]

    def witness(self, player: Player, route: Route, request: Message, reply: Any) -> None:
        if _makes(route):
            self._record(player, route, _id_in(route, request, reply, player.signature))

    def _look_around(self) -> None:
        probes = self._face.probes
        for word, finding in probes.findings.items():
            for route in self._face.routes:
                if route.name == finding.route and word not in probes.words:
                    answer = self._face.gateway.send(
                        self.owner, probes.build(route, {}, self.owner)
                    )
                    for value in finding.field.values({"body": answer.body}) if answer.ok else ():
                        probes.words.setdefault(word, value)

    def _record(self, player: Player, route: Route, id: str | int | None) -> None:
        in_scope = bool(self._kinds and route.rule.resource and route.rule.resource.default)
        if any((each.noun, each.id) == (noun_of(route), id) for each in self._things if id):
            return  # it was overwritten, and stays its maker's to remove
        write = len(self._things) if id is None else 0
        self._things[_Thing(player.role, noun_of(route), id, in_scope, write)] = None

    def _furnish(self, player: Player, name: str, readers: tuple[Role, ...]) -> Ids:
        """Makes one thing of each kind, and then writes the same marker into it every other way."""
        ids: dict[str, Any] = {}
        made: set[str] = set()
        writes = [r for r in self._face.routes if r.action in (Action.CREATE, Action.WRITE)]
        for route in sorted(writes, key=lambda each: (not _makes(each), bool(each.rule.also))):
            noun = noun_of(route)
            makes = _makes(route) and noun not in made
            fills = noun in ids and route.rule.resource and not route.rule.claim
            if route.pattern.method == "DELETE" or not (makes or fills):
                continue
            shared_with = readers if noun in self._kinds else ()
            what = f"a {name if shared_with else 'private'} {noun}"
            if player is not self.owner:
                what = f"the {player.role}'s {noun}"
            is_new = what not in self.markers
            text = self.mark(what, *shared_with, author=player.role)
            if (stored := self._store(player, route, ids, text, makes=makes)) is None:
                if is_new:
                    del self.markers[what]
            elif makes:
                made.add(noun)
                self._record(player, route, id := _id_in(route, *stored, text))
                ids |= {} if id is None else {noun: id}
        return ids

    def _store(
        self, player: Player, route: Route, ids: Ids, text: str, *, makes: bool
    ) -> tuple[Message, Any] | None:
        try:
            attempt = self._face.probes.build(route, ids, player, text=text)
        except Untried:
            return None
        if not (attempt.has_text or makes):
            return None
        answer = self._face.gateway.send(player, attempt)
        if makes and not answer.ok:
            self.notes.append(f"{route.name}: {answer.summary} to the {player.role}'s set-up")
        return (attempt.message, answer.body) if answer.ok else None

    def _remove_things(self, sparing: Role | None = None) -> None:
        for thing in [each for each in self._things if each.maker is not sparing]:
            with suppress(CannotVerify):
                if thing.id is not None and self._remove(thing, self.players[thing.maker]):
                    del self._things[thing]

    def _remove(self, thing: _Thing, maker: Player) -> bool:
        for route in self._face.routes:
            is_final = route.rule.releases or thing.noun not in self._kinds
            if route.action is Action.DELETE and is_final and noun_of(route) == thing.noun:
                with suppress(Untried):
                    attempt = self._face.probes.build(route, {thing.noun: thing.id}, maker, text="")
                    answer = self._face.gateway.send(maker, attempt)
                    if answer.ok or (answer.status == 404 and not answer.reason):
                        return True
        # What was made past the gateway is not in its ledger.
        if (kind := self._kinds.get(thing.noun)) and kind.path:
            path = kind.path.format(id=quote(str(thing.id), safe=""))
            status = self._face.kernel.exchange(maker, Outbound("DELETE", path, [], None)).status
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
