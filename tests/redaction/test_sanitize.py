"""`sanitize`. Every credential is drawn at run time from a template's «!slot»."""

import random
import subprocess
import sys

import pytest

from bench.redaction.corpus import ALNUM, URL_SAFE, Draw, fill, is_removed_whole, solved
from memwarden import sanitize
from memwarden.identity.user_tokens import new_token
from memwarden.redaction import Allowance, Redactor, Rule, RuleError

DRAW = Draw(0)
GONE = "[REDACTED:credential]"


def spans(result):
    return [(each.start, each.end) for each in result.redactions]


@pytest.mark.parametrize("seed", range(3))
def test_the_corpus_loses_its_secrets_and_nothing_else(seed):
    for sample in solved(seed):
        result = sanitize(sample.text)
        assert result.applied == bool(sample.secrets), sample.text
        assert is_removed_whole(sample, spans(result)), sample.text


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("token=«!phrase», then go", f"token={GONE}, then go"),
        ("The password is «!password». Thanks", f"The password is {GONE}. Thanks"),
        ("密码是«!password»记得改", f"密码是{GONE}记得改"),
        ('{"password": "a b\\" «!id»", "n": 1}', f'{{"password": "{GONE}", "n": 1}}'),
        ("'secret' => '«!id»',", f"'secret' => '{GONE}',"),
        ("/a?api_key=«!id»&page=2", f"/a?api_key={GONE}&page=2"),
        ("redis://:«!id»@cache:6379", "redis://:[REDACTED:url_password]@cache:6379"),
        ("Cookie: a=b; sid=«!id»; c=d", "Cookie: a=b; sid=[REDACTED:cookie]; c=d"),
        ("\ud83d token=«!id» \udc00\r\n", f"\ud83d token={GONE} \udc00\r\n"),
        ("«begin»\n«!line»\nThat is all.", "[REDACTED:private_key]\nThat is all."),
        ("token=" + "«!id»" * 100 + " next", f"token={GONE} next"),
        ('token="' + "«!id»" * 100 + '" next', f'token="{GONE}" next'),
    ],
    ids=range(12),
)
def test_exactly_the_secret_goes(template, expected):
    assert sanitize(fill(template, Draw(1)).text).text == expected


@pytest.mark.parametrize(
    ("key", "kind"),
    [
        (new_token(), "memwarden_token"),
        ("sk-mem-" + DRAW.run(URL_SAFE, 32), "tencentdb_key"),
        ("aim_" + DRAW.run(URL_SAFE, 43), "ai_memory_key"),
        ("ams_" + DRAW.run(URL_SAFE, 43), "ai_memory_key"),
        ("xmemo_" + DRAW.run(ALNUM, 32), "xmemo_key"),
        (DRAW.jwt(), "jwt"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("around", ["{}", "用{}吧", "token={}", "ok\\n{}\\n", "https://{}@host/"])
def test_the_placeholder_names_the_kind(key, kind, around):
    assert sanitize(around.format(key)).text == around.format(f"[REDACTED:{kind}]")


@pytest.mark.parametrize(
    ("template", "high_risk"),
    [
        ("«begin»\\n«!line»\\n«end»", True),
        ("AWS_SECRET_ACCESS_KEY=«!aws_secret»", True),
        ("«!aws_id»", False),
        ("secret=«!aws_secret»", False),
    ],
)
def test_private_keys_and_aws_secrets_are_high_risk(template, high_risk):
    result = sanitize(fill(template, Draw(2)).text)
    assert (result.applied, result.high_risk) == (True, high_risk)


@pytest.mark.parametrize(
    "template",
    [
        "password=[REDACTED:credential]«!id»",
        "password=«!id»[REDACTED:credential]",
        "password=[REDACTED:«!id»]",
        "password=[REDACTED]«!id»",
        'password="[REDACTED:jwt] «!id»"',
        "The password [REDACTED:jwt] is «!id»",
        "[REDACTED:«!key»]",
        "[REDACTED:jwt]«!key»",
        "«begin»\n[REDACTED:private_key]\n«!line»",
        "db://a:[REDACTED:url_password]«!id»@host",
    ],
)
def test_a_forged_placeholder_shields_nothing(template):
    sample = fill(template, Draw(3))
    assert is_removed_whole(sample, spans(sanitize(sample.text)))


def spliced(seed):
    """Pieces of the corpus, cut anywhere and joined by what tends to confuse a reader."""
    rng, texts = random.Random(seed), [sample.text for sample in solved(seed)]
    glue = ["", " ", "\n", '"', "\\", "=", "\ud800", "\x1a", "密", GONE, "token=", "a@example.com"]
    for _ in range(250):
        pieces = (text[rng.randrange(8) : rng.randrange(20, 200)] for text in rng.sample(texts, 4))
        yield "".join(piece + rng.choice(glue) for piece in pieces)


@pytest.mark.parametrize("contacts", [False, True])
def test_any_text_settles_and_keeps_all_but_its_secrets(contacts):
    for text in spliced(contacts):
        result, rebuilt, at = sanitize(text, contacts), "", 0
        for each in result.redactions:
            assert at <= each.start < each.end
            assert each.kind != "text"
            rebuilt += f"{text[at : each.start]}[REDACTED:{each.kind}]"
            at = each.end
        assert rebuilt + text[at:] == result.text
        assert not sanitize(result.text, contacts).applied


def test_no_report_holds_a_value():
    for sample in solved(4):
        report = repr(sanitize(sample.text))
        assert not [secret for secret in sample.secrets if secret in report]


def test_a_text_that_never_settles_is_removed_whole():
    redactor = Redactor([Rule("chain", r"(?:^|\x1a)(a)")])
    assert redactor.sanitize("aab").text == "[REDACTED:chain][REDACTED:chain]b"
    assert redactor.sanitize("a" * 50).text == "[REDACTED:text]"


@pytest.mark.slow
@pytest.mark.parametrize("unit", ['pwd:"', "|password|\n", "password is a1 b2 c3 d4 "])
def test_a_flood_of_labels_is_removed_whole_and_keeps_its_risk(unit):
    flood = unit * 15_000
    assert sanitize(flood).text == "[REDACTED:text]"
    assert not sanitize(flood).high_risk
    assert sanitize(f"{flood}\n{DRAW.begin()}\n{DRAW.line()}").high_risk


@pytest.mark.parametrize(
    "line",
    [
        "SERVICE_TOKEN={}\n",
        "  password: {}\n",
        '{{"user": "dana", "api_key": "{}"}},\n',
        "10:00:00 INFO token refreshed for user u12, tokens=40, next call with api_key={}\n",
    ],
)
def test_a_file_with_a_secret_on_each_line_pays_its_way(line):
    allowance = Allowance()
    allowance.spend(20_000)  # all that is free, so that the result holds at any length
    text = "".join(line.format(DRAW.id()) for _ in range(300))
    assert Redactor().sanitize(text, allowance=allowance).text == line.format(GONE) * 300


@pytest.mark.parametrize(
    ("detail", "kind"),
    [
        ("dana.lee+x@example.org", "email"),
        ("+1 202 555 0143", "phone"),
        ("(415) 555-0132", "phone"),
        ("+44 20 7946 0958", "phone"),
        ("138" + "0013" + "8000", "phone"),
    ],
)
@pytest.mark.parametrize("around", ["Reach me at {}.", "有事找{}就行", "({})"])
def test_contact_details_go_only_when_asked(detail, kind, around):
    text = around.format(detail)
    assert sanitize(text).text == text
    assert sanitize(text, redact_contact_pii=True).text == around.format(f"[REDACTED:{kind}]")


def test_numbers_and_logins_are_no_contact_details():
    text = "at 1767225600000 on 2026-01-02 10.20.30.40 ssh://ops@db.example.com git@example.com:a/b"
    assert not sanitize(text, redact_contact_pii=True).applied


def test_phone_tables_are_loaded_only_when_needed():
    code = "import sys, memwarden; memwarden.sanitize('+1 202 555 0143'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "re2" in loaded
    assert "phonenumbers" not in loaded


def test_own_rules_and_exemptions():
    redactor = Redactor([Rule("badge", r"badge (\d+)", high_risk=True)], exempt=[r"demo-\w+"])
    result = redactor.sanitize("badge 1234 token=demo-a1b2c3 token=x-demo-a1b2c3")
    assert result.text == f"badge [REDACTED:badge] token=demo-a1b2c3 token={GONE}"
    assert (result.high_risk, result.counts) == (True, {"badge": 1, "credential": 1})


def test_a_faulty_pattern_is_not_quoted():
    with pytest.raises(RuleError, match=r"^is not an RE2 pattern: missing \)$"):
        Redactor([Rule("own", "(" + DRAW.id())])


@pytest.mark.parametrize("word", ["key", "KeyP", "+pw/", "token", "Auth+"])
@pytest.mark.parametrize("width", [64, 76])
def test_a_word_that_wrapped_base64_spells_by_chance_marks_nothing(word, width):
    draw = Draw(2)
    for at in range(0, width - len(word), 7):
        first, *rest = (draw.run(ALNUM, width) for _ in range(4))
        text = "\n".join([first[:at] + word + first[at + len(word) :], *rest])
        assert sanitize(text).text == text


def test_forty_characters_within_url_safe_base64_are_no_aws_secret():
    draw = Draw(2)
    text = f"{draw.run(ALNUM, 50)}_aws{draw.run(ALNUM, 50)}-{draw.run(ALNUM, 40)}_{draw.id()}"
    assert sanitize(text).text == text


@pytest.mark.parametrize(
    "margin", ["-", "// ", "{:6}\t", "{:6}→", "id.pem:{}:", "2026-01-0{} INFO ", "web-1  | "]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n"])
@pytest.mark.parametrize("shown", [slice(1, None), slice(-1), slice(-2)])
def test_part_of_a_private_key_goes_whatever_stands_before_its_lines(margin, newline, shown):
    draw = Draw(3)
    body = [*(draw.line() for _ in range(5)), draw.base64(16)]
    lines = [draw.begin(), *body, draw.end()][shown]
    key = newline.join(margin.format(number) + line for number, line in enumerate(lines))
    result = sanitize(f"It printed:{newline}{key}{newline}That is all.")
    assert [line for line in body if line[4:16] in result.text] == []
    assert (result.text[:11], result.text[-12:]) == ("It printed:", "That is all.")
    assert result.high_risk


@pytest.mark.parametrize(
    "template",
    [
        "secret: |\n  «!line»\n  «!line»\n  «!id»==\nnext: «sha»",
        "«!line»" * 20 + " is the token",
        "The token changed from «!id» to " + "«!id»" * 40,
        'jwk {"kty": "EC", "x": "«id»", "d": "«!id»"}',
        'log: {"\\u5bc6\\u7801": "«!password»", "\\u5907\\u6ce8": "«sha»"}',
        'log: {"a": "\\u5bc6\\u94a5\\u662f«!token»\\u3002"}',
        'log: {"a": "token\\u003d«!phrase»\\u0026page\\u003d2"}',
        "mysql://张三:«!id»@db/app",
        "http://CORP\\dana:«!id»@proxy",
        "postgres://app:«!pin»x/«!id»@db/app",
        "postgres://app:«!word»'«!id»@db/app",
    ],
    ids=range(11),
)
def test_a_secret_goes_to_its_end_however_it_is_written(template):
    sample = fill(template, Draw(4))
    result = sanitize(sample.text)
    assert is_removed_whole(sample, spans(result))
    assert sum(end - start for start, end in spans(result)) <= len("".join(sample.secrets)) + 8
    assert not sanitize(result.text).applied


def test_a_mail_services_app_password_is_no_word():
    letters = Draw(1).run("abcdfghjklmnpqrstvwxz", 16)
    assert sanitize(f"邮箱授权码是{letters}。").text == f"邮箱授权码是{GONE}。"


@pytest.mark.parametrize(
    "text",
    [
        '"jsonwebtoken": "^9.0.2", "generate-password": ">=1.7"',
        "credentials: 'same-origin'",
        "PASSWORD=`cat /run/secrets/db`",
        "PWD=/app OLDPWD=/tmp",
        "psql --no-password inventory",
        f"resumeToken={DRAW.id()}",
    ],
)
def test_what_only_stands_where_a_secret_could_is_kept(text):
    assert sanitize(text).text == text
