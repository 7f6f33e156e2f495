"""A tool's result holds its JSON up to twice, in one of several shapes.

One copy is taken out to be filtered, and every copy is then made anew from what is left.
"""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from memwarden.wire import strict_json
from memwarden.wire.fields import MISSING
from memwarden.wire.jsonrpc import Json


class Wrapping(Struct, frozen=True):
    is_structured: bool = False
    under_result: bool = False  # as servers wrap what is not an object
    as_string: bool = False
    text_is_the_list: bool = False  # and only `structuredContent` puts a key before it
    block_per_item: bool = False  # as the official SDK writes a list that has no output schema

    def wrap(self, value: Any) -> Json:
        if self.block_per_item:
            return {"content": [{"type": "text", "text": _as_text(each)} for each in value]}
        shown = value
        if self.text_is_the_list and type(value) is dict:
            shown = next(iter(value.values()), [])
        result: Json = {"content": [{"type": "text", "text": _as_text(shown)}]}
        if self.is_structured:
            inner = _as_text(value) if self.as_string else value
            result["structuredContent"] = {"result": inner} if self.under_result else inner
        return result


def unwrap(result: Json, max_depth: int, *, lists_items: bool = False) -> tuple[Any, Wrapping]:
    """The value is MISSING if the result holds nothing but prose.

    Only the caller knows whether one block is an object or a list of one, hence `lists_items`.
    """
    texts, structured = texts_in(result), result.get("structuredContent")
    in_text = _parsed(texts[0], max_depth) if len(texts) == 1 else MISSING
    if structured is None and lists_items and type(in_text) is not list:
        items = [_parsed(text, max_depth) for text in texts]
        is_whole = type(blocks := result.get("content")) is list and len(blocks) == len(items)
        if is_whole and all(type(each) is dict for each in items):
            return items, Wrapping(block_per_item=True)
    if structured is None:
        return in_text, Wrapping()
    has_one_key = type(structured) is dict and len(structured) == 1
    if not (has_one_key and "result" in structured):
        return structured, Wrapping(True, text_is_the_list=has_one_key and type(in_text) is list)
    if type(inner := structured["result"]) is str:
        return _parsed(inner, max_depth), Wrapping(True, under_result=True, as_string=True)
    return inner, Wrapping(True, under_result=True)


def texts_in(result: Json) -> list[str]:
    content = result.get("content")
    blocks = [each for each in content if type(each) is dict] if type(content) is list else []
    return [each["text"] for each in blocks if type(each.get("text")) is str]


def _parsed(text: str, max_depth: int) -> Any:
    with suppress(strict_json.JsonError):
        return strict_json.decode(text.encode(errors="surrogatepass"), max_depth)
    return MISSING


def _as_text(value: Any) -> str:
    return strict_json.encode(value).decode()
