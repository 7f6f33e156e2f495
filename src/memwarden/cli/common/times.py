"""Times and durations, as people type them and as tables show them."""

import re
from datetime import UTC, datetime

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def seconds_in(text: str) -> int | None:
    """None unless it is a duration such as 30m, 12h or 90d."""
    found = re.fullmatch(r"([0-9]{1,9})([smhd])", text)
    return int(found[1]) * _SECONDS[found[2]] if found else None


def in_utc(moment: str | float) -> str:
    """Of an ISO time, or of seconds since the epoch."""
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment).timestamp()
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"
