"""Which names mark a value as secret, and how firmly."""

import re
from enum import Enum, auto
from functools import lru_cache

from memwarden.redaction.patterns import JUMBLE, before, nearby
from memwarden.redaction.rule import Reader, Rule

LABELLED = "credential"  # the kind of a secret that only its label gives away


class Label(Enum):
    PASSWORD = auto()  # anything may be one, even a number
    SECRET = auto()  # plain words count where they are assigned
    HINT = auto()  # `key`, `auth`: only a value that looks random counts


_PASSWORDS = (
    r"pass(?:word|wd|phrase|code)s?|pass[ _-]phrase|pwd|psw|psk|requirepass|masterauth"
    "|passwort|kennwort|mot de passe|wachtwoord|senha|(?:bind|root)pw"
)
_SHORT_PASSWORDS = r"pass|pw|pin"
_SECRETS = (
    r"secret|token|credentials?|creds|authorization|jsessionid|phpsessid|connect\.sid|sessdata"
)
_HINTS = r"keys?|tokens|secrets|auth|pat|sk|ak|cookies?|pepper|jwt|sessionid|hmac"
_ZH_PASSWORDS = "密码|密碼|账密|口令|通行码|暗号|パスワード|비밀번호|Пароль|пароль|contraseña"
# 接口令牌, an interface's token, holds 口令 by chance.
_ZH_SECRETS = (
    "口令牌|密钥|秘钥|密匙|密鑰|金鑰|私钥|令牌"
    "|權杖|凭证|凭据|授权码|鉴权码|认证码|访问码|恢复码|提取码|加签|激活码"
)

ZH_LABELS = [each for each in f"{_ZH_PASSWORDS}|{_ZH_SECRETS}".split("|") if each >= "\u3000"]

_CODES = r"(?:access|recovery|backup|door|unlock|pin)[ _-]codes?"
_FIRM_KEYS = (
    r"(?:api|access|secret|private|master|licen[cs]e|signing|encryption|fi|wpa|shared)[ _-]?key"
)

_WORD = rf"(?:{_PASSWORDS}|{_SHORT_PASSWORDS}|{_SECRETS}|{_HINTS}|{_CODES})"
# Words after which a name still means the value. `token_ttl` and `password_file` do not.
_SUFFIX = (
    r"(?:[_.-]?(?:value|val|str|string|text|plain|raw|base|b64|base64|hex|data|prod|production|dev"
    r"|test|staging|live|old|new|current|primary|secondary|confirm|confirmation|v?\d{1,2}))?"
)
LABEL = rf"(?i:{_WORD}{_SUFFIX}\b|{_ZH_SECRETS}|{_ZH_PASSWORDS}|pin ?码)"
FIRM_LABEL = (
    rf"(?i:(?:{_PASSWORDS}|\b(?:{_SHORT_PASSWORDS})|{_SECRETS}|{_CODES}|{_FIRM_KEYS}){_SUFFIX}\b"
    rf"|{_ZH_PASSWORDS}|{_ZH_SECRETS}|pin ?码)"
)
PASSWORD_LABEL = (
    rf"(?i:(?:{_PASSWORDS}|\bpw|{_CODES}){_SUFFIX}\b|{_ZH_PASSWORDS}|\b(?:pass|pin) is)"
)
_KINDS_OF_KEY = (
    "api|access|secret|private|priv|master|signing|sign|encryption|encrypt|decryption|licen[cs]e"
    "|account|app|application|auth|client|admin|service|subscription|shared|preshared|session|hmac"
    "|aes|jwt|webhook|deploy|consumer|storage|root|recovery|stream|write|role|ssh|wifi|fi|wpa"
    "|network|product|activation"
)
# Either a label that is more than a hint, or what the value after a hint must have.
ANCHOR = (
    rf"(?i:{_PASSWORDS}|{_SECRETS}|{_CODES}|(?:{_KINDS_OF_KEY})[^A-Za-z]*key"
    rf"|(?:{_SHORT_PASSWORDS}){_SUFFIX}(?:[^\w\n]|\z)|(?:^|\S) ?(?:{_SHORT_PASSWORDS}){_SUFFIX}\n"
    rf"|{_ZH_PASSWORDS}|{_ZH_SECRETS}|pin ?码)|{JUMBLE}"
)
# What a credential has, as in `token id` and `password policy`.
ATTRIBUTES = (
    r"commit|md5|sha\d*|hash|digest|checksum|fingerprint|id|uuid|kid|request|trace|job|build|pr|version"
    r"|ticket|issue|branch|file|name|named|called|length|port|error|policy|field|count|limit|budget"
    r"|usage|prefix|format|address|regex|fix|bug|patch|template"
)
# Before `to`, these make it a preposition, and not the `to` of `set … to`.
LEADS_ELSEWHERE = "according|due|belongs|related|moved?|migrated?|upgraded?|sen[dt]|connect"
ZH_ATTRIBUTES = (
    "提交|哈希|指纹|编号|版本|工单|分支|文件|长度|端口|错误|策略|字段|格式|算法|地址"
    "|输入框|组件|名称|名字|规则|记录|任务|会话|追踪|模板|修复"
)

_LABEL = nearby(LABEL)
_LAST_LABEL = nearby(rf"{LABEL}(?: ?\([^()]*\))?[\s*`:]*$")
_REVERSED_NAME = nearby(r"(?:(?![nrt]\\)[A-Za-z\d_.-])*")
# A line of `go test`, and Python's statement.
_NO_LABEL = nearby(rf"(?<=--- )PASS\b|(?<=  )(?i:(?:{_SHORT_PASSWORDS}){_SUFFIX})\n")
_PART = nearby(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_IS_PASSWORD = nearby(rf"(?i){_PASSWORDS}|(?!口令牌)(?:{_ZH_PASSWORDS})|pin ?码|\w+[ _-]code")
_IS_SHORT_PASSWORD = nearby(rf"(?i)(?:{_SHORT_PASSWORDS})")
_IS_SECRET = nearby(rf"(?i)(?!tokens|secrets)(?:{_SECRETS}|{_ZH_SECRETS})")


def _one_of(words: str) -> re.Pattern[bytes]:
    return nearby(f"(?:{'|'.join(words.split())})")


_SECRET_KEY = nearby(rf"\w*(?:api|secret)|{_KINDS_OF_KEY}")
_NOT_SECRET = _one_of(
    """public pub gpg pgp publishable primary foreign sort partition hash range cache idempotency
    object s3 row unique lookup dedupe dedup routing shard semantic state site host translation
    message page next prev continuation cursor pagination sync cancellation cancel eos bos pad unk
    sep cls mask stop start end max min num total per first last count input output prompt
    completion design has is show hide require requires use allow forgot existing hashed
    encrypted issue project resume"""
)
_ZH_NOT_SECRET = nearby("(?:缓存|幂等|对象|分区|去重|路由|排序|索引|锁)(?:的)? ?$")
_NOT_PASSWORD = _one_of(
    "has is show hide require requires use allow forgot hashed encrypted render boarding gpio led"
    " first second third final last next one single day season free forward backward no"
)


def labelled(pattern: str, read: Reader, cue: str) -> Rule:
    """A rule whose pattern holds a label."""
    return Rule(LABELLED, pattern, read, anchor=ANCHOR, cues=(cue,), is_local=True)


def label_at(data: bytes, start: int) -> Label | None:
    return named_at(data, start)[2]


def named_at(data: bytes, start: int) -> tuple[int, int, Label | None]:
    """The span and the meaning of the name whose label begins at `start`, as `DB_` `PASSWORD`."""
    reversed_head = _REVERSED_NAME.match(before(data, start, 64)[::-1])
    found = _LABEL.match(data, start, start + 48)
    first = start - (reversed_head.end() if reversed_head else 0)
    head, word = data[first:start], found[0] if found else b""
    if _NO_LABEL.match(data, start):
        return first, start + len(word), None
    if word.lower().startswith(b"key") and _ZH_NOT_SECRET.search(before(data, start, 13)):
        return first, start + len(word), None
    parts = _PART.findall(head or before(data, start, 16).rstrip(b" ").rpartition(b" ")[2])
    # `bypass`, `monkey` and `task` end in a label, but `dbPass` and `apikey` hold one.
    joined = head[-1:].isalpha() and not (head[-1:].islower() and word[:1].isupper())
    label = _meaning(parts[-1].lower() if parts else b"", word, bool(head), joined)
    return first, start + len(word), label


@lru_cache(maxsize=4096)
def _meaning(qualifier: bytes, word: bytes, head: bool, joined: bool) -> Label | None:
    """`qualifier` is the word before; in the same name if `head`, and with no break if `joined`."""
    if _IS_PASSWORD.match(word):
        return None if head and _NOT_PASSWORD.fullmatch(qualifier) else Label.PASSWORD
    if _IS_SHORT_PASSWORD.match(word):
        if joined:
            return (
                Label.PASSWORD if qualifier in (b"db", b"ssh", b"store", b"key", b"root") else None
            )
        return None if _NOT_PASSWORD.fullmatch(qualifier) else Label.PASSWORD
    if _IS_SECRET.match(word):
        is_verb = not head and qualifier in (b"use", b"has", b"is", b"require", b"requires")
        if is_verb or not word.isascii() or not _NOT_SECRET.fullmatch(qualifier):
            return Label.SECRET
        return None if head or qualifier in (b"page", b"continuation", b"public") else Label.HINT
    if word.lower().startswith(b"key") and _SECRET_KEY.fullmatch(qualifier):
        return Label.SECRET
    return None if joined or _NOT_SECRET.fullmatch(qualifier) else Label.HINT


def label_of(name: bytes) -> Label | None:
    """For a name that stands alone: a JSON key, or the heading of a column."""
    name = name[-80:]
    last = _LAST_LABEL.search(name)
    return label_at(name, last.start()) if last else None
