"""Rewrite Verus's messages for a prompt: no line numbers, no compiler-internal names, and no text that is not shown."""

import re

_LOCATION_LINE = re.compile(r"\s*(?:-->|:::) ")
_GUTTER = re.compile(r"\s*(\d*) \|")
_CHAIN = re.compile(r"((?:let tmp%+ = (?:(?! in ).)+ in )+)((?:tmp%+ \S+ tmp%+(?: && )?)+)")
_PARENTHESISED = r"((?:[^()]|\([^()]*\))*)"
_EXPANSION_REWRITES = (
    (r"mut_ref_future\(old\((\w+)\)\)", r"final(\1)"),
    (rf"mut_ref_future\({_PARENTHESISED}\)", r"final(\1)"),
    (rf"mut_ref_current\({_PARENTHESISED}\)", r"\1"),
    (r"(?<![\w)>])\((\w+|(?:old|final)\(\w+\))\)(?=\.)", r"\1"),
    (rf"spec_vec_len\({_PARENTHESISED}\)", r"\1.len()"),
    (r"\.view\(\)", "@"),
    (r" && true\b", ""),
)
_INTERNAL_NAME = re.compile(r"\w%|mut_ref_")


def clean_diagnostic(rendered: str, shown_text: str) -> str:
    """Return `rendered` without its locations, and without the lines inside a long span that `shown_text` lacks."""
    shown_lines, lines = {line.strip() for line in shown_text.split("\n")}, []
    for line in rendered.strip().split("\n"):
        gutter = _GUTTER.match(line)
        if not gutter:
            lines += [] if _LOCATION_LINE.match(line) else [line]
            continue
        content = line[gutter.end() :]
        is_hidden = gutter[1] and content.startswith(" |") and content[2:].strip() not in shown_lines
        if content.strip() and not is_hidden:
            lines.append(f"  |{content}")
    return "\n".join(lines)


def clean_expansion(tree: str) -> str:
    """Return the tree that `--expand-errors` prints in source syntax, or '' if it still has an internal name."""
    tree = _CHAIN.sub(_format_chain, tree)
    for pattern, replacement in _EXPANSION_REWRITES:
        tree = re.sub(pattern, replacement, tree)
    return "" if _INTERNAL_NAME.search(tree) else tree.strip().removesuffix("+---").strip()


def _format_chain(match: re.Match[str]) -> str:
    """Restore a chained comparison, which Verus prints with one temporary for each operand."""
    first, *operands = re.findall(r"let tmp%+ = (.+?) in ", match[1])
    operators = re.findall(r"tmp%+ (\S+) tmp%+", match[2])
    if len(operands) != len(operators):
        return match[0]
    return " ".join([first, *(f"{operator} {operand}" for operator, operand in zip(operators, operands, strict=True))])
