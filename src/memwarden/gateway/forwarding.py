"""An allowed call on its way: rewritten, sent to the kernel, and its reply filtered."""

from collections.abc import Awaitable
from contextlib import AsyncExitStack
from typing import Any

from msgspec.structs import replace

from memwarden.gateway.judge import Judge
from memwarden.gateway.scopes import scopes_written
from memwarden.gateway.tenants import Backend
from memwarden.gateway.transport import Transport
from memwarden.lockstep import in_step
from memwarden.policy.model import Action, Actor, Decision, Ref, Resource
from memwarden.profiles.items import Tally, Verdict
from memwarden.profiles.paging import MAX_PAGES, ask_for_page, has_more
from memwarden.profiles.reply import (
    Answer,
    Parsed,
    announced_ids,
    filter_reply,
    items_of,
    parse_reply,
    skipped_reply,
    streamed_reply,
)
from memwarden.profiles.request import Call, parse_call, rewrite
from memwarden.profiles.schema import Paging
from memwarden.profiles.terms import Context
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.fields import Message
from memwarden.wire.http import Headers, Outbound, Request, path_segments


class Forwarding:
    """Also the `HookCall` that a route's hook is given."""

    def __init__(
        self,
        judge: Judge,
        backend: Backend,
        call: Call,
        resources: list[Resource],
        transport: Transport,
    ) -> None:
        self.judge, self.backend, self.call_made, self.resources = judge, backend, call, resources
        self.tenant, self.actor, self.route = judge.tenant, judge.actor, call.route
        self.request_id, self.message, self.tally = judge.record.request_id, call.message, Tally()
        self.settings, self._transport = transport.settings, transport
        self.may_have_written = False
        # All whose content the reply holds, for when it has to be judged again.
        self.shown = [
            Ref(each.kind, each.id) for each in resources if each.kind in call.route.kinds
        ]
        self.contexts = [self._context(each) for each in resources] or [self._context(None)]
        rewrite(call, self.contexts[0])
        self.skipped: list[int] = []
        self._outbound: Outbound | None = None

    @property
    def outbound(self) -> Outbound:
        self._outbound = self._outbound or self._build()
        return self._outbound

    async def run(self) -> Answer:
        route, hook, scrubber = self.route, self.route.rule.hook, self.tenant.scrubber
        if route.rule.stored and (skipped := await self._redact()):
            return skipped
        if self.tenant.intercept is not None:
            parsed = await self.tenant.intercept(self)
        elif hook:
            parsed = await self.backend.hook(hook)(self.judge.directory, self)
        else:
            parsed = await self.send()
        if parsed.rest:
            return streamed_reply(route, parsed, self.tally)
        if parsed.succeeded:
            await self.claim_ids_in(parsed.message)
            if route.rule.releases:
                await self.judge.directory.release(self.resources)
        await in_step()
        verdicts = await self._check_items(parsed)
        window = self.call_made.window
        answer = filter_reply(route, parsed, self.contexts, verdicts, window, self.tally)
        if scrubber.reads_replies:
            body = await scrubber.reply(answer.reply.body, self.tally.redacted)
            answer = replace(answer, reply=replace(answer.reply, body=body))
        return self._transport.finish(route, answer)

    async def claim_ids_in(self, message: Message) -> None:
        """What a read brings to light belongs where the thing that was read does."""
        if refs := announced_ids(self.route, message):
            is_read = self.route.action.changes_nothing and self.resources
            await self.judge.directory.record(refs, self.resources[0] if is_read else None)
            if (
                not (is_read or refs[0] in self.shown)
                and refs[0].kind == self.route.rule.claim[0].kind
            ):
                self.shown.append(refs[0])
                self.judge.record.resource.append(str(refs[0].id))

    @property
    def body(self) -> dict[str, Any]:
        body = self.message.setdefault("body", {})
        if type(body) is not dict:
            raise Refusal(Reason.BAD_FIELD, "the body must be an object")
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
            if is_read:
                return await self._exchange(outbound, key)
            await self._prepare_to_write(stack)
            return await self._write(outbound, key)

    async def subrequest(self, path: str, body: dict[str, Any]) -> Parsed:
        depth, request = (
            self.settings.limits.json_depth,
            Request("POST", path.encode(), b"", {}, None),
        )
        backend, endpoint, variables = self.tenant.match("POST", path_segments(request.raw_path))
        endpoint.require_open()
        call = parse_call(endpoint, variables, request, strict_json.encode(body), depth)
        resources = await self.judge.authorize(call)
        backend = self.backend if self.tenant.personal_backends else backend
        inner = Forwarding(
            self.judge, backend, call, resources, Transport(self.settings, self._transport.exits)
        )
        try:
            answer = await inner.run()
        finally:
            self.may_have_written |= inner.may_have_written
        self.tally = answer.tally
        return parse_reply(call.route, answer.reply, depth)

    async def decide(self, action: Action, resource: Resource | None) -> Decision:
        return await self.judge.decide(action, resource)

    async def require(self, action: Action, ref: Ref) -> None:
        await self.judge.require(action, ref)
        if action.only_shows:
            self.shown.append(ref)

    async def audience(self) -> list[Actor]:
        return await self.judge.audience()

    async def _redact(self) -> Answer | None:
        """The answer, if nothing of a capture is left to send."""
        removal = await self.tenant.scrubber.request(self.call_made, self.actor, self.judge.record)
        self.skipped = removal.skipped
        if removal.leaves_nothing and (capture := self.route.rule.capture):
            return skipped_reply(capture, len(removal.skipped), self.request_id)
        if removal.counts:
            self._outbound = self._build()
        return None

    def _context(self, resource: Resource | None) -> Context:
        may_change = not self.route.rule.effects or self.judge.may_change(resource)
        context = Context(self.actor, self.tenant.config, resource, may_change=may_change)
        owner = self.route.rule.session_owner if self.tenant.separate_sessions else None
        if owner is None or (resource is None and owner.needs_resource):
            return context
        name = (resource and resource.session_owner) or owner.require(context)
        return replace(context, session_suffix=f"@{name}")

    def _build(self) -> Outbound:
        outbound = self._transport.pack(self.route, self.message)
        self.backend.body_limit.enforce(len(outbound.body or b""))
        return outbound

    async def _prepare_to_write(self, stack: AsyncExitStack) -> None:
        tenant, route = self.tenant, self.route
        await self.judge.claim_drafts()
        if route.rule.exclusive:
            await stack.enter_async_context(tenant.exclusively(self.resources[0], self.backend))
            if not await self.judge.directory.has_same_holder(self.resources[0]):
                raise self.judge.refusal(Reason.NOT_FOUND, self.resources[0].kind)
        if route.changes_facts or any(backend.profile.caches for backend in tenant.backends):
            scopes = scopes_written(tenant.name, self.resources, route.changes_facts)
            await stack.enter_async_context(tenant.versions.changing(scopes))

    async def _write(self, outbound: Outbound, key: Headers) -> Parsed:
        had_written, self.may_have_written = self.may_have_written, True
        try:
            return await self._exchange(outbound, key)
        except Refusal as refusal:
            self.may_have_written = had_written or not refusal.was_never_sent
            raise

    def _exchange(self, outbound: Outbound, key: Headers) -> Awaitable[Parsed]:
        further = [*key, *self._transport.trace]
        signed = replace(outbound, headers=[*outbound.headers, *further]) if further else outbound
        return self._transport.deliver(self.backend.upstream, self.route, signed)

    async def _walk(self, paging: Paging, key: Headers) -> Parsed:
        """The last page, holding the items of all."""
        rule, items, size = self.route.rule.filter[0], list[Any](), 0
        for _ in range(MAX_PAGES):
            ask_for_page(paging, self.message, len(items))
            page = await self._exchange(self._build(), key)
            if not page.succeeded:
                return page
            items += items_of(rule, page.message)
            if not has_more(paging, rule, page.message, len(items)):
                items_of(rule, page.message)[:] = items
                return page
            if (size := size + len(page.raw.body)) > self.settings.limits.reply_bytes:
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
                if judged and rule.session and not self.resources:  # only the reply says whose
                    self.contexts = [self._context(judged[0].resource)]
        return verdicts
