"""One record for each request: who, what, the decision and the items, and nothing else."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from memwarden import metrics
from tests.support.gateway import bearer, refusal, signed_in
from tests.support.office import KERNEL_KEY
from tests.support.servers import eventually, reply
from tests.support.settings import PROXY_TOKEN, ROOT_TOKEN

QUERY = "/v3/conversation/query"


def test_a_read_records_which_items_reached_whom_and_why(gateway, office):
    diary = office.diary
    office.share(diary, "team")
    labels = {"X-Memory-Actor-Agent": "claude", "X-Memory-Message": "m-1"}
    responses = [
        gateway.post("bob", QUERY, diary.ids | {"session_id": "default"}, headers=labels)
        for _ in range(2)
    ]

    for record, response, cache in zip(gateway.audit(), responses, ("miss", "hit"), strict=True):
        assert datetime.now(UTC) - datetime.fromisoformat(record.pop("time")) < timedelta(minutes=1)
        message = response.json()["data"]["messages"][0]["id"]
        assert record == {
            "request_id": response.headers["x-request-id"],
            "tenant": "acme",
            "user": "bob",
            "realm": "main",
            "subject": "bob",
            "rung": "proxy",
            "token": None,
            "agent": "claude",
            "channel": None,
            "thread": "default",
            "message_id": "m-1",
            "route": f"POST {QUERY}",
            "action": "read",
            "resource": [diary.id],
            "decision": "allow",
            "reason": "TEAM_SHARED",
            "detail": None,
            "would_refuse": None,
            "cache": cache,
            "status": 200,
            "returned": [{"id": message, "owner": "alice", "visibility": "team"}],
            "returned_more": 0,
            "stripped": [],
            "stripped_more": 0,
            "redaction": None,
            "redacted": {},
            "skipped": 0,
            "redacted_in_reply": {},
        }


def test_every_outcome_has_one_record_and_probes_have_none(gateway, office, kernel):
    kernel.script("/v3/core/count", reply(b"<html>"))
    gateway.http.get(f"{gateway.url}/healthz")
    responses = [
        gateway.post({}, QUERY, {}),
        gateway.post(bearer(ROOT_TOKEN), QUERY, {}),
        gateway.post("bob", "/seed", {}),
        gateway.post("bob", QUERY, b"{"),
        gateway.post("bob", QUERY, office.diary.ids),
        gateway.post("alice", "core/count", office.diary.ids),
    ]

    records = gateway.audit()
    assert [(each["user"], each["decision"], each["reason"]) for each in records] == [
        (None, "deny", "NO_CREDENTIAL"),
        ("root", "deny", "ROOT_NOT_ALLOWED"),
        ("bob", "deny", "ROUTE_CLOSED"),
        ("bob", "deny", "BAD_JSON"),
        ("bob", "deny", "ASSET_NOT_ACCESSIBLE"),
        ("alice", "allow", "BAD_REPLY"),
    ]
    for record, response in zip(records, responses, strict=True):
        assert (record["status"], record["reason"]) == refusal(response)
        assert record["request_id"] == response.json()["request_id"]
    assert records[4]["resource"] == [office.diary.id]


def test_the_list_of_items_is_capped_and_the_rest_counted(deploy, office):
    office.say(office.diary, *"abcd")
    gateway = deploy(audit={"max_items": 2})
    gateway.call("alice", QUERY, office.diary.ids)
    (record,) = gateway.audit()
    assert (len(record["returned"]), record["returned_more"]) == (2, 3)


def test_no_content_and_no_credential_is_written_anywhere(deploy, office, issuer, caplog):
    gateway, diary = deploy(auth={"jwt": [issuer.settings()]}), office.diary
    token, text = issuer.token("alice"), diary.marker
    refused = [
        gateway.post(bearer(token[:-6]), QUERY, diary.ids),
        gateway.post("alice", f"/{text}?{text}", {}),
        gateway.post("alice", QUERY, f'{{"{text}": 1, "{text}": 2}}'.encode()),
        gateway.post("alice", QUERY, diary.ids | {"agent_id": text}),
        gateway.post("alice", "scenario/read", diary.ids | {"path": f"../{text}"}),
    ]
    gateway.call(bearer(token), "atomic/search", diary.ids | {"query": text})
    gateway.call("alice", "scenario/read", diary.ids | {"path": text})
    gateway.call("alice", "meta/asset/update", {"asset_id": diary.id, "name": text})

    written = gateway.audit_file.read_text() + caplog.text + "".join(each.text for each in refused)
    for secret in (text, token[-40:-6], PROXY_TOKEN, KERNEL_KEY, "sk-mem-"):
        assert secret not in written


def test_a_name_stays_text(gateway, office):
    name = '张三"}{\\n'
    gateway.post(signed_in(name), QUERY, office.diary.ids | {"session_id": "a\n\x1b[2J\u2028"})
    line = gateway.audit_file.read_bytes()
    assert line.isascii()
    assert (json.loads(line)["user"], json.loads(line)["thread"]) == (name, None)


def test_the_file_is_private_and_appended_to(deploy, office):
    for _ in range(2):
        gateway = deploy()
        gateway.post("alice", QUERY, office.diary.ids)
    assert len(gateway.audit()) == 2
    assert gateway.audit_file.stat().st_mode & 0o777 == 0o600


def test_a_stalled_reader_stops_reads_and_not_the_gateway(
    deploy, office, http, tmp_path, monkeypatch
):
    monkeypatch.setattr("memwarden.audit._PATIENCE_MS", 10)
    os.mkfifo(pipe := tmp_path / "pipe")
    gateway = deploy(audit={"path": "pipe"})
    office.say(office.diary, *map(str, range(99)))

    def read():
        return gateway.post("alice", QUERY, office.diary.ids | {"limit": 100}).status_code

    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        assert eventually(lambda: read() == 503)
        assert http.get(f"{gateway.url}/healthz").status_code == 200
        reader.read()
        assert read() == 200
        assert len(json.loads(reader.read().splitlines()[-1])["returned"]) == 100


def test_nor_does_a_pipe_that_nobody_has_opened(deploy, office, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    gateway = deploy(audit={"path": "pipe"})
    try:
        unheard = gateway.post("alice", QUERY, office.diary.ids)
    finally:
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(reader, "rb", buffering=0) as lines:
        assert refusal(unheard) == (503, "AUDIT_FAILED")
        heard = gateway.post("alice", QUERY, office.diary.ids)
        assert office.diary.marker in heard.text
        assert json.loads(lines.read())["request_id"] == heard.headers["x-request-id"]


class TestAFullDisk:
    @pytest.fixture
    def disk(self, monkeypatch):
        class Disk:
            room = 10

            def __getattr__(self, name):
                return getattr(os, name)

            def write(self, descriptor, data):
                if self.room <= 0:
                    raise OSError(28, "No space left on device")
                written = os.write(descriptor, data[: self.room])
                self.room -= written
                return written

        monkeypatch.setattr("memwarden.audit.os", disk := Disk())
        return disk

    def test_nothing_is_shown_unrecorded(self, gateway, office, disk, caplog):
        assert refusal(gateway.post("alice", QUERY, office.diary.ids)) == (503, "AUDIT_FAILED")
        assert "No space left" in caplog.text

        disk.room = 10**6
        response = gateway.post("alice", QUERY, office.diary.ids)
        last_line = gateway.audit_file.read_text().splitlines()[-1]
        assert office.diary.marker in response.text
        assert json.loads(last_line)["request_id"] == response.headers["x-request-id"]

    def test_root_is_shown_only_the_metrics_which_count_the_refusals(self, gateway, office, disk):
        def counted(reason):
            labels = {"tenant": "acme", "decision": "allow", "reason": reason}
            return metrics.registry().get_sample_value("memwarden_decisions_total", labels) or 0

        served, failed = counted("OWNER"), counted("AUDIT_FAILED")
        gateway.post("alice", QUERY, office.diary.ids)
        assert (counted("OWNER"), counted("AUDIT_FAILED")) == (served, failed + 1)
        assert refusal(gateway.admin("users", method="GET")) == (503, "AUDIT_FAILED")
        assert "memwarden_audit_failures_total" in gateway.admin("metrics", method="GET").text

        disk.room = 10**6
        assert gateway.admin("users", method="GET").is_success

    def test_a_done_write_is_reported_and_the_next_is_not_sent(self, gateway, office, kernel, disk):
        def write():
            return gateway.post("alice", "core/write", office.diary.ids | {"content": "x"})

        assert write().is_success
        assert refusal(write()) == (503, "AUDIT_FAILED")
        assert len(kernel.forwarded) == 1

        disk.room = 10**6
        assert [write().status_code for _ in range(2)] == [503, 200]

    def test_the_gateway_is_not_ready_until_a_probe_can_write(self, gateway, office, disk, http):
        def readiness():
            return [http.get(f"{gateway.url}/readyz").status_code for _ in range(2)]

        disk.room = 0
        gateway.post("alice", QUERY, office.diary.ids)
        assert readiness() == [503, 503]

        disk.room = 10**6
        assert readiness() == [503, 200]
        assert [each["detail"] for each in gateway.audit()] == ["records before this one were lost"]
