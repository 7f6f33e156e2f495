"""The Panel's HTTP edge."""

import json
from contextlib import asynccontextmanager
from functools import partial
from uuid import uuid4

import httpx
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from tests.support.servers import UNWATCHED

from . import blocks, borrowing, knowledge, layers, overviews, relays
from .visit import Refusal, Visit, check

PAGE = '<!doctype html><title>Panel</title><script src="/assets/app.js"></script>'
SCRIPT = 'document.title = "Panel is ready";'

ROUTES = {
    "chat-memory/layer": layers.read_layer,
    "chat-memory/search": layers.search,
    "chat-memory/layer-update": layers.update_layer,
    "chat-memory/layer-delete": layers.delete_from_layer,
    "chat-memory/clear": layers.clear,
    "chat-memory/import": layers.import_messages,
    "chat-memory/team-assets": blocks.list_shared,
    "chat-memory/mine": blocks.list_mine,
    "chat-memory/my-agents": blocks.list_my_agents,
    "chat-memory/agent-fixed": blocks.list_bound,
    "chat-memory/create": blocks.create,
    "chat-memory/patch-scope": blocks.change_scope,
    "chat-memory/allocate": borrowing.allocate,
    "chat-memory/set-agent-fixed": borrowing.replace_borrowed,
    "chat-memory/unbind": borrowing.unbind,
    "knowledge/agent-fixed": knowledge.list_bound,
    "knowledge/set-visibility": knowledge.set_visibility,
    "task/list-with-agents": overviews.list_tasks,
    "agent-overview/bootstrap": overviews.bootstrap,
    "agent/delete-cascade": overviews.delete_agent,
    "meta/{action:path}": relays.relay_metadata,
    "skill/{action:path}": relays.relay_skill,
}


def create_panel(kernel_url, kernel_key, instances=("default",)):
    """An ASGI app that accepts the service ids in `instances`."""
    credentials = {"authorization": f"Bearer {kernel_key}", UNWATCHED: "1"}
    client = httpx.AsyncClient(base_url=kernel_url, headers=credentials, trust_env=False)

    @asynccontextmanager
    async def lifespan(_app):
        async with client:
            yield

    # Fault: anyone may learn the kernel's address.
    public = [{"instance_id": i, "name": i, "gateway_endpoint": kernel_url} for i in instances]
    accepted = {"code": 0, "message": "ok", "request_id": "", "data": None}
    routes = [
        Route("/health", JSONResponse({"status": "ok"}), methods=["GET"]),
        Route("/api/v1/meta/instances", JSONResponse({"instances": public}), methods=["GET"]),
        # Fault: this one takes no credentials.
        Route("/api/v1/knowledge/status-callback", JSONResponse(accepted), methods=["POST"]),
        *(
            Route(f"/api/v1/{path}", partial(_answer, client, instances, handler), methods=["POST"])
            for path, handler in ROUTES.items()
        ),
        Route("/api/{rest:path}", Response("404 Not Found", 404)),
        Route("/assets/app.js", Response(SCRIPT, media_type="text/javascript"), methods=["GET"]),
        Route("/{page:path}", HTMLResponse(PAGE), methods=["GET"]),
    ]
    return Starlette(routes=routes, lifespan=lifespan)


async def _answer(client, instances, handler, request):
    request_id = request.headers.get("x-request-id") or str(uuid4())
    envelope = {"code": 0, "message": "ok", "request_id": request_id}
    try:
        headers = _kernel_headers(request, instances) | {"x-request-id": request_id}
        visit = Visit(client, headers, await _body(request), request_id)
        envelope["data"] = await handler(visit, **request.path_params)
        envelope["request_id"] = visit.request_id
    except Refusal as refusal:
        envelope |= refusal.envelope
    except httpx.HTTPError:
        envelope |= Refusal(500, "INTERNAL").envelope
    code = envelope["code"]
    status = code if 400 <= code < 600 else 502 if code else 200
    return Response(json.dumps(envelope), status, {"x-request-id": request_id}, "application/json")


def _kernel_headers(request, instances):
    service, key = (request.headers.get(f"x-tdai-{name}") for name in ("service-id", "user-key"))
    check(service, "MISSING_INSTANCE_ID")
    check(service in instances, "INVALID_INSTANCE")
    if request.url.path == "/api/v1/meta/auth/verify":
        return {"x-tdai-service-id": service}
    check(key, "MISSING_USER_KEY")
    return {"x-tdai-service-id": service, "x-tdai-user-key": key}


async def _body(request):
    try:
        body = await request.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
