"""Clients that already send the kernel's own user key change only their URL."""

import pytest

from memwarden import ConfigError
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.office import KERNEL_KEY, Office
from tests.support.servers import Gate, eventually

KEY, SERVICE = "X-Tdai-User-Key", "X-Tdai-Service-Id"
REJECTED = (401, "BAD_CREDENTIAL")
OLD_BEARER = {"kernel_key": {"bearer": KERNEL_KEY}}


def keyed(office, user):
    return {KEY: office.keys[user], SERVICE: office.service}


@pytest.mark.parametrize("sent", [{}, bearer(KERNEL_KEY)])
def test_the_key_says_who_calls_with_or_without_the_old_bearer(deploy, ask, office, sent):
    gateway = deploy(auth=OLD_BEARER)
    assert ask(gateway, sent | keyed(office, "alice")) == "delivered"
    response = gateway.post(sent | keyed(office, "bob"), "core/read", office.diary.ids)
    assert refusal(response) == (403, "ASSET_NOT_ACCESSIBLE")
    assert [(each["rung"], each["user"]) for each in gateway.audit()] == [
        ("kernel-key", "alice"),
        ("kernel-key", "bob"),
    ]
    assert office.keys["alice"] not in gateway.audit_file.read_text()


def test_the_rung_is_off_unless_it_is_configured(gateway, ask, office):
    assert ask(gateway, keyed(office, "alice")) == (401, "NO_CREDENTIAL")


def test_neither_the_old_bearer_alone_nor_another_beside_a_key_is_enough(deploy, ask, office):
    gateway = deploy(auth=OLD_BEARER)
    assert ask(gateway, bearer(KERNEL_KEY) | {SERVICE: office.service}) == REJECTED
    assert ask(gateway, bearer("another") | keyed(office, "alice")) == REJECTED


@pytest.mark.parametrize("whose", ["lookup", "admin"])
def test_the_gateways_own_keys_are_nobodys(deploy, office, kernel, whose):
    gateway = deploy(auth=OLD_BEARER)
    assert refusal(gateway.whoami(keyed(office, whose))) == REJECTED
    assert kernel.seen == []


def test_nor_is_a_key_that_it_has_minted(deploy, office, kernel, background):
    gateway, gate = deploy(auth=OLD_BEARER), Gate()
    kernel.script("/v3/meta/asset/update", gate)
    change = {"asset_id": office.diary.id, "name": "n"}
    sharing = background(gateway.post, "alice", "meta/asset/update", change)
    (held,) = eventually(lambda: kernel.sent("/v3/meta/asset/update"))
    minted = {KEY: held.header(KEY.lower())[0], SERVICE: office.service}

    assert office.call("meta/auth/verify", user_key=minted[KEY])["valid"]
    assert refusal(gateway.whoami(minted)) == REJECTED
    gate.open()
    assert sharing.result().status_code == 200


def test_a_key_goes_only_to_the_tenant_that_its_service_id_names(deploy, http, office, kernel):
    globex = Office(http, kernel.url)
    gateway = deploy(auth=OLD_BEARER, tenants={"globex": globex.as_tenant()})

    assert gateway.whoami(keyed(globex, "alice")).json()["tenant"] == "globex"
    assert refusal(gateway.whoami(keyed(globex, "alice") | {SERVICE: office.service})) == REJECTED
    other = gateway.post(keyed(globex, "alice"), "core/read", office.diary.ids)
    assert refusal(other) == (404, "BLOCK_NOT_FOUND")
    kernel.reset()
    assert refusal(gateway.whoami(keyed(globex, "alice") | {SERVICE: "unheard-of"})) == REJECTED
    assert kernel.seen == []


def test_only_the_listed_tenants_admit_keys(deploy, http, office, kernel):
    globex = Office(http, kernel.url)
    rung = {"kernel_key": {"tenants": ["globex"]}}
    gateway = deploy(auth=rung, tenants={"globex": globex.as_tenant()})
    assert gateway.whoami(keyed(globex, "bob")).status_code == 200
    assert refusal(gateway.whoami(keyed(office, "bob"))) == REJECTED


def test_their_own_key_serves_for_a_write_so_no_admin_key_is_needed(deploy, office, kernel):
    gateway = deploy(auth=OLD_BEARER, tenants={"acme": {"admin_key": None}})
    change = {"asset_id": office.diary.id, "visibility": "team"}

    refused = gateway.post(keyed(office, "bob"), "meta/asset/update", change)
    gateway.call(keyed(office, "alice"), "meta/asset/update", change)

    assert refusal(refused) == (403, "NOT_ASSET_OWNER")
    (sent,) = kernel.sent("/v3/meta/asset/update")
    assert sent.header(KEY.lower()) == [office.keys["alice"]]


def test_a_revoked_key_stops_working(deploy, office):
    gateway = deploy(auth=OLD_BEARER, cache={"facts_ttl": 0})
    spare = office.call("meta/user-key/create", "alice", name="spare")
    headers = {KEY: spare["key_value"], SERVICE: office.service}
    assert gateway.whoami(headers).status_code == 200
    office.call("meta/user-key/revoke", "alice", key_id=spare["key_id"])
    assert refusal(gateway.whoami(headers)) == REJECTED


def test_the_linked_user_is_the_caller_and_can_be_suspended(with_users, office):
    gateway = with_users(auth=OLD_BEARER)
    gateway.add_user("ann")
    gateway.root("users/ann/link", kernel_user="alice")
    me = gateway.whoami(keyed(office, "alice")).json()
    assert (me["user"], me["kernel_user"]) == ("ann", "alice")

    gateway.root("users/ann/suspend")
    assert refusal(gateway.whoami(keyed(office, "alice"))) == (403, "SUSPENDED")


def test_a_key_does_not_become_the_stored_user_of_the_same_name(with_users, office, kernel):
    gateway = with_users(auth=OLD_BEARER)
    stored_bob = gateway.add_user("bob")
    gateway.root("users/bob/link", kernel_user="alice")

    response = gateway.post(keyed(office, "bob"), "core/read", office.diary.ids)

    assert refusal(response) == (403, "ASSET_NOT_ACCESSIBLE")
    assert kernel.sent("/v3/core/read") == []
    assert office.diary.marker in str(gateway.call(stored_bob, "core/read", office.diary.ids))


def test_nor_is_it_in_their_channels(with_users, office, kernel):
    gateway = with_users(auth=OLD_BEARER)
    stored_bob = gateway.add_user("bob")
    gateway.root("users/bob/link", kernel_user="alice")
    gateway.root("tenants/acme/channels/red", "PUT", members=["bob"])
    other_bob, red = keyed(office, "bob"), {"x-memory-channel": "red"}
    his = office.new_memory("bob")

    def channels(who):
        return gateway.http.get(f"{gateway.url}/memwarden/channels", headers=who).json()["channels"]

    assert [len(channels(who)) for who in (stored_bob, keyed(office, "alice"))] == [1, 1]
    assert channels(other_bob) == []
    assert refusal(gateway.post(other_bob, "core/read", his.ids, red))[1] == "NOT_IN_CHANNEL"
    assert kernel.sent("/v3/core/read") == []
    assert his.marker in gateway.post(other_bob, "core/read", his.ids).text


@pytest.mark.parametrize(
    ("method", "route", "change", "refused"),
    [
        ("POST", "users/ann/suspend", {}, "SUSPENDED"),
        ("PUT", "users/ann/memberships/acme", {"active": False}, "WRONG_TENANT"),
    ],
)
def test_someone_who_is_locked_out_by_a_linked_id_loses_that_ids_key(
    with_users, ask, office, method, route, change, refused
):
    gateway, key = with_users(auth=OLD_BEARER), keyed(office, "alice")
    gateway.add_user("ann")
    gateway.root("users/ann/link", subject="alice")
    assert ask(gateway, key) == "delivered"
    gateway.root(route, method, **change)
    assert ask(gateway, key) == (403, refused)
    gateway.root("users/ann/link", kernel_user="bob")
    assert ask(gateway, key) == "delivered"


@pytest.mark.slow
def test_so_does_someone_whose_linked_id_is_in_another_realm(with_users, office, kernel):
    """The kernel knew them by an encoded id until they were added, in order to be suspended."""
    gateway = with_users(auth={"kernel_key": {}, "proxy": {"realm": "partner"}})
    user = gateway.whoami(signed_in("ann@x.io")).json()["kernel_user"]
    office.hire(user)
    key, hers = keyed(office, user), office.new_memory(user, office.found_team(user))
    gateway.add_user("ann")
    gateway.root("users/ann/link", subject="ann@x.io", realm="partner")
    assert hers.marker in gateway.post(key, "core/read", hers.ids).text

    gateway.root("users/ann/suspend")
    kernel.reset()
    assert refusal(gateway.post(key, "core/read", hers.ids)) == (403, "SUSPENDED")
    assert kernel.sent("/v3/core/read") == []


def test_a_key_is_not_in_the_channels_of_another_tenants_user_with_that_linked_id(
    with_users, http, office, kernel
):
    globex = Office(http, kernel.url)
    gateway = with_users(auth=OLD_BEARER, tenants={"globex": globex.as_tenant()})
    gateway.add_user("alice", tenant="globex")
    gateway.root("users/alice/link", subject="dave")
    gateway.root("tenants/acme/channels/red", "PUT", members=["alice"])

    def members(who):
        return refusal(gateway.http.get(f"{gateway.url}/memwarden/channels/red", headers=who))

    assert members(signed_in("dave")) == members(keyed(office, "alice")) == (200, None)
    assert members(keyed(office, "dave")) == (403, "NOT_IN_CHANNEL")


def test_a_user_token_may_stand_where_the_key_did_and_never_reaches_the_kernel(
    with_users, ask, office, kernel
):
    gateway = with_users(auth=OLD_BEARER)
    token = gateway.root("users", username="alice", tenant="acme")["token"]
    assert ask(gateway, bearer(KERNEL_KEY) | {KEY: token}) == "delivered"
    assert gateway.call({}, "meta/auth/verify", {"user_key": token})["user"]["user_id"] == "alice"
    assert gateway.call("bob", "meta/auth/verify", {"user_key": token})["valid"] is False
    assert token not in str(kernel.seen)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"auth": {"kernel_key": {"tenants": ["nope"]}}}, "'nope' is not one of: acme"),
        ({"auth": {"kernel_key": {"bearer": "same"}, "root_token": "same"}}, "must differ"),
        ({"tenants": {"acme": {"create_users": True, "admin_key": None}}}, "with create_users"),
    ],
)
def test_wrong_settings(deploy, changes, expected):
    with pytest.raises(ConfigError, match=expected):
        deploy(**changes)


def test_two_kernels_with_one_service_id_cannot_both_admit_keys(deploy, office, mock):
    twin = {
        "upstreams": {"other": {"profile": "tencentdb", "url": mock.url}},
        "tenants": {"globex": office.as_tenant() | {"upstream": "other"}},
    }
    with pytest.raises(ConfigError, match="must leave out acme or globex"):
        deploy(auth=OLD_BEARER, **twin)
