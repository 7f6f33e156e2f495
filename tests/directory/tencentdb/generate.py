"""Builds a request for any route of a profile, from the fields that the route itself names."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta
from fnmatch import fnmatch

from memwarden.profiles.route import accepted, selectors
from memwarden.wire.fields import EACH, is_given
from tests.directory.tencentdb.support import CORE, PANEL, recipe

ROUTES = [*CORE.table.routes, *PANEL.table.routes]
OMIT = object()
FREE_TEXT = (
    "background branch content content_ref description name new_string prompt reason repo_url "
    "risk_level role_in_task source source_ref source_url summary title"
)
FILE = {"path": "new.md", "content": "text", "encoding": "utf-8"}


def usual_values(estate, user, home):
    """By a field's name. `home` gives the team and the agent; all other ids are Alice's."""
    diary, now = estate.diary, datetime.now(UTC)
    early, late = (f"{now + timedelta(days):%Y-%m-%dT%H:%M:%SZ}" for days in (-1, 1))
    return {
        **dict.fromkeys(FREE_TEXT.split(), "text"),
        **dict.fromkeys(("user_id", "owner_user_id", "creator_user_id", "granted_by"), user),
        **dict.fromkeys(("user_key", "owner_user_key", "creator_user_key"), estate.key),
        **dict.fromkeys(("time_start", "start_time", "created_after", "created_at"), early),
        **dict.fromkeys(("time_end", "end_time", "created_before", "before_ts"), late),
        **dict.fromkeys(("include_content", "include_manifest", "replace_all", "dedupe"), True),
        **dict.fromkeys(("apply_visibility_filter", "touch_usage"), True),
        **dict.fromkeys(("version", "expected_version", "confidence", "priority"), 1),
        **dict.fromkeys(("asset_id", "block_id", "memory_ids", "asset_ids"), diary.id),
        **dict.fromkeys(("memory_prompt_id", "memory_prompt_ids"), estate.prompt),
        **dict.fromkeys(("session_id", "session_ids"), "monday"),
        **dict.fromkeys(("path", "paths"), "notes.md"),
        **dict.fromkeys(("metadata", "options", "filters", "pagination"), {}),  # noqa: RUF024
        "team_id": home.team,
        "team_ids": estate.lone_team,
        "agent_id": home.agent,
        "agent_ids": home.agent,
        "block_ids": estate.spare.id,
        "task_id": estate.task,
        "task_ids": estate.task,
        "x-tdai-task-id": "chore",
        "skill_id": estate.skill.id,
        "skill_name": "jam",
        "knowledge_id": estate.wiki.id,
        "knowledge_ids": estate.wiki.id,
        "log_id": estate.log["log_id"],
        "memory_id": estate.fact,
        "id": estate.fact,
        "ids": estate.fact,
        "message_ids": estate.message,
        "user_ids": "alice",
        "username": "someone",
        "action": "read",
        "asset_type": "chat_memory",
        "auto_assign_floating_assets": False,
        "char_budget": 8000,
        "cursor": OMIT,
        "effect": "allow",
        "encoding": "utf-8",
        "expires_at": late,
        "files": [FILE],
        "format": "zip",
        "injection_mode": "summary",
        "layer": "l1",
        "limit": 100,
        "messages": [{"role": "user", "content": "text"}],
        "metadata_json": "{}",
        "mode": "bm25",
        "module": "asset_type",
        "offset": 0,
        "old_string": "Stir",
        "param_name": "skill.enabled",
        "params": {"skill.enabled": "0"},
        "path_prefix": "notes",
        "permission": "read",
        "query": "about",
        "resources": [FILE],
        "role": "reviewer",
        "scope": "team",
        "service_url": "https://wiki.invalid",
        "source_type": "manual",
        "status": "active",
        "subject_id": "bob",
        "subject_type": "user",
        "target_type": "agent",
        "time_order": "desc",
        "top_k": 10,
        "type": "episodic",
        "visibility": "team",
    }


def exceptions(estate, route):
    """Where a name means something else, or where its usual value would find nothing."""
    prompts = "memory_prompt_id" in route.condition
    return {
        "/v?/conversation/*": {"task_id": "chore"},
        "/v?/atomic/*": {"task_id": "chore"},
        "*/meta/*/list": {"name": OMIT, "title": OMIT},
        "*/meta/asset/*": {"status": "approved"},
        "*/meta/asset/list*": {"status": OMIT, "visibility": "private"},
        "*/meta/asset/create": {"asset_id": estate.loose_wiki.id, "asset_type": "llm_wiki"},
        "*/meta/acl/*": {"asset_id": estate.wiki.id, "id": estate.grant},
        "*/meta/team-member/*": {"user_id": "erin"},
        "*/task/*": {"status": "running"},
        "*/task/list-with-agents": {"title": OMIT},
        "*/skill/create": {"content": recipe("text")},
        "*/skill/update": {"content": recipe("jam")},
        "*/knowledge/*": {"type": "wiki"},
        "*/knowledge/allocate": {"knowledge_id": estate.spare_wiki.id},
        "*/memory-prompt/set": {"action": "apply" if prompts else "clear"},
        "*/memory-prompt/log": {"action": "apply"},
        "*/memory-generation-log/list": {"status": "succeeded"},
        "*/memory-generation-log/get": {"log_id": OMIT},
        "*/chat-memory/layer-update": {
            "id": estate.fact if "L1" in route.condition else "notes.md"
        },
        "*/chat-memory/allocate": {"block_id": estate.spare.id},
        "*/chat-memory/unbind": {"block_id": estate.lent.id},
    }


def build(route, estate, user="alice", home=None):
    """Method, path, headers and body. Fails for a field that has no value here."""
    rule, path = route.rule, route.pattern.target({})
    values = usual_values(estate, user, home or estate.diary)
    for pattern, changes in exceptions(estate, route).items():
        values |= changes if fnmatch(path, pattern) else {}
    values |= {field.steps[-1]: allowed[0] for field, allowed in rule.when.items()}

    message = {"header": {}, "body": {}}
    ids = [places.first for selector in selectors(rule) for places in selector.places]
    for field in (*ids, *rule.has, *accepted(rule)):
        steps = field.steps[:-1] if field.steps[-1] == EACH else field.steps
        name = steps[-1]
        assert name in values, f"{route.name}: give {field} a value in usual_values"
        if (value := deepcopy(values[name]) if values[name] is not OMIT else None) is not None:
            _put(message, steps, [value] if name.endswith(("ids", "paths")) else value)
    assert _first_case_for(route, message).name == route.name
    return route.pattern.method, path, message["header"], message["body"]


def _put(tree, steps, value):
    step, *rest = steps
    if not rest:
        tree.setdefault(step, value)
    elif rest[0] == EACH:
        _put(tree.setdefault(step, [{}])[0], rest[1:], value)
    else:
        _put(tree.setdefault(step, {}), rest, value)


def _first_case_for(route, message):
    return next(
        case
        for case in ROUTES
        if case.pattern == route.pattern
        and all(is_given(field.get(message)) for field in case.rule.has)
        and all(field.get(message) in allowed for field, allowed in case.rule.when.items())
    )
