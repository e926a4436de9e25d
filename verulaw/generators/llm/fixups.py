"""Update the outdated syntax in a model's annotations, and add the casts and views that models omit.

Only added text is changed, and Verus checks the result like any other candidate.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from verulaw.logic.collection_axioms import get_family
from verulaw.logic.terms import get_arguments
from verulaw.proof.annotation import (
    LOOP_CLAUSE_KINDS,
    STEP_KINDS,
    Annotation,
    AnnotationKind,
    close_block,
    include_ancestors,
    replace_texts,
)
from verulaw.semantics import types
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import Function, Loop, Node, ParseError, parse_statements
from verulaw.syntax.views import Parameter, Wrapper

_RENAMINGS = (
    (r"\bFnSpec\b", "spec_fn"),
    (r"^(?:[\w:]+::)?lemma_(seq|set)_properties(?:::<.*>)?\(\);", r"broadcast use vstd::\1_lib::group_\1_properties;"),
    (r"\bSet::(?=(?:<[^()]*>::)?new\(\|)(?!.*(?:unwrap|Some|->))", "ISet::"),  # `Set::new` now returns an Option
    (r"\bMap::(?=(?:<[^()]*>::)?new\(\|)", "IMap::"),
)
_BUILT_IN = ("add", "sub", "mul")  # they keep their operands' type, unlike vstd's functions of the same names
_ITERATOR_PARTS = (("pos", "index()"), ("elements", "seq()"))
_VARIANT_METHODS = {
    **{f"is_{variant}": f".is_{variant.lower()}()" for variant in ("Some", "None", "Ok", "Err")},
    **{f"get_{variant}_0": f"->{variant}_0" for variant in ("Some", "Ok", "Err")},
}
_OVERLOADED_METHODS = frozenset({"len", "view", "deep_view", "is_empty", "spec_index", "unicode_len", "is_ascii"})
_POSTFIX_OPERAND_KINDS = ("name", "call", "method", "field", "index", "paren", "view", "arrow", "lit")

Change = tuple[int, int, str]  # (start, end, replacement)


def apply_fixups(
    symbol_table: SymbolTable, function: Function, annotations: Iterable[Annotation]
) -> tuple[Annotation, ...]:
    pool = include_ancestors(annotations)
    return include_ancestors(replace_texts(pool, _Fixer(symbol_table, function, pool).fix_text).values())


class _Fixer:
    def __init__(self, symbol_table: SymbolTable, function: Function, pool: Iterable[Annotation]) -> None:
        self.symbol_table = symbol_table
        self.function = function
        self.scopes = ScopeAnalysis(symbol_table, function)
        self.inferrer = TypeInferrer(symbol_table, function)
        self.loops = {loop.start: Loop(loop) for loop in function.body.find("loop")}
        self.iterators = {a.text for a in pool if a.kind is AnnotationKind.ITERATOR}
        self.iterators |= {loop.iterator.text for loop in self.loops.values() if loop.iterator}

    def fix_text(self, annotation: Annotation) -> str:
        text = annotation.text
        for pattern, replacement in _RENAMINGS:
            text = re.sub(pattern, partial(self._rename_match, replacement), text)
        text = re.sub(r"\baxiom_(seq_\w+)", self._rename_axiom, text)
        for name in self.iterators:
            for old, new in _ITERATOR_PARTS:
                text = re.sub(rf"\b{re.escape(name)}\.{old}\b(?!\()", f"{name}.{new}", text)
        root = annotation.root
        in_body = root.file == self.function.file and self.function.body.contains_offset(root.start)
        if not in_body or root.kind not in (*STEP_KINDS, *LOOP_CLAUSE_KINDS):
            return text
        try:
            statements = parse_statements(close_block(text))
        except ParseError:
            return text
        in_clause = root.kind in LOOP_CLAUSE_KINDS and root.start in self.loops
        scope = self._get_scope(annotation, self.loops[root.start].body.start if in_clause else root.start)
        changes = [change for node in statements for change in self._find_changes(node, scope, in_clause)]
        source = text.encode()
        for start, end, new in sorted(changes, key=lambda change: change[:2])[::-1]:
            source = source[:start] + new.encode() + source[end:]
        return source.decode()

    def _rename_match(self, replacement: str, match: re.Match[str]) -> str:
        """Expand `replacement`, unless the crate defines the old name."""
        return (
            match[0]
            if any(map(self.symbol_table.find_own_functions, re.findall(r"\w+", match[0])))
            else match.expand(replacement)
        )

    def _rename_axiom(self, match: re.Match[str]) -> str:
        return (
            self._rename_match(r"lemma_\1", match)
            if self.symbol_table.find_vstd_functions(f"lemma_{match[1]}")
            else match[0]
        )

    def _get_scope(self, annotation: Annotation, offset: int) -> Scope:
        """Return the variables at `offset`, except those that a block around `annotation` may shadow."""
        _, *blocks = annotation.iterate_ancestry()
        shadowed = {binding.text for block in blocks for binding in block.get_term().find("bind")}
        return {name: type_ for name, type_ in self.scopes.get_scope_at(offset).items() if name not in shadowed}

    def _find_changes(self, node: Node, scope: Scope, in_clause: bool) -> Iterator[Change]:
        """Yield the changes within `node`, in post-order."""
        for child, child_scope in self.inferrer.get_scoped_children(node, scope):
            yield from self._find_changes(child, child_scope, in_clause)
        match node:
            case Node("call", _, (Node("name", "old" | "final" as keyword), Node("name", name))) if name in scope:
                immutable = (
                    scope[name] and not types.is_mutable(scope[name]) and name in self._get_immutable_parameters()
                )
                if immutable or (keyword == "final" and in_clause):
                    yield node.start, node.end, name
            case Node("call", _, (Node("name", "old"), Node("view" | "index", _, (Node("name", name) as root, *_)))):
                yield from ((root.start, root.end, f"{name})"), (node.end - 1, node.end, ""))
            case Node("call", _, (Node("name", "forall" | "exists" as word), Node("closure") as closure)):
                yield node.start, closure.start, f"({word}"
            case Node("index", _, (indexed, index)) if types.is_sequence(self.inferrer.infer_type(indexed, scope)):
                yield from self._coerce_argument(index, types.INT, scope)
            case Node("method", "ext_equal", (left, right)) if not self.symbol_table.find_own_functions("ext_equal"):
                yield from ((node.start, node.start, "("), (left.end, right.start, " =~= ("), (node.end, node.end, ")"))
            case Node("method", old, (receiver,)) if new := _VARIANT_METHODS.get(old):
                if get_family(self.inferrer.infer_type(receiver, scope)) in ("Option", "Result"):
                    yield receiver.end, node.end, new
            case Node("call" | "method") if signature := self.inferrer.infer_signature(node, scope):
                arguments = get_arguments(node)
                name = signature.function.name
                is_ambiguous = (
                    name in (_OVERLOADED_METHODS if node.kind == "method" else _BUILT_IN)
                    or self.symbol_table.find_own_functions(name)[1:]
                )
                if signature.function.mode != "exec" and not is_ambiguous:
                    for argument, expected_type in zip(arguments, signature.parameters, strict=True):
                        yield from self._coerce_argument(argument, expected_type, scope)

    def _get_immutable_parameters(self) -> set[str]:
        return {p.pattern.text for p in map(Parameter, self.function.parameters) if p.pattern.kind == "bind"}

    def _coerce_argument(self, argument: Node, expected_type: Node, scope: Scope) -> Iterator[Change]:
        actual_type = self.inferrer.infer_type(argument, scope)
        if (
            expected_type in (types.INT, types.NAT)
            and types.is_integer(actual_type)
            and actual_type not in (expected_type, types.LITERAL)
        ):
            suffix = f" as {expected_type.text}"
        elif get_family(expected_type) == "Seq" != get_family(actual_type):
            suffix = "@" if types.is_sequence(actual_type) else ""
        else:
            suffix = ""
            if argument.kind == "unary" and argument.text == "&" and types.is_integer(expected_type):
                yield argument.start, Wrapper(argument).operand.start, ""
        if suffix and argument.kind in _POSTFIX_OPERAND_KINDS:
            yield argument.end, argument.end, suffix
        elif suffix:
            yield from ((argument.start, argument.start, "("), (argument.end, argument.end, f"){suffix}"))
