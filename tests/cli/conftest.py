from contextlib import contextmanager

import pytest

from tests.support.commands import announced_url, started
from tests.support.gateway import Gateway
from tests.support.settings import merged, write_toml


@pytest.fixture
def serve(settings, http, tmp_path):
    @contextmanager
    def serve(**changes):
        whole = merged(merged(settings, {"server": {"listen": "127.0.0.1:0"}}), changes)
        with started("serve", "--config", write_toml(tmp_path / "gateway.toml", whole)) as process:
            yield process, Gateway(http, announced_url(process), tmp_path / "audit.jsonl")

    return serve
