"""Reads the manual: its sections, code blocks and tables."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
_HEADING = re.compile(rf"{_BLOCK.pattern}|^#+ ([^\n]+)", _BLOCK.flags)


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text):
    """Each code block's language and text."""
    return _BLOCK.findall(text)


def prose(text):
    return _BLOCK.sub("", text)


def headings(text):
    return re.findall(r"^#+ (.+)", prose(text), re.MULTILINE)


def sections(text):
    """The text from each heading to the next, of whatever level."""
    found = [each for each in _HEADING.finditer(text) if each[3]]
    ends = [each.start() for each in found[1:]] + [len(text)]
    return {each[3]: text[each.end() : end] for each, end in zip(found, ends, strict=True)}


def tables(text):
    """Each table as a list of rows, of which the first is the header."""
    found = []
    for table in re.findall(r"(?:^\|.*\n)+", prose(text), re.MULTILINE):
        header, _, *body = table.splitlines()
        found.append([[cell.strip() for cell in row[1:-1].split("|")] for row in (header, *body)])
    return found


def rows(text):
    return [row for table in tables(text) for row in table[1:]]


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def listed(text):
    """The names in the first column of each table."""
    return [name for row in rows(text) for name in spans(row[0])]
