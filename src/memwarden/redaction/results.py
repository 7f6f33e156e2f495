"""What a caller gets back. None of it holds a secret."""

from collections import Counter
from dataclasses import dataclass

WHOLE_TEXT = "text"  # the kind of a text that could only be removed whole


@dataclass(frozen=True, slots=True)
class Redaction:
    """`start` and `end` count characters in the text that was given."""

    kind: str
    start: int
    end: int
    high_risk: bool


@dataclass(frozen=True, slots=True)
class Sanitized:
    text: str
    redactions: tuple[Redaction, ...] = ()

    @property
    def applied(self) -> bool:
        return bool(self.redactions)

    @property
    def high_risk(self) -> bool:
        return any(redaction.high_risk for redaction in self.redactions)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(redaction.kind for redaction in self.redactions))


def placeholder(kind: str) -> str:
    return f"[REDACTED:{kind}]"
