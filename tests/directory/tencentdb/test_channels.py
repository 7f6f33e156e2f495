"""In a channel, no route shows what one of its members may not read."""

from tests.support.gateway import signed_in

OVERVIEW = "/api/v1/agent-overview/bootstrap"


def test_the_overview_counts_nobodys_agents(gateway, office):
    gateway.root("tenants/acme/channels/room", "PUT", members=["alice", "bob"])
    office.share(office.diary, "team")
    team, in_room = {"team_id": office.team}, signed_in("alice") | {"x-memory-channel": "room"}
    alone, in_company = (gateway.call(who, OVERVIEW, team) for who in ("alice", in_room))
    assert office.diary.agent in alone["counts"]
    assert in_company["counts"] == {}
    assert office.diary.id in str(in_company["assets"])
