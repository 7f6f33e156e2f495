"""Every built-in rule. Where two overlap, all that either found goes, under the earlier's name."""

import re
from functools import partial

from memwarden.redaction import contacts, labelled, lists, private_keys, sentences, values
from memwarden.redaction.labels import LABEL, Label
from memwarden.redaction.literals import is_assigned_secret, is_stated_secret
from memwarden.redaction.patterns import COLON, QUOTE, START, Rule, each, matches_if, nearby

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


def _key(kind: str, pattern: str, cue: str = "") -> Rule:
    # Many long counts in one automaton multiply its states, so the cue counts only to six.
    cue = cue or re.sub(r"\{\d\d,?\d*\}", "{6,}", pattern)
    return Rule(kind, f"{START}({pattern})", matches_if(_is_issued), cue=cue)


def _password(kind: str, pattern: str) -> Rule:
    return Rule(kind, pattern, matches_if(_is_password))


def _command(programs: str, option: str) -> Rule:
    program = rf"\b(?:{programs}) "
    return Rule("password", program + _OPTIONS + option, matches_if(_is_password), cue=program)


def _made_up(kind: str, pattern: str, label: Label = Label.PASSWORD, cue: str = "") -> Rule:
    return Rule(kind, pattern, matches_if(partial(is_stated_secret, label)), cue=cue)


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
_SIGNING_IN = r"(?i:log ?in|sign in|creds|credentials|account|账号|账户|帐号|登录)[^\n/.]*?\b"

BY_SHAPE = (
    Rule("private_key", private_keys.HEADER, each(private_keys.block), high_risk=True),
    Rule("private_key", private_keys.HEADLESS, each(private_keys.headless), high_risk=True),
    Rule("private_key", private_keys.TAIL, each(private_keys.tail), high_risk=True, cue="-- ?END "),
    Rule("private_key", r"AGE-SECRET-KEY-1[A-Z\d]{50,}", high_risk=True),
    Rule(
        "aws_secret_key",
        private_keys.BASE64_RUN,
        private_keys.aws_secrets,
        high_risk=True,
        cue=private_keys.AWS,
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
    _key("azure_key", r"[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]", cue="Q~"),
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
    _key("zhipu_key", rf"[\da-f]{{32}}\.{_A}{{16}}\b", cue=r"\d[a-f]*\.[A-Za-z\d]{6}"),
    # Code and packages.
    _key("terraform_token", rf"{_A}{{14}}\.atlasv1\.{_U}{{40,}}", cue="atlasv1"),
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
    _key("mailchimp_key", r"[\da-f]{32}-us\d\d?\b", cue=r"-us\d"),
    _key("discord_token", rf"[MNO]{_A}{{23,27}}\.{_U}{{6}}\.{_U}{{27,}}", cue=rf"\.{_U}{{6}}\."),
    Rule("telegram_token", rf"\d{{8,10}}:AA{_U}{{30,}}", matches_if(_is_issued), cue=r"\d:AA"),
    Rule("telegram_token", rf"telegram\.org/bot(\d+:{_U}+)", matches_if(_is_issued)),
    _key(
        "api_key",
        r"(?:lin_api_|ntn_|secret_|dapi|PMAK-|glsa_|glc_|sntry[su]_|sbp_|sb_secret_|figd_|pul-|nfp_"
        rf"|rubygems_|tskey-|sq0(?:atp|csp)-|NRAK-|pscale_(?:tkn|pw)_|dp\.(?:pt|st|ct)\.){_A}{_U}{{26,}}"
        rf"|pat{_A}{{14}}\.[\da-f]{{64}}",
    ),
    _key("dingtalk_secret", r"SEC[\da-f]{64}\b"),
    # Formats.
    _key(
        "jwt",
        rf"eyJ{_U}{{8,}}={{0,2}}\.{_U}*={{0,2}}\.{_U}+(?:\.{_U}+\.{_U}+)?|eyJ{_U}{{8,}}\.eyJ{_U}+",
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
    ),
    _password("url_password", rf":(?://|\\/\\/){_USER}*:({_IN_USERINFO}+)@[\w\[$<{{]"),
    _made_up("url_password", rf"://{_USER}*:([A-Za-z+][\w+=]*/[\w+/=]*)@\w"),
    _made_up("url_password", r"https?://([\w-]{20,})(?::(?:x-oauth-basic)?)?@\w", Label.HINT),
    _made_up(
        "url_password",
        rf"(?:^|[\s=\"'])[a-z]\w*:({_IN_USERINFO}+)@[\w-]+[\w.-]*:\d\d",
        cue=r"@[\w.-]+:\d",
    ),
    _password("url_password", rf"\w:({_IN_USERINFO}+)@(?:tcp|unix)\("),
    _password("url_password", rf"(?:oracle:thin:|sqlplus )\w+/({_IN_USERINFO}+)@"),
    _made_up(
        "url_signature", r"(?i)[?&;](?:[a-z-]+-)?(?:signature|sig|sign)=([\w%+/=-]+)", Label.HINT
    ),
    _made_up("url_signature", r"(?:callback|/api/[\w-]+)\?code=([\w%+/=.-]{20,})", Label.HINT),
    _made_up("authorization", r"\b(?i:bearer) +([\w.~+/=|:\x1a-]{7,}[\w=])", Label.SECRET),
    _made_up("authorization", r"\bBasic +([A-Za-z\d+/]{14,}=*)", Label.HINT),
    Rule("cookie", lists.COOKIES, lists.cookies, cue=lists.COOKIES_CUE),
    _made_up("authorization", rf"(?:, ?Signature=|, ?response={QUOTE})(\w+)", Label.HINT),
    Rule("seed_phrase", rf"{_SEED}{QUOTE}?((?:[a-z]{{3,8}} ){{11,23}}[a-z]{{3,8}})", cue=_SEED),
    _made_up(
        "cloud_secret", rf"{_CLOUD_ID}[^!-~\n]*[,/:|]?[^!-~\n]*({_A}{{30,32}})\b", cue="AKID|LTAI"
    ),
    # Passwords in commands and calls, known by their place.
    _command(r"mysql\w*|mariadb|7z", rf"-p{_SHELL_WORD}"),
    _command(r"sshpass|(?:docker|podman|az|registry|oc) login|mongo\w*", rf"-p ?{_SHELL_WORD}"),
    _command(r"sqlcmd|zip|unzip|mosquitto_[ps]ub", rf"-P {_SHELL_WORD}"),
    _command(r"redis-cli", rf"-a {_SHELL_WORD}"),
    _command(r"ldap\w+", rf"-w {_SHELL_WORD}"),
    _command(r"smbclient|rpcclient", rf"-U ?{QUOTE}?\w[\w.@-]*%({_VISIBLE}+)"),
    _command(r"lftp", rf"-u {QUOTE}?{_USER}+,({_VISIBLE}+)"),
    _command(r"https?|xh", rf"(?:-a|--auth)[ =]{QUOTE}?{_USER}+:({_VISIBLE}+)"),
    _command(r"rabbitmqctl", rf"(?:add_user|change_password) \S+ {_SHELL_WORD}"),
    _command(r"gh secret set", rf"(?:-b|--body) {_SHELL_WORD}"),
    _command(r"curl", rf"(?:-[a-zA-Z]*u|--(?:proxy-)?user)[ =]?{QUOTE}?{_USER}+:({_VISIBLE}+)"),
    _password("password", rf"\bhtpasswd -\w*b\w* \S+ \S+ {_SHELL_WORD}"),
    _password("password", rf"ConvertTo-SecureString (?:-String )?{_STRING}"),
    _password("password", rf"\becho {_SHELL_WORD} ?\| ?(?:sudo -S|(?:docker|podman) login)"),
    _password("password", rf"\becho {QUOTE}?\w+:({_VISIBLE}+){QUOTE}? ?\| ?(?:sudo )?chpasswd"),
    _password(
        "password",
        rf"(?i:identified (?:with \w+ )?by|with (?:login |encrypted )*password) {_STRING}",
    ),
    _made_up("password", rf" /user:\S+ {_SHELL_WORD}"),
    _made_up("password", rf"{_TAKES_A_PAIR}\([^,()\n]+, ?{_STRING}"),
    _made_up("password", rf"{_SIGNING_IN}[A-Za-z][\w.@-]* / {_IN_PROSE}", cue=r"\w / \S"),
    _made_up("password", rf"{_LOGIN_IS}{_NAME}(?:[:/]| ?和 ?){_IN_PROSE}", cue=_LOGIN_IS),
    _made_up("password", rf"{_CONNECTS}(?:[^,()\n]+, ?){{1,2}}{_STRING}", cue=_CONNECTS),
    _made_up("password", rf"(?m)^[\w.*-]+:\d{{4}}:[\w*-]+:\w+:({_VISIBLE}+)", cue=r":\d{4}:"),
    _made_up("password", rf"(?m)(?:^|> )AUTH (?:[a-z]+ )?({_VISIBLE}+)\r?$", cue="AUTH "),
    _made_up("azure_key", rf"{_AZURE_KEY}[^\n]*?[ :=\"]([A-Za-z\d+/]{{42,}}=+)", cue=_AZURE_KEY),
    _made_up("password", rf"(?i:log|sign)(?:ged|ed)? ?in [\w ]*with [\w.@-]+ and {_IN_PROSE}"),
    _made_up("password", rf"(?m)^(?:#+ )?(?i:password|密码)\r?\n+({_VISIBLE}+)\r?$"),
)

# Each of these patterns holds a label, so a text with none is not searched for them.
BY_LABEL = (
    Rule(LABELLED, labelled.ASSIGNMENT, each(labelled.assigned, unless=labelled.SETTLED)),
    Rule(LABELLED, labelled.ARGUMENT, each(labelled.argument)),
    Rule(LABELLED, labelled.LIST, labelled.listed),
    Rule(LABELLED, labelled.MARKUP, each(labelled.marked_up)),
    Rule(LABELLED, labelled.OPTION, each(labelled.option)),
    Rule(LABELLED, LABEL, sentences.stated, cue=sentences.CUE),
    Rule(LABELLED, sentences.LABEL_LAST, each(sentences.named_after)),
    Rule(LABELLED, lists.ROW, each(lists.next_cell)),
    Rule(LABELLED, lists.HEADING, lists.columns, cue=lists.HEADING_CUE),
)

SECRETS = (*BY_SHAPE, *BY_PLACE, *BY_LABEL)

CONTACTS = (
    Rule("email", contacts.EMAIL, contacts.addresses),
    Rule("phone", contacts.PHONE, contacts.phones),
)
