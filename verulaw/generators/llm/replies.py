"""Extract the code from a model's reply."""

import re
from textwrap import dedent

_FENCED_BLOCK = re.compile(
    r"^[ \t>]*(`{3,}|~{3,})[ \t]*([\w+-]*)[^\n`]*\n(.*?)(?:\1[`~]*[ \t]*$|\Z)", re.DOTALL | re.MULTILINE
)
_FENCE_AFTER_PROSE = re.compile(r"(?<=[^\s`/!*])[ \t]*(?=```(?:rust|verus)\n)")
_CODE_START = re.compile(
    r"^[ \t]*(?:use \w|verus!|#!?\[|impl\b|(?:(?:pub|open|closed|proof|spec) +)*fn \w)", re.MULTILINE
)
_NON_CODE_LANGUAGES = frozenset({"text", "txt", "console", "sh", "bash", "shell", "json", "toml", "output"})


def strip_reasoning(reply: str) -> str:
    """Return the text after the `<think>` section, or an empty string if that section is not closed."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def extract_code_blocks(reply: str) -> list[str]:
    """Return the code blocks in order, including a truncated one. A reply without fences is one block."""
    text = _FENCE_AFTER_PROSE.sub("\n", strip_reasoning(reply).replace("\r\n", "\n"))
    blocks = [(match[2].lower(), dedent(match[3])) for match in _FENCED_BLOCK.finditer(text)]
    if not blocks:
        start = _CODE_START.search(text)
        return [text[start.start() : text.rfind("}") + 1 or None] if start else text] if text else []
    code_blocks = (
        _extract_new_side(code) if language == "diff" else code
        for language, code in blocks
        if language not in _NON_CODE_LANGUAGES
    )
    return [code for code in code_blocks if code.strip()]


def _extract_new_side(diff: str) -> str:
    """Return the new side of `diff`."""
    lines = (line for line in diff.split("\n") if not line.startswith(("-", "+++", "@@", "diff ", "index ")))
    return "\n".join(line.removeprefix("+") for line in lines)
