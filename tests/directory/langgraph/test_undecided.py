"""The profile has decided every route in the real server's OpenAPI document."""

import pytest

pytestmark = pytest.mark.programs


def test_check_finds_nothing_undecided(gateway, operator):
    (surface,) = operator.json("check", "--upstream")["upstreams"].values()
    assert surface["routes"] > 40
    assert (surface["undecided"], surface["taken_for"]) == ([], {})
