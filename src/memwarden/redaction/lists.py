"""Lists of strings that are one text: the words of a command, or the lines of a private key."""

from collections.abc import Iterable, Iterator
from typing import Any

from memwarden.redaction.results import Redaction, placeholder


def as_text(elements: list[Any]) -> str | None:
    """None if each element speaks for itself."""
    if len(elements) < 2 or not all(isinstance(each, str) for each in elements):
        return None
    if _is_a_key(elements):
        return "\n".join(elements)
    if any(each.startswith("-") for each in elements[1:]):
        return " ".join(f"'{each}'" if _is_quoted(each) else each for each in elements)
    return None


def without(elements: list[str], found: Iterable[Redaction]) -> list[str]:
    """Takes what was found in `as_text` out of the elements, of which none is lost."""
    ahead, cleaned = list(found)[::-1], []
    for start, text in zip(_starts(elements), elements, strict=True):
        pieces, at = [], 0
        while ahead and (each := ahead[-1]).start < start + len(text):
            if each.end > start:
                pieces += [text[at : max(each.start - start, 0)], placeholder(each.kind)]
                at = each.end - start
            if at > len(text):
                break
            ahead.pop()
        cleaned.append("".join([*pieces, text[at:]]) if pieces else text)
    return cleaned


def _starts(elements: list[str]) -> Iterator[int]:
    at, is_a_command = 0, not _is_a_key(elements)
    for each in elements:
        quote = is_a_command and _is_quoted(each)
        yield at + quote
        at += len(each) + 2 * quote + 1


def _is_a_key(lines: list[str]) -> bool:
    return any("PRIVATE KEY" in each[-40:] for each in lines)


def _is_quoted(word: str) -> bool:
    return " " in word
