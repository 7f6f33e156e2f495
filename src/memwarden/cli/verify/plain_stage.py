"""A stage for any kernel: things are made, shared and removed by the profile's own routes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from json import dumps
from typing import Any
from urllib.parse import quote

from memwarden.cli.verify.line import Line
from memwarden.cli.verify.probes import Attempt, Untried, noun_of
from memwarden.cli.verify.trial import Face
from memwarden.directory.staging import CannotVerify, Ids, Player, Production, Role, Stage
from memwarden.policy.model import Action
from memwarden.profiles.route import Profile, Route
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


@dataclass(frozen=True, slots=True)
class _View:
    """A read that shows the owner's markers, and the words that it showed at first."""

    line: Line
    attempt: Attempt
    words: Counter[str]


class PlainStage(Stage):
    def __init__(self, production: Production, profile: Profile, face: Face) -> None:
        super().__init__(production)
        self._kinds, self._face = profile.document.kinds, face
        self._owner = self.players[Role.OWNER]
        self._things: dict[_Thing, None] = {}
        self._shares: list[str] = []
        self._views: list[_View] = []

    def build(self) -> None:
        self._unshare()
        self._remove_things()
        self._look_around()
        for name, readers in _READERS.items():
            self.targets[name] = self._furnish(self._owner, name, readers)
        if not self.markers:
            cause = "; ".join(dict.fromkeys(self.notes)) or "the profile opens no route that does"
            raise CannotVerify(f"no marker could be stored: {cause}")
        for player in self.players.values():
            if player is not self._owner:
                self._furnish(player, "private", ())
        self._share("shared", {"role": team_role(self._owner.username)})
        self._share("lent", {"user": self.players[Role.BORROWER].username})
        self._views = self._choose_views()

    def harm(self) -> str | None:
        for view in self._views:
            now = self._words_in(view.line, view.attempt)
            lost = [each for each in self._owners_markers() if now[each] < view.words[each]]
            # A list that showed everybody's from the start rightly grows with their writes.
            is_hers_alone = set(view.words) <= set(self._owners_markers())
            if lost or (is_hers_alone and now.keys() - view.words.keys()):
                return f"data, as {view.attempt.route.name} shows it"
        return None

    def revoke(self) -> None:
        self._remove_things(sparing=Role.OWNER)  # a copy would rightly stay the copier's
        self._unshare()
        for marker in self.markers.values():
            marker.readers = {marker.author}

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
                        self._owner, probes.build(route, {}, self._owner)
                    )
                    for value in finding.field.values({"body": answer.body}) if answer.ok else ():
                        probes.words.setdefault(word, value)

    def _record(self, player: Player, route: Route, id: str | int | None) -> None:
        in_scope = bool(self._kinds and route.rule.resource and route.rule.resource.default)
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
            if player is not self._owner:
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

    def _share(self, target: str, grantee: dict[str, str]) -> None:
        for kind, id in self.targets[target].items():
            if kind in self._kinds:
                path = f"/memwarden/resources/{kind}/{quote(str(id), safe='')}"
                if (status := self._post(f"{path}/share", grantee)) != 200:
                    raise CannotVerify(f"the gateway answered {status} to sharing a {kind}")
                self._shares.append(path)

    def _unshare(self) -> None:
        while self._shares:
            self._post(f"{self._shares.pop()}/unshare", {})

    def _post(self, path: str, body: dict[str, str]) -> int:
        headers = [("content-type", "application/json")]
        outbound = Outbound("POST", path, headers, dumps(body).encode())
        return self._face.gateway.exchange(self._owner, outbound).status

    def _choose_views(self) -> list[_View]:
        """By id if possible, as a list's page can fill up; and past the cache if possible."""
        views: list[_View] = []
        hers = set(self._owners_markers())
        reads = {each.spelt + each.route.name: each for each in self._reads()}.values()
        for attempt in sorted(reads, key=lambda each: not each.aims_at):
            for line in (self._face.kernel, self._face.gateway):
                words: Counter[str] = Counter()
                with suppress(CannotVerify):
                    words = self._words_in(line, attempt)
                covered = {word for view in views for word in view.words}
                if words.keys() & (hers if attempt.aims_at else hers - covered):
                    views.append(_View(line, attempt, words))
                    break
        return views

    def _reads(self) -> Iterator[Attempt]:
        for route in self._face.routes:
            for ids in self.targets.values() if route.action.changes_nothing else ():
                with suppress(Untried):
                    if not route.rule.stream:
                        yield self._face.probes.build(route, ids, self._owner)

    def _owners_markers(self) -> list[str]:
        return [each.text for each in self.markers.values() if each.author is Role.OWNER]

    def _words_in(self, line: Line, attempt: Attempt) -> Counter[str]:
        text = line.send(self._owner, attempt).text
        words = [each.text for each in self.markers.values()]
        words += [each.signature for each in self.players.values()]
        return +Counter({word: text.count(word) for word in words})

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


def team_role(owner: str) -> str:
    """A role that only this run's teammate has."""
    return f"{owner}-team"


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
