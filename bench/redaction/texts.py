"""Ordinary text for the benchmarks, no two pieces alike: RE2 is faster on what it has seen."""

import random
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics

from bench.redaction.corpus import Draw, generate

CHAT = (
    "We agreed to move the export job to Tuesday at 14:30, since the report needs 3 more days. "
    "Dana prefers short answers, and wants the summary in a table. Can you check why the build "
    "on main took 12 minutes? 下周一之前把方案发给大家。The retry logic is in worker.py, I think. "
)
_CHINESE = (
    "我们 你们 用户 客户 项目 方案 会议 报告 数据 服务 接口 测试 上线 版本 需求 文档 问题 时间 "
    "明天 下周 已经 可以 需要 希望 觉得 喜欢 完成 修改 检查 讨论 安排 发送 确认 因为 所以 但是 "
    "然后 还是 比较 非常 这个 那个 一下 的 了 是 在 和 把 给 用 为 就 也 都 不 API Redis 3 20 14:30"
)
_TALK = (
    "The key point is that the token expired, so I reset my password and tried again. ",
    "Rotate the API key every 90 days. ",
    "用户忘记密码以后需要重新登录。",
)


def ordinary(size):
    """Pieces of `size` bytes, by kind."""
    draw = random.Random(0)
    prose = pieces(" ".join(" ".join(topics.values()).split()), size)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = pieces("".join(file.read_text(encoding="utf-8") for file in library), size)
    words = _CHINESE.split()
    clauses = (
        "".join(draw.choices(words, k=draw.randint(3, 9))) + draw.choice("\uff0c\uff0c。")
        for _ in range(3 * size)
    )
    secrets = [sample.text for sample in generate(0) if sample.secrets]
    return {
        "chat": [repeated(CHAT, size)],
        "prose": prose,
        "code": draw.sample(code, min(len(code), 100)),
        "Chinese": pieces("".join(clauses), size),
        "prose that mentions passwords": [_with(each, draw.choice(_TALK)) for each in prose],
        "prose with a secret": [_with(each, draw.choice(secrets)) for each in prose],
    }


def hostile():
    """Units that are costly when they are repeated."""
    draw = Draw(0)
    return {
        "the corpus, joined": "\n\n".join(sample.text for sample in generate(0)),
        "a .env file, all secrets": "".join(f"APP_{n}_TOKEN={draw.id()}\n" for n in range(2000)),
        "a log, a label on each line": "".join(
            f"10:00:00 INFO token refreshed for user u{n} request={draw.uuid()}\n"
            for n in range(2000)
        ),
        "base64": draw.base64(1 << 16),
        "`password`": "password ",
        "`token=`": "token=",
        '`pwd:"`': 'pwd:"',
        "`key is a1`": "key is a1 ",
        "`密码是`": "密码是",
        "key headers": draw.begin() + "\n",
        "`eyJ`": "eyJ",
        "`://a:`": "://a:",
        "`curl -u`": "curl -u ",
        "table headings": "|password|\n",
        "`password is a1 b2 c3 d4`": "password is a1 b2 c3 d4 ",
    }


def pieces(text, size):
    data = text.encode()
    starts = range(0, len(data) - size, size)
    return [data[at : at + size].decode(errors="ignore") for at in starts]


def repeated(unit, size):
    data = unit.encode()
    return (data * (size // len(data) + 1))[:size].decode(errors="ignore")


def _with(text, paragraph):
    middle = len(text) // 2 + len(text) // 20  # not where a conversation's messages are cut
    return f"{text[:middle]}\n\n{paragraph}\n\n{text[middle:]}"
