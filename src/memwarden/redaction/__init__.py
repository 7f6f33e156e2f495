"""Finds secrets and contact details in text and JSON, and replaces them. It does no I/O.

Start at `redactor`. It asks the `screen` where to look, runs the `rules` there, and replaces their
`findings`. Rules share what is in `judging`, and pay for their work from an `allowance`.
`documents` does the same for JSON. `envelope` and `ciphertext` are for vault records.
"""

from memwarden.redaction.allowance import Allowance
from memwarden.redaction.documents import JsonSearch, Redacted, redact_json
from memwarden.redaction.redactor import Redactor, RuleError, check_pattern, sanitize
from memwarden.redaction.results import Redaction, Sanitized
from memwarden.redaction.rule import Rule

__all__ = [
    "Allowance",
    "JsonSearch",
    "Redacted",
    "Redaction",
    "Redactor",
    "Rule",
    "RuleError",
    "Sanitized",
    "check_pattern",
    "redact_json",
    "sanitize",
]
