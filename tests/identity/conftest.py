import pytest

from tests.support.gateway import on_the_wire, refusal


@pytest.fixture
def ask(office, kernel):
    """Asks for the diary. Checks that the kernel was asked for it only if it was delivered."""

    def ask(gateway, headers):
        kernel.reset()
        response = gateway.raw(on_the_wire("/v3/core/read", headers, office.diary.ids))
        delivered = office.diary.marker in response.text
        assert delivered or kernel.forwarded == []
        return "delivered" if delivered else refusal(response)

    return ask
