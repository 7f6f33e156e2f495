"""A refusal as a JSON-RPC error."""

from memwarden.gateway.refusals import refusal_headers
from memwarden.refusal import Reason, Refusal
from memwarden.wire import strict_json
from memwarden.wire.http import Reply
from memwarden.wire.jsonrpc import REVISIONS, Json, Rpc

_INVALID_PARAMS, _INTERNAL, REFUSED = -32602, -32603, -32003
_NUMBERS = {
    Reason.BAD_JSON: -32700,
    Reason.BAD_RPC: -32600,
    Reason.NO_SUCH_SESSION: -32600,
    Reason.METHOD_CLOSED: -32601,
    Reason.TOOL_CLOSED: _INVALID_PARAMS,
    Reason.HEADER_MISMATCH: -32020,
    Reason.UNKNOWN_REVISION: -32022,
}
_OF_THE_TRANSPORT = (Reason.NO_SUCH_SESSION, Reason.HEADER_MISMATCH, Reason.UNKNOWN_REVISION)


class RpcErrors:
    """For one request. `rpc` is set once its body has been understood."""

    def __init__(self, challenge: str) -> None:
        self._challenge = challenge
        self.rpc: Rpc | None = None

    def __call__(self, refusal: Refusal, request_id: str) -> Reply:
        reason, rpc = refusal.reason, self.rpc
        usual = (
            _INTERNAL
            if reason.status >= 500
            else _INVALID_PARAMS
            if reason.status == 400
            else REFUSED
        )
        data: Json = {"reason": refusal.code, "request_id": request_id}
        if rpc and reason is Reason.UNKNOWN_REVISION:
            data |= {"supported": list(REVISIONS), "requested": rpc.revision}
        error = {"code": _NUMBERS.get(reason, usual), "message": str(refusal), "data": data}
        body = strict_json.encode({"jsonrpc": "2.0", "id": rpc and rpc.id, "error": error})
        return Reply(self._status(reason), refusal_headers(refusal, self._challenge), body)

    def _status(self, reason: Reason) -> int:
        """A client takes a 403 for a call to sign in again, and a 404 for a lost session."""
        rpc = self.rpc
        if (
            rpc is None
            or rpc.id is None
            or reason in _OF_THE_TRANSPORT
            or reason.status in (401, 429)
        ):
            return reason.status
        is_malformed = reason.status == 400 or reason is Reason.METHOD_CLOSED
        return reason.status if rpc.has_no_handshake and is_malformed else 200
