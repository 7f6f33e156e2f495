"""Secrets that a sentence ties to a label, in English or Chinese."""

from collections.abc import Iterator

from memwarden.redaction.allowance import JUDGING
from memwarden.redaction.judging import values
from memwarden.redaction.judging.labels import (
    ATTRIBUTES,
    FIRM_LABEL,
    LABEL,
    LEADS_ELSEWHERE,
    PASSWORD_LABEL,
    ZH_ATTRIBUTES,
    Label,
    label_at,
    labelled,
    named_at,
)
from memwarden.redaction.judging.literals import Literal, ends_clause, literal_at, phrase_at, whole
from memwarden.redaction.judging.looks import Look, look_of
from memwarden.redaction.judging.verdicts import is_assigned_secret, is_stated_secret, is_variable
from memwarden.redaction.patterns import JUMBLE, Span, before, nearby, search_for
from memwarden.redaction.rule import Search, each
from memwarden.redaction.rules.settings import below

# A sentence is read only if something in it, after the label, is not a plain word.
_ODD = (
    r"""(?:[A-Za-z][\d!@#$%^&*+?][!-~]|\d[A-Za-z]|[a-z][A-Z]|\d{4}|[A-Za-z][-.][A-Za-z]+[-.][A-Za-z]"""
    r"""|[a-z][_.-]?\d)"""
)
# Or, after a password, if it is in quotes.
_OPENS = r"""(?:["'`\x{201c}\x{2018}「『【]|\*\*)"""
_LINE_BREAK = r"(?:[:\x{ff1a}]| is|是|如下)\s+(?:```\w*\n)?"
_REST = rf"(?:[^\n.]|\.\S|{_LINE_BREAK})*"
# A label before one of these is part of code, or of a setting that the rule for assignments reads.
_SYNTAX = r"=.(\[/+>\]}@|-"
_THEN = rf"(?:(?:[^\n{_SYNTAX}]|{_LINE_BREAK}){_REST})?"
_SENTENCE = (
    rf"(?:{FIRM_LABEL}{_THEN}{_ODD}|{LABEL}{_THEN}{JUMBLE}|{PASSWORD_LABEL}{_THEN}{_OPENS}"
    rf"|(?i:pass(?:word|phrase|code)[\w ]* (?:is|was)|(?:密码|口令|授权码)[是为]) ?[a-z]){_REST}"
)
_LABEL_LAST = (
    r"(?i:(?: (?:as|is|was|in|into)|,? (?:\x{2014} |- )?(?:that's|that is|which is|it's)) "
    r"(?:the|my|your|our|its|his|her|their|an?) (?:[\w'-]+ ){0,3}"
    r"| for (?:the|its|my) (?:(?:admin|root|new|db) )?"
    r"| when (?:[a-z]+ ){1,3}for (?:the |an? |your )?| \((?:[\w'-]+ ){0,4}"
    rf"| ?(?:作为|当作?|做|就是|是|这个|这串)[\x{{4e00}}-\x{{9fff}}]* ?(?:[a-z]+ )?){LABEL}"
)

_MOST_WORDS, _REACH, _BYTES_PER_STEP = 14, 320, 16
_MOST_WORDS_AFTER_A_VERB = 4
_LABELS = search_for(LABEL)
_LIKE_A_TOKEN = nearby(r"[\w+/=.~%:!@#$^&*|\x1a-]{16}")
_NO_SENTENCE = nearby(rf"""[{_SYNTAX}]|$|::|:\?|\\*["'][:,] ?\\*["']|: [\w\x1a-]++(?:\r?\n|$)""")
_ARROWS = "\u2014|\u2013|→|➜|➡|⇒|👉"
_STEP = nearby(
    r"(?:(?:(?<=[:\x9a])|(?<= is)|(?<=是)|(?<=如下))\s{1,4}(?:```\w*\n)?"
    r"|[ \t(),:]|; (?=it|new |the new )|(?<=多少)\xef\xbc\x9f|[-=]+>|<- "
    r"|\xef\xbc[\x88\x89\x8c\x9a]|\xc2\xa0|】)*+"
)
_TIE_IN_STEP = nearby(":|\uff1a|>|<-|】")
_PLAIN_WORD = nearby(r"(?!bearer |basic |token |bot |apikey |oauth )[a-z]{1,15}(?= )")
_HAN = nearby(
    "(?:(?!。|\uff1a|\uff0c|\uff08|\uff09|\uff01|\uff1f|\uff1b|「|『|【|\u201c|\u2018)"
    "(?:[\\xe2-\\xef]|\\xf0[\\x80-\\xbf])[\\x80-\\xbf]{2})+"
)
# What stands between a label and its value.
_VERBS = frozenset(
    b"is was are be being to now still from just currently becomes remains reads equals type"
    b" simply actually literally both enter try got 's = - -- --- /".split()
)
_ZH_VERBS = tuple(
    f"是|为|為|成|用|用的|用这个|填|填的|传|定|从|输入|如下|{_ARROWS}".encode().split(b"|")
)
_IS = (b"is", b"was", "是".encode(), "为".encode())
# Any other word after a Chinese label makes a compound, as 密码学 is.
_GOES_ON = nearby(
    "是|为|為|从|定|改|设|設|换|就|已|被|如|我|你|他|她|用|使用|填|输入|的值|值|也|都|还|现在|目前|暂|默认|统一|应该|更|重|变"
    f"|请|在这|给|发|配置为|配置成|对|多少|分别|先|仍|依然|好像|其实|刚|{_ARROWS}|\u3000"
)
_ATTRIBUTE = nearby(rf"(?i){ATTRIBUTES}|type")
_OTHER_THING = nearby(rf"(?i){ATTRIBUTES}|client|user|username|account|in|see|by|expires?")
_ZH_OTHER_THING = nearby(f"{ZH_ATTRIBUTES}|用户|账号|过期|有效期|请求")
_LAST_LABEL = nearby(rf"{LABEL}$")
_PREPOSITION = nearby(rf"(?:{LEADS_ELSEWHERE}) to \Z")
_ARTICLE = nearby(r"(?i)(?:\b(?:the|my|our|his|her|your) |/)\Z")
_UNIT = nearby(" ?(?:char|bit|byte|day|iter|round|位|次|天|年|个)")
_SENTENCE_END = nearby("$|[\\r\\n]|[.,](?:\\s|$)|。|\uff0c")
_WORDS = nearby(r"[A-Za-z]+(?: [a-z]+)*")
_FIELD_NAME = nearby(r"(?:email|name|user|password|confirm|address|phone)\d")
_SETTING = nearby(r"[a-z_-]+=")
_OBJECT_ID = nearby(r"[a-z]{2,8}[_-]|0x|\w+=[^=]|01[0-9A-Z]{24}$")
_AND_THEN = nearby(r"""["'`]? ?(?:to|or|,|->|→|改成|改为|换成)(?:了)? ?""")
_VISIBLE, _LONGEST_VALUE = nearby(r"[!-~]*+"), 1 << 14
_PREVIOUS = nearby(r"(?<![!-~])[!-~]{6,}+$")


def stated(sentences: Search, data: bytes) -> Iterator[Span]:
    """`the password for staging is …`, `密码改成了…`, and the second value of `from … to …`."""
    labels = Search(_LABELS, sentences.allowance)
    end = 0
    while sentence := sentences.next(data, end):
        at, end = sentence.span()
        while at < end and (label := labels.between(data, at, end)):
            start, at = label.span()
            if _NO_SENTENCE.match(data, at, at + _REACH):
                continue
            labels.spend(2)
            if span := _first_value(labels, data, start):
                yield span
                at = max(at, span[1])
                yield from _successor(data, at, is_plural=label[0].endswith(b"s"))
        end = max(at, end)


def named_after(data: bytes, start: int, end: int) -> Span | None:
    """`use … as the password`, `…是数据库密码`."""
    previous = _PREVIOUS.search(before(data, start, 200))
    word = previous and _LAST_LABEL.search(data, max(start, end - 32), end)
    label = word and label_at(data, word.start())
    if not label or not previous or any(map(_ATTRIBUTE.fullmatch, data[start:end].split())):
        return None
    begins = start - len(previous[0])
    if not previous.start():  # it may be longer than what was looked at
        further = _VISIBLE.match(before(data, begins, _LONGEST_VALUE)[::-1])
        begins -= further.end() if further else 0
    literal = literal_at(data, begins)
    value = literal.value
    secret = is_stated_secret(label, value) and not value.isdigit()
    # `… in the token` and `… (the token` are more often about something else.
    if data.startswith((b" in", b" ("), start):
        is_field = data.startswith((b" field", b" box", b" prompt", b")"), end)
        secret &= is_field and _is_unmistakable(value)
    following = data[end : end + 24].split()[:1]
    is_last = ends_clause(data, end) or not following or following[0].rstrip(b".,") in values.TALK
    return whole(data, literal) if secret and is_last else None


def _successor(data: bytes, at: int, is_plural: bool) -> Iterator[Span]:
    if then := _AND_THEN.match(data, at, at + 24):
        literal = literal_at(data, then.end())
        is_listed = then[0].endswith((b",", b", "))  # what follows a comma may be anything
        if is_listed and (not is_plural or look_of(literal.value) is None):
            return
        if is_stated_secret(Label.SECRET, literal.value):
            yield whole(data, literal)


def _first_value(search: Search, data: bytes, start: int) -> Span | None:
    """Walks the words after a label. A verb or a colon ties the next one to it."""
    first, at, label = named_at(data, start)
    if label is None or (label is Label.HINT and not _LIKE_A_TOKEN.search(data, at, at + _REACH)):
        return None
    # `pass` and `pin` are also verbs.
    is_verb = data[first:at].lower() in (b"pass", b"pin") and data[first:at] != b"PIN"
    is_verb = is_verb and not _ARTICLE.search(before(data, first, 6))
    previous, elsewhere, is_compound = b"", False, False
    if data.startswith(b"'s ", at):
        previous, at = b"is", at + 2
    elif data.startswith((b"`", b'"', b"'"), at):
        at += 1
    for distance in range(_MOST_WORDS_AFTER_A_VERB if is_verb else _MOST_WORDS):
        search.spend(1)
        step = _STEP.match(data, at, at + 32)
        gap = step[0] if step else b""
        at += len(gap)
        if han := _HAN.match(data, at, at + 60):
            previous, at = han[0], han.end()
            is_compound |= distance == 0 and not gap and not _GOES_ON.match(previous)
            elsewhere |= _is_another_thing(previous)
            continue
        tied = _states(previous) or (gap != b" " and bool(_TIE_IN_STEP.search(gap)))
        tied = tied and not (previous == b"to" and _PREPOSITION.search(before(data, at, 16)))
        if not tied and (word := _PLAIN_WORD.match(data, at)):
            previous, at = word[0], word.end()
        else:
            literal = literal_at(data, at)
            search.spend(JUDGING // 2 + len(literal.value) // _BYTES_PER_STEP)
            ends = literal.end == at or literal.value == b"|"
            if ends or (b"\n" in gap and not below(label, data, at)):
                return None
            if tied and not literal.value:  # empty, or removed already
                return None
            if not tied and _SETTING.match(literal.value) and not literal.quoted:
                return None  # the fields of a log's line begin
            if is_compound and not (tied and _is_unmistakable(literal.value)):
                elsewhere = True
            if tied and not elsewhere and not (is_verb and distance > 1):
                if span := _after_verb(label, data, literal, previous):
                    return span
            elif not elsewhere and _stands_out(label, literal, previous, is_verb):
                return whole(data, literal)
            previous, at = literal.value, literal.end + literal.quoted
        # "The password policy is …" and "the key in commit …" go on to speak of something else.
        if distance == 0 and gap == b" " and _starts_another_subject(data, previous, at):
            return _after_colon(label, data, previous, at)
        is_compound = False
        elsewhere = _is_another_thing(previous) or (elsewhere and tied)
    return None


def _states(word: bytes) -> bool:
    word = word.removesuffix("了".encode())
    return word.lower() in _VERBS or word.endswith(_ZH_VERBS)


def _is_another_thing(word: bytes) -> bool:
    return bool(_OTHER_THING.fullmatch(word) if word.isascii() else _ZH_OTHER_THING.search(word))


def _after_verb(label: Label, data: bytes, literal: Literal, verb: bytes) -> Span | None:
    value = literal.value
    if label is not Label.PASSWORD and is_variable(value):
        return None
    if verb == b"=" and is_variable(value):  # the rules for settings have judged it
        return None
    if is_stated_secret(label, value):
        counts = value.isdigit() and len(value) < 6 and _UNIT.match(data, literal.end)
        return None if counts else whole(data, literal)
    if label is not Label.PASSWORD or not is_assigned_secret(label, value):
        return None
    if literal.quoted:
        return literal.span if _is_quoted_password(value) else None
    if verb not in _IS:
        return None
    word = value.isalpha() and value.islower() and len(value) > 4 and not values.is_talk(value)
    if word and _SENTENCE_END.match(data, literal.end):
        return literal.span
    return phrase_at(data, literal.start)


def _is_unmistakable(value: bytes) -> bool:
    is_random = values.is_random(value) and not values.is_record_key(value)
    return is_random or values.is_like_a_password(value)


def _is_quoted_password(value: bytes) -> bool:
    is_code = is_variable(value) or values.is_code(value)
    return not is_code and is_assigned_secret(Label.PASSWORD, value)


def _starts_another_subject(data: bytes, word: bytes, end: int) -> bool:
    if data.startswith(b" to ", end):  # `happens to be`, `set the token field to`
        return False
    is_word = word.isalpha() and word.islower() and not _states(word)
    return bool(_ATTRIBUTE.fullmatch(word)) or (is_word and not values.is_talk(word))


def _after_colon(label: Label, data: bytes, word: bytes, at: int) -> Span | None:
    """`keep this API key handy: …`."""
    if label is Label.HINT or _is_another_thing(word) or not data.startswith(b": ", at):
        return None
    literal = literal_at(data, at + 2)
    value = literal.value
    is_an_id = values.DIGEST.fullmatch(value) or _OBJECT_ID.match(value)
    secret = not is_an_id and _is_unmistakable(value) and is_stated_secret(label, value)
    return whole(data, literal) if secret else None


def _stands_out(label: Label, literal: Literal, previous: bytes, is_verb: bool) -> bool:
    """With no verb, a value must follow its label at once or be unlike any id, hash or name."""
    value, adjacent, after_chinese = literal.value, not previous, not previous.isascii()
    if adjacent and literal.quoted and label is Label.PASSWORD and not is_verb:
        is_phrase = _WORDS.fullmatch(value) and _is_quoted_password(value)
        return bool(is_phrase) or is_stated_secret(label, value)
    if not is_stated_secret(label, value) or _SETTING.match(value):
        return False
    if adjacent and not is_verb:
        if value.isdigit():
            return len(value) >= 6
        if values.is_passphrase(value, 3 if label is Label.PASSWORD else 4):
            return True
        if label is Label.PASSWORD:
            return values.is_made_up(value) and not _FIELD_NAME.fullmatch(value)
        return values.is_random(value) or (len(value) >= 12 and values.is_made_up(value))
    if values.DIGEST.fullmatch(value) or _OBJECT_ID.match(value):
        return False
    if values.is_random(value, mean_run=2.5):
        return not is_verb or adjacent
    # After an English word, `Falcon2024` is more likely a name; `mentions` judges that.
    is_chosen = look_of(value) is Look.CHOSEN
    if label is not Label.PASSWORD or (is_chosen and not after_chinese):
        return False
    return is_chosen or values.is_like_a_password(value)


RULES = (
    labelled(_SENTENCE, stated, LABEL),
    labelled(_LABEL_LAST, each(named_after), LABEL),
)
