"""Selection of arguments for a quantifier or a lemma: by matching its terms against the facts, then by type."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from math import pow

from verulaw.generators.tactics.context import TacticContext
from verulaw.generators.tactics.facts import Facts, decompose_connective
from verulaw.generators.tactics.matching import Binding, Matcher, get_head, get_variables, is_variable
from verulaw.generators.tactics.script import is_placeholder
from verulaw.generators.tactics.sorts import Sort, Sorts
from verulaw.limits import LIMITS
from verulaw.logic.collection_axioms import IMPLICIT_PREDICATES
from verulaw.logic.terms import COMPARISONS, get_bound_types, is_binary, iter_subterms
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Node
from verulaw.syntax.terms import get_free_names, make_binary, make_name
from verulaw.syntax.views import Quantifier

# Scores. A literal that meets its complement is a resolution step; a shared term is weaker evidence.
COMPLEMENT_SCORE = 3.0
SHARED_TERM_SCORE = 1.0
LOCAL_VARIABLE_SCORE = 2.0  # for an argument that the proof introduced
GOAL_FACTOR = 1.5  # for a match in the goal
UNFORCED_FACTOR = 0.5  # for a literal that holds only in some cases
UNMET_GUARD_PENALTY = 3.0
NODE_PENALTY = 0.06
DUPLICATE_PENALTY = 2.5  # for giving two variables the same value
NESTED_WITNESS_PENALTY = 4.0  # for a witness defined through another, since such chains do not terminate
_NO_TYPE = types.make_type("!")

PartialBinding = frozenset[tuple[str, Node]]
ScoredArguments = tuple[float, tuple[Node, ...]]


@dataclass(frozen=True)
class Pattern:
    key: Node
    polarity: bool | None  # of a literal; None for any other term
    is_guard: bool = False
    bonus: float = 0  # for a match that binds all variables


@dataclass(frozen=True)
class Schema:
    """A statement that holds for all values of its variables, which are named `?0`, `?1` and so on."""

    variable_types: tuple[Node, ...]
    patterns: tuple[Pattern, ...]
    generics: tuple[str, ...] = ()
    may_fill_by_type: bool = True  # whether one variable that no pattern binds may be chosen by its type

    @cached_property
    def sorts(self) -> Sorts:
        return Sorts(pattern.key for pattern in self.patterns)


def declare_variables(variable_types: Iterable[Node]) -> dict[str, Node]:
    return {f"?{index}": type_ for index, type_ in enumerate(variable_types)}


def extract_patterns(
    shared: TacticContext, formulas: Iterable[Node | None], is_positive: bool, scope: Scope, depth: int
) -> tuple[Pattern, ...]:
    """Return the literals and subterms of `formulas` that contain a pattern variable, unfolding `depth` times."""
    patterns: list[Pattern] = []
    unselective = ("+", "-", *shared.suffix_functions.names)  # these match nearly any term
    for formula in filter(None, formulas):
        literals = _iter_literals(shared, formula, is_positive, scope, depth, True)
        for atom, polarity, is_top_level in islice(literals, LIMITS.pattern_literal_count):
            key = shared.canonicaliser.get_key(atom)
            is_predicate = key.kind != "binary"
            is_selective = is_predicate and key.text not in IMPLICIT_PREDICATES
            if key.text not in COMPARISONS or not any(map(is_variable, key.children)) or key.size > 3:
                patterns.append(Pattern(key, polarity, is_top_level and is_selective and not polarity))
            subterms = (term for term in iter_subterms(key) if term.kind != "quant" and term.text not in unselective)
            patterns += [Pattern(term, None) for term in subterms if term is not key or is_predicate]
    return tuple(pattern for pattern in dict.fromkeys(patterns) if pattern.key.children and get_variables(pattern.key))


def _iter_literals(
    shared: TacticContext, formula: Node, is_positive: bool, scope: Scope, depth: int, is_top_level: bool
) -> Iterator[tuple[Node, bool, bool]]:
    """Yield the atoms at every level of unfolding. An inner quantifier's variables become wildcards, named `?_n`."""
    elaborator = shared.elaborator
    if operands := decompose_connective(elaborator, formula, is_positive, scope):
        is_top_level &= formula.text in ("==>", "&&", "!")
        for operand, polarity, _ in operands:
            yield from _iter_literals(shared, operand, polarity, scope, depth, is_top_level)
    elif formula.kind == "quant":
        variables = get_bound_types(formula)
        wildcards = {variable: make_name(f"?_{len(scope) + index}") for index, variable in enumerate(variables)}
        inner_scope = {**scope, **{wildcards[variable].text: type_ for variable, type_ in variables.items()}}
        if body := elaborator.normalise_term(Quantifier(formula).body, inner_scope, wildcards):
            yield from _iter_literals(shared, body, is_positive, inner_scope, depth, False)
    else:
        is_disequality = is_binary(formula, "!=")
        yield (
            make_binary("==", *formula.children) if is_disequality else formula,
            is_positive != is_disequality,
            is_top_level,
        )
        may_unfold = depth and not elaborator.find_recursive_definition(formula, scope)
        if may_unfold and (body := elaborator.unfold_atom(formula, scope)):
            yield from _iter_literals(shared, body, is_positive, scope, depth - 1, is_top_level and is_positive)


class Instantiator:
    def __init__(self, facts: Facts, is_exhaustive: bool) -> None:
        """With `is_exhaustive`, a suffix may start at a difference, and the sorts of integers are ignored."""
        self._facts = facts
        quantifiers = (facts.get_key(universal.formula) for universal in facts.universals)
        self._sorts = Sorts(() if is_exhaustive else [*(key for key, _ in facts.literals), *quantifiers])
        self._canonicaliser = facts.shared.canonicaliser
        self._matcher = Matcher(self._canonicaliser, facts.aliases, is_exhaustive, facts.term_keys, facts.get_type)
        self._match_cache: dict[Node, tuple[int, list[tuple[Node, PartialBinding]]]] = {}
        self._keys_by_type: dict[tuple[Node, tuple[str, ...], Sort], list[Node]] = {}
        self._typed_keys: list[tuple[Node, Node]] = []
        self._indexed_count = 0  # the terms and variables of the facts when `_typed_keys` was computed

    def find_arguments(
        self, schema: Schema, extra_keys: Sequence[Sequence[Node]] = (), by_type: bool = True
    ) -> list[ScoredArguments]:
        """Return well-typed arguments with their scores, best first. `extra_keys` adds options per variable."""
        weights = [(pattern, self._weigh_matches(pattern)) for pattern in schema.patterns]
        bindings = _join_bindings([matches for _, matches in weights], len(schema.variable_types))
        weights = [(pattern, matches) for pattern, matches in weights if matches or pattern.is_guard]
        scores: dict[tuple[Node, ...], float] = {}
        for binding in [*bindings, PartialBinding()] if by_type else bindings:
            if len(scores) > 4 * LIMITS.binding_beam_width and binding:
                continue
            generics: dict[str, Node] = {}
            bound_types = ((schema.variable_types[int(v[1:])], self._get_type(key)) for v, key in sorted(binding))
            if not all(_accepts_type(expected, actual, schema.generics, generics) for expected, actual in bound_types):
                continue
            completions = self._complete_binding(schema, dict(binding), extra_keys, by_type, (), generics)
            for keys in islice(completions, 4 * LIMITS.typed_argument_count):
                if keys not in scores:
                    scores[keys] = self._score_arguments(keys, weights)
        ranked = sorted(scores, key=lambda keys: -scores[keys])
        return [(scores[keys], tuple(map(self._canonicaliser.get_term, keys))) for keys in ranked]

    def _find_matches(self, pattern: Node) -> list[tuple[Node, PartialBinding]]:
        """Return the keys that match `pattern`, with their bindings. Only keys new since the last call are tested."""
        keys = self._facts.keys_by_head.get(get_head(pattern), ())
        tested_count, matches = self._match_cache.get(pattern, (0, []))
        for key in keys[tested_count:]:
            for binding in islice(self._matcher.match_pattern(pattern, key, {}), LIMITS.pattern_binding_count):
                if named := frozenset(pair for pair in binding.items() if not _is_wildcard(pair[0])):
                    matches.append((key, named))
        self._match_cache[pattern] = len(keys), matches
        return matches

    def _weigh_matches(self, pattern: Pattern) -> dict[PartialBinding, float]:
        facts, weights = self._facts, dict[PartialBinding, float]()
        for key, binding in self._find_matches(pattern.key):
            if pattern.polarity is None:
                weight = SHARED_TERM_SCORE * (GOAL_FACTOR if facts.term_keys[key] else 1)
            elif (complement := (key, not pattern.polarity)) in facts.literals:
                weight = COMPLEMENT_SCORE * (GOAL_FACTOR if facts.literals[complement] else 1)
                if complement not in facts.forced_literals:
                    if (key, pattern.polarity) in facts.forced_literals:
                        continue
                    weight *= UNFORCED_FACTOR
            else:
                continue
            weights[binding] = max(weight * _get_specificity(pattern.key), weights.get(binding, 0))
        return weights

    def _complete_binding(
        self,
        schema: Schema,
        binding: Binding,
        extra_keys: Sequence[Sequence[Node]],
        by_type: bool,
        prefix: tuple[Node, ...],
        generics: dict[str, Node],
    ) -> Iterator[tuple[Node, ...]]:
        """Yield the argument lists that start with `prefix` and agree with `binding`."""
        index, variable_count = len(prefix), len(schema.variable_types)
        if index == variable_count:
            yield prefix
            return
        type_, options = schema.variable_types[index], [binding[f"?{index}"]] if f"?{index}" in binding else []
        if not options and (by_type or (schema.may_fill_by_type and len(binding) + 1 >= variable_count)):
            sort = schema.sorts.get_sort(make_name(f"?{index}"))
            typed_keys = self._find_keys_of_type(types.instantiate_type(type_, generics), schema.generics, sort)
            options = list(dict.fromkeys([*(extra_keys[index] if extra_keys else ()), *typed_keys]))
        for key in options:
            extended = dict(generics)
            if not schema.generics or _accepts_type(type_, self._get_type(key), schema.generics, extended):
                yield from self._complete_binding(schema, binding, extra_keys, by_type, (*prefix, key), extended)

    def _find_keys_of_type(self, type_: Node, generics: tuple[str, ...], sort: Sort) -> list[Node]:
        self._update_typed_keys()
        if (type_, generics, sort) not in self._keys_by_type:
            keys = (key for key, actual in self._typed_keys if _accepts_type(type_, actual, generics, {}, exactly=True))
            keys = (key for key in keys if self._sorts.may_have_sort(key, sort))
            self._keys_by_type[type_, generics, sort] = list(islice(keys, LIMITS.typed_argument_count))
        return self._keys_by_type[type_, generics, sort]

    def _update_typed_keys(self) -> None:
        """Rank all keys: the proof's own variables, then the goal's terms, then the others, smallest first."""
        facts = self._facts
        if self._indexed_count == len(facts.term_keys) + len(facts.scope):
            return
        self._indexed_count = len(facts.term_keys) + len(facts.scope)
        local_keys = dict.fromkeys(facts.get_key(make_name(variable)) for variable in facts.local_names)
        keys = dict.fromkeys([*local_keys, *facts.term_keys, *(facts.get_key(make_name(v)) for v in facts.scope)])
        closed = (key for key in keys if not any(variable[0] == "#" for variable in get_free_names(key)))
        ranked = sorted(closed, key=lambda k: (k not in local_keys, k.size + (0 if facts.term_keys.get(k) else 2)))
        self._typed_keys = [(key, self._get_type(key)) for key in ranked]
        self._keys_by_type.clear()

    def _get_type(self, key: Node) -> Node:
        facts = self._facts
        type_ = facts.get_type(self._canonicaliser.get_term(key))
        is_solved_sum = key.text in ("+", "-") and key not in facts.term_keys
        is_polymorphic_constant = (
            type_.children and not types.is_known(type_) and get_free_names(key).isdisjoint(facts.scope)
        )
        is_untyped_part = not type_ and key.kind in ("field", "arrow")  # of a datatype that a macro declares
        is_callee = key.kind == "name" and key.text not in facts.scope and key not in facts.term_keys
        return (
            _NO_TYPE
            if is_polymorphic_constant
            or is_untyped_part
            or is_callee
            or any(map(self._is_other_variant, key.find("arrow")))
            or (is_solved_sum and not types.is_integer(type_))
            else type_
        )

    def _is_other_variant(self, projection: Node) -> bool:
        """Return whether `projection` reads a field of another variant than its operand certainly has."""
        variant = self._facts.known_variants.get(projection.last_child, "")
        return bool(variant) and projection.text[0].isupper() and not projection.text.startswith(f"{variant}_")

    def _score_arguments(
        self, keys: tuple[Node, ...], weights: list[tuple[Pattern, dict[PartialBinding, float]]]
    ) -> float:
        facts = self._facts
        score = -NODE_PENALTY * sum(key.size for key in keys)
        depth = max((facts.witness_depths.get(v, 0) for key in keys for v in get_free_names(key)), default=0)
        score -= NESTED_WITNESS_PENALTY * max(depth - 1, 0)
        if any(key.text in facts.local_names and not is_placeholder(key.text) for key in keys):
            score += LOCAL_VARIABLE_SCORE
        has_unmet_guard, weak_evidence = False, 0.0
        bindings: dict[frozenset[str], PartialBinding] = {}
        for pattern, matches in weights:
            if (binding := bindings.get(variables := get_variables(pattern.key))) is None:
                binding = frozenset((v, keys[int(v[1:])]) for v in variables if not _is_wildcard(v))
                bindings[variables] = binding
            weight = matches.get(binding, -UNMET_GUARD_PENALTY if pattern.is_guard else 0)
            if binding in matches and len(binding) == len(keys):
                score += pattern.bonus
            if pattern.polarity is None or pattern.key.text in COMPARISONS:
                weak_evidence += weight
            else:
                score += weight
            has_unmet_guard |= weight < 0
        score += pow(weak_evidence, 0.7)  # sublinear, since many weak matches are worth less than their sum
        return score * (UNFORCED_FACTOR if has_unmet_guard else 1) - DUPLICATE_PENALTY * (len(keys) - len(set(keys)))


def _join_bindings(weights: list[dict[PartialBinding, float]], variable_count: int) -> list[PartialBinding]:
    """Return the best consistent unions of up to three bindings, by beam search."""
    width, totals = LIMITS.binding_beam_width, dict[PartialBinding, float]()
    for matches in weights:
        for binding, weight in matches.items():
            totals[binding] = totals.get(binding, 0) + weight
    singles = sorted(totals, key=lambda binding: (-totals[binding], _get_binding_size(binding)))[: 2 * width]

    def get_rank(binding: PartialBinding) -> tuple[float, int]:
        return -sum(totals[single] for single in singles if single <= binding), _get_binding_size(binding)

    beam = singles
    for _ in range(min(variable_count - 1, 2)):
        incomplete = [binding for binding in beam if len(binding) < variable_count][: width // 2]
        unions = (a | b for a in incomplete for b in singles if len(b) < variable_count)
        consistent = (union for union in unions if len(union) == len(dict(union)))
        beam = sorted(dict.fromkeys([*beam, *consistent]), key=get_rank)[: 2 * width]
    return beam


def _accepts_type(
    expected: Node, actual: Node, variables: Collection[str], generics: dict[str, Node], exactly: bool = False
) -> bool:
    """Return whether a term of type `actual` can be coerced to `expected`, binding `variables` in `generics`."""
    expected, actual = types.strip_references(expected), types.strip_references(actual)
    is_generic = expected.text in variables and not types.is_integer(generics.get(expected.text, expected))
    if actual == _NO_TYPE or (is_generic and actual in (types.LITERAL, types.SOME_INTEGER, types.BOOL)):
        return False
    if types.is_integer(expected) and types.is_integer(actual):
        return not exactly or expected == actual or (expected == types.INT and actual in (types.NAT, types.USIZE))
    if types.get_type_name(expected) == "Seq" and types.is_sequence(actual):
        actual = types.get_standard_view_type(actual)
    return (bool(actual) or not exactly) and types.unify_types(expected, actual, variables, generics)


@lru_cache(maxsize=16384)
def _get_specificity(pattern: Node) -> float:
    """Return the factor for a match of `pattern`, which grows with the number of operations in it."""
    operation_count = sum(bool(node.children) for node in pattern.walk())
    if len(pattern.find("call")) > 1:
        return 2.5
    return 0.5 if pattern.size <= 2 else 1.5 if operation_count > 1 else 1


def _is_wildcard(variable: str) -> bool:
    return variable[1] == "_"


def _get_binding_size(binding: PartialBinding) -> int:
    return sum(key.size for _, key in binding)
