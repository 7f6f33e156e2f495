"""The command and its flags."""

import asyncio
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated, Any

import msgspec

from memwarden.audit import Record
from memwarden.cli.audit.log import LogReader
from memwarden.cli.common import DEFAULT_CONFIG, Config, Json, argument, fail, option
from memwarden.cli.common.environment import TOKEN_VARIABLE
from memwarden.cli.common.state import state_to_read
from memwarden.cli.common.terminal import print_json, say
from memwarden.cli.explain.output import json_of, lines_of
from memwarden.cli.explain.request import (
    assume_caller,
    build_request,
    require_an_endpoint,
    tool_call,
)
from memwarden.gateway.deployment import load_deployment
from memwarden.gateway.read_only import Gap
from memwarden.gateway.rehearsal import Rehearsal, Script, Stage
from memwarden.identity.caller import Caller
from memwarden.wire.http import Request

_ADVICE = {
    Gap.SHARED_BEARER: f"{Gap.SHARED_BEARER.value}; give --user, or a person's own token",
    Gap.NEEDS_KEY: f"{Gap.NEEDS_KEY.value}, which is a write; --mint-keys allows it",
}


def explain(
    method: Annotated[
        str, argument("METHOD|REQUEST_ID", "Such as GET; or an id from the audit log.")
    ],
    target: Annotated[str | None, argument("PATH", "With any query, after a method.")] = None,
    user: Annotated[
        str | None, option(f"Who asks. Default: whoever holds {TOKEN_VARIABLE}.")
    ] = None,
    tenant: Annotated[str | None, option("Needed where there are several.")] = None,
    realm: Annotated[str | None, option("The user's, where there are several.")] = None,
    data: Annotated[str, option("The body, or a tool's arguments, as JSON.", "--data", "-d")] = "",
    headers: Annotated[
        list[str] | None, option("NAME: VALUE; may be repeated.", "--header", "-H", metavar="LINE")
    ] = None,
    tool: Annotated[str | None, option("A tool to call at PATH, an MCP endpoint.")] = None,
    logs: Annotated[
        list[Path] | None,
        option("Where to look for REQUEST_ID, or -. Default: audit.path.", "--log", metavar="FILE"),
    ] = None,
    mint_keys: Annotated[
        bool, option("Let it mint and revoke a kernel key, if a fact needs one.", "--mint-keys")
    ] = False,
    config: Config = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Show how a request would be decided, without sending it; or by its id, how one was."""
    if target is None:
        answers = _recorded(method, LogReader(logs or (), config))
    else:
        request = build_request(method, target, headers or [], tenant, has_user=user is not None)
        deployment, body = load_deployment(config), data.encode(errors="surrogateescape")
        if tool is not None:
            require_an_endpoint(deployment, request)
            body = tool_call(tool, body)
        with state_to_read(deployment) as database:
            caller = (
                None if user is None else assume_caller(deployment, database, user, realm, tenant)
            )
            stage = Stage(deployment, database, may_mint_keys=mint_keys)
            answers = [json_of(asyncio.run(_rehearsed(stage, caller, request, body)))]
    for number, shown in enumerate(answers):
        if as_json:
            print_json(shown)
        else:
            say(*[""] * bool(number), *lines_of(shown))


def _recorded(request_id: str, log: LogReader) -> list[dict[str, Any]]:
    """Its record; then its stream's end, and shadow mode's comparison, if it had those."""
    found = [msgspec.to_builtins(each) for each in log if each.request_id == request_id]
    if not found:
        fail("the audit log has no such request id; for a new request, give METHOD and PATH")
    return [{key: value for key, value in each.items() if value} for each in found]


async def _rehearsed(
    stage: Stage, caller: Caller | None, request: Request, body: bytes
) -> Rehearsal:
    rehearsal = Rehearsal(Record(request_id=""))
    async with AsyncExitStack() as stack:
        stack.push_async_callback(stage.close)
        await stage.rehearse(rehearsal, request, body, Script(), caller)
    if rehearsal.gap not in (None, Gap.NO_REPLY):
        fail(_ADVICE.get(rehearsal.gap) or rehearsal.gap.value)
    return rehearsal
