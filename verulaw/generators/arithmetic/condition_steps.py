"""Proof steps for a function's verification conditions, each placed at the start of its region."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import combinations, product

from verulaw.generators.arithmetic import word_proofs
from verulaw.generators.arithmetic.nonlinear.certificates import RULE_ID, CertificateSearch, Elaborate
from verulaw.generators.arithmetic.sites import FIRST_ORDER
from verulaw.generators.arithmetic.verification_conditions import Condition, Region, collect_regions
from verulaw.generators.arithmetic.word_samples import WordSamples, simulate_loop
from verulaw.generators.induction.schemes import match_pattern
from verulaw.generators.invariants.loop_context import LoopContext
from verulaw.generators.invariants.templates.word_relations import find_word_types
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.script import Step, iter_steps
from verulaw.generators.tactics.splitting import Splitter
from verulaw.limits import LIMITS
from verulaw.logic.algebra import add_constant
from verulaw.logic.bit_operations import SHIFTS, cast_to_word
from verulaw.logic.formulas import GuardedQuantifier, build_implication
from verulaw.logic.products import is_nonlinear
from verulaw.logic.terms import BITWISE, find_accessed_indices, get_bound_types, is_binary, is_first_order
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import build_term, make_name, rename_binders, substitute_names
from verulaw.syntax.views import Binary

Prover = Callable[[Node, Sequence[Node], Scope, Elaborate, Sequence[Node]], list[Step] | None]


class ConditionSteps:
    def __init__(self, context: RuleContext, loops: Sequence[LoopContext]) -> None:
        self._context, self._loops, self._shared = context, loops, TacticContext(context)
        self._attempted: set[object] = set()  # the problems, and the steps at each point

    def generate_steps(self) -> Iterator[Annotation]:
        """Yield the steps that no earlier call has."""
        context, roots = self._context, [self._context.function.node]
        if context.function.mode != "exec":
            return
        roots += [f.body for f in self._shared.find_reachable_functions(roots, LIMITS.goal_unfolding_depth)]
        nodes = (node for root in roots for node in root.find("binary", "assign"))
        operations = [Node("binary", node.text.removesuffix("="), node.children) for node in nodes]
        has_products = any(map(is_nonlinear, operations))
        has_bits = any(is_binary(operation, *BITWISE) for operation in operations)
        search = CertificateSearch(context, self._shared.writer)
        if not has_products and not has_bits:
            return
        write_word_proofs = partial(
            self._write_word_proofs, word_proofs.WordProver(self._shared), cache(self._find_useless_conjectures)
        )
        for region in context.run_rule(RULE_ID, collect_regions, context, self._loops):
            if has_products:
                yield from context.run_rule(RULE_ID, self._write_certificates, region, search)
            if has_bits:
                yield from context.run_rule(word_proofs.RULE_ID, write_word_proofs, region)

    def _write_certificates(self, region: Region, search: CertificateSearch) -> list[Annotation]:
        """A conjecture may be false, so a proof without any comes first."""
        proofs = []
        for condition in region.conditions:
            prove = partial(self._prove_condition, RULE_ID, search.prove_claim, region, condition)
            proof = prove(region.hypotheses)
            proofs.append(prove(region.hypotheses + region.conjectures) if proof is None else proof)
        return self._write_proofs(region, proofs, LIMITS.region_step_count)

    def _find_useless_conjectures(self) -> set[Node]:
        simulations = (simulate_loop(loop) for loop in self._loops if find_word_types(loop))
        return {conjecture for simulation in simulations for conjecture in simulation.find_useless_conjectures()}

    def _write_word_proofs(
        self, prover: word_proofs.WordProver, get_useless_conjectures: Callable[[], set[Node]], region: Region
    ) -> list[Annotation]:
        omitted = get_useless_conjectures()
        samples, conditions, conjectures = WordSamples(self._shared, region), region.conditions, region.conjectures
        if (loop := region.loop) and find_word_types(loop):
            samples = simulation = simulate_loop(loop)
            conjectures = [c for c in conjectures if c not in omitted]
            if loop.syntax.body.contains_offset(region.point.start):
                conditions = [*word_proofs.list_progress_conditions(loop, simulation), *conditions]
        conditions = [condition for condition in conditions if condition.clause not in omitted]
        prove = partial(prover.prove_claim, samples)
        hypotheses = region.hypotheses + conjectures
        proofs = [self._prove_condition(word_proofs.RULE_ID, prove, region, c, hypotheses) for c in conditions]
        return self._write_proofs(region, proofs, LIMITS.word_assertion_count)

    def _write_proofs(self, region: Region, proofs: Iterable[list[Step] | None], max_count: int) -> list[Annotation]:
        steps: list[Step] = []
        for proof in sorted(filter(None, proofs), key=_count_steps):
            if _count_steps([*steps, *proof]) <= max_count:
                steps += [s for s in proof if self._mark_new(region.point, *(i.snippet for i in iter_steps([s])))]
        return self._shared.writer.write_steps(steps, region.point, self._context.used_names, FIRST_ORDER)

    def _mark_new(self, *key: object) -> bool:
        is_new = key not in self._attempted
        self._attempted.add(key)
        return is_new

    def _prove_condition(
        self, rule_id: str, prove: Prover, region: Region, condition: Condition, hypotheses: list[Node]
    ) -> list[Step] | None:
        """The steps for a `forall` are inside an assertion of it, whose variables they may use."""
        claim, premises, variables = condition.claim, condition.premises, {}
        if claim in hypotheses:
            return []
        if not self._mark_new(rule_id, region.point, condition, frozenset(hypotheses)):
            return None
        claim = rename_binders(claim, region.scope) if claim.kind == "quant" else claim
        if forall := GuardedQuantifier.from_forall(claim):
            variables = {variable: type_ or types.INT for variable, type_ in get_bound_types(claim).items()}
            claim, premises = forall.claim, (*premises, *forall.guards)
        indices = [index for formula in (claim, *premises) for index in find_accessed_indices(formula)]
        known = list(_instantiate_hypotheses(hypotheses, list(variables), indices))
        scope = {**region.scope, **variables}
        is_inductive = condition.clause in (*region.hypotheses, *region.conjectures)
        assumed = [
            *premises,
            *_instantiate_hypotheses([condition.clause] if is_inductive else [], list(variables), indices),
        ]
        if is_inductive and any(is_binary(node, *SHIFTS) for node in claim.walk()):
            assumed += _instantiate_neighbours(condition.clause, list(variables))
        steps = prove(claim, known, scope, lambda t, type_: region.elaborate(t, type_, variables), assumed)
        if not forall or not steps:
            return steps
        statement = GuardedQuantifier("forall", forall.binders, premises, claim).to_formula()
        elaborated = region.elaborate(statement, types.BOOL, {})
        quantifier = elaborated and self._context.elaborator.normalise_term(elaborated, region.scope)
        if not quantifier:
            return None
        subgoals = Splitter(self._shared, region.scope, ()).split_claim(quantifier.rewrite(_type_shift_amount))
        return [Step(subgoal.header, rule_id, steps) for subgoal in subgoals if subgoal.header]


def _instantiate_hypotheses(
    hypotheses: Iterable[Node], variables: Sequence[str], indices: Sequence[Node]
) -> Iterator[Node]:
    """Yield the first-order `hypotheses`, and instances of the universal ones for `variables` and for `indices`."""
    for hypothesis in hypotheses:
        if not (forall := GuardedQuantifier.from_forall(hypothesis)):
            yield from filter(is_first_order, [hypothesis])
            continue
        bound, body = dict.fromkeys(forall.variables, types.INT), build_implication(forall.guards, forall.claim)
        bindings = [
            dict(zip(bound, map(make_name, names), strict=True)) for names in combinations(variables, len(bound))
        ]
        patterns = dict.fromkeys(find_accessed_indices(forall.claim))
        matches = (match_pattern(pattern, index, bound) for pattern, index in product(patterns, indices))
        bindings += [match for match in matches if match and match.keys() == bound.keys()]
        yield from dict.fromkeys(substitute_names(body, binding) for binding in bindings)


def _instantiate_neighbours(clause: Node, variables: Sequence[str]) -> Iterator[Node]:
    """A shift moves each bit, so yield a `forall` about bits at the positions next to the claim's."""
    if forall := GuardedQuantifier.from_forall(clause, 1):
        for variable, offset in product(variables, (-1, 1)):
            position = add_constant(make_name(variable), offset)
            instance = substitute_names(build_implication(forall.guards, forall.claim), {forall.variables[0]: position})
            yield build_term("0 <= $0 ==> $1", position, instance)


def _type_shift_amount(term: Node) -> Node:
    """Inside `#![trigger]`, rustc infers no type for a literal shift amount."""
    if is_binary(term, *SHIFTS) and term.last_child.kind == "lit":
        return term.with_children(
            (Binary(term).left, cast_to_word(term.last_child, types.LITERAL, types.make_type("u32")))
        )
    return term


def _count_steps(steps: Iterable[Step]) -> int:
    return sum(1 for _ in iter_steps(steps))
