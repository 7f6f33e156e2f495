"""The same job for a read and a write, as a team would usually write it with FastAPI and httpx.

The pool keeps its defaults, and the worst slips are avoided: no client for each request, no
dependency in a thread, no middleware. A route returns a dictionary, as FastAPI's tutorial does.
With TUNED set it returns a response instead, which spares it `jsonable_encoder`. It does not look
for secrets in a write.
"""

import asyncio
import json
import logging
import os
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Annotated
from uuid import uuid4

import httpx
import jwt
from cachetools import TTLCache
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from bench.workload import ADD_PATH, AUDIENCE, ISSUER, LOOKUP_KEY, QUERY_PATH, TENANT

AUDITED_ITEMS = 100
TUNED = bool(os.environ["TUNED"])
if TUNED:
    import sniffio  # noqa: F401  (httpx would do without it, at the price of a failed import a call)

kernel = httpx.AsyncClient(base_url=os.environ["KERNEL_URL"], headers={"x-tdai-service-id": TENANT})
signing_keys: dict[str, jwt.PyJWK] = {}
# Holding the task, not its result, lets concurrent misses share one look-up.
facts: TTLCache[tuple[str, str], asyncio.Task[dict | None]] = TTLCache(maxsize=100_000, ttl=5)

audit = logging.getLogger("audit")
audit.setLevel(logging.INFO)
audit.addHandler(logging.FileHandler(os.environ["AUDIT_PATH"]))


@asynccontextmanager
async def lifespan(_: FastAPI):
    async with kernel:
        jwks = jwt.PyJWKSet.from_dict((await kernel.get(os.environ["JWKS_URL"])).json())
        signing_keys.update({key.key_id: key for key in jwks.keys})
        yield


app = FastAPI(lifespan=lifespan)


class Memory(BaseModel):
    team_id: str
    agent_id: str
    session_id: str | None = None
    task_id: str | None = None


class Turn(BaseModel):
    role: str
    content: str


class Addition(Memory):
    messages: list[Turn]


class Query(Memory):
    time_start: str | None = None
    time_end: str | None = None
    limit: int | None = None
    offset: int | None = None


async def current_user(
    bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
) -> str:
    try:
        claims = jwt.decode(
            bearer.credentials,
            signing_keys[jwt.get_unverified_header(bearer.credentials)["kid"]],
            algorithms=["RS256"],
            issuer=ISSUER,
            audience=AUDIENCE,
            options={"require": ["exp", "sub"]},
        )
    except (jwt.PyJWTError, KeyError):
        raise HTTPException(401, "the token is not valid") from None
    return claims["sub"]


async def look_up(entity: str, entity_id: str) -> dict | None:
    response = await kernel.post(
        f"/v3/meta/{entity}/get",
        json={f"{entity}_id": entity_id},
        headers={"x-tdai-user-key": LOOKUP_KEY},
    )
    return response.json().get("data")


async def fact(entity: str, entity_id: str) -> dict | None:
    task = facts.get((entity, entity_id))
    if task is None:
        task = facts[entity, entity_id] = asyncio.create_task(look_up(entity, entity_id))
    return await task


def record(user: str, route: str, decision: str, **details: object) -> None:
    line = {"time": datetime.now(UTC).isoformat(), "request_id": uuid4().hex, "tenant": TENANT}
    line |= {"user": user, "route": route, "decision": decision, **details}
    audit.info(json.dumps(line))


async def forward(route: str, body: Memory, user: str) -> tuple[dict, dict]:
    """The kernel's reply, and what the audit log says of the memory."""
    memory_id = f"chat_memory-{body.team_id}-{body.agent_id}"
    agent, asset = await fact("agent", body.agent_id), await fact("asset", memory_id)
    if not agent or agent["team_id"] != body.team_id or agent["owner_user_id"] != user:
        record(user, route, "deny", resource=memory_id)
        raise HTTPException(403, "this memory is not yours")

    response = await kernel.post(route, json=body.model_dump(exclude_none=True) | {"user_id": user})
    if response.is_error:
        raise HTTPException(502, "the kernel failed")
    return response.json(), {"resource": memory_id, "visibility": asset and asset["visibility"]}


@app.post(QUERY_PATH)
async def query_messages(query: Query, user: Annotated[str, Depends(current_user)]):
    reply, memory = await forward(QUERY_PATH, query, user)
    scope = {"team_id": query.team_id, "agent_id": query.agent_id, "user_id": user}
    kept, stripped = [], []
    for message in reply["data"]["messages"]:
        in_scope = all(message.get(key) == value for key, value in scope.items())
        (kept if in_scope else stripped).append(message)
    if stripped:
        reply["data"] = {"messages": kept, "total": len(kept)}

    record(
        user,
        QUERY_PATH,
        "allow",
        **memory,
        returned=[message["id"] for message in kept[:AUDITED_ITEMS]],
        stripped=[message["id"] for message in stripped[:AUDITED_ITEMS]],
    )
    return JSONResponse(reply) if TUNED else reply


@app.post(ADD_PATH)
async def add_messages(addition: Addition, user: Annotated[str, Depends(current_user)]):
    reply, memory = await forward(ADD_PATH, addition, user)
    record(user, ADD_PATH, "allow", **memory)
    return JSONResponse(reply) if TUNED else reply
