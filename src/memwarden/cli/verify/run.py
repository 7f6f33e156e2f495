"""One tenant's run: its gateway, users and fixture are set up, tried, and cleared away."""

import secrets
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

import httpx
from msgspec import structs

from memwarden.cli.verify.api import Api, connect_to_gateway, connect_to_kernel
from memwarden.cli.verify.gateway import GatewayUnderTest, temporary_gateway
from memwarden.cli.verify.generic_fixture import GenericFixture
from memwarden.cli.verify.interrupts import deferring_interrupts
from memwarden.cli.verify.options import Options
from memwarden.cli.verify.phases import Phases, Progress
from memwarden.cli.verify.report import Report, Row
from memwarden.cli.verify.requests import RequestBuilder
from memwarden.cli.verify.setup_client import HttpSetupClient
from memwarden.cli.verify.transport import client_for
from memwarden.cli.verify.unlisted import CountingServer, try_as_unlisted
from memwarden.cli.verify.users import (
    GatewayUsers,
    UserPlan,
    plan_spare_accounts,
    plan_throwaway_users,
    team_role,
    throwaway,
)
from memwarden.directory.verification import CannotVerify, Fixture, Role, RunContext, Verification
from memwarden.gateway.deployment import ADAPTERS


class Run:
    # While it is executed.
    _http: httpx.Client
    _progress: Progress

    def __init__(self, options: Options, tenant: str) -> None:
        self._options, self._tenant, self._upstreams = options, tenant, options.upstreams_of(tenant)
        self._settings, self._prefix = options.deployment.settings, f"verify-{secrets.token_hex(4)}"
        self._config, self._profile = (
            self._settings.tenants[tenant],
            options.deployment.profile_of(tenant),
        )
        routes = [route for name in self._upstreams for route in options.routes_of(name)]
        self._rows = {route: Row(route.name) for route in routes if options.includes(route.name)}
        self.report = Report(
            tenant,
            [self._settings.upstreams[name].profile for name in self._upstreams],
            rows=list(self._rows.values()),
            left_out=len(routes) - len(self._rows),
        )
        self._note_what_no_attempt_shows()

    def execute(self, progress: Progress) -> None:
        """The report is whole also if this is interrupted."""
        options, report, self._progress = self._options, self.report, progress
        directory = self._profile.document.directory
        verification = ADAPTERS[directory].verification if directory else Verification()
        try:
            with self._client() as self._http:
                if self._config.people:
                    self._try_unlisted()
                    planned = plan_spare_accounts(options, report, self._prefix)
                else:
                    planned = plan_throwaway_users(
                        options, verification, self._http, report, self._prefix
                    )
                if planned and not any(row.failures for row in report.rows):
                    own = temporary_gateway(options.deployment, planned.tenants)
                    with nullcontext(options.running) if options.running else own as gateway:
                        self._test(gateway, verification, planned)
            report.obstacle = None
        except CannotVerify as error:
            report.obstacle = str(error)
        except (LookupError, TypeError) as error:
            # Its message could quote a reply. The report must still say what is left behind.
            at = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{type(error).__name__} at {Path(at.filename).name}:{at.lineno}"
            report.obstacle = f"a reply was not as this profile's kernel gives it ({where})"

    def _note_what_no_attempt_shows(self) -> None:
        auth, report = self._settings.auth, self.report
        if report.left_out:
            report.gaps.append(f"{report.left_out} routes: --route left them out")
        if auth.allow_anonymous:
            report.doubts.append("auth.allow_anonymous: the gateway takes everybody for one user")
        if self._settings.policy.unowned == "shared":
            report.gaps.append("data from before the gateway: policy.unowned lets everyone read it")
        shared, today = auth.shared_bearer, datetime.now(UTC).date()
        is_admitted = self._profile.document.clients and auth.admits_shared_bearer(self._tenant)
        if shared and is_admitted and today <= shared.until:
            report.doubts.append(
                f"until {shared.until}, whoever holds auth.shared_bearer reaches everybody's data"
            )

    def _client(self) -> httpx.Client:
        upstreams = [self._settings.upstreams[name] for name in self._upstreams]
        for spare in self._options.spares:
            config = self._settings.tenants[spare.tenant]
            if config.upstream == self._config.upstream and (
                url := config.people[spare.person].url
            ):
                upstreams.append(structs.replace(upstreams[0], url=url))
        return client_for(upstreams)

    def _try_unlisted(self) -> None:
        for row in self.report.rows:
            row.unproved = "only an unlisted person has tried it"
        if self._options.bare:
            return
        counter, running = CountingServer(), self._options.running
        own = counter.behind_gateway(self._options.deployment, self._tenant)
        with (
            nullcontext(running) if running else own as gateway,
            self._users(gateway) as (users, _),
        ):
            self._progress("asking as somebody who is not listed", 0, 1)
            tester = users.add(throwaway(Role.UNLISTED, self._tenant, self._prefix))
            self.report.roles.append(tester.role)
            connection = connect_to_gateway(self._http, gateway.url, self._profile)
            try_as_unlisted(tester, connection, self._rows, counter, self.report)

    def _test(
        self, gateway: GatewayUnderTest, verification: Verification, planned: UserPlan
    ) -> None:
        options, report = self._options, self.report
        with self._users(gateway) as (users, cleanup):
            self._progress("setting up", 0, 1)
            testers = {spec.role: users.add(spec) for spec in planned.specs}
            report.roles[:0] = testers
            connection = connect_to_gateway(self._http, gateway.url, self._profile)
            cleanup.callback(connection.close)
            routes, team = options.routes_of(self._upstreams[0]), team_role(self._prefix)
            client = HttpSetupClient(gateway.url, connection, routes, testers, team)
            context = RunContext(self._http, self._settings, testers, client, options.may_spend)
            fixture = verification.fixture(context) if verification.fixture else None
            apis = [self._api(name, verification, context, fixture) for name in self._upstreams]
            for api in apis:
                cleanup.callback(api.gateway.close)
                cleanup.callback(api.kernel.close)
            fixture = fixture or GenericFixture(context, apis[0])
            cleanup.callback(lambda: report.left.extend(fixture.clean_up()))
            Phases(options, fixture, apis, self._rows, report, self._progress).run()
            report.gaps += dict.fromkeys(fixture.notes)

    @contextmanager
    def _users(self, gateway: GatewayUnderTest) -> Iterator[tuple[GatewayUsers, ExitStack]]:
        """And a stack of what else to clear up, while their tokens still work."""
        users, cleanup, left = (
            GatewayUsers(self._http, gateway, self._prefix),
            ExitStack(),
            self.report.left,
        )
        try:
            cleanup.callback(lambda: left.extend(set(users.remove_all()) - set(left)))
            yield users, cleanup
        finally:
            with deferring_interrupts():
                self._progress("clearing up", 0, 1)
                cleanup.close()

    def _api(
        self,
        upstream: str,
        verification: Verification,
        context: RunContext,
        fixture: Fixture | None,
    ) -> Api:
        profile, config = (
            self._options.deployment.profiles[upstream],
            self._settings.upstreams[upstream],
        )
        words = {role.name.lower(): each.user for role, each in context.testers.items()}
        words |= {"keyword": context.keyword, "model": self._options.model or ""}
        return Api(
            profile,
            self._options.routes_of(upstream),
            RequestBuilder(profile, verification.probes, words, may_spend=context.may_spend),
            connect_to_gateway(self._http, context.gateway.url, profile),
            connect_to_kernel(
                self._http, config, profile, fixture.own_key if fixture else lambda _: None
            ),
        )
