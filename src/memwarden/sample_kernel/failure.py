"""How a handler says no."""


class Failure(Exception):
    """An error envelope. `code` is also the HTTP status; `extra` adds top-level fields."""

    def __init__(self, code: int, message: str, **extra: object) -> None:
        self.code = code
        self.envelope = {"code": code, "message": message, **extra}


def require(allowed: object, reason: str) -> None:
    if not allowed:
        raise Failure(403, f"permission_denied: {reason}")
