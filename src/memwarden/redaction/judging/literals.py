"""Where a value begins and ends, in quotes or bare."""

from typing import NamedTuple

from memwarden.redaction.judging import values
from memwarden.redaction.patterns import GAP, SPACE, Span, before, nearby

# No more than this is read to judge a value, so that refused values cannot make time quadratic.
REACH = 400

_PAIRS = {
    "\u201c": "\u201d",
    "\u2018": "\u2019",
    "「": "」",
    "『": "』",
    "【": "】",
    "**": "**",
    "<code>": "</code>",
    "<![CDATA[": "]]>",
}
_CLOSERS = {opener.encode(): closer.encode() for opener, closer in _PAIRS.items()}
_OPENER = nearby(
    r"""(?:\*\*(?=`)|[bfru@](?=["']))?("{3}|\'{3}|\\{0,7}["']|`|&quot;|\*\*(?!\*)|"""
    "\u201c|\u2018|「|『|【|<code>|<!\\[CDATA\\[)"
)
_BARE = nearby(
    r"""(?x)(?:
        [!#-%(-+\--:=-\[\]-_a-~\x1a]++ | \xc3[\x80-\xbf]
      | [&;,](?![\w.-]{1,32}[=:]|[A-Z][a-z]+\ [A-Za-z]+=|amp;|quot;|&)
      | <(?!/|br\b) | \\(?![nrt"'\\]|u[0-9a-f]{4}) | (?<=\w)['"](?=\w)
    )*+"""
)
_CLAUSE_END = nearby(
    rf"""{SPACE}*(?:$|[\r\n,;)}}|#"'`<&]|\\+[nr"]|[.!](?:\s|$)|[\xe3-\xef]|\(|--?\w|[\w.-]+=)"""
)
_CODE_AFTER_A_STRING = nearby(r"\)|, | [+%.] ")
_WORDS = nearby(r"[A-Za-z]+(?: [a-z]+){2,23}")
_SCHEME = nearby(r"(?i)(?:bearer|basic|token|bot|apikey|api-key|negotiate|ntlm|ssws|oauth) +(?=\S)")
_BRACKETS = {ord(")"): b"(", ord("]"): b"[", ord("}"): b"{", ord(">"): b"<"}


class Literal(NamedTuple):
    start: int
    end: int
    value: bytes  # without any placeholder in it
    quoted: bool

    @property
    def span(self) -> Span:
        return self.start, self.end


def literal_at(data: bytes, at: int) -> Literal:
    if opener := _OPENER.match(data, at, at + 12):
        if _CODE_AFTER_A_STRING.match(data, opener.end()) and _is_in_a_string(data, at):
            return Literal(at, at, b"", quoted=False)
        at = opener.end()
        end = _closing(data, at, _CLOSERS.get(opener[1], opener[1]))
        if end is not None:
            at = after_scheme(data, at, end)
            return Literal(at, end, data[at:end].replace(GAP, b""), quoted=True)
    at = after_scheme(data, at, at + REACH)
    end = _without_punctuation(data, at, _bare_end(data, at))
    return Literal(at, end, data[at:end].replace(GAP, b""), quoted=False)


def after_scheme(data: bytes, at: int, limit: int) -> int:
    scheme = _SCHEME.match(data, at, limit)
    return scheme.end() if scheme else at


def whole(data: bytes, literal: Literal) -> Span:
    """A value that is taken is taken to its end, however far beyond `REACH` that is."""
    end = literal.end
    if literal.quoted or end - literal.start < REACH - 16:
        return literal.span
    while (further := _bare_end(data, end)) > end:
        end = further
    return literal.start, _without_punctuation(data, literal.start, end)


def ends_clause(data: bytes, at: int) -> bool:
    return bool(_CLAUSE_END.match(data, at, at + 48))


def phrase_at(data: bytes, at: int) -> Span | None:
    """A passphrase with spaces and no quotes: words that make no sentence, up to a clause's end."""
    words = _WORDS.match(data, at, at + REACH)
    if not words or not ends_clause(data, words.end()):
        return None
    first, *rest = words[0].split()
    talk = values.is_talk(first) or any(word in values.TALK for word in rest)
    return None if talk or sum(map(values.is_talk, rest)) > 1 else words.span()


def _is_in_a_string(data: bytes, at: int) -> bool:
    """Whether the quote there closes one, as in `input("Password: ")`."""
    return before(data, at, 200).rpartition(b"\n")[2].count(data[at : at + 1]) % 2 == 1


def _bare_end(data: bytes, at: int) -> int:
    bare = _BARE.match(data, at, at + REACH)
    return bare.end() if bare else at


def _closing(data: bytes, at: int, closer: bytes) -> int | None:
    end = data.find(closer, at, at + REACH)
    while end > at and data[end - 1 : end] == b"\\" and _is_escaped(data[at:end], closer):
        end = data.find(closer, end + 1, at + REACH)
    return None if end < 0 or b"\n" in data[at:end] else end


def _is_escaped(inside: bytes, closer: bytes) -> bool:
    """Each level of quoting doubles the backslashes."""
    backslashes = len(inside) - len(inside.rstrip(b"\\"))
    return backslashes // (closer.count(b"\\") + 1) % 2 == 1


def _without_punctuation(data: bytes, start: int, end: int) -> int:
    for _ in range(8):
        if end <= start or data.endswith(b"...", start, end):
            break
        last = data[end - 1]
        opener = _BRACKETS.get(last)
        unmatched = opener and data.count(opener, start, end) < data.count(last, start, end)
        if not unmatched and last not in b".,;:\\":
            break
        end -= 1
    return end
