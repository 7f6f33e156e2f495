"""Redaction as one tenant has it: on the way in, and if asked for on the way out."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.identity.people import People
from memwarden.policy.model import Actor
from memwarden.profiles.request import Call
from memwarden.profiles.stored import (
    Removal,
    Search,
    count_secrets,
    may_hold_secrets,
    remove_secrets,
)
from memwarden.redaction import Redactor, redact_json
from memwarden.redaction.ciphertext import is_ciphertext
from memwarden.redaction.documents import is_suspect
from memwarden.wire import strict_json

T = TypeVar("T")

# Only the quick pass over a small body is made on the event loop, since text that is full of labels
# costs a thousand times more. Large bodies have their own threads, and keep no small one waiting.
_SMALL_BYTES = 32 << 10
_FOR_SMALL, _FOR_LARGE = ThreadPoolExecutor(4, "redact"), ThreadPoolExecutor(2, "redact-large")
_ID_OR_CURSOR = re.compile(
    r"(^|_)(ids?|cursor|page_token|next|after|etag|path)$|Ids?$|Cursor$"
    r"|^((state|semantic|idempotency|prompt_cache)_)?key$"
)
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
        route, message = call.route, call.message
        if self.mode == "off" or not route.rule.stored:
            return Removal(Counter())
        contacts = await self._people.redacts_contacts(actor.tenant, actor.user)
        is_vault, security = call.envelope.is_vault, route.rule.security
        may_be_vault = is_vault or bool(security and security.partial)
        search = Search(self._redactor, contacts, is_vault, may_be_vault)
        record.redaction = self.mode
        if call.size <= _SMALL_BYTES and not may_hold_secrets(route, message, search):
            return Removal(Counter())
        if self.mode == "report":
            found = await _in_a_thread(call.size, lambda: count_secrets(route, message, search))
            record.redacted = dict(found + Counter(record.redacted))
            return Removal(Counter())
        removal = await _in_a_thread(call.size, lambda: remove_secrets(route, message, search))
        record.redacted = dict(removal.counts + Counter(record.redacted))
        record.skipped += len(removal.skipped)
        return removal

    async def reply(self, body: bytes, counts: dict[str, int]) -> bytes:
        """A reply or an event, without the secrets that were stored before the gateway came."""
        if len(body) <= _SMALL_BYTES:
            with suppress(strict_json.JsonError):
                if not is_suspect(self._redactor, strict_json.decode(body, self._json_depth)):
                    return body
        cleaned, found = await _in_a_thread(len(body), lambda: self._without_secrets(body))
        counts.update(found + Counter(counts))
        return cleaned

    def _without_secrets(self, body: bytes) -> tuple[bytes, Counter[str]]:
        with suppress(strict_json.JsonError):
            value = strict_json.decode(body, self._json_depth)
            found = redact_json(self._redactor, value, spares=self._is_needed_as_it_is)
            return strict_json.encode(found.value) if found.applied else body, found.counts
        # An archive can be valid UTF-8 too, and a change of length would break it.
        if b"\0" not in body:
            with suppress(UnicodeDecodeError):
                found = redact_json(self._redactor, body.decode(), spares=self._is_needed_as_it_is)
                return found.value.encode(errors="backslashreplace"), found.counts
        return body, Counter()

    def _is_needed_as_it_is(self, key: str, text: str) -> bool:
        """A client sends it back to name something, or decrypts it."""
        is_a_name = _ID_OR_CURSOR.search(key) and not _MORE_THAN_A_NAME.search(text)
        return bool(is_a_name) or is_ciphertext(self._redactor, key, text)


async def _in_a_thread(size: int, work: Callable[[], T]) -> T:
    threads = _FOR_SMALL if size <= _SMALL_BYTES else _FOR_LARGE
    return await asyncio.get_running_loop().run_in_executor(threads, work)
