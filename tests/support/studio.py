"""Two tenants that share one `ToyGraph` behind a gateway, and their people."""

from dataclasses import dataclass

from tests.support.gateway import Gateway, bearer, signed_in
from tests.support.servers import Tap
from tests.support.settings import PEPPER, minimal

PROMOTE = {"promote": "true"}


def studio_settings(kernel_url, state_url):
    return {
        "auth": minimal()["auth"] | {"token_pepper": PEPPER},
        "state": {"url": state_url},
        "cache": {"ttl": 600, "facts_ttl": 600},
        "upstreams": {"graph": {"profile": "langgraph", "url": kernel_url}},
        "tenants": {"acme": {"upstream": "graph"}, "globex": {"upstream": "graph"}},
    }


def done(response):
    assert response.status_code in (200, 204), response.text
    return response.json() if response.content else None


def item(text):
    return {"namespace": ["notes"], "key": text, "value": {"text": text}}


@dataclass
class Person:
    gateway: Gateway
    headers: dict

    def sending(self, **headers):
        """`channel="red"` is X-Memory-Channel: red."""
        named = {f"x-memory-{name}": value for name, value in headers.items() if value is not None}
        return Person(self.gateway, self.headers | named)

    def call(self, method, path, body=None, headers=None):
        every = {name: text.encode() for name, text in (self.headers | (headers or {})).items()}
        return self.gateway.http.request(method, self.gateway.url + path, json=body, headers=every)

    def own(self, route, body=None, **options):
        """A call under /memwarden/: a POST if it has a body."""
        return self.call("GET" if body is None else "POST", f"/memwarden/{route}", body, **options)

    def new_thread(self, text="secret"):
        return done(self.call("POST", "/threads", {"metadata": {"text": text}}))["thread_id"]

    def load(self, thread):
        return self.call("GET", f"/threads/{thread}")

    def edit(self, thread, text="edited"):
        return self.call("PATCH", f"/threads/{thread}", {"metadata": {"text": text}})

    def threads(self):
        found = done(self.call("POST", "/threads/search", {"limit": 1000}))
        return {each["thread_id"] for each in found}

    def share(self, thread, **fields):
        return self.own(f"resources/thread/{thread}/share", fields)

    def unshare(self, thread, **fields):
        return self.own(f"resources/thread/{thread}/unshare", fields)

    def put(self, text, **options):
        return self.call("PUT", "/store/items", item(text), **options)

    def search_store(self):
        return self.call("POST", "/store/items/search", {"limit": 1000})

    def notes(self):
        return {each["key"] for each in done(self.search_store())["items"]}

    def promote(self, text, scope):
        response = self.sending(scope=scope, **PROMOTE).put(text)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def decide(self, promotion, verdict="confirm"):
        return self.own(f"promotions/{promotion}/{verdict}", {})


@dataclass
class Studio:
    gateway: Gateway
    kernel: Tap

    def person(self, name, tenant="acme"):
        return Person(self.gateway, signed_in(name, tenant))

    def people(self, *names):
        return map(self.person, names)

    def hire(self, name, *roles, tenant="acme"):
        """A stored user, who calls with their own token."""
        fields = {"tenant": tenant, "roles": roles or ["member"]}
        return Person(self.gateway, self.gateway.add_user(name, **fields))

    def token(self, name, label, **limits):
        issued = self.gateway.root(f"users/{name}/tokens", label=label, **limits)
        return Person(self.gateway, bearer(issued["token"]))

    def channel(self, name, *members, tenant="acme"):
        return self.gateway.root(f"tenants/{tenant}/channels/{name}", "PUT", members=members)

    @property
    def writes(self):
        """Those that reached the kernel."""
        return [s for s in self.kernel.seen if s.method != "GET" and not s.path.endswith("/search")]

    def record_of(self, response):
        (record,) = [
            r for r in self.gateway.audit() if r["request_id"] == response.headers["x-request-id"]
        ]
        return record
