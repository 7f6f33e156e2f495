"""Every built-in rule. Where two overlap, all that either found goes, under the earlier's name."""

import re
from functools import partial

from memwarden.redaction import contacts, labelled, lists, private_keys, sentences, values
from memwarden.redaction.labels import LABEL, Label
from memwarden.redaction.literals import is_assigned_secret, is_stated_secret
from memwarden.redaction.patterns import (
    COLON,
    QUOTE,
    START,
    Reader,
    Rule,
    each,
    matches,
    matches_if,
    nearby,
)

LABELLED = "credential"

_NOT_FILLED_IN = nearby(r"(?i)x{8}|your[-_]|[-_]here$")
_UNBROKEN = nearby(r"[A-Za-z\d]{20}|(?=[a-zA-Z]*\d)[A-Za-z\d]{12}")


def _is_issued(value: bytes) -> bool:
    """Not a sample from a manual, nor a name that shares the prefix, as `hf_hub_download`."""
    value = value[:256]
    return not _NOT_FILLED_IN.search(value) and bool(
        _UNBROKEN.search(value) or values.is_random(value, mean_run=3.4)
    )


def _is_password(value: bytes) -> bool:
    sample = value.lower() in (b"password", b"pass", b"passwd", b"pwd", b"token", b"secret")
    return not sample and is_assigned_secret(Label.PASSWORD, value)


def _key(kind: str, pattern: str, cue: str = "", sign: str = "") -> Rule:
    """Unless it is given a cue, that is the pattern up to the sixth character after its prefix."""
    cue = cue or re.sub(r"\{\d\d,?\d*\}[^|]*", "{6}", pattern)
    read = matches_if(_is_issued)
    return Rule(kind, f"{START}({pattern})", read, cue=cue, sign=sign, is_local=True)


def _private_key(pattern: str, read: Reader, cue: str) -> Rule:
    return Rule("private_key", pattern, read, high_risk=True, cue=cue)


def _password(kind: str, pattern: str, cue: str = "", sign: str = "") -> Rule:
    """In a place that holds nothing but a password."""
    return Rule(kind, pattern, matches_if(_is_password), cue=cue, sign=sign)


def _command(programs: str, option: str, value: str) -> Rule:
    pattern = rf"\b(?:{programs}) {_OPTIONS}{option}{value}"
    return _password("password", pattern, re.sub(r"\\w[*+]", "", programs), option)


def _made_up(
    kind: str, pattern: str, cue: str = "", sign: str = "", label: Label = Label.PASSWORD
) -> Rule:
    """In a place that may hold a plain word too."""
    read = matches_if(partial(is_stated_secret, label))
    return Rule(kind, pattern, read, cue=cue, sign=sign)


def _labelled(pattern: str, read: Reader, cue: str, *, is_local: bool) -> Rule:
    return Rule(LABELLED, pattern, read, cue=cue, is_local=is_local)


_A = r"[A-Za-z\d]"
_U = r"[\w-]"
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
_CLOUD_ID = rf"(?:AKID|LTAI){_A}{{12,}}\b"
_NAME = r"[A-Za-z][\w.@-]*"
_AZURE_KEY = r"(?i:(?:primary|secondary) ?key)"
_ACCOUNT = r"(?i:log ?in|sign in|creds|credentials|account|账号|账户|帐号|登录)"
_SIGNED_IN = r"(?i:log|sign)(?:ged|ed)? ?in "
_SIGNED_URL = r"(?i:[?&;](?:[a-z-]+-)?(?:signature|sig|sign)=)"
_WEBHOOK_HOSTS = r"hooks\.slack|/api/webhooks/|/bot/v2/hook/|/IncomingWebhook/|sctapi\.ftqq"
_USER_AND_PASSWORD = rf"{QUOTE}?{_USER}+:({_VISIBLE}+)"
_PROMPTS = "(?:sudo -S|(?:docker|podman) login)"
_SQL_LOGIN = r"(?i:identified (?:with \w+ )?by|with (?:login |encrypted )*password)"
_TITLE = r"(?i:password|密码)\r?\n"
_AFTER_A_DOT = rf"\.{_U}", rf"\.(?:{_U}{{6}}\.{_U}{{27}}|{_A}{{16}}\b|[\da-f]{{64}})"
_USERINFO = ("@", r":[!-.0-~\x1a]+@[!-~]")

BY_SHAPE = (
    _private_key(private_keys.HEADER, each(private_keys.block), "-- ?BEGIN |Private-Lines"),
    _private_key(private_keys.HEADLESS, each(private_keys.headless), private_keys.HEADLESS),
    _private_key(private_keys.TAIL, each(private_keys.tail), "-- ?END "),
    _private_key(r"AGE-SECRET-KEY-1[A-Z\d]{50,}", matches, "AGE-SECRET-KEY"),
    Rule(
        "aws_secret_key",
        private_keys.BASE64_RUN,
        private_keys.aws_secrets,
        high_risk=True,
        cue=private_keys.AWS_CUE,
        is_local=True,
    ),
    # Memwarden and the kernels.
    _key("memwarden_token", rf"mwu_{_U}{{20,}}"),
    _key("tencentdb_key", rf"sk-mem-{_U}{{20,}}"),
    _key("ai_memory_key", rf"a(?:im|ms)_{_U}{{20,}}"),
    _key("xmemo_key", rf"xmemo_{_U}{{16,}}"),
    # Clouds.
    _key("aws_access_key_id", r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z\d]{16}\b"),
    _key(
        "google_key", rf"AIza{_U}{{30,}}|GOCSPX-{_U}{{20,}}|ya29\.[\w.-]{{20,}}{_U}|1//0{_U}{{30,}}"
    ),
    _key("azure_key", r"[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]", "Q~"),
    _key("tencent_cloud_key", rf"AKID{_A}{{28,}}"),
    _key("alibaba_cloud_key", rf"LTAI{_A}{{12,}}"),
    _key("volcengine_key", rf"AKLT{_U}{{30,}}"),
    _key("digitalocean_token", rf"do[opr]_v1_{_A}{{32,}}"),
    _key("vault_token", rf"hv[sbr]\.{_U}{{20,}}"),
    # Models.
    _key("anthropic_key", rf"sk-ant-{_U}{{20,}}"),
    _key("huggingface_token", rf"hf_{_A}{{30,}}"),
    _key("api_key", rf"sk-{_U}{{16,}}|(?:gsk_|xai-|pplx-|r8_|fw_|csk-){_A}{{24,}}"),
    _key("api_key", rf"(?:nvapi-|tvly-|lsv2_|pcsk_|m0-|jina_){_U}{{28,}}"),
    _key("zhipu_key", rf"[\da-f]{{32}}\.{_A}{{16}}\b", *_AFTER_A_DOT),
    # Code and packages.
    _key("terraform_token", rf"{_A}{{14}}\.atlasv1\.{_U}{{40,}}", "atlasv1"),
    _key("github_token", rf"gh[pousr]_{_A}{{20,}}|github_pat_\w{{22,}}"),
    _key("gitlab_token", rf"gl(?:pat|dt|rt|ptt|cbt|oas)-{_U}{{20,}}(?:\.\w\w\.\w{{9}})?"),
    _key("npm_token", rf"npm_{_A}{{30,}}"),
    _key("pypi_token", rf"pypi-Ag{_U}{{40,}}"),
    _key("docker_token", rf"dckr_[po]at_{_U}{{20,}}"),
    _key("atlassian_token", r"AT[AC]TT3[\w=-]{40,}"),
    # Payments and messages.
    _key("stripe_key", rf"[sr]k_(?:live|test|prod)_{_A}{{10,}}|whsec_[A-Za-z\d+/=]{{20,}}"),
    _key("shopify_token", rf"shp(?:at|ss|ca|pa)_{_A}{{32,}}"),
    _key("slack_token", rf"(?:xox[a-z]|xapp)-{_U}{{16,}}"),
    _key("sendgrid_key", rf"SG\.{_U}{{16,}}\.{_U}{{16,}}"),
    _key("twilio_key", r"SK[\da-f]{32}\b"),
    _key("mailgun_key", r"key-[\da-f]{32}\b"),
    _key("mailchimp_key", r"[\da-f]{32}-us\d\d?\b", r"-us\d"),
    _key("discord_token", rf"[MNO]{_A}{{23,27}}\.{_U}{{6}}\.{_U}{{27,}}", *_AFTER_A_DOT),
    Rule("telegram_token", rf"\d{{8,10}}:AA{_U}{{30,}}", matches_if(_is_issued), cue=":AA"),
    Rule("telegram_token", rf"telegram\.org/bot(\d+:{_U}+)", matches_if(_is_issued), cue="org/bot"),
    _key(
        "api_key",
        r"(?:lin_api_|ntn_|secret_|dapi|PMAK-|glsa_|glc_|sntry[su]_|sbp_|sb_secret_|figd_|pul-|nfp_"
        rf"|rubygems_|tskey-|sq0(?:atp|csp)-|NRAK-|pscale_(?:tkn|pw)_|dp\.(?:pt|st|ct)\.){_A}{_U}{{26,}}",
    ),
    _key("api_key", rf"pat{_A}{{14}}\.[\da-f]{{64}}", *_AFTER_A_DOT),
    _key("dingtalk_secret", r"SEC[\da-f]{64}\b"),
    # Formats.
    _key(
        "jwt",
        rf"eyJ{_U}{{8,}}={{0,2}}\.{_U}*={{0,2}}\.{_U}+(?:\.{_U}+\.{_U}+)?|eyJ{_U}{{8,}}\.eyJ{_U}+",
        "eyJ",
    ),
)

BY_PLACE = (
    # URLs and headers.
    Rule(
        "webhook",
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z\d]+/)+"
        r"|discord(?:app)?\.com/api/webhooks/\d+/|/open-apis/bot/v2/hook/"
        r"|/IncomingWebhook/|sctapi\.ftqq\.com/)([\w/-]{16,})",
        matches_if(_is_issued),
        cue=_WEBHOOK_HOSTS,
    ),
    _password("url_password", rf":(?://|\\/\\/){_USER}*:({_IN_USERINFO}+)@[\w\[$<{{]", *_USERINFO),
    _made_up("url_password", rf"://{_USER}*:([A-Za-z+][\w+=]*/[\w+/=]*)@\w", "@", r"/[\w+=]*@\w"),
    _made_up(
        "url_password",
        r"https?://([\w-]{20,})(?::(?:x-oauth-basic)?)?@\w",
        "@",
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
    _made_up("authorization", r"\bBasic +([A-Za-z\d+/]{14,}=*)", "Basic ", label=Label.HINT),
    Rule("cookie", lists.COOKIES, lists.cookies, cue=lists.COOKIES_CUE),
    _made_up(
        "authorization",
        rf"(?:, ?Signature=|, ?response={QUOTE})(\w+)",
        "Signature=|response=",
        label=Label.HINT,
    ),
    Rule("seed_phrase", rf"{_SEED}{QUOTE}?((?:[a-z]{{3,8}} ){{11,23}}[a-z]{{3,8}})", cue=_SEED),
    _made_up(
        "cloud_secret", rf"{_CLOUD_ID}[^!-~\n]*[,/:|]?[^!-~\n]*({_A}{{30,32}})\b", "AKID|LTAI"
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
    _command(r"curl", "-(?:[a-zA-Z]*u|-(?:proxy-)?user)", f"[ =]?{_USER_AND_PASSWORD}"),
    _password(
        "password",
        rf"\brabbitmqctl {_OPTIONS}(?:add_user|change_password) \S+ {_SHELL_WORD}",
        "rabbitmqctl",
    ),
    _password("password", rf"\bhtpasswd -\w*b\w* \S+ \S+ {_SHELL_WORD}", "htpasswd"),
    _password("password", rf"ConvertTo-SecureString (?:-String )?{_STRING}", "-SecureString"),
    _password("password", rf"\becho {_SHELL_WORD} ?\| ?{_PROMPTS}", _PROMPTS),
    _password(
        "password", rf"\becho {QUOTE}?\w+:({_VISIBLE}+){QUOTE}? ?\| ?(?:sudo )?chpasswd", "chpasswd"
    ),
    _password("password", rf"{_SQL_LOGIN} {_STRING}", r"""(?i)identified |password \\*["']"""),
    _made_up("password", rf" /user:\S+ {_SHELL_WORD}", "/user:"),
    _made_up("password", rf"{_TAKES_A_PAIR}\([^,()\n]+, ?{_STRING}", rf"{_TAKES_A_PAIR}\("),
    _made_up("password", rf"{_ACCOUNT}[^\n/.]*?\b{_NAME} / {_IN_PROSE}", _ACCOUNT, "/ "),
    _made_up("password", rf"{_LOGIN_IS}{_NAME}(?:[:/]| ?和 ?){_IN_PROSE}", _LOGIN_IS),
    _made_up("password", rf"{_CONNECTS}(?:[^,()\n]+, ?){{1,2}}{_STRING}", _CONNECTS),
    _made_up("password", rf"(?m)^[\w.*-]+:\d{{4}}:[\w*-]+:\w+:({_VISIBLE}+)", r":\d{4}:"),
    _made_up("password", rf"(?m)(?:^|> )AUTH (?:[a-z]+ )?({_VISIBLE}+)\r?$", "AUTH "),
    _made_up("azure_key", rf"{_AZURE_KEY}[^\n]*?[ :=\"]([A-Za-z\d+/]{{42,}}=+)", _AZURE_KEY),
    _made_up("password", rf"{_SIGNED_IN}[\w ]*with [\w.@-]+ and {_IN_PROSE}", _SIGNED_IN),
    _made_up("password", rf"(?m)^(?:#+ )?{_TITLE}+({_VISIBLE}+)\r?$", _TITLE),
)

BY_LABEL = (
    _labelled(
        labelled.ASSIGNMENT,
        each(labelled.assigned, unless=labelled.SETTLED),
        labelled.ASSIGNMENT_CUE,
        is_local=True,
    ),
    _labelled(labelled.ARGUMENT, each(labelled.argument), labelled.ARGUMENT_CUE, is_local=True),
    _labelled(labelled.LIST, labelled.listed, labelled.LIST, is_local=False),
    _labelled(labelled.MARKUP, each(labelled.marked_up), labelled.MARKUP_CUE, is_local=False),
    _labelled(labelled.OPTION, each(labelled.option), labelled.OPTION_CUE, is_local=True),
    _labelled(sentences.SENTENCE, sentences.stated, LABEL, is_local=True),
    _labelled(sentences.LABEL_LAST, each(sentences.named_after), LABEL, is_local=True),
    _labelled(lists.ROW, each(lists.next_cell), lists.ROW, is_local=True),
    _labelled(lists.HEADING, lists.columns, lists.HEADING_CUE, is_local=False),
)

SECRETS = (*BY_SHAPE, *BY_PLACE, *BY_LABEL)

CONTACTS = (
    Rule("email", contacts.EMAIL, contacts.addresses, cue="@"),
    Rule("phone", contacts.PHONE, contacts.phones, cue=r"\d"),
)
