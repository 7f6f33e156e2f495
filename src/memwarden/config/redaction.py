"""Turns the `[redaction]` table into a `Redactor`."""

from functools import lru_cache
from pathlib import Path

from memwarden.config.document import ConfigError, Invalid, convert, read_toml
from memwarden.config.settings import Redaction, Settings
from memwarden.redaction import Redactor, Rule, RuleError, check_pattern


@lru_cache(maxsize=8)  # its patterns are slow to compile, and a reload seldom changes them
def redactor_for(table: Redaction) -> Redactor:
    rules = (Rule(own.kind, own.pattern, high_risk=own.high_risk) for own in table.rules)
    return Redactor(rules, table.exempt)


def check_redaction(table: Redaction) -> None:
    patterns = {f"rules[{index}].pattern": own.pattern for index, own in enumerate(table.rules)}
    patterns |= {f"exempt[{index}]": pattern for index, pattern in enumerate(table.exempt)}
    for key, pattern in patterns.items():
        try:
            check_pattern(pattern)
        except RuleError as error:
            raise Invalid(f"redaction.{key}", str(error)) from None


def load_redactor(file: Path) -> Redactor:
    """Reads only that table, so that it needs none of the gateway's secrets."""
    document = read_toml(file)
    try:
        for key in sorted(document.keys() - set(Settings.__struct_fields__)):
            raise Invalid(key, "unknown key; own rules belong under [redaction]")
        table = convert(document.get("redaction", {}), Redaction, "redaction")
        check_redaction(table)
    except Invalid as invalid:
        raise ConfigError(file, invalid.key, invalid.cause) from None
    return redactor_for(table)
