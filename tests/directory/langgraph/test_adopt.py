"""`check --upstream` and `adopt`, on a server that has data."""

import pytest

from tests.support.langgraph.clients import NEVER, id_of, ids, new_id, status_of
from tests.support.servers import eventually

pytestmark = pytest.mark.programs

ACME = ("--tenant", "acme")


@pytest.fixture
def alice(gateway, client):
    return client(gateway.add_user("alice"))


@pytest.fixture
def adopt(gateway, operator):
    def adopt(*rows, flags=(), tenant="acme", fails=False):
        result = operator.load("\n".join(["kind,id,owner", *rows]), "--tenant", tenant, *flags)
        assert result.exit_code == int(fails), result.output
        return result.output

    return adopt


def ran_as(bare, thread, *users):
    for user in users:
        bare.runs.create(thread, "agent", context={"user_id": user}, after_seconds=3600)
    return thread


def test_the_survey_lists_what_has_no_owner_and_changes_nothing(
    alice, bare, old, operator, relay, tmp_path
):
    blended = ran_as(bare, bare.thread(), "alice", "bob")
    bare.note("secret", ["prompts", "v1"])
    alice.thread(), alice.note("new")
    relay.reset()
    report = operator.json("check", "--upstream", "--drafts", tmp_path / "drafts")
    assert {
        (each["kind"], *each["id"]): each["users"] for each in report["tenants"]["acme"]["findings"]
    } == {
        ("thread", old.thread): ["alice"],
        ("thread", blended): ["alice", "bob"],
        ("assistant", old.assistant): ["alice"],
        ("cron", old.cron): ["alice"],
        ("namespace", "memories.alice"): ["alice"],
        ("namespace", "prompts"): [],
    }
    assert [each["id"] for each in report["tenants"]["globex"]["findings"]] == [["prompts"]]
    assert "secret" not in str(report)
    assert relay.writes == []
    assert operator.run("adopt", tmp_path / "drafts/adopt-acme.csv", "--copy", *ACME).exit_code == 0
    assert (alice.log(old.thread), alice.notes()) == (["old secret"], ["new", "old memory"])


def test_by_writer_gives_each_their_own_and_leaves_the_doubtful(alice, bob, bare, old, operator):
    blended, anonymous = ran_as(bare, bare.thread(), "alice", "bob"), bare.thread()
    unknown = bare.thread(metadata={"owner": "zed"})  # could be either tenant's
    bare.note("nobody's", ["memories", "shared"])
    dry = operator.json("adopt", "--by-writer", "--copy", "--dry-run", *ACME)
    assert alice.threads.search() == alice.notes() == []
    done = operator.json("adopt", "--by-writer", "--copy", *ACME)
    assert dry | {"applied": True} == done
    left = {each["id"][0] for each in done["left"]}
    assert left == {blended, anonymous, unknown, "memories.shared"}
    assert (ids(alice.threads.search()), bob.threads.search()) == ({old.thread}, [])
    assert alice.run(old.thread, old.assistant)["memories"] == ["old memory"]
    eventually(lambda: bare.pin_of(old.cron) == id_of("alice"), 60)
    (cron,) = alice.crons.search()
    assert (cron["payload"]["config"]["configurable"]["tone"], cron["enabled"]) == ("dry", True)


def test_all_to_takes_nothing_that_the_gateway_made(deploy, client, bare, old, operator):
    deploy(tenants={"globex": None})
    bob, carol, anonymous = client("bob"), client("carol"), bare.thread()
    his = bob.thread()
    by_his_cron = bare.thread(metadata=bare.stored_cron(bob.cron())["metadata"])
    bob.note("his")
    operator.json("adopt", "--all-to", "carol", "--copy")
    assert (ids(carol.threads.search()), carol.notes()) == ({old.thread, anonymous}, ["old memory"])
    assert ids(bob.threads.search()) == {his, by_his_cron}


def test_one_mistake_in_a_file_stops_it_all(alice, client, adopt, bare, old, seat):
    seat("alice", "bob")
    stranger, group = client("dave", "globex"), client("alice", channel="ops").thread()
    theirs = stranger.thread()
    by_their_cron = bare.thread(metadata=bare.stored_cron(stranger.cron())["metadata"])
    (built_in,) = ids(alice.assistants.search(graph_id="agent"), "assistant")
    saved = {"assistant_id": "agent", "schedule": NEVER, "checkpoint": {"user_id": "bob"}}
    unpinnable = bare.raw.post("/runs/crons", json=saved).json()["cron_id"]
    mistakes = {
        "thread,nonsense,alice": "must be a UUID",
        f"thread,{new_id()},alice": "has no such thread",
        f"assistant,{built_in},alice": "a graph's own assistant",
        f"thread,{theirs.upper()},alice": "belongs to the tenant globex",
        f"thread,{by_their_cron},alice": "for another tenant",
        f"thread,{group},bob": "belongs to the channel ops",
        f"cron,{unpinnable},alice": "its checkpoint names a user",
        f"cron,{old.cron},{id_of('alice', 'globex')}": "not the id of a person in this tenant",
        f"assistant,{old.assistant},Alice": "only in case",
        "namespace,memories,alice": "holds everybody's items",
        f"namespace,memories.{id_of('bob')},alice": "an old namespace's labels",
        "namespace,memories.alice,alice": "only with --copy",
    }
    lines = adopt(*mistakes, f"thread,{old.thread},alice", flags=["--replace"], fails=True)
    *named, last = lines.splitlines()
    for line, cause in zip(named, mistakes.values(), strict=True):
        assert cause in line
    assert "nothing was changed" in last
    assert status_of(alice.threads.get, old.thread) == 404


def test_replacing_and_releasing_end_shares(alice, bob, client, adopt, old):
    carol, row = client("carol"), f"thread,{{{old.thread.upper()}}}"
    adopt(f"{row},alice")
    alice.share("thread", old.thread, user="carol")
    assert "1 already so" in adopt(f"{row},alice")
    assert "--replace overrides" in adopt(f"{row},bob", fails=True)
    assert carol.log(old.thread) == ["old secret"]
    adopt(f"{row},bob", flags=["--replace"])
    assert status_of(alice.threads.get, old.thread) == status_of(carol.log, old.thread) == 404
    bob.share("thread", old.thread, user="carol")
    assert "tenant acme" in adopt(f"{row},", flags=["--release"], tenant="globex", fails=True)
    adopt(f"{row},", flags=["--release"])
    assert bob.threads.search() == carol.threads.search() == []
    assert status_of(bob.threads.create, thread_id=old.thread, if_exists="do_nothing") == 409
    adopt(f"{row},dave", tenant="globex")
    assert client("dave", "globex").log(old.thread) == ["old secret"]


def test_a_cron_runs_only_while_its_owner_has_it_and_its_thread(alice, bob, adopt, bare, old):
    def becomes(enabled, user):
        def holds():
            return (bare.stored_cron(cron)["enabled"], bare.pin_of(cron)) == (enabled, id_of(user))

        eventually(holds, 60)

    cron = bare.cron(old.thread, context={"user_id": "alice"})
    assert "stopped unless the thread" in adopt(f"thread,{old.thread},alice", f"cron,{cron},bob")
    becomes(False, "bob")
    assert status_of(bob.crons.update, cron, enabled=True) == 404
    adopt(f"cron,{cron},alice", flags=["--replace"])
    becomes(True, "alice")
    adopt(f"cron,{cron},", flags=["--release"])
    becomes(False, "alice")


def test_a_cron_that_changes_hands_leaves_its_threads_to_its_former_owner(alice, bob, adopt, bare):
    cron = alice.cron()
    earlier = bare.thread(metadata=bare.stored_cron(cron)["metadata"])
    adopt(f"cron,{cron},bob", flags=["--replace"])
    eventually(lambda: ids(alice.threads.search()) == {earlier}, 60)
    assert (bare.pin_of(cron), bob.threads.search()) == (id_of("bob"), [])


def test_a_copy_loses_nothing_resumes_and_brings_nothing_back(alice, adopt, bare, operator, relay):
    alice.note("newer", key="old memory")
    bare.note("second", ["memories", "alice"])
    relay.fail("PUT", "/store/items")
    assert "run this again" in adopt("namespace,memories.alice,alice", flags=["--copy"], fails=True)
    relay.reset()
    assert "copied 2 item(s)" in operator.run("adopt", "--copy", *ACME).stdout
    assert alice.notes() == ["newer", "old memory", "second"]
    assert alice.store.get_item(["notes"], "old memory")["value"] == {"text": "newer"}
    assert bare.notes("memories", "alice") == ["old memory", "second"]
    assert "0 new item(s)" in adopt("namespace,memories.alice,alice", flags=["--copy"])
    alice.store.delete_item([], "second")
    operator.json("adopt", "--copy", *ACME)
    assert alice.notes() == ["newer", "old memory"]
    nested = adopt("namespace,memories.alice.notes,bob", flags=["--copy"], fails=True)
    assert "overlaps the adopted namespace" in nested


def test_an_old_prefix_does_not_cover_the_gateways_own(deploy, client, operator, bare):
    deploy()
    client("bob").note("his")
    gateway = deploy(upstreams={"core": {"namespaces": None}})
    alice = client(gateway.add_user("alice"))
    assert operator.load("kind,id,owner\nnamespace,memories,alice", "--copy", *ACME).exit_code == 0
    assert alice.notes() == ["old memory"]
    gateway.root("users/alice/suspend")
    assert gateway.root("users/alice/transfer", tenant="acme", to="bob")["counts"] == {}
    gateway.root("users/alice/erase", tenant="acme")
    eventually(lambda: bare.notes() == ["his"], 60)
