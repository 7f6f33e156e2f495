"""How a rewritten call gets to its kernel, and back as something that can be filtered."""

from contextlib import ExitStack
from functools import partial

from memwarden.config.settings import Settings
from memwarden.lockstep import in_step
from memwarden.profiles.reply import Answer, Parsed, parse_reply
from memwarden.profiles.request import to_outbound
from memwarden.profiles.route import Route
from memwarden.upstream import Opened, Upstream
from memwarden.wire import sse
from memwarden.wire.fields import Message
from memwarden.wire.http import Headers, Outbound, Reply


class Transport:
    """Over plain HTTP. A stream stays open until `exits` closes."""

    def __init__(self, settings: Settings, exits: ExitStack, trace: Headers = ()) -> None:
        self.settings, self.exits = settings, exits
        self.trace = trace  # sent along, though no part of what the cache compares

    def pack(self, route: Route, message: Message) -> Outbound:
        """All that shapes the reply, since the cache's key is made from it."""
        return to_outbound(route, message)

    async def deliver(self, upstream: Upstream, route: Route, outbound: Outbound) -> Parsed:
        if route.rule.stream:
            reply = await upstream.open(outbound, self.exits, partial(_is_stream, route))
        else:
            reply = await upstream.send(outbound)
        if isinstance(reply, Reply):
            await in_step()
            return parse_reply(route, reply, self.settings.limits.json_depth)
        rest = reply.chunks(self.settings.cache.recheck_every)
        return Parsed(Reply(reply.status, reply.headers, b""), {}, True, reply.status, rest=rest)

    def finish(self, route: Route, answer: Answer) -> Answer:
        """Once it has been filtered. What this gives may be stored, and reused."""
        return answer

    def addressed(self, answer: Answer) -> Answer:
        """A finished answer, as the reply to this very request."""
        return answer


def _is_stream(route: Route, reply: Opened) -> bool:
    expected = sse.MEDIA_TYPE if route.rule.stream == "events" else "application/json"
    return (reply.status, reply.media_type) == (200, expected)
