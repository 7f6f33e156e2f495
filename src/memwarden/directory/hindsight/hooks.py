"""What the profile's tables cannot say."""

import re
from urllib.parse import unquote

from memwarden.directory.hindsight.banks import BANK
from memwarden.directory.interface import Directory, HookCall
from memwarden.policy.model import Ref
from memwarden.profiles.reply import Parsed
from memwarden.refusal import Reason, Refusal

_EXPORT = re.compile(r"(?P<tenant>tenants/[^/]+/)?banks/(?P<bank>[^/]+)/exports/[^/]+/[^/]+")
_SETTINGS = ("updates", "config_updates", "bank")
_LEADS_ELSEWHERE = re.compile(r"(?i)(^|_)(urls?|endpoint|provider|key|secret|token|headers)$")


async def download_export(directory: Directory, call: HookCall) -> Parsed:
    """The bank is inside the file's key. Under `tenants/`, the server decodes it a second time."""
    key = _EXPORT.fullmatch(call.message["path"]["key"])
    if key is None:
        raise Refusal(Reason.NOT_FOUND)
    bank = unquote(key["bank"]) if key["tenant"] else key["bank"]
    await call.require(call.route.action, Ref(BANK, bank))
    return await call.send()


async def guard_settings(directory: Directory, call: HookCall) -> Parsed:
    """With a model's address of its own, a bank would be sent the server's keys.

    Version 1.2.0 refuses these by itself. They have many names, each in two spellings.
    """
    for place in _SETTINGS:
        if (settings := call.body.get(place)) is None:
            continue
        # A tool would read a string as JSON.
        if type(settings) is not dict:
            raise Refusal(Reason.BAD_FIELD, f"body.{place} must be an object")
        if any(map(_LEADS_ELSEWHERE.search, settings)):
            cause = f"body.{place} may not set an address, a provider or a credential"
            raise Refusal(Reason.FORBIDDEN_FIELD, cause)
    return await call.send()
