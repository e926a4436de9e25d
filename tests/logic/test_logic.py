"""Each rewrite preserves the value that the interpreter computes on random terms and states."""

from random import Random

import pytest

from verulaw.interpreter import Interpreter, Undefined
from verulaw.logic.algebra import compute_null_space, simplify_sums, to_polynomial
from verulaw.logic.elaboration import Elaborator
from verulaw.logic.formulas import build_conjunction, get_conjuncts, negate_formula
from verulaw.logic.sequences import find_slice_identities
from verulaw.logic.suffix_functions import SuffixFunctions
from verulaw.project.load import build_memory_crate
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node, parse_expression
from verulaw.syntax.terms import build_term

SOURCE = b"""verus! {
spec fn total(s: Seq<u8>, upto: nat) -> int { 0 }
fn code(n: u8) -> u8 { n }
fn f(v: &Vec<u8>, w: &mut Vec<u8>, text: &str, i: usize, r: &u32) {}
}"""
CRATE = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
FUNCTION, SYMBOL_TABLE = CRATE.functions[-1], SymbolTable(CRATE, None)
MACHINE, SCOPE = Interpreter(CRATE, FUNCTION), ScopeAnalysis(SYMBOL_TABLE, FUNCTION).parameters


def generate_sum(random, depth=3):
    if not depth or random.random() < 0.2:
        return random.choice(["a", "b", "c", "0", "1", "2", "7"])
    return f"({generate_sum(random, depth - 1)} {random.choice('+-*')} {generate_sum(random, depth - 1)})"


def generate_formula(random, depth=3):
    if not depth:
        operator = random.choice(["<", "<=", "==", "!=", ">"])
        return f"({generate_sum(random, 1)} {operator} {generate_sum(random, 1)})"
    templates = [
        "({} && {})",
        "({} || {})",
        "({} ==> {})",
        "(forall|c: int| 0 <= c < 3 ==> ({} || {}))",
        "(!{} && {})",
    ]
    return random.choice(templates).format(generate_formula(random, depth - 1), generate_formula(random, depth - 1))


def parse_erased(text):
    return Elaborator(SYMBOL_TABLE, FUNCTION).erase_coercions(parse_expression(text), SCOPE)


@pytest.mark.parametrize("seed", range(40))
def test_rewrites_preserve_the_value(seed):
    random = Random(seed)
    term, claim = parse_erased(generate_sum(random)), parse_erased(generate_formula(random))
    for _ in range(5):
        state = {name: random.randint(-3, 3) for name in "abc"}
        assert {
            MACHINE.evaluate_expression(form, state) for form in (simplify_sums(term), to_polynomial(term).to_term())
        } == {MACHINE.evaluate_expression(term, state)}
        assert MACHINE.evaluate_expression(negate_formula(claim), state) != MACHINE.evaluate_expression(claim, state)
        assert MACHINE.evaluate_expression(
            build_conjunction(get_conjuncts(claim)), state
        ) == MACHINE.evaluate_expression(claim, state)


@pytest.mark.parametrize("seed", range(40))
def test_identities_of_slices_hold_wherever_both_sides_are_defined(seed):
    random, text = Random(seed), "s"
    for _ in range(3):
        text += random.choice([".take(a)", ".skip(b)", ".subrange(b, a)", ".drop_last()", ".drop_first()", ".push(9)"])
    for left, right in find_slice_identities(parse_expression(text)):
        for a, b in ((6, 1), (5, 0), (3, 1)):
            state = {"s": tuple(range(8)), "a": a, "b": b}
            try:
                values = [MACHINE.evaluate_expression(form, state) for form in (left, right)]
            except Undefined:
                continue
            assert values[0] == values[1], f"{format_node(left)} is not {format_node(right)}"


def test_drop_last_of_a_prefix_is_a_shorter_prefix():
    [(_, simpler)] = find_slice_identities(parse_expression("s.take(i + 1).drop_last()"))
    assert format_node(simpler) == "s.take(i)"


def test_the_null_space_has_the_only_relation():
    assert compute_null_space([(1, n, n * n, n * (n + 1) // 2) for n in range(8)], 4) == [[0, -1, -1, 2]]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("total(v@, i as nat) == v[i] as u64", "total(v@, i as nat) == v[i as int]"),
        ("final(w)@ == old(w)@", "w@ =~= old(w)@"),
        ("text.unicode_len() > *r as usize", "text@.len() > *r"),
        ("forall|k: int| v@[k] < v@[k + 1]", "forall|k: int| v[k] < #[trigger] v[k + 1]"),
        ("unknown > 0", None),
        ("code(1) == 1", None),
        ("forall|k: int| k < i", None),
        ("Ghost(Seq::empty())@.len() < i", None),
        ("Ghost(i)@ < 3", "i < 3"),
    ],
)
def test_an_erased_term_elaborates_to_a_typed_spec_or_none(source, expected):
    result = Elaborator(SYMBOL_TABLE, FUNCTION).elaborate_term(parse_erased(source), SCOPE)
    assert (result and format_node(result)) == expected


def test_a_suffix_function_is_recognised_by_its_equation():
    source = b"""verus! {
    struct Stream<T> { read: spec_fn(nat) -> T }
    impl<T> Stream<T> {
        spec fn head(self) -> T { (self.read)(0) }
        spec fn second(self) -> T { (self.read)(1) }
        spec fn drop(self, count: nat) -> Self { Stream { read: |index: nat| (self.read)(count + index) } }
        spec fn stride(self, count: nat) -> Self { Stream { read: |index: nat| (self.read)(count * index + 1) } }
    }
    }"""
    symbol_table = SymbolTable(build_memory_crate({"lib.rs": source}, "lib.rs"), None)
    functions = SuffixFunctions(symbol_table, symbol_table.crate.functions)
    assert functions.names == {"drop"}
    for term, expected in [("s.drop(2).drop(3).second()", "s.drop(6).head()"), ("s.drop(0).stride(0)", "s.stride(0)")]:
        assert build_term(term).rewrite(functions.canonicalise_root) == build_term(expected)
