"""Secrets that are known by their place in a URL, a header, a command or a call."""

from functools import partial

from memwarden.redaction.judging.labels import Label
from memwarden.redaction.judging.verdicts import is_assigned_secret, is_stated_secret
from memwarden.redaction.patterns import COLON, JUMBLE, QUOTE
from memwarden.redaction.rule import Rule, matches_if
from memwarden.redaction.rules import cookies
from memwarden.redaction.rules.shapes import is_issued

_VISIBLE = r"[!#-&(-\[\]-_a-~\x1a]"  # ASCII without spaces, quotes and the backslash
_IN_USERINFO = r"[!#-&(-.0-\[\]-_a-~\x1a]"  # nor the slash
_USER = r"[\w.%+@$\x1a-]"
_SHELL_WORD = rf"""(?:'([^'\n]+)'|\\?"([^"\\\n]+)\\?"|({_VISIBLE}+))"""
_OPTIONS = r"(?:[!-{}~]* |\\\r?\n)*?"
_STRING = r"""\\*["']([^"'\\\n]+)\\*["']"""
_IN_PROSE = rf"({_VISIBLE}*[\w!#$%*@?])"
_SEED = rf"(?i:mnemonic|(?:seed|recovery) (?:phrase|words)|助记词){QUOTE}? ?(?:{COLON}|=|is|是)\s*"
_TAKES_A_PAIR = (
    r"(?:(?i:auth|credentials?)(?: ?= ?)?|login|authenticate|jwt\.(?:sign|verify|..code))"
)
_CONNECTS = r"(?:(?:mysqli?_|ora_)connect|getConnection|WiFi\.begin|wlan\.connect)\("
_LOGIN_IS = rf"(?i:login|logon|账号密码|账密|用户名和?密码)(?:分别)?(?: is|{COLON}|是|为) ?"
_CLOUD_ID = r"(?:AKID|LTAI)[A-Za-z\d]{12,}\b"
_NAME = r"[A-Za-z][\w.@-]*"
_AZURE_KEY = r"(?i:(?:primary|secondary) ?key|storage account)"
_ACCOUNT = r"(?i:log ?in|sign in|creds|credentials|account|user(?:name)? ?/ ?p|账号|账户|帐号|登录)"
_SIGNED_IN = r"(?i:log|sign)(?:ged|ed)? ?in "
_SIGNED_URL = r"(?i:[?&;](?:[a-z-]+-)?(?:signature|sig|sign)=)"
_WEBHOOK_HOSTS = r"hooks\.slack|/api/webhooks/|/bot/v2/hook/|/IncomingWebhook/|sctapi\.ftqq"
_USER_AND_PASSWORD = rf"{QUOTE}?{_USER}+:({_VISIBLE}+)"
_PROMPTS = r"(?:sudo -S|(?:docker|podman|auth|registry) login)"
_AS_A_USER = r" (?:-[uU] ?|--user(?:name)?[ =]|/u:)\w"
_NO_PORT = r"""['"]?(\w*[A-Za-z][!#-&(-.0-9;-\[\]-_a-~\x1a]+)(?:['"\s]|$)"""
_SUPERUSER = r"(?:^|[^\w/])(?i:root|admin|administrator)"
_CHOSEN = r"[\w!@#$%^&*-]"
_NO_PATH = (
    rf"([\w-]*[A-Z!@#$%^&*]{_CHOSEN}*(?:\d\d|[!@#$%^&*]){_CHOSEN}*)"
    r"(?:[^\w/.!@#$%^&*-]|\.\s|\.?$)"
)
_CLI_LOGIN = r"(?:wandb|vault|cli|auth) login "
_ONE_TIME_CODE = (
    r"(?i:(?:one-time|verification|2fa|mfa|security|alarm|gate|login|sms) code|\botp\b"
    "|combination (?:for|to|is)|验证码|动态码)"
)
_DIGITS = rf"(?:\bis|\bwas|{COLON}|是|为) ?(\d{{4,8}})(?:[.,]?(?:\s|$)|[^ -~])"
_SQL_LOGIN = r"(?i:identified (?:with \w+ )?by|with (?:login |encrypted )*password)"
_AT = r"""[^\s"'`]@[\w\[$<{]"""
_SQL_WORDS = r"""(?i)identified with |(?:identified by|password) \\*["']"""
_TITLE = r"(?i:password|密码)\r?\n"
_USERINFO = _AT, r":[!-.0-~\x1a]+@[!-~]"  # an anchor, and a sign
_URL_PASSWORD = (
    rf":(?://|\\/\\/)(?:{_USER}|\\|[^\x00-\x7f])*:({_IN_USERINFO}+(?:'\w{_IN_USERINFO}*)*)"
    r"@[\w\[$<{]"
)
_BASIC = r"\bBasic +([A-Za-z\d+/]{14,}=*)"
_RANDOM = matches_if(partial(is_stated_secret, Label.HINT))


def _is_password(value: bytes) -> bool:
    sample = value.lower() in (b"password", b"pass", b"passwd", b"pwd", b"token", b"secret")
    return not sample and is_assigned_secret(Label.PASSWORD, value)


def _password(kind: str, pattern: str, anchor: str = "", sign: str = "") -> Rule:
    """In a place that holds nothing but a password."""
    return Rule(kind, pattern, matches_if(_is_password), anchor=anchor, sign=sign)


def _command(programs: str, option: str, value: str) -> Rule:
    pattern = rf"\b(?:{programs}) {_OPTIONS}{option}{value}"
    return _password("password", pattern, f"(?:{programs}) ", option)


def _made_up(
    kind: str, pattern: str, anchor: str = "", sign: str = "", label: Label = Label.PASSWORD
) -> Rule:
    """In a place that may hold a plain word too."""
    read = matches_if(partial(is_stated_secret, label))
    return Rule(kind, pattern, read, anchor=anchor, sign=sign)


RULES = (
    # URLs and headers.
    Rule(
        "webhook",
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z\d]+/)+"
        r"|discord(?:app)?\.com/api/webhooks/\d+/|/open-apis/bot/v2/hook/"
        r"|/IncomingWebhook/|sctapi\.ftqq\.com/)([\w/-]{16,})",
        matches_if(is_issued),
        anchor=_WEBHOOK_HOSTS,
    ),
    _password("url_password", _URL_PASSWORD, *_USERINFO),
    _made_up(
        "url_password", rf"://{_USER}*:(\d*[A-Za-z+][\w+=]*/[\w+/=]*)@\w", _AT, r"/[\w+=]*@\w"
    ),
    _made_up(
        "url_password",
        r"https?://([\w-]{20,})(?::(?:x-oauth-basic)?)?@\w",
        _AT,
        r"//[\w:-]+@",
        label=Label.HINT,
    ),
    _made_up(
        "url_password", rf"(?:^|[\s=\"'])[a-z]\w*:({_IN_USERINFO}+)@[\w-]+[\w.-]*:\d\d", *_USERINFO
    ),
    _password("url_password", rf"\w:({_IN_USERINFO}+)@(?:tcp|unix)\(", "@tcp|@unix"),
    _password(
        "url_password", rf"(?:oracle:thin:|sqlplus )\w+/({_IN_USERINFO}+)@", ":thin:|sqlplus"
    ),
    _made_up(
        "url_signature", rf"{_SIGNED_URL}([\w%+/=-]+)", "(?i)sig(?:n|nature)?=", label=Label.HINT
    ),
    _made_up(
        "url_signature",
        r"(?:callback|/api/[\w-]+)\?code=([\w%+/=.-]{20,})",
        r"\?code=",
        label=Label.HINT,
    ),
    _made_up(
        "authorization",
        r"\b(?i:bearer) +([\w.~+/=|:\x1a-]{7,}[\w=])",
        "(?i)bearer ",
        label=Label.SECRET,
    ),
    Rule("authorization", _BASIC, _RANDOM, anchor=JUMBLE, cues=("Basic ",)),
    cookies.RULE,
    _made_up(
        "authorization",
        rf"(?:, ?Signature=|, ?response={QUOTE})(\w+)",
        "Signature=|response=",
        label=Label.HINT,
    ),
    Rule("seed_phrase", rf"{_SEED}{QUOTE}?((?:[a-z]{{3,8}} ){{11,23}}[a-z]{{3,8}})", anchor=_SEED),
    _made_up(
        "cloud_secret",
        rf"{_CLOUD_ID}[^!-~\n]*(?:[,/:|]|-s|(?i:sk))?[^!-~\n]*([A-Za-z\d]{{30,32}})\b",
        "AKID|LTAI",
    ),
    # Passwords in commands and calls, known by their place.
    _command(r"mysql\w*|mariadb|7z", "-p", _SHELL_WORD),
    _command(r"sshpass|(?:docker|podman|az|registry|oc) login|mongo\w*", "-p ?", _SHELL_WORD),
    _command(r"sqlcmd|zip|unzip|mosquitto_[ps]ub", "-P ", _SHELL_WORD),
    _command(r"redis-cli", "-a ", _SHELL_WORD),
    _command(r"ldap\w+", "-w ", _SHELL_WORD),
    _command(r"smbclient|rpcclient", "-U ?", rf"{QUOTE}?\w[\w.@-]*%({_VISIBLE}+)"),
    _command(r"lftp", "-u ", rf"{QUOTE}?{_USER}+,({_VISIBLE}+)"),
    _command(r"https?|xh", "-(?:a|-auth)[ =]", _USER_AND_PASSWORD),
    _command(r"gh secret set", "-(?:b|-body) ", _SHELL_WORD),
    Rule(
        "password",
        rf"{_AS_A_USER}[!-~]* (?:-[!-~]* (?:[^\s|-][!-~]* )?)*?(?:-[pP] |/p:){_NO_PORT}",
        matches_if(partial(is_stated_secret, Label.PASSWORD)),
        anchor=_AS_A_USER,
    ),
    _made_up("password", rf"\bssh-keygen {_OPTIONS}-[NP] {_SHELL_WORD}", "ssh-keygen"),
    _made_up("password", rf"\bsnmp-server community {_SHELL_WORD}", "snmp-server"),
    _made_up("password", rf"\b(?:password|secret) [07] {_SHELL_WORD}", "(?:password|secret) [07] "),
    _made_up("password", rf"{_SUPERUSER} ?/ ?{_NO_PATH}", "(?i:root|admin|administrator) ?/"),
    Rule("password", rf"{_ONE_TIME_CODE}[^\d\n.,有]{{0,32}}{_DIGITS}", anchor=_ONE_TIME_CODE),
    _made_up("api_key", rf"{_CLI_LOGIN}([\w.-]+)(?:\s|$)", _CLI_LOGIN, label=Label.HINT),
    _made_up("api_key", rf" -u {QUOTE}?([\w-]+):(?:{QUOTE}|\s|$)", " -u ", label=Label.HINT),
    _command(r"curl", "-(?:[a-zA-Z]*u|-(?:proxy-)?user)", f"[ =]?{_USER_AND_PASSWORD}"),
    _password(
        "password",
        rf"\brabbitmqctl {_OPTIONS}(?:add_user|change_password) \S+ {_SHELL_WORD}",
        "rabbitmqctl",
    ),
    _password("password", rf"\bhtpasswd -\w*b\w* \S+ \S+ {_SHELL_WORD}", "htpasswd"),
    _password("password", rf"ConvertTo-SecureString (?:-String )?{_STRING}", "-SecureString"),
    _password("password", rf"\becho (?:-n )?{_SHELL_WORD} ?\| ?(?:\w+ )?{_PROMPTS}", _PROMPTS),
    _password(
        "password", rf"\becho {QUOTE}?\w+:({_VISIBLE}+){QUOTE}? ?\| ?(?:sudo )?chpasswd", "chpasswd"
    ),
    _password(
        "password",
        rf"{_SQL_LOGIN} {_STRING}",
        _SQL_WORDS,
    ),
    _made_up("password", rf"\bnet user \S+ {_SHELL_WORD}", "net user "),
    _made_up("password", rf" /user:\S+ {_SHELL_WORD}", "/user:"),
    _made_up("password", rf"{_TAKES_A_PAIR}\([^,()\n]+, ?{_STRING}", rf"{_TAKES_A_PAIR}\("),
    _made_up("password", rf"{_ACCOUNT}[^\n/.]*?\b{_NAME} / {_IN_PROSE}", _ACCOUNT, "/ "),
    _made_up("password", rf"{_LOGIN_IS}{_NAME}(?:[:/]| ?和 ?){_IN_PROSE}", _LOGIN_IS),
    _made_up("password", rf"{_CONNECTS}(?:[^,()\n]+, ?){{1,2}}{_STRING}", _CONNECTS),
    _made_up("password", rf"(?m)^[\w.*-]+:\d{{4}}:[\w*-]+:\w+:({_VISIBLE}+)", r":\d{4}:[\w*-]+:\w"),
    _made_up("password", rf"(?m)(?:^|> |-cli )AUTH (?:[a-z]+ )?({_VISIBLE}+)\r?$", "AUTH "),
    _made_up("azure_key", rf"{_AZURE_KEY}[^\n]*?[ :=\"]([A-Za-z\d+/]{{42,}}=+)", _AZURE_KEY),
    _made_up("password", rf"{_SIGNED_IN}[\w ]*with [\w.@-]+ and {_IN_PROSE}", _SIGNED_IN),
    _made_up("password", rf"(?m)^(?:#+ )?{_TITLE}+({_VISIBLE}+)\r?$", _TITLE),
)
