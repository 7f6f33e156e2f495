"""Knowledge, prompts and generation logs, beyond what was recorded."""

import base64
import json

from tests.sample_kernel.harness import column, say

WIKI = {"type": "wiki", "service_url": "http://wiki.example/", "name": "w"}


def new_prompt(kernel, text):
    return kernel("memory-prompt/create", name="p", layer="l1", prompt=text)["memory_prompt_id"]


def test_knowledge_is_deleted_only_within_a_team_that_is_sent(kernel):
    for team in ("red", "blue"):
        kernel("knowledge/create", knowledge_id=team, team_id=team, **WIKI)
    reply = kernel("knowledge/delete", knowledge_ids=["red", "none", "blue"], team_id="red")
    assert reply["deleted_ids"] == ["red"]
    assert column(reply["failed"], "reason") == ["not_found", "team_mismatch"]
    assert kernel("knowledge/list", team_id="blue")["total"] == 1


def test_a_prompts_author_is_the_header_and_never_the_body(kernel):
    prompt_id = new_prompt(kernel.with_headers({"x-tdai-user-id": "bob"}), "be brief")
    assert kernel("memory-prompt/get", memory_prompt_id=f" {prompt_id}")["created_by"] == "bob"
    assert kernel.refusal("memory-prompt/get", user_id="bob")[0] == 400


def test_the_narrowest_setting_is_in_effect(kernel):
    def in_effect():
        return kernel("memory-prompt/get", layer="l1", team_id="red", agent_id="a")["source"]

    assert in_effect() == "system"
    targets = {"instance": {}, "team": {"team_id": "red"}}
    targets["agent"] = {"team_id": "red", "agent_ids": ["a"]}
    for source, target in targets.items():
        chosen = {"memory_prompt_id": new_prompt(kernel, source)}
        kernel("memory-prompt/set", action="apply", layer="l1", **chosen, **target)
        assert in_effect() == source
    kernel("memory-prompt/set", action="clear", layer="l1", **targets["agent"])
    assert in_effect() == "team"
    assert column(kernel("memory-prompt/log", **chosen)["items"], "action") == ["clear", "apply"]


def test_only_reads_take_get(kernel):
    assert kernel.send("/v3/memory-prompt/get?limit=0&limit=1", None, method="GET")[0] == 200
    assert kernel.send("/v3/memory-prompt/get?limit=many", None, method="GET")[0] == 400
    assert kernel.send("/v3/memory-prompt/create", None, method="GET")[0] == 404


def test_the_cursor_walks_every_users_log_once(kernel):
    for user in ("alice", "dave"):
        say(kernel, "I like plums", user_id=user)
    first = kernel("memory-generation-log/list", limit=4)
    rest = kernel("memory-generation-log/list", cursor=first["next_cursor"])
    last = first["items"][-1]
    cursor = json.loads(base64.urlsafe_b64decode(first["next_cursor"] + "=="))
    assert cursor == {"beforeMs": last["finished_at_ms"], "afterLogId": last["log_id"]}
    assert "next_cursor" not in rest
    ids = column(first["items"] + rest["items"], "log_id")
    logs = [kernel("memory-generation-log/get", log_id=log_id) for log_id in ids]
    assert sorted((log["user_id"], log["layer"]) for log in logs) == [
        (user, layer) for user in ("alice", "dave") for layer in ("l1", "l2", "l3")
    ]
    assert kernel.refusal("memory-generation-log/list", cursor="é")[0] == 400
