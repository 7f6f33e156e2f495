"""How long does a teammate wait for a shared memory, before a real MemoryCore and its Panel?"""

import json
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import httpx
import uvloop

from bench import workload
from bench.failure import Failure
from bench.gateways import WHOLE_RUN
from bench.goals import Goal, judge, span
from bench.load import Load, request
from bench.report import Findings, Options, against, table, typical
from bench.servers import Launcher, Server, http
from bench.trials import Trial, take_turns
from bench.workload import BASE_KB, QUERY_PATH

LAYER_PATH = "/api/v1/chat-memory/layer"
INSTANCES = "conformance-"  # as for `python -m conformance`, these may be filled with test data
WARM_UP_REQUESTS = 100

_SETTINGS = """
cache.ttl = {ttl}
auth.kernel_key = {{}}
upstreams.core = {{ profile = "tencentdb", url = {kernel}, token = {api_key} }}
upstreams.panel = {{ profile = "tencentdb-panel", url = {panel}, fronts = "core" }}
tenants.bench = {{ upstream = "core", service_id = {service}, lookup_key = {lookup_key} }}
"""


@dataclass(frozen=True)
class Team:
    """Alice has shared a memory with her team. Bob is in it, and Dave is not."""

    service: str
    keys: dict[str, str]
    scope: dict[str, str]
    memory: str
    message_ids: frozenset[str]


class Messages(Load):
    """`expected` has their ids. No two replies are equal, as each has an id of its own."""

    def is_right(self, sent: bytes, body: bytes) -> bool:
        data = json.loads(body).get("data") or {}
        return {
            each["id"] for each in data.get("items", data.get("messages", ()))
        } == self._expected


def run(launcher: Launcher, options: Options) -> Findings:
    kernel, panel = _theirs("MemoryCore alone", options.kernel), _theirs("Its Panel", options.panel)
    team = _set_up(kernel, panel, options.api_key)
    names = {"kernel": kernel.url, "panel": panel.url, "api_key": options.api_key}
    names |= {"service": team.service, "lookup_key": team.keys["lookup"]}
    settings = partial(_SETTINGS.format, **{key: json.dumps(each) for key, each in names.items()})
    off = launcher.with_settings("Memwarden, reply cache off", settings(ttl=0))
    on = launcher.with_settings("Memwarden, reply cache on", settings(ttl=WHOLE_RUN))

    page = {"limit": len(team.message_ids)}
    layer = {"block_id": team.memory, "layer": "L0"} | page
    for server, cache in ((panel, None), (off, "miss"), (on, "hit")):
        _require_job(server, team, layer, cache)

    his_key = f"x-tdai-user-key: {team.keys['bob']}"
    direct = request(QUERY_PATH, team.scope | page, options.api_key, service=team.service)
    by_bob = request(LAYER_PATH, layer, None, his_key, service=team.service)
    trials = [
        Trial(server.name, server, Messages([sent], team.message_ids, connections=1))
        for server, sent in ((kernel, direct), (panel, by_bob), (off, by_bob), (on, by_bob))
    ]
    for trial in trials:  # Node is slow until it has compiled what it runs
        uvloop.run(trial.load.send(trial.server, options.scaled(WARM_UP_REQUESTS)))
    take_turns(trials, options.rounds, options.seconds)

    _, theirs, uncached, cached = trials
    return Findings(
        [
            table(
                ["A teammate reads from", "p50, ms (by round)", "Against the Panel", "p99, ms"],
                [_row(trial, theirs) for trial in trials],
            )
        ],
        trials,
        verdicts=[
            judge(Goal.PANEL_CACHED, cached, theirs, "p50_ms"),
            judge(Goal.PANEL, uncached, theirs, "p50_ms"),
        ],
        profiled=[uncached],
    )


def _row(trial: Trial, panel: Trial) -> list[str]:
    spread = f" ({span(trial.figures('p50_ms'), '.2f')})" if trial.samples else ""
    p50, p99 = typical(trial, "p50_ms", ".2f"), typical(trial, "p99_ms", ".2f")
    return [trial.name, p50 + spread, against(trial, panel, "p50_ms"), p99]


def _theirs(name: str, url: str) -> Server:
    address = httpx.URL(url)
    if (address.scheme, address.path) != ("http", "/") or address.host not in (
        "127.0.0.1",
        "localhost",
    ):
        raise Failure(f"{url} must be like http://127.0.0.1:PORT, since load goes to loopback only")
    server = Server(name, address.port or 80)
    try:
        http.get(server.url + "/health")
    except httpx.TransportError as error:
        raise Failure(f"{url} does not answer: {error}") from None
    return server


def _require_job(server: Server, team: Team, layer: dict, cache: str | None) -> None:
    def read(user: str) -> httpx.Response:
        headers = {"x-tdai-service-id": team.service, "x-tdai-user-key": team.keys[user]}
        return http.post(server.url + LAYER_PATH, json=layer, headers=headers)

    first, again, outsiders = read("bob"), read("bob"), read("dave")
    if first.status_code != 200 or again.headers.get("x-memwarden-cache") != cache:
        raise Failure(f"{server.name} did not serve the teammate as expected: {again.text[:200]}")
    if outsiders.status_code not in (403, 404):
        raise Failure(f"{server.name} gave an outsider {outsiders.status_code}")


def _set_up(kernel: Server, panel: Server, api_key: str) -> Team:
    keys = {"admin": f"sk-mem-{secrets.token_hex(16)}"}

    def post(service: str, user: str, path: str, /, **body: object) -> httpx.Response:
        headers = {"authorization": f"Bearer {api_key}", "x-tdai-service-id": service}
        headers["x-tdai-user-key"] = keys[user]
        return http.post(f"{kernel.url}/v3/{path}", json=body, headers=headers)

    def call(user: str, path: str, /, **body: object) -> dict:
        reply = post(service, user, path, **body).json()
        if reply["code"]:
            raise Failure(f"the kernel answered {path} with {reply['code']} {reply['message']}")
        return reply["data"]

    first_admin = {"username": "admin", "user_key": keys["admin"]}
    service = _empty_instance(
        panel, lambda name: post(name, "admin", "internal/meta/user/init-admin", **first_admin)
    )
    for user in ("lookup", "alice", "bob", "dave"):
        created = call("admin", "meta/user/create", username=user, user_id=user)
        keys[user] = created["default_user_key"]
    hers = {"name": "bench", "owner_user_id": "alice"}
    team = call("alice", "meta/team/create", **hers)["team_id"]
    call("alice", "meta/team-member/add", team_id=team, user_id="bob", role="member")
    agent = call("alice", "meta/agent/create", team_id=team, **hers)["agent_id"]
    memory = f"chat_memory-{team}-{agent}"
    call("alice", "meta/asset/update", asset_id=memory, visibility="team")

    scope = {"team_id": team, "agent_id": agent, "user_id": "alice"}
    turns = [{"role": each["role"], "content": each["content"]} for each in workload.page(BASE_KB)]
    added = call("alice", "conversation/add", **scope, session_id=agent, messages=turns)
    return Team(service, keys, scope, memory, frozenset(added["accepted_ids"]))


def _empty_instance(panel: Server, claim: Callable[[str], httpx.Response]) -> str:
    """The Panel serves only the service ids in its settings."""
    listed = http.get(f"{panel.url}/api/v1/meta/instances").json()["instances"]
    for name in (each["instance_id"] for each in listed):
        if name.startswith(INSTANCES) and (response := claim(name)).status_code != 409:
            if response.is_error:
                raise Failure(f"the kernel made no admin in {name}: {response.text[:200]}")
            return name
    raise Failure(f"the Panel has no empty instance whose id starts with {INSTANCES}")
