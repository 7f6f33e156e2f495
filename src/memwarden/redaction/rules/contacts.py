"""E-mail addresses and phone numbers."""

from collections.abc import Iterator

from memwarden.redaction.patterns import Span, before, nearby
from memwarden.redaction.rule import Rule, Search, matches

_EMAIL = r"(?:\\[nrt])?([A-Za-z\d][\w.%+'-]*@(?:[A-Za-z\d-]+\.)+[A-Za-z]{2,})"
_PHONE = r"[+(]{0,2}\d(?:[ .()\x{a0}-]{0,2}\d){7,}"

_LOGIN = nearby(r"(?:://(?:[^\s/@]*:)?|\b(?:ssh|sftp|scp)(?: -\w(?: \S+)?)* )$")
_NOT_A_MAILBOX = nearby(r"git@.*|.*\.(?:png|jpe?g|gif|svg|webp|js|css|service)")
_PART_OF_MORE_BEFORE = nearby(r"(?:(?<!\\)[A-Za-z]|[_/#$]|\w[.-])$")
_PART_OF_MORE_AFTER = nearby(r"[\w@]|[.:-]\w")
_CALLED_A_PHONE = nearby("(?i)phone|tel|call|mobile|cell|fax|text|电话|手机")
_NORTH_AMERICAN = nearby(r"(?:1[ .-])?\(?\d{3}[ .)-]{1,2}\d{3}[ .-]\d{4}")
_CHINESE = nearby(r"\(?0\d{2,3}[ )-]{0,2}\d{3,4}[ -]?\d{4}|(?:86 ?)?1[3-9]\d(?:[ -]?\d{4}){2}")
_GROUP = nearby(r"[^ ]+")


def addresses(search: Search, data: bytes) -> Iterator[Span]:
    for start, end in matches(search, data, steps=1):
        is_login = _LOGIN.search(before(data, start, 80))
        if end - start <= 254 and not is_login and not _NOT_A_MAILBOX.fullmatch(data, start, end):
            yield start, end


def phones(search: Search, data: bytes) -> Iterator[Span]:
    """Numbers may stand side by side, so each stretch of up to six groups is tried."""
    for start, end in matches(search, data, steps=0):
        while first := _GROUP.search(data, start, min(end, start + 64)):
            search.spend(1)
            start = first.start() + first[0].startswith(b"((")
            ends = [group.end() for group in _GROUP.finditer(data, start, min(end, start + 24))]
            stop = next((each for each in ends[:6][::-1] if _is_phone(data, start, each)), None)
            if stop:
                yield start + (data[start] == ord("(") and b")" not in data[start:stop]), stop
            start = stop or first.end()


def _is_phone(data: bytes, start: int, end: int) -> bool:
    number = data[start:end].replace("\u00a0".encode(), b" ")
    if len(number) < 9 or _PART_OF_MORE_AFTER.match(data, end):
        return False
    lead = before(data, start, 24)
    if number.lstrip(b"(").startswith(b"+"):
        region = None
    elif _CHINESE.fullmatch(number.removeprefix(b"(") if b")" not in number else number):
        region = "CN"
    elif _NORTH_AMERICAN.fullmatch(number) or (number.isdigit() and _CALLED_A_PHONE.search(lead)):
        region = "US"
    else:
        return False
    if _PART_OF_MORE_BEFORE.search(lead) and not _CALLED_A_PHONE.search(lead):
        return False

    import phonenumbers  # its tables are large, and most installs never need them

    try:
        return phonenumbers.is_valid_number(
            phonenumbers.parse(number.decode(errors="replace"), region)
        )
    except phonenumbers.NumberParseException:
        return False


RULES = (
    Rule("email", _EMAIL, addresses),
    Rule("phone", _PHONE, phones),
)
