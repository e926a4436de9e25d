"""Write sets, facts at a program point, and weakest preconditions."""

import pytest

from verulaw.analysis.accessors import inline_accessors
from verulaw.analysis.forward_analysis import compute_entry_facts
from verulaw.analysis.function_context import FunctionContext
from verulaw.analysis.program_facts import is_stable
from verulaw.analysis.weakest_preconditions import compute_continuations, propagate_postcondition
from verulaw.analysis.write_sets import compute_write_set
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node, parse_expression

PRELUDE = """
struct Pair { a: u8, b: u8 }
impl Pair { fn reset(&mut self) { self.a = 0; } fn read(&self) -> u8 { self.a } }
fn fill(v: &mut Vec<u8>) {}
fn halve(n: u8) -> (r: u8) ensures r <= n { n / 2 }
"""


def build_context(body):
    function = f"fn f(v: &mut Vec<u8>, w: &mut Vec<u8>, p: &mut Pair, mut n: u8) -> (r: u8) {{ {body} }}"
    crate = build_memory_crate({"lib.rs": f"verus! {{ {PRELUDE} {function} }}".encode()}, "lib.rs")
    return FunctionContext(SymbolTable(crate, None), crate.functions[-1])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("n += 1; p.b = n; v[0] = n;", ["n", "p.b", "v"]),
        ("fill(w); p.read();", ["w"]),
        ("p.reset(); v.len();", ["p"]),
        ("v.append(w);", ["v", "w"]),
        ("let alias = &mut n;", ["n"]),
        ("let ghost s = v@.push(1); assert(w@.push(1).len() > 0);", []),
    ],
)
def test_the_write_set_holds_assigned_and_borrowed_places(body, expected):
    context = build_context(body)
    block = context.function.body
    assert list(map(format_node, compute_write_set(context, block.start, block.end))) == expected


def test_entry_facts_come_from_values_contracts_assertions_and_branches():
    context = build_context(
        "let i = 3; let h = halve(n); proof { assert(n != 7); } if n > 9 { return 0; } if n > 1 { loop {} }"
    )
    [loop] = context.function.body.find("loop")
    assert {"i == 3", "h <= n", "n != 7", "n <= 9", "n > 1"} <= set(
        map(format_node, compute_entry_facts(context, loop).facts)
    )


@pytest.mark.parametrize(("formula", "expected"), [("w.len() > 0", True), ("n > 0", False), ("old(v).len() > 0", True)])
def test_a_write_later_in_a_loop_makes_a_precondition_unstable(formula, expected):
    context = build_context("v.push(1); loop { assert(true); n += 1; }")
    [assertion] = context.function.body.find("assert")
    assert is_stable(context, parse_expression(formula), 0, assertion.start) is expected


def test_a_postcondition_is_carried_back_along_each_path():
    context = build_context("while n > 5 { n -= 1; } if n == 0 { return 1; } n += 2; n")
    [loop] = context.function.body.find("loop")
    paths = compute_continuations(context, loop).to_function_exit
    goals = [format_node(propagate_postcondition(context, parse_expression("r < 9"), path)) for path in paths]
    assert goals == ["true", "n + 2 < 9"]


def test_an_accessor_that_delegates_through_a_cast_is_kept():
    source = b"""verus! {
    trait Sized2 { spec fn size(&self) -> int; }
    impl Sized2 for u64 { spec fn size(&self) -> int { 8 } }
    impl Sized2 for usize { spec fn size(&self) -> int { (*self as u64).size() } }
    fn target(count: usize) {}
    }"""
    crate = build_memory_crate({"lib.rs": source}, "lib.rs")
    context, call = FunctionContext(SymbolTable(crate, None), crate.functions[-1]), parse_expression("count.size()")
    assert inline_accessors(context, call, context.scopes.parameters) == call
    delegating = crate.functions[-2]
    assert (
        format_node(context.elaborator.instantiate_erased(delegating, delegating.body, [parse_expression("count")]))
        == "(count as u64).size()"
    )
