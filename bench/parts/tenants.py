"""Does a request cost more when many users in many tenants are all calling?"""

import asyncio

import uvloop

from bench import workload
from bench.gateways import WHOLE_RUN, before_stub
from bench.goals import Goal, judge
from bench.issuer import Issuer
from bench.load import Load, is_same, request
from bench.parity import Inspector
from bench.report import Findings, Options, against, cpu, look_ups, table, typical
from bench.servers import Launcher, Server
from bench.trials import Trial, take_turns
from bench.workload import BASE_KB, QUERY_PATH, tenant_of, user_id

TENANTS, USERS_EACH = 1000, 10


class OwnMemories(Load):
    """`expected` has the reply to each request, so that nobody can be given another's."""

    def is_right(self, sent: bytes, body: bytes) -> bool:
        return is_same(body, self._expected[sent])

    async def call_once_each(self, gateway: Server) -> None:
        await self.send(gateway, len(self._expected))


def run(launcher: Launcher, options: Options) -> Findings:
    issuer, many = Issuer(), options.scaled(TENANTS)
    kernel = launcher.kernel(BASE_KB, issuer.jwks())
    inspector = Inspector(kernel, issuer)
    replies = {tenants: _replies(issuer, tenants) for tenants in (1, many)}

    def trial(tenants: int, facts: str, setting: str) -> Trial:
        name = f"{tenants * USERS_EACH:,} in {tenants:,}, facts {facts}"
        gateway = launcher.with_settings(name, before_stub(kernel, tenants=tenants) + setting)
        inspector.require(inspector.whole_job, gateway)
        return Trial(name, gateway, OwnMemories(list(replies[tenants]), replies[tenants]), kernel)

    warm, expiring = (
        [trial(tenants, facts, setting) for tenants in (1, many)]
        for facts, setting in (("warm", f"cache.facts_ttl = {WHOLE_RUN}\n"), ("expiring", ""))
    )
    uvloop.run(_call_once_each([*warm, *expiring]))
    take_turns([*warm, *expiring], options.rounds, options.seconds)

    headings = ["Users in tenants", "CPU a request, µs (by round)", "Against 10 in 1"]
    rows = [_row(each, pair[0]) for pair in (warm, expiring) for each in pair]
    return Findings(
        [table([*headings, "Look-ups a request", "Memory, MiB"], rows)],
        trials=[*warm, *expiring],
        verdicts=[
            judge(Goal.TENANTS_WARM, warm[1], warm[0], excuse=options.excuse),
            judge(Goal.TENANTS_EXPIRING, expiring[1], expiring[0], excuse=options.excuse),
        ],
        profiled=[*warm, expiring[1]],
    )


async def _call_once_each(trials: list[Trial]) -> None:
    await asyncio.gather(*(trial.load.call_once_each(trial.server) for trial in trials))


def _row(trial: Trial, few: Trial) -> list[str]:
    memory = typical(trial, "resident_mib", ",.0f")
    return [trial.name, cpu(trial), against(trial, few), look_ups(trial), memory]


def _replies(issuer: Issuer, tenants: int) -> dict[bytes, bytes]:
    """By request. Neighbours are in different tenants."""
    reply, replies = workload.page_reply(workload.page(BASE_KB)), {}
    for user in (user_id(tenant, each) for each in range(USERS_EACH) for tenant in range(tenants)):
        query = workload.query(user=user)
        sent = request(QUERY_PATH, query, issuer.token(user), service=tenant_of(user))
        replies[sent] = workload.as_users(reply, user)
    return replies
