"""Elaboration: restores a well-typed spec expression from an erased term."""

from collections.abc import Iterator

from verulaw.logic.coercion import coerce_term, dereference_term, needs_deep_view, needs_view
from verulaw.logic.erasure import Eraser
from verulaw.logic.formulas import EQUALITIES
from verulaw.logic.terms import (
    ARITHMETIC,
    BITWISE,
    Inexpressible,
    as_block,
    build_cast,
    extract_block_value,
    get_arguments,
    get_branches,
    get_callee_path,
    is_binary,
    replace_arguments,
)
from verulaw.logic.triggers import add_explicit_triggers
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.semantics.types import BOOL, CHAR, INT, LITERAL, SOME_INTEGER, get_type_name, strip_references
from verulaw.syntax import NONE, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import make_name, unwrap_block
from verulaw.syntax.views import FieldInit, If, Let, Parameter

_EMPTY_COLLECTIONS = ("Seq::empty", "Set::empty", "Map::empty", "Multiset::empty")
_EXEC_CONSTRUCTORS = ("Vec::new", "Vec::with_capacity", "VecDeque::new", "String::new", "HashMap::new", "HashSet::new")
_METHODS_WITHOUT_ELEMENT = ("len", "dom", "take", "skip", "subrange")
_EXECUTABLE_KINDS = ("assign", "loop", "jump", "try", "range", "raw", "assert", "assert_all", "repeat", "hole")


class Elaborator(Eraser):
    """Every type-directed operation on the terms of one target function."""

    def elaborate_term(self, node: Node, scope: Scope, expected_type: Node = BOOL) -> Node | None:
        """Return the erased term `node` as a spec expression of the expected type.

        Return None if it is ill typed, is not a spec expression or uses a variable outside `scope`.
        """
        try:
            return self._elaborate_as(expected_type, node, scope)
        except Inexpressible:
            return None

    def _elaborate_as(self, expected_type: Node, node: Node, scope: Scope) -> Node:
        if node.kind == "if" and If(node).else_branch and expected_type:
            condition, then_value, else_value = get_branches(node)
            condition = self._elaborate_as(BOOL, condition, scope)
            then_value = self._elaborate_as(expected_type, then_value, self.extend_scope_by_condition(condition, scope))
            values = (then_value, self._elaborate_as(expected_type, else_value, scope))
            return Node("if", "", (condition, *(as_block(_add_suffix(value, expected_type)) for value in values)))
        if node.kind == "tuple" and expected_type.text == "()" and len(node.children) == len(expected_type.children):
            components = zip(expected_type.children, node.children, strict=True)
            return node.with_children(self._elaborate_as(type_, component, scope) for type_, component in components)
        term = self._elaborate_fields(expected_type, node, scope) or self._elaborate_node(node, scope)
        term = coerce_term(self, term, expected_type, scope, is_inferred=True)
        if not expected_type or types.is_reference(expected_type):
            return term
        type_ = self.infer_type(term, scope)
        are_integers = types.is_integer(expected_type) and (types.is_integer(type_) or type_ == CHAR)
        are_sequences = get_type_name(expected_type) == "Seq" and types.is_sequence(type_)
        if not (are_integers or are_sequences or types.unify_types(expected_type, type_, (), {})):
            raise Inexpressible
        return term

    def _elaborate_fields(self, type_: Node, node: Node, scope: Scope) -> Node | None:
        """If `node` applies a constructor of `type_`, return it with the views and casts that its fields need."""
        if not _is_constructor(node):
            return None
        variant = get_last_segment(get_callee_path(node) or node.text)

        def elaborate_field(name: str, value: Node) -> Node:
            field_type = self.get_field_type(type_, f"{variant}_{name}") or self.get_field_type(type_, name)
            is_coerced = get_type_name(field_type) in ("Seq", "Option", "()", "int", "nat")
            return self._elaborate_as(field_type, value, scope) if is_coerced else self._elaborate_node(value, scope)

        if node.kind == "call":
            return replace_arguments(node, (elaborate_field(str(i), a) for i, a in enumerate(get_arguments(node))))
        return node.with_children(f.with_children([elaborate_field(f.text, FieldInit(f).value)]) for f in node.children)

    def _elaborate_operand(self, node: Node, scope: Scope) -> tuple[Node, Node]:
        """Return the elaborated, dereferenced `node` and its type."""
        term = self._elaborate_node(node, scope)
        return dereference_term(term, self.infer_type(term, scope))

    def _iter_summand_types(self, term: Node, scope: Scope) -> Iterator[Node]:
        """Yield the types of the operands of the arithmetic in `term`, the widest first."""
        if not is_binary(term, *ARITHMETIC):
            yield self.infer_type(term, scope)
            return
        inner = (type_ for operand in term.children for type_ in self._iter_summand_types(operand, scope))
        yield from sorted(inner, key=lambda type_: types.get_integer_bounds(type_) or (0, 0), reverse=True)

    def _add_view(self, term: Node, scope: Scope) -> Node:
        return Node("view", "", (term,)) if needs_view(self.infer_type(term, scope)) else term

    def _elaborate_node(self, node: Node, scope: Scope) -> Node:
        match node:
            case Node("name", text) if text not in scope and text.isidentifier() and text.islower():
                raise Inexpressible
            case Node(kind) if kind in _EXECUTABLE_KINDS:
                raise Inexpressible
            case Node("view", _, (Node("call", _, (Node("name", "Ghost" | "Tracked"), value)),)):
                return self._elaborate_node(value, scope)
            case Node("method", "get" | "borrow", (receiver,)) if get_type_name(
                strip_references(self.infer_type(receiver, scope))
            ) in ("Ghost", "Tracked"):
                return Node("view", "", (self._elaborate_node(receiver, scope),))
            case Node("field", _, (operand,)) if not self.symbol_table.can_read_fields(
                self.infer_type(operand, scope), self.function
            ):
                raise Inexpressible
            case Node("unary", "!", (operand,)) if is_binary(operand, *ARITHMETIC):  # as in `x & !(size - 1)`
                term = self._elaborate_node(operand, scope)
                width = next(filter(types.get_integer_bounds, self._iter_summand_types(term, scope)), NONE)
                return node.with_children([coerce_term(self, term, width, scope)])
            case Node("binary", "&&" | "||" | "==>" | "<==" | "<==>", _) | Node("unary", "!", _):
                is_bitwise = node.kind == "unary" and types.is_integer(self.infer_type(node, scope))
                operands = self.get_scoped_children(node, scope)
                return node.with_children(self._elaborate_as(NONE if is_bitwise else BOOL, *pair) for pair in operands)
            case Node("binary", "==" | "!=", sides) if sum(map(_is_constructor, sides)) == 1:
                other, type_ = self._elaborate_operand(min(sides, key=_is_constructor), scope)
                return node.with_children(
                    self._elaborate_as(type_, s, scope) if _is_constructor(s) else other for s in sides
                )
            case Node("binary" | "chain"):
                return self._elaborate_operation(node, scope)
            case Node("unary", "-", (operand, *rest)) | Node("cast", _, (operand, *rest)):
                return node.with_children((self._elaborate_operand(operand, scope)[0], *rest))
            case Node("index", _, (operand, index)):
                return self._elaborate_index(self._elaborate_node(operand, scope), index, scope)
            case Node("call" | "method"):
                return self._elaborate_application(node, scope)
            case Node("iflet", _, (pattern, value)):
                return self._elaborate_node(Node("matches", "", (value, pattern)), scope)
            case Node("macro", path) if path not in ("seq", "set", "map"):
                raise Inexpressible
            case Node("quant", _, (parameters, triggers, body)):
                parameters = parameters.with_children(_add_default_type(p, body) for p in parameters.children)
                *_, (_, body_scope) = self.get_scoped_children(node.with_children((parameters, triggers, body)), scope)
                body = self._elaborate_as(BOOL, body, body_scope)
                if triggered := add_explicit_triggers(node.with_children((parameters, triggers, body))):
                    return triggered
                raise Inexpressible
            case Node("if", _, (_, _, else_branch)):
                if not else_branch or not (type_ := self.infer_type(node, scope)):
                    raise Inexpressible
                type_ = strip_references(type_) if types.is_integer(strip_references(type_)) else type_
                is_uniform = all(
                    self.infer_type(v, scope) == type_ or v.text in ("0", "1") for v in get_branches(node)[1:]
                )
                is_widened = types.is_integer(type_) and not (is_uniform and types.is_known(type_))
                return self._elaborate_as(INT if is_widened else type_, node, scope)
        if not node.children or node.kind in ("type", "list", "variant", "record", "modified"):
            return node
        return node.with_children(self._elaborate_node(*pair) for pair in self.get_scoped_children(node, scope))

    def _elaborate_index(self, operand: Node, index: Node, scope: Scope) -> Node:
        type_ = strip_references(self.infer_type(operand, scope))
        if types.is_integer(type_) or type_ in (BOOL, CHAR):
            raise Inexpressible
        key_type = next(iter(type_.children), NONE) if get_type_name(type_) == "Map" else NONE
        if get_type_name(type_) in ("String", "str", "VecDeque"):
            operand = self._add_view(operand, scope)
        index = self._elaborate_as(INT if types.is_sequence(type_) else key_type, index, scope)
        return Node("index", "", (operand, index))

    def _elaborate_operation(self, node: Node, scope: Scope) -> Node:
        pairs = [self._elaborate_operand(child, scope) for child in node.children]
        op, operand_types = node.text, [type_ for _, type_ in pairs]
        left_type, right_type, *_ = operand_types
        if op == "===" and all(get_type_name(type_) == "Vec" for type_ in operand_types):
            return Node("binary", "==", tuple(term for term, _ in pairs))
        if any(operand_types) and all(map(types.is_sequence, filter(None, operand_types))):
            if op not in (*EQUALITIES, "!=", "+"):
                raise Inexpressible
            views = [self._add_view(self._elaborate_node(child, scope), scope) for child in node.children]
            if deep_type := next((t for t in operand_types if any(needs_deep_view(o, t) for o in operand_types)), None):
                views = [coerce_term(self, view, deep_type, scope) for view in views]
            return Node("binary", "=~=" if op == "==" else op, tuple(views))
        if op in BITWISE:  # `x & (x - 1)` keeps its width in code, but `x - 1` is an `int` in a spec
            typed = pairs[:1] if op in ("<<", ">>") else pairs
            inner = (t for term, type_ in typed if type_ == INT for t in self._iter_summand_types(term, scope))
            width = next(filter(types.get_integer_bounds, (*(type_ for _, type_ in typed), *inner)), NONE)
            return node.with_children(
                build_cast(term, width) if width and t == INT else _type_complement(term, width) for term, t in pairs
            )
        if op not in ARITHMETIC and not any(map(types.is_integer, operand_types)):
            if not types.unify_types(left_type, right_type, (), {}) or (
                op not in (*EQUALITIES, "!=") and (left_type == BOOL or self.symbol_table.find_type(left_type.text))
            ):
                raise Inexpressible
            return node.with_children(term for term, _ in pairs)
        if any(type_ and not types.is_integer(type_) and type_ != CHAR for type_ in operand_types):
            raise Inexpressible
        is_mixed_division = op in ("/", "%") and (
            right_type not in (left_type, LITERAL) or left_type in (LITERAL, SOME_INTEGER)
        )
        operands = []
        for index, (term, type_) in enumerate(pairs):
            needs_widening = is_mixed_division and type_ != INT and (type_ != LITERAL or index == 0)
            if needs_widening or type_ == CHAR or (type_ == SOME_INTEGER and op in ARITHMETIC):
                term = _add_suffix(term, INT) if type_ == LITERAL else build_cast(term, INT)
            operands.append(term)
        return node.with_children(operands)

    def _elaborate_application(self, node: Node, scope: Scope) -> Node:
        first, *arguments = node.children
        is_method = node.kind == "method"
        if get_callee_path(node) in _EXEC_CONSTRUCTORS:
            raise Inexpressible
        if get_callee_path(node) == "old":
            if not all(types.is_mutable(scope.get(argument.text, NONE)) for argument in arguments):
                raise Inexpressible
            return node
        if is_method:
            first = self._elaborate_node(first, scope)
            if get_callee_path(first) in _EMPTY_COLLECTIONS and node.text in _METHODS_WITHOUT_ELEMENT:
                raise Inexpressible  # nothing determines the element type
            receiver_type = strip_references(self.infer_type(first, scope))
            if node.text != "len" or get_type_name(receiver_type) in ("String", "str"):
                first = self._add_view(first, scope)
            if node.text in ("flatten", "flatten_alt"):
                first = coerce_term(self, first, types.get_deep_view_type(receiver_type), scope)
            if node.text == "len" and types.is_integer(receiver_type):
                raise Inexpressible
            if node.text == "len" and types.is_sequence(receiver_type):
                return node.with_children([first])
            node = node.with_children([first, *arguments])
        if signature := self.infer_signature(node, scope):
            callee = signature.function
            if callee.mode == "exec" and not callee.find_attribute("when_used_as_spec"):
                raise Inexpressible
            expected_types = list(signature.parameters[1:] if is_method else signature.parameters)
        else:
            type_ = strip_references(self.infer_type(first, scope))
            is_closure = not is_method and type_.text == "spec_fn"
            *expected_types, _ = type_.children if is_closure else [NONE] * (len(arguments) + 1)
            is_exec_closure = not is_closure and get_callee_path(node) in scope
            if is_exec_closure or len(expected_types) != len(arguments) or (is_method and types.is_sequence(type_)):
                raise Inexpressible
        pairs = zip(expected_types, arguments, strict=True)
        return node.with_children([first, *(self._elaborate_as(type_, argument, scope) for type_, argument in pairs)])


def inline_lets(node: Node) -> Node:
    """Inline the `let` statements of each block in `node` that holds only simple bindings and a value."""

    def inline_block(block: Node) -> Node:
        match block:
            case Node("block", _, (*statements, Node("stmt", ""))) if all(map(_is_simple_binding, statements)):
                return as_block(extract_block_value(block))
        return block

    return unwrap_block(node.rewrite(inline_block))


def _is_simple_binding(statement: Node) -> bool:
    return statement.kind == "let" and Let(statement).pattern.kind == "bind" and bool(Let(statement).value)


def _is_constructor(node: Node) -> bool:
    return node.kind == "struct" or get_last_segment(get_callee_path(node))[:1].isupper()


def _add_default_type(parameter: Node, body: Node) -> Node:
    """Give an untyped bound variable the type `int` if it is an operand of `<` or `<=` in `body`."""
    view = Parameter(parameter)
    variable = make_name(view.pattern.text)
    is_compared = any(variable in node.children and "<" in node.text for node in body.find("binary", "chain"))
    return parameter.with_children((view.pattern, INT)) if is_compared and not view.type_ else parameter


def _add_suffix(term: Node, type_: Node) -> Node:
    is_bare_literal = term.kind == "lit" and term.text.replace("_", "").isdigit()
    return Node("lit", term.text + type_.text) if is_bare_literal and type_.text in ("int", "nat") else term


def _type_complement(term: Node, width: Node) -> Node:
    """In a spec, rustc does not infer the type of the literal in `x & !(1 << n)`."""
    match term:
        case Node("unary", "!", (Node("binary", "<<", (Node("lit", text), amount)) as shift,)) if text.isdigit():
            return term.with_children([shift.with_children((Node("lit", text + width.text), amount))])
    return term
