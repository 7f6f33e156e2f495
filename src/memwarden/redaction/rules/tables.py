"""Secrets in the cells of a table, under a label or beside one."""

from collections.abc import Iterator

from memwarden.redaction.allowance import JUDGING
from memwarden.redaction.judging.labels import LABEL, LABELLED, Label, label_at, label_of, labelled
from memwarden.redaction.judging.literals import literal_at
from memwarden.redaction.judging.verdicts import is_stated_secret
from memwarden.redaction.patterns import Span, nearby
from memwarden.redaction.rule import Rule, Search, each

_ROW = rf"{LABEL}(?:\*\*|`)? *(?:\||\x{{ff5c}}|\t) *"
_HEADING = (
    rf"{LABEL}[*`\" ]*(?:\([^()\n]*\)[*`\" ]*)?(?:[|\t]|[,;][^ ])"
    rf"|{LABEL}[*`\" ]*(?:\([^()\n]*\)[*`\" ]*)?(?:\r?\n\S|[,;] [\w\"]+[,;\r\n])"
)

_WIDEST = 4096
_CSV_NAME = nearby(r' ?"?[\w\x80-\xff][\w\x80-\xff -]*"?')
_RULER = nearby(r"[ |:+-]+\r?")
_CELL_END = nearby("[`*]* *(?:\\||\uff5c|\\t|\\r?\\n|$)")


def next_cell(data: bytes, start: int, at: int) -> Span | None:
    """`| password | … |`."""
    label, literal = label_at(data, start), literal_at(data, at)
    fills_cell = _CELL_END.match(data, literal.end, literal.end + 80)
    return literal.span if label and fills_cell and is_stated_secret(label, literal.value) else None


def columns(search: Search, data: bytes) -> Iterator[Span]:
    """The cells under a heading that is a label, in Markdown or CSV."""
    at = 0
    while heading := search.next(data, at):
        search.spend(2)
        found = heading.start()
        start = data.rfind(b"\n", max(found - _WIDEST, 0), found) + 1
        at = data.find(b"\n", found) + 1 or len(data)
        if at - start > _WIDEST:
            continue
        line = data[start:at].rstrip(b"\r\n")
        separator = max((b"|", b"\t", b";", b","), key=line.count)
        names = line.split(separator)
        if len(names) < 2:
            continue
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


def _secret_cells(labels: list[Label | None], cells: list[bytes], at: int) -> Iterator[Span]:
    for label, cell in zip(labels, cells, strict=True):
        value = cell.strip(b' \r"`')
        if label and value.isascii() and b" " not in value and is_stated_secret(label, value):
            start = at + cell.index(value)
            yield start, start + len(value)
        at += len(cell) + 1


RULES = (
    labelled(_ROW, each(next_cell), _ROW),
    Rule(LABELLED, _HEADING, columns, anchor=_HEADING, is_local=True),
)
