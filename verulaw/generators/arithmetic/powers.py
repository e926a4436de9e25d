"""Lemma calls about vstd's `pow`, for code that decrements or halves an exponent, with or without a modulus.

Each polynomial over powers loses its inner reductions, and is then equated with a normal form over the smaller powers.
Two sides of an equation that agree have the same normal form, so the default solver needs only congruence.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice, product

from verulaw.analysis.symbolic_execution import SymbolicExecutor, SymbolicState, is_known
from verulaw.analysis.weakest_preconditions import propagate_postcondition
from verulaw.generators.arithmetic.congruences import REDUCTION_LEMMAS
from verulaw.generators.arithmetic.sites import Site, build_lemma_step, iter_operations
from verulaw.generators.induction.lemma_writer import Conjecture, LemmaWriter, bind_scope
from verulaw.generators.induction.proofs import build_text_snippet
from verulaw.generators.induction.schemes import InductionScheme, LemmaStatement
from verulaw.generators.invariants.goals import erase_clauses, expand_definitions
from verulaw.generators.rule_context import RuleContext
from verulaw.generators.tactics.insertion import InsertionPoint
from verulaw.generators.tactics.script import ScriptWriter, Snippet, Step
from verulaw.limits import LIMITS
from verulaw.logic.algebra import get_integer_value, sort_sum, to_polynomial
from verulaw.logic.formulas import build_implication
from verulaw.logic.terms import get_arguments, get_callee_path, is_binary, iter_subterms, remove_old, replace_arguments
from verulaw.proof.annotation import Annotation
from verulaw.semantics import types
from verulaw.semantics.type_inference import Scope
from verulaw.syntax import Function, Node
from verulaw.syntax.printer import format_isolated_assertion
from verulaw.syntax.terms import build_term, make_name, make_number, replace_terms
from verulaw.syntax.views import Binary, Call, Parameter

RULE_ID = "powers"
_POW_PATH = "vstd::arithmetic::power::pow"
_LEMMA_PARAMETERS = ("base", "exponent")
_SAMPLE_ARGUMENTS = ((3, 4), (5, 3), (7, 0))
_FIRST_ORDER = 2  # after the ghost variables at the same point
_ONE = make_number(1)
_PARAMETER_TYPES = {"i": types.INT, "n": types.NAT}

Elaborate = Callable[[Node, Node], Node | None]
Expansion = tuple[tuple[Node, Node], ...]  # equations that hold in one case, in the order of their substitution


@dataclass(frozen=True)
class _LemmaCall:
    path: str
    signature: str  # a key of `_PARAMETER_TYPES` for each argument
    arguments: tuple[Node, ...]
    guard: Node | None = None


def is_vstd_power(context: RuleContext, term: Node, scope: Scope) -> bool:
    function = context.elaborator.resolve_callee(term, scope) if get_callee_path(term) else None
    return bool(function and function.in_vstd and function.name == "pow")


def is_power(context: RuleContext, term: Node, scope: Scope) -> bool:
    """Return whether `term` calls vstd's `pow`, or a recursive function of the crate that agrees with it on samples."""
    if not get_callee_path(term) or len(get_arguments(term)) != 2:
        return False
    if is_vstd_power(context, term, scope):
        return True
    values = (context.evaluate_constant(replace_arguments(term, map(make_number, pair))) for pair in _SAMPLE_ARGUMENTS)
    return bool(context.elaborator.find_recursive_definition(term, scope)) and all(
        value == base**exponent for value, (base, exponent) in zip(values, _SAMPLE_ARGUMENTS, strict=True)
    )


@lru_cache(maxsize=16)
def _write_equivalence(context: RuleContext, function: Function, path: str) -> tuple[LemmaWriter, list[Annotation]]:
    """Return a lemma that the crate's `function`, called by `path`, is vstd's `pow`. The cache gives it one name."""
    parameter_types = (context.elaborator.resolve_type(Parameter(parameter).type_) for parameter in function.parameters)
    parameters = dict(zip(_LEMMA_PARAMETERS, parameter_types, strict=True))
    base, exponent = map(make_name, parameters)
    previous = build_term("$0 - 1", exponent)
    claim = build_term("$0($2, $3) == $1($2, $3)", path, _POW_PATH, base, exponent)
    requires = () if types.is_unsigned(parameters[exponent.text]) else (build_term("0 <= $0", exponent),)
    scheme = InductionScheme((exponent,), (((build_term("0 < $0", exponent),), ((exponent.text, previous),)),))
    factors = f"base as int, {_POW_PATH}(base as int, (exponent - 1) as nat)"
    steps = f"reveal({_POW_PATH});", f"vstd::arithmetic::mul::lemma_mul_is_commutative({factors});"
    statement = LemmaStatement(parameters, requires, (claim,))
    lemma = LemmaWriter(context, Conjecture(f"{function.name}_is_pow", statement, scheme, steps=steps))
    return lemma, lemma.build_annotations()


def describe_result_powers(context: RuleContext) -> Iterator[Annotation]:
    """Yield the steps for the powers in the weakest preconditions of a body without loops."""
    function, scope = context.function, context.scopes.parameters
    if function.mode != "exec" or function.body.find("loop"):
        return
    ensures = expand_definitions(context, erase_clauses(context, context.contract.ensures), scope)
    if not (ensures := [e for e in ensures if any(is_power(context, call, scope) for call in e.find("call"))]):
        return
    paths = SymbolicExecutor(context).execute_block(function.body.children, [SymbolicState()])
    claims = [propagate_postcondition(context, clause, path) for clause in ensures for path in paths]
    formulas = [context.replace_parameter_copies(claim).rewrite(remove_old) for claim in (*ensures, *claims)]
    point = InsertionPoint.at_start(function.body)
    yield from write_power_steps(context, formulas, scope, bind_scope(context, scope), point)


def write_power_steps(
    context: RuleContext, formulas: Iterable[Node], scope: Scope, elaborate: Elaborate, point: InsertionPoint
) -> list[Annotation]:
    """Return the steps at `point` that relate the powers in the erased `formulas`, and the new lemmas they call."""
    formulas, lemma_items, equivalences = list(formulas), list[Annotation](), list[Step]()
    renamed: dict[Node, Node] = {}
    for call in dict.fromkeys(call for formula in formulas for call in formula.find("call")):
        function = context.elaborator.resolve_callee(call, scope)
        if function and not function.in_vstd and is_power(context, call, scope) and _has_halving(context):
            lemma, items = _write_equivalence(context, function, get_callee_path(call))
            text = lemma.format_call(dict(zip(_LEMMA_PARAMETERS, get_arguments(call), strict=True)), elaborate)
            if items and text:
                renamed[Call(call).callee] = make_name(_POW_PATH)
                lemma_items += items
                equivalences.append(Step(build_text_snippet(text), RULE_ID))
    facts = _PowerFacts(partial(is_vstd_power, context, scope=scope), (replace_terms(f, renamed) for f in formulas))
    identities = (elaborate(identity, types.BOOL) for identity in dict.fromkeys(facts.iter_identities()))
    template = format_isolated_assertion("{}", "nonlinear_arith", [])
    assertions = [
        Step(Snippet(template, (identity,)), RULE_ID, is_isolated=True)
        for identity in islice(filter(None, identities), LIMITS.max_arithmetic_hints)
    ]
    calls = (step for call in facts.calls for step in _build_call_step(call, elaborate))
    steps = [*equivalences, *calls, *assertions]
    writer = ScriptWriter(context.function.file)
    return [*dict.fromkeys(lemma_items), *writer.write_steps(steps, point, context.used_names, _FIRST_ORDER)]


def is_modular_exponentiation(context: RuleContext, sites: list[Site]) -> bool:
    """Return whether the code halves a number, and a specification has the remainder of a power."""
    remainders = (spec for site in sites for spec in site.specs if is_binary(spec.term, "%"))
    has_residue = any(is_power(context, call, spec.scope) for spec in remainders for call in spec.term.find("call"))
    return has_residue and context.function.mode == "exec" and _has_halving(context)


def _has_halving(context: RuleContext) -> bool:
    """Code that only counts its exponent follows the recursion of the crate's function, and needs no lemma."""
    operations = (node for operation in iter_operations(context.function.body) for node in operation.walk())
    return any(is_binary(node, "/", ">>") and _is_half(node, Binary(node).left) for node in operations)


def _build_call_step(call: _LemmaCall, elaborate: Elaborate) -> Iterator[Step]:
    arguments = list(map(elaborate, call.arguments, map(_PARAMETER_TYPES.__getitem__, call.signature)))
    if all(arguments):
        step = build_lemma_step(RULE_ID, "vstd::arithmetic", call.path, *filter(None, arguments))
        guard = call.guard and elaborate(call.guard, types.BOOL)
        yield Step(Snippet("if {} {{", (guard,)), RULE_ID, [step]) if guard else step


class _PowerFacts:
    def __init__(self, is_power: Callable[[Node], bool], formulas: Iterable[Node]) -> None:
        self._is_power = is_power
        self.calls: dict[_LemmaCall, None] = {}  # complete once `iter_identities` has been consumed
        self._polynomials: dict[tuple[Node, Node | None], None] = {}  # without reductions, each with its modulus
        covered = set[Node]()
        for term in dict.fromkeys(term for formula in formulas for term in iter_subterms(formula)):
            is_arithmetic = is_binary(term, "%", *REDUCTION_LEMMAS) or is_power(term)
            if is_arithmetic and term not in covered and is_known(term) and self._find_powers(term):
                covered.update(node for child in term.children for node in child.walk() if not is_binary(node, "%"))
                self._add_polynomial(term)
        self._powers = list(dict.fromkeys(p for term, _ in self._polynomials for p in self._find_powers(term)))

    def _find_powers(self, term: Node) -> list[Node]:
        return list(dict.fromkeys(filter(self._is_power, term.find("call"))))

    def _call_lemma(self, path: str, signature: str, *arguments: Node, guard: Node | None = None) -> None:
        self.calls[_LemmaCall(path, signature, arguments, guard)] = None

    def _add_polynomial(self, term: Node) -> None:
        if not is_binary(term, "%"):
            self._polynomials[term, None] = None
            return
        dividend, modulus = term.children
        self._call_lemma("div_mod::lemma_mod_bound", "ii", dividend, modulus)
        self._polynomials[self._remove_reductions(dividend, modulus), modulus] = None

    def _remove_reductions(self, term: Node, modulus: Node) -> Node:
        """Return `term` without remainders by `modulus`, and call the lemmas that show the two to be congruent."""
        if is_binary(term, "%") and Binary(term).right == modulus:
            self._call_lemma("div_mod::lemma_mod_twice", "ii", *term.children)
            return self._remove_reductions(Binary(term).left, modulus)
        if is_binary(term, *REDUCTION_LEMMAS):
            plain = term.with_children([self._remove_reductions(operand, modulus) for operand in term.children])
            lemma, _ = REDUCTION_LEMMAS[term.text]
            for form in (plain, term) if plain != term else ():
                self._call_lemma(f"div_mod::{lemma}", "iii", *form.children, modulus)
            return plain
        if self._is_power(term):
            base, exponent = get_arguments(term)
            plain = replace_arguments(term, (self._remove_reductions(base, modulus), exponent))
            for form in (plain, term) if plain != term else ():
                self._call_lemma("power::lemma_pow_mod_noop", "ini", *get_arguments(form), modulus)
            return plain
        return term

    def iter_identities(self) -> Iterator[Node]:
        """Yield that each polynomial has its normal form, in each case of the expansion of its powers."""
        for term, modulus in self._polynomials:
            powers = self._find_powers(term)
            for cases in product(*(list(self._iter_expansions(power, modulus)) for power in powers)):
                equations, expanded = [equation for case in cases for equation in case], term
                for power, value in equations:
                    expanded = replace_terms(expanded, {power: value})
                normal_form = sort_sum(expanded)
                if modulus and not self._find_powers(normal_form):
                    guard = build_term("0 <= $0 < $1", normal_form, modulus)
                    self._call_lemma("div_mod::lemma_small_mod", "nn", normal_form, modulus, guard=guard)
                if normal_form != term and (term not in powers or len(equations) > 1):
                    premises = (build_term("$0 == $1", *equation) for equation in equations)
                    yield build_implication(premises, build_term("$0 == $1", term, normal_form))

    def _iter_expansions(self, power: Node, modulus: Node | None) -> Iterator[Expansion]:
        base, exponent = get_arguments(power)

        def raise_base(other_exponent: Node) -> Node:
            return replace_arguments(power, (base, other_exponent))

        def split_exponent(whole: Node, left: Node, right: Node) -> tuple[Node, Node]:
            self._call_lemma("power::lemma_pow_adds", "inn", base, left, right)
            return whole, build_term("$0 * $1", raise_base(left), raise_base(right))

        if is_binary(base, "*"):
            self._call_lemma("power::lemma_pow_distributes", "iin", *base.children, exponent)
            factors = (replace_arguments(power, (factor, exponent)) for factor in base.children)
            yield ((power, build_term("$0 * $1", *factors)),)
            return
        yield ()
        self._call_lemma("power::lemma_pow0", "i", base)
        self._call_lemma("power::lemma_pow1", "i", base)
        unit = raise_base(_ONE), base
        for other_base, other in dict.fromkeys(map(get_arguments, self._powers)):
            if _is_half(other, exponent):
                double = build_term("$0 + $0", other)
                yield (split_exponent(power, other, other),)
                yield split_exponent(power, double, _ONE), split_exponent(raise_base(double), other, other), unit
                self._order_powers(base, double, exponent, modulus)
            elif (to_polynomial(exponent) - to_polynomial(other)).constant == 1:
                yield split_exponent(power, other, _ONE), unit
            if other_base == base and other != exponent:
                self._order_powers(base, other, exponent, modulus)
        if not any(_is_half(exponent, other) for _, other in map(get_arguments, self._powers)):
            yield ((power, _ONE),)
            yield from [((power, base),)] if modulus and (power, modulus) in self._polynomials else []

    def _order_powers(self, base: Node, low: Node, high: Node, modulus: Node | None) -> None:
        """Without a modulus, a bound on the larger power is what rules out overflow."""
        if not modulus and not _is_half(high, low) and ((to_polynomial(high) - to_polynomial(low)).constant or 0) >= 0:
            guard = build_term("0 < $0 && 0 <= $1 <= $2", base, low, high)
            self._call_lemma("power::lemma_pow_positive", "in", base, low, guard=guard)
            self._call_lemma("power::lemma_pow_increases", "nnn", base, low, high, guard=guard)


def _is_half(half: Node, whole: Node) -> bool:
    """Return whether `half` is `whole / 2` or `(whole - 1) / 2`, or the equivalent shift."""
    if not is_binary(half, "/", ">>") or get_integer_value(Binary(half).right) != (2 if half.text == "/" else 1):
        return False
    return (to_polynomial(whole) - to_polynomial(Binary(half).left)).constant in (0, 1)
