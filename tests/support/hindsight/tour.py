"""One call of each route and tool that acts on a bank, in an order in which all of them work."""
# ruff: noqa: E501

import json
from string import Template
from typing import NamedTuple
from urllib.parse import quote

# What a call needs, as these tests expect it. The profile is not asked.
SHARED, OWNED, MAKES = "a share", "ownership", "ownership, or a free name"

QUESTION = {"name": "food", "source_query": "What does Ada like?"}


class Step(NamedTuple):
    needs: str
    route: str
    body: dict | None = None
    tool: str | None = None
    arguments: dict | None = None  # by default the body, with the ids in the route's path
    status: int | None = None  # the server's, if it is bound to refuse its owner too

    def request(self, ids):
        method, _, path = self.route.partition(" ")
        path = Template(path).substitute({key: quote(value, safe="") for key, value in ids.items()})
        return method, ids["bank"], path, _filled(self.body, ids)

    def tool_arguments(self, ids):
        in_path = {name: ids[name] for name in Template(self.route).get_identifiers()}
        given = self.body if self.arguments is None else self.arguments
        return in_path | _filled(given or {}, ids)


def _filled(body, ids):
    return json.loads(Template(json.dumps(body)).substitute(ids))


# fmt: off
TOUR = [
    Step(MAKES, "PUT", {"name": "Ada's"}, "create_bank"),
    Step(MAKES, "PATCH", {"name": "Ada's own"}, "update_bank"),
    Step(SHARED, "GET /config", None, "get_bank"),
    Step(MAKES, "PATCH /config", {"updates": {"recall_max_tokens": 999}}, "update_bank", {"config_updates": {"recall_max_tokens": 999}}),
    Step(OWNED, "DELETE /config"),
    Step(SHARED, "GET /aliases"),
    Step(SHARED, "GET /export"),
    Step(MAKES, "POST /import", {"version": "1", "bank": {"reflect_mission": "Help"}}),
    Step(SHARED, "GET /stats?refresh=true", None, "get_bank_stats"),
    Step(SHARED, "GET /stats/memories-timeseries"),
    Step(SHARED, "POST /memories/recall", {"query": "Ada likes"}, "recall"),
    Step(SHARED, "POST /reflect", {"query": "What does Ada like?"}, "reflect"),
    Step(SHARED, "GET /memories/list", None, "list_memories"),
    Step(SHARED, "GET /memories/$memory_id", None, "get_memory"),
    Step(SHARED, "GET /memories/$memory_id/history"),
    Step(OWNED, "POST /memories/dry-run-extract", {"content": "Ada bakes"}),
    Step(OWNED, "POST /prompts/preview", {}),
    Step(SHARED, "GET /documents", None, "list_documents"),
    Step(SHARED, "GET /documents/$document_id", None, "get_document"),
    Step(SHARED, "GET /documents/$document_id/chunks"),
    Step(SHARED, "GET /documents/$document_id/history"),
    Step(SHARED, "GET /attachments/$attachment_id"),
    Step(SHARED, "GET /graph"),
    Step(SHARED, "GET /tags", None, "list_tags"),
    Step(SHARED, "GET /entities"),
    Step(SHARED, "GET /entities/graph"),
    Step(SHARED, "GET /entities/$entity_id"),
    Step(SHARED, "GET /observations/scopes"),
    Step(OWNED, "POST /consolidation-strategies/preview", {"strategies": []}),
    Step(SHARED, "GET /mental-models", None, "list_mental_models"),
    Step(SHARED, "GET /mental-models/$mental_model_id", None, "get_mental_model"),
    Step(SHARED, "GET /mental-models/$mental_model_id/history"),
    Step(OWNED, "POST /mental-models/$mental_model_id/dry-run-refresh"),
    Step(SHARED, "GET /knowledge-base/tree", None, "get_knowledge_base_tree"),
    Step(SHARED, "GET /knowledge-base/search?q=Ada", None, "search_knowledge_base", {"query": "Ada"}),
    Step(SHARED, "GET /knowledge-base/export"),
    Step(SHARED, "GET /knowledge-base/pages/$page_id", None, "get_knowledge_page"),
    Step(SHARED, "GET /directives", None, "list_directives"),
    Step(SHARED, "GET /directives/$directive_id"),
    Step(OWNED, "GET /operations", None, "list_operations"),
    Step(OWNED, "GET /operations/$operation_id?include_payload=true", None, "get_operation"),
    Step(OWNED, "GET /audit-logs"),
    Step(OWNED, "GET /audit-logs/stats"),
    Step(OWNED, "GET /audit-logs/$log_id"),
    Step(OWNED, "GET /llm-requests"),
    Step(OWNED, "GET /llm-requests/stats"),
    Step(OWNED, "GET /webhooks"),
    Step(OWNED, "GET /webhooks/$webhook_id/deliveries"),
    Step(OWNED, "POST /transfer/export"),
    Step(OWNED, "POST /document-transfer/export"),
    Step(OWNED, "POST /clone?target_bank_id=$bank-copy"),

    Step(MAKES, "POST /memories", {"items": [{"content": "Ada bakes"}]}, "sync_retain", {"content": "Ada bakes"}),
    Step(MAKES, "POST /memories", {"items": [{"content": "Ada rows"}], "async": True}, "retain", {"content": "Ada rows"}),
    Step(OWNED, "PATCH /memories/$memory_id", {"context": "breakfast"}, "update_memory"),
    Step(OWNED, "DELETE /memories/$memory_id/observations"),
    Step(OWNED, "PATCH /memories/$memory_id", {"state": "invalidated"}, "invalidate_memory", {}),
    Step(OWNED, "PATCH /documents/$document_id", {"tags": ["food"]}),
    Step(OWNED, "POST /consolidate"),
    Step(OWNED, "POST /consolidation/recover"),
    Step(MAKES, "POST /mental-models", QUESTION, "create_mental_model"),
    Step(OWNED, "PATCH /mental-models/$mental_model_id", {"name": "tastes"}, "update_mental_model"),
    Step(OWNED, "POST /mental-models/$mental_model_id/refresh", None, "refresh_mental_model"),
    Step(OWNED, "POST /mental-models/$mental_model_id/clear", None, "clear_mental_model"),
    Step(MAKES, "POST /knowledge-base/folders", {"name": "more", "parent_id": "$folder_id"}, "create_knowledge_folder"),
    Step(MAKES, "POST /knowledge-base/pages", QUESTION | {"parent_id": "$folder_id"}, "create_knowledge_page"),
    Step(OWNED, "PATCH /knowledge-base/nodes/$node_id", {"name": "tastes"}, "update_knowledge_node"),
    Step(MAKES, "POST /directives", {"name": "tone", "content": "Be dry"}, "create_directive"),
    Step(OWNED, "PATCH /directives/$directive_id", {"priority": 2}),
    Step(OWNED, "POST /operations/$operation_id/retry", status=409),  # the job is done
    Step(OWNED, "DELETE /operations/$operation_id", None, "cancel_operation", status=409),

    Step(OWNED, "DELETE /operations/$operation_id/delete"),
    Step(OWNED, "DELETE /webhooks/$webhook_id"),
    Step(OWNED, "DELETE /directives/$directive_id", None, "delete_directive"),
    Step(OWNED, "DELETE /knowledge-base/nodes/$node_id", None, "delete_knowledge_node"),
    Step(OWNED, "DELETE /mental-models/$mental_model_id", None, "delete_mental_model"),
    Step(OWNED, "POST /documents/$document_id/reprocess"),
    Step(OWNED, "DELETE /documents/$document_id", None, "delete_document"),
    Step(OWNED, "DELETE /observations"),
    Step(OWNED, "DELETE /memories", None, "clear_memories"),
    Step(OWNED, "DELETE", None, "delete_bank"),
]
# fmt: on


def refusal_for(step, *, is_grantee):
    """The reason that anyone but the owner is given, or None."""
    if is_grantee:
        return None if step.needs == SHARED else "NOT_OWNER"
    return "ID_RESERVED" if step.needs == MAKES else "NOT_FOUND"
