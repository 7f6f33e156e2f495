"""However a stream is cut into chunks, it is read as the standard says."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.refusal import Refusal
from memwarden.wire.sse import HEARTBEAT, Event, EventReader
from tests.fuzz import references

BOM = "\ufeff".encode()
ATOMS = [b"data", b"data: ", b"event:", b"id: ", b"retry:", b":", b" ", b"x", b"\x0b\x85", BOM]
STREAMS = st.lists(st.sampled_from([*ATOMS, b"\n", b"\r", b"\r\n", b"\n\n"]), min_size=8)


def read(*chunks, limit=1000):
    reader = EventReader(limit)
    return [event for chunk in chunks for event in reader.feed(chunk)]


def by_the_standard(stream):
    return [Event(*each) for each in references.events(stream)]


@given(STREAMS.map(b"".join), st.data())
def test_chunking_changes_nothing(stream, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    chunks = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    single_bytes = [bytes([byte]) for byte in stream]
    assert read(*chunks) == read(*single_bytes) == by_the_standard(stream)


@given(STREAMS.map(b"".join))
def test_what_is_written_is_read_as_what_was_judged(stream):
    events = read(stream)
    assert by_the_standard(b"".join(event.encode() for event in events)) == events


@pytest.mark.parametrize(
    ("stream", "written"),
    [
        (b"data:a\r\ndata\r\ndata:  b\r\n\r\n", b"data: a\ndata: \ndata:  b\n\n"),
        (b"id:1\rsecret: x\revent:e\r\r", b"event: e\nid: 1\n\n"),
        (BOM + b"data: a\n\n", b"data: a\n\n"),
        (BOM + b"\n", b""),
        (b": a comment\n\n\n\n", HEARTBEAT),
        (b"data: unfinished\n", b""),
    ],
)
def test_events_are_written_in_one_form(stream, written):
    assert b"".join(event.encode() for event in read(stream)) == written


@pytest.mark.parametrize("too_large", [b"data: 12345", b"data:1\ndata:2\n", b":\n" * 11])
def test_the_limit_is_on_each_event_and_holds_before_its_end(too_large):
    assert len(read(b"data: 1234\r\n\r\n" * 9, limit=10)) == 9
    with pytest.raises(Refusal, match=r"limits\.reply_bytes \(10\)"):
        read(too_large, limit=10)
