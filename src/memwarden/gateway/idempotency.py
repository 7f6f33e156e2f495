"""Writes with an `Idempotency-Key`: the kernel is called once, and repeats get its reply."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from time import monotonic, time

from msgspec import Struct, msgpack
from msgspec.structs import replace

from memwarden.gateway.forwarding import Forwarding
from memwarden.gateway.judge import Judge
from memwarden.policy.digest import digest
from memwarden.policy.model import Action, Actor, Ref
from memwarden.profiles.items import Tally
from memwarden.profiles.reply import Answer
from memwarden.profiles.request import Call
from memwarden.refusal import Reason, Refusal
from memwarden.state.attempts import Attempt
from memwarden.state.database import Database
from memwarden.wire.http import Reply, Request, is_id

KEPT_BYTES = 1 << 20
_PATIENCE, _POLL_EVERY = 30, 0.05
_SLACK = 60  # for the look-ups and the turns to write that surround the kernel's own time


class _Outcome(Struct, frozen=True):
    reply: Reply | None  # None if it was too large to keep
    succeeded: bool
    shown: list[Ref]
    tally: Tally


class Repeatable:
    """One request that carries a key."""

    def __init__(self, database: Database, actor: Actor, key: str, fingerprint: bytes) -> None:
        self._database, self._fingerprint = database, fingerprint
        self._attempt = Attempt(actor.tenant, actor.user, digest(key).hex())
        self.digest = digest(actor.tenant, actor.user, key, fingerprint)

    @classmethod
    def of(
        cls, database: Database, actor: Actor, call: Call, request: Request
    ) -> "Repeatable | None":
        key = None if call.route.is_read else request.header("idempotency-key")
        if key is None:
            return None
        if not is_id(key):
            raise Refusal(
                Reason.BAD_HEADER, "idempotency-key must be 1 to 512 printable characters"
            )
        headers = [(name, request.header(name)) for name in sorted(call.route.headers)]
        sent = (request.method, request.raw_path, request.raw_query, headers, call.raw_body)
        # A tool's body is only its arguments, and all tools have one path.
        # The key is not stored, so it keeps a secret in the body from being guessed from this.
        fingerprint = digest(key, call.route.pattern.text, sent, actor.channel, actor.in_private)
        return cls(database, actor, key, fingerprint)

    async def once(self, forwarding: Forwarding, run: Callable[[], Awaitable[Answer]]) -> Answer:
        """For a call that has just been allowed."""
        config = forwarding.backend.upstream.config
        longest = _SLACK + (
            config.stream_timeout if forwarding.route.rule.stream else config.timeout
        )
        while not (outcome := await self._earlier()):
            if await self._database.write(
                lambda db: self._attempt.begin(db, self._fingerprint, longest)
            ):
                return await self._first(forwarding, run)
        # The old judge remembers the ledger as it was before the first request made its claims.
        old = forwarding.judge
        judge = Judge(
            old.policy, old.tenant, forwarding.backend, old.actor, forwarding.call_made, old.record
        )
        return await _replay(outcome, judge)

    async def after_deletion(self, judge: Judge) -> Answer | None:
        """The first request may be the very reason why the thing is no longer found."""
        outcome = await self._earlier()
        return await _replay(outcome, judge) if outcome and outcome.succeeded else None

    async def _earlier(self) -> _Outcome | None:
        give_up_at = monotonic() + _PATIENCE
        while earlier := await self._database.read(self._attempt.find):
            if earlier.fingerprint != self._fingerprint:
                raise Refusal(Reason.KEY_REUSED)
            if earlier.outcome:
                return msgpack.decode(earlier.outcome, type=_Outcome)
            if earlier.running_until < time():
                raise Refusal(Reason.OUTCOME_UNKNOWN)
            if monotonic() > give_up_at:
                raise Refusal(Reason.IN_PROGRESS)
            await asyncio.sleep(_POLL_EVERY)
        return None

    async def _first(self, forwarding: Forwarding, run: Callable[[], Awaitable[Answer]]) -> Answer:
        try:
            answer = await run()
            # A client that times out and tries again must find the run's result waiting.
            if answer.rest and forwarding.route.rule.stream == "body":
                answer = await _gathered(
                    answer, answer.rest, forwarding.settings.limits.reply_bytes
                )
        except BaseException as error:
            reason = error.reason if isinstance(error, Refusal) else None
            is_unheard = (
                reason is Reason.UPSTREAM_REJECTED_GATEWAY or not forwarding.may_have_written
            )
            await self._end(None, forget=is_unheard)
            raise
        if answer.rest:
            return replace(answer, rest=self._recording(answer, answer.rest, forwarding))
        # A client that is told to slow down will come back with the same key.
        is_put_off = answer.reply.status == HTTPStatus.TOO_MANY_REQUESTS
        await self._end(_outcome(answer, answer.reply.body, forwarding), forget=is_put_off)
        return answer

    async def _recording(
        self, answer: Answer, pieces: AsyncIterator[bytes], forwarding: Forwarding
    ) -> AsyncIterator[bytes]:
        body, outcome = bytearray(), None
        try:
            async for piece in pieces:
                body += piece if len(body) <= KEPT_BYTES else b""
                yield piece
            outcome = _outcome(answer, bytes(body), forwarding)
        finally:
            await self._end(outcome)

    async def _end(self, outcome: _Outcome | None, *, forget: bool = False) -> None:
        """If this cannot be stored, the client gets its reply, and a repeat gets "unknown"."""
        attempt, encoded = self._attempt, msgpack.encode(outcome) if outcome else None

        async def store() -> None:
            with suppress(Refusal):
                await self._database.write(
                    attempt.forget if forget else lambda db: attempt.end(db, encoded)
                )

        await asyncio.shield(store())  # a client often hangs up just as its stream ends


def _outcome(answer: Answer, body: bytes, forwarding: Forwarding) -> _Outcome:
    reply = replace(answer.reply, body=body) if len(body) <= KEPT_BYTES else None
    return _Outcome(reply, answer.succeeded, forwarding.shown, answer.tally)


async def _gathered(answer: Answer, pieces: AsyncIterator[bytes], limit: int) -> Answer:
    body = bytearray()
    async for piece in pieces:
        body += piece
        if len(body) > limit:
            raise Refusal(
                Reason.REPLY_TOO_LARGE, f"the kernel's reply is over limits.reply_bytes ({limit})"
            )
    return replace(answer, reply=replace(answer.reply, body=bytes(body)), rest=None)


async def _replay(outcome: _Outcome, judge: Judge) -> Answer:
    for ref in dict.fromkeys(outcome.shown) if outcome.succeeded else ():
        await judge.require(Action.READ, ref)
    if outcome.reply is None:
        raise Refusal(Reason.REPLY_NOT_KEPT)
    headers = [*outcome.reply.headers, ("idempotent-replayed", "true")]
    return Answer(replace(outcome.reply, headers=headers), outcome.succeeded, outcome.tally)
