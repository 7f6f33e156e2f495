"""Every POST route that the sample kernel serves."""

from . import agents, assets, bindings, documents, records, teams, users
from .call import Handler

_IN_V2_AND_V3: dict[str, Handler] = {
    "conversation/add": records.add_messages,
    "conversation/query": records.query_messages,
    "conversation/search": records.search_messages,
    "conversation/delete": records.delete_messages,
    "atomic/query": records.query_facts,
    "atomic/search": records.search_facts,
    "atomic/update": records.update_fact,
    "atomic/delete": records.delete_facts,
    "scenario/ls": documents.list_scenarios,
    "scenario/read": documents.read_scenario,
    "scenario/write": documents.write_scenario,
    "scenario/rm": documents.remove_scenario,
    "core/read": documents.read_persona,
    "core/write": documents.write_persona,
}

MEMORY: dict[str, Handler] = {
    **{f"/v2/{name}": handler for name, handler in _IN_V2_AND_V3.items()},
    **{f"/v3/{name}": handler for name, handler in _IN_V2_AND_V3.items()},
    "/v3/conversation/count": records.count_messages,
    "/v3/atomic/count": records.count_facts,
    "/v3/scenario/count": documents.count_scenarios,
    "/v3/core/count": documents.count_personas,
    "/v3/chat-memory/clear": agents.clear_memories,
}

INTERNAL = "/v3/internal/meta/"

KEYLESS: dict[str, Handler] = {
    "/v3/internal/meta/user/init-admin": users.init_admin,
    "/v3/meta/auth/verify": users.verify_key,
}

METADATA: dict[str, Handler] = {
    **KEYLESS,
    "/v3/meta/user/create": users.create_user,
    "/v3/meta/user/get": users.get_user,
    "/v3/meta/user/list": users.list_users,
    "/v3/meta/user/delete": users.delete_users,
    "/v3/meta/user-key/create": users.create_key,
    "/v3/meta/user-key/list": users.list_keys,
    "/v3/meta/user-key/revoke": users.revoke_key,
    "/v3/meta/team/create": teams.create_team,
    "/v3/meta/team/get": teams.get_team,
    "/v3/meta/team/list": teams.list_teams,
    "/v3/meta/team/update": teams.update_team,
    "/v3/meta/team/delete": teams.delete_teams,
    "/v3/meta/team-member/add": teams.add_member,
    "/v3/meta/team-member/remove": teams.remove_member,
    "/v3/meta/team-member/get": teams.get_member,
    "/v3/meta/team-member/list": teams.list_members,
    "/v3/meta/agent/create": agents.create_agent,
    "/v3/meta/agent/get": agents.get_agent,
    "/v3/meta/agent/list": agents.list_agents,
    "/v3/meta/agent/update": agents.update_agent,
    "/v3/meta/agent/archive": agents.archive_agent,
    "/v3/meta/agent/delete": agents.delete_agents,
    "/v3/meta/asset/create": assets.create_asset,
    "/v3/meta/asset/get": assets.get_asset,
    "/v3/meta/asset/list": assets.list_assets,
    "/v3/meta/asset/update": assets.update_asset,
    "/v3/meta/asset/delete": assets.delete_assets,
    "/v3/meta/agent-fixed-asset/set": bindings.set_bindings,
    "/v3/meta/agent-fixed-asset/list": bindings.list_bindings,
    "/v3/meta/agent-fixed-asset/list-with-detail": bindings.list_bound_assets,
    "/v3/meta/agent-fixed-asset/summary-by-agents": bindings.count_bindings,
}
