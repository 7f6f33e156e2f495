import pytest

from tests.sample_kernel.harness import Office, serve


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("kernel")) as client:
        yield client


@pytest.fixture
def kernel(server, request):
    """A client with a service id, and so an empty instance, of its own."""
    return server.for_service(request.node.name)


@pytest.fixture
def office(kernel):
    return Office(kernel)
