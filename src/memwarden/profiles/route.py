"""A rule made ready for use, and the table that finds it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from memwarden.policy.model import Action
from memwarden.profiles.schema import Document, Rule, Selector
from memwarden.profiles.terms import Pattern, Source
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import Field
from memwarden.wire.shape import Shape


class Route:
    """One method and path, with all that decides, rewrites and filters a call to it."""

    def __init__(self, pattern: Pattern, action: Action, rule: Rule, profile: Document) -> None:
        self.pattern, self.action, self.rule = pattern, action, rule
        self.envelope = profile.envelope

        places = [places for selector in selectors(rule) for places in selector.places]
        given = [*accepted(rule), *rule.forbid]
        variables = [Field(f"path.{name}") for name in pattern.variables.values()]
        self.request_shape = Shape.of(
            [*given, *rule.pin, *variables, *(each.first for each in places)]
        )
        read = [*given, *(field for each in places for field in each.fields), rule.thread]
        self.headers = {field.steps[1] for field in read if field and field.steps[0] == "header"}

        lists = [each.items for each in rule.filter if each.items.many]
        totals = [each.total for each in rule.filter if each.total]
        always = [*filter(None, [self.envelope.code]), *self.envelope.fields]
        self.error_shape = Shape.of(always)
        self.reply_shape = Shape.of([*always, *rule.returns, *rule.unfiltered, *lists, *totals])

        # Everyone who may read a resource gets the same reply, unless the rule looks at who asks.
        self.same_for_all = (
            rule.resource is not None
            and rule.credential != "actor"
            and all(source.name != "actor.user" for source in sources(rule))
        )


def accepted(rule: Rule) -> list[Field]:
    """The client's own fields that reach the kernel, besides the ids that are judged."""
    return [*rule.accept, *rule.effects, *rule.confine, *(each.field for each in rule.sessions)]


def selectors(rule: Rule) -> list[Selector]:
    return [*filter(None, [rule.resource]), *rule.also]


def sources(rule: Rule) -> list[Source]:
    matched = [source for each in rule.filter for source in each.match.values()]
    return [*rule.pin.values(), *matched, *filter(None, [rule.session_owner])]


class RouteTable:
    """No two routes overlap, so the order in which they were written does not matter."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self.routes = tuple(routes)
        self._templated = [route for route in self.routes if route.pattern.variables]
        self._literal = {
            (route.pattern.method, route.pattern.segments): route
            for route in self.routes
            if not route.pattern.variables
        }

    def find(self, method: str, segments: tuple[str, ...]) -> tuple[Route, dict[str, str]] | None:
        if route := self._literal.get((method, segments)):
            return route, {}
        for route in self._templated:
            if (variables := route.pattern.bind(method, segments)) is not None:
                return route, variables
        return None


@dataclass(frozen=True, slots=True)
class Profile:
    file: Path
    document: Document
    table: RouteTable
    version: bytes  # differs whenever any rule does

    @property
    def has_sessions(self) -> bool:
        return any(route.rule.sessions for route in self.table.routes)

    def match(self, method: str, segments: tuple[str, ...]) -> tuple[Route, dict[str, str]]:
        found = self.table.find(method, segments)
        if found is None:
            raise Refusal(Reason.ROUTE_CLOSED)
        return found

    def refusal(self, reason: Reason, kind: str) -> Refusal:
        """A refusal about one kind of resource, under the code that the kernel's clients know."""
        return Refusal(reason, code=self.document.codes.get(kind, {}).get(reason.name, ""))
