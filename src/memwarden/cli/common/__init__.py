"""What several commands share. The names here are those that nearly all of them need."""

from memwarden.cli.common.environment import secret_from_environment
from memwarden.cli.common.failing import fail, failing_plainly
from memwarden.cli.common.flags import DEFAULT_CONFIG, Config, Json, argument, option

__all__ = [
    "DEFAULT_CONFIG", "Config", "Json", "argument", "fail", "failing_plainly", "option",
    "secret_from_environment",
]  # fmt: skip
