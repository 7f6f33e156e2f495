"""Every route: decided by the profile, working for its owner, and shut to everyone else."""

import asyncio
import re

import pytest
from langgraph_sdk import get_client

from memwarden.profiles.load import SHIPPED, load_profile
from tests.support.gateway import refusal
from tests.support.langgraph.clients import GO, NEVER, ids, new_id, status_of

pytestmark = pytest.mark.programs

TABLE = load_profile(SHIPPED / "langgraph.toml").table


def endpoint_of(method, path):
    found = TABLE.find(method, tuple(path.strip("/").split("/")))
    return found and found[0]


def test_the_profile_decides_every_route_that_the_server_describes(bare):
    described = bare.raw.get("/openapi.json").json()["paths"]
    routes = [(method.upper(), path) for path, methods in described.items() for method in methods]
    assert len(routes) > 50
    assert [each for each in routes if not endpoint_of(*each)] == []


def test_closed_routes_reach_nothing(alice, relay):
    thread = alice.thread()
    relay.reset()
    closed = [each.pattern.text.split() for each in TABLE.endpoints if each.closed]
    assert closed
    for method, path in closed:
        body = {"method": "run.start", "params": {"message": {"contextId": thread}}}
        response = alice.raw.request(method, re.sub(r"{\w+}", thread, path), json=body)
        assert refusal(response) == (404, "ROUTE_CLOSED"), path
    assert relay.seen == []


def test_the_async_client_signs_in_with_a_token_as_its_api_key(gateway, client, relay):
    async def create(api_key):
        async with get_client(url=gateway.url, api_key=api_key) as me:
            return (await me.threads.create())["thread_id"]

    headers = gateway.add_user("alice")
    token = headers["Authorization"].split()[1]
    thread = asyncio.run(create(token))
    assert ids(client(headers).threads.search()) == {thread}
    assert status_of(asyncio.run, create(f"{token}x")) == 401
    assert (len(relay.writes), token in str(relay.seen)) == (1, False)


def tour_of_threads(me):
    thread = me.thread("one", metadata={"topic": "jam"})
    assert me.threads.get(thread)["metadata"]["topic"] == "jam"
    assert me.threads.update(thread, metadata={"topic": "tea"})["metadata"]["topic"] == "tea"
    assert me.threads.update(thread, metadata={"n": 1}, return_minimal=True) is None
    saved = me.threads.update_state(thread, {"log": ["two"]})["checkpoint"]
    assert me.log(thread) == ["one", "two"]
    newest, first = me.threads.get_history(thread)
    assert newest["checkpoint"]["checkpoint_id"] == saved["checkpoint_id"]
    for at in ({"checkpoint": first["checkpoint"]}, {"checkpoint_id": first["checkpoint_id"]}):
        assert me.threads.get_state(thread, **at)["values"]["log"] == ["one"]
    assert me.raw.get(f"/threads/{thread}/history?limit=5").json() == [newest, first]
    copy = me.threads.copy(thread)["thread_id"]
    assert me.log(copy) == ["one", "two"]
    assert ids(me.threads.search(metadata={"topic": "tea"})) == {thread, copy}
    assert me.threads.count() == 2
    assert me.threads.prune([copy])["pruned_count"] == 1
    me.threads.delete(thread)
    assert me.threads.search() == []


def tour_of_runs(me):
    thread = me.thread()
    with me.raw.stream("GET", f"/threads/{thread}/stream") as followed:
        run = me.runs.create(thread, "agent", input={"log": ["a"]}, stream_resumable=True)["run_id"]
        assert any(run in line for line in followed.iter_lines())
    assert me.runs.join(thread, run)["log"][:2] == ["hello", "a"]
    assert me.runs.get(thread, run)["status"] == "success"
    assert "values" in [part.event for part in me.runs.join_stream(thread, run, last_event_id="-1")]
    assert ids(me.runs.list(thread), "run") == {run}
    me.runs.delete(thread, run)
    assert me.runs.list(thread) == []
    first, second = me.pending_run(thread), me.pending_run(thread)
    me.runs.cancel(thread, first)
    me.runs.cancel_many(thread_id=thread, run_ids=[second])
    assert {each["status"] for each in me.runs.list(thread)} == {"interrupted"}


def tour_of_waiting(me, where):
    assert me.run(where)["memories"] == []


def tour_of_streaming(me, where):
    *_, last = me.runs.stream(where, "agent", input=GO)
    assert last.data["log"][-1]["memories"] == []


def tour_of_threadless_runs(me):
    run = {"assistant_id": "agent", "input": {"log": ["a"]}, "on_completion": "keep"}
    for made in (me.runs.create(None, **run), *me.runs.create_batch([run, run])):
        assert me.runs.join(made["thread_id"], made["run_id"])["log"][0] == "a"


def tour_of_assistants(me):
    id = me.assistants.create("nested", name="mine")["assistant_id"]
    assert me.assistants.update(id, name="renamed")["version"] == 2
    assert len(me.assistants.get_versions(id)) == 2
    assert me.assistants.set_latest(id, 1)["version"] == me.assistants.get(id)["version"] == 1
    assert "inner" in [node["id"] for node in me.assistants.get_graph(id)["nodes"]]
    assert me.assistants.get_schemas(id)["graph_id"] == "nested"
    assert [*me.assistants.get_subgraphs(id)] == [*me.assistants.get_subgraphs(id, "inner")] != []
    assert id in ids(me.assistants.search(graph_id="nested"), "assistant")
    assert me.assistants.count() == 3
    me.assistants.delete(id)
    assert me.assistants.count() == 2


def tour_of_crons(me):
    alone, on_thread = me.cron(), me.cron(me.thread())
    assert me.crons.update(alone, schedule="0 1 29 2 *")["schedule"] == "0 1 29 2 *"
    assert me.raw.get(f"/runs/crons/{alone}").json()["schedule"] == "0 1 29 2 *"
    assert ids(me.crons.search(), "cron") == {alone, on_thread}
    me.crons.delete(alone)
    assert me.crons.count() == 1


def tour_of_the_store(me):
    top = new_id()
    me.note("jam", [top, "food"])
    item = me.store.get_item([top, "food"], "jam")
    assert (item["namespace"], item["value"]) == ([top, "food"], {"text": "jam"})
    assert me.notes(top) == ["jam"]
    assert me.store.list_namespaces([top])["namespaces"] == [[top, "food"]]
    assert me.store.list_namespaces([top], max_depth=1)["namespaces"] == [[top]]
    me.store.delete_item([top, "food"], "jam")
    assert me.store.get_item([top, "food"], "jam") is None


def test_every_open_route_works_for_its_owner(gateway, client, bare, background):
    def tour_of_storage(me):
        path = f"/threads/{me.thread()}/storage"
        through, direct = me.raw.get(path), bare.raw.get(path)
        assert (through.status_code, through.json()) == (direct.status_code, direct.json())

    tours = [tour_of_threads, tour_of_runs, tour_of_threadless_runs, tour_of_assistants]
    tours += [tour_of_crons, tour_of_the_store, tour_of_storage]
    for tour in (tour_of_waiting, tour_of_streaming):
        tours += [lambda me, t=tour: t(me, None), lambda me, t=tour: t(me, me.thread())]
    for each in [background(tour, client(f"user{n}")) for n, tour in enumerate(tours)]:
        each.result()
    allowed = {each["route"] for each in gateway.audit() if each["decision"] == "allow"}
    assert {each.pattern.text for each in TABLE.open} - allowed == set()


def attempts(owned, own):
    """For each place where a route takes a ledger's id: a call with `owned`'s there."""
    for route in TABLE.routes:
        rule, (method, template) = route.rule, route.pattern.text.split()
        selectors = [each for each in (rule.resource, *rule.also) if each and each.kind != "store"]
        for target in (each for each in selectors if each.kind != "run"):
            body = {"input": GO, "schedule": NEVER, "graph_id": "agent", "if_exists": "do_nothing"}
            body |= {field.steps[-1]: values[0] for field, values in rule.when.items()}
            body |= {field.steps[-1]: {"ttl": 1} for field in rule.has}
            variables, is_batch = {"checkpoint_id": new_id(), "namespace": "inner"}, False
            for selector in selectors:
                id = (owned if selector is target else own)[selector.kind]
                place, *steps = selector.id.first.steps
                is_batch |= steps[0] == "[]"
                name = next(step for step in steps if step != "[]")
                (variables if place == "path" else body)[name] = [id] if steps[-1] == "[]" else id
            path = template.format(**{"run_id": owned["run"]} | variables)
            sent = None if method in ("GET", "DELETE") else [body] if is_batch else body
            yield route, target, {"method": method, "url": path, "json": sent}


def things_of(me):
    thread = me.thread("secret")
    things = {"thread": thread, "run": me.pending_run(thread)}
    return things | {"assistant": me.assistant(), "cron": me.cron()}


@pytest.mark.parametrize("stranger", ["colleague", "namesake in another tenant", "old data"])
def test_a_stranger_cannot_tell_anothers_things_from_none(stranger, alice, client, relay, old):
    owned = vars(old) | {"run": new_id()} if stranger == "old data" else things_of(alice)
    me = client("alice", "globex") if "tenant" in stranger else client("bob")
    own, nothing = things_of(me), {kind: new_id() for kind in owned}
    relay.reset()
    tried = set()
    pairs = zip(attempts(owned, own), attempts(nothing, own), strict=True)
    for (route, target, request), (*_, for_nothing) in pairs:
        response = me.raw.request(**request)
        if target.creates:
            assert refusal(response) == (409, "ID_RESERVED"), route.name
        else:
            absent = me.raw.request(**for_nothing)
            assert refusal(response) == refusal(absent) == (404, "NOT_FOUND"), route.name
            assert response.json()["detail"] == absent.json()["detail"]
        tried.add(route.pattern.text)
    assert relay.writes == []
    if stranger != "old data":
        assert [id for id in owned.values() if relay.heard_of(id)] == []
    untried = {each.pattern.text for each in TABLE.open} - tried
    assert all(re.search("/store/|/search$|/count$", each) for each in untried), untried


def test_a_reader_changes_nothing(alice, bob, relay):
    owned, own = things_of(alice), things_of(bob)
    for kind in ("thread", "assistant", "cron"):
        alice.share(kind, owned[kind], user="bob")
    assert bob.log(owned["thread"]) == ["secret"]
    relay.reset()
    changes = [each for each in attempts(owned, own) if not each[0].action.only_shows]
    assert len(changes) > 20
    for route, _, request in changes:
        assert refusal(bob.raw.request(**request)) == (403, "NOT_OWNER"), route.name
    assert relay.writes == []
