"""An allowed call on its way: rewritten, sent to the kernel, and its reply filtered."""

from contextlib import AsyncExitStack
from typing import Any

from msgspec.structs import replace

from memwarden.config.settings import Limits
from memwarden.gateway.authorize import Judge
from memwarden.gateway.scopes import scopes_written
from memwarden.gateway.tenants import Face
from memwarden.policy.model import Action, Decision, Resource
from memwarden.profiles.items import Tally, Verdict
from memwarden.profiles.paging import MAX_PAGES, ask_for_page, has_more
from memwarden.profiles.reply import Answer, Parsed, filter_reply, items_of, parse_reply
from memwarden.profiles.request import Call, parse_call, rewrite, to_outbound
from memwarden.profiles.schema import Paging
from memwarden.profiles.terms import Context
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.http import Headers, Outbound, Request, path_segments


class Errand:
    """Also the `Turn` that a route's hook is given."""

    def __init__(
        self, judge: Judge, face: Face, call: Call, resources: list[Resource], limits: Limits
    ) -> None:
        self.judge, self.face, self.resources, self.route = judge, face, resources, call.route
        self.tenant, self.actor, self.request_id = (
            judge.tenant,
            judge.actor,
            judge.record.request_id,
        )
        self._call, self._limits, self._tally = call, limits, Tally()
        self._contexts = [self._context(each) for each in resources] or [self._context(None)]
        rewrite(call, self._contexts[0])
        self.outbound = self._build()

    async def run(self) -> Answer:
        route, hook = self.route, self.route.rule.hook
        parsed = await (self.face.hook(hook)(self.judge.directory, self) if hook else self.send())
        verdicts = await self._check_items(parsed)
        return filter_reply(route, parsed, self._contexts, verdicts, self._call.window, self._tally)

    @property
    def body(self) -> dict[str, Any]:
        body: dict[str, Any] = self._call.message.setdefault("body", {})
        return body

    async def send(self) -> Parsed:
        """With the kernel's own per-user credential, where the route takes one."""
        rule, is_read = self.route.rule, self.route.action.changes_nothing
        if is_read and not (rule.credential or rule.paging or rule.hook):
            return await self._exchange(self.outbound, ())
        async with AsyncExitStack() as stack:
            key: Headers = ()
            if rule.credential:
                owner = self.resources[0].owner if self.resources else self.actor.user
                key = await stack.enter_async_context(
                    self.tenant.connection.headers_for(
                        rule.credential, self.actor, owner, for_read=is_read
                    )
                )
            if rule.paging:
                return await self._walk(rule.paging, key)
            outbound = self._build() if rule.hook else self.outbound
            if not is_read:
                scopes = scopes_written(self.tenant.name, self.resources, self.route.changes_facts)
                await stack.enter_async_context(self.tenant.versions.changing(scopes))
            return await self._exchange(outbound, key)

    async def call(self, path: str, body: dict[str, Any]) -> Parsed:
        depth, request = self._limits.json_depth, Request("POST", path.encode(), b"", {}, None)
        face, endpoint, variables = self.tenant.match("POST", path_segments(request.raw_path))
        endpoint.require_open()
        call = parse_call(endpoint, variables, request, strict_json.encode(body), depth)
        resources = await self.judge.authorize(call)
        answer = await Errand(self.judge, face, call, resources, self._limits).run()
        self._tally = answer.tally
        return parse_reply(call.route, answer.reply, depth)

    async def decide(self, action: Action, resource: Resource | None) -> Decision:
        return await self.judge.decide(action, resource)

    def _context(self, resource: Resource | None) -> Context:
        context = Context(self.actor, self.tenant.config, resource)
        if self.tenant.separate_sessions and (owner := self.route.rule.session_owner):
            return replace(context, session_suffix=f"@{owner.require(context)}")
        return context

    def _build(self) -> Outbound:
        outbound = to_outbound(self.route, self._call.message)
        self.face.body_limit.enforce(len(outbound.body or b""))
        return outbound

    async def _exchange(self, outbound: Outbound, key: Headers) -> Parsed:
        signed = replace(outbound, headers=[*outbound.headers, *key]) if key else outbound
        return parse_reply(
            self.route, await self.face.upstream.send(signed), self._limits.json_depth
        )

    async def _walk(self, paging: Paging, key: Headers) -> Parsed:
        """The last page, holding the items of all."""
        rule, items, size = self.route.rule.filter[0], list[Any](), 0
        for _ in range(MAX_PAGES):
            ask_for_page(paging, self._call.message, len(items))
            page = await self._exchange(self._build(), key)
            if not page.succeeded:
                return page
            items += items_of(rule, page.message)
            if not has_more(paging, rule, page.message, len(items)):
                items_of(rule, page.message)[:] = items
                return page
            if (size := size + len(page.raw.body)) > self._limits.reply_bytes:
                break
        raise Refusal(Reason.LIST_TOO_LONG)

    async def _check_items(self, parsed: Parsed) -> list[list[Verdict]]:
        """One record that the caller may not read gets the same refusal as one that is absent."""
        verdicts = []
        for rule in self.route.rule.filter:
            items = items_of(rule, parsed.message) if parsed.succeeded and rule.check else []
            verdicts.append(judged := await self.judge.verdicts(rule, items))
            if rule.check and not rule.items.many:
                is_absent = parsed.code == rule.check.absent
                if is_absent or not all(verdict.readable for verdict in judged):
                    raise self.judge.refusal(Reason.NOT_FOUND, rule.check.kind)
        return verdicts
