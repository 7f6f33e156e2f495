"""`redact_json`."""

import copy
import json

import pytest

from bench.redaction.corpus import Draw, solved
from memwarden import sanitize
from memwarden.redaction import Redactor, Rule, redact_json

DRAW, REDACTOR = Draw(0), Redactor()
GONE = "[REDACTED:credential]"


def cleaned(value, **options):
    return redact_json(REDACTOR, value, **options).value


@pytest.mark.parametrize(
    "shape",
    [
        lambda value: {"a": [{"dbPassword": value}], "n": 1.5},
        lambda value: {"密码": value},
        lambda value: {"api_key": [value]},
        lambda value: {"password": {"value": value, "hint": "a pet"}},
        lambda value: [{"name": "DB_PASSWORD", "value": value}],
        lambda value: {"args": ["--token", value, "--verbose"]},
        lambda value: {"Authorization": f"Token {value}"},
        lambda value: {"output": json.dumps({"secret": value, "n": [1.10, None]}, indent=1)},
        lambda value: json.dumps([json.dumps({"密码": value})]),
        lambda value: f'{{"token": "{value}", "token": null, "n": 1e400}}',
    ],
)
def test_a_key_marks_its_value(shape):
    value = shape(DRAW.phrase())
    given = copy.deepcopy(value)
    result = redact_json(REDACTOR, value)
    assert (result.value, result.counts) == (shape(GONE), {"credential": 1})
    assert value == given
    assert not redact_json(REDACTOR, result.value).applied


@pytest.mark.parametrize("words", ["correct horse", "Open sesame now", "my cat is blue"])
def test_plain_words_are_a_password_if_their_key_says_so(words):
    assert cleaned({"password": words}) == {"password": GONE}


@pytest.mark.parametrize(
    "caption",
    ["Enter your password", "must be 8 characters", "Too short", "Passwort", "请输入密码"],
)
def test_a_caption_is_no_password(caption):
    assert cleaned({"password": caption}) == {"password": caption}


def test_many_small_floods_share_one_allowance():
    value = cleaned(
        [*('pwd:"' * 100 + str(n) for n in range(100)), "plain words", f"token={DRAW.id()}"]
    )
    assert value[0] != "[REDACTED:text]"
    assert value[99:101] == ["[REDACTED:text]", "plain words"]
    assert value[101] in (f"token={GONE}", "[REDACTED:text]")


def test_a_number_that_is_a_password_becomes_a_string():
    assert cleaned({"pin": int(DRAW.pin())}) == {"pin": GONE}
    assert cleaned(f'{{"password":{DRAW.pin()}}}') == f'{{"password":"{GONE}"}}'


def test_the_key_above_a_part_counts():
    assert cleaned(DRAW.phrase(), key="password") == GONE


def test_a_marked_value_goes_whole_under_the_best_name():
    assert cleaned({"token": f"{DRAW.jwt()} {DRAW.spaced()}"}) == {"token": "[REDACTED:jwt]"}
    result = redact_json(REDACTOR, {"SecretAccessKey": DRAW.aws_secret()})
    assert (result.counts, result.high_risk) == ({"aws_secret_key": 1}, True)


def test_a_key_is_judged_with_its_value():
    assert cleaned({"Cookie": f"a=b; sid={DRAW.id()}"}) == {"Cookie": "a=b; sid=[REDACTED:cookie]"}


def test_secrets_as_keys_stay_apart():
    value = {DRAW.jwt(): 1, "[REDACTED:jwt]": 2, DRAW.jwt(): 3}
    expected = {"[REDACTED:jwt] 1": 1, "[REDACTED:jwt]": 2, "[REDACTED:jwt] 2": 3}
    assert cleaned(value) == expected
    assert json.loads(cleaned(json.dumps(value))) == expected


def test_escapes_within_json_text_hide_nothing():
    escaped = "".join(f"\\u{ord(character):04x}" for character in DRAW.jwt())
    assert cleaned(f'["{escaped}"]') == '["[REDACTED:jwt]"]'


def test_a_clean_value_comes_back_itself():
    value = {
        "max_tokens": 4096,
        "next_page_token": DRAW.id(),
        "key": DRAW.uuid(),
        "password": None,
        "pass": True,
        "token": "${TOKEN}",
        "credentials": {"id": DRAW.id(), "type": "service_account"},
        "labels": {"password": "Enter your password"},
        "text": '{"a":  1.0}\ud83d',
    }
    assert cleaned(value) is value


def test_any_depth_that_the_gateway_admits():
    value = {"password": DRAW.phrase()}
    for _ in range(499):
        value = [value]
    assert redact_json(REDACTOR, value).counts == {"credential": 1}


def test_strings_are_treated_as_sanitize_treats_them_and_json_stays_json():
    for sample in solved(5):
        once, twice = cleaned({"a": sample.text})["a"], cleaned(json.dumps({"a": sample.text}))
        assert json.loads(twice) == {"a": once}
        assert (once != sample.text) == sanitize(sample.text).applied, sample.text
        assert not [secret for secret in sample.secrets if secret in once]


@pytest.mark.parametrize("pattern", [r"^B-\d+$", r"\AB-\d+\z"])
def test_an_own_rule_is_anchored_to_each_string(pattern):
    result = redact_json(Redactor([Rule("badge", pattern)]), ["a", "B-12", "c"])
    assert result.value == ["a", "[REDACTED:badge]", "c"]


def test_contact_details_go_only_when_asked():
    value = {"to": "dana@example.org"}
    assert cleaned(value) is value
    assert cleaned(value, redact_contact_pii=True) == {"to": "[REDACTED:email]"}


@pytest.mark.parametrize(
    "shape",
    [
        lambda value: {"command": ["mysql", "-uroot", f"-p{value}", "shop"]},
        lambda value: ["curl", "-H", "Accept: a b", "-u", f"dana:{value}", "https://a.example"],
        lambda value: ["sshpass", "-p", value, "ssh", "host"],
        lambda value: [["accept", "text"], ["x-api-key", value]],
        lambda value: {"API_KEY_OPENAI": value, "token_id": "a1b2c3d4e5f6a7b8c9d0e1f2"},
        lambda value: {"password_for_db": value},
        lambda value: {"selector": "#password", "value": value},
        lambda value: {"name": "Cookie", "value": f"a=b; sid={value}"},
        lambda value: {"cookies": [{"name": "sid", "value": value, "domain": "a.example"}]},
        lambda value: {"kty": "EC", "x": Draw(1).id(), "d": value},
    ],
)
@pytest.mark.parametrize("as_given", [lambda value: value, json.dumps])
def test_a_secret_that_only_its_neighbours_mark(shape, as_given):
    result = redact_json(REDACTOR, as_given(shape(Draw(2).id())))
    ((kind, count),) = result.counts.items()
    assert (result.value, count) == (as_given(shape(f"[REDACTED:{kind}]")), 1)
    assert not redact_json(REDACTOR, result.value).applied


def test_a_table_of_passwords_and_a_seed_phrase():
    value = {"passwords": {"dana": f"{DRAW.word().title()}2024!"}, "mnemonic": DRAW.seed()}
    assert cleaned(value) == {"passwords": {"dana": GONE}, "mnemonic": "[REDACTED:seed_phrase]"}


@pytest.mark.parametrize("line", ["{}", "{}\n", "+{}", "-{}"])
def test_a_private_key_as_a_list_of_lines(line):
    key = [DRAW.begin(), DRAW.line(), DRAW.line(), DRAW.base64(10), DRAW.end()]
    result = redact_json(REDACTOR, ["before", *map(line.format, key), "after"])
    first, *lines, last = result.value
    assert (first, last, result.high_risk) == ("before", "after", True)
    assert [each.strip("+-\n") for each in lines] == ["[REDACTED:private_key]"] * len(key)


def test_lists_of_names_and_ordinary_commands_are_kept():
    value = [["password", "email2"], ["git", "show", "-p", DRAW.sha()], ["mysql", "-p", "shop"]]
    assert cleaned(value) is value


def test_what_a_token_has_is_kept():
    value = {f"token_{part}": DRAW.id() for part in ("id", "hash", "jti", "family", "owner")}
    assert cleaned(value) is value


@pytest.mark.parametrize("text", ["passcode {pin}", "Cookie: theme=dark; sid={id}; lang=en"])
def test_a_marked_value_that_holds_a_secret_settles_at_once(text):
    once = cleaned({"password": text.format(pin=DRAW.pin(), id=DRAW.id())})
    assert once["password"].startswith("[REDACTED:")
    assert cleaned(once) == once
