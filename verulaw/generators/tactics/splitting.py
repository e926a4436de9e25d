"""Decomposition of a claim into subgoals, through the definitions of spec functions."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Facts
from verulaw.generators.tactics.script import Snippet
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import EXTENSIONAL_FAMILIES, get_family
from verulaw.logic.formulas import (
    FALSE,
    TRUE,
    apply_polarity,
    build_conjunction,
    build_implication,
    complement_formula,
    fold_constants,
    get_conjuncts,
    get_disjuncts,
    is_equation,
    split_clauses,
)
from verulaw.logic.patterns import get_variants, list_components
from verulaw.logic.terms import (
    APPLICATIONS,
    Inexpressible,
    build_quantifier,
    get_bound_types,
    get_branches,
    is_binary,
)
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import NONE, Function, Node
from verulaw.syntax.terms import build_term, get_free_names, make_binary, make_fresh_name, make_name, rename_binders
from verulaw.syntax.views import Wrapper


@dataclass(frozen=True)
class Subgoal:
    claim: Node
    header: Snippet | None = None  # opens the block in which the claim is proved
    variables: dict[str, Node] = field(default_factory=dict)
    premises: tuple[Node, ...] = ()


def build_case(shared: TacticContext, premise: Node, claim: Node) -> Subgoal:
    """Return the subgoal that proves `claim` inside `if premise`."""
    return Subgoal(claim, shared.writer.build_guard(premise), premises=(premise,))


def split_by_variant(facts: Facts, claim: Node) -> list[Subgoal]:
    """Return a case of `claim` for each variant of the enum that `facts` test most, such as the step of a system."""
    tests = Counter(Wrapper(key).operand for key, is_positive in facts.literals if key.kind == "is" and is_positive)
    for key, test_count in tests.most_common(1):
        value = facts.shared.canonicaliser.get_term(key)
        variants = get_variants(facts.shared.elaborator, facts.get_type(value))
        cases = [Node("is", f"is {variant}", (value,)) for variant in variants]
        if test_count > 1 and len(cases) <= LIMITS.variant_case_count and not any(map(facts.is_certain, cases)):
            with suppress(Inexpressible):
                return [build_case(facts.shared, case, claim) for case in cases]
    return []


class Splitter:
    def __init__(self, shared: TacticContext, scope: Scope, unfolded: tuple[Function, ...]) -> None:
        self._shared, self._elaborator, self._scope = shared, shared.elaborator, scope
        self.unfolded = unfolded  # recursive functions; each is unfolded once on the path to a goal

    def split_claim(self, claim: Node) -> list[Subgoal]:
        """Return the subgoals of `claim`, or none if it is atomic."""
        for _ in range(LIMITS.unfolding_depth):
            if claim.size > LIMITS.goal_size:
                break
            try:
                if subgoals := self._split_root(claim):
                    return subgoals
            except Inexpressible:
                break
            is_negated = claim.kind == "unary" and claim.text == "!"
            if not (body := self._unfold_atom(Wrapper(claim).operand if is_negated else claim)):
                break
            claim = apply_polarity(body, not is_negated)
        return []

    def _unfold_atom(self, atom: Node) -> Node | None:
        if function := self._elaborator.find_recursive_definition(atom, self._scope):
            if function in self.unfolded:
                return None
            self.unfolded = (*self.unfolded, function)
        return self._elaborator.unfold_atom(atom, self._scope)

    def _split_root(self, claim: Node) -> list[Subgoal]:
        shared = self._shared
        match claim:
            case Node("binary", "&&"):
                return [Subgoal(conjunct) for conjunct in get_conjuncts(claim, chains=False)]
            case Node("binary", "==>", (premise, conclusion)):
                return [build_case(shared, premise, conclusion)]
            case Node("binary", "||"):
                *others, last = sorted(get_disjuncts(claim), key=lambda disjunct: bool(self.split_claim(disjunct)))
                premise = build_conjunction(map(complement_formula, others))
                return [build_case(shared, premise, last)] if self.split_claim(last) else []
            case Node("if"):
                test, then_value, else_value = get_branches(claim)
                cases = (test, then_value), (complement_formula(test), else_value)
                return [build_case(shared, premise, value) for premise, value in cases if value != TRUE]
            case Node("quant", "forall"):
                return [self._introduce_variables(claim)]
            case Node("unary", "!", (operand,)):
                return [Subgoal(pushed)] if (pushed := _push_negation(operand)) else []
            case Node("binary", "!=", sides) if get_family(self.get_operand_type(claim)) in EXTENSIONAL_FAMILIES:
                return [build_case(shared, make_binary("==", *sides), FALSE)]
            case Node("binary", _, (left, right)) if is_equation(claim):
                return self._split_equation(self.get_operand_type(claim), left, right)
        return []

    def _introduce_variables(self, claim: Node) -> Subgoal:
        claim = rename_binders(claim, self._scope)
        parameters, triggers, conclusion = claim.children
        premises = []
        while is_binary(conclusion, "==>"):
            premise, conclusion = conclusion.children
            premises.append(premise)
        flattened = claim.with_children((parameters, triggers, build_implication(split_clauses(premises), conclusion)))
        match quantifier := self._shared.writer.add_triggers(flattened):
            case Node(_, _, (parameters, triggers, Node("binary", "==>", (guard, consequent)))) if premises:
                guarded = quantifier.with_children((parameters, triggers, guard))
                header = Snippet("assert {} implies {} by {{", (guarded, consequent))
            case _:
                header = Snippet("assert {} by {{", (quantifier,))
        return Subgoal(conclusion, header, get_bound_types(claim), tuple(premises))

    def _split_equation(self, type_: Node, left: Node, right: Node) -> list[Subgoal]:
        if type_ == types.BOOL:
            if not any(self._may_hide_quantifier(side, LIMITS.unfolding_depth) for side in (left, right)):
                return []
            return [build_case(self._shared, left, right), build_case(self._shared, right, left)]
        if not self.is_extensional(type_):
            return []
        if get_family(type_) in EXTENSIONAL_FAMILIES:
            equations = self._expand_pointwise(type_, left, right) if type_.children else []
        else:
            components = zip(*(list_components(self._elaborator, type_, side) for side in (left, right)), strict=True)
            equations = [build_implication(a.tests + b.tests, make_binary("==", a.term, b.term)) for a, b in components]
            variants = (f"is {variant}" for variant in get_variants(self._elaborator, type_))
            equations += [
                make_binary("==>", *(Node("is", test, (side,)) for side in (left, right))) for test in variants
            ]
        claims = filter(None, (self._elaborator.normalise_term(equation, self._scope) for equation in equations))
        return [Subgoal(claim) for claim in (claim.rewrite(fold_constants) for claim in claims) if claim != TRUE]

    def _may_hide_quantifier(self, formula: Node, depth: int) -> bool:
        """Return whether a quantifier or an opaque application lies under the connectives and definitions."""
        if formula.kind in ("unary", "if", "block", "stmt") or formula.text in ("&&", "||", "==>", "<==>"):
            return any(self._may_hide_quantifier(operand, depth) for operand in formula.children)
        if formula.kind not in APPLICATIONS:
            return formula.kind == "quant" or bool(self.make_extensional(formula))
        body = self._elaborator.unfold_term(formula, self._scope) if depth else None
        return not body or self._may_hide_quantifier(body, depth - 1)

    def _expand_pointwise(self, type_: Node, left: Node, right: Node) -> list[Node]:
        """Return formulas whose conjunction is the extensional equality of `left` and `right`."""
        taken_names = {*self._scope, *get_free_names(left), *get_free_names(right)}
        element_type, *_ = type_.children

        def build_forall(suggested_name: str, variable_type: Node, template: str) -> Node:
            variable = make_fresh_name(suggested_name, taken_names)
            return build_quantifier("forall", {variable: variable_type}, build_term(template, left, right, variable))

        match get_family(type_):
            case "Seq":
                elements = build_forall("i", types.INT, "0 <= $2 < $0.len() ==> $0[$2] == $1[$2]")
                return [build_term("$0.len() == $1.len()", left, right), elements]
            case "Set":
                templates = ("$0.contains($2) ==> $1.contains($2)", "$1.contains($2) ==> $0.contains($2)")
                return [build_forall("x", element_type, template) for template in templates]
            case "Map":
                values = build_forall("key", element_type, "$0.contains_key($2) ==> $0[$2] == $1[$2]")
                return [build_term("$0.dom() == $1.dom()", left, right), values]
            case "Multiset":
                return [build_forall("x", element_type, "$0.count($2) == $1.count($2)")]
        *parameter_types, _ = type_.children
        variables = {
            make_fresh_name("xyz"[i % 3] * (1 + i // 3), taken_names): t for i, t in enumerate(parameter_types)
        }
        calls = [Node("call", "", (side, *map(make_name, variables))) for side in (left, right)]
        return [build_quantifier("forall", variables, make_binary("==", *calls))]

    def get_operand_type(self, equation: Node) -> Node:
        """Return the more informative of the types of the two sides of `equation`."""
        side_types = [
            types.strip_references(self._elaborator.infer_type(side, self._scope)) for side in equation.children
        ]
        return max(side_types, key=lambda type_: (bool(type_), types.is_known(type_)))

    def is_extensional(self, type_: Node, depth: int = LIMITS.goal_field_depth) -> bool:
        """Return whether proving two values of `type_` equal may need extensionality."""
        if get_family(type_) in EXTENSIONAL_FAMILIES:
            return True
        parts = list_components(self._elaborator, type_, NONE) if depth else []
        return any(self.is_extensional(part.type_, depth - 1) for part in parts)

    def make_extensional(self, claim: Node) -> Node | None:
        """Return `claim` with `=~=` or `=~~=`, if it is an equation of collections or functions."""
        if not is_equation(claim) or get_family(type_ := self.get_operand_type(claim)) not in EXTENSIONAL_FAMILIES:
            return None
        match type_.children:
            case (*_, element_type) if get_family(element_type) in EXTENSIONAL_FAMILIES:
                return make_binary("=~~=", *claim.children)
        return make_binary("=~=", *claim.children)


def _push_negation(formula: Node) -> Node | None:
    """Return the negation of a compound `formula`, pushed through its root connective."""
    match formula:
        case Node("unary", "!", (operand,)):
            return operand
        case Node("binary", "&&", (left, right)):
            return make_binary("==>", left, complement_formula(right))
        case Node("binary", "||", (left, right)):
            return make_binary("&&", complement_formula(left), complement_formula(right))
        case Node("binary", "==>", (left, right)):
            return make_binary("&&", left, complement_formula(right))
        case Node("quant", "exists" | "forall" as keyword, (parameters, triggers, body)):
            negated_body = _push_negation(body) or complement_formula(body)
            return Node("quant", "forall" if keyword == "exists" else "exists", (parameters, triggers, negated_body))
    return None
