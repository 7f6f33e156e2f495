"""What the gateway would do with a request. It asks the same judge, and sends nothing on."""

from contextlib import ExitStack

from msgspec import Struct

from memwarden.audit import Record
from memwarden.config.settings import Settings
from memwarden.gateway.admission import Admission
from memwarden.gateway.authorize import Judge
from memwarden.gateway.courier import Courier
from memwarden.gateway.errand import Errand
from memwarden.gateway.tenants import Face, Tenant
from memwarden.identity.standing import Standing
from memwarden.policy.model import Actor, Relation, Resource
from memwarden.profiles.request import Call, parse_call, to_outbound
from memwarden.profiles.route import Endpoint
from memwarden.profiles.terms import TOOL, Pattern
from memwarden.profiles.tools import cases_at
from memwarden.refusal import Reason, Refusal
from memwarden.wire.fields import is_given
from memwarden.wire.http import Outbound, Request, path_segments


class Fact(Struct):
    resource: Resource
    relations: dict[Relation, bool]  # those that the decision needed


class Rehearsal(Struct):
    """Filled in as far as the request gets."""

    record: Record
    actor: Actor | None = None
    facts: list[Fact] = []
    outbound: Outbound | None = None
    hook: str | None = None


async def rehearse(
    settings: Settings,
    admission: Admission,
    standing: Standing,
    request: Request,
    body: bytes,
    tool: str | None,
    rehearsal: Rehearsal,
) -> None:
    """Raises the refusal that the request would get."""
    record = rehearsal.record
    tenant, actor = await admission.place(standing, request, record, changing=False)
    rehearsal.actor = actor
    _, door, _ = tenant.match(request.method, path_segments(request.raw_path))
    if door.public:
        record.route, record.decision, record.reason = door.pattern.text, "allow", "PUBLIC"
        return
    face, call, via = _read(tenant, request, body, tool, settings, record)
    face = tenant.face_for(standing.identity, face)
    judge = Judge(settings.policy, tenant, face, actor, call, record)
    try:
        await judge.enter_channel_of(call)
        await admission.hold_to_channel(standing, judge.actor, request, changing=False)
        resources = await judge.authorize(call)
    finally:
        rehearsal.facts = [Fact(*each) for each in judge.consulted.items()]
    with ExitStack() as exits:
        errand = Errand(judge, face, call, resources, Courier(settings, exits))
    removal = await tenant.scrubber.request(call, errand.actor, record)
    for field in filter(None, (call.route.rule.sign_in, call.route.rule.own_key)):
        if is_given(field.get(call.message)):
            field.set(call.message, "***")
    rehearsal.outbound = (
        None if removal.leaves_nothing else to_outbound(call.route, call.message, via)
    )
    rehearsal.hook = call.route.rule.hook


def _read(
    tenant: Tenant,
    request: Request,
    body: bytes,
    tool: str | None,
    settings: Settings,
    record: Record,
) -> tuple[Face, Call, Pattern]:
    face, door, variables = tenant.match(request.method, path_segments(request.raw_path))
    record.route = door.pattern.text
    door.require_open()
    endpoint = door
    if tool is not None:
        named = face.profile.table.named(TOOL, tool) if door.is_mcp else None
        if named is None or not (cases := cases_at(named, variables)):
            raise Refusal(Reason.TOOL_CLOSED, named.closed.reason if named and named.closed else "")
        endpoint, record.route = Endpoint(named.pattern, tuple(cases)), named.pattern.text
    elif door.is_mcp and body:
        raise Refusal(Reason.BAD_RPC, "at an MCP endpoint, name a tool and give its arguments")
    face.body_limit.enforce(len(body))
    call = parse_call(endpoint, variables, request, body, settings.limits.json_depth)
    record.action, record.thread = call.route.action, call.thread
    return face, call, door.pattern
