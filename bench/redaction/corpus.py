"""A synthetic, model-labelled corpus. Every credential is drawn at run time; nobody issued one."""

import base64
import json
import random
import re
import string
import tomllib
import uuid
from dataclasses import dataclass
from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates.toml")
UNSEEN = {
    "Held out": TEMPLATES.with_name("held_out.toml"),
    "Written afterwards": TEMPLATES.with_name("afterwards.toml"),
}
SETS = {"Tuned on": TEMPLATES} | UNSEEN
ALNUM = string.ascii_letters + string.digits
URL_SAFE = ALNUM + "-_"
HEX = "0123456789abcdef"
WORDS = ["otter", "walnut", "glacier", "mango", "violet", "copper", "falcon", "meadow", "pickle"]

_SLOT = re.compile(r"«(!?)(\w+)»")


@dataclass(frozen=True)
class Sample:
    """With no `secrets`, the text must stay as it is."""

    text: str
    secrets: list[str]
    kind: str


class Draw:
    """What fills a template's slots."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def run(self, alphabet, length):
        return "".join(self.random.choices(alphabet, k=length))

    def pick(self, *options):
        return self.random.choice(options)

    def base64(self, size):
        return base64.b64encode(self.random.randbytes(size)).decode()

    def word(self):
        return self.pick(*WORDS)

    def number(self):
        return str(self.random.randint(10, 9000))

    def pin(self):
        return str(self.random.randint(100_000, 999_999))

    def sha(self):
        return self.run(HEX, 40)

    def hex(self):
        return self.run(HEX, self.pick(32, 64))

    def uuid(self):
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def id(self):
        return self.run(ALNUM, 24)

    def blob(self):
        return self.base64(self.pick(32, 48, 64))

    def token(self):
        return self.run(self.pick(ALNUM, URL_SAFE, HEX), self.pick(20, 32, 43, 64))

    def phrase(self):
        return "-".join(self.random.sample(WORDS, self.pick(3, 4)))

    def spaced(self):
        return " ".join(self.random.sample(WORDS, 4))

    def password(self):
        word, digits = self.word(), self.run(string.digits, self.pick(2, 3, 4))
        return self.pick(
            word + digits,
            word.title() + digits + self.pick("!", "$", "#", "?"),
            word.title() + self.pick(*"@&*.^") + self.word() + digits,
            self.run(ALNUM, 6) + self.pick(*"!#$%^*+=") + self.run(ALNUM, 7),
            self.run(ALNUM, 15) + digits[0],
        )

    def human(self):
        """A password as people choose one."""
        word, year = self.word(), str(self.random.randint(1980, 2027))
        return self.pick(
            word.title() + year,
            word.title() + self.pick(*"@#_") + self.pick(year, "123", "123456"),
            word + self.pick("123", "888", year) + self.pick("", "!", "!!"),
            word.title().translate(str.maketrans("aeio", "4310")) + self.pick("!", "#1", "$x"),
            word.title() + self.word().title() + self.number(),
            f"{word}-{self.word().title()}-{self.number()}",
        )

    def app(self):
        return " ".join(self.run(string.ascii_lowercase, 4) for _ in range(4))

    def serial(self):
        return "-".join(self.run(string.ascii_uppercase + string.digits, 5) for _ in range(5))

    def seed(self):
        return " ".join(self.random.choices(WORDS, k=12))

    def base32(self):
        return self.run(string.ascii_uppercase + "234567", 32)

    def basic(self):
        return base64.b64encode(f"{self.word()}:{self.password()}".encode()).decode()

    def aws_id(self):
        return "AKIA" + self.run(string.ascii_uppercase + "234567", 16)

    def aws_secret(self):
        return self.base64(30)

    def jwt(self):
        parts = [b'{"alg":"RS256"}', json.dumps({"sub": self.id()}).encode(), self.id().encode()]
        return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)

    def key(self):
        prefix, alphabet, length = self.pick(
            *[(prefix, URL_SAFE, 43) for prefix in ("mwu_", "aim_", "ams_", "xmemo_")],
            ("sk-mem-", URL_SAFE, 32),
            ("sk-or-v1-", HEX, 64),
            ("sk-ant-api03-", URL_SAFE, 95),
            ("sk-", ALNUM, 48),
            ("gsk_", ALNUM, 52),
            ("ghs_", ALNUM, 36),
            ("glpat-", URL_SAFE, 20),
            ("sk_test_", ALNUM, 24),
            ("AIza", URL_SAFE, 35),
            ("hvs.", URL_SAFE, 90),
            ("shpat_", HEX, 32),
            ("dckr_pat_", URL_SAFE, 27),
        )
        return prefix + self.run(alphabet, length)

    def line(self):
        return self.base64(48)

    def begin(self):
        return "-----BEGIN " + "PRIVATE KEY-----"

    def end(self):
        return "-----END " + "PRIVATE KEY-----"


def generate(seed, templates=TEMPLATES):
    """One sample of each template."""
    draw = Draw(seed)
    families = tomllib.loads(templates.read_text(encoding="utf-8"))
    return [fill(template, draw, kind) for kind, each in families.items() for template in each]


def solved(seed):
    """Without the templates that the rules are known to get wrong."""
    return [sample for sample in generate(seed) if sample.kind != "known_faults"]


def fill(template, draw, kind=""):
    secrets = []

    def value(slot):
        drawn = getattr(draw, slot[2])()
        secrets.extend([drawn] if slot[1] else [])
        return drawn

    return Sample(_SLOT.sub(value, template), secrets, kind)


def read(file):
    """JSON lines, each with `text`, `secrets` and optionally `kind`."""
    with file.open(encoding="utf-8-sig") as lines:
        rows = [json.loads(line) for line in lines if line.strip()]
    return [Sample(row["text"], row["secrets"], row.get("kind", "")) for row in rows]


def is_removed_whole(sample, spans):
    covered = {at for start, end in spans for at in range(start, end)}
    starts = ((sample.text.index(secret), len(secret)) for secret in sample.secrets)
    return all(covered.issuperset(range(start, start + length)) for start, length in starts)
