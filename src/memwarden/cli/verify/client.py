"""The calls to the gateway by which a stage is set up."""

from json import dumps
from typing import Any
from urllib.parse import quote

from memwarden.cli.verify.line import Line
from memwarden.cli.verify.probes import Attempt
from memwarden.directory.staging import CannotVerify, Declined, Player, Role
from memwarden.profiles.route import Route
from memwarden.wire.http import Outbound


class GatewayClient:
    def __init__(
        self, url: str, line: Line, routes: list[Route], players: dict[Role, Player], team: str
    ) -> None:
        self.url, self._line, self._players, self._team = url, line, players, team
        self._routes = {route.name: route for route in routes}
        self._shared: list[str] = []

    def call(self, player: Player, route: str, /, **message: Any) -> Any:
        if route not in self._routes:
            raise Declined(f"the set-up needs {route}, which the profile does not open")
        answer = self._line.send(player, Attempt(self._routes[route], message))
        if not answer.ok:
            raise Declined(f"{route}: {answer.summary} to the {player.role}'s set-up")
        return answer.body

    def share(self, kind: str, id: object, reader: Role) -> None:
        path = f"/memwarden/resources/{kind}/{quote(str(id), safe='')}"
        grantee = {"user": self._players[reader].username}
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
        return self._line.exchange(self._players[Role.OWNER], outbound).status
