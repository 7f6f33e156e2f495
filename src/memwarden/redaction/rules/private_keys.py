"""The high risks: AWS secrets, and private keys, also cut off or with their line breaks lost."""

import re
from collections.abc import Iterator

from memwarden.redaction.judging import values
from memwarden.redaction.patterns import GAP, JUMBLE, QUOTE, Span, before, nearby, search_for
from memwarden.redaction.rule import Reader, Rule, Search, each, matches

_TITLE = r"[A-Z\d ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{0,5}"
_BREAK = r"""(?:[\s"',>#\x1a]|\\+[nr]|<br ?/?>|&#1[03];|%0[AD]| \+ |\\\n)"""
_BASE64 = r"(?:[A-Za-z\d+/=]|\\/)"

_HEADER = rf"-{{3,5}} ?BEGIN {_TITLE}|Private-Lines: \d+"
_TAIL = rf"(?:[A-Za-z\d+/]{{40,}}{_BREAK}+)+(?:[A-Za-z\d+/=]+{_BREAK}*)?-{{3,5}} ?END {_TITLE}"
# How PKCS #1, PKCS #8, SEC 1 and OpenSSH keys begin in base64, and a PEM file encoded once more.
_HEADLESS = (
    r"MII[A-Za-z\d+/]{3}IBA(?:AK|DAN)|MC4CAQAwBQYDK2V|MHcCAQEEI|MIGHAgEAMB|b3BlbnNzaC1rZXktdjE"
    r"|LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFU|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZB)"
)
_FOOTER = rf"-{{3,5}} ?END {_TITLE}"
JWK_SECRETS = ("d", "p", "q", "dp", "dq", "qi", "k")
_JWK_TYPE = r"""kty\\*["']"""
_AWS_WORDS = r"(?i:aws|amazon|s3|亚马逊|access.?key)|A[KS]IA"
_BASE64_RUN = r"[A-Za-z\d+/]{40,}=?"

_MARKER = search_for(rf"-{{3,5}} ?(?:BEGIN|END) {_TITLE}|Private-Lines: \d")
_KEY_LINE = search_for(r"[A-Za-z\d+/]{20,}")
_LINE = nearby(
    rf"((?:{_BREAK}|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,80}}){{0,200}}+)"
    rf"({_BASE64}{{1,4096}}+)"
)
# Whatever a diff, `cat -n`, grep or a log puts before each line.
_NEWLINE = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
_MARGIN = r"(?:[^\n\\]|\\t){0,120}?"
_IN_A_MARGIN = nearby(
    rf"{_NEWLINE}{_MARGIN}(?<![A-Za-z\d+/])([A-Za-z\d+/]{{8,80}}+=*+)(?={_NEWLINE}|[\"']|\.\.\.|$)"
)
# The same, read backwards from the start of the line below.
_ABOVE = nearby(r"(?:\n\r?|n\\{1,4}(?:r\\{1,4})?)(=*+[A-Za-z\d+/]{1,80}+)")
_MARGIN_ABOVE = nearby(r"(?:[^\n\\]|(?<=t)\\){0,120}?(?=\n|n\\|$)")
_FULL_LINE, _LONGEST_KEY, _LONGEST_JWK = 64, 1 << 15, 4096
_LINE_END = nearby(r"""$|[\r\n"'`\\\[\x80-\xff]|\.\.\.""")
_ONLY_BASE64 = nearby(rf"(?:{_BREAK})*+(?:{_BASE64}{{8,}}+(?:\.\.\.)?(?:{_BREAK})*+)++")
_JWK_MEMBER = search_for(rf"{QUOTE}(?:{'|'.join(JWK_SECRETS)}){QUOTE}: ?{QUOTE}([\w-]{{22,}})")
_URL_SAFE = nearby(r"[\w-]{32}")
_AWS = nearby(
    r"(?i:(?:^|[^a-z]|\\n)aws|amazon|\bs3\b|亚马逊|secret.?access.?key)|A[KS]IA[A-Z\d]{4}"
)


def block(data: bytes, start: int, at: int) -> Span | None:
    """A header with no key under it is only talk."""
    marker = _MARKER.search(data, at)
    if marker and b"END" in marker.group() and _holds_key(data, at, marker.start()):
        return start, marker.end()
    end = max(_end_of_lines(data, at), _end_in_a_margin(data, at))
    return (start, end) if end > at else None


def tail_in_a_margin(data: bytes, start: int, end: int) -> Span | None:
    if not _line_above(before(data, start, 256)[::-1], 0):
        return None
    backwards, at, first = before(data, start, _LONGEST_KEY)[::-1], 0, 0
    while line := _line_above(backwards, at):
        if _is_full_line(line[1][::-1]):
            first = line.end()
        elif at:  # only the last line is short
            break
        at = line.end()
    return (start - first, end) if first else None


def jwk_members(search: Search, data: bytes) -> Iterator[Span]:
    """The private parts of a JSON Web Key."""
    at = 0
    for start, end in matches(search, data):
        first, last = max(start - _LONGEST_JWK, at), end + _LONGEST_JWK
        while (member := _JWK_MEMBER.search(data, first, last + 1024)) and member.start() < last:
            search.spend(1)
            yield member.span(1)
            first = member.end()
        at = max(first, last)


def tail(data: bytes, start: int, end: int) -> Span:
    return start + (before(data, start, 1) == b"\\"), end


def headless(data: bytes, start: int, _: int) -> Span | None:
    end = _end_of_lines(data, start)
    return (start, end) if end - start >= 40 else None


def aws_secrets(search: Search, data: bytes) -> Iterator[Span]:
    """Forty characters of base64 say nothing alone, so AWS must be named close by."""
    for start, end in matches(search, data, steps=1):
        start += before(data, start, 1) == b"\\"
        if end - start == 40 and _is_aws_secret(data, start, end):
            yield start, end


def _is_aws_secret(data: bytes, start: int, end: int) -> bool:
    value = data[start:end]
    return (
        value not in (value.lower(), value.upper())
        and not value.endswith(b"=")
        and values.is_random(value, mean_run=3.4)
        and bool(_AWS.search(data, max(start - 200, 0), end + 100))
        and not _is_within_encoded_data(data, start, end)
    )


def _is_within_encoded_data(data: bytes, start: int, end: int) -> bool:
    """In URL-safe base64, any 40 characters may lie between two dashes."""
    sides = before(data, start, 32), data[end : end + 32]
    return any(_URL_SAFE.fullmatch(side) and values.is_random(side, mean_run=3.4) for side in sides)


def _holds_key(data: bytes, start: int, end: int) -> bool:
    if end - start > 1 << 16:
        return False
    lines = (line.group() for line in _KEY_LINE.finditer(data, start, end))
    return bool(_ONLY_BASE64.fullmatch(data, start, end)) or any(
        values.is_random(line) and not values.DIGEST.fullmatch(line) for line in lines
    )


def _end_of_lines(data: bytes, at: int) -> int:
    begun = False
    while line := _LINE.match(data, at):
        text = line[2]
        is_full = len(text) >= 40 or values.is_random(text, mean_run=3.4)
        is_word = text.isalpha() and (text.islower() or text.istitle() or text.isupper())
        if not is_full:
            on_own_line = line[1].strip(b" \"',") or not line[1] or GAP in line[1]
            is_cut = on_own_line and not is_word and _LINE_END.match(data, line.end())
            return line.end() if is_cut and (begun or len(text) >= 8) else at
        at, begun = line.end(), True
    return at


def _end_in_a_margin(data: bytes, at: int) -> int:
    begun = False
    while line := _IN_A_MARGIN.match(data, at):
        if not _is_full_line(line[1]):
            is_cut = begun and values.is_jumbled(line[1]) and not values.DIGEST.fullmatch(line[1])
            return line.end() if is_cut else at
        at, begun = line.end(), True
    return at


def _line_above(backwards: bytes, at: int) -> re.Match[bytes] | None:
    margin = _MARGIN_ABOVE.match(backwards, at)
    return _ABOVE.match(backwards, margin.end()) if margin else None


def _is_full_line(text: bytes) -> bool:
    return len(text) >= _FULL_LINE and not values.DIGEST.fullmatch(text)


def _rule(pattern: str, read: Reader, anchor: str) -> Rule:
    return Rule("private_key", pattern, read, high_risk=True, anchor=anchor)


RULES = (
    _rule(_HEADER, each(block), "-- ?BEGIN |Private-Lines"),
    _rule(_HEADLESS, each(headless), _HEADLESS),
    _rule(_TAIL, each(tail), "-- ?END "),
    _rule(_FOOTER, each(tail_in_a_margin), "-- ?END "),
    _rule(_JWK_TYPE, jwk_members, _JWK_TYPE),
    _rule(r"AGE-SECRET-KEY-1[A-Z\d]{50,}", matches, "AGE-SECRET-KEY"),
    Rule("aws_secret_key", _BASE64_RUN, aws_secrets, True, anchor=JUMBLE, cues=(_AWS_WORDS,)),
)
