import pytest

from tests.support.servers import eventually
from tests.support.settings import merged, write_toml


@pytest.fixture
def beside(start, tmp_path):
    """Starts a gateway from whole settings, with a candidate that has these changes."""

    def beside(settings, **changes):
        settings = merged({"shadow": {"config": "candidate.toml", "timeout": 600}}, settings)
        write_toml(tmp_path / "candidate.toml", merged(settings, changes))
        return start(settings)

    return beside


@pytest.fixture
def shadowed(beside, settings):
    return lambda **changes: beside(settings, **changes)


@pytest.fixture
def own_profile(tmp_path):
    """The changes that give an upstream a shipped profile with amendments."""

    def own_profile(text, upstream="core", extends="tencentdb"):
        (tmp_path / "own.toml").write_text(f'format = 1\nextends = "{extends}"\n{text}')
        return {"upstreams": {upstream: {"profile": "own.toml"}}}

    return own_profile


@pytest.fixture
def compared():
    """What the log says of a response's request, without the fields that say which it is."""

    def compared(gateway, response):
        def lines():
            log = gateway.audit()
            return [r for r in log if r["request_id"] == request_id and "shadow" in r]

        request_id = response.headers["x-request-id"]
        (line,) = eventually(lines)
        labels = ("time", "request_id", "tenant", "user", "route", "resource", "detail")
        return {key: value for key, value in line.items() if key not in labels}

    return compared
