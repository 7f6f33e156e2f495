"""A refusal, written in the kernel's own error format so that its clients raise as usual."""

from memwarden.profiles.reply import fill
from memwarden.profiles.schema import Envelope
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.http import Headers, Reply


def render(refusal: Refusal, envelope: Envelope, request_id: str) -> Reply:
    values = {
        "{status}": refusal.number,
        "{code}": refusal.code,
        "{message}": str(refusal),
        "{request_id}": request_id,
    }
    body = strict_json.encode(fill(envelope.refusal, values))
    return Reply(refusal.reason.status, refusal_headers(refusal), body)


def refusal_headers(refusal: Refusal, challenge: str = "") -> Headers:
    headers = [("x-memwarden-reason", refusal.code)]
    if refusal.retry_after:
        headers.append(("retry-after", str(refusal.retry_after)))
    if refusal.reason.status == 401:
        error = ', error="invalid_token"' if refusal.reason is Reason.BAD_CREDENTIAL else ""
        headers.append(("www-authenticate", f'Bearer realm="memwarden"{error}{challenge}'))
    return headers
