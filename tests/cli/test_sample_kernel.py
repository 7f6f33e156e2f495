import pytest

from tests.support.commands import announced_url, started


@pytest.mark.slow
def test_the_sample_kernel_keeps_its_data(tmp_path, http):
    def call(route, **body):
        with started("sample-kernel", "--port", "0", "--data", tmp_path / "new") as process:
            headers = {"authorization": "Bearer any", "x-tdai-service-id": "s"}
            url = f"{announced_url(process)}/v3/core/{route}"
            return http.post(url, json={"team_id": "t", "agent_id": "a", **body}, headers=headers)

    call("write", content="kept")
    assert call("read").json()["data"]["content"] == "kept"
