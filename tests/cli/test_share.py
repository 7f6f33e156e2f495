"""The commands for shares, channels, promotions and leavers."""

import json

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from tests.support.servers import eventually, reply
from tests.support.settings import ROOT_TOKEN
from tests.support.studio import PROMOTE, done

pytestmark = pytest.mark.slow


def run(*arguments, **env):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


def shell_of(person):
    token = person.headers["Authorization"].removeprefix("Bearer ")
    env = {"MEMWARDEN_URL": person.gateway.url, "MEMWARDEN_TOKEN": token}
    return lambda *arguments, **changes: run(*arguments, **env | changes)


def parsed(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def error(result):
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    return result.stderr


@pytest.fixture(params=["local", "remote"])
def root(request, studio, tmp_path):
    where = ["-c", tmp_path / "gateway.toml"]
    if request.param == "remote":
        where = ["--url", studio.gateway.url, "-c", "absent.toml"]
    return lambda *arguments: run(*arguments, *where, MEMWARDEN_ROOT_TOKEN=ROOT_TOKEN)


def test_an_owner_shares_lists_and_takes_back(studio):
    alice, bob = studio.hire("alice"), studio.hire("[red]bob")
    studio.channel("red", "alice")
    thread, private, hers, his = (
        alice.new_thread(),
        alice.new_thread(),
        *map(shell_of, (alice, bob)),
    )

    hers("share", "thread", thread, "--user", "[red]bob", "--until", "2999-01-31")
    hers("share", "thread", thread, "--role", "legal", "--until", "2999-01-31T17:00+01:00")
    hers("share", "thread", thread, "--channel", "red", "--if-version", 3)
    table = hers("share", "thread", thread, "--everyone").stdout

    for shown in (
        "user [red]bob (until 2999-01-31 23:59 UTC)",
        "role legal (until 2999-01-31 16:00 UTC)",
        "channel red",
        "everyone",
    ):
        assert shown in table
    for shell, arguments, expected in (
        (hers, [], sorted([thread, private])),
        (hers, ["cron"], []),
        (hers, ["--shared-by-me"], [thread]),
        (his, ["--shared-with-me"], [thread]),
        (his, [], []),
    ):
        listed = parsed(shell("resources", *arguments, "--json"))["resources"]
        assert [each["id"] for each in listed] == expected
    assert parsed(hers("resources", "thread", thread, "--json"))["version"] == 5

    assert len(parsed(hers("unshare", "thread", thread, "--everyone", "--json"))["shares"]) == 3
    assert bob.load(thread).is_success
    assert parsed(hers("unshare", "thread", thread, "--all", "--json"))["shares"] == []
    assert bob.load(thread).status_code == 404


def test_a_users_mistake_is_one_line(studio, mock):
    alice = studio.hire("alice")
    thread, hers = alice.new_thread(), shell_of(alice)
    share = ("share", "thread", thread)
    hostile = reply({"message": "X: \x1b[2Jgone\nok"}, 400, {"x-request-id": "1"})
    mock.script("/memwarden/resources", hostile)
    for result, cause in (
        (hers(*share), "give just one of --user"),
        (hers(*share, "--user", "bob", "--everyone"), "give just one of --user"),
        (hers(*share, "--role", "x", "--realm", "main"), "--realm needs --user"),
        (hers(*share, "--user", ""), "user must be"),
        (hers(*share, "--user", "\udcff"), "user must be"),
        (hers(*share, "--everyone", "--until", "2001-01-01"), "until has passed"),
        (hers(*share, "--everyone", "--if-version", 9), "now at version 1"),
        (hers(*share, "--everyone", "--tenant", "é\n"), "no tenant can be spelt"),
        (hers("share", "song", thread, "--everyone"), "kind must be one of"),
        (hers("share", "thread", "../x", "--everyone"), "no id can be spelt"),
        (hers("unshare", "thread", thread), "give just one of --all"),
        (hers("resources", "\udcff"), "not UTF-8"),
        (hers("resources", "--shared-by-me", "--shared-with-me"), "give just one of"),
        (hers("resources", MEMWARDEN_TOKEN=None), "put your token in MEMWARDEN_TOKEN"),
        (hers("resources", MEMWARDEN_TOKEN="wrong"), "not valid"),
        (hers("resources", MEMWARDEN_TOKEN="é\n"), "MEMWARDEN_TOKEN"),
        (hers("resources", MEMWARDEN_URL=None), "--url or MEMWARDEN_URL"),
        (hers("resources", "--url", mock.url), r"\x1b[2Jgone\nok"),
    ):
        assert cause in error(result)
    for until, cause in (("soon", "expected 2030"), ("2999-01-31T17:00", "needs Z")):
        result = hers(*share, "--everyone", "--until", until)
        assert (result.exit_code, cause in result.stderr) == (2, True)

    studio.gateway.root("users/alice/memberships/globex", "PUT", active=True)
    assert "--tenant" in error(hers("resources"))
    assert parsed(hers("resources", "thread", thread, "--tenant", "acme", "--json"))["shares"] == []


def test_an_author_reads_and_decides_on_promotions(studio):
    alice = studio.hire("alice")
    studio.channel("red", "alice")
    group, hers = alice.sending(channel="red", message="m-1"), shell_of(alice)
    body = '{"namespace":["n"],\r\n"key":"k","value":{"a":"\x9b2J\u202e"}}'.encode()
    headers = group.sending(scope="personal", **PROMOTE).headers
    url = f"{studio.gateway.url}/store/items"
    first = studio.gateway.http.put(url, content=body, headers=headers).json()["id"]
    rest = [group.promote(str(n), "personal") for n in range(21)]

    assert hers("promotion", "list").stdout.count("PUT /store/items") == 22
    shown = hers("promotion", "show", first).stdout
    assert "channel  red\nmessage  m-1\n" in shown
    assert '\\r\n    "key":"k","value":{"a":"\\x9b2J\\u202e"}}' in shown

    assert parsed(hers("promotion", "confirm", first, "--json"))["status"] == "confirmed"
    assert "already confirmed" in error(hers("promotion", "confirm", first))
    assert "rejected (by alice)" in hers("promotion", "reject", rest[0]).stdout
    rejected = parsed(hers("promotion", "list", "--status", "rejected", "--json"))["promotions"]
    assert ([each["id"] for each in rejected], alice.notes()) == (rest[:1], {"k"})
    for id, status, cause in ((rest[1], 422, "refused the write"), (rest[2], 500, "may not have")):
        studio.kernel.script("/store/items", reply({}, status))
        result = hers("promotion", "confirm", id)
        assert (result.exit_code, cause in result.stderr) == (1, True)


def test_root_manages_channels(studio, root):
    def channel(*arguments):
        return root("channel", *arguments, "--tenant", "acme")

    group = studio.person("bob").sending(channel="a b%")
    channel("set", "a b%", "alice", "carol")
    assert group.search_store().status_code == 403
    channel("add", "a b%", "bob", "--if-version", 1)
    assert group.search_store().status_code == 200
    channel("remove", "a b%", "alice")
    members = parsed(channel("show", "a b%", "--json"))["members"]
    assert [each["user"] for each in members] == ["bob", "carol"]

    assert "no member" in error(channel("remove", "a b%", "alice"))
    assert "version 3" in error(channel("set", "a b%", "x", "--if-version", 1))
    assert "--empty" in error(channel("set", "a b%"))
    assert "no such channel" in error(channel("show", "other"))
    assert "tenant" in error(root("channel", "list"))
    assert "carol" in channel("list").stdout
    channel("set", "a b%", "--empty")
    assert group.search_store().status_code == 403
    changes = [r["resource"] for r in studio.gateway.audit() if "PUT /admin" in str(r["route"])]
    assert changes[1] == ["tenant:acme", "channel:a b%", "add:bob"]


def test_root_ends_a_share_and_settles_a_leavers_things(studio, root):
    alice, bob, acme = studio.hire("alice"), studio.person("bob"), ("--tenant", "acme")
    thread = alice.new_thread()
    done(alice.put("note"))
    alice.share(thread, user="bob")
    assert "user bob" in root("tenant", "shares", *acme).stdout
    root("tenant", "unshare", "thread", thread, "--user", "bob", *acme)
    assert bob.threads() == set()

    assert "has not left" in error(root("user", "erase", "alice", *acme))
    root("user", "suspend", "alice")
    assert "would erase: 1 thread" in root("user", "erase", "alice", *acme, "--dry-run").stdout
    transfer = ("user", "transfer", "alice", "--to", "bob", *acme)
    assert (root(*transfer, "--dry-run").stdout, bob.threads()) == (
        "would give bob: 1 thread(s)\n",
        set(),
    )
    assert parsed(root(*transfer, "--json"))["counts"] == {"thread": 1}
    assert "1 left to delete" in root("user", "erase", "alice", *acme).stdout
    eventually(lambda: not studio.kernel.app.items)
    assert bob.threads() == {thread}


def test_a_bots_token_shows_its_limits(studio, root):
    studio.hire("bot")
    root("user", "add-token", "bot", "--label", "sync", "--require-channel", "--manage-channels")
    assert studio.gateway.audit()[-1]["resource"][2:] == [
        "require_channel:true",
        "manage_channels:true",
    ]
    for result in (root("user", "show", "bot"), root("user", "list")):
        assert "sync (only in channels, manages channels)" in result.stdout
