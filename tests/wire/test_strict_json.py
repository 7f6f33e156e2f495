import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memwarden.wire.strict_json import JsonError, decode, encode

text = st.text(st.characters() | st.sampled_from('"\\{}[]:,\ud83d'), max_size=6)
documents = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | text,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(text, inner, max_size=4),
    max_leaves=12,
)
spellings = st.sampled_from([{}, {"separators": (",", ":")}, {"indent": 1}])


@given(documents, spellings)
def test_what_is_sent_on_reads_as_what_came_in(document, spelling):
    received = json.dumps(document, **spelling).encode()
    assert repr(json.loads(encode(decode(received, 100)))) == repr(json.loads(received))


@given(text, documents, documents, st.sampled_from(["{%s}", '[{"a":[{%s}]}]']))
def test_a_repeated_key_is_refused_however_it_is_spelt(key, first, second, around):
    members = b"%b:%b,%b:%b" % (
        encode(key),
        encode(first),
        json.dumps(key).encode(),
        encode(second),
    )
    with pytest.raises(JsonError, match="twice"):
        decode(around.encode().replace(b"%s", members), 100)


@pytest.mark.parametrize("opening", ["[", '{"a":'])
def test_the_depth_limit_is_exact(opening):
    def nested(depth):
        return (opening * depth + "0" + ("]" if opening == "[" else "}") * depth).encode()

    assert encode(decode(nested(5), 5)) == nested(5)
    with pytest.raises(JsonError, match="json_depth"):
        decode(nested(6), 5)


def test_brackets_in_text_and_wide_lists_are_not_depth():
    assert decode(b'["[[[[[[", {}, {}, {}]', 2) == ["[[[[[[", {}, {}, {}]
