"""`memwarden routes`: every method and path that a profile has decided, and how."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import typer
from msgspec import Struct, to_builtins

from memwarden.cli.common import DEFAULT_CONFIG, Config, Json
from memwarden.cli.common.profiles import ProfileName, named_profile
from memwarden.cli.common.terminal import print_json
from memwarden.gateway.deployment import load_deployment
from memwarden.policy.model import Action
from memwarden.profiles.route import Endpoint, Profile, Route

_WHO = {
    Action.READ: "whoever may read the {}",
    Action.COPY: "whoever may read the {}",
    Action.CREATE: "members of the {}",
    Action.ADMINISTER: "the {}'s owner and admins",
}
_WHO_BY_LEDGER = _WHO | {Action.WRITE: "whoever may write to the {}"}


class Row(Struct):
    profile: str
    method: str
    path: str
    open: bool
    actions: list[str]
    rule: str  # who may call an open route, or why a closed one is closed


def routes(
    config: Config = DEFAULT_CONFIG,
    profile: ProfileName = None,
    as_json: Json = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a Markdown table.")] = False,
) -> None:
    """List every route of a profile: open with its rule, or closed with its reason."""
    profiles = (
        [named_profile(profile)]
        if profile is not None
        else load_deployment(config).profiles.values()
    )
    tables = {each.file: list(rows_of(each)) for each in profiles}.values()
    if as_json:
        print_json(to_builtins([row for rows in tables for row in rows]))
    else:
        typer.echo("\n\n".join(map(as_markdown if markdown else _as_text, tables)))


def rows_of(profile: Profile) -> Iterator[Row]:
    for endpoint in sorted(profile.table.endpoints, key=_in_order):
        method, _, path = endpoint.pattern.text.partition(" ")
        actions = list(dict.fromkeys(route.action.value for route in endpoint.cases))
        yield Row(profile.file.stem, method, path, not endpoint.closed, actions, _rule(endpoint))


def as_markdown(rows: list[Row]) -> str:
    """Routes with the same rule share a line."""
    alike = defaultdict(list)
    for row in rows:
        alike[_state(row), row.rule].append(f"`{row.method} {row.path}`")
    lines = [f"| {', '.join(names)} | {state} | {rule} |" for (state, rule), names in alike.items()]
    head = ["| Routes | Action | Who may call them, or why they are closed |", "|---|---|---|"]
    return "\n".join([f"## `{rows[0].profile}`", "", f"{_count(rows)}.", "", *head, *lines])


def _as_text(rows: list[Row]) -> str:
    path, state = max(len(row.path) for row in rows), max(len(_state(row)) for row in rows)
    lines = [f"{row.method:6} {row.path:{path}}  {_state(row):{state}}  {row.rule}" for row in rows]
    return "\n".join([f"{rows[0].profile}: {_count(rows)}", *lines])


def _in_order(endpoint: Endpoint) -> tuple[bool, tuple[str, ...], str]:
    return bool(endpoint.closed), endpoint.pattern.segments, endpoint.pattern.method


def _count(rows: list[Row]) -> str:
    opened = sum(row.open for row in rows)
    return f"{opened} routes are open and {len(rows) - opened} are closed"


def _state(row: Row) -> str:
    return ", ".join(row.actions) or ("public" if row.open else "closed")


def _rule(endpoint: Endpoint) -> str:
    if endpoint.closed:
        return endpoint.closed.reason
    if endpoint.is_mcp:
        return "an MCP endpoint: each tool has a rule of its own"
    if endpoint.public:
        return "anyone, without signing in"
    if len(distinct := {_who(route) for route in endpoint.cases}) == 1:
        return distinct.pop()
    return "; ".join(
        f"{f'with {route.condition}' if route.condition else 'otherwise'}: {_who(route)}"
        for route in endpoint.cases
    )


def _who(route: Route) -> str:
    rule = route.rule
    if rule.resource:
        who = _WHO_BY_LEDGER if route.kinds else _WHO
        parts = [who.get(route.action, "the {}'s owner").format(rule.resource.kind)]
        parts += ["or anyone if its id is new"] * rule.resource.creates
        parts += (f"who must be allowed to {each.action} each {each.kind}" for each in rule.also)
    elif (
        rule.claim
        or rule.yourself
        or any(source.name == "actor.user" for source in rule.pin.values())
    ):
        parts = ["anyone, as themselves"]
    else:
        parts = ["anyone, with their own kernel key" if rule.credential == "actor" else "anyone"]
    if any(each.check for each in rule.filter):
        parts.append("each item checked")
    if rule.hook:
        parts.append(f"through the hook {rule.hook}")
    return ", ".join(parts)
