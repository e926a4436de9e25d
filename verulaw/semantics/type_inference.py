"""Local type inference for the expressions of one function. An unknown type is NONE."""

import re
from collections.abc import Iterator, Mapping, Sequence

from verulaw.semantics import types
from verulaw.semantics.declared_types import DeclaredTypes, Signature
from verulaw.semantics.modules import Namespace
from verulaw.semantics.slice_splits import SLICE_SPLITS, get_split_type
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.types import (
    BOOL,
    CHAR,
    INT,
    LITERAL,
    NAT,
    SOME_INTEGER,
    USIZE,
    get_type_name,
    make_type,
    strip_references,
)
from verulaw.syntax import NONE, Function, Loop, Node, ParseError, parse_type
from verulaw.syntax.expressions import COMPARE, PRECEDENCE
from verulaw.syntax.literals import split_integer
from verulaw.syntax.paths import get_last_segment, split_path
from verulaw.syntax.terms import get_free_names
from verulaw.syntax.type_parser import INTEGER_TYPES
from verulaw.syntax.views import (
    Arm,
    AssertForall,
    Call,
    Constant,
    If,
    Let,
    Match,
    MethodCall,
    Parameter,
)

Scope = Mapping[str, Node]  # the type of each variable
_KINDS_WITH_STATEMENTS = ("if", "match", "block", "arm")  # the type of a `let` may depend on later uses
_INTEGER_METHOD = re.compile(r"abs|min|max|pow|(wrapping|saturating)_\w+")  # these return the receiver's type


class TypeInferrer(DeclaredTypes):
    """With `executable`, arithmetic has the type of its operands; otherwise it has the spec type, usually `int`."""

    def __init__(self, symbol_table: SymbolTable, function: Function, executable: bool = False) -> None:
        super().__init__(symbol_table, function, executable)
        self._type_cache: dict[tuple[Node, tuple[Node | None, ...]], Node] = {}

    def extend_scope_by_condition(self, condition: Node, scope: Scope) -> Scope:
        """Return `scope` with the variables that `condition` binds where it holds."""
        match condition:
            case Node("iflet", _, (pattern, value)) | Node("matches", _, (value, pattern)):
                return {**scope, **self.bind_pattern(pattern, self.infer_type(value, scope))}
            case Node("binary", "&&", parts) | Node("bullets", "&&&", parts):
                for part in parts:
                    scope = self.extend_scope_by_condition(part, scope)
        return scope

    def extend_scope_by_statement(self, statement: Node, scope: Scope) -> Scope:
        """Return `scope` with the variables that `statement` declares."""
        if statement.kind == "attributed":
            *_, statement = statement.children
        if statement.kind != "let":
            return scope
        let = Let(statement)
        inferrer = TypeInferrer(self.symbol_table, self.function) if let.mode == "ghost" and self.executable else self
        return {
            **scope,
            **self.bind_pattern(let.pattern, self.resolve_type(let.type_) or inferrer.infer_type(let.value, scope)),
        }

    def get_scoped_children(self, node: Node, scope: Scope) -> Iterator[tuple[Node, Scope]]:
        """Yield each child of `node` with its scope."""
        children, inner = node.children, scope
        match node:
            case Node("quant" | "closure", _, (parameter_list, *_)):
                for parameter in map(Parameter, parameter_list.children):
                    inner = {**inner, **self.bind_pattern(parameter.pattern, self.resolve_type(parameter.type_))}
                yield from ((child, inner) for child in children)
            case Node("assert_all"):
                _, inner = next(self.get_scoped_children(AssertForall(node).quantifier, scope))
                yield from zip(children, (scope, inner, inner), strict=True)
            case Node("match"):
                match_ = Match(node)
                type_ = self.infer_type(match_.scrutinee, scope)
                yield match_.scrutinee, scope
                yield from ((arm, {**scope, **self.bind_pattern(Arm(arm).pattern, type_)}) for arm in match_.arms)
            case Node("if"):
                yield from zip(
                    children, (scope, self.extend_scope_by_condition(If(node).condition, scope), scope), strict=True
                )
            case Node("loop"):
                loop = Loop(node)
                inner = {
                    **self.extend_scope_by_condition(loop.head, scope),
                    **self.bind_pattern(loop.pattern, self.infer_item_type(loop.head, scope)),
                }
                yield from zip(children, (scope, inner, inner, scope, inner, inner), strict=True)
            case Node("block") | Node("binary", "&&" | "==>") | Node("bullets", "&&&"):
                for child in children:
                    yield child, inner
                    inner = (
                        self.extend_scope_by_statement(child, inner)
                        if node.kind == "block"
                        else self.extend_scope_by_condition(child, inner)
                    )
            case _:
                yield from ((child, scope) for child in children)

    def infer_item_type(self, iterated: Node, scope: Scope) -> Node:
        """Return the type of the items that a `for` loop over `iterated` binds."""
        match iterated:
            case Node("range", _, bounds):
                return _select_most_specific([self.infer_type(bound, scope) for bound in bounds])
            case Node("paren", _, (inner,)) | Node("method", "rev" | "take" | "skip", (inner, *_)):
                return self.infer_item_type(inner, scope)
            case Node("method", "zip", operands):
                return make_type("()", *(self.infer_item_type(operand, scope) for operand in operands))
            case Node("method", "iter" | "keys" | "values" as method, (inner,)) if (
                view_type := types.get_standard_view_type(self.infer_type(inner, scope))
            ).text == "Map":
                key, value = (make_type("&", part) for part in view_type.children)
                return {"keys": key, "values": value}.get(method, make_type("()", key, value))
            case Node("method", "iter", (inner,)) | Node("unary", "&", (inner,)):
                return make_type("&", _get_item_type(self.infer_type(inner, scope)))
            case Node("method", "into_iter" | "chars", (inner,)):
                return _get_item_type(self.infer_type(inner, scope))
        type_ = self.infer_type(iterated, scope)
        return make_type("&", _get_item_type(type_)) if types.is_reference(type_) else _get_item_type(type_)

    def resolve_callee(self, call: Node, scope: Scope) -> Function | None:
        """Return the function that `call` applies. A method of a sequence falls back to that of its view, `Seq`."""
        if call.kind == "call":
            path = Call(call).callee
            is_item = path.kind == "name" and path.text not in scope
            return self.symbol_table.resolve_function(path.text, self.function) if is_item else None
        receiver_type = self.infer_type(MethodCall(call).receiver, scope)
        method = self.symbol_table.resolve_method(receiver_type, call.text, self.function)
        if (method and not method.in_vstd) or not types.is_sequence(receiver_type):
            return method
        return self.symbol_table.resolve_method(types.get_standard_view_type(receiver_type), call.text, self.function)

    def infer_signature(self, call: Node, scope: Scope) -> Signature | None:
        function = self.resolve_callee(call, scope)
        arguments = Call(call).arguments if call.kind == "call" else call.children
        if not function or len(arguments) != len(function.parameters):
            return None
        return self.instantiate_signature(function, [self.infer_type(argument, scope) for argument in arguments])

    def infer_type(self, node: Node, scope: Scope) -> Node:
        """Memoised: a receiver is typed three times, which would be exponential in the length of a method chain."""
        if not node.children or node.kind in _KINDS_WITH_STATEMENTS:
            return self._compute_type(node, scope)
        key = node, tuple(map(scope.get, get_free_names(node)))
        if (type_ := self._type_cache.get(key)) is None:
            type_ = self._type_cache[key] = self._compute_type(node, scope)
        return type_

    def _compute_type(self, node: Node, scope: Scope) -> Node:
        match node:
            case Node("lit", text):
                return _infer_literal_type(text)
            case Node("name", text):
                return scope[text] if text in scope else self._infer_path_type(text)
            case Node("paren" | "trigger" | "attributed" | "stmt", _, (*_, operand)):
                return self.infer_type(operand, scope)
            case Node("unary", operator, (operand,)):
                return self._infer_unary_type(operator, self.infer_type(operand, scope))
            case Node("binary"):
                return self._infer_binary_type(node, scope)
            case Node("chain" | "bullets" | "is" | "matches" | "iflet"):
                return BOOL
            case Node("cast", _, (_, type_)):
                return self.resolve_type(type_)
            case Node("view", _, (operand,)):
                return self.infer_view_type(self.infer_type(operand, scope))
            case Node("index", _, (operand, index)):
                return self._infer_index_type(self.infer_type(operand, scope), index)
            case Node("field" | "arrow" | "try", field, (operand,)):
                return self.get_field_type(self.infer_type(operand, scope), field)
            case Node("call" | "method"):
                return self._infer_call_type(node, scope)
            case Node("tuple", _, elements):
                return make_type("()", *(self.infer_type(element, scope) for element in elements))
            case Node("array" | "repeat", _, elements):
                return make_type("[;]", self._infer_element_type(elements, scope), Node("raw", "_"))
            case Node("macro", path, (contents,)) if (collection := get_last_segment(path)) in ("vec", "seq", "set"):
                return make_type(collection.title(), self._infer_element_type(contents.children, scope))
            case Node("struct", path):
                return self._infer_path_type(path) or self.resolve_type(make_type(path))
            case Node("quant", "forall" | "exists"):
                return BOOL
            case Node("quant" | "closure"):
                return self._infer_binder_type(node, scope)
            case Node("if" | "match" | "block" | "arm"):
                children = list(self.get_scoped_children(node, scope))
                branches = children[1:] if node.kind in ("if", "match") else children[-1:]
                return _select_most_specific([self.infer_type(branch, inner) for branch, inner in branches])
        return NONE

    def _infer_element_type(self, elements: Sequence[Node], scope: Scope) -> Node:
        type_ = self.infer_type(elements[0], scope) if elements else NONE
        return SOME_INTEGER if type_ == LITERAL else type_

    def _infer_binder_type(self, node: Node, scope: Scope) -> Node:
        (parameter_list, _), *_, (body, inner) = self.get_scoped_children(node, scope)
        parameters = [self.resolve_type(Parameter(parameter).type_) for parameter in parameter_list.children]
        if node.kind == "quant":
            return parameters[0] if len(parameters) == 1 else make_type("()", *parameters)
        return make_type("spec_fn", *parameters, self.infer_type(body, inner))

    def _infer_index_type(self, type_: Node, index: Node) -> Node:
        name = get_type_name(strip_references(type_))
        if index.kind == "range":
            if name in ("Seq", "str", "String"):
                return strip_references(type_) if name == "Seq" else make_type("str")
            return make_type("[]", types.get_element_type(type_)) if types.is_sequence(type_) else NONE
        if types.is_sequence(type_) or name in ("Map", "IMap"):
            return types.get_element_type(type_)
        return self._infer_method_result(type_, "spec_index")

    def _infer_path_type(self, path: str) -> Node:
        """Return the type of the constant or unit variant `path`, or the type that the constructor `path` builds."""
        *qualifiers, last = split_path(path) or ("",)
        if last[:1].islower() and not qualifiers and not self.symbol_table.find_definition("const", last):
            return NONE
        owner = self.resolve_type(make_type("::".join(qualifiers))) if qualifiers else NONE
        if get_last_segment(owner.text) in INTEGER_TYPES:
            return make_type("u32" if last == "BITS" else get_last_segment(owner.text))
        if constant := self.symbol_table.resolve_constant(path, self.function):
            node, context = constant
            return self.resolve_type(Constant(node).type_, context)
        definition = self.symbol_table.resolve_path(path, Namespace.VALUE, self.function)
        if definition and definition.kind == "variant":
            return owner or self.resolve_type(
                make_type(definition.node.text), self.symbol_table.get_context(definition)
            )
        return make_type("Option", NONE) if last == "None" else NONE

    def _infer_unary_type(self, operator: str, type_: Node) -> Node:
        if operator == "*":
            return next(iter(type_.children)) if type_ != strip_references(type_) else type_
        if operator == "-":
            return type_ if self.executable else INT
        return type_ if operator == "!" else make_type(operator, type_)

    def _infer_binary_type(self, node: Node, scope: Scope) -> Node:
        operator = node.text
        if PRECEDENCE[operator] <= COMPARE:
            return BOOL
        left, right = (strip_references(self.infer_type(operand, scope)) for operand in node.children)
        if left and not types.is_integer(left) and left != CHAR:
            return types.get_standard_view_type(left) if types.is_sequence(left) else left
        if self.executable or operator in ("&", "|", "^", "<<", ">>"):
            return left if operator in ("<<", ">>") else _select_most_specific([left, right])
        if operator in ("/", "%") and right in (left, LITERAL) and left != LITERAL:
            return INT if operator == "/" and left.text.startswith("i") else left
        return NAT if operator in "+*" and {left, right} <= {NAT, LITERAL} else INT if left or right else NONE

    def _infer_call_type(self, node: Node, scope: Scope) -> Node:
        first, *arguments = node.children
        if node.kind == "method":
            if type_ := self._infer_builtin_method_type(get_last_segment(node.text), self.infer_type(first, scope)):
                return type_
        elif first.kind != "name" or first.text in scope:
            match strip_references(self.infer_type(first, scope)):
                case Node("type", "spec_fn", (*_, result)):
                    return result
            return NONE
        elif type_ := self._infer_constructor_type(first.text, arguments, scope):
            return type_
        signature = self.infer_signature(node, scope)
        return signature.result if signature else NONE

    def _infer_builtin_method_type(self, method: str, receiver_type: Node) -> Node:
        inner = strip_references(receiver_type)
        if method == "view":
            return self.infer_view_type(receiver_type)
        if self.symbol_table.find_type(inner.text) and self.symbol_table.find_methods(
            receiver_type, method, self.function
        ):
            return NONE
        if method in ("len", "unicode_len") and types.is_sequence(inner):
            return NAT if get_type_name(inner) == "Seq" else USIZE
        if method == "index" and not inner:  # the ghost iterator of a `for` loop
            return INT
        if method == "deep_view":
            return types.get_deep_view_type(inner)
        if method in SLICE_SPLITS and types.is_sequence(inner):
            return get_split_type(method, types.get_element_type(inner))
        if method == "get_char":
            return CHAR
        if method in ("clone", "as_str", "as_slice", "to_vec") or (
            types.is_integer(inner) and _INTEGER_METHOD.fullmatch(method)
        ):
            return inner
        if get_type_name(inner) in ("Option", "Result") and method in ("unwrap", "unwrap_or", "expect"):
            return self.get_field_type(inner, "0")
        if method.startswith(("arrow_", "get_")) and not self.symbol_table.find_own_functions(method):
            variant, _, field = method.partition("_")[2].rpartition("_")
            return self.get_field_type(inner, f"{variant}_{field}" if variant else field)
        if payload := inner if method.startswith("checked_") else _get_optional_result(method, inner):
            return make_type("Option", payload)
        return BOOL if re.fullmatch(r"is_([A-Z]\w*|some|none|ok|err|empty)", method) else NONE

    def _infer_constructor_type(self, path: str, arguments: Sequence[Node], scope: Scope) -> Node:
        if path in ("old", "final") and arguments:
            return self.infer_type(arguments[0], scope)
        if path in ("Some", "Ghost", "Tracked"):
            return make_type("Option" if path == "Some" else path, self._infer_element_type(arguments, scope))
        *qualifiers, last = split_path(path) or ("",)
        owner = get_type_name(self.resolve_type(make_type("::".join(qualifiers)))) if qualifiers else ""
        if (owner, last) in (("Vec", "new"), ("Vec", "with_capacity"), ("Seq", "empty"), ("Set", "empty")):
            return make_type(owner, self._parse_turbofish(path))
        return make_type("String") if (owner, last) == ("String", "new") else self._infer_path_type(path)

    def _parse_turbofish(self, path: str) -> Node:
        arguments = re.search(r"::<(.*)>::", path)
        try:
            return self.resolve_type(parse_type(arguments[1])) if arguments else NONE
        except ParseError:
            return NONE


def _get_optional_result(method: str, collection_type: Node) -> Node:
    """Return `T` if `method` of a collection of std returns an `Option<T>`."""
    view_type = types.get_standard_view_type(collection_type)
    if view_type.text not in ("Seq", "Map") or view_type == collection_type:
        return NONE
    element_type = types.get_element_type(view_type)
    if method in ("get", "front", "back"):
        return make_type("&", element_type)
    is_removal = method in (("insert", "remove") if view_type.text == "Map" else ("pop", "pop_front", "pop_back"))
    return element_type if is_removal else NONE


def _get_item_type(collection_type: Node) -> Node:
    is_collection = (
        types.is_sequence(collection_type) or get_type_name(types.get_standard_view_type(collection_type)) == "Set"
    )
    return types.get_element_type(collection_type) if is_collection else NONE


def _select_most_specific(candidates: Sequence[Node]) -> Node:
    """Return the most fully inferred of `candidates`, which all describe one type."""
    return max(candidates, key=lambda type_: (bool(type_), type_ != LITERAL, types.is_known(type_)), default=NONE)


def _infer_literal_type(text: str) -> Node:
    if text in ("true", "false"):
        return BOOL
    if text[-1] == "'":
        return make_type("u8") if text[0] == "b" else CHAR
    if not text.lstrip("-")[0].isdigit():
        return make_type("&", make_type("str"))
    _, suffix = split_integer(text.lstrip("- "))
    return make_type(suffix) if suffix else NONE if "." in text else LITERAL
