"""A rule made ready for use, and the table that finds it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from memwarden.policy.model import Action
from memwarden.profiles.schema import Closed, Document, Public, Rule, Selector
from memwarden.profiles.terms import RPC, Pattern, Source
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import Field
from memwarden.wire.shape import Shape


class Route:
    """One case of one method and path, with all that decides, rewrites and filters a call."""

    def __init__(self, pattern: Pattern, action: Action, rule: Rule, profile: Document) -> None:
        self.pattern, self.action, self.rule = pattern, action, rule
        self.envelope, self.kinds = profile.envelope, profile.kinds
        checks = [each.check for each in rule.filter]
        self.acts_on_callers_own = not (
            rule.resource or rule.in_channels or rule.mcp or (checks and all(checks))
        )
        self.is_read = action.changes_nothing
        self.in_query = rule.query_is_body and pattern.method == "GET"
        self.changes_facts = action.changes_permissions or rule.changes_facts
        self.name = f"{pattern.text} {self.condition}".rstrip()

        places = [places for selector in selectors(rule) for places in selector.places]
        given = [*accepted(rule), *rule.forbid]
        variables = [Field(f"path.{name}") for name in pattern.variables.values()]
        self.request_shape = Shape.of(
            [*given, *rule.pin, *variables, *(each.first for each in places)]
        )
        named = [*given, *rule.pin, *(each.first for each in places)]
        self.variables = {field.steps[1] for field in named if field.steps[0] == "path"}
        self.passes_whole = rule.opaque or (not rule.filter and "body" in map(str, rule.unfiltered))
        read = [*given, *(field for each in places for field in each.fields), rule.thread]
        self.headers = {field.steps[1] for field in read if field and field.steps[0] == "header"}

        lists = [each.items for each in rule.filter if each.items.many]
        totals = [each.total for each in rule.filter if each.total]
        always = [*filter(None, [self.envelope.code]), *self.envelope.fields]
        self.error_shape = Shape.of([*always, *rule.errors])
        self.reply_shape = Shape.of(
            [*always, *rule.returns, *rule.optional, *rule.unfiltered, *lists, *totals]
        )

        # Such a read shows a token that is tied to an agent nothing beyond that agent's reach.
        checked = {str(each.items) for each in rule.filter if each.check}
        content = {str(each.items) for each in rule.filter} | set(map(str, rule.unfiltered))
        self.judges_each_item = action.changes_nothing and (
            rule.anyone or rule.mcp or (bool(checked) and checked == content)
        )

        # Everyone who may read a resource gets the same reply, unless the rule looks at who asks.
        self.same_for_all = (
            rule.resource is not None
            and rule.credential in (None, "lookup")  # with no admin key, "owner" is the actor's
            and not (rule.yourself or any(each.owner_only for each in rule.filter))
            and all(source.name != "actor.user" for source in sources(rule))
        )

    @property
    def condition(self) -> str:
        """What a request needs for this case to apply; empty for one that always does."""
        values = (f"{field} = {allowed[0]}" for field, allowed in self.rule.when.items())
        return " and ".join([*map(str, self.rule.has), *values])


def accepted(rule: Rule) -> list[Field]:
    """The client's own fields that reach the kernel, besides the ids that are judged."""
    paging = (rule.paging.limit, rule.paging.offset) if rule.paging else ()
    return [
        *rule.accept,
        *rule.stored,
        *rule.when,
        *rule.yourself,
        *rule.effects,
        *rule.confine,
        *(each.field for each in rule.sessions),
        *filter(None, [rule.sign_in, *paging]),
    ]


def selectors(rule: Rule) -> list[Selector]:
    return [*filter(None, [rule.resource]), *rule.also]


def sources(rule: Rule) -> list[Source]:
    matched = [source for each in (*rule.filter, *rule.events) for source in each.match.values()]
    return [*rule.pin.values(), *matched, *filter(None, [rule.session_owner])]


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A method and path that the profile has decided: open by its cases, public, or closed."""

    pattern: Pattern
    cases: tuple[Route, ...] = ()
    public: Public | None = None
    closed: Closed | None = None

    @property
    def is_mcp(self) -> bool:
        return bool(self.cases) and self.cases[0].rule.mcp

    def require_open(self) -> None:
        if self.closed:
            raise Refusal(Reason.ROUTE_CLOSED, f"this route is closed: {self.closed.reason}")
        if not self.cases:
            raise Refusal(Reason.ROUTE_CLOSED)


class RouteTable:
    """No two endpoints overlap, so the order in which they were written does not matter."""

    def __init__(self, endpoints: Iterable[Endpoint]) -> None:
        self.endpoints = tuple(endpoints)
        self.open = tuple(each for each in self.endpoints if each.cases)
        self.routes = tuple(route for each in self.open for route in each.cases)
        self.mcp = tuple(each for each in self.open if each.is_mcp)
        opened = [each.pattern for each in self.open]
        self.mcp_features = {"tools"} | {
            each.segments[0].partition("/")[0] for each in opened if each.method == RPC
        }
        self._templated = sorted(
            (each for each in self.endpoints if each.pattern.variables),
            key=lambda each: (each.pattern.spread is not None, -len(each.pattern.segments)),
        )
        self._literal = {
            (each.pattern.method, each.pattern.segments): each
            for each in self.endpoints
            if not each.pattern.variables
        }

    def find(self, method: str, path: tuple[str, ...]) -> tuple[Endpoint, dict[str, str]] | None:
        found = self._find(method, path)
        if found and found[0].pattern.spread is not None:
            # Kernels decode an escaped slash before they route, and must reach the same route.
            decoded = self._find(method, tuple("/".join(path).split("/")))
            return found if decoded and decoded[0] is found[0] else None
        return found

    def named(self, kind: str, name: object) -> Endpoint | None:
        """An MCP tool, or another of its methods."""
        return self._literal.get((kind, (name,))) if type(name) is str else None

    def _find(self, method: str, path: tuple[str, ...]) -> tuple[Endpoint, dict[str, str]] | None:
        if (endpoint := self._literal.get((method, path))) and endpoint.pattern.is_http:
            return endpoint, {}
        for endpoint in self._templated:
            if (variables := endpoint.pattern.bind(method, path)) is not None:
                return endpoint, variables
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

    @property
    def caches(self) -> bool:
        return any(route.rule.cache for route in self.table.routes)

    def refusal(self, reason: Reason, kind: str) -> Refusal:
        """A refusal about one kind of resource, under the code that the kernel's clients know."""
        return Refusal(
            reason,
            code=self.document.codes.get(kind, {}).get(reason.name, ""),
            number=self.document.numbers.get(kind, {}).get(reason.name),
        )
