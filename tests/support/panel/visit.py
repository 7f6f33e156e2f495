"""One request to the Panel, and the kernel calls that several routes make for it."""

import json
from dataclasses import dataclass

import httpx

from memwarden.sample_kernel.scope import BLANKS


class Refusal(Exception):
    """The Panel's own errors have null data. The kernel's are passed on with an object."""

    def __init__(self, code, message, data=None, **rest):
        self.envelope = {"code": code, "message": message, "data": data, **rest}


def check(holds, message, code=400):
    if not holds:
        raise Refusal(code, message)


def memory_id(team_id, agent_id):
    return f"chat_memory-{team_id}-{agent_id}"


def present(**fields):
    return {name: value for name, value in fields.items() if value is not None}


@dataclass
class Visit:
    client: httpx.AsyncClient
    headers: dict
    body: dict
    request_id: str

    def text(self, name):
        value = self.body.get(name)
        return value.strip(BLANKS) if isinstance(value, str) else ""

    def number(self, name, default):
        value = self.body.get(name)
        return value if type(value) in (int, float) else default

    def array(self, name):
        value = self.body.get(name)
        return value if isinstance(value, list) else []

    def ids(self, name):
        texts = (each.strip(BLANKS) for each in self.array(name) if isinstance(each, str))
        return list(dict.fromkeys(filter(None, texts)))

    def required(self, name):
        check(self.text(name), f"MISSING_{name.upper()}")
        return self.text(name)

    async def ask(self, route, /, **body):
        return (await self._post(route, body))["data"]

    async def relay(self, route, /, **body):
        """As `ask`, for a call whose envelope becomes the Panel's reply."""
        envelope = await self._post(route, body)
        self.request_id = envelope["request_id"]
        return envelope["data"]

    async def maybe(self, route, /, **body):
        try:
            return await self.ask(route, **body)
        except Refusal:
            return {}

    async def items(self, route, /, **body):
        """Fault: without a limit, this is the first 20 only."""
        return (await self.ask(route, **body))["items"]

    async def caller(self):
        verdict = await self.maybe("meta/auth/verify", user_key=self.headers["x-tdai-user-key"])
        check(verdict.get("valid"), "INVALID_USER_KEY", 401)
        return verdict["user"]["user_id"]

    async def is_member(self, team_id, user_id):
        return bool(await self.maybe("meta/team-member/get", team_id=team_id, user_id=user_id))

    async def block(self, block_id):
        asset = await self.maybe("meta/asset/get", asset_id=block_id)
        check(asset, "BLOCK_NOT_FOUND", 404)
        check(asset["asset_type"] == "chat_memory", "NOT_CHAT_MEMORY")
        return asset

    async def own_agent(self, agent_id, team_id=None):
        """Fault: the caller need not be in the team any more."""
        me = await self.caller()
        agent = await self.maybe("meta/agent/get", agent_id=agent_id)
        check(agent, "AGENT_NOT_FOUND", 404)
        check(team_id in (None, agent["team_id"]), "AGENT_NOT_IN_TEAM")
        check(agent["owner_user_id"] == me, "NOT_YOUR_AGENT", 403)
        return agent

    async def agents_of(self, user_id, team_id):
        """Fault: only the team's newest 20 agents are looked at."""
        agents = await self.items("meta/agent/list", team_id=team_id, status="active")
        return [agent for agent in agents if agent["owner_user_id"] == user_id]

    async def _post(self, route, body):
        sent = json.dumps(body)
        response = await self.client.post(f"/v3/{route}", content=sent, headers=self.headers)
        envelope = {"data": {}} | response.json()
        if envelope["code"]:
            raise Refusal(**envelope)
        return envelope
