import pytest

from tests.directory.tencentdb.stage import staged
from tests.directory.tencentdb.support import PEOPLE, Firm, in_front
from tests.support.office import KERNEL_KEY
from tests.support.panel import create_panel
from tests.support.servers import tapped
from tests.support.settings import merged


@pytest.fixture
def office(http, kernel):
    return Firm(http, kernel.url)


@pytest.fixture(scope="session")
def panel_server(taps):
    instances = ["default"]
    with tapped(create_panel(taps[0].url, KERNEL_KEY, instances)) as tap:
        yield tap, instances


@pytest.fixture
def panel(panel_server, office):
    """The Panel, and all that the gateway has sent it. Its own calls to the kernel are not seen."""
    tap, instances = panel_server
    instances.append(office.service)
    tap.reset()
    return tap


@pytest.fixture
def settings(settings, panel):
    return merged(settings, {"upstreams": in_front(panel.url)})


@pytest.fixture
def bare(http, office, panel):
    """A call to the Panel itself."""

    def bare(user, route, body):
        return http.post(panel.url + route, json=body, headers=office.bare_headers(user))

    return bare


@pytest.fixture
def readers(kernel, panel):
    """Who gets a thing's marker. Checks that nobody else's request was passed on."""

    def readers(gateway, thing):
        allowed = []
        for user in PEOPLE:
            kernel.seen.clear()
            panel.seen.clear()
            response = gateway.post(user, thing.route, thing.body)
            if thing.marker in response.text:
                allowed.append(user)
                continue
            assert response.status_code == 403, response.text
            assert "x-memwarden-reason" in response.headers
            # The look-up of a piece of knowledge takes the same route, and names no team.
            sent = kernel.sent(thing.kernel_path) + panel.sent(thing.path)
            assert [each for each in sent if each.body.keys() != {"knowledge_id"}] == []
        return allowed

    return readers


@pytest.fixture(scope="session")
def standing_stage(http, tmp_path_factory):
    with staged(http, tmp_path_factory.mktemp("stage")) as stage:
        yield stage


@pytest.fixture
def stage(standing_stage):
    yield standing_stage
    standing_stage.rewind()
