"""The calls to the gateway by which a fixture is set up."""

from json import dumps
from typing import Any
from urllib.parse import quote

from memwarden.cli.verify.connection import Connection
from memwarden.cli.verify.requests import Attempt
from memwarden.directory.verification import CannotVerify, Declined, Role, Tester
from memwarden.profiles.route import Route
from memwarden.wire.http import Outbound


class HttpSetupClient:
    def __init__(
        self,
        url: str,
        connection: Connection,
        routes: list[Route],
        testers: dict[Role, Tester],
        team: str,
    ) -> None:
        self.url, self._connection, self._testers, self._team = url, connection, testers, team
        self._routes = {route.name: route for route in routes}
        self._shared: list[str] = []

    def call(self, tester: Tester, route: str, /, **message: Any) -> Any:
        if route not in self._routes:
            raise Declined(f"the set-up needs {route}, which the profile does not open")
        answer = self._connection.send(tester, Attempt(self._routes[route], message))
        if not answer.ok:
            raise Declined(f"{route}: {answer.summary} to the {tester.role}'s set-up")
        return answer.body

    def share(self, kind: str, id: object, reader: Role) -> None:
        path = f"/memwarden/resources/{kind}/{quote(str(id), safe='')}"
        grantee = {"user": self._testers[reader].username}
        if reader is Role.TEAMMATE:
            grantee = {"role": self._team}
        if (status := self._post(f"{path}/share", grantee)) != 200:
            raise CannotVerify(f"the gateway answered {status} to sharing a {kind}")
        self._shared.append(path)

    def unshare(self) -> None:
        while self._shared:
            self._post(f"{self._shared.pop()}/unshare", {})

    def _post(self, path: str, body: dict[str, str]) -> int:
        headers = [("content-type", "application/json")]
        outbound = Outbound("POST", path, headers, dumps(body).encode())
        return self._connection.exchange(self._testers[Role.OWNER], outbound).status
