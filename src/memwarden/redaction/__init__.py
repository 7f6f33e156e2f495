"""Finds secrets and contact details in text and JSON, and replaces them. It does no I/O."""

from memwarden.redaction.allowance import Allowance
from memwarden.redaction.documents import JsonSearch, Redacted, redact_json
from memwarden.redaction.patterns import Rule
from memwarden.redaction.redactor import (
    Redaction,
    Redactor,
    RuleError,
    Sanitized,
    check_pattern,
    sanitize,
)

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
