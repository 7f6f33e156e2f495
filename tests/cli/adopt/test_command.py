"""`memwarden adopt`, in front of the sample kernel and beside a running gateway."""

import json

import pytest

from tests.support.gateway import refusal, signed_in
from tests.support.moving import (
    Operator,
    add_knowledge,
    add_prompt,
    add_skill,
    old_space,
    writes,
)
from tests.support.office import Office
from tests.support.servers import dead_url
from tests.support.settings import merged, write_toml

pytestmark = pytest.mark.slow

HEADER = "kind,team,agent,id,owner,filed_under\n"


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path)


def row(space, owner, filed_under=""):
    return f"memory,{space.team},{space.agent},,{owner},{filed_under}\n"


def readers(gateway, space, among=("alice", "bob")):
    replies = {user: gateway.post(user, "conversation/query", space.ids) for user in among}
    return [user for user, reply in replies.items() if space.marker in reply.text]


def test_a_running_gateway_gives_each_kind_to_its_new_owner_alone(
    gateway, operator, office, kernel
):
    space, gone = old_space(office, "old-name"), office.new_memory("bob")
    skill, wiki, prompt = add_skill(office, gone), add_knowledge(office), add_prompt(office)
    office.call("meta/agent/delete", "bob", agent_ids=[gone.agent])
    reads = {
        "conversation/query": space.ids,
        "skill/versions": {"skill_id": skill},
        "knowledge/get": {"knowledge_id": wiki},
        "memory-prompt/get": {"memory_prompt_id": prompt},
    }

    def open_to(user):
        return [
            route for route in reads if not gateway.post(user, route, reads[route]).json()["code"]
        ]

    assert open_to("alice") == []
    kernel.reset()
    others = f"skill,,,{skill},alice\nknowledge,,,{wiki},alice\nprompt,,,{prompt},alice\n"
    result = operator.load(HEADER + row(space, "alice", "old-name") + others)
    assert result.stdout.endswith("adopted 4\n")
    assert writes(kernel) == []
    assert (open_to("alice"), open_to("bob")) == (list(reads), [])
    assert readers(gateway, space) == ["alice"]
    recorded = [each["resource"] for each in gateway.audit() if each["route"] == "adopt: adopt"]
    assert recorded[0] == ["acme", f"memory {space.team}/{space.agent}", "alice"]


def test_a_second_run_changes_nothing(gateway, operator, office):
    text = HEADER + row(old_space(office, "alice"), "alice") + row(office.diary, "alice")
    assert operator.load(text).stdout.endswith("adopted 1; 1 already so\n")
    assert operator.load(text).stdout == "nothing to change; 2 already so\n"


def test_a_dry_run_does_not_even_create_the_state(operator, office, settings, tmp_path):
    write_toml(operator.config, settings)
    result = operator.load(HEADER + row(old_space(office, "alice"), "alice"), "--dry-run")
    assert result.stdout.endswith("would adopt 1; nothing was changed\n")
    assert not list(tmp_path.glob("*.db*"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("memory,{team},{agent},,bob,", "the kernel's own records give it to alice"),
        ("memory,{team},{agent},,alice,bob", "so filed_under cannot apply"),
        ("memory,{old_team},{old_agent},,bob,", "row 2 says otherwise"),
        ("thread,,,t1,bob,", "unknown kind 'thread'; it must be one of: memory, skill"),
        (",t,a,,bob,", "kind is empty"),
        ("memory,,,chat_memory-t-a,bob,", "a memory is named by team and agent"),
        ("skill,,,skl-none,bob,", "the kernel has no such skill"),
        ("prompt,,,mp-1,bob,x", "filed_under means something only for a memory"),
        ("memory,t,a,,Bob,", "Bob differs from the user bob only in case"),
        ("memory,t,a,,zoe\u0308,", "has a loose accent"),
        ("memory,t,a,,#N/A,", "is a spreadsheet's error"),
        ("memory,t,a,,bob,1.23E+20", "is in scientific notation"),
        ("memory,123456789012345000000,a,,bob,", "has been rounded to 15 digits"),
        (f"memory,t,a,,sk-mem-{'a' * 32},", "an id looks like a token or a key"),
        ("memory,t,a,,default,", "the kernel's word for nobody"),
        ("memory,t,a\x1b[2J,,bob,", "agent must be 1 to 512 printable characters"),
        (f"memory,personal-{'0' * 32},a,,bob,", "somebody's personal space"),
    ],
)
def test_one_bad_row_stops_all(gateway, operator, office, line, cause):
    space, diary = old_space(office, "alice"), office.diary
    bad = line.format(
        team=diary.team, agent=diary.agent, old_team=space.team, old_agent=space.agent
    )
    result = operator.load(HEADER + row(space, "alice") + bad)
    first, last = result.stderr.splitlines()
    assert first.startswith(f"{operator.file}: row 3: ")
    assert cause in first
    assert (result.exit_code, last) == (1, "error: 1 mistake(s); nothing was changed")
    assert readers(gateway, space) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind,id,owner,colour\nskill,s,bob,red", "row 1: unknown column 'colour'"),
        (HEADER, "has no rows below its header"),
        (HEADER + "memory,t,a,,,", "names no owner"),
        ("team,agent\nt,a", "has no header row with a column named kind"),
    ],
)
def test_an_unusable_file_gets_one_line(gateway, operator, text, cause):
    result = operator.load(text)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr


def test_a_file_is_read_as_a_spreadsheet_saves_it(gateway, operator, office):
    space = old_space(office, "007")
    text = "\ufeffMoving in;;;;\r\nKind;Team;Agent;Owner;Filed under\r\n;;;;\r\n"
    text += f'Memory; {space.team} ;{space.agent};alice;"=""007"""\r\n'
    assert operator.load(text).exit_code == 0
    assert readers(gateway, space) == ["alice"]


def test_an_id_that_looks_harmed_is_taken_if_the_kernel_has_it(gateway, operator, office):
    space = old_space(office, "2E+5", agent="1E+5")
    assert operator.load(HEADER + row(space, "alice", "2E+5")).exit_code == 0
    assert readers(gateway, space) == ["alice"]


def test_an_owner_with_a_loose_accent_is_not_taken_for_another(with_users, operator, office):
    with_users().add_user("jos\u00e9")
    text = HEADER + row(old_space(office, "alice"), "jose\u0301", "alice")
    assert "differs from the user jos\u00e9" in operator.load(text).stderr
    assert operator.load(text.replace("owner", "kernel_user")).exit_code == 0


def test_it_says_which_skills_go_with_a_memory(gateway, operator, office):
    gone = office.new_memory("alice")
    skill = add_skill(office, gone)
    office.call("meta/agent/delete", "alice", agent_ids=[gone.agent])
    assert f"by themselves: {skill}\n" in operator.load(HEADER + row(gone, "alice")).stdout
    assert gone.marker in gateway.post("alice", "skill/get", {"skill_id": skill}).text


def test_a_mistake_can_be_replaced_or_released(with_users, operator, office):
    gateway, space = with_users(), old_space(office, "alice")
    wrong = operator.load(HEADER + row(space, "bob", "alice"))
    assert (wrong.exit_code, readers(gateway, space)) == (0, ["bob"])
    right = HEADER + row(space, "alice")
    assert "it already belongs to bob; --replace" in operator.load(right).stderr
    assert "from bob to alice" in operator.load(right, "--replace").stdout
    assert readers(gateway, space) == ["alice"]

    listed = operator.run("adopt", "--list").stdout
    assert operator.load(listed).stdout == "nothing to change; 1 already so\n"
    assert operator.load(listed, "--release").stdout.endswith("released 1\n")
    assert readers(gateway, space) == []
    assert operator.load(listed, "--release").stdout.startswith("nothing to change")


def test_only_a_release_works_without_the_kernel(gateway, operator, office, settings):
    text = HEADER + row(old_space(office, "alice"), "alice")
    operator.load(text)
    with dead_url() as url:
        write_toml(operator.config, merged(settings, {"upstreams": {"core": {"url": url}}}))
        assert operator.load(text).stderr.endswith("the kernel could not be reached\n")
        assert operator.load(text, "--release").stdout.endswith("released 1\n")


def test_nothing_of_another_tenant_can_be_taken_or_released(deploy, operator, office, http, kernel):
    globex = Office(http, kernel.url)
    gateway, space = deploy(tenants={"globex": globex.as_tenant()}), old_space(globex, "alice")
    skill = add_skill(globex, globex.diary)
    assert operator.load(HEADER + row(space, "alice"), "--tenant", "globex").exit_code == 0

    text = HEADER + row(space, "bob") + row(globex.diary, "bob") + f"skill,,,{skill},bob"
    result = operator.load(text, "--tenant", "acme", "--replace")
    assert result.stderr.count("it belongs to the tenant globex") == 3
    assert operator.load(text, "--tenant", "acme", "--release").exit_code == 1
    assert "tenant must be one of: acme, globex" in operator.load(text).stderr
    assert space.marker in gateway.post(signed_in("alice", "globex"), "core/read", space.ids).text
    assert refusal(gateway.post("bob", "core/read", space.ids)) == (404, "BLOCK_NOT_FOUND")


def test_an_owner_may_be_a_username_unless_that_is_ambiguous(with_users, operator, office):
    gateway, space = with_users(), old_space(office, "alice")
    ann = gateway.add_user("ann")
    gateway.root("users/ann/link", kernel_user="alice")
    gateway.add_user("bob")
    gateway.root("users/bob/link", kernel_user="carol")
    assert "bob is both a kernel user and" in operator.load(HEADER + row(space, "bob")).stderr
    assert "--all-to: bob is both" in operator.run("adopt", "--all-to", "bob").stderr
    certain = HEADER.replace("owner", "kernel_user") + row(space, "bob")
    assert ": to bob\n" in operator.load(certain, "--dry-run").stdout
    assert ": to ann (as alice)\n" in operator.load(HEADER + row(space, "ann")).stdout
    assert space.marker in gateway.post(ann, "conversation/query", space.ids).text


def test_a_doubtful_row_is_adopted_with_warnings(gateway, operator, office):
    space = old_space(office, "alice", "bob")
    result = operator.load(HEADER + row(space, "alcie"), "--json")
    (claim,) = json.loads(result.stdout)["claims"]
    assert claim["warnings"] == [
        "the kernel has no messages of alcie there; check the ids and filed_under",
        "alcie is no stored or kernel user; it goes to whoever signs in with that id",
        "alice, bob also wrote there, and the owner will read what came of it",
    ]


def test_by_writer_assigns_only_what_one_person_wrote(gateway, operator, office, kernel):
    alices, bobs = old_space(office, "alice"), old_space(office, "bob")
    blended, unsigned = old_space(office, "alice", "bob"), old_space(office, "default")
    unlogged = old_space(office, "alice")
    said = [{"role": "assistant", "content": "no fact is drawn from this"}]
    office.call("conversation/add", **unlogged.ids | {"user_id": "bob"}, messages=said)

    report = operator.json("adopt", "--by-writer")
    assert writes(kernel) == []
    left = {each["id"][-1]: each["cause"] for each in report["left"]}
    assert left[blended.agent] == left[unlogged.agent] == "blended from alice, bob"
    assert left[unsigned.agent] == "its writer is unknown"
    spaces = (alices, bobs, blended, unsigned, unlogged)
    assert [readers(gateway, space) for space in spaces] == [["alice"], ["bob"], [], [], []]
    assert operator.json("adopt", "--by-writer")["claims"] == []


def test_all_to_leaves_what_is_blended_or_anothers(deploy, operator, office, http, kernel):
    globex, unconfigured = Office(http, kernel.url), Office(http, kernel.url)
    gateway = deploy(tenants={"globex": globex.as_tenant()})
    unsigned, blended = old_space(office, "default"), old_space(office, "alice", "bob")
    in_both, wiki = old_space(office, "bob"), add_knowledge(office)
    globex.say(in_both, "under another service id")
    add_skill(globex, globex.diary)
    add_skill(unconfigured, unconfigured.diary)

    report = operator.json("adopt", "--tenant", "acme", "--all-to", "bob")
    assert [each["id"][-1] for each in report["claims"]] == [unsigned.agent, wiki]
    assert [readers(gateway, each) for each in (unsigned, blended, in_both)] == [["bob"], [], []]


def test_a_rule_gives_nobody_the_skills_of_another(gateway, operator, office):
    gone = office.new_memory("alice")
    add_skill(office, gone, user_id="bob")
    office.call("meta/agent/delete", "alice", agent_ids=[gone.agent])
    left = operator.json("adopt", "--by-writer")["left"]
    assert {
        "kind": "memory",
        "id": [gone.team, gone.agent],
        "cause": "blended from alice, bob",
    } in left


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "give one of"),
        (("--by-writer", "--all-to", "bob"), "give one of"),
        (("--by-writer", "--release"), "need a file"),
        (("f.csv", "--release", "--copy"), "--release cannot go with"),
        (("--all-to", ""), "--all-to must be"),
        (("--all-to", "Bob"), "--all-to: Bob differs from the user bob"),
        (("--copy",), "--copy needs personal spaces"),
        (("absent.csv",), "cannot be read"),
    ],
)
def test_flags_that_make_no_sense_get_one_line(gateway, operator, flags, cause):
    result = operator.run("adopt", *flags)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
