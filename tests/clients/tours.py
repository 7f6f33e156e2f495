"""Every method of each TypeScript client, in an order that Alice might call them in.

`visit.alice` is her client, and `visit.bob` a teammate's. A call on `visit.guarded` is made by Bob,
who must be refused, and then by her.
"""

import pytest

from tests.clients.typescript import TDAMError

SKILL = "---\nname: brew\ndescription: Makes tea\n---\nBoil water."
MESSAGES = [{"role": "user", "content": "I like plums"}]


def column(page, key):
    return [item[key] for item in page["items"]]


def memory(visit, office):
    diary, guarded = office.diary, visit.guarded
    # First, since the kernel lets only the owner of its stalest fact update any.
    (fact,) = column(guarded.queryAtomic(limit=5), "id")
    assert guarded.updateAtomic(id=fact, content="likes figs")["id"] == fact
    assert column(guarded.searchAtomic(query="figs"), "content") == ["likes figs"]
    assert guarded.deleteAtomic(ids=[fact])["deleted_count"] == 1
    assert guarded.countAtomic()["total"] == 0

    (said,) = guarded.addConversation(session_id="s", messages=MESSAGES)["accepted_ids"]
    (message,) = guarded.queryConversation(session_id="s")["messages"]
    assert message.items() >= (diary.ids | {"id": said, "session_id": "s"}).items()
    assert [hit["id"] for hit in guarded.searchConversation(query="plums")["messages"]] == [said]
    assert guarded.countConversation()["total"] == 2
    assert visit.alice.withIsolation(sessionId="s").countConversation()["total"] == 1
    assert guarded.deleteConversation(session_ids=["s"])["deleted_count"] == 1

    assert [entry["path"] for entry in guarded.listScenarios()["entries"]] == ["notes.md"]
    guarded.writeScenario(path="notes.md", content="茶", summary="tea")
    assert guarded.readScenario(path="notes.md")["content"] == "茶"
    guarded.rmScenario(path="notes.md")
    assert guarded.countScenario()["total"] == 0

    guarded.writeCore(content="a gardener")
    assert guarded.readCore()["content"] == "a gardener"
    assert guarded.countCore()["total"] == 1

    assert guarded.clearChatMemory(memory_ids=[diary.id])["all_cleared"]
    assert guarded.readCore()["content"] is None
    assert guarded.countConversation()["total"] == 0


def skills(visit, office):
    alice, guarded = visit.alice, visit.guarded
    id = guarded.create(name="brew", content=SKILL)["skill_id"]
    file = {"path": "steps/one.txt", "content": "Warm the pot.", "encoding": "utf-8"}
    guarded.update(skill_id=id, expected_version=1, content=f"{SKILL} Wait.")
    guarded.patch(skill_id=id, expected_version=2, old_string="Wait", new_string="Pour")
    guarded.writeFiles(skill_id=id, expected_version=3, files=[file])
    assert guarded.readFile(skill_id=id, path=file["path"])["content"] == file["content"]
    guarded.removeFiles(skill_id=id, expected_version=4, paths=[file["path"]])
    assert guarded.get(skill_id=id)["content"] == f"{SKILL} Pour."
    assert sorted(column(guarded.versions(skill_id=id), "version")) == [1, 2, 3, 4, 5]
    with pytest.raises(TDAMError) as stale:
        alice.update(skill_id=id, expected_version=1, content=SKILL)
    assert (stale.value.code, stale.value.details) == (40901, {"current_version": 5})

    for client, found in ((alice, [id]), (visit.bob, [])):
        client = client.withDefaults(userId="alice")
        assert column(client.list(), "skill_id") == found
        assert column(client.search(query="tea"), "skill_id") == found
        assert ("brew" in client.listing(query="tea")["listing"]) == bool(found)

    session = office.diary.ids | {"session_id": "s"}
    assert guarded.extract(messages=MESSAGES)["ok"]
    assert guarded.conversationAdd(**session, messages=MESSAGES)["status"] == "ok"
    archived = guarded.conversationForceArchive(**session, space_id=office.service)
    assert archived["status"] == "archived"
    assert guarded.delete(skill_id=id, expected_version=5)["archived"]
    assert alice.list()["total"] == 0


def prompts(visit, office):
    alice, guarded = visit.alice, visit.guarded
    id = alice.create(name="terse", layer="l1", prompt="Be brief.")["memory_prompt_id"]
    assert guarded.update(memory_prompt_id=id, prompt="Be short.")["version"] == 2
    assert guarded.get(id)["prompt"] == "Be short."
    target = {"agent_ids": [office.diary.agent], "layer": "l1"}
    assert guarded.apply(memory_prompt_id=id, **target)["affected"] == 1
    assert guarded.getEffective(layer="l1")["prompt"] == "Be short."
    for client, found in ((alice, [id]), (visit.bob, [])):
        assert column(client.list(layer="l1", limit=5), "memory_prompt_id") == found
        assert column(client.listSettings(), "memory_prompt_id") == found
        assert column(client.listSettingLogs(limit=5), "after_memory_prompt_id") == found
    assert guarded.clear(**target)["affected"] == 1
    assert guarded.delete(memory_prompt_ids=[id])["deleted_prompt_ids"] == [id]


def generation_logs(visit, office):
    alice, bob = visit.alice, visit.bob
    first = alice.list(limit=2)
    logs = column(first, "log_id") + column(alice.list(cursor=first["next_cursor"]), "log_id")
    assert len(set(logs)) == 3
    (fact,) = column(office.call("atomic/query", **office.diary.ids), "id")
    log = alice.getByMemoryId(fact, "l1")
    assert log.items() >= office.diary.ids.items()
    assert alice.get(log_id=log["log_id"]) == log
    # Only a log says whose it is, so here the kernel is asked, and its answer withheld.
    assert bob.list() == {"items": []}
    for read in (lambda: bob.get(log_id=log["log_id"]), lambda: bob.getByMemoryId(fact, "l1")):
        with pytest.raises(TDAMError, match="MEMORY_GENERATION_LOG_NOT_FOUND"):
            read()


def metadata(visit, office):
    for part in (_users, _teams, _agents, _tasks, _assets, _knowledge, _closed):
        part(visit, office)


def _users(visit, office):
    alice, guarded, key = visit.alice, visit.guarded, office.keys["alice"]
    assert guarded.getUser("alice")["user_id"] == "alice"
    assert alice.getUser(user_key=key)["user_id"] == "alice"
    assert column(alice.listUsers(office.team), "user_id") == ["alice"]
    assert alice.verifyAuth(key)["user"]["user_id"] == "alice"
    assert visit.bob.verifyAuth(key) == {"valid": False, "user": None}
    assert alice.getInstanceQuota() == office.call("meta/instance-quota/get", "alice")
    module = {"user_id": "alice", "module": "asset_type"}
    guarded.setUserConfig(**module, params={"skill.enabled": "0"})
    config = guarded.getUserConfig(**module, param_name="skill.enabled")
    assert column(config, "effective_value") == ["0"]


def _teams(visit, office):
    alice, guarded = visit.alice, visit.guarded
    team = guarded.createTeam(name="garden", owner_user_id="alice")["team_id"]
    assert guarded.getTeam(team)["name"] == "garden"
    assert set(column(guarded.listTeams("alice"), "team_id")) == {team, office.team}
    assert alice.listTeams(user_key=office.keys["alice"])["total"] == 2
    assert column(guarded.listTeamMembers(team, limit=5), "user_id") == ["alice"]
    assert guarded.getTeamMember(team, "alice")["role"] == "admin"
    assert guarded.deleteTeams([team])["deleted_ids"] == [team]

    team = alice.createTeam(name="orchard", owner_user_id="alice")["team_id"]
    assert guarded.addTeamMember(team_id=team, user_id="bob")["role"] == "member"
    assert guarded.updateTeam(team_id=team, name="grove")["name"] == "grove"
    assert guarded.removeTeamMember(team, "bob")["ok"]


def _agents(visit, office):
    alice, guarded, team = visit.alice, visit.guarded, office.team
    agent = guarded.createAgent(team_id=team, owner_user_id="alice", name="scribe")["agent_id"]
    assert guarded.updateAgent(agent_id=agent, prompt="Rhyme.")["prompt"] == "Rhyme."
    for client, prompt in ((alice, "Rhyme."), (visit.bob, "")):
        assert client.getAgent(agent)["prompt"] == prompt
        assert column(client.listAgents(team_id=team, name="scribe"), "prompt") == [prompt]

    assert guarded.setAgentFixedAssets(agent, [office.diary.binding])["ok"]
    assert column(guarded.listAgentFixedAssets(agent), "asset_id") == [office.diary.id]
    detailed = guarded.listAgentFixedAssetsWithDetail(agent_id=agent)
    assert column(detailed, "asset_id") == [office.diary.id]
    assert column(guarded.summarizeAgentFixedAssetsByAgents(agent_ids=[agent]), "total") == [1]
    assert guarded.archiveAgent(agent)["status"] == "inactive"
    assert guarded.deleteAgents([agent])["deleted_ids"] == [agent]


def _tasks(visit, office):
    alice, guarded, team, agent = visit.alice, visit.guarded, office.team, office.diary.agent
    task = guarded.createTask(team_id=team, creator_user_id="alice", title="prune")["task_id"]
    guarded.updateTask(task_id=task, title="graft")
    assert alice.getTask(task)["title"] == "graft"
    assert column(alice.listTasks(team), "task_id") == [task]
    assert column(alice.listTasks(creator_user_key=office.keys["alice"]), "task_id") == [task]
    assert guarded.linkTaskAgent(task, agent, "lead")["role_in_task"] == "lead"
    assert column(alice.listTaskAgents(task), "agent_id") == [agent]
    entry = alice.appendParticipationLog(**office.diary.ids, task_id=task)
    assert column(alice.listParticipationLogs(team_id=team), "id") == [entry["id"]]
    assert guarded.unlinkTaskAgent(task, agent)["ok"]
    assert guarded.archiveTask(task)["status"] == "completed"
    assert guarded.deleteTasks([task])["deleted_ids"] == [task]


def _assets(visit, office):
    alice, bob, guarded = visit.alice, visit.bob, visit.guarded
    wikis = {"team_id": office.team, "asset_type": "llm_wiki"}
    fields = {"name": "n", "owner_user_id": "alice", "source_type": "manual"}
    assert guarded.createAsset(asset_id="wiki", **wikis, **fields)["visibility"] == "private"
    assert guarded.touchAssetUsage("wiki")["ok"]
    assert guarded.getAsset("wiki")["owner_user_id"] == "alice"
    for client, user, found in ((alice, "alice", ["wiki"]), (bob, "bob", [])):
        assert column(client.listAssets(**wikis), "asset_id") == found
        assert column(client.listAccessibleAssets(user_id=user, **wikis), "asset_id") == found

    question = {"asset_id": "wiki", "action": "read"}
    assert guarded.checkAcl(user_id="alice", **question)["allowed"]
    guarded.updateAsset(asset_id="wiki", visibility="restricted")
    to_bob = {"subject_type": "user", "subject_id": "bob", "permission": "read"}
    grant = guarded.grantAcl(asset_id="wiki", granted_by="alice", **to_bob)["id"]
    assert bob.checkAcl(user_id="bob", **question)["allowed"]
    assert column(guarded.listAcl("wiki"), "id") == [grant]
    with pytest.raises(TDAMError, match="permission_denied"):  # the kernel's own check
        bob.revokeAcl(grant)
    assert alice.revokeAcl(grant)["ok"]
    assert not bob.checkAcl(user_id="bob", **question)["allowed"]
    assert guarded.deleteAssets(["wiki"])["deleted_ids"] == ["wiki"]


def _knowledge(visit, office):
    guarded, team = visit.guarded, office.team
    fields = {"type": "wiki", "service_url": "https://wiki.example", "name": "Pruning"}
    guarded.createKnowledge(knowledge_id="k", team_id=team, user_id="alice", **fields)
    guarded.updateKnowledge(knowledge_id="k", summary="When to cut")
    assert guarded.getKnowledge("k", team)["summary"] == "When to cut"
    assert column(visit.alice.listKnowledge(team_id=team), "knowledge_id") == ["k"]
    assert visit.bob.listKnowledge(team_id=team) == {"items": [], "total": 0}
    assert guarded.deleteKnowledge(["k"], team)["deleted_ids"] == ["k"]


def _closed(visit, office):
    """By design: kernel users and their keys are the operator's to manage."""
    for method, argument in {
        "createUser": {"username": "erin"},
        "deleteUsers": ["bob"],
        "createUserKey": {"name": "spare"},
        "listUserKeys": "alice",
        "getUserKey": "key-1",
        "updateUserKey": {"key_id": "key-1", "name": "spare"},
        "revokeUserKey": "key-1",
    }.items():
        assert "ROUTE_CLOSED" in str(visit.refusal(visit.alice, method, argument))


TOURS = {
    "MemoryClient": memory,
    "MetadataClient": metadata,
    "SkillClient": skills,
    "MemoryPromptClient": prompts,
    "MemoryGenerationLogClient": generation_logs,
}
