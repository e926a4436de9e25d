"""The spelling of proof text in a function that uses attribute syntax."""

import re
from collections.abc import Sequence
from functools import lru_cache

from verulaw.proof.layout import Line
from verulaw.syntax import Function, Node
from verulaw.syntax.attribute_syntax import find_attribute_syntax_function, get_cfg_predicate, restrict_to_verus

_IMPORTS_PRELUDE = re.compile(rb"\bvstd::(?:\{[^;]*)?prelude::\*")
_imports_prelude = lru_cache(maxsize=64)(_IMPORTS_PRELUDE.search)
_KEY_VALUE_OPERATOR = re.compile(r'(?<=\w)=(?="[^"]*"[,)])')


class AttributeForm:
    """Text that an ordinary Rust build omits under the same `cfg` predicate as the function's own attributes."""

    def __init__(self, source: bytes, function: Node) -> None:
        """`function` is in the file `source`. If it is NONE, the text has no `cfg`."""
        self._source = source
        self._clauses = Function(function).clauses if function else function
        self.predicate = get_cfg_predicate(self._clauses)

    def open_macro(self, name: str) -> list[Line]:
        """Return the lines up to the opening brace of a call of Verus's macro `name`."""
        is_in_scope = _imports_prelude(self._source) or re.search(rb"(?<![\w:])%s!" % name.encode(), self._source)
        cfg = [Line(0, _format_attribute(f"#[cfg({self.predicate})]"))] if self.predicate else []
        return [*cfg, Line(0, f"{'' if is_in_scope else 'vstd::prelude::'}{name}! {{")]

    def wrap_in_macro(self, name: str, lines: Sequence[Line]) -> list[Line]:
        """Return `lines`, which are at depth 1, as the contents of the macro `name`."""
        return [*self.open_macro(name), *lines, Line(0, "}")]

    def wrap_in_spec_attribute(self, binding: str, lines: Sequence[Line], needs_cfg: bool) -> list[Line]:
        """Return a new `#[verus_spec]` that has `binding` on its first line, and then the clause `lines`.

        With `needs_cfg` it is under a `cfg_attr` even if the function's own attribute is not.
        """
        empty = restrict_to_verus(self._clauses.text) if needs_cfg and not self.predicate else self._clauses.text
        opening, _, closing = _format_attribute(empty).rpartition("()")
        return [Line(0, f"{opening}({binding}"), *lines, Line(0, f"){closing}")]


def find_attribute_form(source: bytes, path: Sequence[Node]) -> AttributeForm | None:
    """Return the form of the innermost function on `path`, or None if it does not use attribute syntax."""
    function = find_attribute_syntax_function([node for node in path if node.kind == "fn"][-1:])
    return AttributeForm(source, function) if function else None


def guard_tool_attribute(text: str) -> str:
    """Return the attribute `text` in a form that rustc accepts without Verus."""
    return restrict_to_verus(text) if text.startswith("#[verifier") else text


def _format_attribute(tokens: str) -> str:
    return _KEY_VALUE_OPERATOR.sub(" = ", tokens)
