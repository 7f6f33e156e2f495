"""One tenant's run: where it takes place, who plays in it, and the clearing up."""

import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial

import httpx

from memwarden.cli.verify.cast import Cast, Venue, own_gateway
from memwarden.cli.verify.findings import Report
from memwarden.cli.verify.line import Line, door_of
from memwarden.cli.verify.plain_stage import PlainStage
from memwarden.cli.verify.probes import Probes
from memwarden.cli.verify.transport import client_for
from memwarden.cli.verify.trial import Face, Progress, Trial
from memwarden.config.settings import Tenant
from memwarden.directory.staging import CannotVerify, Player, Production, Role, Stage, Staging
from memwarden.gateway.deployment import ADAPTERS, Deployment

_SPARE = "memwarden-verify"
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, slots=True)
class Plan:
    deployment: Deployment
    running: Venue | None  # without one, each tenant's run has a gateway of its own
    bare: bool
    may_spend: bool
    routes: list[str]  # parts of their names; none stands for all


class Run:
    _http: httpx.Client  # while it is performed

    def __init__(self, plan: Plan, tenant: str) -> None:
        self._plan, self._tenant = plan, tenant
        self._settings = plan.deployment.settings
        self._config = self._settings.tenants[tenant]
        self._upstreams = plan.deployment.faces_of(self._config.upstream)
        profiles = [self._settings.upstreams[name].profile for name in self._upstreams]
        self.report = Report(tenant, profiles)

    def perform(self, progress: Progress) -> None:
        """The report is whole also if this is interrupted."""
        self.report.obstacle = "the run was interrupted"
        try:
            staging = self._staging()
            upstreams = [self._settings.upstreams[name] for name in self._upstreams]
            with client_for(upstreams) as self._http:
                tenants = self._tenants(staging)
                with self._venue(tenants) as venue:
                    self._play(venue, staging, list(tenants), progress)
            self.report.obstacle = None
        except CannotVerify as error:
            self.report.obstacle = str(error)

    def _staging(self) -> Staging:
        directory = self._plan.deployment.profile_of(self._tenant).document.directory
        if self._config.people:
            raise CannotVerify("each person has a server of their own, and a throwaway user none")
        if staging := ADAPTERS[directory].staging if directory else Staging():
            return staging
        raise CannotVerify(f"verify has no set-up for the directory {directory}")

    def _tenants(self, staging: Staging) -> dict[str, Tenant]:
        """The owner's, and then another on the same kernel if one can be had."""
        report, tenants = self.report, {self._tenant: self._config}
        if obstacle := staging.obstacle(self._config):
            if self._plan.running:
                raise CannotVerify(f"{obstacle}; without --url, a spare tenant stands in for it")
            tenants[self._tenant] = self._spare(staging, _SPARE)
            report.gaps.append(
                f"the tenant itself: {obstacle}, so a spare one stood in for it, with the same "
                "kernel, profile and policy, and with every key"
            )
        for name, other in self._settings.tenants.items():
            is_usable = not (other.people or staging.obstacle(other))
            if name != self._tenant and other.upstream == self._config.upstream and is_usable:
                return tenants | {name: other}
        if self._plan.running:
            report.gaps.append("another tenant: the gateway has no usable one on this upstream")
            return tenants
        return tenants | {f"{_SPARE}-other": self._spare(staging, f"{_SPARE}-other")}

    def _spare(self, staging: Staging, name: str) -> Tenant:
        spare = staging.spare_tenant(self._http, self._settings, self._config, name)
        if staging.spare_leaves:
            self.report.left.append(staging.spare_leaves.format(service_id=spare.service_id))
        return spare

    def _venue(self, tenants: dict[str, Tenant]) -> AbstractContextManager[Venue]:
        if running := self._plan.running:
            return nullcontext(running)
        return own_gateway(self._plan.deployment, tenants)

    def _play(self, venue: Venue, staging: Staging, tenants: list[str], progress: Progress) -> None:
        report, cast, clearing = self.report, Cast(self._http, venue), ExitStack()
        try:
            progress("setting up", 0, 1)
            clearing.callback(lambda: report.left.extend(cast.dismiss()))
            for role in Role:
                for tenant in tenants[1:] if role is Role.FOREIGNER else tenants[:1]:
                    cast.hire(role, tenant)
            report.roles = list(cast.players)
            production = Production(
                self._http, self._settings, cast.players, venue.url, self._plan.may_spend
            )
            stage = staging.stage(production) if staging.stage else None
            faces = [self._face(name, staging, production, stage) for name in self._upstreams]
            for face in faces:
                clearing.callback(face.gateway.close)
                clearing.callback(face.kernel.close)
            stage = stage or PlainStage(
                production, venue.deployment.profile_of(tenants[0]), faces[0]
            )
            clearing.callback(lambda: report.left.extend(stage.strike()))
            Trial(
                stage, faces, report, progress, bare=self._plan.bare, only=self._plan.routes
            ).run()
            report.gaps += dict.fromkeys(stage.notes)
        finally:
            with _undisturbed():
                progress("clearing up", 0, 1)
                clearing.close()

    def _face(
        self, upstream: str, staging: Staging, production: Production, stage: Stage | None
    ) -> Face:
        profile, config = (
            self._plan.deployment.profiles[upstream],
            self._settings.upstreams[upstream],
        )
        document = profile.document

        def for_gateway(player: Player) -> dict[str, str]:
            return {"authorization": f"Bearer {player.token}"}

        def for_kernel(player: Player) -> dict[str, str]:
            """What a client of the kernel holds, where there is no gateway."""
            token = (None if config.fronts else player.config.token) or config.token
            bearer = token.value if token else document.placeholder_token
            headers = {"authorization": f"Bearer {bearer}"} if bearer else {}
            if document.clients and stage and (key := stage.own_key(player)):
                headers[document.clients.key_header] = key
                headers[document.clients.service_header] = player.config.service_id or ""
            return headers

        words = {role.name.lower(): each.user for role, each in production.players.items()}
        words["keyword"] = production.keyword
        door = partial(door_of, profile)
        return Face(
            [route for route in profile.table.routes if not route.rule.mcp],
            Probes(profile, staging.probes, words, may_spend=production.may_spend),
            Line(self._http, production.gateway, profile, for_gateway, door),
            Line(self._http, config.url or "", profile, for_kernel, door),
        )


def ending_as_interrupts() -> AbstractContextManager[None]:
    """So that a run which is told to end still clears up."""
    return _handling(signal.default_int_handler)


def _undisturbed() -> AbstractContextManager[None]:
    return _handling(signal.SIG_IGN)


@contextmanager
def _handling(handler: "signal._HANDLER") -> Iterator[None]:
    before = {each: signal.signal(each, handler) for each in _ENDINGS}
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous)
