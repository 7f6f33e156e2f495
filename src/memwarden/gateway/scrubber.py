"""Redaction as one tenant has it: on the way in, and if asked for on the way out."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.identity.people import People
from memwarden.policy.model import Actor
from memwarden.profiles.request import Call
from memwarden.profiles.spared import set_aside
from memwarden.profiles.stored import Removal, find_secrets, remove_secrets
from memwarden.redaction import Allowance, JsonSearch, Redactor, redact_json
from memwarden.redaction.ciphertext import is_ciphertext
from memwarden.wire import strict_json

T = TypeVar("T")

# Text that is full of labels costs a thousand times more than chat, so size alone cannot say what
# belongs in a thread. Large bodies have their own threads, and keep no small one waiting.
_SMALL_BYTES = 32 << 10
_STEPS_ON_THE_LOOP = 400  # about 2 ms, which is less than a thread would keep the GIL for
_FOR_SMALL, _FOR_LARGE = ThreadPoolExecutor(4, "redact"), ThreadPoolExecutor(2, "redact-large")
_ID_OR_CURSOR = re.compile(
    r"(^|_)(ids?|cursor|page_token|next|after|etag|path)$|Ids?$|Cursor$"
    r"|^((state|semantic|idempotency|prompt_cache)_)?key$"
)
_NOTHING_REMOVED = Removal(Counter())
_MORE_THAN_A_NAME = re.compile(r"\s|://")


class Scrubber:
    def __init__(self, settings: Settings, tenant: str, redactor: Redactor, people: People) -> None:
        self.mode, self._covers_replies = settings.redaction_of(tenant)
        self._redactor, self._people = redactor, people
        self._json_depth = settings.limits.json_depth

    @property
    def reads_replies(self) -> bool:
        return self._covers_replies and self.mode == "redact"

    async def request(self, call: Call, actor: Actor, record: Record) -> Removal:
        """Changes the call's message in place."""
        if self.mode == "off" or not call.route.rule.stored:
            return _NOTHING_REMOVED
        if not call.route.rule.spared:
            return await self._request(call, actor, record)
        with set_aside(call.route.rule.spared, call.message):
            return await self._request(call, actor, record)

    async def held(self, call: Call, actor: Actor, record: Record) -> bool:
        """For a write that waits in the state as it came, with the fields that its route drops.

        Changes the call's message in place, and says whether it did.
        """
        removed = (await self.request(call, actor, record)).counts
        if self.mode != "redact":
            return False
        unnamed = call.route.request_shape.unnamed(call.message)
        places = [(holder, key) for holder, key, shape in unnamed if not shape.whole]
        dropped = [{key: holder[key]} for holder, key in places]
        contacts = await self._people.redacts_contacts(actor.tenant, actor.user)
        found = await _in_a_thread(
            call.size, partial(redact_json, self._redactor, dropped, contacts)
        )
        if found.applied:
            for (holder, key), cleaned in zip(places, found.value, strict=True):
                del holder[key]
                holder.update(cleaned)
            record.redaction = self.mode
            record.redacted = dict(found.counts + Counter(record.redacted))
        return bool(removed) or found.applied

    async def _request(self, call: Call, actor: Actor, record: Record) -> Removal:
        route, message = call.route, call.message
        contacts = await self._people.redacts_contacts(actor.tenant, actor.user)
        is_vault, security = call.envelope.is_vault, route.rule.security
        may_be_vault = is_vault or bool(security and security.partial)
        record.redaction = self.mode

        def search_with(allowance: Allowance) -> JsonSearch:
            spares = partial(is_ciphertext, self._redactor, allowance) if may_be_vault else None
            return JsonSearch(self._redactor, contacts, spares, allowance)

        findings = await _searching(
            call.size, lambda allowance: find_secrets(route, message, search_with(allowance))
        )
        if not findings:
            return _NOTHING_REMOVED
        if self.mode == "report":
            counts = sum((found.counts for *_, found in findings), Counter(record.redacted))
            record.redacted = dict(counts)
            return _NOTHING_REMOVED
        remove = partial(
            remove_secrets, route, message, search_with(Allowance()), findings, is_vault
        )
        searches_again = is_vault or any(found.high_risk for *_, found in findings)
        removal = await _in_a_thread(call.size, remove) if searches_again else remove()
        record.redacted = dict(removal.counts + Counter(record.redacted))
        record.skipped += len(removal.skipped)
        return removal

    async def reply(self, body: bytes, counts: dict[str, int]) -> bytes:
        """A reply or an event, without the secrets that were stored before the gateway came."""
        cleaned, found = await _searching(len(body), partial(self._without_secrets, body))
        counts.update(found + Counter(counts))
        return cleaned

    def _without_secrets(self, body: bytes, allowance: Allowance) -> tuple[bytes, Counter[str]]:
        spares = partial(_is_needed_as_it_is, self._redactor, allowance)
        redact = partial(redact_json, self._redactor, spares=spares, allowance=allowance)
        with suppress(strict_json.JsonError):
            found = redact(strict_json.decode(body, self._json_depth))
            return strict_json.encode(found.value) if found.applied else body, found.counts
        # An archive can be valid UTF-8 too, and a change of length would break it.
        if b"\0" not in body:
            with suppress(UnicodeDecodeError):
                found = redact(body.decode())
                return found.value.encode(errors="backslashreplace"), found.counts
        return body, Counter()


def _is_needed_as_it_is(redactor: Redactor, allowance: Allowance, key: str, text: str) -> bool:
    """A client sends it back to name something, or decrypts it."""
    is_a_name = _ID_OR_CURSOR.search(key) and not _MORE_THAN_A_NAME.search(text)
    return bool(is_a_name) or is_ciphertext(redactor, allowance, key, text)


class _TakesLongError(Exception):
    pass


class _Glance(Allowance):
    """As much work as the event loop can spare. More gives the search up, and removes nothing."""

    def __init__(self) -> None:
        self._left = _STEPS_ON_THE_LOOP

    def add_text(self, size: int) -> None:
        self.spend(1)

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise _TakesLongError


async def _searching(size: int, search: Callable[[Allowance], T]) -> T:
    if size <= _SMALL_BYTES:
        with suppress(_TakesLongError):
            return search(_Glance())
    return await _in_a_thread(size, lambda: search(Allowance()))


async def _in_a_thread(size: int, work: Callable[[], T]) -> T:
    threads = _FOR_SMALL if size <= _SMALL_BYTES else _FOR_LARGE
    return await asyncio.get_running_loop().run_in_executor(threads, work)
