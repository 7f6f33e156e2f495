import re

from hypothesis import given
from hypothesis import strategies as st

from memwarden.identity.kernel_ids import among_own_users, in_one_space

# Few letters, so that the search runs into delimiters and look-alikes.
names = st.text(st.sampled_from("a2d-:*'\"%_A张"), min_size=1, max_size=6)


@given(names, names, names)
def test_an_encoded_id_is_inert_and_can_be_read_back(tenant, realm, name):
    encoded = in_one_space(tenant, realm, name)
    assert re.fullmatch(r"[a-z0-9-]+", encoded)

    def decode(part):
        return re.sub(rb"-(..)", lambda found: bytes.fromhex(found[1].decode()), part).decode()

    assert [decode(part) for part in encoded.encode().split(b"--")] == ["mw", tenant, realm, name]


def test_a_kernels_own_users_keep_their_ids():
    assert among_own_users("main", "Ann@x.io") == "Ann@x.io"


@given(names, names)
def test_nobody_in_the_main_realm_can_take_an_encoded_id(realm, name):
    theirs = among_own_users(realm, name)
    assert among_own_users("main", theirs) != theirs
