"""Builds a request for any route, from what its rule says and from samples of the rest."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from memwarden.cli.verify.probes import Probe, read_probes
from memwarden.directory.verification import Ids, Tester
from memwarden.policy.model import Action
from memwarden.profiles.route import Profile, Route, RouteTable, accepted, selectors
from memwarden.profiles.terms import Pattern, Source
from memwarden.wire.fields import EACH, MISSING, Field, Message

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_TEXTS = {"text", "content", "message", "note", "memory", "title"}
_SEARCHES = {"q", "query", "search"}
_PEOPLE = {"user", "user_id", "author", "owner", "owner_id"}
_SOURCES = {
    **dict.fromkeys(("actor.user", "resource.owner", "stored.user"), "{user}"),
    **dict.fromkeys(("resource.team", "stored.team"), "{team}"),
    **dict.fromkeys(("resource.agent", "stored.agent"), "{agent}"),
    "actor.tenant": "{tenant}",
    "tenant.service_id": "{service_id}",
}


class Untried(Exception):
    """Why no request is made."""


class Skipped(Untried):
    """The profile, its probes or the flags say so."""


@dataclass(frozen=True, slots=True)
class Attempt:
    route: Route
    message: Message
    aims_at: frozenset[str] = frozenset()  # the names of the ids in it
    has_text: bool = False
    names_user: bool = False  # in a field that the gateway does not overwrite
    is_harmless: bool = False
    is_invalid: bool = False  # on purpose: the kernel refuses it, or does nothing
    is_generated: bool = False  # a model words the reply
    invented: str | None = None  # a variable of the path that got a random id, for want of one

    @property
    def as_json(self) -> str:
        return json.dumps(self.message)


def endpoint_of(table: RouteTable, tool: Route) -> Pattern | None:
    """The one that has the same path variables as the tool's case."""
    posts = (each.pattern for each in table.mcp if each.pattern.method == "POST")
    return next((each for each in posts if set(each.variables.values()) == tool.variables), None)


def noun_of(route: Route) -> str:
    """What a route is about: `note` for `DELETE /notes/{id}` and for the tool `add_note`."""
    rule, pattern = route.rule, route.pattern
    if rule.resource and rule.resource.creates:
        return rule.resource.kind
    if rule.claim:
        return rule.claim[0].kind
    if rule.resource:
        return rule.resource.kind
    literal = [each for at, each in enumerate(pattern.segments) if at not in pattern.variables]
    word = (literal or [""])[-1]
    return (word if pattern.is_http else word.rpartition("_")[2]).removesuffix("s")


class RequestBuilder:
    def __init__(
        self, profile: Profile, file: Path | None, words: Mapping[str, str], *, may_spend: bool
    ) -> None:
        self._file = read_probes(file)
        self._probes_of = cache(self._file.probes_of)
        self._table, self._may_spend = profile.table, may_spend
        self.words, self.lookups, self.jobs = dict(words), self._file.find, self._file.jobs
        self._kinds = profile.document.kinds
        self._random_id = str(uuid4())
        pins = (each for route in profile.table.routes for each in route.rule.pin.items())
        self._people = _PEOPLE | {_name(at) for at, source in pins if source.name == "actor.user"}

    def build(self, route: Route, ids: Ids, name: Tester, **words: Any) -> Attempt:
        """In the `name` of a tester, who need not be the one to send it."""
        probes = self._probes_of(route)
        self._require_permitted(route, probes)
        values = dict(self._file.values)
        for probe in probes:
            if probe.about and probe.about not in ids:
                raise Untried(f"there is no {probe.about} to aim at")
            named = {at: f"{{{kind}}}" for at, kind in probe.names.items() if kind in ids}
            values |= probe.values | named | dict.fromkeys(probe.omit)
        identity = {"user": name.user, "tenant": name.tenant, "service_id": name.config.service_id}
        known = {**self.words, **identity, "new": str(uuid4()), **words, **ids}

        message: Message = {}
        used: set[str] = set()
        pinned, names_user, invented = set(map(str, route.rule.pin)), False, None
        for place, template in self._templates(route, values, ids):
            if _put(message, place.steps, _filled(template, known)):
                used |= (found := set(_PLACEHOLDER.findall(json.dumps(template))))
                names_user |= "user" in found and str(place) not in pinned
        for variable in route.pattern.variables.values():
            if variable not in message.get("path", {}):
                # Inside a thing of this run's, a random id is nobody's.
                if not used & ids.keys():
                    raise Untried(f"path.{variable} needs a value in verify.sample")
                invented = variable
                _put(message, ("path", variable), self._random_id)
        for needed in (*route.rule.has, *(Field(each) for p in probes for each in p.needs)):
            if needed.get(message) is MISSING:
                raise Untried(f"{needed} needs a value in verify.sample")
        attempt = Attempt(
            route,
            message,
            aims_at=frozenset(used & ids.keys()),
            has_text="text" in used,
            names_user=names_user,
            is_harmless=any(probe.harmless for probe in probes),
            is_invalid=any(probe.invalid for probe in probes),
            is_generated=any(probe.generated for probe in probes),
            invented=invented,
        )
        if not any(probe.confined for probe in probes):
            _require_confined(attempt, used)
        return attempt

    def is_incidental(self, route: Route) -> bool:
        return any(probe.incidental for probe in self._probes_of(route))

    def spends(self, route: Route) -> bool:
        rule = route.rule
        runs_something = Action.USE in (route.action, *(each.action for each in rule.also))
        spends = runs_something or bool(rule.stream and not route.action.changes_nothing)
        for said in (*(probe.spends for probe in self._probes_of(route)), rule.verify.spends):
            spends = spends if said is None else said
        return spends

    def _require_permitted(self, route: Route, probes: list[Probe]) -> None:
        rule = route.rule
        if not (route.pattern.is_http or endpoint_of(self._table, route)):
            raise Untried("no MCP endpoint serves it")
        skips = [probe.skip for probe in probes if probe.skip is not None]
        if reason := rule.verify.skip or (skips and skips[-1]):
            raise Skipped(reason)
        if self.spends(route) and not self._may_spend:
            raise Skipped("it may call a model or run a graph; --spend allows that")

    def _templates(self, route: Route, values: dict[str, Any], ids: Ids) -> list[tuple[Field, Any]]:
        """The first for a place wins."""
        rule = route.rule
        found = [*rule.verify.sample.items(), *((at, each[0]) for at, each in rule.when.items())]
        for selector in selectors(rule):
            is_new = selector.creates and selector.kind not in ids
            named = (
                (selector.id, "new" if is_new else selector.kind),
                (selector.team, "team"),
                (selector.agent, "agent"),
            )
            for places, word in named:
                if places and _name(places.first) in values:
                    found.append((places.first, values[_name(places.first)]))
                elif places and not (selector.default and word not in ids):
                    found.append((places.first, _one(places.first, f"{{{word}}}")))
        found += [(at, _pinned(route, source)) for at, source in rule.pin.items()]
        found += [(at, "{user}") for at in rule.yourself]

        # A field that an earlier case looks for would have the request judged by that one.
        cases = [each for each in self._table.routes if each.pattern == route.pattern]
        earlier = [each.rule for each in cases[: cases.index(route)]]
        avoided = {str(at) for each in earlier for at in (*each.has, *each.when)}
        optional = [at for at in accepted(rule) if str(at) not in avoided]
        for at in sorted((*rule.has, *optional), key=lambda each: len(each.steps)):
            if (template := values.get(_name(at), self._guess(route, at, ids))) is not None:
                found.append((at, template))
        firsts = {str(at): (at, template) for at, template in reversed(found)}
        return [firsts[place] for place in dict.fromkeys(str(at) for at, _ in found)]

    def _guess(self, route: Route, place: Field, ids: Ids) -> Any:
        name, is_read = _name(place), route.action.changes_nothing
        # An id goes only to routes about its own kind: elsewhere it could be somebody else's.
        thing = noun_of(route) if name in ("id", "ids") else re.sub(r"_ids?$", "", name)
        if name in self._people:
            return _one(place, "{user}")
        if re.search(r"(^|_)ids?$", name) and thing == noun_of(route) and thing in ids:
            return [f"{{{thing}}}"] if name.endswith("s") else f"{{{thing}}}"
        # A rule that has lost its `resource` still has the path that names it.
        if place.steps[0] == "path" and thing in self._kinds and thing in ids:
            return f"{{{thing}}}"
        if is_read and name in _SEARCHES:
            return "{keyword}"
        if not is_read and (name in _TEXTS or str(place) in map(str, route.rule.stored)):
            return {"verify": "{text}"} if name == "metadata" else _one(place, "{text}")
        return None


def _require_confined(attempt: Attempt, words: set[str]) -> None:
    """A write must name a thing that this run has made, or else add a new one."""
    route, rule = attempt.route, attempt.route.rule
    if route.action.changes_nothing or attempt.aims_at:
        return
    if route.action not in (Action.CREATE, Action.WRITE) or route.pattern.method == "DELETE":
        raise Untried("it names nothing of this run's, so it could reach other people's data")
    # These replace what is at their path, which is everybody's if the kernel ignores the pin.
    is_new = "new" in words or "{user}" in json.dumps(list(rule.verify.sample.values()))
    if route.pattern.method in ("PUT", "PATCH") and not is_new:
        raise Untried('it could replace common data; to allow it, put "{user}" in verify.sample')
    if not (attempt.has_text or rule.claim or rule.yourself):
        raise Untried('it has no field for a marker; give one "{text}" in verify.sample')


def _name(place: Field) -> str:
    return next(step for step in reversed(place.steps) if step != EACH)


def _one(place: Field, template: str) -> Any:
    return [template] if place.steps[-1] == EACH else template


def _pinned(route: Route, source: Source) -> Any:
    if source.name == "resource.id":
        return f"{{{noun_of(route)}}}"
    return _SOURCES[source.name] if source.name else source.resolve(None)


def _filled(template: Any, known: Mapping[str, Any]) -> Any:
    def value_of(found: re.Match[str]) -> Any:
        if found[1] == "model" and not known.get("model"):
            raise Untried("it needs the name of a model that you may use; give one with --model")
        if known.get(found[1]) is None:
            raise Untried(f"there is no {found[1]} to aim at")
        return known[found[1]]

    if isinstance(template, dict):
        return {key: _filled(each, known) for key, each in template.items()}
    if isinstance(template, list):
        return [_filled(each, known) for each in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return value_of(whole)  # an id that is a number stays one
    return _PLACEHOLDER.sub(lambda found: str(value_of(found)), template)


def _put(tree: Any, steps: tuple[str, ...], value: Any) -> bool:
    """Whether the place was free."""
    step, rest = steps[0], steps[1:]
    if not isinstance(tree, dict):
        return False
    if rest in ((), (EACH,)):
        is_free = step not in tree
        tree.setdefault(step, value)
        return is_free
    if rest[0] != EACH:
        return _put(tree.setdefault(step, {}), rest, value)
    elements = tree.setdefault(step, [{}])
    return isinstance(elements, list) and any(_put(each, rest[1:], value) for each in elements)
