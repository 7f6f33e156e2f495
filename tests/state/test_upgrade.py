"""A database from before shares and channels keeps working."""

from sqlalchemy import text

from memwarden.config.values import Secret
from memwarden.identity.user_tokens import hash_token, new_token, pepper_id
from memwarden.state.claims import Claim, find_claim
from memwarden.state.entries import Entries, Entry
from memwarden.state.schema import REVISION
from tests.support.gateway import bearer
from tests.support.settings import PEPPER
from tests.support.state import connected, contents, prepare

ROWS = (
    "users (username, realm, created_at) VALUES ('alice', 'main', 1)",
    "identities (realm, subject, username) VALUES ('main', 'alice', 'alice')",
    "memberships (username, tenant, roles, active, kernel_user, linked)"
    " VALUES ('alice', 'acme', 'member', true, 'alice', false)",
    "tokens (hash, pepper_id, username, label, created_at, read_only)"
    " VALUES (:hash, :pepper, 'alice', 'default', 1, false)",
    """claims VALUES ('core', 'memory', '["t","a"]', 'acme', 'alice', 'default', 1)""",
    """claims VALUES ('core', 'skill', '["s"]', 'acme', 'alice', NULL, 1)""",
)


def test_a_database_of_the_second_schema_keeps_its_tokens_and_claims(
    state_url, with_users, office, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("memwarden.state.migrate.REVISION", "0002")
        assert prepare(state_url) == "0002"
    token, pepper = new_token(), Secret(PEPPER)
    values = {"hash": hash_token(token, pepper), "pepper": pepper_id(pepper)}
    with connected(state_url) as db:
        for row in ROWS:
            db.execute(text(f"INSERT INTO {row}"), values)
    before = contents(state_url)

    assert prepare(state_url) == REVISION
    after = contents(state_url)
    for table in ("users", "identities", "memberships", "tokens", "claims"):
        assert {row[: len(before[table][0])] for row in after[table]} == {
            *map(tuple, before[table])
        }
    with connected(state_url) as db:
        claim = Claim("memory", ("t", "a"), "acme", "alice", "default")
        assert find_claim(db, "core", "memory", ("t", "a")) == claim
        assert Entries(db, "core").get("skill", "s") == Entry("skill", "s", "acme", "alice")

    gateway, alice = with_users(), bearer(token)
    assert gateway.post(alice, "core/read", office.diary.ids).status_code == 200
    manage = gateway.http.put(
        f"{gateway.url}/memwarden/channels/team", json={"members": []}, headers=alice
    )
    assert manage.headers["x-memwarden-reason"] == "NOT_CHANNEL_MANAGER"
