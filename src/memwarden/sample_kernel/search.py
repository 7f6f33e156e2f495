"""Keyword search: a row matches if it shares a word with the query."""

import re
from typing import Annotated

from msgspec import Meta

from .store import Row

Query = Annotated[str, Meta(min_length=1, max_length=2048)]

# Chinese has no spaces, so each ideograph counts as a word.
_WORD = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+")


def best_matches(rows: list[Row], query: str, limit: int) -> list[Row]:
    wanted = _words(query)
    hits = [
        row | {"score": len(wanted & words) / len(wanted | words)}
        for row in rows
        if wanted & (words := _words(row["content"]))
    ]
    return sorted(hits, key=lambda hit: -hit["score"])[:limit]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
