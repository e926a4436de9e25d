"""The normal form of spec expressions.

A normal term is well typed in the target. It has no `let`, `match` or pattern, every bound variable has a type and
shadows no other, and a quantifier's triggers are listed at its head. Casts, references and triggers are kept, so a
normal term can be printed as it is; `elaboration` erases them.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from verulaw.limits import LIMITS
from verulaw.logic.coercion import coerce_term
from verulaw.logic.formulas import EQUALITIES, FALSE, TRUE, apply_polarity, build_conjunction
from verulaw.logic.patterns import reduce_variant_access, translate_pattern
from verulaw.logic.terms import (
    APPLICATIONS,
    COMPARISONS,
    Inexpressible,
    build_if,
    build_parameter_list,
    get_arguments,
    get_callee_path,
    is_binary,
    project_field,
    strip_references,
    strip_suffix,
)
from verulaw.semantics import types
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.semantics.types import INT, SOME_INTEGER
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.paths import get_last_segment
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_fresh_name, make_name, strip_grouping
from verulaw.syntax.views import Arm, Call, Parameter, Quantifier

Substitution = Mapping[str, Node]
_METHODS_WITH_INDEX_ARGUMENTS = ("subrange", "take", "skip")

strip_grouping_cached = lru_cache(maxsize=4096)(strip_grouping)


class Normaliser(TypeInferrer):
    redirects_to_spec = True  # whether to replace callees by their `when_used_as_spec` functions

    def __init__(self, symbol_table: SymbolTable, function: Function) -> None:
        super().__init__(symbol_table, function)
        self._pending_triggers: list[Node] = []  # `#[trigger]` terms whose quantifier is still being normalised
        self._interned: dict[Node, Node] = {}  # equal terms are one object, so that comparing them ends at the root

    def normalise_term(self, node: Node, scope: Scope, values: Substitution | None = None) -> Node | None:
        """Return the normal form of `node` with `values` substituted for names, or None if it has none."""
        try:
            self._pending_triggers = []
            return self._normalise_node(strip_grouping_cached(node), scope, values or {})
        except Inexpressible:
            return None

    def _normalise_node(self, node: Node, scope: Scope, values: Substitution) -> Node:
        match node:
            case Node("name", text):
                return values.get(text, node)
            case Node("type"):
                return self.resolve_type(node)
            case Node("lit" | "none") | Node("macro", _, (Node("raw"),)):
                return node
            case Node("call", _, (Node("name", "final"), Node("name", text) as variable)):
                return values.get(text, variable)
            case Node("call", _, (Node("name", "old"), Node("name", text) as variable)):
                return values.get(f"old({text})") or build_term("old($0)", values.get(text, variable))
            case Node("trigger", _, (operand,)):
                trigger = self._normalise_node(operand, scope, values)
                self._pending_triggers.append(trigger)
                return trigger
            case Node("attributed", _, (*_, target)):
                return self._normalise_node(target, scope, values)
            case Node("block", _, statements):
                return self._normalise_block(statements, scope, values)
            case Node("quant" | "closure"):
                return self._normalise_abstraction(node, scope, values)
            case Node("if", _, (condition, then_branch, else_branch)):
                test, guarded = self._normalise_condition(condition, scope, values)
                then_value = self._normalise_node(then_branch, scope, guarded)
                return build_if(test, then_value, self._normalise_node(else_branch or TRUE, scope, values))
            case Node("match", _, (scrutinee, *arms)) if arms:
                return self._normalise_match(self._normalise_node(scrutinee, scope, values), arms, scope, values)
            case Node("matches" | "iflet") | Node("binary", "&&", _):
                return self._normalise_condition(node, scope, values)[0]
            case Node("macro", "matches", (Node("tuple"),)) | Node("assign" | "loop" | "jump" | "try" | "raw"):
                raise Inexpressible
            case Node("binary", "==>", (premise, conclusion)):
                test, guarded = self._normalise_condition(premise, scope, values)
                return make_binary("==>", test, self._normalise_node(conclusion, scope, guarded))
        children = tuple(self._normalise_node(child, scope, values) for child in node.children)
        term = self._reduce_by_type(_reduce_root(Node(node.kind, node.text, children)), scope)
        return self._interned.setdefault(term, term)

    def _reduce_by_type(self, node: Node, scope: Scope) -> Node:
        """Remove redundant casts at the root. An applied closure is not beta-reduced, since it may match a trigger."""
        if node.kind == "chain" or is_binary(node, "-", "==", "!=", *COMPARISONS):
            return node.with_children(self._strip_widening(operand, scope) for operand in node.children)
        if node.kind in ("is", "arrow"):
            return reduce_variant_access(self, node)
        if node.kind in APPLICATIONS and self.redirects_to_spec:
            return self._redirect_to_spec(node, scope)
        match node:
            case Node("cast", _, (operand, type_)) if get_free_names(node) and self.infer_type(operand, scope) == type_:
                return operand
        return node

    def _redirect_to_spec(self, call: Node, scope: Scope) -> Node:
        """Replace an executable callee by the spec function that its `when_used_as_spec` attribute names."""
        path = call.text or get_callee_path(call)
        may_be_executable = any(
            function.mode == "exec" for function in self.symbol_table.find_own_functions(get_last_segment(path))
        )
        callee = self.resolve_callee(call, scope) if may_be_executable else None
        attribute = callee.find_attribute("when_used_as_spec") if callee else None
        if not callee or not attribute:
            return call
        spec_path = attribute.arguments.join(path.rsplit(callee.name, 1))
        if call.kind == "method":
            return Node("method", spec_path, call.children)
        return call.with_children((make_name(spec_path), *Call(call).arguments))

    def _strip_widening(self, term: Node, scope: Scope) -> Node:
        match term:
            case Node("cast", _, (operand, types.INT)) if get_free_names(term):
                return operand if types.is_integer(self.infer_type(operand, scope)) else term
        return term

    def _normalise_condition(self, condition: Node, scope: Scope, values: Substitution) -> tuple[Node, Substitution]:
        """Return the normal form of `condition`, and `values` extended with the names that it binds."""
        match condition:
            case Node("iflet", _, (pattern, value)) | Node("matches", _, (value, pattern)):
                test, bindings = translate_pattern(self, pattern, self._normalise_node(value, scope, values), scope)
                return test, {**values, **bindings}
            case Node("binary", "&&", (left, right)):
                first, values = self._normalise_condition(left, scope, values)
                second, values = self._normalise_condition(right, scope, values)
                if TRUE in (first, second):
                    return first if second == TRUE else second, values
                return make_binary("&&", first, second), values
        return self._normalise_node(condition, scope, values), values

    def _normalise_match(self, scrutinee: Node, arms: Sequence[Node], scope: Scope, values: Substitution) -> Node:
        arm, later_arms = Arm(arms[0]), arms[1:]
        test, bindings = translate_pattern(self, arm.pattern, scrutinee, scope)
        arm_values = {**values, **bindings}
        result = self._normalise_node(arm.body, scope, arm_values)
        if not later_arms:
            return result
        test = build_conjunction([test, self._normalise_node(arm.guard, scope, arm_values)]) if arm.guard else test
        return build_if(test, result, self._normalise_match(scrutinee, later_arms, scope, values))

    def _normalise_block(self, statements: Sequence[Node], scope: Scope, values: Substitution) -> Node:
        values = dict(values)
        for statement in statements:
            match statement:
                case Node("let", _, (pattern, type_, value, _)) if value:
                    value = coerce_term(
                        self, self._normalise_node(value, scope, values), self.resolve_type(type_), scope
                    )
                    if value.size > LIMITS.normal_term_size:
                        raise Inexpressible
                    values |= translate_pattern(self, pattern, value, scope)[1]
                case Node("stmt", "", (tail,)) if statement is statements[-1]:
                    return self._normalise_node(tail, scope, values)
        raise Inexpressible

    def _normalise_abstraction(self, node: Node, scope: Scope, values: Substitution) -> Node:
        parameter_list, *_, source_body = node.children
        variables: dict[str, Node] = {}
        values = dict(values)
        for parameter in map(Parameter, parameter_list.children):
            pattern = parameter.pattern
            variable = make_fresh_name(pattern.text if pattern.kind == "bind" else "arg", {*scope, *variables})
            variables[variable] = self.resolve_type(parameter.type_)
            values |= translate_pattern(self, pattern, make_name(variable), {**scope, **variables})[1]
        outer_count = len(self._pending_triggers)
        body = self._normalise_node(source_body, {**scope, **variables}, values)
        if untyped := [variable for variable, type_ in variables.items() if not types.is_known(type_)]:
            for variable in untyped:
                variables[variable] = self._infer_type_from_uses(make_name(variable), body, {**scope, **variables})
            del self._pending_triggers[outer_count:]
            body = self._normalise_node(source_body, {**scope, **variables}, values)
        parameters = build_parameter_list({v: t if types.is_known(t) else NONE for v, t in variables.items()})
        if node.kind == "closure":
            return Node("closure", "", (parameters, NONE, Node("list"), body))
        pending = self._pending_triggers[outer_count:]
        marked = [trigger for trigger in pending if not get_free_names(trigger).isdisjoint(variables)]
        self._pending_triggers[outer_count:] = [trigger for trigger in pending if trigger not in marked]
        listed = [group for group in Quantifier(node).trigger_list.children if group.text == "trigger"]
        groups = [self._normalise_node(group, {**scope, **variables}, values) for group in listed]
        if marked:
            groups.append(Node("triggers", "trigger", tuple(dict.fromkeys(marked))))
        return Node("quant", node.text, (parameters, Node("list", "", tuple(groups)), body))

    def _infer_type_from_uses(self, variable: Node, body: Node, scope: Scope) -> Node:
        expected_types = list(self._iter_expected_types(variable, body, scope))
        return next(filter(types.is_known, expected_types), INT if SOME_INTEGER in expected_types else NONE)

    def _iter_expected_types(self, variable: Node, node: Node, scope: Scope) -> Iterator[Node]:
        """Yield the type that each use of `variable` in `node` expects, outermost first."""
        if variable.text not in get_free_names(node):
            return
        if variable in node.children:
            yield self._get_expected_type(variable, node, scope)
        for child, child_scope in self.get_scoped_children(node, scope):
            yield from self._iter_expected_types(variable, child, child_scope)

    def _get_expected_type(self, operand: Node, node: Node, scope: Scope) -> Node:
        """Return the type that `node` expects of its child `operand`."""
        match node:
            case Node("call" | "method", _, (first, *_)) if signature := self.infer_signature(node, scope):
                return NONE if first == operand else signature.parameters[get_arguments(node).index(operand)]
            case Node("call", _, (callee, *arguments)) if callee != operand:
                callee_type = types.strip_references(self.infer_type(callee, scope))
                *parameter_types, _ = callee_type.children if callee_type.text == "spec_fn" else (NONE,)
                return next((t for a, t in zip(arguments, parameter_types, strict=False) if a == operand), NONE)
            case Node("index", _, (indexed, _)) if indexed != operand:
                type_ = types.strip_references(self.infer_type(indexed, scope))
                return INT if types.is_sequence(type_) else next(iter(type_.children), INT)
            case Node("binary", op, (left, right)) if op in EQUALITIES:
                type_ = types.strip_references(self.infer_type(right if left == operand else left, scope))
                return SOME_INTEGER if types.is_integer(type_) else type_
        return SOME_INTEGER if node.kind in ("binary", "chain", "cast") else NONE


def _reduce_root(node: Node) -> Node:
    """Remove the references, literal suffixes and projections that substitution leaves at the root of `node`."""
    match node:
        case Node("unary", "*", (Node("unary", "&", (operand,)),)):
            return operand
        case Node("view", _, (Node("call", _, (Node("name", "Ghost" | "Tracked"), value)),)):
            return value
        case Node("binary", "<==", (conclusion, premise)):
            return make_binary("==>", premise, conclusion)
        case Node("binary", "==" | "!=" as op, (left, right)) if right in (TRUE, FALSE):
            return apply_polarity(left, (right == TRUE) == (op == "=="))
        case Node("binary", op, sides) if op in (*COMPARISONS, "==", "!=") and any(s.kind != "lit" for s in sides):
            return node.with_children(map(strip_suffix, sides))
        case Node("field", _, (Node("tuple" | "struct"),)) if (component := project_field(node)) is not node:
            return _reduce_root(component) if component.kind == "field" else component
        case Node("method" | "index" | "field" | "arrow" | "view" | "is" as kind, text, (operand, *arguments)):
            if kind != "method" or text in _METHODS_WITH_INDEX_ARGUMENTS:
                arguments = [*map(strip_suffix, arguments)]
            reduced = Node(kind, text, (strip_references(operand), *arguments))
            return reduced if reduced == node else _reduce_root(reduced)
    return node
