import base64
import io
import json
from zipfile import ZipFile

import pytest

from tests.sample_kernel.harness import column, recipe


def code(kernel, route, **body):
    status, reply = kernel.send(f"/v3/skill/{route}", json.dumps(body))
    assert status == 200
    return reply["code"]


@pytest.fixture
def jam(kernel, office):
    picture = {"path": "jar.png", "content": "/wD+", "encoding": "base64"}
    fields = {"name": "jam", "content": recipe("jam"), "resources": [picture]}
    return {"skill_id": kernel("skill/create", **fields, **office.ids)["skill_id"]}


def test_the_asset_is_the_agent_owners_whoever_writes(kernel, office):
    ids = office.ids | {"user_id": "dave"}
    skill = kernel("skill/create", name="jam", content=recipe("jam"), **ids)
    asset = office.bob("meta/asset/get", asset_id=skill["skill_id"])
    assert (skill["owner_user_id"], asset["owner_user_id"]) == ("dave", "alice")
    bound = office.bob("meta/agent-fixed-asset/list", agent_id=office.agent)["items"]
    assert skill["skill_id"] in column(bound, "asset_id")


def test_a_read_brings_a_deleted_asset_back(kernel, office, jam):
    office.alice("meta/asset/delete", asset_ids=[jam["skill_id"]])
    kernel("skill/get", **jam)
    assert office.bob("meta/asset/get", asset_id=jam["skill_id"])["visibility"] == "private"


def test_delete_removes_every_version_and_the_asset(kernel, office, jam):
    kernel("skill/update", expected_version=1, content=recipe("jam", "Stir."), **jam, **office.ids)
    assert kernel("skill/get", version=1, **jam)["is_head"] is False
    kernel("skill/delete", expected_version=2, **jam)
    assert code(kernel, "versions", **jam) == 40401
    assert office.alice.refusal("meta/asset/get", asset_id=jam["skill_id"])[0] == 404


def test_a_skill_with_no_ids_is_kept_although_the_reply_is_an_error(kernel):
    assert code(kernel, "create", name="stray", content=recipe("stray")) == 50001
    stray = kernel("skill/get-by-name", team_id="default", agent_id="default", skill_name="stray")
    assert stray["owner_user_id"] == "default"


def test_a_skill_for_an_unknown_agent_is_not_kept(kernel, office):
    ids = office.ids | {"agent_id": "agt-nobody"}
    assert code(kernel, "create", name="jam", content=recipe("jam"), **ids) == 50001
    assert kernel("skill/list", team_id=office.team)["total"] == 0


def test_business_errors(kernel, office, jam):
    write = office.ids | jam | {"expected_version": 1}
    outside = {"path": "../x", "content": "", "encoding": "utf-8"}
    assert code(kernel, "list", agent_id=office.agent) == 40001
    assert code(kernel, "create", name="jam", content=recipe("jam"), **office.ids) == 42201
    assert code(kernel, "update", content="no front matter", **write) == 42203
    assert code(kernel, "update", content=recipe("jelly"), **write) == 40001
    assert code(kernel, "patch", old_string="jam", new_string="x", **write) == 42202
    assert code(kernel, "files/write", files=[outside], **write) == 40001
    assert code(kernel, "update", content=recipe("jam", "x"), expected_version=1, **jam) == 50001


def test_the_filters_agent_replaces_the_requests(kernel, office, jam):
    mine = {"team_id": office.team, "agent_id": office.new_agent("bob")[0], "user_id": "bob"}
    assert "(none)" in kernel("skill/listing", **mine)["listing"]
    found = kernel("skill/list", filters={"owner_agent_id": office.agent}, **mine)["items"]
    assert column(found, "skill_id") == [jam["skill_id"]]


def test_an_export_holds_the_text_and_the_files(kernel, jam):
    with ZipFile(io.BytesIO(base64.b64decode(kernel("skill/export", **jam)["zip_base64"]))) as got:
        assert got.read("jam/SKILL.md").decode() == recipe("jam")
        assert got.read("jam/jar.png") == b"\xff\x00\xfe"
