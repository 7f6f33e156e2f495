"""Each kernel's quick start, taken from its page. The pages show Alice's success and Bob's refusal;
these tests add what the kernel received. They need bash, curl, jq and openssl."""

import os
import re
from contextlib import nullcontext
from pathlib import Path

import pytest

from memwarden.sample_kernel import create_kernel
from tests.docs.pages import ROOT, blocks, page, sections
from tests.docs.terminal import RESTART, follow
from tests.support.ai_memory import PROXY_TOKEN, AiMemory
from tests.support.hindsight.server import hindsight_server
from tests.support.langgraph.relay import relayed
from tests.support.langgraph.server import langgraph_server
from tests.support.panel import create_panel
from tests.support.provider import KEYS
from tests.support.servers import tapped
from tests.support.xmemo import XMemo


def steps(kernel):
    return blocks(sections(page(f"kernels/{kernel}"))["Quick start"])


def asking_why():
    """That page explains the requests of TencentDB's quick start, whose ids differ by run."""
    text = "".join(text for _, text in blocks(page("asking-why")))
    text = re.sub(
        r"(?<=explain )[0-9a-f]{24}", "$(jq -r 'select(.detail).request_id' audit.jsonl)", text
    )
    text = re.sub(r"(?<=-d )'.*'", '"{$IDS}"', text)
    return "console", re.sub(r"(team|agt)-\w{10}|[0-9a-f]{24}|\d{4}-[\d:.T-]+Z", "...", text)


def test_each_page_opens_with_a_quick_start_that_is_tested():
    for file in (ROOT / "docs/kernels").iterdir():
        assert list(sections(file.read_text(encoding="utf-8")))[1] == "Quick start"
        assert f'steps("{file.stem}")' in Path(__file__).read_text(encoding="utf-8")


@pytest.mark.programs
def test_tencentdb_and_then_tencentdb_panel(tmp_path, tmp_path_factory):
    addition, calls = steps("tencentdb-panel")
    (second_tenant,) = blocks(sections(page("kernels/tencentdb"))["A second tenant"])
    with (
        tapped(create_kernel(tmp_path_factory.mktemp("core"), "its-key")) as core,
        tapped(create_panel(core.url, "its-key", ["acme"])) as panel,
    ):
        addresses = {"http://127.0.0.1:8420": core.url, "http://127.0.0.1:8123": panel.url}
        both = [*steps("tencentdb"), asking_why(), second_tenant, addition, RESTART, calls]
        follow(both, tmp_path, addresses, KERNEL_API_KEY="its-key")
    assert "[tenants.globex]" in (tmp_path / "gateway.toml").read_text()
    paths = [each.path for each in core.seen]
    assert paths[: paths.index("/v3/meta/asset/update")].count("/v3/core/read") == 1
    assert paths.count("/v3/core/read") == 2
    assert [each.path for each in panel.seen] == ["/api/v1/meta/asset/update"]


@pytest.mark.programs
def test_verify_as_the_readme_shows_it(tmp_path, tmp_path_factory):
    readme = sections((ROOT / "README.md").read_text(encoding="utf-8"))
    with tapped(create_kernel(tmp_path_factory.mktemp("core"), "its-key")) as core:
        both = [("sh", "memwarden init --kernel-url http://127.0.0.1:8420 --tenant acme\n")]
        both += blocks(readme["Test your own deployment"])
        follow(both, tmp_path, {"http://127.0.0.1:8420": core.url}, KERNEL_API_KEY="its-key")
    assert core.sent("/v3/core/read")


@pytest.mark.programs
def test_openai(openai_api, tmp_path):
    addresses = {"https://api.openai.com": openai_api.url}
    follow(steps("openai"), tmp_path, addresses, ACME_OPENAI_KEY=KEYS["acme"])
    (made,) = openai_api.sent("/v1/responses")
    assert "salary" in made.body["input"]


@pytest.mark.programs
def test_ai_memory(tmp_path):
    with tapped(AiMemory()) as server:
        addresses = {"http://127.0.0.1:49374": server.url}
        follow(steps("ai-memory"), tmp_path, addresses, AI_MEMORY_PROXY_TOKEN=PROXY_TOKEN)
    (hook,) = server.sent("/hook")
    assert hook.header("x-memory-actor-user") == ["mw--acme--main--alice"]


@pytest.mark.programs
def test_xmemo(tmp_path):
    with tapped(XMemo()) as server:
        keys = {"ALICES_XMEMO_KEY": "hers", "BOBS_XMEMO_KEY": "his"}
        follow(steps("xmemo"), tmp_path, {"https://xmemo.dev": server.url}, **keys)
    keys = [each.header("authorization") for each in server.sent("/v1/memories/search")]
    assert keys == [["Bearer hers"], ["Bearer his"]]
    assert b"not-a-real-secret" not in server.sent("/v1/remember")[0].raw


@pytest.mark.programs
def test_langgraph(tmp_path, tmp_path_factory):
    with langgraph_server(tmp_path_factory.mktemp("langgraph")) as url, relayed(url) as relay:
        follow(steps("langgraph"), tmp_path, {"http://127.0.0.1:2024": relay.url})
    (made,) = relay.sent("POST", "/threads")
    assert relay.sent("GET", f"/threads/{made.body['thread_id']}") == []


@pytest.mark.hindsight
def test_hindsight(tmp_path, tmp_path_factory):
    url = os.environ.get("HINDSIGHT_TEST_URL")
    server = nullcontext(url) if url else hindsight_server(tmp_path_factory.mktemp("hindsight"))
    with server as url, relayed(url) as relay:
        follow(steps("hindsight"), tmp_path, {"http://127.0.0.1:8888": relay.url})
    assert len(relay.sent("POST", "/v1/default/banks/alice-notes/memories/recall")) == 1
