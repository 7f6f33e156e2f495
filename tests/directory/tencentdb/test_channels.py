"""In a channel, no route shows what one of its members may not read."""

import pytest

from tests.directory.tencentdb.generate import ROUTES, build
from tests.directory.tencentdb.stage import WRITES
from tests.support.gateway import refusal, signed_in

OVERVIEW = "/api/v1/agent-overview/bootstrap"


def test_the_overview_counts_nobodys_agents(gateway, office):
    gateway.root("tenants/acme/channels/room", "PUT", members=["alice", "bob"])
    office.share(office.diary, "team")
    team, in_room = {"team_id": office.team}, signed_in("alice") | {"x-memory-channel": "room"}
    alone, in_company = (gateway.call(who, OVERVIEW, team) for who in ("alice", in_room))
    assert office.diary.agent in alone["counts"]
    assert in_company["counts"] == {}
    assert office.diary.id in str(in_company["assets"])


@pytest.mark.slow
@pytest.mark.parametrize("listener", ["bob", "dave"])
def test_no_route_shows_or_changes_what_is_the_askers_alone(stage, listener):
    """Each request is first made alone, which fills the caches. Dave is not in Alice's team."""
    stage.gateway.root("tenants/acme/channels/room", "PUT", members=["alice", listener])
    alice, estate, seen_alone = signed_in("alice"), stage.estate, set()
    hidden = estate.secrets | (estate.team_secrets if listener == "dave" else set())
    for route in ROUTES:
        request = build(route, estate)
        unsent = {secret for secret in hidden if secret not in str(request)}
        if route.is_read:
            alone, _ = stage.send(alice, request)
            assert alone.json()["code"] == 0, route.name
            seen_alone |= {secret for secret in unsent if secret in alone.text}
        before = stage.rows()
        response, reached = stage.send(alice | {"x-memory-channel": "room"}, request)
        assert not [secret for secret in unsent if secret in response.text], route.name
        assert (reached & WRITES, stage.rows()) == (set(), before), route.name
        if not route.is_read:
            assert refusal(response) == (403, "PROMOTION_REQUIRED"), route.name
    assert estate.skill.marker in seen_alone
