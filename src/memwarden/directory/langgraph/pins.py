"""Who a graph is told that it works for. It reads its store by that, out of the gateway's sight."""

from memwarden.identity.kernel_ids import of_group
from memwarden.policy.model import Actor
from memwarden.refusal import Reason, Refusal
from memwarden.wire.jsonrpc import Json

AUTHOR = "memwarden_author"
MADE_FOR = "memwarden_made_for"  # on a run, which passes it on to the thread that is made for it

_NOT_THE_CLIENTS = ("langgraph_auth", "__")

# The graph moves any other key of `config` into `configurable`, over all that the server has set.
_OF_CONFIG = {
    "configurable", "tags", "metadata", "callbacks", "run_name", "run_id", "max_concurrency",
    "recursion_limit",
}  # fmt: skip
# It skips nulls. These hide such keys of an assistant that did not come through the gateway.
NULLED_KEYS = dict.fromkeys(("thread_id", "user_id", "tenant_id"))


def identity(tenant: str, user: str, channel: str | None) -> dict[str, str]:
    return {
        "user_id": of_group(tenant, channel) if channel else user,
        "tenant_id": of_group(tenant),
    }


def identity_of(actor: Actor) -> dict[str, str]:
    return identity(actor.tenant, actor.user, actor.channel)


def pin_run(run: Json, actor: Actor) -> None:
    """The server refuses a run with both `context` and `configurable`, so the pin goes in one."""
    context, configurable = settings_of(run)
    if configurable:
        run["config"]["configurable"] = configurable | identity_of(actor)
    if context or not configurable:
        run["context"] = context | identity_of(actor)
    run["config"] = object_at(run, "config") | NULLED_KEYS
    set_author(run, actor)


def settings_of(request: Json) -> tuple[Json, Json]:
    """Its `context` and its `configurable`, from which all that names a user is removed."""
    config = object_at(request, "config")
    _move_unknown_keys(request, config)
    found = object_at(request, "context"), object_at(config, "configurable")
    for settings in found:
        for key in list(settings):
            if key in ("user_id", "tenant_id") or key.startswith(_NOT_THE_CLIENTS):
                del settings[key]
    _drop_our_keys(object_at(config, "metadata"))
    return found


def set_author(request: Json, actor: Actor) -> None:
    """In a channel the graph sees the group, so the metadata says which of them wrote."""
    metadata = object_at(request, "metadata")
    _drop_our_keys(metadata)
    if actor.channel:
        request["metadata"] = metadata | {AUTHOR: actor.user}


def object_at(holder: Json, key: str) -> Json:
    value = holder.get(key)
    if value is not None and type(value) is not dict:
        raise Refusal(Reason.BAD_FIELD, f"{key} must be an object")
    return {} if value is None else value


def _move_unknown_keys(request: Json, config: Json) -> None:
    """Among the settings they still reach the graph, but the pins and the server outrank them."""
    unknown = {key: config.pop(key) for key in list(config) if key not in _OF_CONFIG}
    if unknown := {key: value for key, value in unknown.items() if value is not None}:
        holder, key = (request, "context") if request.get("context") else (config, "configurable")
        holder[key] = object_at(holder, key) | unknown


def _drop_our_keys(metadata: Json) -> None:
    for key in (AUTHOR, MADE_FOR):
        metadata.pop(key, None)
