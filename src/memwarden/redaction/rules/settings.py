"""Secrets that a label marks in settings and code: a pattern and a reader for each syntax."""

from collections.abc import Iterator

from memwarden.redaction.allowance import JUDGING
from memwarden.redaction.judging import values
from memwarden.redaction.judging.labels import LABEL, Label, label_at, labelled, named_at
from memwarden.redaction.judging.literals import Literal, ends_clause, literal_at, phrase_at, whole
from memwarden.redaction.judging.verdicts import is_assigned_secret, is_stated_secret, is_variable
from memwarden.redaction.patterns import COLON, EQUALS, QUOTE, SPACE, Span, before, nearby
from memwarden.redaction.rule import Search, each

_ASIDE = "(?: ?\\([^()\\n]+\\)|\uff08[^\\n\uff08\uff09]+\uff09)?"
_CLOSE = rf"(?:{QUOTE}\]?|\]|\*\*|\x{{201d}}|」|】)?"
_TYPE = r"(?::? &?(?:'static )?(?:[Ss]tr(?:ing)?|SecretStr|bytes|Optional\[str\]) |\[\d*\] ?)?"
_TIE = rf"(?:[:?!]=|===?|=>|{COLON}|{EQUALS}|%3[Dd]|-> |<- |→)"

_ASSIGNMENT = rf"{LABEL}{_CLOSE}{_ASIDE}{_TYPE}{SPACE}*{_TIE}(?:\*\* )?{SPACE}*"
_ARGUMENT = (
    rf"{LABEL}(?:{QUOTE} ?, ?|\(|{QUOTE}\)? (?:or|\|\||\?\?) | (?:\|\||\?\?) )[bu]?{QUOTE}"
    rf"|{LABEL}:-|{LABEL}(?:: \w+)? = (?:new )?[A-Za-z]*(?:Str|Secret)[\w:.]*\({QUOTE}"
)
_LIST = rf"{LABEL}{QUOTE}? ?[:=](?: ?\[\s*|[ \r]*\n *- )"
_MARKUP = (
    rf"{LABEL}(?:{QUOTE}?(?: [\w:-]+={QUOTE}[\w .:-]*{QUOTE})*>\s*"
    rf"|(?:{QUOTE},|(?:{QUOTE},?)?(?:\s|\\n)+)"
    rf"(?:\w+={QUOTE}\w*{QUOTE} )?{QUOTE}?(?i:value){QUOTE}? ?[:=] ?"
    rf"|{QUOTE} \{{\s+(?:\w+ += [^\n{{}}]*\s+)*?default += "
    r"|</(?:key|name|td|th)>\s*<(?:string|value|td)>)"
)
_OPTION = (
    rf"(?:(?:^|\s)--?|\b(?:ENV|set|setx|setenv) )[\w./:-]*{LABEL} +"
    r"|\b(?:requirepass|masterauth|bindpw|rootpw) +|\blogin +\S+\s+password +"
)
_DIRECTIVE = rf"[a-z][_.]{LABEL} +"

_ASSIGNMENT_CUE = rf"{LABEL}{_CLOSE}(?: ?\([^()\n]|\x{{ff08}}|{_TYPE}{SPACE}*{_TIE})"
_ARGUMENT_CUE = (
    rf"{LABEL}(?:{QUOTE}[ ,)]|\([bu]?{QUOTE}| \|\|| \?\?|:-"
    r"|(?:: \w+)? = (?:new )?[A-Za-z]*(?:Str|Secret))"
)
_MARKUP_CUE = (
    rf"{LABEL}(?:{QUOTE}?(?:>|,?(?:\s|\\n)*(?:[\w:-]+={QUOTE}|{QUOTE}?(?i:value)))"
    rf"|{QUOTE} \{{|</)"
)
_OPTION_CUE = (
    rf"(?:\s-|^-|(?:ENV|set|setx|setenv) )[\w./:-]*{LABEL} |requirepass|masterauth|login +\S"
    r"|bindpw|rootpw"
)

# A value that an earlier reading has removed.
_SETTLED = nearby(r"""(\\?["']|)\x1a++\1(?:[\s,]|$)""")

_IN_ARN = nearby(r"arn:[\w:-]*$")
_COMMAND = nearby(r"`[a-z][a-z\d-]+ (?:[-/<$~.]|[a-z]+ -|get|read|show|print|rand|auth)")
_PREVIOUS_ITEM = nearby(r"""["'], ?["']$""")
_SNAKE_WORDS = nearby(r"[a-z]+(?:_[a-z]+){2,}")
_FIELD_NAME = nearby(r"[a-z_-]+\d?")
_NEXT_LINE = nearby(r"(?:[|>][-+]?)?(?:[ \t]*\r?\n){1,2}(?:```\w*\r?\n)?[ \t]*(?:- )?")
_NEXT_ITEM = nearby(r"""\\*["']?(?:,\s*|[ \r]*\n *- )""")
_LINE_END = nearby(r"[ \t]*(?:\r?\n|$)")
_WRAPPED = nearby(r"\r?\n[ \t]++([\w+/-]++=*+)(?=\r?\n|$)")
_REST_OF_LINE = nearby(r"[!-~]+(?=\r?\n|$)")
_URL_VALUE = nearby(r"[^&#]*")
_KEY_OF_NEXT = nearby(r"[\w.-]+:|[A-Za-z_.-]+\d?=.*|[\w.-]+=[^=].*")
_LAST_WORD = nearby(rf"{LABEL} +$")


def assigned(data: bytes, start: int, at: int) -> Span | None:
    """`password=…`, `"token": "…"`, `密码=…`."""
    first, last, label = named_at(data, start)
    if label is None:
        return None
    if next_line := _NEXT_LINE.match(data, at, at + 80):
        return below(label, data, next_line.end())
    name, tie, lead = data[first:last], data[last:at], before(data, first, 1)
    literal = literal_at(data, at)
    is_own_name = b"_" in name and literal.value.lower() == name.lower().lstrip(b"_")
    in_arn = lead == b":" and _IN_ARN.search(before(data, first, 80))
    if is_own_name or in_arn or data.startswith((b"::", b":?"), last):
        return None
    if tie == b"=" and _COMMAND.match(data, at, at + 32):
        return None
    if literal.quoted:
        return literal.span if is_assigned_secret(label, literal.value) else None
    if name.startswith((b"self.", b"this.")) and is_variable(literal.value):
        return None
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
    # `["token", "x-api-key"]` and `["name", "password", "email2"]` are lists of names.
    is_listed = b"," in data[start:at] and _FIELD_NAME.fullmatch(literal.value)
    follows_a_name = _PREVIOUS_ITEM.search(before(data, start, 8))
    if is_listed and (follows_a_name or values.CREDENTIAL_WORD.search(literal.value)):
        return None
    return literal.span if label and is_stated_secret(label, literal.value) else None


def listed(search: Search, data: bytes) -> Iterator[Span]:
    """`api_keys: ["…", "…"]`, or the same as lines of YAML."""
    at = 0
    while opening := search.next(data, at):
        label, at = label_at(data, opening.start()), opening.end()
        search.spend(JUDGING)
        while label and is_stated_secret(label, (literal := literal_at(data, at)).value):
            search.spend(JUDGING)
            yield literal.span
            comma = _NEXT_ITEM.match(data, literal.end, literal.end + 80)
            label, at = (label, comma.end()) if comma else (None, literal.end)


def marked_up(data: bytes, start: int, at: int) -> Span | None:
    """`<password>…</password>`, or a `name` that is followed by its `value`."""
    (first, _, label), literal = named_at(data, start), literal_at(data, at)
    if label is None:
        return None
    if data[start:at].rstrip().endswith(b">") and not literal.quoted:
        end = data.find(b"</", at, at + 8192)
        text = data[at : max(end, at)].rstrip()
        is_caption = data.startswith((b"</label", b"</a>", b"</option", b"</button"), end)
        if before(data, first, 1) == b"/" or is_caption or b"<" in text or b"\n" in text:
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
    if (
        not label
        or value.startswith((b"-", b"=", b"id=", b"type="))
        or not is_assigned_secret(label, value)
    ):
        return None
    plain = ends_clause(data, literal.end) and not values.is_talk(value) and not value.isupper()
    certain = literal.quoted or is_stated_secret(label, value)
    return whole(data, literal) if certain or (plain and b"set" not in data[start:at]) else None


def directive(data: bytes, start: int, at: int) -> Span | None:
    """`smtp_password …`, with nothing after it on the line."""
    label, literal = label_at(data, start + 2), literal_at(data, at)
    is_last = _LINE_END.match(data, literal.end + literal.quoted, literal.end + 16)
    is_secret = label and is_last and is_stated_secret(label, literal.value)
    return whole(data, literal) if is_secret else None


def below(label: Label, data: bytes, at: int) -> Span | None:
    """A value that has the line under its label to itself."""
    literal = literal_at(data, at)
    alone = literal.quoted or _LINE_END.match(data, literal.end, literal.end + 16)
    if not alone or _KEY_OF_NEXT.fullmatch(literal.value):
        return None
    if not is_stated_secret(label, literal.value):
        return None
    start, end = whole(data, literal)
    return start, _end_of_wrapped(data, start, end)


def _end_of_wrapped(data: bytes, start: int, end: int) -> int:
    """A long value in a block of YAML goes on in lines of the same width, and a shorter one."""
    width = end - start
    while width >= 40 and (line := _WRAPPED.match(data, end)) and len(line[1]) <= width:
        if not values.is_jumbled(line[1]) and not line[1].endswith(b"="):
            break
        end = line.end()
        if len(line[1]) < width:
            break
    return end


def _cut_to_parameter(data: bytes, literal: Literal) -> Literal:
    inside = _URL_VALUE.match(data, literal.start, literal.end)
    if not inside or inside.end() == literal.end:
        return literal
    return Literal(literal.start, inside.end(), inside[0], quoted=False)


def _is_bare_secret(label: Label, data: bytes, literal: Literal, tie: bytes, is_env: bool) -> bool:
    value = literal.value
    if label is Label.HINT and is_env and (values.is_random(value) or values.is_scrambled(value)):
        return values.is_jumbled(value) and not values.is_inert(value)
    if not is_assigned_secret(label, value):
        return False
    if values.is_code(value):
        return is_env and b"(" not in value and b"[" not in value and b"env" not in value
    if is_env or value.isdigit():
        return True
    if tie != b"=" and label is Label.SECRET and values.is_resource_name(value):
        return False
    if tie == b"=" and _SNAKE_WORDS.fullmatch(value) and not values.CREDENTIAL_WORD.search(value):
        return not data.startswith((b",", b")"), literal.end)
    if is_variable(value) or (tie.startswith(b" ") and len(value) < 4):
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


RULES = (
    labelled(_ASSIGNMENT, each(assigned, _SETTLED), _ASSIGNMENT_CUE),
    labelled(_ARGUMENT, each(argument), _ARGUMENT_CUE),
    labelled(_LIST, listed, _LIST),
    labelled(_MARKUP, each(marked_up), _MARKUP_CUE),
    labelled(_DIRECTIVE, each(directive), _DIRECTIVE),
    labelled(_OPTION, each(option), _OPTION_CUE),
)
