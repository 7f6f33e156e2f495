"""The address of a running gateway."""

import re

from yarl import URL

from memwarden.cli.common.failing import fail
from memwarden.config.values import HttpUrl


def base_url(text: str, source: str) -> HttpUrl:
    try:
        url = URL(HttpUrl(text.strip()))
    except ValueError as error:
        fail(f"{source}: {error}")
    if url.query_string:
        fail(f"{source}: the URL must hold no query")
    if not re.fullmatch(r"[\w.:%-]+", url.raw_host or "", re.ASCII):
        fail(f"{source}: the URL has a malformed host")
    return HttpUrl(str(url).rstrip("/"))
