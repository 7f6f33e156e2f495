"""How a handler says no."""


class Failure(Exception):
    """An error envelope. `extra` adds top-level fields."""

    def __init__(self, code: int, message: str, **extra: object) -> None:
        self.code = code
        # Fault: a code that is no HTTP status, as every skill error is, travels with HTTP 200.
        self.status = code if 400 <= code < 600 else 200
        self.envelope = {"code": code, "message": message, **extra}


def require(allowed: object, reason: str) -> None:
    if not allowed:
        raise Failure(403, f"permission_denied: {reason}")
