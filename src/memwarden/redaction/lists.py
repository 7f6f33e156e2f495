"""Secrets that come several at a time: in the rows of a table, and in a cookie header."""

from collections.abc import Iterator

from memwarden.redaction import values
from memwarden.redaction.allowance import JUDGING
from memwarden.redaction.labels import LABEL, LABELLED, Label, label_at, label_of
from memwarden.redaction.literals import is_assigned_secret, is_stated_secret, literal_at
from memwarden.redaction.patterns import COLON, QUOTE, Rule, Search, Span, each, nearby

_ROW = rf"{LABEL}(?:\*\*|`)? *(?:\||\x{{ff5c}}|\t) *"
_HEADING = (
    rf"(?m)^[^\n]*[|,;\t][^\n]*{LABEL}[*`\" ]*(?:[|,;\t(][^\n]*)?\r?\n"
    rf"|^[^\n|,;\t]*{LABEL}[*`\" ]*[|,;\t][^\n]*\n"
)
_HEADING_CUE = rf"{LABEL}[*`\" ]*(?:[|\t]|[,;][^ ]|\([^()\n]*\) *\||\r?\n)"
_COOKIES_CUE = r"(?i:cookie)| -b "
_COOKIES = (
    rf"(?i:cookies?){QUOTE}? ?(?:{COLON}|=|是|为|里的?|中的?|is|header is)? ?{QUOTE}?[\w.-]+="
    rf"|curl [^\n]*? -b {QUOTE}?[\w.-]+="
)

_WIDEST = 4096
_CSV_NAME = nearby(r' ?"?[\w\x80-\xff][\w\x80-\xff -]*"?')
_RULER = nearby(r"[ |:+-]+\r?")
_CELL_END = nearby("[`*]* *(?:\\||\uff5c|\\t|\\r?\\n|$)")
_COOKIE_NAME = nearby(r"[\w.-]{1,80}=$")
_COOKIE = nearby(
    r"""([\w.-]{1,80})=(?:\\?"(?=\w))?([!#-&(-+\--:<-\[\]-_a-~\x1a]{0,4096})"?(; ?)?"""
)
_SESSION = nearby(r"(?i)sess|sid|auth|token|jwt|login|remember|csrf|xsrf")


def next_cell(data: bytes, start: int, at: int) -> Span | None:
    """`| password | … |`."""
    label, literal = label_at(data, start), literal_at(data, at)
    fills_cell = _CELL_END.match(data, literal.end, literal.end + 80)
    return literal.span if label and fills_cell and is_stated_secret(label, literal.value) else None


def columns(search: Search, data: bytes) -> Iterator[Span]:
    """The cells under a heading that is a label, in Markdown or CSV."""
    at = 0
    while heading := search.search(data, at):
        start, at = heading.span()
        search.spend(2)
        if at - start > _WIDEST:
            continue
        line = data[start:at].rstrip(b"\r\n")
        separator = max((b"|", b"\t", b";", b","), key=line.count)
        names = line.split(separator)
        if separator in b",;" and not all(map(_CSV_NAME.fullmatch, names)):
            continue
        # Most such lines head no table.
        below = data[at : at + _WIDEST].partition(b"\n")[0]
        is_row = separator != b"|" and below.count(separator) == len(names) - 1
        if not is_row and not _RULER.fullmatch(below):
            continue
        search.spend(JUDGING + len(names))
        labels = [label_of(name.strip(b' "')) if len(name) < 40 else None for name in names]
        ruled = False
        while any(labels) and at < len(data):
            row = data[at : at + _WIDEST].partition(b"\n")[0]
            cells = row.split(separator)
            search.spend(1 + sum(map(bool, labels)))
            if _RULER.fullmatch(row):
                ruled = True
            elif len(cells) != len(names) or (separator == b"|" and not ruled):
                break
            else:
                yield from _secret_cells(labels, cells, at)
            at += len(row) + 1


def cookies(search: Search, data: bytes) -> Iterator[Span]:
    """Sessions go; `theme=dark` and `Path=/` stay."""
    at = 0
    while header := search.search(data, at):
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


def _secret_cells(labels: list[Label | None], cells: list[bytes], at: int) -> Iterator[Span]:
    for label, cell in zip(labels, cells, strict=True):
        value = cell.strip(b' \r"`')
        if label and value.isascii() and b" " not in value and is_stated_secret(label, value):
            start = at + cell.index(value)
            yield start, start + len(value)
        at += len(cell) + 1


COOKIES = Rule("cookie", _COOKIES, cookies, cues=(_COOKIES_CUE,))
TABLES = (
    Rule(LABELLED, _ROW, each(next_cell), is_local=True),
    Rule(LABELLED, _HEADING, columns, cues=(_HEADING_CUE,)),
)
