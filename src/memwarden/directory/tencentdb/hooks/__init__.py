"""The rules that a profile's tables cannot say. A route names one as its `hook`."""

from memwarden.directory.interface import by_name
from memwarden.directory.tencentdb.hooks import access, guards, layers, logs, panel, skills

HOOKS = by_name(
    access.check_access,
    access.list_accessible,
    access.verify_key,
    guards.register_asset,
    guards.register_knowledge,
    guards.retire_ids,
    guards.keep_readers,
    guards.delete_teams,
    layers.read_layer,
    layers.search_layer,
    logs.list_logs,
    skills.get_skill_by_name,
    skills.render_listing,
    panel.sign_in,
    panel.allocate,
    panel.unbind,
    panel.allocate_knowledge,
    panel.unbind_knowledge,
    panel.set_borrowed,
    panel.count_own_agents,
)
CACHEABLE_HOOKS = by_name(layers.read_layer, layers.search_layer)
