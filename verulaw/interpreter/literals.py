"""The values of literals."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from verulaw.interpreter.errors import Unsupported
from verulaw.interpreter.values import Value
from verulaw.syntax.literals import parse_integer

SCALE_TOLERANCE = 2
_ESCAPE = re.compile(r"\\(?:u\{([\da-fA-F_]+)\}|x([\da-fA-F]{2})|\r?\n\s*|(.))")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", None: ""}


@dataclass(frozen=True)
class Scale:
    """Maps the literal `n * unit + d` to `n * small + d`, where `d` is within `SCALE_TOLERANCE` of zero."""

    unit: int = 1
    scaled_unit: int = 1
    replacements: Mapping[int, int] = field(default_factory=dict)  # of single literals, which take precedence

    def scale_literal(self, value: int) -> int:
        if value in self.replacements:
            return self.replacements[value]
        count, remainder = divmod(value + SCALE_TOLERANCE, self.unit)
        is_scaled = count > 0 and remainder <= 2 * SCALE_TOLERANCE
        return count * self.scaled_unit + remainder - SCALE_TOLERANCE if is_scaled else value


def _unescape_character(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2]
    return chr(int(digits.replace("_", ""), 16)) if digits else _ESCAPED_CHARACTERS.get(escape[3], escape[3])


def parse_literal(text: str) -> Value:
    if text in ("true", "false"):
        return text == "true"
    if text[0] == "-":
        return -parse_literal(text[1:].strip())
    if (value := parse_integer(text)) is not None:
        return value
    if text[0].isdigit() or text[0] == "c":
        raise Unsupported(f"the literal {text}")
    contents = text.lstrip("br").strip("#")[1:-1].replace("\r\n", "\n")  # rustc normalises line endings
    if not text.lstrip("b").startswith("r"):
        contents = _ESCAPE.sub(_unescape_character, contents)
    return ord(contents) if text[-1] == "'" else tuple(map(ord, contents))
