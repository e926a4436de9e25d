"""The text of integer literals."""

import re

_INTEGER = re.compile(r"(0x[\da-fA-F_]+|0[ob][\d_]+|\d[\d_]*)(int|nat|[ui](?:8|16|32|64|128|size))?")


def split_integer(text: str) -> tuple[str, str]:
    """Return the digits, with any radix prefix, and the type suffix of `text`. Both are empty if it is no integer."""
    match = _INTEGER.fullmatch(text)
    return (match[1], match[2] or "") if match else ("", "")


def parse_integer(text: str) -> int | None:
    """Return the value of `text` if it is an integer literal."""
    digits = split_integer(text)[0].replace("_", "")
    return int(digits, 10 if digits.isdigit() else 0) if digits else None
