"""The methods of strings and objects. Several are filters too."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from ...planning.values import Record, Value
from .faults import Fault, spend, spend_on_list, spend_on_text
from .values import describe

# JavaScript's whitespace, which is not quite Python's.
WHITESPACE = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_BLANKS = re.compile(f"[{WHITESPACE}]+")
_WORD_START = re.compile(r"\b\w", re.ASCII)
_STEPS_PER_SORTED_ITEM = 8


def require(accepted: bool, what: str, value: Value) -> None:
    if not accepted:
        raise Fault(f"{what}, not {describe(value)}")


def _utf16(text: str) -> bytes:
    """JavaScript measures and orders strings by UTF-16 code units."""
    spend_on_text(len(text))
    return text.encode("utf-16-be", "surrogatepass")


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(_utf16(text)) // 2


def _title(text: str) -> str:
    spend(len(text))
    return _WORD_START.sub(lambda start: start[0].upper(), text)


def _matches_end(test: Callable[[str, str], bool], text: str, patterns: Value, /) -> bool:
    for pattern in patterns if isinstance(patterns, tuple) else [patterns]:
        require(isinstance(pattern, str), "a prefix or suffix must be a string", pattern)
        spend_on_text(len(pattern) + 8)
        if test(text, pattern):
            return True
    return False


def _split(text: str, separator: Value = None, limit: Value = -1, /) -> tuple[str, ...]:
    require(separator is None or (isinstance(separator, str) and separator != ""), "`split` needs a text", separator)
    require(limit.__class__ is int and limit >= -1, "`split` needs a count from -1 up", limit)
    spend(len(text))
    if separator is not None:
        parts = text.split(separator, limit)
    else:
        text = text.lstrip(WHITESPACE)
        parts = [part for part in (_BLANKS.split(text, maxsplit=max(limit, 0)) if limit else [text]) if part]
    spend_on_list(len(parts))
    return tuple(parts)


def _replace(text: str, old: Value, new: Value, /, count: Value = None) -> str:
    for part in (old, new):
        require(isinstance(part, str), "`replace` needs strings", part)
    require(count is None or count.__class__ is int, "`replace` needs an integer count", count)
    spend_on_text(len(text) + text.count(old) * max(len(new) - len(old), 0))
    return text.replace(old, new, -1 if count is None else count)


def _get(record: Record, key: Value, fallback: Value = None, /) -> Value:
    require(isinstance(key, str), "`get` needs a string", key)
    return record.get(key, fallback)


def _listed(view: Callable[[Record], Iterable[Value]], record: Record, /) -> tuple[Value, ...]:
    spend(2 * len(record))
    return tuple(view(record))


def sorted_by(key: Callable[[Value], Value], items: Iterable[Value], reverse: Value, case_sensitive: Value) -> Value:
    for flag in (reverse, case_sensitive):
        require(isinstance(flag, bool), "a sorting option must be a boolean", flag)
    items = tuple(items)
    spend(_STEPS_PER_SORTED_ITEM * len(items))
    keys = list(map(key, items))
    if all(isinstance(value, str) for value in keys):
        keys = [_utf16(value if case_sensitive else value.lower()) for value in keys]
    elif len(keys) > 1 and not all(isinstance(value, int | float) and value == value for value in keys):
        raise Fault("only a list of numbers or a list of strings can be sorted")
    return tuple(items[index] for index in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse))


def _dictsort(record: Record, /, case_sensitive: Value = False, by: Value = "key", reverse: Value = False) -> Value:
    require(by in ("key", "value"), '`dictsort` sorts by "key" or "value"', by)
    return sorted_by(lambda pair: pair[by == "value"], record.items(), reverse, case_sensitive)


# The reference ignores the argument of `strip("x")`.
STRING_METHODS: dict[str, Callable[..., Value]] = {
    "upper": lambda text: text.upper(),
    "lower": lambda text: text.lower(),
    "title": _title,
    "capitalize": lambda text: text[:1].upper() + text[1:] if text[:1] <= "\uffff" else text,
    "strip": lambda text, *_: text.strip(WHITESPACE),
    "lstrip": lambda text, *_: text.lstrip(WHITESPACE),
    "rstrip": lambda text, *_: text.rstrip(WHITESPACE),
    "startswith": partial(_matches_end, str.startswith),
    "endswith": partial(_matches_end, str.endswith),
    "split": _split,
    "replace": _replace,
}
OBJECT_METHODS: dict[str, Callable[..., Value]] = {
    "get": _get,
    "items": partial(_listed, Record.items),
    "keys": partial(_listed, Record.keys),
    "values": partial(_listed, Record.values),
    "dictsort": _dictsort,
}
