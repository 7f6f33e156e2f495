"""Values that look like nothing but a secret, close to any mention of one.

No grammar ties the two, so this holds for wordings that the other rules have never met. In return
the value must be unmistakable, and nothing near it may say that it is something else.
"""

import re
from collections.abc import Iterator

from memwarden.redaction.allowance import JUDGING
from memwarden.redaction.judging import values
from memwarden.redaction.judging.labels import (
    ATTRIBUTES,
    LABELLED,
    LEADS_ELSEWHERE,
    ZH_ATTRIBUTES,
    Label,
    named_at,
)
from memwarden.redaction.judging.literals import Literal, literal_at
from memwarden.redaction.judging.looks import ODD, Look, look_of
from memwarden.redaction.judging.verdicts import is_stated_secret
from memwarden.redaction.patterns import GAP, Span, before, nearby, search_for
from memwarden.redaction.rule import Rule, Search

_LABELS = (
    r"pass(?:word|wd|phrase|code)|\bpwd?\b|\bp/w|secret|token|key|cred(?:ential|s)|bearer"
    "|密码|密碼|口令|密钥|秘钥|令牌|凭证|凭据"
)
# What people do with a password, and what programs do with a token.
_SIGNING_IN = (
    r"(?:log(?:ged|s)?|sign(?:ed|s)?)[ -]?(?:in|on)|account|admin|\broot\b|\buser|\bssh|sudo|sftp"
    r"|wi-?fi|\bvpn|\brdp|unlock|(?:en|de)crypt|protected|登录|登陆|账号|帐号|账户|用户名|解压|解锁"
)
_AUTHENTICATING = r"authenticat|authori[sz]|\bauth\b|鉴权|认证|授权"
_WORDS = rf"(?i:{_LABELS}|({_SIGNING_IN})|({_AUTHENTICATING}))"
_ANY_WORD = rf"(?i:{_LABELS}|{_SIGNING_IN}|{_AUTHENTICATING})"

_BEFORE, _AFTER = 100, 48  # how far from a value its mention may be
_LONGEST = 128  # of a value
_MENTIONED = search_for(_ANY_WORD)
_MENTION = nearby(_WORDS)
_RUN = nearby(r"[!#-&*+\--;=?-Z^_a-z~\x1a]*")
_LEAD = nearby(r"[:=]|[A-Za-z_][\w.-]{0,40}=(?=[^=])|[a-z][a-z\d_.-]{1,20}[:/](?!/)")
# The name of a setting or an argument, which says for itself what its value is.
_FIELD = nearby(
    r"""(?:(?:^|[\n{,"'])[ \t-]*([\w.-]{2,})\\*["']?:|([\w.-]+)\\*["']?\]? ?=|--([\w-]+))"""
    r"""[ \\"'`]*\Z"""
)
_SPEAKER = nearby(r"(?i)user|assistant|human|ai|me|answer|old|new|current|temp")
_IN_CODE = nearby(r"""\w*(?:\\*["'])?(?:[=(.\[_/-]\w| ?=|: ?[!-~]+\r?\n|["']:)""")
_SOMETHING_ELSE = nearby(
    rf"(?i)(?<![a-z])(?:{ATTRIBUTES}|public|pub|nonce|salt|etag|session|order|image|tag|rev|revision"
    r"|url|uri|path|arn|contract|wallet|cursor|sample|ssh-\w+|begin|integrity|signature"
    r"|for example|e\.g|such as)s?(?![a-z])"
    rf"|(?-i:[a-z](?:Id|ID|Hash|Name)\b)|{ZH_ATTRIBUTES}|公钥|摘要|校验|订单|镜像|链路|签名值|比如|例如"
)
_REFERS = nearby(r"(?i)\b(?:see|ask) \Z")
_OWNER = nearby(
    r"(?i)(?:client|user|account|tenant|customer|project|workspace|app|device|folder|doc|document"
    r"|bucket|run|span|message|record|row|video|node|cluster|container|instance|transaction|id|see"
    r"|state|challenge|by|for|as"
    r"""|用户|账号|客户端|租户|项目|应用|设备|文档|请求|交易|号)(?: is| ?是|为)?[ :`"'(]*\Z"""
)
# `Falcon2024` may name a person or a product, unless it is presented as a value and stands alone.
_PRESENTS = nearby(
    r"(?i)(?:\b(?:is|was|be|it's|to|with|using|use|try|tried|takes|and|or|now|still|type|enter|\d)"
    r"|[:=/?(,>-]|\A|是|为|成|用|和|试|\xef\xbc[\x88\x8c\x9a\x9f])"
    r"""(?:[\s`"'*]|\xe2\x80\x9c|「)*\Z"""
)
_NAMES = nearby(
    r"(?i)(?:\b(?:user(?:name)?|login|account|ssid|network|host|server|database|db|manager|app|tool"
    rf"|codename|project|team|code|(?:fails?|failed|crashes) with|(?:{LEADS_ELSEWHERE}) to)"
    "|用户名?|账号|帐号|账户|号)"
    r"""(?: is| was| ?是|为|\xef\xbc\x9a)?[ :=`"'(]*\Z"""
)
_NEXT_WORD = nearby(r"s? ([a-z]+)\b")
_BY_MEANS_OF = nearby(r"""(?i)(?:\b(?:with|using|use|try|takes|and)| /|用|和)[ `"']*\Z""")
_ANOTHER_CLAUSE = nearby(r"(?i)[,;:?]|\xef\xbc[\x8c\x9a\x9f]")
_SENTENCE_END = nearby("\\n|\\. |。|\\x1a")
_LONGER_WORD = nearby(r"s?+[a-z]")
_BASE64 = nearby(r"[A-Za-z\d+/]*")


def near_a_mention(odd: Search, data: bytes) -> Iterator[Span]:
    mentions = Search(_MENTIONED, odd.allowance)
    at = 0
    while found := odd.next(data, at):
        first, at = _run_around(data, *found.span())
        if not 6 <= at - first <= _LONGEST or GAP in data[first:at]:
            continue
        mention = mentions.between(data, max(first - _BEFORE, 0), at + _AFTER)
        if mention and before(data, first, 1) != b"\\":
            odd.spend(JUDGING)
            lead = _LEAD.match(data, first, at)
            literal = literal_at(data, lead.end() if lead else first)
            if _is_secret(data, literal):
                yield literal.span


def _run_around(data: bytes, start: int, end: int) -> Span:
    head, tail = _RUN.match(before(data, start, _LONGEST)[::-1]), _RUN.match(data, end)
    return start - (head.end() if head else 0), tail.end() if tail else end


def _is_secret(data: bytes, literal: Literal) -> bool:
    look = look_of(literal.value)
    if look is None or not is_stated_secret(Label.SECRET, literal.value):
        return False
    # A mention that has had its value, or lies in another paragraph, says nothing.
    lead = before(data, literal.start, _BEFORE).rpartition(GAP)[2].rpartition(b"\n\n")[2]
    rest = _SENTENCE_END.split(data[literal.end : literal.end + _AFTER], 1)[0]
    # A password follows the name of its user, but a random value after `user` is an id.
    is_an_id = look in (Look.RANDOM, Look.HEX)
    if (_OWNER if is_an_id else _REFERS).search(lead[-24:]):
        return False
    if look in (Look.CHOSEN, Look.PLAIN) and not _is_presented(lead[-24:], rest):
        return False
    return any(look in _promised(*mention) for mention in _mentions(lead, rest))


def _is_presented(lead: bytes, rest: bytes) -> bool:
    following = _NEXT_WORD.match(rest)
    stands_alone = not following or following[1] in values.TALK
    return stands_alone and bool(_PRESENTS.search(lead)) and not _NAMES.search(lead)


def _mentions(lead: bytes, rest: bytes) -> Iterator[tuple[bytes, re.Match[bytes]]]:
    """Those before and after a value that can be about it, each with the text that holds it."""
    field = _FIELD.search(lead[-48:])
    name = field[field.lastindex or 0] if field else b""
    name = b"" if _SPEAKER.fullmatch(name) else name
    for mention in reversed([*_MENTION.finditer(lead)]):
        start, end = mention.span()
        if _SOMETHING_ELSE.search(lead, end):
            break
        is_in_name = name and start >= lead.rfind(name)
        is_heading = lead.startswith((b":\n", b"s:\n"), end) and lead.count(b"\n", end) == 1
        if mention.lastindex and (name or b"\n" in lead[end:] or b". " in lead[end:]):
            continue  # what is no label holds only within its sentence
        if is_in_name or is_heading or not (name or _IN_CODE.match(lead, end)):
            yield lead, mention
    if name or _SOMETHING_ELSE.search(lead[-16:] + b" " + rest):
        return
    for after in _MENTION.finditer(rest):
        if not _IN_CODE.match(rest, after.end()):
            yield rest, after


def _is_chance(text: bytes, at: int) -> bool:
    """Some line of any long base64 spells `key`, and would mark the next line as one."""
    head, tail = _BASE64.match(text[:at][::-1]), _BASE64.match(text, at)
    run = text[at - head.end() : tail.end()] if head and tail else b""
    return values.is_random(run, mean_run=3.4)


def _promised(text: bytes, mention: re.Match[bytes]) -> set[Look]:
    """What a value must look like to be the one that is mentioned."""
    word, (start, end) = mention[0].lower(), mention.span()
    if _is_chance(text, start):
        return set()
    if mention[1]:
        is_means = _BY_MEANS_OF.search(text, end) and word not in (b"user", b"encrypt", b"decrypt")
        return {Look.PASSWORD, Look.CHOSEN, Look.PLAIN} if is_means else {Look.PASSWORD}
    if mention[2]:
        is_verb = text.startswith((b"authenticate", "鉴权".encode()), start)
        return {Look.RANDOM, Look.HEX} if is_verb else {Look.RANDOM}
    if word.isascii() and _LONGER_WORD.match(text, end):
        return set()
    # Without what follows, so that `TOKEN_FOR_CI` reads as `TOKEN`.
    label = {b"bearer": Label.SECRET, b"p/w": Label.PASSWORD}.get(word)
    label = label or named_at(text[:end], start)[2]
    following = _NEXT_WORD.match(text, end)
    is_compound = following and not values.is_talk(following[1])  # `token refresh`, `key people`
    if label is None or (label is Label.HINT and is_compound):
        return set()
    looks = {Look.RANDOM}
    if label is not Label.HINT:
        looks |= {Look.PASSWORD} if is_compound else {Look.PASSWORD, Look.HEX}
    if label is Label.PASSWORD or word.startswith(b"cred"):
        is_about_it = not is_compound or _ANOTHER_CLAUSE.search(text, end)
        looks |= {Look.CHOSEN, Look.PLAIN} if is_about_it else set()
    return looks


RULE = Rule(LABELLED, ODD, near_a_mention, anchor=ODD, cues=(_ANY_WORD,), is_local=True)
