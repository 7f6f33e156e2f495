"""A bar chart as SVG. It has its own background, so it reads on a light page and on a dark one."""

from html import escape
from typing import NamedTuple

_WIDTH, _TOP, _ROW, _BAR = 820, 68, 42, 22
_LEFT, _BARS_WIDTH = 250, 490
_INK, _FAINT, _OURS, _THEIRS = "#1f2328", "#59636e", "#0969da", "#9aa4af"


class Bar(NamedTuple):
    name: str
    note: str
    value: float
    is_ours: bool


def bar_chart(title: str, subtitle: str, bars: list[Bar]) -> str:
    height, longest = _TOP + _ROW * len(bars) + 8, max(bar.value for bar in bars)
    shapes = [
        f"<title>{escape(title)}</title>",
        f'<rect width="{_WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        _text(16, 28, title, 16, _INK, "bold"),
        _text(16, 48, subtitle, 12, _FAINT),
    ]
    for number, bar in enumerate(sorted(bars, key=lambda bar: bar.value)):
        top, width = _TOP + _ROW * number, max(1, round(bar.value / longest * _BARS_WIDTH))
        colour, weight = (_OURS, "bold") if bar.is_ours else (_THEIRS, "normal")
        shapes += [
            _text(16, top + 12, bar.name, 13, _INK, weight),
            _text(16, top + 27, bar.note, 11, _FAINT),
            f'<rect x="{_LEFT}" y="{top + 3}" width="{width}" height="{_BAR}" fill="{colour}"/>',
            _text(_LEFT + width + 8, top + 19, f"{bar.value:,.0f}", 13, _INK, weight),
        ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" role="img">'
    )
    return "\n".join([opening, *shapes, "</svg>", ""])


def _text(x: int, y: int, text: str, size: int, colour: str, weight: str = "normal") -> str:
    style = f'font-size="{size}" font-weight="{weight}" fill="{colour}"'
    return f'<text x="{x}" y="{y}" {style}>{escape(text)}</text>'
