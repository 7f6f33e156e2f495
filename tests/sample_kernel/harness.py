"""A sample kernel on a loopback port, and a client that sends paths and bodies untouched."""

import json
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPConnection

from memwarden.cli.server import listen, serving
from memwarden.sample_kernel import create_kernel


@dataclass(frozen=True)
class Client:
    connection: HTTPConnection
    headers: dict

    @property
    def url(self):
        return f"http://{self.connection.host}:{self.connection.port}"

    def with_headers(self, headers):
        return replace(self, headers=self.headers | headers)

    def for_service(self, service):
        return self.with_headers({"x-tdai-service-id": service})

    def with_key(self, key):
        return self.with_headers({"x-tdai-user-key": key})

    def send(self, path, body, headers=None, method="POST"):
        """The status and parsed reply. `headers` replaces the client's own."""
        self.connection.request(method, path, body, self.headers if headers is None else headers)
        response = self.connection.getresponse()
        return response.status, json.loads(response.read() or "null")

    def __call__(self, route, /, **body):
        """The data of a /v3 call that has to succeed."""
        status, envelope = self.send(f"/v3/{route}", json.dumps(body))
        assert (status, envelope["code"]) == (200, 0), envelope
        return envelope.get("data")

    def refusal(self, route, /, **body):
        """The status of a /v3 call, and its message up to the first colon."""
        status, envelope = self.send(f"/v3/{route}", json.dumps(body))
        return status, envelope["message"].partition(":")[0]


def serve(folder, api_key=None):
    return serve_app(create_kernel(folder, api_key), api_key)


@contextmanager
def serve_app(app, api_key=None):
    # Its one connection may lie idle for as long as other tests run.
    with (
        serving(app, listen("127.0.0.1", 0), timeout_keep_alive=86_400) as url,
        closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection,
    ):
        bearer = {"authorization": f"Bearer {api_key or 'anything'}"}
        yield Client(connection, bearer).for_service("default")


class Office:
    """Alice owns a team with Bob in it, and Dave owns another. Alice's agent has one message."""

    def __init__(self, kernel):
        admin = kernel("internal/meta/user/init-admin", username="root")
        self.admin = kernel.with_key(admin["user_key"])
        self.alice, self.bob, self.dave = map(self._hire, ("alice", "bob", "dave"))
        self.team = self.alice("meta/team/create", name="red", owner_user_id="alice")["team_id"]
        self.other_team = self.dave("meta/team/create", name="b", owner_user_id="dave")["team_id"]
        self.alice("meta/team-member/add", team_id=self.team, user_id="bob")
        self.agent, self.memory = self.new_agent("alice")
        self.ids = {"team_id": self.team, "agent_id": self.agent, "user_id": "alice"}
        say(kernel, "I like plums", **self.ids)

    def new_agent(self, owner):
        """The ids of a new agent in Alice's team and of its memory."""
        fields = {"team_id": self.team, "owner_user_id": owner, "name": "helper"}
        agent = getattr(self, owner)("meta/agent/create", **fields)["agent_id"]
        return agent, f"chat_memory-{self.team}-{agent}"

    def _hire(self, name):
        user = self.admin("meta/user/create", username=name, user_id=name)
        return self.admin.with_key(user["default_user_key"])


def say(kernel, *texts, **fields):
    messages = [{"role": "user", "content": text} for text in texts]
    return kernel("conversation/add", messages=messages, **fields)["accepted_ids"]


def column(rows, name):
    return [row[name] for row in rows]


def recipe(name, body="Boil the plums."):
    return f"---\nname: {name}\ndescription: how to make {name}\n---\n{body}"
