"""A reply that is passed on as it comes, for as long as the caller may still have it."""

import math
from collections.abc import AsyncIterator
from time import monotonic, time

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.gateway.admission import Admission
from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.judge import Judge
from memwarden.identity.standing import Standing
from memwarden.policy.model import Action
from memwarden.profiles.reply import filter_event
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import PEOPLE, permissions_of
from memwarden.wire import sse, strict_json
from memwarden.wire.http import Request

_LAST_WORD = b"[DONE]"  # how many servers end a stream of JSON events


class Stream:
    def __init__(self, forwarding: Forwarding, admission: Admission, request: Request) -> None:
        self._forwarding, self._admission, self._request = forwarding, admission, request
        self._judged_at = monotonic()
        self._version: object = None  # unknown, so the first piece waits for a fresh decision
        self._next_expiry = math.inf  # of a share

    async def pieces(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Raises the refusal that ends it early."""
        forwarding = self._forwarding
        is_events = forwarding.route.rule.stream == "events"
        reader = sse.EventReader(forwarding.settings.limits.reply_bytes)
        scrubber, held = forwarding.tenant.scrubber, bytearray()
        is_held = scrubber.reads_replies and forwarding.route.rule.stream == "body"
        async for chunk in chunks:
            await self._require_still_allowed(is_idle=not chunk)
            if is_held and (held or chunk.strip()):  # what comes before it only keeps the line open
                held += chunk
                if len(held) > forwarding.settings.limits.reply_bytes:
                    raise Refusal(Reason.REPLY_TOO_LARGE)
                continue
            if not is_events:
                yield chunk
                continue
            for number, event in enumerate(reader.feed(chunk)):
                if number:  # a slow client may have taken long over the one before
                    await self._require_still_allowed()
                if await self._passes(event):
                    if scrubber.reads_replies and event.data:
                        event.data = await scrubber.reply(event.data, forwarding.tally.redacted)
                    yield event.encode()
        if held:
            yield await scrubber.reply(bytes(held), forwarding.tally.redacted)

    async def _passes(self, event: sse.Event) -> bool:
        forwarding, rule = self._forwarding, self._forwarding.route.rule
        if not (rule.events or rule.claim) or event.data in (None, b"", _LAST_WORD):
            return True
        try:
            message = {
                "body": strict_json.decode(event.data or b"", forwarding.settings.limits.json_depth)
            }
        except strict_json.JsonError as error:
            raise Refusal(Reason.BAD_REPLY, f"an event's JSON fails: {error}") from None
        stripped = len(forwarding.tally.stripped)
        if not filter_event(forwarding.route, message, forwarding.contexts, forwarding.tally):
            return False
        await forwarding.claim_ids_in(message)
        if len(forwarding.tally.stripped) > stripped or forwarding.tally.edited:
            event.data = strict_json.encode(message["body"])
        return True

    async def _require_still_allowed(self, *, is_idle: bool = False) -> None:
        """A change through the gateway, and any expiry, holds from the next piece or pause."""
        forwarding, versions = self._forwarding, self._forwarding.tenant.versions
        await versions.catch_up()
        version = versions.current([PEOPLE, permissions_of(forwarding.tenant.name)])
        standing = await self._admission.recognise(self._request, Record(request_id=""))
        is_due = monotonic() >= self._judged_at + forwarding.settings.cache.recheck_every
        # Only facts that are not in the ledger can change unannounced.
        is_due = is_due and not (is_idle and forwarding.shown)
        if is_due or version is None or version != self._version or time() >= self._next_expiry:
            self._version, self._judged_at = version, monotonic()
            await self._judge_again(standing)

    async def _judge_again(self, standing: Standing) -> None:
        forwarding, scrap, now = self._forwarding, Record(request_id=""), time()
        tenant, actor = await self._admission.place(standing, self._request, scrap)
        if (actor.tenant, actor.user) != (forwarding.actor.tenant, forwarding.actor.user):
            raise Refusal(Reason.WRONG_TENANT)
        if forwarding.actor.channel not in (None, *actor.channels):
            raise Refusal(Reason.NOT_IN_CHANNEL)
        actor = replace(actor, channel=forwarding.actor.channel)
        judge = Judge(
            forwarding.settings.policy,
            tenant,
            forwarding.backend,
            actor,
            forwarding.call_made,
            scrap,
        )
        expiries = [math.inf]
        for ref in dict.fromkeys(forwarding.shown or forwarding.call_made.refs):
            await judge.require(Action.READ, ref)
            if resource := await judge.directory.find(ref):
                expiries += [resource.shared_until, *(share.until for share in resource.shares)]
        self._next_expiry = min(until for until in expiries if until > now)
