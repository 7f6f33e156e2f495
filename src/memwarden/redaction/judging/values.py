"""What a value looks like, whatever stands around it."""

from memwarden.redaction.patterns import GAP, JUMBLE, nearby

# Words that say something about a credential, or stand where one would in code.
_TALK = """
a about above absent active after again against all alphanumeric already also always an and any
anything are args around array as ask at auto automatic available away awful back bad basic bcrypt
be bearer because been before behind being belongs below better between beyond bitwarden blank body
bogus bool boolean both broken buffer but by bytes came can cannot char characters chars check
choose clear cleartext code comes common complex config consistent contact correct could critical
cryptic current custom data dead decent default dict did different digits do does done down due
dummy dynamic easy either else elsewhere empty ends enough enter env environment ephemeral error
every everything everywhere expires expiry fail fails fake false far field file fine first float for
forgot forgotten found free fresh from function garbage gave generic get given global goes gone good
got great guess had hard has hash have he header helps her here hers hex hidden high his history how
however huge identical if important in include incorrect inherit input insecure inside instead
insufficient int integer internal into invalid irrelevant is it its just jwt keep keepass kept
kerberos keychain known lame last lastpass later leaks least legacy length lengthy let letters list
live lives local long longer looks lost low lowercase made mandatory manual matters may maybe me
might mine minimum moot more most mostly must my n/a na name necessary need needs never new next nil
no none normal not nothing now null number numeric oauth object obvious of off often ok okay old
omit on once one only opaque open option optional or other our ours out over parameter per permanent
persistent plain plaintext please poor present private problem prompt public random raw read ready
real request reset response result right rotate safe said same same-origin saved scrypt secure see
seems self sent separate set she short should shown silly similar simple since so some something
somewhere soon sorry stale standard starts static stays still stolen str string strong stupid such
sufficient taken tbd temporary terrible text than that the their theirs them then there these they
this those thrown tiny to toast today todo told tomorrow too true type unchanged unclear undefined
under unique unknown unsafe unset unsure until up uppercase us use used user uses uuid val valid
value varchar vault very via void wait was we weak went were what whatever when where which while
who why will with within without work works worthless would written wrong yes yesterday yet you your
yours
"""
TALK = frozenset(_TALK.encode().split())

_WORD_ENDING = nearby(r"(?:..ed|...ing|..ly|.[ai]ble|..ive|.less|..[ts]ion|.ment|.ous|..ful)$")
_SEGMENT = nearby(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_VOWEL = nearby(r"(?i)[aeiouy\d]")
_JUMBLE = nearby(JUMBLE)
_CONSONANTS = nearby(r"(?i)[^aeiouy\d]{6}")
_ONE_CASE = nearby("[^a-z]*|[^A-Z]*")
_DIGITS = nearby(r"\d+")
_LETTER = nearby(r"[A-Za-z]")
_NOT_IN_WORDS = nearby(r"[\d!@#$%^&*+?~=]")
_TOKEN = nearby(r"[\w+/=.~%:!@#$^&*|-]+")
_HYPHENATED = nearby(r"[A-Za-z]+(?:[-.][A-Za-z]+){2,}")
_LIKE_A_PASSWORD = nearby(
    r"(?=.*[a-z])(?=.*[A-Z])(?=.*[!@#$%^&*?].|.*\d{3}|\D*+\d.*[!@#$%^&*])[^/=]{8,}$"
)
_IDIOM = nearby(r"[a-z]+-(?:to|and|of|by|on|in|for|per|as|at|or)-[a-z]+")
_LINKED = nearby(r"-(?:to|and|of|by|on|in|for|per|as|at|or|the|only)\b")
_RESOURCE = nearby(r"[a-z][a-z-]*-(?:tls|certs?|ca|credentials|creds|config|ref|secrets)")
_IN_RESOURCE_NAMES = nearby(
    r"\b(?:api|app|db|prod|staging|dev|service|server|manager|store|admin|sync|deploy)\b"
)
_RECORD_KEY = nearby(
    r"(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})|01[\dA-Z]{24}|(?:[a-z_-]+:)+[\w-]+"
    r"|(?:[a-z_-]{3,}/)+[\da-f/-]+"
)
# How a caption, a hint or a validation message begins.
_CAPTION = nearby(
    r"(?:must|should|is|not|no|none|see|ask|same|can't|cannot|can|does|doesn't|at|too|enter|type|your"
    r"|from|in|use|set|choose|invalid|wrong|please|leave|only|minimum|maximum|[a-z]{3,}ed) "
)
_NAMES_A_CREDENTIAL = nearby(
    r"pass(?:w|ph|code|\b|_)|pwd|secrets?$|secret (?:key|for|used|to|of)|token|\bkeys?\b|cred|auth"
    r"|密码|密钥|令牌|口令"
)
_PASSWORD_ABROAD = nearby(
    "Passwort|Kennwort|Mot de passe|Contraseña|Senha|Wachtwoord|Hasło|Пароль"
    "|비밀번호|パスワード|密碼"
)

CREDENTIAL_WORD = nearby(
    r"(?i)pass(?:w|ph|\b|_)|pwd|secret|token|key|cred|auth|密码|密钥|令牌|口令"
)
DIGEST = nearby(r"(?i)[0-9a-f]{7,128}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_STAND_IN = nearby(
    r"""(?x)
      \$\{\{.* | \$\{(?:(?:env|secret|file|ssm|vault):)?\w+(?:\}|:?\?.*|:?-\}|[.\[].*)?
    | \$\(.* | \{\{.* | \{%.* | <%.* | \#\{.*
    | \$(?:[A-Z_][A-Z\d_]*|[a-z_]+|[a-z]+(?:[A-Z][a-z]+)+|\d|env:\w+|\w+->.*)
    | %\w+% | %\(\w+\)s | (?:(?:%[sdvq]|\$?\{[a-z_.]*\d?\})[:/ _.-]?)+
    | \{[A-Za-z_.\[\]'"()]*\d?\]?(?:![rs])?\}? | __[A-Z_]+__ | @[\w.]+@ | :[a-z_]+
    | <[^<>\d]*\d?[^<>\d]*> | <[A-Za-z_-]+ | \[[^\d:\]]*\] | \([A-Za-z ]*\)? | [!*&][A-Za-z_]+
    | \*+[A-Za-z]+\*+
    | (?:[\w-]{0,12}(?:\*{3,}|\.{3,}|(?:…)+|(?:•)+|(?:●)+)\w{0,6})
    | (?i: (?:[a-z_-]{0,12}[-_])?x{3,}[x_.-]*
        | (?:[a-z]{2,6}[-_]){0,2}(?:your|insert|enter|replace|paste|put)[-_ ][a-z_ -]+
        | your[a-z]+ | [a-z_-]+[-_]here | change[-_]?(?:me|it|this)(?:[-_]in[-_][a-z]+)?
        | placeholder | example
        | (?:example|sample|dummy|placeholder)[-_][a-z_-]+ | redacted | removed | masked
        | (?:你的|您的|请|在此|此处|这里|待|已|未|见|无).* )
    """
)
_POINTER = nearby(
    r"""(?x)
      (?:~|\.{1,2}|\$\w+)?/(?:[a-z._][a-z\d._-]*/)+[\w.-]* | (?:~|\.{1,2}|\$[A-Z_]+)/[\w./-]+
    | [A-Z]:\\.* | (?:[\w.-]+/)+[\w-]+\.[a-z]{2,4}
    | [\w./-]+\.(?:pem|key|crt|pub|p12|jks|json|ya?ml|toml|txt|env|md|py|[jt]s|go|conf|ini|sh|png)
      (?::\d+)?
    | [a-z][a-z\d+]*://.* | arn:.* | (?:vault|env|file|ssm|ref|secretref):.* | os\.environ/\w+
    | projects/[\w-]+/secrets/.* | (?:secrets?|kv|prod|staging|dev)(?:/[a-z][a-z\d_-]*)+
    | \$(?:2[aby]|argon2\w*|[156y]|pbkdf2[\w-]*|scrypt|apr1)\$.* | pbkdf2_sha\d+\$.* | ENC[(\[].*
    | (?:[\w./-]+@)?(?i:sha\d+|md5)[:-].{20,}
    | ssh-(?:rsa|ed25519).* | AAAA(?:[BC]3NzaC1|E2VjZHNh).*
    | (?:/[a-z][a-z_-]*)+\?[a-z_]+=\d{1,4} | id_(?:rsa|ed25519|ecdsa)\w*
    | [~^<>=]{1,2}\d+(?:\.[\dx]+){1,2}(?:-[a-z][a-z\d.]*)?
    | /(?:app|tmp|root|home|srv|opt|src|data|mnt|var|usr|work|workspaces?)
    | pk_(?:live|test)_\w+ | 0x[\da-fA-F]{40} | \^.*[\[(\\].*\$
    """
)
_TERM = nearby(
    r"""(?xi)
      (?:oauth|sha|md|aes|rsa|base|utf|argon|pbkdf|[hrep]s|ed|x\.?|tls|ssl|pkcs\#?|rfc|iso|wpa|fido
        |https?/?|ipv|u?int|float|uuid|gpt|python|py|node|java|win|ec|cve|secp|chacha|log|auth|k|i
        |chrome|ios|android|windows|ubuntu|hash|route|pg|postgres|mysql|llama|qwen|fips|soc|curve|ecdsa|hmac-sha|scram-sha|saml|p)
      [-_ ]?v?\d{1,5}(?:\.\d+)*(?:[a-z]{0,2}\d?|url|with[a-z]+\d{0,3})(?:[-_/][a-z\d]{1,9})*
    | \d[\d,.]*\+?-?(?:[kmg]i?b?|[smhdwyx]|ms|secs?|mins?|hrs?|am|pm|st|nd|rd|th|%|fa|password
        |(?:bit|byte|char|character|digit|second|minute|hour|day|week|month|year|token)s?)
      (?:[-/][a-z]+)*
    | v?\d+(?:\.\d+){1,3}(?:[-+:][\w.]+)? | v\d+ | \d{4}[-/]\d\d?(?:[-/]\d\d?)?(?:T[\d:.+-]+Z?)?
    | \d\d?[:/]\d\d?(?:[:/]\d+)? | \d{1,3}-\d{1,3} | (?-i:[A-Z]{2,10}-\d{1,6})
    | [\#$]\d+(?:[./]\w+)?
    | [\w.+-]*@[a-z][\w-]*(?:\.[a-z]{2,})+ | @[a-z_-]+ | (?:[a-z][a-z\d-]*\.)+[a-z]{2,8}(?::\d+)?
    | (?-i:[a-z]+(?:[-_][a-z]+)*[-_]v?\d{1,2}[a-z]?(?:[-_][a-z]+)*) | [a-z-]+[!?] | q[1-4].{0,5}
    | (?-i:[A-Z]+\d?(?:_[A-Z]+\d?)+) | --?[a-z-]+(?:=.*)? | (?-i:[a-z_]+=(?:\d+|[a-z]*))
    | [a-z][\w-]*(?:[=~><]=|@[v^~]?)\d+(?:\.\d+)+
    | [a-z]{2,8}\d\d?Array
    | X-[a-z-]+ | (?-i:[a-z]+(?:_[a-z]+\d{0,3}[a-z]*){2,})
    """
)
_CODE = nearby(
    r"""(?x)
      [A-Za-z_$][A-Za-z_$]*+\d{0,5}+[A-Za-z_]*+(?:(?:\??\.|::|->)[A-Za-z_$]\w*)*!?
      (?: \((?:[A-Za-z_$][\w.]*|\d{1,3}|\.{3})?(?:[(),:\[=].*)?
        | \[(?:[a-z_:-]\w*|[A-Za-z]+|-?\d{1,2})?(?:[\]\[,:].*)?
        | <[A-Za-z&\[][A-Za-z<>, ]* | <\[?[ui]\d\d?[\]>]* )
    | [A-Za-z_$][A-Za-z_]*\d?(?:(?:\??\.|::|->)[A-Za-z_]++\d?+[A-Za-z_]*+)+!?
    | \.?[A-Z][A-Za-z]*\d*(?:[A-Z][a-z]+)+(?:Key|Token|Error)s?
    """
)


def is_inert(value: bytes) -> bool:
    """A placeholder, a mask, a reference or a hash: it shows where a secret is, but is none."""
    if GAP in value:
        value = value.replace(GAP, b"")
    return (
        (len(set(value)) < 2 and not value.isalnum())
        or not (value.isalnum() or _SEGMENT.search(value) or not value.isascii())
        or bool(_STAND_IN.fullmatch(value) or _POINTER.fullmatch(value))
    )


def is_code(value: bytes) -> bool:
    """A call, an index or an attribute."""
    is_named = b"(" in value or value.endswith(b"Key")
    return bool(_CODE.fullmatch(value)) and (is_named or not is_random(value))


def is_term(value: bytes) -> bool:
    """An algorithm, a quantity, a version, a date, a ticket or a host."""
    return len(value) < 64 and bool(_TERM.fullmatch(value))


def is_talk(word: bytes) -> bool:
    word = word.lower()
    return word in TALK or bool(_WORD_ENDING.search(word) or CREDENTIAL_WORD.match(word))


def is_jumbled(value: bytes) -> bool:
    return bool(_JUMBLE.search(value))


def is_random(value: bytes, mean_run: float = 2.9) -> bool:
    """Long, and changing between digits and cases more often than any name does."""
    value = value[:256]
    if len(value) < 16 or not _TOKEN.fullmatch(value) or not _JUMBLE.search(value):
        return False
    runs = _SEGMENT.findall(value)
    if sum(map(len, runs)) < mean_run * len(runs):
        return not is_term(value)
    if not value.isalnum():
        return False
    numbers = len(_DIGITS.findall(value))
    if numbers > 2 or DIGEST.fullmatch(value):
        return True
    is_unspoken = len(value) >= 20 and _CONSONANTS.search(value)
    return bool(is_unspoken or (numbers == 2 and _ONE_CASE.fullmatch(value))) and not is_term(value)


def is_made_up(value: bytes) -> bool:
    """Letters mixed with digits or signs, as in a password, and as in no word or term."""
    mixed = len(value) >= 6 and _LETTER.search(value) and _NOT_IN_WORDS.search(value)
    return bool(mixed and not is_term(value)) or is_random(value) or is_scrambled(value)


def is_scrambled(value: bytes) -> bool:
    """Letters that spell nothing in any case. It needs fewer of them than `is_random`."""
    runs = _SEGMENT.findall(value[:64]) if len(value) >= 10 else []
    if len(value) == 16 and value.isalpha() and value.islower():  # a mail service's app password
        return bool(_CONSONANTS.search(value)) or 4 * len(_VOWEL.findall(value)) <= len(value)
    if len(runs) <= 3:
        return False
    is_choppy = len(value) < 3 * len(runs) + 2
    vowelless = sum(len(run) > 1 and not _VOWEL.search(run) for run in runs)
    # A name has a vowel in every three letters, and random text one in four or five.
    has_few_vowels = 4 * len(_VOWEL.findall(value)) <= len(value) and value.isalpha()
    return (is_choppy and vowelless > 0) or has_few_vowels


def is_joined_words(value: bytes) -> bool:
    """Like `correct-horse-battery`, and unlike `valid-for-one-day`."""
    if not _HYPHENATED.fullmatch(value) or value.startswith(b"X-"):
        return False
    if _IDIOM.fullmatch(value) or is_resource_name(value):
        return False
    words = _SEGMENT.findall(value)
    if len(words) > 3 and not _LINKED.search(value):  # `not-a-real-secret`
        return True
    return 2 * sum(word.lower() in TALK for word in words) < len(words)


def is_passphrase(value: bytes, fewest_words: int = 4) -> bool:
    """Joined words that could not be the name of a stored secret, as `billing-api-token` is."""
    words = _SEGMENT.findall(value)
    is_a_name = _IN_RESOURCE_NAMES.search(value) or any(map(is_talk, words))
    return len(words) >= fewest_words and is_joined_words(value) and not is_a_name


def is_resource_name(value: bytes) -> bool:
    """Like `my-app-tls`."""
    return bool(_RESOURCE.fullmatch(value))


def is_record_key(value: bytes) -> bool:
    """What a mere `key` is in a table or a cache: a UUID, a ULID, `session:…`."""
    return bool(_RECORD_KEY.fullmatch(value))


def is_like_a_password(value: bytes) -> bool:
    """Both cases, with signs or a number, as a password policy demands."""
    return bool(_LIKE_A_PASSWORD.match(value))


def is_description(value: bytes) -> bool:
    """A form's caption, or a sentence about the value; not `correct horse`."""
    if _PASSWORD_ABROAD.fullmatch(value):
        return True
    lower = value.lower()
    words = lower.split()
    if len(words) < 2 and value.isascii():
        return False
    return not any(map(is_made_up, words)) and (
        bool(_NAMES_A_CREDENTIAL.search(lower) or _CAPTION.match(lower))
        or 4 * sum(is_talk(word.rstrip(b".,:!?")) for word in words) >= 3 * len(words)
        or (len(words) > 2 and value[:1].isupper() and value.endswith((b".", b":", b"?")))
        or (not value.isascii() and len(value) > 24 and len(words) < 3)
    )
