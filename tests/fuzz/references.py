"""Slow and plain readings of each format, which share no code with the gateway's."""

import math
import re
from codecs import BOM_UTF8


class Unreadable(Exception):
    pass


# ---- JSON: RFC 8259, without repeated keys, infinities or deep nesting

_TOKEN = re.compile(
    r"""[ \t\n\r]*( [\[\]{}:,] | true | false | null | \Z
    | -?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?
    | "(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*" )""",
    re.VERBOSE,
)
_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t', strict=True))


def json_value(data, max_depth):
    tokens = _tokens(_utf8(data))
    value = _value(next(tokens), tokens, max_depth)
    _require(next(tokens) == "")
    return value


def _tokens(text):
    at = 0
    while True:
        _require(found := _TOKEN.match(text, at))
        at = found.end()
        yield found[1]


def _value(token, tokens, depth):
    if token in _WORDS:
        return _WORDS[token]
    if token == "[":
        _require(depth)
        return [_value(first, tokens, depth - 1) for first in _members(tokens, "]")]
    if token == "{":
        _require(depth)
        members = {}
        for first in _members(tokens, "}"):
            _require((key := _string(first)) not in members and next(tokens) == ":")
            members[key] = _value(next(tokens), tokens, depth - 1)
        return members
    if re.fullmatch("-?[0-9]+", token):
        return int(token)
    if re.match("-?[0-9]", token):
        _require(math.isfinite(float(token)))
        return float(token)
    return _string(token)


def _members(tokens, end):
    """The first token of each."""
    if (token := next(tokens)) == end:
        return
    yield token
    while (token := next(tokens)) == ",":
        yield next(tokens)
    _require(token == end)


def _string(token):
    _require(token.startswith('"'))
    units = re.sub(
        r"\\u(....)|\\(.)", lambda m: chr(int(m[1], 16)) if m[1] else _ESCAPES[m[2]], token[1:-1]
    )
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


# ---- Paths and queries: RFC 3986, and forms


def path_segments(raw):
    _require(re.fullmatch(rb"/|(/([^/%]|%[0-9a-fA-F]{2})+)+/?", raw))
    segments = tuple(_utf8(_unescaped(part)) for part in raw.split(b"/")[1:])
    _require(not re.search(r"[\\\x00-\x1f\x7f]|/\.\.?[;/]", f"/{'/'.join(segments)}/"))
    return segments


def query_pairs(raw):
    _utf8(raw)
    pairs = (part.partition(b"=")[::2] for part in raw.replace(b"+", b" ").split(b"&") if part)
    return [(_utf8(_unescaped(name)), _utf8(_unescaped(value))) for name, value in pairs]


def _unescaped(raw):
    return re.sub(rb"%([0-9a-fA-F]{2})", lambda found: bytes([int(found[1], 16)]), raw)


# ---- Field paths


def values_at(node, steps, missing):
    step, *rest = steps
    _require(type(node) is (list if step == "[]" else dict))
    if not rest:
        return node if step == "[]" else [node.get(step, missing)]
    inner = node if step == "[]" else [node[step]] if node.get(step) is not None else []
    return [value for each in inner for value in values_at(each, rest, missing)]


def leaves(node, place=()):
    """Each plain value but null, by the keys and indexes that lead to it."""
    if type(node) not in (dict, list):
        return {} if node is None else {place: node}
    children = node.items() if type(node) is dict else enumerate(node)
    return {k: v for step, child in children for k, v in leaves(child, (*place, step)).items()}


# ---- Server-sent events: the HTML standard


def events(stream):
    """The type, data, id and retry of each."""
    text = re.sub(rb"\r\n?", b"\n", stream.removeprefix(BOM_UTF8))
    for block in text.split(b"\n\n")[:-1]:
        lines = [
            re.fullmatch(rb"([^:]*):? ?(.*)", line).groups() for line in block.split(b"\n") if line
        ]
        data, last = [value for name, value in lines if name == b"data"], dict(lines).get
        if lines:
            yield last(b"event"), b"\n".join(data) if data else None, last(b"id"), last(b"retry")


def _utf8(data):
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise Unreadable from None


def _require(condition):
    if not condition:
        raise Unreadable
