"""Whether ghost code can determine the type of an executable literal, which then differs in the compiled program.

Ghost code only adds constraints to type inference, so it can only change a type that would otherwise default to `i32`
or `f64`. `find_undetermined_variables` rules that out on the syntax tree where it can. For the remaining functions,
`build_probe_edits` makes rustc report the type of each literal in a compile error.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from verulaw.project.crate import Crate
from verulaw.project.edits import Edit
from verulaw.proof.equivalence import strip_parentheses
from verulaw.proof.ghost import (
    ASSERTS,
    get_callee_identifier,
    get_last_segment,
    get_mentioned_names,
    has_ghost_value,
    is_ghost_statement,
    unwrap_statement,
)
from verulaw.proof.guard.reachability import CrateIndex
from verulaw.syntax import NONE, Function, Loop, Node
from verulaw.syntax.expressions import COMPARE, PRECEDENCE
from verulaw.syntax.terms import get_bound_names
from verulaw.syntax.views import Arm, Closure, If, IfLet, Jump, Let, Match, Parameter

PROBE_ERROR = re.compile(r"<(\w+) as (?:\w+::)*VerulawLiteral<")
# rustc applies no default type after an error, so a probe must fail only once defaults are applied. Its second
# argument is a literal that nothing else constrains, and the bound stays ambiguous until that defaults to `i32`.
_PROBE_DEFINITION = """
pub trait VerulawLiteral<Delay> { type Probe; }
impl<T> VerulawLiteral<i32> for T { type Probe = bool; }
impl<T> VerulawLiteral<i64> for T { type Probe = bool; }
pub const fn verulaw_probe<T: VerulawLiteral<Delay, Probe = ()>, Delay: Copy>(value: T, _: Delay) -> T { value }
"""
_UNSUFFIXED_NUMBER = re.compile(r"0[xob][\da-fA-F_]+|\d[\d_]*(?:\.[\d_]*)?(?:[eE][-+]?[\d_]+)?")
_UNSUFFIXED_IN_TOKENS = re.compile(rf"(?<![\w.])(?:{_UNSUFFIXED_NUMBER.pattern})(?!\w)")
_RECEIVER_TYPED_METHODS = re.compile(r"clone|iter|pop|unwrap|get_char|as_\w+|rev|(?:checked|wrapping|saturating)_\w+")


def _is_ghost(node: Node) -> bool:
    is_statement = node.kind in ("stmt", "let", "block", "fn")
    return node.kind in ("clause", *ASSERTS) or has_ghost_value(node) or (is_statement and is_ghost_statement(node))


def _get_executable_children(node: Node) -> Sequence[Node]:
    """Return the children of `node` that are expressions or statements, not patterns, types or array lengths."""
    match node:
        case Node("macro", path) if get_last_segment(path) != "vec":
            return ()
        case Node("type" | "param"):
            return ()
        case Node("let" | "arm" | "iflet", _, (_, *parts)) | Node("loop", _, (_, _, _, *parts)):
            return parts
        case Node("repeat" | "matches", _, (operand, _)):
            return (operand,)
    return node.children


def _walk_code(root: Node) -> Iterator[Node]:
    """Yield the executable nodes under `root` in source order, and the root of each piece of ghost code."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        if not _is_ghost(node):
            stack += reversed(_get_executable_children(node))


def find_unsuffixed_literals(function: Function) -> list[Node]:
    return [
        node for node in _walk_code(function.body) if node.kind == "lit" and _UNSUFFIXED_NUMBER.fullmatch(node.text)
    ]


def build_probe_edits(crate: Crate, file: str, literals: Sequence[Node]) -> list[Edit]:
    """Return edits that wrap each of `literals` in a probe; the owner of each edit is the index of its literal."""
    end = len(crate.files[crate.root])
    probes = (
        Edit(file, literal.start, literal.end, f"crate::verulaw_probe({literal.text}, 0)", index)
        for index, literal in enumerate(literals)
    )
    return [*probes, Edit(crate.root, end, end, _PROBE_DEFINITION)]


@dataclass(frozen=True, eq=False)
class Binding:
    """An executable variable."""

    name: str
    scope: range  # of offsets
    source: Node  # the expression that it is bound to or matched against; NONE if there is none
    type_: Node = NONE

    @property
    def is_scalar(self) -> bool:
        return self.source.kind == "lit"


def find_undetermined_variables(function: Function, index: CrateIndex) -> list[Binding]:
    """Return the variables that ghost code reads and whose types executable code is not shown to determine."""
    analysis = _TypeDetermination(function, index)
    ghost_nodes = [node for node in analysis.nodes if _is_ghost(node)]
    reads = [(part, get_mentioned_names(part)) for node in ghost_nodes for part in node.find("name", "raw")]
    bindings = (analysis.resolve_name(name, part.start) for part, names in reads for name in names)
    return [binding for binding in dict.fromkeys(bindings) if binding and binding not in analysis.determined]


def has_hidden_default(binding: Binding, index: CrateIndex) -> bool:
    """Return whether `binding` may default to a type through a macro or a diverging operand, which no probe shows."""
    for node in binding.source.walk():
        if node.kind in ("call", "tuple", "array") and any(child.kind == "jump" for child in node.children):
            return True
        if node.kind == "macro" and get_last_segment(node.text) != "vec":
            rules = [rule for word in index.get_words(node) for rule in index.macro_rules.get(word, ())]
            if any(map(_UNSUFFIXED_IN_TOKENS.search, [*rules, *(part.text for part in node.find("lit", "raw"))])):
                return True
    return binding.source.kind == "jump"


class _TypeDetermination:
    """An under-approximation of the variables whose types executable code determines."""

    def __init__(self, function: Function, index: CrateIndex) -> None:
        self.nodes = list(_walk_code(function.body))
        self._index = index
        self._parameters = get_bound_names(function.parameter_list)
        self._bindings: dict[str, list[Binding]] = {}
        for binding in (binding for node in self.nodes if not _is_ghost(node) for binding in _get_bindings(node)):
            self._bindings.setdefault(binding.name, []).append(binding)
        bindings = [binding for group in self._bindings.values() for binding in group]
        self.determined = {binding for binding in bindings if _is_complete_type(binding.type_)}
        is_simple = _is_complete_type(function.result_type) and not function.body.find("closure", "fn")
        results = [Jump(node).value for node in self.nodes if (node.kind, node.text) == ("jump", "return")]
        results += [unwrap_statement(last) for last in function.body.children[-1:] if not last.text]
        self.determined.update(filter(None, map(self._resolve_node, results if is_simple else ())))
        constraints = [(binding, binding.source) for binding in bindings] + list(self._find_constraints())
        while added := {
            binding for binding, source in constraints if binding not in self.determined and self._is_determined(source)
        }:
            self.determined |= added

    def resolve_name(self, name: str, offset: int) -> Binding | None:
        visible = (binding for binding in self._bindings.get(name, ()) if offset in binding.scope)
        return max(visible, key=lambda binding: binding.scope.start, default=None)

    def _resolve_node(self, node: Node) -> Binding | None:
        node = strip_parentheses(node)
        return self.resolve_name(node.text, node.start) if node.kind == "name" else None

    def _find_constraints(self) -> Iterator[tuple[Binding, Node]]:
        """Yield each variable with an expression whose type, once determined, determines the variable's."""
        for node in self.nodes:
            match node:
                case Node("binary" | "assign", operator, (left, right)) if not operator.startswith(("<<", ">>")):
                    pairs, needs_scalar = [(left, right), (right, left)], (node.kind, operator) != ("assign", "=")
                case Node("index", _, (collection, position)):
                    pairs, needs_scalar = [(position, collection)], True
                case Node("method", "push", (vector, element)) if "push" not in self._index.definitions:
                    pairs, needs_scalar = [(vector, element)], False
                case _:
                    continue
            for variable, source in pairs:
                if (binding := self._resolve_node(variable)) and (binding.is_scalar or not needs_scalar):
                    yield binding, source

    def _is_determined(self, node: Node) -> bool:
        match node:
            case Node("lit", text):
                return not _UNSUFFIXED_NUMBER.fullmatch(text)
            case Node("name", text):
                binding = self._resolve_node(node)
                is_constant = get_last_segment(text).isupper() and "_>" not in text
                return binding in self.determined if binding else text in self._parameters or is_constant
            case Node("cast", _, (_, type_)):
                return _is_complete_type(type_)
            case Node("binary", operator) if PRECEDENCE[operator] <= COMPARE:
                return True
            case Node("paren" | "unary" | "field" | "index" | "try" | "stmt", _, (operand, *_)):
                return self._is_determined(operand)
            case Node("binary", "<<" | ">>", (operand, _)) | Node("block", _, (*_, Node("stmt", "") as operand)):
                return self._is_determined(operand)
            case Node("binary" | "range", _, operands) | Node("if", _, (_, *operands)):
                return any(map(self._is_determined, operands))
            case Node("method", name, (receiver, *_)) if name not in self._index.definitions:
                return name == "len" or bool(_RECEIVER_TYPED_METHODS.fullmatch(name) and self._is_determined(receiver))
            case Node("call", _, (Node("name", name), *_)) if name.isidentifier() and name not in self._bindings:
                functions = [
                    function for function in self._index.crate.functions if function.name == get_callee_identifier(node)
                ]
                return bool(functions) and not any(function.generic_names for function in functions)
        return False


def _is_complete_type(type_: Node) -> bool:
    return bool(type_) and not any(re.search(r"\b(?:_|impl)\b", part.text) for part in type_.walk())


def _get_bindings(node: Node) -> Iterator[Binding]:
    """Yield the variables whose scope is a part of `node`."""
    scopes: list[tuple[Node, int, int, Node, Node]] = []  # pattern, start, end, source, type
    match node.kind:
        case "block":
            lets = [
                Let(unwrap_statement(child))
                for child in node.children
                if unwrap_statement(child).kind == "let" and not _is_ghost(child)
            ]
            scopes = [(let.pattern, let.node.end, node.end, let.value, let.type_) for let in lets]
        case "match":
            scopes = [(Arm(arm).pattern, arm.start, arm.end, Match(node).scrutinee, NONE) for arm in Match(node).arms]
        case "closure" | "fn":
            parameters = (Closure(node) if node.kind == "closure" else Function(node)).parameter_list.children
            scopes = [(Parameter(part).pattern, part.end, node.end, NONE, Parameter(part).type_) for part in parameters]
        case "loop" if node.text == "for":
            loop = Loop(node)
            scopes = [(pattern, loop.head.end, node.end, loop.head, NONE) for pattern in (loop.pattern, loop.iterator)]
        case "if" | "loop":
            condition, end = (
                (If(node).condition, If(node).then_branch.end) if node.kind == "if" else (Loop(node).head, node.end)
            )
            scopes = [
                (IfLet(test).pattern, test.end, end, IfLet(test).operand, NONE) for test in condition.find("iflet")
            ]
    for pattern, start, end, source, type_ in scopes:
        yield from (Binding(name, range(start, end), source, type_) for name in get_bound_names(pattern))
