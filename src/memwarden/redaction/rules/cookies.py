"""The sessions in a cookie header."""

from collections.abc import Iterator

from memwarden.redaction.judging import values
from memwarden.redaction.judging.labels import Label
from memwarden.redaction.judging.verdicts import is_assigned_secret
from memwarden.redaction.patterns import COLON, QUOTE, Span, nearby
from memwarden.redaction.rule import Rule, Search

_COOKIES = (
    rf"(?i:cookies?){QUOTE}? ?(?:{COLON}|=|是|为|里的?|中的?|is|header is)? ?{QUOTE}?[\w.-]+="
    rf"|curl [^\n]*? -b {QUOTE}?[\w.-]+="
)
_COOKIE_NAME = nearby(r"[\w.-]{1,80}=$")
_COOKIE = nearby(
    r"""([\w.-]{1,80})=(?:\\?"(?=\w))?([!#-&(-+\--:<-\[\]-_a-~\x1a]{0,4096})"?(; ?)?"""
)
_SESSION = nearby(r"(?i)sess|sid|auth|token|jwt|login|remember|csrf|xsrf")


def cookies(search: Search, data: bytes) -> Iterator[Span]:
    """Sessions go; `theme=dark` and `Path=/` stay."""
    at = 0
    while header := search.next(data, at):
        start, at = header.span()
        name = _COOKIE_NAME.search(data, max(start, at - 81), at)
        cookie = name and _COOKIE.match(data, name.start())
        while cookie:
            search.spend(2)
            value, at = cookie[2].rstrip(b".)"), max(at, cookie.end())
            named = _SESSION.search(cookie[1]) and is_assigned_secret(Label.SECRET, value)
            if (named and not values.is_code(value)) or is_assigned_secret(Label.HINT, value):
                yield cookie.start(2), cookie.start(2) + len(value)
            cookie = _COOKIE.match(data, cookie.end()) if cookie[3] else None


RULE = Rule("cookie", _COOKIES, cookies, anchor=r"(?i:cookie)| -b ")
