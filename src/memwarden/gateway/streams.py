"""A reply that is passed on as it comes, for as long as the caller may still have it."""

import math
from collections.abc import AsyncIterator
from time import monotonic, time

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.gateway.admission import Admission
from memwarden.gateway.authorize import Judge
from memwarden.gateway.errand import Errand
from memwarden.identity.standing import Standing
from memwarden.policy.model import Action
from memwarden.profiles.reply import filter_event
from memwarden.refusal import Reason, Refusal
from memwarden.state.changes import PEOPLE, permissions_of
from memwarden.wire import sse, strict_json
from memwarden.wire.http import Request

_LAST_WORD = b"[DONE]"  # how many servers end a stream of JSON events


class Stream:
    def __init__(self, errand: Errand, admission: Admission, request: Request) -> None:
        self._errand, self._admission, self._request = errand, admission, request
        self._judged_at = monotonic()
        self._version: object = None  # unknown, so the first piece waits for a fresh decision
        self._next_expiry = math.inf  # of a share

    async def pieces(self, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """Raises the refusal that ends it early."""
        errand = self._errand
        is_events = errand.route.rule.stream == "events"
        reader = sse.EventReader(errand.settings.limits.reply_bytes)
        scrubber, held = errand.tenant.scrubber, bytearray()
        is_held = scrubber.reads_replies and errand.route.rule.stream == "body"
        async for chunk in chunks:
            await self._require_still_allowed(is_idle=not chunk)
            if is_held and (held or chunk.strip()):  # what comes before it only keeps the line open
                held += chunk
                if len(held) > errand.settings.limits.reply_bytes:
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
                        event.data = await scrubber.reply(event.data, errand.tally.redacted)
                    yield event.encode()
        if held:
            yield await scrubber.reply(bytes(held), errand.tally.redacted)

    async def _passes(self, event: sse.Event) -> bool:
        errand, rule = self._errand, self._errand.route.rule
        if not (rule.events or rule.claim) or event.data in (None, b"", _LAST_WORD):
            return True
        try:
            message = {
                "body": strict_json.decode(event.data or b"", errand.settings.limits.json_depth)
            }
        except strict_json.JsonError as error:
            raise Refusal(Reason.BAD_REPLY, f"an event's JSON fails: {error}") from None
        stripped = len(errand.tally.stripped)
        if not filter_event(errand.route, message, errand.contexts, errand.tally):
            return False
        await errand.claim_ids_in(message)
        if len(errand.tally.stripped) > stripped or errand.tally.edited:
            event.data = strict_json.encode(message["body"])
        return True

    async def _require_still_allowed(self, *, is_idle: bool = False) -> None:
        """A change through the gateway, and any expiry, holds from the next piece or pause."""
        errand, versions = self._errand, self._errand.tenant.versions
        await versions.catch_up()
        version = versions.current([PEOPLE, permissions_of(errand.tenant.name)])
        standing = await self._admission.recognise(self._request, Record(request_id=""))
        is_due = monotonic() >= self._judged_at + errand.settings.cache.recheck_every
        # Only facts that are not in the ledger can change unannounced.
        is_due = is_due and not (is_idle and errand.shown)
        if is_due or version is None or version != self._version or time() >= self._next_expiry:
            self._version, self._judged_at = version, monotonic()
            await self._judge_again(standing)

    async def _judge_again(self, standing: Standing) -> None:
        errand, scrap, now = self._errand, Record(request_id=""), time()
        tenant, actor = await self._admission.place(standing, self._request, scrap)
        if (actor.tenant, actor.user) != (errand.actor.tenant, errand.actor.user):
            raise Refusal(Reason.WRONG_TENANT)
        if errand.actor.channel not in (None, *actor.channels):
            raise Refusal(Reason.NOT_IN_CHANNEL)
        actor = replace(actor, channel=errand.actor.channel)
        judge = Judge(errand.settings.policy, tenant, errand.face, actor, errand.call_made, scrap)
        expiries = [math.inf]
        for ref in dict.fromkeys(errand.shown or errand.call_made.refs):
            await judge.require(Action.READ, ref)
            if resource := await judge.directory.find(ref):
                expiries += [resource.shared_until, *(share.until for share in resource.shares)]
        self._next_expiry = min(until for until in expiries if until > now)
