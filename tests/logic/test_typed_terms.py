"""What the types of a function's variables determine about its terms."""

import pytest

from tests.generators.programs import build_context
from verulaw.generators.invariants.intervals import Intervals
from verulaw.syntax import format_node, parse_expression
from verulaw.syntax.terms import build_term

CONTEXT = build_context("""
    use std::collections::{HashMap, VecDeque};
    mod sizes { pub closed spec fn get_size(flag: bool) -> int { if flag { 9 } else { 4 } } }
    use sizes::get_size;
    fn f(rows: Vec<Vec<u8>>, row: Vec<u8>, queue: VecDeque<u16>, table: HashMap<u8, u32>, flag: bool) {}""")
ELABORATOR, SCOPE = CONTEXT.elaborator, CONTEXT.scopes.parameters


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("row.pop()", "u8"),
        ("queue.pop_front()", "u16"),
        ("table.remove(&1)", "u32"),
        ("table.insert(1, 2)", "u32"),
        ("table.get(&1)", "&"),
    ],
)
def test_a_method_of_a_standard_collection_returns_an_option(call, expected):
    type_ = ELABORATOR.infer_type(parse_expression(call), SCOPE)
    assert (type_.text, type_.last_child.text) == ("Option", expected)


@pytest.mark.parametrize("equation", ["rows[0] == row", "rows[0]@ == row@"])
def test_stored_vectors_are_compared_by_view_only_if_the_source_does(equation):
    erased = ELABORATOR.erase_coercions(parse_expression(equation), SCOPE)
    assert format_node(ELABORATOR.elaborate_term(erased, SCOPE)).replace("=~=", "==") == equation


def test_a_closed_function_is_bounded_by_twice_its_largest_value():
    assert Intervals(CONTEXT, SCOPE, []).get_interval(build_term("get_size(flag)")) == (0, 18)
