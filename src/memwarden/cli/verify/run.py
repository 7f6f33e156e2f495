"""One tenant's run: its gateway, users and stage are set up, tried, and cleared away."""

import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import UTC, datetime

import httpx
from msgspec import structs

from memwarden.cli.verify import lineup
from memwarden.cli.verify.cast import Cast, team_role
from memwarden.cli.verify.client import GatewayClient
from memwarden.cli.verify.face import Face, line_to_gateway, line_to_kernel
from memwarden.cli.verify.findings import Report, Row
from memwarden.cli.verify.interrupts import undisturbed
from memwarden.cli.verify.plain_stage import PlainStage
from memwarden.cli.verify.plan import Plan
from memwarden.cli.verify.probes import Probes
from memwarden.cli.verify.transport import client_for
from memwarden.cli.verify.trial import Progress, Trial
from memwarden.cli.verify.unlisted import Tripwire, turn_away
from memwarden.cli.verify.venue import Venue, own_gateway
from memwarden.directory.staging import CannotVerify, Production, Role, Stage, Staging
from memwarden.gateway.deployment import ADAPTERS


class Run:
    # While it is performed.
    _http: httpx.Client
    _progress: Progress

    def __init__(self, plan: Plan, tenant: str) -> None:
        self._plan, self._tenant, self._upstreams = plan, tenant, plan.upstreams_of(tenant)
        self._settings, self._prefix = plan.deployment.settings, f"verify-{secrets.token_hex(4)}"
        self._config, self._profile = (
            self._settings.tenants[tenant],
            plan.deployment.profile_of(tenant),
        )
        routes = [route for name in self._upstreams for route in plan.routes_of(name)]
        self._rows = {route: Row(route.name) for route in routes if plan.includes(route.name)}
        self.report = Report(
            tenant,
            [self._settings.upstreams[name].profile for name in self._upstreams],
            rows=list(self._rows.values()),
            left_out=len(routes) - len(self._rows),
        )
        self._note_what_no_attempt_shows()

    def perform(self, progress: Progress) -> None:
        """The report is whole also if this is interrupted."""
        plan, report, self._progress = self._plan, self.report, progress
        directory = self._profile.document.directory
        staging = ADAPTERS[directory].staging if directory else Staging()
        try:
            with self._client() as self._http:
                if self._config.people:
                    self._try_unlisted()
                    players = lineup.of_spare_accounts(plan, report, self._prefix)
                else:
                    players = lineup.of_throwaway_users(
                        plan, staging, self._http, report, self._prefix
                    )
                if players and not any(row.failures for row in report.rows):
                    own = own_gateway(plan.deployment, players.tenants)
                    with nullcontext(plan.running) if plan.running else own as venue:
                        self._play(venue, staging, players)
            report.obstacle = None
        except CannotVerify as error:
            report.obstacle = str(error)

    def _note_what_no_attempt_shows(self) -> None:
        auth, report = self._settings.auth, self.report
        if report.left_out:
            report.gaps.append(f"{report.left_out} routes: --route left them out")
        if auth.allow_anonymous:
            report.gaps.append("auth.allow_anonymous: the gateway takes everybody for one user")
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
        for spare in self._plan.spares:
            config = self._settings.tenants[spare.tenant]
            if config.upstream == self._config.upstream and (
                url := config.people[spare.person].url
            ):
                upstreams.append(structs.replace(upstreams[0], url=url))
        return client_for(upstreams)

    def _try_unlisted(self) -> None:
        for row in self.report.rows:
            row.unproved = "only an unlisted person has tried it"
        if self._plan.bare:
            return
        tripwire, running = Tripwire(), self._plan.running
        own = tripwire.behind_gateway(self._plan.deployment, self._tenant)
        with nullcontext(running) if running else own as venue, self._cast(venue) as (cast, _):
            self._progress("asking as somebody who is not listed", 0, 1)
            player = cast.hire(lineup.throwaway(Role.UNLISTED, self._tenant, self._prefix))
            self.report.roles.append(player.role)
            line = line_to_gateway(self._http, venue.url, self._profile)
            turn_away(player, line, self._rows, tripwire, self.report)

    def _play(self, venue: Venue, staging: Staging, parts: lineup.Lineup) -> None:
        plan, report = self._plan, self.report
        with self._cast(venue) as (cast, clearing):
            self._progress("setting up", 0, 1)
            players = {part.role: cast.hire(part) for part in parts.parts}
            report.roles[:0] = players
            line = line_to_gateway(self._http, venue.url, self._profile)
            clearing.callback(line.close)
            routes, team = plan.routes_of(self._upstreams[0]), team_role(self._prefix)
            client = GatewayClient(venue.url, line, routes, players, team)
            production = Production(self._http, self._settings, players, client, plan.may_spend)
            stage = staging.stage(production) if staging.stage else None
            faces = [self._face(name, staging, production, stage) for name in self._upstreams]
            for face in faces:
                clearing.callback(face.gateway.close)
                clearing.callback(face.kernel.close)
            stage = stage or PlainStage(production, faces[0])
            clearing.callback(lambda: report.left.extend(stage.strike()))
            Trial(plan, stage, faces, self._rows, report, self._progress).run()
            report.gaps += dict.fromkeys(stage.notes)

    @contextmanager
    def _cast(self, venue: Venue) -> Iterator[tuple[Cast, ExitStack]]:
        """And a stack of what else to clear up, while their tokens still work."""
        cast, clearing, left = Cast(self._http, venue, self._prefix), ExitStack(), self.report.left
        try:
            clearing.callback(lambda: left.extend(set(cast.dismiss()) - set(left)))
            yield cast, clearing
        finally:
            with undisturbed():
                self._progress("clearing up", 0, 1)
                clearing.close()

    def _face(
        self, upstream: str, staging: Staging, production: Production, stage: Stage | None
    ) -> Face:
        profile, config = (
            self._plan.deployment.profiles[upstream],
            self._settings.upstreams[upstream],
        )
        words = {role.name.lower(): each.user for role, each in production.players.items()}
        words["keyword"] = production.keyword
        return Face(
            profile,
            self._plan.routes_of(upstream),
            Probes(profile, staging.probes, words, may_spend=production.may_spend),
            line_to_gateway(self._http, production.gateway.url, profile),
            line_to_kernel(self._http, config, profile, stage.own_key if stage else lambda _: None),
        )
