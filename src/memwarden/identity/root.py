"""The administrator's bearer."""

from memwarden.config.values import Secret
from memwarden.identity.caller import Caller
from memwarden.wire.http import Request

ROOT = "root"


class RootRung:
    def __init__(self, token: Secret, username: str) -> None:
        self._token = token
        self._root = Caller(rung=ROOT, realm=ROOT, id=username)

    async def recognise(self, request: Request, bearer: str | None) -> Caller | None:
        return self._root if bearer and self._token.matches(bearer) else None
