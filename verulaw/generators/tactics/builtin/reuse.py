"""Lemma calls and assertions that other proofs of the file use for similar goals."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from verulaw.generators.tactics.context import is_pure_lemma
from verulaw.generators.tactics.existing_steps import ExistingStep, collect_existing_steps, instantiate_step
from verulaw.generators.tactics.lemma_calls import apply_lemma, get_uninferable_generics, is_callable
from verulaw.generators.tactics.registry import Stage, register_tactic
from verulaw.generators.tactics.state import TacticState
from verulaw.limits import LIMITS
from verulaw.logic.formulas import build_conjunction, get_conjuncts
from verulaw.logic.terms import APPLICATIONS, get_arguments, iter_subterms
from verulaw.logic.unfolding import parse_turbofish
from verulaw.proof.ghost import get_callee_identifier
from verulaw.semantics import types
from verulaw.semantics.premise_selection import score_premises
from verulaw.semantics.symbol_table import is_method
from verulaw.semantics.vstd import collect_symbols
from verulaw.syntax import Function, Node
from verulaw.syntax.paths import get_last_segment

_HYPOTHESIS_WEIGHT, _GOAL_WEIGHT, _CLAIM_WEIGHT = 0.3, 1.0, 2.0  # of a symbol, by where it occurs


class _Instance(NamedTuple):
    step: ExistingStep
    term: Node
    lemma: Function | None  # if `term` is a call
    conclusion: Node


@register_tactic("reused step", Stage.CHAIN, 4, runs_on_split_goal=True)
def reuse_steps(state: TacticState) -> None:
    if state.generation or not (steps := collect_existing_steps(state.shared)):
        return
    weights = _weigh_symbols(state)
    scores = score_premises(weights, {step: step.symbols | _get_conclusion_symbols(state, step) for step in steps})
    ranked = sorted(scores, key=lambda step: -scores[step] * step.similarity)[: LIMITS.ranked_step_count]
    instances = [instance for step in ranked for instance in _iter_instances(state, step)]
    overlaps = {instance: _measure_overlap(state, instance.conclusion) for instance in instances}
    related = [instance for instance in instances if overlaps[instance] >= LIMITS.min_reused_step_overlap]
    related.sort(key=lambda i: -scores[i.step] * i.step.similarity * overlaps[i] ** 3)
    distinct = {(i.lemma, state.facts.get_key(i.conclusion)): i for i in reversed(related)}
    selected = sorted(distinct.values(), key=related.index)[: state.scale_limit(LIMITS.reused_step_count)]
    for _, term, lemma, _ in sorted(selected, key=lambda instance: steps.index(instance.step)):
        if lemma:
            generics = {variable: types.make_type(variable) for variable in get_uninferable_generics(lemma)}
            generics.update(parse_turbofish(term, lemma))
            state.mark_visited((lemma, get_arguments(term)))
            state.run_inference(partial(apply_lemma, lemma=lemma, terms=get_arguments(term), generics=generics))
        else:
            state.emit_assert(term)


def _weigh_symbols(state: TacticState) -> dict[str, float]:
    facts, weights = state.facts, dict[str, float]()
    for (kind, text), keys in facts.keys_by_head.items():
        if kind in (*APPLICATIONS, "macro"):
            is_in_goal = any(map(facts.term_keys.__getitem__, keys))
            weights[get_last_segment(text)] = _GOAL_WEIGHT if is_in_goal else _HYPOTHESIS_WEIGHT
    return weights | dict.fromkeys(collect_symbols(state.claim), _CLAIM_WEIGHT)


def _get_conclusion_symbols(state: TacticState, step: ExistingStep) -> frozenset[str]:
    callees = state.shared.symbol_table.find_own_functions(get_callee_identifier(step.term)) if step.is_call else ()
    return frozenset().union(*(collect_symbols(c) for callee in callees for c in callee.get_clauses("ensures")))


def _iter_instances(state: TacticState, step: ExistingStep) -> Iterator[_Instance]:
    """Yield the instances of `step` that the target may state and that add a fact."""
    facts, shared = state.facts, state.shared
    for term in instantiate_step(shared, step, state.scope):
        if not all(_is_spec_term(state, part) for part in (get_arguments(term) if step.is_call else [term])):
            continue
        if not step.is_call:
            is_known = facts.is_certain(term) or facts.get_key(term) == facts.get_key(state.claim)
            if not is_known and term.size <= LIMITS.instance_size:
                yield _Instance(step, term, None, term)
            continue
        callee, terms = state.elaborator.resolve_callee(term, state.scope), get_arguments(term)
        lemma = callee and (shared.symbol_table.get_trait_declaration(callee) or callee)
        if not lemma or len(terms) != len(lemma.parameters) or (lemma.owner.kind == "trait" and not is_method(lemma)):
            continue
        is_allowed = lemma in shared.lemmas or (lemma.in_vstd and is_pure_lemma(lemma))
        if terms and is_allowed and is_callable(state, lemma, terms):
            ensures = shared.symbol_table.get_contract(lemma).ensures
            conclusions = (state.elaborator.instantiate_clause(lemma, c, terms, state.scope) for c in ensures)
            yield _Instance(step, term, lemma, build_conjunction(filter(None, conclusions)))


def _is_spec_term(state: TacticState, term: Node) -> bool:
    """Return False if `term` uses the result of a lemma, which only a `let` may do."""
    callees = (state.elaborator.resolve_callee(call, state.scope) for call in term.find(*APPLICATIONS))
    return all(not callee or callee.mode != "proof" for callee in callees)


def _measure_overlap(state: TacticState, formula: Node) -> float:
    """Return, for the best conjunct of `formula`, the fraction of its operations that the facts have too."""
    facts, fractions = state.facts, [0.0]
    for conjunct in get_conjuncts(formula):
        operations = [
            facts.get_key(term) for term in iter_subterms(conjunct) if term.children and term.kind != "binary"
        ]
        weights = {key: key.size for key in operations}
        known = sum(weights[k] * (1 if facts.term_keys[k] else 0.7) for k in weights if k in facts.term_keys)
        fractions.append(known / (sum(weights.values()) or 1))
    return max(fractions)
