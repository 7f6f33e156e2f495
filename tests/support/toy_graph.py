"""LangGraph's threads and store, in memory. Like the real server, it trusts every caller."""

import uuid

from starlette.requests import Request
from starlette.responses import JSONResponse, Response


class ToyGraph:
    def __init__(self):
        self.threads, self.items = {}, {}
        self.ignores_scope = False  # searches then give everything, as a faulty server's would

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            request = Request(scope, receive)
            fields = await request.json() if await request.body() else dict(request.query_params)
            result = self._answer([request.method, *scope["path"].split("/")[1:]], fields)
            response = result if isinstance(result, Response) else JSONResponse(result)
            await response(scope, receive, send)

    def _answer(self, call, fields):
        match call:
            case ["POST", "threads"]:
                return self._create(fields["thread_id"], fields.get("metadata", {}))
            case ["POST", "threads", "search"]:
                ids = not self.ignores_scope and fields.get("ids")
                return self._page(
                    [each for id, each in self.threads.items() if not ids or id in ids], fields
                )
            case [method, "threads", id, *rest] if id in self.threads:
                return self._on_thread([method, *rest], self.threads[id], fields)
            case [method, "store", "items"]:
                return self._on_item(method, fields)
            case ["POST", "store", "items", "search"]:
                prefix = [] if self.ignores_scope else fields["namespace_prefix"]
                found = [i for i in self.items.values() if i["namespace"][: len(prefix)] == prefix]
                return {"items": self._page(found, fields)}
        return JSONResponse({"detail": "not found"}, 404)

    def _create(self, id, metadata):
        if id in self.threads:
            return JSONResponse({"detail": "it exists"}, 409)
        return self.threads.setdefault(id, {"thread_id": id, "metadata": dict(metadata)})

    def _on_thread(self, call, thread, fields):
        match call:
            case ["PATCH"]:
                thread["metadata"] |= fields["metadata"]
            case ["POST", "copy"]:
                return self._create(str(uuid.uuid4()), thread["metadata"])
            case ["DELETE"]:
                del self.threads[thread["thread_id"]]
                return Response(status_code=204)
        return thread

    def _on_item(self, method, fields):
        if method == "GET":
            return self.items.get((*fields["namespace"].split("."), fields["key"]))
        place = (*fields["namespace"], fields["key"])
        if method == "PUT":
            self.items[place] = fields
        else:
            self.items.pop(place, None)
        return Response(status_code=204)

    def _page(self, rows, fields):
        start = fields.get("offset", 0)
        return rows[start : start + fields.get("limit", 10)]
