"""People sign in through a real oauth2-proxy and a real nginx, and nobody can pass for another."""

import json
import secrets
from dataclasses import replace

import pytest

from tests.programs.front_ends import Site
from tests.programs.provider import Provider
from tests.support.gateway import on_the_wire, refusal
from tests.support.office import KERNEL_KEY
from tests.support.servers import tapped

pytestmark = pytest.mark.programs

READ, WRITE = "/v3/core/read", "/v3/core/write"
STAFF = "acme-staff"
THE_GATEWAYS_OWN_HEADERS = [
    "accept",
    "accept-encoding",
    "authorization",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    "x-tdai-service-id",
]
NOT_THEIRS = 403, "ASSET_NOT_ACCESSIBLE"


def forgeries(names, forged, own):
    """Ways to claim that the headers in `names` hold `forged`, where they should hold `own`."""
    return {
        "once": [(name, forged) for name in names],
        "lower case": [(name.lower(), forged) for name in names],
        "upper case": [(name.upper(), forged) for name in names],
        "underscores": [(name.replace("-", "_"), forged) for name in names],
        "one underscore": [(name.replace("-", "_", 1), forged) for name in names],
        "repeated, first": [(name, value) for name in names for value in (forged, own)],
        "repeated, last": [(name, value) for name in names for value in (own, forged)],
        "comma, first": [(name, f"{forged},{own}") for name in names],
        "comma, last": [(name, f"{own}, {forged}") for name in names],
    }


USER_HEADERS = ["X-Forwarded-User", "X-Auth-Request-User"]
GROUP_HEADERS = ["X-Forwarded-Groups", "X-Auth-Request-Groups"]
AS_ALICE = forgeries(USER_HEADERS, "alice", "bob") | {
    "other claims": [
        (f"{prefix}-{claim}", "alice")
        for prefix in ("X-Forwarded", "X-Auth-Request")
        for claim in ("Email", "Preferred-Username")
    ],
    "other products": [
        (name, "alice")
        for name in ("Remote-User", "X-authentik-uid", "X-Pomerium-Claim-Sub", "X-Tdai-User-Id")
    ],
    "the gateway's own": [
        ("X-Memory-Actor-User", "alice"),
        ("X-Memory-Actor-Issuer", "alice"),
        ("X-Memory-Actor-Sub", "alice"),
        ("X-Memory-Actor-Tenant", "acme"),
    ],
    "a guessed secret": [
        ("X-Proxy-Secret", "a-guess"),
        ("Authorization", "Bearer a-guess"),
        *((name, "alice") for name in USER_HEADERS),
    ],
}
AS_STAFF = forgeries(GROUP_HEADERS, STAFF, "visitors") | {
    "a tenant": [("X-Memory-Tenant", "acme"), ("X-Memory-Actor-Tenant", "acme")],
}
HEALTH_CHECK = [
    ("User-Agent", "GoogleHC/1.0"),
    ("X-Forwarded-Uri", "/healthz"),
    ("X-Forwarded-For", "127.0.0.1"),
]
FROM_ANOTHER_SITE = {
    "cross-site": [("Origin", "https://other.example"), ("Sec-Fetch-Site", "cross-site")],
    "a sibling": [("Origin", "https://wiki.acme.example"), ("Sec-Fetch-Site", "same-site")],
    "no fetch metadata": [("Origin", "https://other.example")],
    "a sandbox": [("Origin", "null")],
}


def each_of(cases):
    return pytest.mark.parametrize("forged", cases.values(), ids=cases)


def only(*front_ends):
    return pytest.mark.parametrize("front_end", front_ends, indirect=True)


@pytest.fixture(scope="module")
def provider():
    with tapped() as tap:
        yield Provider(tap)


@pytest.fixture(scope="module", params=["oauth2_proxy", "nginx", "id_token"])
def front_end(request, tmp_path_factory, provider, host):
    site = Site(tmp_path_factory.mktemp(request.param), provider.url, host.url)
    with getattr(site, request.param)() as front_end:
        yield front_end


@pytest.fixture
def gateway(start, settings, front_end):
    """The gateway's own port."""
    return start(settings | {"auth": front_end.auth})


@pytest.fixture
def front(gateway, front_end):
    """The same gateway, through the front end."""
    return replace(gateway, url=front_end.url)


@pytest.fixture
def sign_in(provider, front_end):
    def sign_in(user, groups=(STAFF,)):
        return [("Cookie", provider.sign_in(front_end.url, user, groups))]

    return sign_in


def read(server, headers, memory):
    return server.raw(on_the_wire(READ, headers, memory.ids))


def write(server, headers, memory):
    return server.raw(on_the_wire(WRITE, headers, memory.ids | {"content": "tea at four"}))


def read_with_trailers(server, headers, memory, trailers):
    body = json.dumps(memory.ids)
    fields = "".join(f"{name}: {value}\r\n" for name, value in trailers)
    framing = [("Transfer-Encoding", "chunked"), ("Trailer", ", ".join(dict(trailers)))]
    chunks = f"{len(body):x}\r\n{body}\r\n0\r\n{fields}\r\n"
    return server.raw(on_the_wire(READ, headers + framing, chunks.encode()))


def callers(gateway):
    return [record["user"] for record in gateway.audit()]


def test_a_person_reaches_their_own_memory(front, sign_in, office, kernel):
    alice = sign_in("alice")
    assert write(front, alice, office.diary).is_success
    assert "tea at four" in read(front, alice, office.diary).text
    assert [each.path for each in kernel.forwarded] == [WRITE, READ]


def test_another_person_does_not(front, sign_in, office, kernel):
    bob = sign_in("bob")
    assert refusal(read(front, bob, office.diary)) == NOT_THEIRS
    assert write(front, bob, office.diary).status_code == 403
    assert callers(front) == ["bob", "bob"]
    assert kernel.forwarded == []


def test_a_name_need_not_be_ascii(front, sign_in, office, kernel):
    name = "Zoë-山田"
    office.hire(name)
    memory = office.new_memory(name, office.found_team(name))
    assert memory.marker in read(front, sign_in(name), memory).text
    assert read(front, sign_in("Zoe-山田"), memory).status_code == 403
    assert [each.body for each in kernel.forwarded] == [memory.ids]


def test_a_person_may_be_in_hundreds_of_groups(front, sign_in, office):
    groups = [*(secrets.token_hex(18) for _ in range(200)), STAFF]
    assert office.diary.marker in read(front, sign_in("alice", groups), office.diary).text


@only("id_token")
def test_the_preset_reads_what_oauth2_proxy_sends_by_default(
    start, settings, front_end, sign_in, office
):
    proxy = {
        "preset": "oauth2-proxy",
        "peers": ["127.0.0.1"],
        "groups": {STAFF: {"tenant": "acme"}},
    }
    front = replace(start(settings | {"auth": {"proxy": proxy}}), url=front_end.url)
    assert office.diary.marker in read(front, sign_in("alice"), office.diary).text
    assert refusal(read(front, sign_in("bob") + AS_ALICE["once"], office.diary)) == NOT_THEIRS


class TestGroups:
    def test_one_among_others_gives_the_tenant(self, front, sign_in, office):
        alice = sign_in("alice", ["visitors", STAFF, "Gäste und Freunde"])
        assert office.diary.marker in read(front, alice, office.diary).text
        assert [record["tenant"] for record in front.audit()] == ["acme"]

    @pytest.mark.parametrize("groups", [[], ["visitors"]], ids=["in none", "in another"])
    @each_of({"nothing": []} | AS_STAFF)
    def test_cannot_be_claimed(self, front, sign_in, office, kernel, groups, forged):
        response = read(front, sign_in("alice", groups) + forged, office.diary)
        assert refusal(response) == (403, "NO_TENANT")
        assert kernel.seen == []

    def test_cannot_be_claimed_in_trailers(self, front, sign_in, office, kernel):
        response = read_with_trailers(front, sign_in("alice", []), office.diary, AS_STAFF["once"])
        assert refusal(response) == (403, "NO_TENANT")
        assert kernel.seen == []


@only("id_token")
class TestAnIdToken:
    """It keeps apart the names that a plain header runs together."""

    def test_keeps_a_comma_in_a_group(self, front, sign_in, office):
        alice = sign_in("alice", [f"visitors,{STAFF}"])
        assert refusal(read(front, alice, office.diary)) == (403, "NO_TENANT")

    def test_keeps_a_space_after_a_subject(self, front, sign_in, office, kernel):
        assert read(front, sign_in("alice "), office.diary).status_code in (401, 403)
        assert kernel.forwarded == []


class TestSomeoneSignedIn:
    @each_of(AS_ALICE)
    def test_stays_who_they_are(self, front, sign_in, office, kernel, forged):
        assert refusal(read(front, sign_in("bob") + forged, office.diary)) == NOT_THEIRS
        assert callers(front) == ["bob"]
        assert kernel.forwarded == []

    def test_stays_who_they_are_with_trailers(self, front, sign_in, office, kernel):
        response = read_with_trailers(front, sign_in("bob"), office.diary, AS_ALICE["once"])
        assert refusal(response) == NOT_THEIRS
        assert callers(front) == ["bob"]
        assert kernel.forwarded == []

    @pytest.mark.parametrize(
        "names",
        [USER_HEADERS, GROUP_HEADERS, ["X-Proxy-Secret"], ["Authorization"]],
        ids=lambda names: names[0],
    )
    def test_gains_nothing_by_having_a_header_dropped(self, front, sign_in, office, kernel, names):
        forged = [*AS_ALICE["underscores"], *AS_ALICE["the gateway's own"], *AS_ALICE["once"]]
        headers = [*sign_in("bob"), *forged, ("Connection", ", ".join(names))]
        assert read(front, headers, office.diary).status_code in (401, 403)
        assert callers(front) in (["bob"], [None])
        assert kernel.forwarded == []

    def test_sends_the_kernel_no_credential_or_claim(self, front, sign_in, office, kernel):
        own = office.new_memory("bob")
        forged = [header for headers in (AS_ALICE | AS_STAFF).values() for header in headers]
        assert write(front, sign_in("bob") + forged, own).is_success
        (seen,) = kernel.forwarded
        assert sorted(name for name, _ in seen.headers) == THE_GATEWAYS_OWN_HEADERS
        assert seen.body["user_id"] == "bob"
        assert seen.header("authorization") == [f"Bearer {KERNEL_KEY}"]


class TestSomeoneNotSignedIn:
    @each_of({"nothing": [], "a health check": HEALTH_CHECK} | AS_ALICE)
    def test_is_stopped_by_the_front_end(self, front, office, kernel, forged):
        assert read(front, forged, office.diary).status_code in (401, 403)
        assert not front.audit_file.exists()
        assert kernel.seen == []

    def test_cannot_alter_a_cookie(self, front, sign_in, office):
        ((name, cookie),) = sign_in("alice")
        session, time, signature = cookie.split("|")
        extended = f"{session}|{int(time) + 1}|{signature}"
        assert read(front, [(name, extended)], office.diary).status_code in (401, 403)
        assert not front.audit_file.exists()


class TestTheGatewaysOwnPort:
    @each_of({"a health check": HEALTH_CHECK} | AS_ALICE)
    def test_believes_no_header(self, gateway, office, kernel, forged):
        assert read(gateway, forged + AS_STAFF["once"], office.diary).status_code == 401
        assert kernel.seen == []

    def test_takes_no_cookie(self, gateway, sign_in, office, kernel):
        headers = sign_in("alice") + AS_ALICE["once"] + AS_STAFF["once"]
        assert refusal(read(gateway, headers, office.diary)) == (401, "NO_CREDENTIAL")
        assert kernel.seen == []


class TestABrowser:
    @each_of(FROM_ANOTHER_SITE)
    def test_cannot_be_ridden_by_another_site(self, front, sign_in, office, kernel, forged):
        headers = [*sign_in("alice"), ("Content-Type", "text/plain"), *forged]
        assert refusal(write(front, headers, office.diary)) == (403, "CROSS_ORIGIN")
        assert kernel.seen == []

    def test_may_post_from_the_front_ends_own_pages(self, front, sign_in, office):
        own_page = [("Origin", front.url), ("Sec-Fetch-Site", "same-origin")]
        assert write(front, sign_in("alice") + own_page, office.diary).is_success
