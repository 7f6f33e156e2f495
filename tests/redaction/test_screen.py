"""The screen only saves time: with it, the rules find all that they find without it."""

import random
import re

import pytest
from hypothesis import given, settings, strategies

from bench.redaction.corpus import Draw, generate
from bench.redaction.texts import CHAT, repeated
from memwarden.redaction import Redactor, Rule, redact_json
from memwarden.redaction.patterns import JUMBLE, to_bytes
from memwarden.redaction.screen import REACH

GLUE = ["", " ", "  ", "\n", "\n\n", '"', "\\n", "=", ": ", ",", "|", "密", "[REDACTED:jwt]"]
LABELS = [
    "key",
    "Keys",
    "auth",
    "sk",
    "PAT",
    "pass",
    "pw",
    "PIN",
    "cookie",
    "app_key",
    "sshKey",
    "creds",
    "hmac",
    "口令",
    "令牌",
    "door-code",
]
_LABEL = re.compile("(?i)password|token|secret|api.?key|密码|密钥")


class Unscreened(Redactor):
    """Runs every rule over all of every text."""

    def plan(self, data, contacts):
        return {rank: [(0, len(data))] for rank, rule in enumerate(self.rules) if rule.anchor}

    def suspects(self, texts, contacts):
        return texts


SCREENED, UNSCREENED = Redactor(), Unscreened()


def variations(seed, count):
    """Texts of the corpus: as they are, relabelled, cut or joined, at any depth in other text."""
    rng, texts = random.Random(seed), [sample.text for sample in generate(seed)]
    changes = [
        lambda text: text,
        lambda text: _LABEL.sub(rng.choice(LABELS), text),
        lambda text: text.swapcase(),
        lambda text: text[rng.randrange(8) : rng.randrange(20, 200)],
        lambda text: text.replace(" ", rng.choice(GLUE), rng.randrange(3)),
        lambda text: text + rng.choice(GLUE) + rng.choice(texts),
    ]

    def filler():
        return repeated(CHAT, rng.choice([0, rng.randrange(3 * REACH)])) + rng.choice(GLUE)

    for _ in range(count):
        parts = (rng.choice(changes)(text) for text in rng.sample(texts, rng.randint(1, 3)))
        yield "".join(filler() + part + rng.choice(GLUE) for part in parts) + filler()


SEEDS = [(0, 40), pytest.param(1, 800, marks=pytest.mark.slow)]


@pytest.mark.parametrize(("seed", "count"), SEEDS)
def test_the_screen_hides_nothing_in_a_text(seed, count):
    changed = 0
    for text in variations(seed, count):
        result = UNSCREENED.sanitize(text)
        assert SCREENED.sanitize(text) == result, text
        changed += result.applied
    assert count / 3 < changed < count


@pytest.mark.parametrize(("seed", "count"), SEEDS)
def test_the_screen_hides_nothing_among_many_strings(seed, count):
    texts = variations(seed, count)
    for some in zip(*[texts] * 5, strict=True):
        value = [{"content": each} for text in some for each in (text, text[:60], "好")]
        assert redact_json(SCREENED, value) == redact_json(UNSCREENED, value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "rank",
    [
        rank
        for rank, rule in enumerate(SCREENED.rules)
        if rule.anchor not in ("", JUMBLE) and not rule.is_local
    ],
)
@settings(max_examples=12, derandomize=True, database=None, deadline=None)
@given(strategies.data())
def test_whatever_a_pattern_matches_holds_its_anchor_and_sign(rank, data):
    """For the rules that the corpus hardly reaches. A reader, not a pattern, asks for a jumble."""
    rule = SCREENED.rules[rank]
    text = data.draw(strategies.from_regex(re.compile(rule.pattern, re.ASCII), fullmatch=True))
    assert rank in SCREENED.plan(to_bytes(text), contacts=False)


def test_no_rule_reads_ordinary_text_and_few_read_far_from_a_label():
    chat = repeated(CHAT, 8192)
    assert SCREENED.plan(chat.encode(), contacts=False) == {}
    plan = SCREENED.plan(f"{chat} token={Draw(0).word()} {chat}".encode(), contacts=False)
    assert {end - start < 3 * REACH for each in plan.values() for start, end in each} == {True}


@pytest.mark.parametrize("pattern", [r"^B\d+$", r"\AB\d+\z", r"B\d+"])
def test_an_operators_rule_sees_each_string_by_itself(pattern):
    found = redact_json(Redactor([Rule("badge", pattern)]), ["a", "B12", "c"])
    assert found.value == ["a", "[REDACTED:badge]", "c"]
