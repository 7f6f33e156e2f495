"""`memwarden user import`, and the operation behind it."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from memwarden.cli.main import app
from tests.support.gateway import bearer
from tests.support.settings import ROOT_TOKEN, merged, minimal, write_toml

pytestmark = pytest.mark.slow

GLOBEX = {"upstream": "core", "service_id": "globex", "lookup_key": "another-key"}
PEOPLE = """\
username,name,email,tenant,roles,subject,realm,kernel_user
alice,"Ng, Alice",alice@acme.example,acme,member admin,00u1,,usr-1
alice,,,globex,,00u2,oidc:https://idp.example,
bob,Böb,,,,,,
"""


class Users:
    """The `memwarden user` commands, on one state."""

    def __init__(self, folder, state="sqlite:///state.db"):
        changes = {"auth": {"default_tenant": "acme"}, "tenants": {"globex": GLOBEX}}
        folder.mkdir(exist_ok=True)
        self.file = folder / "people.csv"
        self.config = write_toml(
            folder / "gateway.toml", merged(minimal(), changes | {"state": {"url": state}})
        )

    def run(self, *arguments):
        arguments = ["user", *map(str, arguments), "--config", str(self.config)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    def do(self, *commands):
        for command in commands:
            assert self.run(*shlex.split(command)).exit_code == 0

    def load(self, text, *flags):
        self.file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.run("import", self.file, *flags)

    def stored(self):
        listed = json.loads(self.run("list", "--json").stdout)["users"]
        return {user["username"]: user | {"created_at": None} for user in listed}


@pytest.fixture
def users(tmp_path, state_url):
    return Users(tmp_path, state_url)


def test_it_stores_what_the_single_commands_would(users, tmp_path):
    by_hand = Users(tmp_path / "other")
    by_hand.do(
        "add alice --no-token --name 'Ng, Alice' --email alice@acme.example",
        "join alice --tenant acme --role member --role admin",
        "join alice --tenant globex",
        "link alice --subject 00u1 --kernel-user usr-1 --tenant acme",
        "link alice --subject 00u2 --issuer https://idp.example",
        "add bob --no-token --name Böb",
    )
    changes = "2 user(s), 3 membership(s), 2 link(s), 1 kernel user(s)"

    assert users.load(PEOPLE, "--dry-run").stdout.startswith(f"would add {changes};")
    assert users.stored() == {}
    assert users.load(PEOPLE).stdout == f"added {changes}\n"
    assert users.stored() == by_hand.stored()
    assert users.load(PEOPLE).stdout.startswith("nothing to change")
    assert users.stored() == by_hand.stored()


def test_stored_users_gain_what_they_lack_and_no_other_tenant(users):
    users.do("add carol --no-token --tenant globex --role admin", "suspend carol")
    rows = "username,email,tenant,kernel_user\ncarol,c@acme.example,,usr-3\ndave,,globex,carol\n"

    assert users.load(rows).exit_code == 0

    carol, dave = users.stored().values()
    assert carol["suspended_at"]
    assert carol["email"] == "c@acme.example"
    assert carol["memberships"] == [
        {"tenant": "globex", "roles": ["admin"], "active": True, "kernel_user": "usr-3"}
    ]
    assert dave["memberships"][0]["kernel_user"] == "carol"


def test_every_mistake_is_reported_and_nothing_changes(users):
    users.load(PEOPLE)
    users.do("leave bob --tenant acme")
    before = users.stored()
    rows = [
        ("fine,Fine,,,,s-1,,k-1", None),
        ("fine,Other,,,,,,", "name: is 'Other', but row 2 has 'Fine'"),
        ("alice,,a@b,,,,,", "email: is 'a@b', but the state has 'alice@acme.example'"),
        ("alice,,,acme,member,,,", "roles: is 'member', but the state has 'admin member'"),
        ("alice,,,acme,,,,usr-2", "kernel_user: is 'usr-2', but the state has 'usr-1'"),
        ("alice,,,,admin,,,", "tenant: is empty, and could mean several"),
        ("bob,,,acme,,,,", "tenant: the user has left acme"),
        ("00u1,,,,,,,", "username: is a subject that belongs to the user alice"),
        ("usr-1,,,,,,,", "username: in acme the kernel user usr-1 belongs to the user alice"),
        ("a,,,,,00u1,,", "subject: belongs to the user alice"),
        ("b,,,,,s-1,,", "subject: belongs to the user fine"),
        ("c,,,,,fine,,", "subject: belongs to the user fine"),
        ("d,,,,,,,k-1", "kernel_user: in acme the kernel user k-1 belongs to the user fine"),
        ("e,,,initech,,,,", "tenant: tenant must be one of"),
        ("f,,,,,s-2,nowhere,", "realm: realm must be one of"),
        ("g,,,,,,main,", "realm: realm and issuer need a subject"),
        ("h,,,,Admin,,,", "roles: 'Admin' is not a role"),
        ("i,,nobody,,,,,", "email: email must be one address"),
        ("j,,,,,1.23E+20,,", "subject: 1.23E+20 is in scientific notation"),
        ("k,,,,,108234567890123000000,,", "subject: 108234567890123000000 has been rounded"),
        ("k2,,,,,4711.0,,", "subject: 4711.0 has gained a decimal point"),
        ("l,,,,,,,#N/A", "kernel_user: #N/A is a spreadsheet's error"),
        ("l2,,,,,bo\u0308b,,", "subject: has a loose accent"),
        ("m n,,,,,,,", "username: username may hold no space"),
        (",Nameless,,,,,,", "username: is empty"),
    ]
    text = "\n".join([PEOPLE.splitlines()[0], *(row for row, _ in rows)])

    result = users.load(text)

    expected = [f"row {number}, {cause}" for number, (_, cause) in enumerate(rows, 2) if cause]
    *reported, last = result.stderr.replace(f"{users.file}: ", "").splitlines()
    assert [line[: len(start)] for line, start in zip(reported, expected, strict=True)] == expected
    assert (result.exit_code, last) == (1, "error: 24 mistake(s); nothing was changed")
    assert users.load(text, "--dry-run").stderr == result.stderr
    assert users.stored() == before


def test_errors_are_capped(tmp_path):
    report = json.loads(Users(tmp_path).load("username\n" + "a b\n" * 150, "--json").stdout)
    assert (report["error_count"], len(report["errors"]), report["applied"]) == (150, 100, False)


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffusername,name,email,roles\r\n007,"Ng, Al",a@b,"x,y"\r\n',
        "User name;NAME;E-mail;Roles\r007;Ng, Al;a@b;x, y",
        "username\tname\temail\troles\n 007\xa0\t Ng, Al \ta@b\tx;y\n",
        "sep=|\nusername|name|email|roles\n007|Ng, Al|a@b|x y\n",
        '"Staff, by username";;\n;;\n;username;;name;email;roles;\n\n;007;;Ng, Al;a@b;x y;\n;;\n',
        '"user\nname",name,email,roles\n="007","Ng,\nAl",a@b,"x\ny"\n',
    ],
)
def test_a_file_is_read_as_spreadsheets_save_it(tmp_path, text):
    users = Users(tmp_path)
    users.load(text)
    (user,) = users.stored().values()
    assert (user["username"], user["name"], user["email"]) == ("007", "Ng, Al", "a@b")
    assert user["memberships"][0]["roles"] == ["x", "y"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("username\nzoë\n".encode("cp1252"), 'save it as "CSV UTF-8"'),
        ("username\nzoe\n".encode("utf-16"), 'save it as "CSV UTF-8"'),
        ("", "no header row"),
        ("username\nzo\xeb\nzoe\u0308\n", "row 3, username: username has a loose accent"),
        ("username\n", "no rows"),
        ("username,tennant\na,globex\n", "row 1: unknown column 'tennant'"),
        ("username,email,E-mail\na,,\n", "row 1: there are two columns for email"),
        ("username,name\na,Ng, Al\n", "row 2, column C: 'Al' has no heading"),
        ('username,name\na,"Al\nb,Bo\n', "row 2: a quote is not closed"),
        ('sep=,\nStaff\n\nusername,name\na,"A\nl"\n\nb b,\n', "row 6, username"),
    ],
)
def test_what_cannot_be_read_says_where_and_why(tmp_path, text, cause):
    result = Users(tmp_path).load(text)
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_a_column_can_be_left_out(tmp_path):
    users = Users(tmp_path)
    users.load("username,Cost centre\nalice,7\n", "--ignore-column", "cost centre")
    assert list(users.stored()) == ["alice"]


def test_a_running_gateway_acts_on_an_import_at_once(gateway, office, tmp_path):
    def read():
        return gateway.post("00u1", "core/read", office.diary.ids).status_code

    assert read() == 403
    result = Users(tmp_path / "far").load("username,subject\nalice,00u1\n", "--url", gateway.url)
    assert (result.exit_code, read()) == (0, 200)


def test_the_api_refuses_a_batch_with_a_mistake(gateway):
    def post(*rows):
        return gateway.post(bearer(ROOT_TOKEN), "/admin/import", {"rows": rows})

    refused = post({"username": "alice"}, {"username": "bob", "subject": ""})
    assert refused.status_code == 400
    assert "row 2, subject" in refused.json()["message"]
    assert post({"username": "alice"}).json()["added"]["users"] == 1
