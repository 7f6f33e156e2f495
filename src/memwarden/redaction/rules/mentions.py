"""Values that look like nothing but a secret, close to any mention of one.

No grammar ties the two, so this holds for wordings that the other rules have never met. In return
the value must be unmistakable, and nothing near it may say that it is something else.
"""

from collections.abc import Iterator
from enum import Enum, auto

from memwarden.redaction.allowance import JUDGING
from memwarden.redaction.judging import values
from memwarden.redaction.judging.labels import (
    ANCHOR,
    ATTRIBUTES,
    LABELLED,
    ZH_ATTRIBUTES,
    Label,
    named_at,
)
from memwarden.redaction.judging.literals import Literal, literal_at
from memwarden.redaction.judging.verdicts import is_stated_secret
from memwarden.redaction.patterns import GAP, Span, before, nearby, search_for
from memwarden.redaction.rule import Rule, Search

_WORDS = (
    r"(?i:pass(?:word|wd|phrase|code)|secret|token|key|cred(?:ential|s)|bearer|log ?in|sign in"
    "|密码|密碼|口令|密钥|秘钥|令牌|凭证|凭据|登录|账号|帐号)"
)
_ANCHOR = rf"{ANCHOR}|(?i:log ?in|sign in|bearer|登录|账号|帐号)"
# A few characters that nearly every random value or password has, and no word.
_ODD_CUE = (
    r"[A-Za-z]\d+[A-Za-z]+\d|[a-z]\d+[A-Z]|[a-z][A-Z]+[a-z]{1,2}[A-Z]"
    r"|[a-z][@#_!]?\d{4}|[A-Za-z\d][!#%*+?@][A-Za-z\d]"
)

_BEFORE, _AFTER = 100, 48  # how far from a value its mention may be
_USUAL, _LONGEST = 48, 128  # of a value
_ODD = search_for(_ODD_CUE)
_RUN = nearby(r"[!#-&*+\--;=?-Z^_a-z~\x1a]*")
_MENTION = nearby(_WORDS)
_LOGIN = nearby("(?i)log ?in|sign in|登录|账号|帐号")
_LEAD = nearby(r"[:=]|[A-Za-z_][\w.-]{0,40}=(?=[^=])|[a-z][a-z\d_.-]{1,20}[:/](?!/)")
# The name of a setting or an argument, which says for itself what its value is.
_FIELD = nearby(
    r"""(?:(?:^|[\n{,"'])[ \t-]*([\w.-]{2,})\\*["']?:|([\w.-]+)\\*["']?\]? ?=|--([\w-]+))"""
    r"""[ \\"'`]*\Z"""
)
_IN_CODE = nearby(r"""\w*(?:\\*["'])?(?:[=(.\[_/-]\w| ?=|: ?[!-~]+\r?\n|["']:)""")
_SOMETHING_ELSE = nearby(
    rf"(?i)(?<![a-z])(?:{ATTRIBUTES}|public|pub|nonce|salt|etag|session|order|image|tag|rev|revision"
    r"|url|uri|path|arn|contract|wallet|cursor|sample|ssh-\w+|begin|integrity|signature)s?(?![a-z])"
    rf"|(?-i:[a-z](?:Id|ID|Hash|Name)\b)|{ZH_ATTRIBUTES}|公钥|摘要|校验|订单|镜像|链路|签名值"
)
_REFERS = nearby(r"(?i)\b(?:see|ask) \Z")
_OWNER = nearby(
    r"(?i)(?:client|user|account|tenant|customer|project|workspace|app|device|folder|doc|document"
    r"|bucket|run|span|message|record|row|video|node|cluster|container|instance|transaction|id|see"
    r"""|用户|账号|客户端|租户|项目|应用|设备|文档|请求|交易|号)(?: is| ?是|为)?[ :`"'(]*\Z"""
)
_NOT_A_VALUE = nearby(
    r"[a-z]{2,8}[_-][A-Za-z\d]{12,}$|0x|[/.$#@]|.*(?:://|\\|[a-z]{2}\.[A-Za-z]|[a-z]{3}/[a-z]{3})"
)
_NO_COMMIT = nearby(r"(?!.{40}$)\w{24,}")
_ONE_CASE = nearby("[^a-z]*|[^A-Z]*")
_WORD_AND_NUMBER = nearby(r"(?=.*[!@#$%^&*?+]).*\d.*\d|.*(?<!\d)(?!19|20)\d{4}")  # not a year
_SENTENCE_END = nearby("\\n|\\. |。|\\x1a")
_LONGER_WORD = nearby(r"s?+[a-z]")
_NEXT_WORD = nearby(r"s? ([a-z]+)\b")


class _Look(Enum):
    RANDOM = auto()
    HEX = auto()  # as a digest is, so it needs the clearest mention
    PASSWORD = auto()


def near_a_mention(mentions: Search, data: bytes) -> Iterator[Span]:
    odd = Search(_ODD, mentions.allowance)
    at = judged = 0
    while mention := mentions.next(data, at):
        start, at = mention.span()
        judged = max(judged, start - _AFTER - _USUAL)
        while found := odd.between(data, judged, at + _BEFORE + _USUAL):
            first, judged = _run_around(data, *found.span())
            if 8 <= judged - first <= _LONGEST and GAP not in data[first:judged]:
                odd.spend(JUDGING)
                lead = _LEAD.match(data, first, judged)
                literal = literal_at(data, lead.end() if lead else first)
                if before(data, first, 1) != b"\\" and _is_secret(data, literal):
                    yield literal.span
        # The next mention that can reach any further.
        judged, at = max(judged, at + _BEFORE), max(at, judged - _BEFORE)


def _run_around(data: bytes, start: int, end: int) -> Span:
    head, tail = _RUN.match(before(data, start, _LONGEST)[::-1]), _RUN.match(data, end)
    return start - (head.end() if head else 0), tail.end() if tail else end


def _look_of(value: bytes) -> _Look | None:
    if _NOT_A_VALUE.match(value) or values.is_record_key(value):
        return None
    if values.DIGEST.fullmatch(value):
        return _Look.HEX if _NO_COMMIT.fullmatch(value) else None
    if len(value) >= 20 and values.is_random(value):
        return _Look.RANDOM if value.isalnum() or not _ONE_CASE.fullmatch(value) else None
    is_scrambled = (
        len(value) >= 12 and values.is_scrambled(value) and not _ONE_CASE.fullmatch(value)
    )
    is_made_up = values.is_like_a_password(value) and _WORD_AND_NUMBER.match(value)
    return _Look.PASSWORD if is_scrambled or is_made_up else None


def _is_secret(data: bytes, literal: Literal) -> bool:
    look = _look_of(literal.value)
    if look is None or not is_stated_secret(Label.SECRET, literal.value):
        return False
    # A mention that has had its value, or lies in another paragraph, says nothing.
    lead = before(data, literal.start, _BEFORE).rpartition(GAP)[2].rpartition(b"\n\n")[2]
    # A password follows the name of its user, but a random value after `user` is an id.
    if (_REFERS if look is _Look.PASSWORD else _OWNER).search(lead[-24:]):
        return False
    rest = _SENTENCE_END.split(data[literal.end : literal.end + _AFTER], 1)[0]
    return any(look in _promised(*mention) for mention in _mentions(lead, rest))


def _mentions(lead: bytes, rest: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Those before and after a value that can be about it, each with the text that holds it."""
    field = _FIELD.search(lead[-48:])
    name = field[field.lastindex or 0] if field else b""
    for mention in reversed([*_MENTION.finditer(lead)]):
        start, end = mention.span()
        if _SOMETHING_ELSE.search(lead, end):
            break
        is_in_name = name and start >= lead.rfind(name)
        is_heading = lead.startswith((b":\n", b"s:\n"), end) and lead.count(b"\n", end) == 1
        if is_in_name or is_heading or not (name or _IN_CODE.match(lead, end)):
            yield lead, start, end
    if name or _SOMETHING_ELSE.search(lead[-16:] + b" " + rest):
        return
    if (after := _MENTION.search(rest)) and not _IN_CODE.match(rest, after.end()):
        yield rest, *after.span()


def _promised(text: bytes, start: int, end: int) -> set[_Look]:
    """What a value must look like to be the one that is mentioned."""
    word = text[start:end].lower()
    if _LOGIN.fullmatch(word):
        return {_Look.PASSWORD}
    if word.isascii() and _LONGER_WORD.match(text, end):
        return set()
    # Without what follows, so that `TOKEN_FOR_CI` reads as `TOKEN`.
    label = Label.SECRET if word == b"bearer" else named_at(text[:end], start)[2]
    following = _NEXT_WORD.match(text, end)
    is_compound = following and not values.is_talk(following[1])  # `token refresh`, `key people`
    if label is None or (label is Label.HINT and is_compound):
        return set()
    looks = {_Look.RANDOM}
    if label is not Label.HINT and not is_compound:
        looks.add(_Look.HEX)
    if label is Label.PASSWORD or word.startswith(b"cred"):
        looks.add(_Look.PASSWORD)
    return looks


RULE = Rule(
    LABELLED, _WORDS, near_a_mention, anchor=_ANCHOR, cues=(_WORDS, _ODD_CUE), is_local=True
)
