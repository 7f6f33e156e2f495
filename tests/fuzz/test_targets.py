"""The fuzzer's targets as quick, seeded properties; and what it has found."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz import profiles, wire  # noqa: F401
from tests.fuzz.target import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_get_past_the_first_refusal(name):
    assert all(map(TARGETS[name].check, TARGETS[name].seeds))


@pytest.mark.parametrize("name", TARGETS)
@given(data=st.data())
def test_a_spoilt_seed_is_refused_by_name_or_read_as_the_reference_reads_it(name, data):
    target = TARGETS[name]
    spoilt = bytearray(data.draw(st.sampled_from(target.seeds)))
    pieces = st.sampled_from(target.tokens) | st.binary(max_size=4)
    for piece in data.draw(st.lists(pieces, min_size=1, max_size=6)):
        at = data.draw(st.integers(0, len(spoilt)))
        spoilt[at : at + data.draw(st.integers(0, 2))] = piece
    target.check(bytes(spoilt))


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("routes", b"/{z*}/a/{x}\xff/{x}/{y*}/b"),
        ("routes", b"/{z*}/a/b\xff/c/d/{y*}"),
        ("events", b"\xef\xbb\xbf\r\rretry: 5\n\r\r"),
    ],
)
def test_what_the_fuzzer_found_stays_mended(name, found):
    TARGETS[name].check(found)
