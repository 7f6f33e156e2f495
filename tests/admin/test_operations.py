"""The admin API: who may use it, what it refuses, and what it records."""

import re

import pytest

from memwarden.admin.operations import OPERATIONS
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.settings import ROOT_TOKEN


@pytest.fixture
def gateway(with_users, issuer):
    return with_users(auth={"jwt": [issuer.settings()]})


def everyone(gateway):
    return gateway.root("users", "GET")["users"]


def test_only_root_reaches_any_route(gateway, issuer):
    admin = gateway.add_user("alice", roles=["admin"])
    gateway.add_user("root")
    before = everyone(gateway)
    routes = [("GET", "openapi.json"), ("GET", "no/such/route")]
    for operation in OPERATIONS.values():
        path = "/".join(operation.pattern.segments[1:])
        routes.append((operation.pattern.method, re.sub(r"\{\w+\}", "alice", path)))

    for method, route in routes:
        for who in (admin, signed_in("root"), bearer(issuer.token("root"))):
            assert refusal(gateway.admin(route, {}, method, who)) == (403, "ROOT_ONLY")
        assert refusal(gateway.admin(route, {}, method, {})) == (401, "NO_CREDENTIAL")
        assert gateway.admin(route, {}, method, bearer(ROOT_TOKEN[:-1])).status_code == 401
    assert everyone(gateway) == before


def test_a_user_is_shown_as_they_were_given(gateway):
    name, username = "Zoë O'Neil \u200d<b>", "张三+a%b?c#d@x.io"
    gateway.root("users", username=username, name=name, email="z@x.io", token=False)

    user = gateway.root("users/张三+a%25b%3Fc%23d@x.io", "GET")["user"]

    assert user.pop("created_at").endswith("Z")
    assert user == {
        "username": username,
        "name": name,
        "email": "z@x.io",
        "suspended_at": None,
        "memberships": [
            {"tenant": "acme", "roles": ["member"], "active": True, "kernel_user": None}
        ],
        "links": [],
        "tokens": [],
    }


def test_the_list_is_paged_to_the_end(gateway):
    names = ["a", "B", "b", "é", "a.b"]
    for name in names:
        gateway.add_user(name)
    listed, after = [], ""
    while after is not None:
        page = gateway.root(f"users?limit=2&after={after}", "GET")
        listed, after = listed + [user["username"] for user in page["users"]], page["next"]
    assert sorted(listed) == sorted(names)


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("POST users", {}, 400, "missing required field `username`"),
        ("POST users", [], 400, "Expected `object`"),
        ("POST users", {"username": "a b"}, 400, "no space"),
        ("POST users", {"username": "a/b"}, 400, "slash"),
        ("POST users", {"username": "zoe\u0308"}, 400, "loose accent"),
        ("POST users", {"username": ".."}, 400, "printable"),
        ("POST users", {"username": "a\0"}, 400, "printable"),
        ("POST users", {"username": "\ud83d"}, 400, ""),
        ("POST users", {"username": "c", "name": "two\nlines"}, 400, "one line"),
        ("POST users", {"username": "c", "email": "a@b@c"}, 400, "one @"),
        ("POST users", {"username": "c", "tenant": "ACME"}, 400, "one of: acme"),
        ("POST users", {"username": "c", "roles": ["a b"]}, 400, "a role is a lower-case letter"),
        ("POST users", {"username": "c", "roles": ["a\n"]}, 400, "a role is a lower-case letter"),
        ("POST users", {"username": "c", "readonly": True}, 400, "unknown field `readonly`"),
        ("POST users", {"username": "alice"}, 409, "belongs to the user alice"),
        ("POST users", {"username": "123"}, 409, "belongs to the user alice"),
        ("POST users", {"username": "usr-1"}, 409, "kernel user already belongs to the user alice"),
        ("POST users/carol/suspend", None, 404, "add them first"),
        ("POST users/bob/expire", None, 404, "suspend them"),
        ("POST users/alice/expire", {"label": "laptop"}, 404, "one of: default"),
        ("POST users/alice/expire?label=laptop", None, 400, "in the body"),
        ("POST users/alice/tokens", {"label": "My Laptop"}, 400, "a label is up to 64"),
        ("POST users/bob/link", {"kernel_user": "sk-mem-" + "a" * 32}, 400, "looks like a token"),
        ("POST users/bob/link", {"subject": "eyJhbGc.eyJzdWI.c2ln"}, 400, "looks like a token"),
        ("POST users/alice/tokens", {}, 409, "labelled default"),
        ("POST users/alice/tokens", {"label": "x", "lifetime": 0}, 400, ">= 1"),
        ("POST users/alice/tokens", {"label": "x", "read_only": "yes"}, 400, "Expected `bool`"),
        ("POST users/alice/tokens", {"label": "x", "agent": ""}, 400, "agent must"),
        ("POST users/alice/tokens", {"label": "x", "tenant": "globex"}, 400, "not a member"),
        ("POST users/bob/link", {}, 400, "subject, kernel_user or both"),
        ("POST users/bob/link", {"subject": "123"}, 409, "belongs to the user alice"),
        ("POST users/bob/link", {"subject": "alice"}, 409, "belongs to the user alice"),
        ("POST users/bob/link", {"subject": " 9"}, 400, "not padded"),
        ("POST users/bob/link", {"subject": "9", "realm": "mian"}, 400, "one of: main"),
        ("POST users/bob/link", {"subject": "9", "kernel_user": "usr-1"}, 409, "user alice"),
        ("POST users/alice/link", {"kernel_user": "bob"}, 409, "belongs to the user bob"),
        ("POST users/bob/unlink", {"subject": "123"}, 404, "no such link"),
        ("POST users/bob/unlink", {"subject": "bob"}, 404, "no such link"),
        ("POST users/bob/unlink", {"tenant": "acme"}, 404, "no such link"),
        ("PUT users/bob/memberships/globex", {}, 400, "one of: acme"),
        ("GET users?limit=0", None, 400, ">= 1"),
        ("DELETE users/bob", None, 404, "openapi.json"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(gateway, request_line, body, status, cause):
    gateway.add_user("alice")
    gateway.root("users/alice/link", subject="123", kernel_user="usr-1")
    gateway.root("users", username="bob", token=False)
    before, (method, route) = everyone(gateway), request_line.split()

    response = gateway.admin(route, body, method)

    assert refusal(response) == (status, response.json()["error"])
    assert cause in response.json()["message"]
    assert everyone(gateway) == before


def test_without_a_pepper_no_token_and_no_half_made_user(with_users):
    gateway = with_users(auth={"token_pepper": None})
    assert refusal(gateway.admin("users", {"username": "alice"})) == (503, "NO_PEPPER")
    assert gateway.root("users", username="alice", token=False)["username"] == "alice"


def test_of_those_who_race_for_a_name_one_gets_it(gateway, background):
    racing = [background(gateway.admin, "users", {"username": "alice"}) for _ in range(12)]
    assert sorted(each.result().status_code for each in racing) == [200] + [409] * 11


def test_the_audit_log_shows_for_whom_root_issued_a_token(gateway):
    gateway.add_user("alice", name="Alice Liddell")
    token = gateway.root("users/alice/tokens", label="borrowed")["token"]

    record = gateway.audit()[-1]
    assert (record["rung"], record["decision"]) == ("root", "allow")
    assert record["route"] == "POST /admin/users/{username}/tokens"
    assert record["resource"] == ["username:alice", "label:borrowed"]
    gateway.root("import", rows=[{"username": "bob"}], dry_run=True)
    assert gateway.audit()[-1]["resource"] == ["rows:1", "dry_run:true"]
    gateway.root("users/alice/memberships/acme", "PUT", active=False)
    assert gateway.audit()[-1]["resource"] == ["username:alice", "tenant:acme", "active:false"]
    gateway.admin(f"users/alice/tokens/{token}", method="DELETE")
    assert not re.search("mwu_|Liddell", gateway.audit_file.read_text())


def test_the_description_covers_every_operation_and_its_references_resolve(deploy):
    described = deploy().root("openapi.json", "GET")
    listed = {
        f"{verb.upper()} {path}" for path, verbs in described["paths"].items() for verb in verbs
    }
    references = set(re.findall(r"#/components/schemas/(\w+)", str(described)))

    assert listed == {operation.pattern.text for operation in OPERATIONS.values()}
    assert {"NewUser", "Outcome", "Error"} <= references <= set(described["components"]["schemas"])
    assert [each["name"] for each in described["paths"]["/admin/users"]["get"]["parameters"]] == [
        "after",
        "limit",
    ]
