"""Who is calling, in which tenant and in which channel."""

from msgspec.structs import replace

from memwarden.audit import Record
from memwarden.cache.versions import Versions
from memwarden.gateway.arrival import Arrival
from memwarden.gateway.deployment import Deployment
from memwarden.gateway.judge import Judge
from memwarden.gateway.tenants import Tenant
from memwarden.identity.caller import Caller
from memwarden.identity.ladder import Ladder
from memwarden.identity.people import People
from memwarden.identity.root import ROOT
from memwarden.identity.standing import Registrar, Standing
from memwarden.lockstep import in_step
from memwarden.policy.model import Actor
from memwarden.profiles.request import Call
from memwarden.refusal import Reason, Refusal
from memwarden.state.channels import bind_message, channel_of_message
from memwarden.state.database import Database
from memwarden.wire.http import Request, is_id


class Admission:
    def __init__(
        self,
        deployment: Deployment,
        tenants: dict[str, Tenant],
        database: Database,
        versions: Versions,
    ) -> None:
        settings, people = deployment.settings, People(database, versions)
        doors = [door for tenant in tenants.values() if (door := tenant.door())]
        self._ladder = Ladder(settings.auth, people, doors, deployment.token_headers)
        self._registrar = Registrar(people, deployment.namings, settings.default_tenant)
        self._policy, self._tenants = settings.policy, tenants
        self._database, self._versions = database, versions

    async def identify(self, request: Request, record: Record) -> Standing:
        """From here on, every change that was made before the request is known to it."""
        await self._versions.catch_up()
        return await self.recognise(request, record)

    async def recognise(self, request: Request, record: Record) -> Standing:
        """For a caller that has just caught up with the state by itself."""
        return await self.admit(await self._ladder.identify(request), request, record)

    async def admit(self, caller: Caller, request: Request, record: Record) -> Standing:
        standing = await self._registrar.standing(caller)
        caller = standing.caller
        record.user, record.realm, record.subject = standing.name, caller.realm, caller.id
        record.rung, record.agent = caller.rung, caller.agent
        record.token = caller.token.label if caller.token else None
        record.message_id = request.label("x-memory-message")
        if standing.person and standing.person.suspended:
            raise Refusal(Reason.SUSPENDED)
        return standing

    async def actor(self, standing: Standing, request: Request) -> Actor:
        return await self._registrar.actor(standing, request.header("x-memory-tenant"))

    async def place(
        self, standing: Standing, request: Request, record: Record, *, changing: bool = True
    ) -> tuple[Tenant, Actor]:
        """Unless `changing`, here and below, neither the state nor the kernel is written to."""
        if standing.caller.rung == ROOT:
            raise Refusal(Reason.ROOT_NOT_ALLOWED)
        actor = await self.actor(standing, request)
        tenant = self._tenants[actor.tenant]
        record.tenant = tenant.name
        # To ignore an empty one would show a person's private memory to the group that they ask in.
        if (channel := request.header("x-memory-channel")) is not None:
            record.channel = request.label("x-memory-channel")
            if channel not in actor.channels:
                raise Refusal(Reason.NOT_IN_CHANNEL)
            actor = replace(actor, channel=channel)
        if tenant.config.create_users and changing:
            await tenant.connection.enrol(actor.user, standing.name)
        return tenant, actor

    async def judge_for(self, arrival: Arrival, call: Call) -> Judge:
        """One that stands in the channel where the call is made."""
        await in_step()
        record = arrival.record
        record.action, record.thread = call.route.action, call.thread
        judge = Judge(self._policy, arrival.tenant, arrival.backend, arrival.actor, call, record)
        await self.settle_channel(arrival.standing, judge, call, arrival.client.request)
        return judge

    async def settle_channel(
        self,
        standing: Standing,
        judge: Judge,
        call: Call,
        request: Request,
        *,
        changing: bool = True,
    ) -> None:
        """A bot's credential, or a message that was said in a group, does not work outside it."""
        is_bot, message = standing.caller.require_channel, request.header("x-memory-message")
        # Where a bot's speaker last worked says nothing of the room that the answer will go to.
        if not (is_bot and any(map(judge.directory.is_guess, call.refs))):
            await judge.enter_channel_of(call, in_private=not (is_bot or message))
        actor = judge.actor
        tenant, channel = actor.tenant, actor.channel
        if is_bot and channel is None:
            raise Refusal(Reason.CHANNEL_REQUIRED)
        if not message:
            return
        home = await self.channel_of_message(actor, request)
        if home is None and channel:
            if not is_id(message):
                raise Refusal(
                    Reason.BAD_HEADER, "x-memory-message must be 1 to 512 printable characters"
                )
            if not changing:
                return
            home = await self._database.write(lambda db: bind_message(db, tenant, message, channel))
        if home != channel:
            raise Refusal(Reason.WRONG_CHANNEL)

    async def channel_of_message(self, actor: Actor, request: Request) -> str | None:
        if (message := request.label("x-memory-message")) is None:
            return None
        return await self._database.read(lambda db: channel_of_message(db, actor.tenant, message))
