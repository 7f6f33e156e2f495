"""A server's tools: those that a caller may see, and the schema of one that they call."""

from typing import Any

from msgspec.structs import replace

from memwarden.cache.memo import Memo
from memwarden.gateway.judge import Judge
from memwarden.gateway.mcp.link import Link
from memwarden.gateway.mcp.messages import meta_for_kernel
from memwarden.policy.model import Resource
from memwarden.policy.rules import decide_personal, decide_token
from memwarden.profiles.items import Item, Tally
from memwarden.profiles.route import Route, RouteTable
from memwarden.profiles.terms import TOOL
from memwarden.profiles.tools import as_shown, cases_at
from memwarden.refusal import Reason, Refusal
from memwarden.upstream import Upstream
from memwarden.wire.http import Outbound, is_id
from memwarden.wire.jsonrpc import Json, Rpc

_SCHEMAS_TTL, _MAX_ENDPOINTS, _MAX_PAGES = 60, 1000, 100


async def callable_tools(
    result: Json,
    table: RouteTable,
    judge: Judge,
    door: Route,
    resources: list[Resource],
    tally: Tally,
) -> Json:
    """`resources` has what the endpoint's path names, if anything."""
    shown = []
    for tool in _tools_in(result):
        endpoint = table.named(TOOL, tool["name"])
        cases = cases_at(endpoint, door.variables) if endpoint else []
        cases = [route for route in cases if await _may_call(judge, route, resources)]
        (tally.returned if cases else tally.stripped).append(Item(tool["name"]))
        if cases:
            shown.append(as_shown(tool, cases))
    return {"tools": shown} | {key: result[key] for key in ("nextCursor", "ttlMs") if key in result}


async def _may_call(judge: Judge, route: Route, resources: list[Resource]) -> bool:
    actor, action, selector = judge.actor, route.action, route.rule.resource
    is_judged = selector is not None or route.judges_each_item
    if not decide_token(actor, action, names_resource=is_judged).allowed:
        return False
    if route.acts_on_callers_own:
        return decide_personal(actor, action).allowed
    named = [each for each in resources if selector and selector.kind == each.kind]
    return all([(await judge.decide(action, each)).allowed for each in named])


class Schemas:
    """A schema says which arguments a server wants in headers too. Clients' copies cannot be
    passed on, since the gateway pins arguments, and hides them from the list that clients get."""

    def __init__(self) -> None:
        self._memo: Memo[dict[str, Any]] = Memo(
            _SCHEMAS_TTL, _MAX_ENDPOINTS, lambda found: 1 if found else None
        )

    async def of(self, rpc: Rpc, link: Link, upstream: Upstream, where: Outbound) -> Any:
        # Not by name, which two tenants share although their servers or credentials differ.
        found = await self._memo.get(
            (upstream, where.target), lambda: _list(rpc, link, upstream, where)
        )
        return found.get(rpc.name)


async def _list(rpc: Rpc, link: Link, upstream: Upstream, where: Outbound) -> dict[str, Any]:
    schemas, cursor = dict[str, Any](), dict[str, Any]()
    for _ in range(_MAX_PAGES):
        question = replace(rpc, method="tools/list", params=cursor | meta_for_kernel(rpc))
        if (result := (await link.ask(upstream, where, question)).result) is None:
            break
        schemas |= {tool["name"]: _mirrored(tool.get("inputSchema")) for tool in _tools_in(result)}
        if (cursor := {"cursor": result.get("nextCursor")})["cursor"] is None:
            break
    return schemas


def _mirrored(schema: Any) -> Any:
    """Few schemas ask for a header, and the others need not be kept."""
    return schema if "x-mcp-header" in repr(schema) else None


def _tools_in(result: Json) -> list[Json]:
    tools = result.get("tools")
    if type(tools) is not list or not all(
        type(each) is dict and is_id(each.get("name")) for each in tools
    ):
        raise Refusal(Reason.BAD_REPLY, "the kernel's result has no list of named tools")
    return tools
