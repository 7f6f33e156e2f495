"""Keys and tokens that are known by their shape, wherever they stand."""

import re

from memwarden.redaction.judging import values
from memwarden.redaction.patterns import JUMBLE, START, nearby
from memwarden.redaction.rule import Rule, matches_if

_A = r"[A-Za-z\d]"
_U = r"[\w-]"
# A sign of the keys that have no prefix.
_AFTER_A_DOT = rf"\.(?:{_U}{{6}}\.{_U}{{27}}|{_A}{{16}}\b|[\da-f]{{64}})"
_NOT_FILLED_IN = nearby(r"(?i)x{8}|your[-_]|[-_]here$")
_UNBROKEN = nearby(r"[A-Za-z\d]{20}|(?=[a-zA-Z]*\d)[A-Za-z\d]{12}")


def is_issued(value: bytes) -> bool:
    """Not a sample from a manual, nor a name that shares the prefix, as `hf_hub_download`."""
    value = value[:256]
    return not _NOT_FILLED_IN.search(value) and bool(
        _UNBROKEN.search(value) or values.is_random(value, mean_run=3.4)
    )


def _key(kind: str, pattern: str, anchor: str = "") -> Rule:
    """By default, the anchor is the pattern up to the sixth character after its prefix."""
    anchor = anchor or re.sub(r"\{\d\d,?\d*\}[^|]*", "{6}", pattern)
    return Rule(kind, f"{START}({pattern})", matches_if(is_issued), anchor=anchor)


def _dotted(kind: str, pattern: str) -> Rule:
    """With no prefix, it must look random."""
    read = matches_if(lambda value: is_issued(value) and values.is_jumbled(value))
    return Rule(kind, f"{START}({pattern})", read, anchor=JUMBLE, sign=_AFTER_A_DOT)


RULES = (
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
    _dotted("zhipu_key", rf"[\da-f]{{32}}\.{_A}{{16}}\b"),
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
    _dotted("discord_token", rf"[MNO]{_A}{{23,27}}\.{_U}{{6}}\.{_U}{{27,}}"),
    Rule("telegram_token", rf"\d{{8,10}}:AA{_U}{{30,}}", matches_if(is_issued), anchor=":AA"),
    Rule(
        "telegram_token",
        rf"telegram\.org/bot(\d+:{_U}+)",
        matches_if(is_issued),
        anchor="org/bot",
    ),
    _key(
        "api_key",
        r"(?:lin_api_|ntn_|secret_|dapi|PMAK-|glsa_|glc_|sntry[su]_|sbp_|sb_secret_|figd_|pul-|nfp_"
        rf"|rubygems_|tskey-|sq0(?:atp|csp)-|NRAK-|pscale_(?:tkn|pw)_|dp\.(?:pt|st|ct)\.){_A}{_U}{{26,}}",
    ),
    _dotted("api_key", rf"pat{_A}{{14}}\.[\da-f]{{64}}"),
    _key("dingtalk_secret", r"SEC[\da-f]{64}\b"),
    # Formats.
    _key(
        "jwt",
        rf"eyJ{_U}{{8,}}={{0,2}}\.{_U}*={{0,2}}\.{_U}+(?:\.{_U}+\.{_U}+)?|eyJ{_U}{{8,}}\.eyJ{_U}+",
        "eyJ",
    ),
)
