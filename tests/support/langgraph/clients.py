"""The official client, with a plain one beside it for what that cannot send."""

import ssl
from uuid import uuid4

import httpx
from langgraph_sdk.client import SyncLangGraphClient

from memwarden.identity.kernel_ids import in_one_space

NEVER = "0 0 29 2 *"
GO = {"log": []}
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading certificates is most of a client's cost


def id_of(user, tenant="acme"):
    return in_one_space(tenant, "main", user)


def new_id():
    return str(uuid4())


def ids(rows, kind="thread"):
    return {row[f"{kind}_id"] for row in rows}


def status_of(call, *arguments, **options):
    """Of a call that the official client must turn into an exception."""
    try:
        result = call(*arguments, **options)
    except httpx.HTTPStatusError as error:
        return error.response.status_code
    raise AssertionError(f"it succeeded: {result}")


class Client(SyncLangGraphClient):
    def __init__(self, url, headers=None):
        self.raw = httpx.Client(
            base_url=url, headers=headers, timeout=60, trust_env=False, verify=_NO_TLS
        )
        super().__init__(self.raw)

    def thread(self, text="hello", **options):
        """A thread that has this text in its state, made without the wait for a run."""
        steps = [{"updates": [{"values": {"log": [text]}, "as_node": "recall"}]}]
        return self.threads.create(graph_id="agent", supersteps=steps, **options)["thread_id"]

    def log(self, thread):
        return self.threads.get_state(thread)["values"]["log"]

    def run(self, thread, assistant="agent", input=GO, **options):
        """What the graph saw."""
        return self.runs.wait(thread, assistant, input=input, **options)["log"][-1]

    def pending_run(self, thread):
        return self.runs.create(thread, "agent", input=GO, after_seconds=3600)["run_id"]

    def assistant(self, **options):
        return self.assistants.create("agent", **options)["assistant_id"]

    def cron(self, thread=None, assistant="agent", schedule=NEVER, **options):
        options |= {"schedule": schedule, "input": GO}
        if thread:
            return self.crons.create_for_thread(thread, assistant, **options)["cron_id"]
        return self.crons.create(assistant, **options)["cron_id"]

    def note(self, text, namespace=("notes",), key=None):
        self.store.put_item(list(namespace), key or text, {"text": text})

    def notes(self, *prefix):
        items = self.store.search_items(list(prefix), limit=1000)["items"]
        return sorted(item["value"]["text"] for item in items)

    def share(self, kind, id, **grantee):
        self.raw.post(f"/memwarden/resources/{kind}/{id}/share", json=grantee).raise_for_status()


class Bare(Client):
    """Straight to the server."""

    def has(self, path):
        return self.raw.get(path).status_code == 200

    def stored_cron(self, id):
        return self.raw.get(f"/runs/crons/{id}").json()

    def pin_of(self, cron):
        return self.stored_cron(cron)["payload"]["config"]["configurable"].get("user_id")

    def open_gate(self, name):
        self.store.put_item(["gates"], name, {"text": "open"})

    def empty(self):
        for cron in self.crons.search(limit=1000):
            self.crons.delete(cron["cron_id"])
        while threads := self.threads.search(limit=1000, select=["thread_id"]):
            self.threads.prune(list(ids(threads)))
        for assistant in self.assistants.search(limit=1000):
            if assistant["metadata"].get("created_by") != "system":
                self.assistants.delete(assistant["assistant_id"])
        for item in self.store.search_items([], limit=10_000)["items"]:
            self.store.delete_item(item["namespace"], item["key"])
