"""Secrets that only a label gives away: one pattern and one reader for each way to tie the two."""

from collections.abc import Iterator

from memwarden.redaction import values
from memwarden.redaction.labels import FIRM_LABEL, LABEL, Label, label_at, name_at
from memwarden.redaction.literals import (
    Literal,
    ends_clause,
    is_assigned_secret,
    is_stated_secret,
    is_variable,
    literal_at,
    phrase_at,
    whole,
)
from memwarden.redaction.patterns import (
    COLON,
    EQUALS,
    QUOTE,
    SPACE,
    Search,
    Span,
    before,
    each,
    nearby,
    search_for,
)

_ASIDE = "(?: ?\\([^()\\n]+\\)|\uff08[^\\n\uff08\uff09]+\uff09)?"
_CLOSE = rf"(?:{QUOTE}\]?|\*\*|\x{{201d}}|」|】)?"
_TYPE = r"(?::? &?(?:'static )?(?:[Ss]tr(?:ing)?|SecretStr|bytes|Optional\[str\]) |\[\d*\] ?)?"
_TIE = rf"(?:[:?!]=|===?|=>|{COLON}|{EQUALS}|%3[Dd]|-> |→)"

ASSIGNMENT = rf"{LABEL}{_CLOSE}{_ASIDE}{_TYPE}{SPACE}*{_TIE}(?:\*\* )?{SPACE}*"
ARGUMENT = (
    rf"{LABEL}(?:{QUOTE} ?, ?|\(|{QUOTE}\)? (?:or|\|\||\?\?) | (?:\|\||\?\?) )[bu]?{QUOTE}"
    rf"|{LABEL}:-|{LABEL}(?:: \w+)? = (?:new )?[A-Za-z]*(?:Str|Secret)[\w:.]*\({QUOTE}"
)
LIST = rf"{LABEL}{QUOTE}? ?[:=](?: ?\[\s*|[ \r]*\n *- )"
MARKUP = (
    rf"{LABEL}(?:{QUOTE}?(?: [\w:-]+={QUOTE}[\w .:-]*{QUOTE})*>\s*"
    rf"|(?:{QUOTE},?)?(?:\s|\\n)+(?:\w+={QUOTE}\w*{QUOTE} )?{QUOTE}?(?i:value){QUOTE}? ?[:=] ?"
    r"|</(?:key|name|td|th)>\s*<(?:string|value|td)>)"
)
OPTION = (
    rf"(?:(?:^|\s)--?|\b(?:ENV|set|setx|setenv) )[\w./:-]*{LABEL} +"
    r"|\b(?:requirepass|masterauth) +|\blogin +\S+\s+password +"
)

# A sentence is read only if, a few words from its label, something is not a plain word.
_ODD = (
    r"""(?:[!-~]*(?:[A-Za-z][\d!@#$%^&*+][!-~]|\d[A-Za-z]|[a-z][A-Z]|\d{4}|[a-z][-.][a-z]+[-.][a-z])"""
    r"""|[!-~]+[a-z]\d|["'`\x{201c}\x{2018}「『【]|\*\*)"""
)
_BETWEEN = r"(?:[^!-~\n]|[:\x{ff1a}]\s+(?:```\w*\n)?)+"
_FEW_WORDS = rf"(?:[!-~]*(?:{_BETWEEN}[!-~]+){{0,8}}?{_BETWEEN})??"
_JUMBLE = r"(?:[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d|[a-z][A-Z]+[a-z]{1,2}[A-Z])"
_SAME_SENTENCE = r"(?:[^\n.]|\.\S|[:\x{ff1a}]\s+(?:```\w*\n)?)*"
SENTENCE = (
    rf"{FIRM_LABEL}{_FEW_WORDS}{_ODD}|{LABEL}{_FEW_WORDS}[!-~]*{_JUMBLE}"
    rf"|(?i:pass(?:word|phrase|code)(?: \w+){{0,4}} (?:is|was)|密码[是为]|口令[是为]) ?[a-z]"
)
SENTENCE_CUE = (
    rf"{FIRM_LABEL}{_SAME_SENTENCE}{_ODD}|{LABEL}{_SAME_SENTENCE}{_JUMBLE}"
    r"|(?i:pass(?:word|phrase|code)[\w ]* (?:is|was)|密码[是为]|口令[是为]) ?[a-z]"
)
LABEL_LAST = (
    r"(?i: (?:as|is) (?:the|my|your|our|its|an?) (?:[\w-]+ ){0,2}| for (?:the|its|my) "
    rf"| ?(?:作为|当作|就是|是)[\x{{4e00}}-\x{{9fff}}]*){LABEL}"
)

_ANY_LABEL = search_for(LABEL)
_NEXT_LINE = nearby(r"(?:[|>][-+]?)?(?:[ \t]*\r?\n){1,2}(?:```\w*\r?\n)?[ \t]*(?:- )?")
_NEXT_ITEM = nearby(r"""\\*["']?(?:,\s*|[ \r]*\n *- )""")
_LINE_END = nearby(r"[ \t]*(?:\r?\n|$)")
_REST_OF_LINE = nearby(r"[!-~]+(?=\r?\n|$)")
_URL_VALUE = nearby(r"[^&#]*")
_KEY_OF_NEXT = nearby(r"[\w.-]+:|[A-Za-z_.-]+\d?=.*|[\w.-]+=[^=].*")
_STEP = nearby(
    r"(?:(?<=[:\x9a])\s{1,4}(?:```\w*\n)?|[ \t(),:]|\xef\xbc[\x88\x89\x8c\x9a]|\xc2\xa0)*+"
)
_HAN = nearby(
    "(?:(?!。|\uff1a|\uff0c|\uff08|\uff09|\uff01|\uff1f|\uff1b|「|『|【|\u201c|\u2018)[\\xe2-\\xef][\\x80-\\xbf]{2})+"
)
_STATES = nearby(
    "(?i)(?:^(?:is|was|are|be|to|now|still|from|just|currently|becomes|remains|reads|'s|=|-+>?|/)"
    "|是|为|為|成|用|填|输入|\u2014|\u2013|→)$"
)
_GOES_ON = nearby(
    "是|为|為|改|设|設|换|就|已|被|如|我|你|他|她|用|使用|填|输入|的值|值|也|都|还|现在|目前|暂|默认|统一|应该|更|重|变"
    "|请|在这|给|发|\u2014|\u2013|→|\u3000"
)
_OTHER_THING = nearby(
    r"(?i)(?:client|commit|sha\d*|hash|digest|checksum|fingerprint|id|uuid|kid|request|trace|job|build|pr"
    r"|version|ticket|issue|branch|file|user|username|account|name|named|called|length|port|error"
    r"|policy|field|count|limit|budget|usage|prefix|format|type|in|see|by|expires?|address|regex)$"
    r"|.*(?:提交|哈希|指纹|编号|版本|工单|分支|文件|用户|账号|长度|端口|错误|策略|字段|格式|算法|地址|过期|有效期)"
)
_LAST_WORD = nearby(rf"{LABEL} +$")
_LAST_LABEL = nearby(rf"{LABEL}$")
_UNIT = nearby(" ?(?:char|bit|byte|day|iter|round|位|次|天|年|个)")
_SENTENCE_END = nearby("$|[\\r\\n]|[.,](?:\\s|$)|。|\uff0c")
_SETTING = nearby(r"[a-z_-]+=")
_OBJECT_ID = nearby(r"[a-z]{2,8}[_-]|\w+=[^=]|01[0-9A-Z]{24}$")
_LIKE_A_PASSWORD = nearby(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[!@#$%^&*]|.*\d{3})[^/=]{8,}$")
_AND_THEN = nearby(r"""["'`]? ?(?:to|or|->|→|改成|改为|换成)(?:了)? ?""")
_PREVIOUS = nearby(r"[!-~]{6,200}$")


def assigned(data: bytes, start: int, at: int) -> Span | None:
    """`password=…`, `"token": "…"`, `密码=…`."""
    label = label_at(data, start)
    if label is None:
        return None
    if below := _NEXT_LINE.match(data, at, at + 80):
        return _below(label, data, below.end())
    first, last = name_at(data, start)
    name, tie, lead = data[first:last], data[last:at], before(data, first, 1)
    literal = literal_at(data, at)
    if literal.quoted:
        return literal.span if is_assigned_secret(label, literal.value) else None
    if b"==" in tie or b"!=" in tie:
        return None
    if tie == b"=" and lead in (b"?", b"&"):
        literal = _cut_to_parameter(data, literal)
        if label is Label.HINT and values.is_random(literal.value):
            return whole(data, literal)
    # In an env file nothing is code, and a value runs to the end of its line.
    is_env = tie == b"=" and name.isupper()
    if is_env and lead in (b"", b"\n") and (rest := _REST_OF_LINE.match(data, at, at + 200)):
        literal = literal if rest[0][-1:] in b";\\" else literal._replace(end=rest.end())
    if label is Label.PASSWORD and (phrase := phrase_at(data, at)):
        return phrase
    return whole(data, literal) if _is_bare_secret(label, data, literal, tie, is_env) else None


def argument(data: bytes, start: int, at: int) -> Span | None:
    """`setPassword("…")`, `define('DB_PASSWORD', '…')`, `${DB_PASSWORD:-…}`."""
    label = label_at(data, start)
    opening = len(data[start:at].rstrip(b"\"'`").rstrip(b"\\"))
    literal = literal_at(data, start + opening)
    return literal.span if label and is_stated_secret(label, literal.value) else None


def listed(search: Search, data: bytes) -> Iterator[Span]:
    """`api_keys: ["…", "…"]`, or the same as lines of YAML."""
    at = 0
    while opening := search.search(data, at):
        label, at = label_at(data, opening.start()), opening.end()
        while label and is_stated_secret(label, (literal := literal_at(data, at)).value):
            yield literal.span
            comma = _NEXT_ITEM.match(data, literal.end, literal.end + 80)
            label, at = (label, comma.end()) if comma else (None, literal.end)


def marked_up(data: bytes, start: int, at: int) -> Span | None:
    """`<password>…</password>`, or a `name` that is followed by its `value`."""
    label, literal = label_at(data, start), literal_at(data, at)
    if label is None:
        return None
    if data[start:at].rstrip().endswith(b">") and not literal.quoted:
        end = data.find(b"</", at, at + 8192)
        text = data[at : max(end, at)].rstrip()
        if before(data, name_at(data, start)[0], 1) == b"/" or b"<" in text or b"\n" in text:
            return None
        literal = Literal(at, at + len(text), text, quoted=True)
    if not literal.quoted and (values.is_code(literal.value) or is_variable(literal.value)):
        return None
    return whole(data, literal) if is_assigned_secret(label, literal.value) else None


def option(data: bytes, start: int, at: int) -> Span | None:
    """`--password …`, `ENV API_TOKEN …`, and the lines of .netrc and redis.conf."""
    words = _LAST_WORD.search(data, max(start, at - 80), at)
    label, literal = words and label_at(data, words.start()), literal_at(data, at)
    value = literal.value
    if not label or value.startswith((b"-", b"=")) or not is_assigned_secret(label, value):
        return None
    plain = ends_clause(data, literal.end) and not values.is_talk(value) and not value.isupper()
    certain = literal.quoted or is_stated_secret(label, value)
    return whole(data, literal) if certain or (plain and b"set" not in data[start:at]) else None


def sentences(search: Search, data: bytes) -> Iterator[Span]:
    """One match of `SENTENCE` may hold several labels, so every label is tried."""
    if not search.search(data):
        return
    for start, end in each(_stated)(_ANY_LABEL, data):
        yield start, end
        if then := _AND_THEN.match(data, end, end + 24):
            successor = literal_at(data, then.end())
            if is_stated_secret(Label.SECRET, successor.value):
                yield successor.span


def _stated(data: bytes, start: int, _: int) -> Span | None:
    """`the password for staging is …`, `密码改成了…`: the first value in the label's sentence."""
    label = label_at(data, start)
    first, at = name_at(data, start)
    if label is None or data[at : at + 1] in b"=.([/-+>]}@|":
        return None
    # `pass` and `pin` are also verbs.
    is_verb = data[first:at].lower() in (b"pass", b"pin") and data[first:at] != b"PIN"
    at += data[at : at + 1] in (b"`", b'"', b"'") and not data.startswith(b"'s ", at)
    previous, elsewhere = b"", False
    if data.startswith(b"'s ", at):
        previous, at = b"is", at + 2
    for distance in range(10):
        step = _STEP.match(data, at, at + 32)
        gap = step[0] if step else b""
        at += len(gap)
        if han := _HAN.match(data, at, at + 60):
            previous, at = han[0], han.end()
            is_compound = distance == 0 and not gap and not _GOES_ON.match(previous)
            elsewhere |= is_compound or bool(_OTHER_THING.match(previous))
            continue
        literal = literal_at(data, at)
        if (
            literal.end == at
            or literal.value == b"|"
            or (b"\n" in gap and not _below(label, data, at))
        ):
            return None
        colon = b":" in gap or "\uff1a".encode() in gap
        tied = colon or bool(_STATES.search(previous.removesuffix("了".encode())))
        if tied and not elsewhere and not (is_verb and distance > 1):
            if span := _after_verb(label, data, literal, previous):
                return span
        elif not elsewhere and _stands_out(label, literal, distance == 0, is_verb):
            return whole(data, literal)
        previous, at = literal.value, literal.end + literal.quoted
        # "The password policy is …" and "the key in commit …" go on to speak of something else.
        if distance == 0 and gap == b" " and _is_noun(previous):
            return None
        elsewhere = bool(_OTHER_THING.match(previous)) or (elsewhere and tied)
    return None


def named_after(data: bytes, start: int, end: int) -> Span | None:
    """`use … as the password`, `…是数据库密码`."""
    word, previous = (
        _LAST_LABEL.search(data, start, end),
        _PREVIOUS.search(before(data, start, 200)),
    )
    label = word and label_at(data, word.start())
    if not label or not previous:
        return None
    literal = literal_at(data, start - len(previous[0]))
    secret = is_stated_secret(label, literal.value) and not literal.value.isdigit()
    following = data[end : end + 24].split()[:1]
    is_last = ends_clause(data, end) or following[0] in values.TALK
    return literal.span if secret and is_last else None


def _below(label: Label, data: bytes, at: int) -> Span | None:
    literal = literal_at(data, at)
    alone = literal.quoted or _LINE_END.match(data, literal.end, literal.end + 16)
    if not alone or _KEY_OF_NEXT.fullmatch(literal.value):
        return None
    return whole(data, literal) if is_stated_secret(label, literal.value) else None


def _cut_to_parameter(data: bytes, literal: Literal) -> Literal:
    inside = _URL_VALUE.match(data, literal.start, literal.end)
    if not inside or inside.end() == literal.end:
        return literal
    return Literal(literal.start, inside.end(), inside[0], quoted=False)


def _is_bare_secret(label: Label, data: bytes, literal: Literal, tie: bytes, is_env: bool) -> bool:
    value = literal.value
    if label is Label.HINT and is_env and values.is_random(value):
        return not values.is_inert(value)
    if not is_assigned_secret(label, value):
        return False
    if values.is_code(value):
        return is_env and b"(" not in value and b"[" not in value and b"env" not in value
    if is_env or value.isdigit():
        return True
    if is_variable(value):
        return False
    if values.is_made_up(value) or values.is_joined_words(value):
        return True
    in_code = data[literal.end : literal.end + 1] in (b",", b")", b";") and value.isalpha()
    if tie == b"=":
        return not in_code or data[literal.end + 1 : literal.end + 2].isupper()
    if (
        in_code
        or (b"=" in tie and label is not Label.PASSWORD)
        or not ends_clause(data, literal.end)
    ):
        return False
    if label is Label.PASSWORD and b"-" not in value and not value.isalpha():
        return not values.is_term(value)
    plain = not values.is_term(value) and not any(map(values.is_talk, value.split(b"-")))
    return plain and (label is Label.PASSWORD or len(value) >= 8)


def _after_verb(label: Label, data: bytes, literal: Literal, verb: bytes) -> Span | None:
    value = literal.value
    if is_stated_secret(label, value):
        counts = value.isdigit() and len(value) < 6 and _UNIT.match(data, literal.end)
        return None if counts else whole(data, literal)
    if label is not Label.PASSWORD or not is_assigned_secret(label, value):
        return None
    if literal.quoted:
        return None if is_variable(value) or values.is_code(value) else literal.span
    if verb not in (b"is", b"was", "是".encode(), "为".encode()):
        return None
    word = value.isalpha() and value.islower() and len(value) > 4 and not values.is_talk(value)
    if word and _SENTENCE_END.match(data, literal.end):
        return literal.span
    return phrase_at(data, literal.start)


def _is_noun(word: bytes) -> bool:
    is_word = word.isalpha() and word.islower() and not _STATES.search(word)
    return is_word and not values.is_talk(word)


def _stands_out(label: Label, literal: Literal, adjacent: bool, is_verb: bool) -> bool:
    """With no verb, a value must follow its label at once or be unlike any id, hash or name."""
    value = literal.value
    if not is_stated_secret(label, value) or _SETTING.match(value):
        return False
    if adjacent and not is_verb:
        if value.isdigit():
            return len(value) >= 6 or literal.quoted
        if label is Label.PASSWORD:
            return values.is_made_up(value) or literal.quoted
        return values.is_random(value) or (len(value) >= 12 and values.is_made_up(value))
    if values.DIGEST.fullmatch(value) or _OBJECT_ID.match(value):
        return False
    if values.is_random(value, mean_run=2.5):
        return not is_verb or adjacent
    return label is Label.PASSWORD and bool(_LIKE_A_PASSWORD.match(value))
