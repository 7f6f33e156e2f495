"""Calls to Hindsight's REST routes, and a bank with one of everything in it."""

import base64
import secrets
import time
from dataclasses import dataclass
from functools import partialmethod
from urllib.parse import quote

import httpx

from tests.support.servers import eventually

BANKS = "/v1/default/banks"
WEBHOOK_SECRET = "the-webhooks-secret"


def new_name(stem="bank"):
    return f"{stem}-{secrets.token_hex(5)}"


@dataclass
class Caller:
    http: httpx.Client
    url: str
    headers: dict

    def ask(self, method, path, body=None):
        return self.http.request(
            method, self.url + path, json=body, headers=self.headers, timeout=120
        )

    def at(self, method, bank, path="", body=None):
        return self.ask(method, f"{BANKS}/{quote(bank, safe='')}{path}", body)

    def ok(self, method, bank, path="", body=None):
        response = self.at(method, bank, path, body)
        assert response.is_success, response.text
        return response.json()

    get = partialmethod(ok, "GET")
    post = partialmethod(ok, "POST")

    def retain(self, bank, text, document="notes"):
        return self.at(
            "POST", bank, "/memories", {"items": [{"content": text, "document_id": document}]}
        )

    def bank(self, text=None, name=None):
        """The name of a new one."""
        name = name or new_name()
        response = self.retain(name, text) if text else self.at("PUT", name, "", {})
        assert response.is_success, response.text
        return name

    def names(self):
        return {each["bank_id"] for each in self.ask("GET", BANKS).json()["banks"]}

    def settle(self, bank):
        """Waits until the bank has no job left to do, and returns its jobs."""

        def finished():
            jobs = self.get(bank, "/operations?limit=100")["operations"]
            if any(job["status"] in ("pending", "processing") for job in jobs):
                return time.sleep(0.2)
            return [jobs]

        return eventually(finished, timeout=180)[0]

    def export(self, bank, route="/transfer/export"):
        """The path from which it can be downloaded."""
        job = self.post(bank, route)["operation_id"]
        self.settle(bank)
        return self.get(bank, f"/operations/{job}")["result_metadata"]["download_url"]


def furnish(owner, server, bank):
    """The ids of its parts, by the names that routes and tools give them."""
    marker = f"plum{secrets.token_hex(6)}"
    source = {
        "type": "base64",
        "media_type": "text/plain",
        "data": base64.b64encode(marker.encode()).decode(),
    }
    items = [
        {
            "content": f"Ada likes {marker}",
            "document_id": "notes/a b",
            "entities": [{"text": marker}],
            "tags": [marker],
        },
        {
            "content": [{"type": "text", "text": "A file"}, {"type": "file", "source": source}],
            "document_id": "filed",
        },
    ]
    owner.post(bank, "/memories", {"items": items})
    question = {"name": marker, "source_query": "What does Ada like?"}
    model = owner.post(bank, "/mental-models", question)
    folder = owner.post(bank, "/knowledge-base/folders", {"name": marker})
    page = owner.post(bank, "/knowledge-base/pages", question | {"parent_id": folder["id"]})
    directive = owner.post(bank, "/directives", {"name": marker, "content": "Be brief"})
    # The gateway makes none. It is switched off, and names the server itself.
    hook = {"url": f"{server.url}/health", "enabled": False, "secret": WEBHOOK_SECRET}
    webhook = server.post(bank, "/webhooks", hook)
    server.settle(bank)
    memory = server.get(bank, "/memories/list?type=world&document_id=notes/a%20b")["items"][0]
    entities = server.get(bank, "/entities")["items"]
    return {
        "bank": bank,
        "marker": marker,
        "memory_id": memory["id"],
        "chunk_id": memory["chunk_id"],
        "document_id": "notes/a b",
        "attachment_id": server.get(bank, "/documents/filed")["attachments"][0]["id"],
        "entity_id": next(each["id"] for each in entities if each["canonical_name"] == marker),
        "mental_model_id": model["mental_model_id"],
        "operation_id": model["operation_id"],
        "folder_id": folder["id"],
        "page_id": page["page_id"],
        "node_id": page["page_id"],
        "directive_id": directive["id"],
        "webhook_id": webhook["id"],
        "log_id": eventually(lambda: server.get(bank, "/audit-logs")["items"], 60)[0]["id"],
    }


def snapshot(server, bank):
    """All that the bank holds, but for the logs of who asked it what."""
    parts = "config memories/list documents entities mental-models?detail=full directives"
    parts += " knowledge-base/tree operations webhooks aliases"
    return {part: server.get(bank, f"/{part}") for part in parts.split()}
