"""The terms, literals and universal facts that hold at a goal when its claim is assumed false.

Formulas are decomposed and unfolded as they are added. An existential is skolemised with `choose`, and a universal is
kept for tactics to instantiate.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from itertools import islice
from string import digits

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.matching import get_head
from verulaw.generators.tactics.sat import Clause, Literal, propagate_units
from verulaw.limits import LIMITS
from verulaw.logic.formulas import apply_polarity, complement_formula, get_conjuncts, is_equation
from verulaw.logic.terms import get_bound_types, get_branches, is_binary, is_first_order, iter_subterms
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope, TypeInferrer
from verulaw.syntax import Function, Node
from verulaw.syntax.terms import get_free_names, make_binary
from verulaw.syntax.views import Binary

Conditions = tuple[Node, ...] | None  # sufficient for a formula to hold; None if no such conditions are known
Hypothesis = tuple[Node, Conditions]
Operand = tuple[Node, bool, Conditions]


@dataclass(frozen=True)
class Provenance:
    conditions: Conditions = ()
    from_goal: bool = False
    depth: int = 0  # of unfolding
    is_body: bool = False  # whether the formula is the whole unfolding of its single condition
    unfolded: tuple[Function, ...] = ()  # the recursive functions unfolded on the way


@dataclass(frozen=True)
class Universal:
    """A `forall` that is true, or an `exists` that is false, under `conditions`."""

    formula: Node
    conditions: tuple[Node, ...]
    from_goal: bool

    @property
    def is_positive(self) -> bool:
        return self.formula.text == "forall"


def decompose_connective(
    inferrer: TypeInferrer, formula: Node, is_positive: bool, scope: Scope
) -> list[Operand] | None:
    """Return the operands of `formula`, each with its polarity and the extra conditions for it to have that value."""
    match formula:
        case Node("unary", "!", (operand,)):
            return [(operand, not is_positive, ())]
        case Node("chain"):
            return [(part, is_positive, () if is_positive else None) for part in get_conjuncts(formula)]
        case Node("binary", "&&" | "||" as op, operands):
            return [(part, is_positive, () if is_positive == (op == "&&") else None) for part in operands]
        case Node("binary", "==>", (premise, conclusion)):
            if is_positive:
                return [(premise, False, None), (conclusion, True, tuple(get_conjuncts(premise)))]
            return [(premise, True, ()), (conclusion, False, ())]
        case Node("if"):
            test, then_value, else_value = get_branches(formula)
            then_case = then_value, is_positive, tuple(get_conjuncts(test))
            else_case = else_value, is_positive, (complement_formula(test),)
            return [(test, True, None), (test, False, None), then_case, else_case]
        case Node("binary", op, sides) if is_equation(formula) or op == "!=":
            if op == "<==>" or types.BOOL in (inferrer.infer_type(side, scope) for side in sides):
                return [(side, polarity, None) for side in sides for polarity in (True, False)]
    return None


class Facts:
    def __init__(self, shared: TacticContext, scope: Scope) -> None:
        self.shared = shared
        self.scope = dict(scope)
        self.local_names: list[str] = []  # the variables that the proof introduces
        self.witness_depths: dict[str, int] = {}  # the length of each witness's chain of definitions
        self.hypothesis_witnesses: list[Node] = []  # the witnesses of existential hypotheses
        self.term_keys: dict[Node, bool] = {}  # whether each occurs in the goal
        self.term_sources: dict[Node, Hashable] = {}  # the quantifier or lemma whose instance introduced each key
        self.keys_by_head: dict[tuple[str, str], tuple[Node, ...]] = {}
        self.literals: dict[Literal, bool] = {}  # whether each occurs in the goal
        self.premises: dict[Node, bool] = {}  # certain first-order formulas, and whether an inference derived each
        self.sufficient_comparisons: dict[Node, None] = {}  # each would prove a case of the goal
        self.disequalities: dict[Node, tuple[Node, ...]] = {}  # false equations, with their conditions
        self.known_variants: dict[Node, str] = {}  # by the key of each enum value that certainly has one
        self.unfoldings: dict[Node, Node] = {}
        self.aliases: dict[Node, list[Node]] = {}
        self.suffix_applications: dict[Node, None] = {}  # as terms, since their keys identify nested applications
        self.universals: dict[Universal, None] = {}
        self.local_universals: frozenset[Universal] = frozenset()  # those of the goal and of its cases
        self.clauses: list[Clause] = []
        self.inference_index: int | None = None  # of the inference whose result is being added
        self.forced_literals: set[Literal] = set()  # as of the last `propagate_clauses`
        self.stated_laws: set[Hashable] = set()  # the quantified facts that earlier steps have given to the solver
        self._certain_keys: set[Node] = set()
        self._added_formulas: set[tuple[Node, bool, bool, bool]] = set()
        self._unfolded_terms: set[tuple[Node, bool, bool]] = set()
        self._should_skolemise = True
        self._remaining_atom_count = 0

    def copy_facts(self) -> Facts:
        other = copy(self)
        vars(other).update({field: copy(value) for field, value in vars(self).items() if value is not self.shared})
        return other

    def get_type(self, term: Node) -> Node:
        return self.shared.elaborator.infer_type(term, self.scope)

    def get_key(self, term: Node) -> Node:
        return self.shared.canonicaliser.get_key(term)

    def iter_terms(self, goal_only: bool = False) -> Iterator[Node]:
        """Yield a term for each key, those of the goal first."""
        for from_goal in (True,) if goal_only else (True, False):
            keys = [key for key, in_goal in self.term_keys.items() if in_goal == from_goal]
            yield from [self.shared.canonicaliser.get_term(key) for key in keys]

    def is_certain(self, formula: Node) -> bool:
        return all(self.get_key(conjunct) in self._certain_keys for conjunct in get_conjuncts(formula))

    def is_forced(self, formula: Node, is_positive: bool = True) -> bool:
        return self._get_literal(formula, is_positive) in self.forced_literals

    def propagate_clauses(self) -> None:
        self.forced_literals = propagate_units(self.clauses)

    def introduce_variable(self, variable: str, type_: Node) -> None:
        if variable not in self.scope:
            self.scope[variable] = type_
            self.local_names.append(variable)

    def assume_formula(self, formula: Node, conditions: Conditions = ()) -> None:
        if conditions == ():
            self._add_clause([(formula, True)], self.inference_index)
        self._remaining_atom_count = LIMITS.fact_atom_count
        self._add_formula(formula, True, Provenance(conditions))

    @contextmanager
    def record_source(self, source: Hashable) -> Iterator[None]:
        """Attribute the terms that are added in this context to the quantifier or lemma `source`."""
        term_count = len(self.term_keys)
        yield
        self.term_sources |= dict.fromkeys(islice(self.term_keys, term_count, None), source)

    def assume_instance(self, universal: Universal, instance: Node, is_certain: bool) -> None:
        is_positive = universal.is_positive
        self._add_clause([(universal.formula, not is_positive), (instance, is_positive)], self.inference_index)
        self._remaining_atom_count = LIMITS.fact_atom_count
        self._add_formula(instance, is_positive, Provenance(() if is_certain else None, universal.from_goal))

    def negate_goal(self, claim: Node, skolemise: bool = True) -> None:
        self._add_clause([(claim, False)])
        self._remaining_atom_count, self._should_skolemise = LIMITS.fact_atom_count, skolemise
        self._add_formula(claim, False, Provenance(None, True))
        self._should_skolemise = True

    def negate_ancestor(self, claim: Node) -> None:
        """Add the negation of a `claim` that the goal was split from, without decomposing it."""
        self._add_clause([(claim, False)])
        self.literals[self.get_key(claim), False] = True
        self._add_terms(claim, Provenance(None), 1)

    def _get_literal(self, formula: Node, is_positive: bool) -> Literal:
        match key := self.get_key(formula):
            case Node("binary", "<=", (left, right)):
                return make_binary("<", right, left), not is_positive
            case Node("is", test, operands) if test[0] == "!":
                return Node("is", test[1:], operands), not is_positive
        return key, is_positive

    def _add_clause(self, literals: Iterable[Literal], inference_index: int | None = None) -> None:
        self.clauses.append((tuple(self._get_literal(*literal) for literal in literals), inference_index))

    def _add_connective_clauses(self, formula: Node, is_positive: bool, operands: list[Operand]) -> None:
        literals = [(operand, polarity) for operand, polarity, _ in operands]
        if all(conditions == () for _, _, conditions in operands):
            cases = [[literal] for literal in literals]
        elif formula.kind == "if":
            test_true, test_false, then_value, else_value = literals
            cases = [[test_false, then_value], [test_true, else_value]]
        elif is_equation(formula) or formula.text == "!=":
            (left, right), are_equal = formula.children, is_positive == is_equation(formula)
            cases = [[(left, polarity), (right, polarity != are_equal)] for polarity in (False, True)]
        else:
            cases = [literals]
        for case in cases:
            self._add_clause([(formula, not is_positive), *case])

    def _add_formula(self, formula: Node, is_positive: bool, provenance: Provenance) -> None:
        conditions = provenance.conditions and tuple(c for c in provenance.conditions if not self.is_certain(c))
        signature = formula, is_positive, conditions == (), provenance.from_goal
        if signature in self._added_formulas or self._remaining_atom_count <= 0:
            return
        self._added_formulas.add(signature)
        provenance = replace(provenance, conditions=conditions)
        if conditions == () and formula.size < LIMITS.fact_term_size:
            self._certain_keys.add(self.get_key(apply_polarity(formula, is_positive)))
        operands = decompose_connective(self.shared.elaborator, formula, is_positive, self.scope)
        if operands is None:
            (self._add_quantifier if formula.kind == "quant" else self._add_atom)(formula, is_positive, provenance)
            return
        self._add_connective_clauses(formula, is_positive, operands)
        if conditions == () and any(extra != () for _, _, extra in operands) and is_first_order(formula):
            self.premises.setdefault(apply_polarity(formula, is_positive), self.inference_index is not None)
        for operand, polarity, extra in operands:
            is_simple = extra is not None and all(is_first_order(c) or self.is_certain(c) for c in extra)
            joined = (*conditions, *extra) if conditions is not None and extra is not None and is_simple else None
            self._add_formula(operand, polarity, replace(provenance, conditions=joined, is_body=False))

    def _add_quantifier(self, formula: Node, is_positive: bool, provenance: Provenance) -> None:
        if is_positive == (formula.text == "forall"):
            known = provenance.conditions
            conditions = (apply_polarity(formula, is_positive),) if known is None else known
            self.universals[Universal(formula, conditions, provenance.from_goal)] = None
            self._add_terms(formula, provenance, 1)
            return
        parameters, triggers, body = formula.children
        variables = get_bound_types(formula)
        choice = Node("quant", "choose", (parameters, triggers, apply_polarity(body, is_positive)))
        suggested_name = f"some_{next(iter(variables)).rstrip(digits)}" if len(variables) == 1 else "some"
        witness = self.shared.writer.define_placeholder(choice, suggested_name)
        if not self._should_skolemise or not all(variables.values()):
            return
        self.introduce_variable(witness.text, self.get_type(choice))
        values = [Node("field", str(i), (witness,)) for i in range(len(variables))] if len(variables) > 1 else [witness]
        depths = (self.witness_depths.get(variable, 0) for variable in get_free_names(choice))
        self.witness_depths[witness.text] = 1 + max(depths, default=0)
        if not provenance.from_goal:
            self.hypothesis_witnesses += [value for value in values if value not in self.hypothesis_witnesses]
        if instance := self.shared.elaborator.normalise_term(
            body, self.scope, dict(zip(variables, values, strict=True))
        ):
            self._add_clause([(formula, not is_positive), (instance, is_positive)])
            remaining = () if provenance.conditions == () else None
            self._add_formula(instance, is_positive, replace(provenance, conditions=remaining, is_body=False))

    def _add_atom(self, atom: Node, is_positive: bool, provenance: Provenance) -> None:
        self._remaining_atom_count -= 1
        if atom.size > LIMITS.fact_term_size:
            return
        if is_binary(atom, "!="):
            self._add_clause([(atom, not is_positive), (make_binary("==", *atom.children), not is_positive)])
            atom, is_positive = make_binary("==", *atom.children), not is_positive
        conditions, from_goal, depth = provenance.conditions, provenance.from_goal, provenance.depth
        literal = self.get_key(atom), is_positive
        self.literals[literal] = from_goal or self.literals.get(literal, False)
        may_unfold = depth < LIMITS.fact_unfolding_depth and not (is_positive and _has_evident_witness(literal[0]))
        body, unfolded = self._unfold_once(atom, provenance) if may_unfold else (None, ())
        self._add_terms(atom, provenance, LIMITS.fact_value_depth if from_goal or depth < 2 else 1, skip_root=True)
        if body:
            if conditions != () and not provenance.is_body:
                conditions = (apply_polarity(atom, is_positive),)
            self._add_clause([(atom, not is_positive), (body, is_positive)])
            self._add_formula(body, is_positive, Provenance(conditions, from_goal, depth + 1, True, unfolded))
            return
        if conditions == () and is_positive and atom.kind == "is" and atom.text.startswith("is "):
            self.known_variants[self.get_key(atom.last_child)] = atom.text.removeprefix("is ")
        if conditions == ():
            self.premises.setdefault(apply_polarity(atom, is_positive), self.inference_index is not None)
        elif from_goal and atom.kind == "binary":
            self.sufficient_comparisons[apply_polarity(atom, not is_positive)] = None
        if not is_equation(atom):
            return
        if not is_positive and not from_goal and conditions is not None:
            self.disequalities[atom] = conditions
        has_constant = any(side.kind == "name" and side.text.isupper() for side in atom.children)
        if is_positive and (conditions == () or has_constant or types.is_sequence(self.get_type(Binary(atom).left))):
            self._add_alias(*atom.children)

    def _unfold_once(self, term: Node, provenance: Provenance) -> tuple[Node | None, tuple[Function, ...]]:
        """Return the unfolding of `term`, unless it re-enters a recursive function, and the functions entered."""
        function = self.shared.elaborator.find_recursive_definition(term, self.scope)
        if function in provenance.unfolded:
            return None, provenance.unfolded
        unfolded = (*provenance.unfolded, function) if function else provenance.unfolded
        return self.shared.elaborator.unfold_atom(term, self.scope), unfolded

    def _add_alias(self, left: Node, right: Node) -> None:
        a, b = self.get_key(left), self.get_key(right)
        if a != b and "lit" not in (a.kind, b.kind) and b not in self.aliases.get(a, ()):
            self.aliases |= {a: [*self.aliases.get(a, ()), b], b: [*self.aliases.get(b, ()), a]}

    def _add_terms(self, root: Node, provenance: Provenance, depth: int, skip_root: bool = False) -> None:
        """Index the subterms of `root`, and unfold them `depth` times; with `skip_root`, not `root` itself."""
        for term in iter_subterms(root):
            if term.kind == "quant" or term.size > LIMITS.fact_term_size:
                continue
            key = self.get_key(term)
            if self.shared.suffix_functions.is_application(term):
                self.suffix_applications[term] = None
            if key not in self.term_keys:
                self.keys_by_head[get_head(key)] = (*self.keys_by_head.get(get_head(key), ()), key)
            self.term_keys[key] = provenance.from_goal or self.term_keys.get(key, False)
            signature = term, depth > 1, provenance.from_goal
            if depth and term.children and not (skip_root and term is root) and signature not in self._unfolded_terms:
                self._unfolded_terms.add(signature)
                self._add_unfolding(term, provenance, depth)

    def _add_unfolding(self, term: Node, provenance: Provenance, depth: int) -> None:
        value, unfolded = self._unfold_once(term, provenance)
        if value and value.text == "choose" and value.kind == "quant" and provenance.from_goal:
            self._add_choice(term, value, provenance)
        elif value and value.kind != "quant":
            self.unfoldings[term] = value
            for case in _get_case_values(value):
                self._add_alias(term, case)
            self._add_terms(value, replace(provenance, unfolded=unfolded), depth - 1)

    def _add_choice(self, term: Node, choice: Node, provenance: Provenance) -> None:
        """`term` satisfies the condition of its definition `choice` once some value is shown to."""
        variable, *others = get_bound_types(choice)
        instance = self.shared.elaborator.normalise_term(choice.last_child, self.scope, {variable: term})
        if instance and not others and not provenance.depth and term.text != "choose":  # vstd has axioms for that
            formula = make_binary("==>", Node("quant", "exists", choice.children), instance)
            self._add_formula(formula, True, Provenance(None, from_goal=True, depth=1))


def _has_evident_witness(key: Node) -> bool:
    """Return whether `key` is `s.contains(s[i])`, whose definition would only give `i` another name."""
    match key:
        case Node("method", "contains", (sequence, Node("index", _, (operand, _)))):
            return sequence == operand
    return False


def _get_case_values(value: Node) -> list[Node]:
    if value.kind != "if":
        return [value]
    _, then_value, else_value = get_branches(value)
    return _get_case_values(then_value) + _get_case_values(else_value)
