"""Where each person has their own account, somebody who has none must reach no server."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from msgspec import structs
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from memwarden.cli import server
from memwarden.cli.verify.connection import Connection
from memwarden.cli.verify.gateway import GatewayUnderTest, temporary_gateway
from memwarden.cli.verify.report import Outcome, Report, Row
from memwarden.cli.verify.requests import Attempt
from memwarden.config.settings import Person, Upstream
from memwarden.config.values import HttpUrl
from memwarden.directory.verification import Tester, new_word
from memwarden.gateway.deployment import Deployment
from memwarden.profiles.route import Route
from memwarden.refusal import Reason


class CountingServer:
    """Stands in for every server of a tenant, so that no mistake can reach a real one."""

    def __init__(self) -> None:
        self.calls = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.calls += 1
        await Response(status_code=404)(scope, receive, send)

    @contextmanager
    def behind_gateway(self, deployment: Deployment, tenant: str) -> Iterator[GatewayUnderTest]:
        settings, listener = deployment.settings, server.listen("127.0.0.1", 0)
        with server.serving(self, listener, interface="asgi3", lifespan="off") as url:
            upstreams = {
                name: Upstream(profile=each.profile, url=HttpUrl(url), fronts=each.fronts)
                for name, each in settings.upstreams.items()
            }
            config = settings.tenants[tenant]
            people = {name: Person(realm=each.realm) for name, each in config.people.items()}
            rewired = replace(deployment, settings=structs.replace(settings, upstreams=upstreams))
            with temporary_gateway(
                rewired, {tenant: structs.replace(config, people=people)}
            ) as gateway:
                yield gateway


def try_as_unlisted(
    tester: Tester,
    connection: Connection,
    rows: dict[Route, Row],
    counter: CountingServer,
    report: Report,
) -> None:
    """Reads come first, and it stops at the first that is let in, so that no write follows."""
    for route in sorted(rows, key=lambda each: not each.action.changes_nothing):
        answer = connection.send(tester, Attempt(route, {"path": _made_up_path(route)}))
        report.requests += 1
        if counter.calls or answer.reason != Reason.NO_UPSTREAM.name:
            what = "reached a server" if counter.calls else f"was let in: {answer.summary}"
            rows[route].note(tester.role, Outcome.LEAKED, what)
            return
        rows[route].note(tester.role, Outcome.REFUSED)


def _made_up_path(route: Route) -> dict[str, str]:
    return {name: new_word() for name in (*route.pattern.variables.values(), *route.variables)}
