"""Attribute syntax: `#[verus_spec]`, `#[verus_verify]`, `proof!` and `proof_decl!`, read as the tree of `verus!` code.

The clauses, result name, iterator name and `with` parameters of a `#[verus_spec]` move to their function or loop and
keep their spans. The span of the clause list is that of the attribute's arguments, and its text is the empty attribute
under the function's `cfg_attr` predicate. An attribute that cannot be read stays an ordinary attribute.
"""

from abc import ABC
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from verulaw.syntax.attributes import Attribute, parse_attribute
from verulaw.syntax.expressions import CLAUSE_KEYWORDS
from verulaw.syntax.statements import StatementParser
from verulaw.syntax.tree import NONE, Node, ParseError

GHOST_MACROS = ("proof", "proof_decl")
_MACRO_MODULES = ("", "vstd::prelude", "verus_builtin_macros", "builtin_macros")
_GHOST_CALLS = ("assume", "reveal", "reveal_with_fuel", "hide", "Ghost")


class _SpecAttribute(NamedTuple):
    original: Node
    remainder: Node  # the attribute without its clauses and without `binding`
    binding: Node  # the pattern before `=>`, or NONE
    parameters: list[Node]
    clauses: Node


def get_verus_macro_name(path: str) -> str:
    """Return the last segment of `path` if it may name one of Verus's macros, or else an empty string."""
    module, _, name = path.removeprefix("::").rpartition("::")
    return name if module in _MACRO_MODULES else ""


def get_cfg_predicate(clauses: Node) -> str:
    """Return the predicate under which Verus sees the owner of the clause list `clauses`; empty if it always does."""
    return _join_predicates("all", parse_attribute(clauses.text)[0].conditions) if clauses.text else ""


def restrict_to_verus(attribute: str) -> str:
    """Return `attribute` under a `cfg_attr` whose predicate holds exactly when Verus verifies."""
    return f"#[cfg_attr(verus_keep_ghost, {attribute[2:-1]})]"


def has_spec_attribute(owner: Node) -> bool:
    """Return whether the clauses of the function or loop `owner` are written in a `#[verus_spec]`."""
    clauses = owner.children[-2]
    return bool(clauses.text) and (owner.kind == "loop" or clauses.start < owner.children[1].start)


def find_attribute_syntax_function(nodes: Iterable[Node]) -> Node:
    """Return the first of `nodes` that is a function in attribute syntax, or NONE."""
    return next((node for node in nodes if node.kind == "fn" and node.children[-2].text), NONE)


def _join_predicates(operator: str, predicates: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(predicates))
    return f"{operator}({', '.join(distinct)})" if len(distinct) > 1 else "".join(distinct)


def _find_markers(attributes: Iterable[Node]) -> list[Attribute]:
    parsed = (
        part for attribute in attributes if "verus_" in attribute.text for part in parse_attribute(attribute.text)
    )
    return [part for part in parsed if get_verus_macro_name(part.path) in ("verus_spec", "verus_verify")]


class AttributeSyntaxParser(StatementParser, ABC):
    in_verus = False
    allows_bare_ghost_code = False  # whether `assert(..)` and `proof { }` are read as ghost code outside `proof!`
    _markers: tuple[Attribute, ...] = ()  # each `verus_spec` and `verus_verify` on and around the current item

    @contextmanager
    def enter_item(self, attributes: Node) -> Iterator[None]:
        """Apply the `verus_spec` and `verus_verify` among `attributes` to the item that is parsed."""
        markers = self._markers
        self._markers = () if self.in_verus else (*markers, *_find_markers(attributes.children))
        try:
            yield
        finally:
            self._markers = markers

    @contextmanager
    def enter_syntax(self, *, in_verus: bool) -> Iterator[None]:
        """Parse text that does not inherit attribute syntax: a module, or the contents of a Verus macro."""
        saved = self.in_verus, self._markers
        self.in_verus, self._markers = in_verus, ()
        try:
            yield
        finally:
            self.in_verus, self._markers = saved

    @property
    def _predicate(self) -> str:
        """The `cfg` predicate that holds exactly if Verus verifies the current function."""
        predicates = [_join_predicates("all", marker.conditions) for marker in self._markers]
        return _join_predicates("any", predicates) if all(predicates) else ""

    @property
    def _empty_attribute(self) -> str:
        attribute = self._markers[0].path.replace("verus_verify", "verus_spec") + "()"
        return f"#[cfg_attr({self._predicate}, {attribute})]" if self._predicate else f"#[{attribute}]"

    def desugar_function(self, function: Node) -> Node:
        """Return `function` with the contents of its `#[verus_spec]` in its signature and clause list."""
        if not self._markers:
            return function
        attributes, qualifiers, generics, parameters, result, bounds, clauses, body = function.children
        if spec := self._find_spec_attribute(attributes.children, allows_binding=bool(result)):
            # `#[verus_verify]` implies an empty `#[verus_spec]`, so writing one does not change the tree.
            is_implied = spec.remainder.text == self._empty_attribute and any(
                marker.path.endswith("verus_verify") and _join_predicates("all", marker.conditions) == self._predicate
                for marker in self._markers
            )
            attributes = attributes.with_children(
                spec.remainder if attribute is spec.original else attribute
                for attribute in attributes.children
                if not (is_implied and attribute is spec.original)
            )
            parameters = parameters.with_children([*parameters.children, *spec.parameters])
            result = result.with_children((spec.binding, result.children[1])) if spec.binding else result
            clauses = spec.clauses.with_children([*spec.clauses.children, *clauses.children])
        clauses = Node("list", self._empty_attribute, clauses.children, clauses.start, clauses.end)
        return function.with_children((attributes, qualifiers, generics, parameters, result, bounds, clauses, body))

    def _attach_attributes(self, start_index: int, attributes: list[Node], operand: Node) -> Node:
        if self._markers and operand.kind == "loop" and (spec := self._find_spec_attribute(attributes)):
            label, pattern, iterator, head, written_clauses, body = operand.children
            always_active = ("#[verus_spec()]", *([] if self._predicate else [self._empty_attribute]))
            if spec.remainder.text in (self._empty_attribute, *always_active, *map(restrict_to_verus, always_active)):
                all_clauses = (*spec.clauses.children, *written_clauses.children)
                clauses = Node("list", spec.remainder.text, all_clauses, spec.clauses.start, spec.clauses.end)
                children = (label, pattern, spec.binding or iterator, head, clauses, body)
                operand = Node("loop", operand.text, children, spec.original.start, operand.end)
                attributes = [attribute for attribute in attributes if attribute is not spec.original]
        elif self._markers and (operand.kind, operand.text) == ("block", "proof"):
            attributes = self._drop_implied_cfg(attributes)
        return super()._attach_attributes(start_index, attributes, operand)

    def _drop_implied_cfg(self, attributes: list[Node]) -> list[Node]:
        return [attribute for attribute in attributes if attribute.text != f"#[cfg({self._predicate})]"]

    def _find_spec_attribute(self, attributes: Iterable[Node], allows_binding: bool = True) -> _SpecAttribute | None:
        specs = [node for node in attributes for marker in _find_markers([node]) if marker.path.endswith("verus_spec")]
        if len(specs) != 1:
            return None
        position, depth = self.position, self.depth
        try:
            with self.enter_syntax(in_verus=True):
                return self._parse_spec_attribute(specs[0], allows_binding)
        except ParseError:
            return None
        finally:
            self.position, self.depth = position, depth

    def _parse_spec_attribute(self, attribute: Node, allows_binding: bool) -> _SpecAttribute:
        first_index, end_index = (bisect_left(self.starts, offset) for offset in (attribute.start, attribute.end))
        self.position = self.texts.index("verus_spec", first_index, end_index) + 1
        prefix, start = self.join_tokens(first_index), self.ends[self.position - 1]
        binding, parameters, kept, clauses = NONE, list[Node](), "", Node("list", "", (), start, start)
        if self.accept("("):
            start, kept_index = self.ends[self.position - 1], self.position
            binding = self._parse_binding()
            binding, kept_index = (binding, self.position) if allows_binding else (NONE, kept_index)
            if self.accept("with"):
                parameters = self._parse_with_parameters()
                if self.accept("->"):
                    self._parse_with_parameters()
            kept = self.join_tokens(kept_index)
            clauses = Node("list", "", self.parse_clauses().children, start, self.starts[self.position])
            self.expect(")")
        suffix_index, self.position = self.position, end_index
        remainder = Node(
            "attr", f"{prefix}({kept}){self.join_tokens(suffix_index)}", (), attribute.start, attribute.end
        )
        return _SpecAttribute(attribute, remainder, binding, parameters, clauses)

    def _parse_binding(self) -> Node:
        following = self.ops[self.closing_index.get(self.position, self.position) + 1]
        if self.op in CLAUSE_KEYWORDS or following not in ("=>", ":"):
            return NONE
        pattern, _ = self.parse_parameter().children
        self.expect("=>")
        return pattern

    def _parse_with_parameters(self) -> list[Node]:
        parameters = []
        while self.op not in ("->", ")", *CLAUSE_KEYWORDS):
            parameters.append(self.parse_parameter())
            if not self.accept(","):
                break
        return parameters

    def _find_macro_bracket(self, name: str) -> int | None:
        """Return the index of the opening bracket if the cursor is at a call of Verus's macro `name`."""
        index = self.position
        while self._markers and (self.texts[index].isidentifier() or self.texts[index] == ":"):
            index += 1
            if self.texts[index] == "!" and index + 1 in self.closing_index:
                path = "".join(self.texts[self.position : index])
                return index + 1 if get_verus_macro_name(path) == name else None
            if index > self.position + 8:  # longer than every path in _MACRO_MODULES
                break
        return None

    def _starts_block_like(self) -> bool:
        return self._find_macro_bracket("proof") is not None or super()._starts_block_like()

    def _parse_macro_statement(self) -> Node:
        return NONE if self._find_macro_bracket("proof") else super()._parse_macro_statement()

    def _parse_block_like(self) -> Node:
        start_index, bracket_index = self.position, self._find_macro_bracket("proof")
        if bracket_index is None:
            return self._reject_bare_ghost_code(super()._parse_block_like())
        self.position = bracket_index + 1
        with self.enter_nesting(), self.enter_syntax(in_verus=True):
            statements = self.parse_statements(self.texts[self.closing_index[bracket_index]])
        self.take()
        return self.make_node(start_index, "block", "proof", *statements)

    def _parse_assertion(self) -> Node:
        return self._reject_bare_ghost_code(super()._parse_assertion())

    def _parse_postfix(self, start_index: int, operand: Node) -> Node:
        return self._reject_bare_ghost_code(super()._parse_postfix(start_index, operand))

    def _reject_bare_ghost_code(self, node: Node) -> Node:
        """Outside Verus's macros, text such as `assert(p)` is executable Rust, which must not pass for a proof."""
        if self._markers and not self.allows_bare_ghost_code:
            name = node.children[0].text if node.kind == "call" else ""
            if name in _GHOST_CALLS or node.kind == "assert" or (node.kind, node.text) == ("block", "proof"):
                raise ParseError(f"`{name or node.text or node.kind}` is outside `proof! {{ }}`", node.start)
        return node

    def parse_statement_group(self, closer: str) -> list[Node]:
        start_index = self.position
        if not self._markers or self._drop_implied_cfg(self.parse_attributes()):
            bracket_index = None
        else:
            bracket_index = self._find_macro_bracket("proof_decl")
        if bracket_index is None:
            self.position = start_index
            return super().parse_statement_group(closer)
        statements, self.position = list[Node](), bracket_index + 1
        with self.enter_nesting():
            while self.position < self.closing_index[bracket_index]:
                if not self.accept(";"):
                    statements += self._parse_declaration(self.texts[self.closing_index[bracket_index]])
        self.take()
        self.accept(";")
        if len(statements) == 1:  # it takes the macro's span, so that a step beside it is outside the macro
            return [self.make_node(start_index, statements[0].kind, statements[0].text, *statements[0].children)]
        return statements

    def _parse_declaration(self, closer: str) -> list[Node]:
        """Parse a statement of `proof_decl!`. Verus keeps a `let` or a macro call, and puts others in a proof block."""
        start_index = self.position
        with self.enter_syntax(in_verus=True):
            statement = self._parse_statement(closer)
        inner = statement
        while inner.kind in ("stmt", "attributed"):
            inner = inner.children[-1]
        if inner.kind == "let":
            return [statement]
        if inner.kind == "macro":
            self.position = start_index
            return self.parse_statement_group(closer)
        return [self.make_node(start_index, "stmt", "", self.make_node(start_index, "block", "proof", statement))]
