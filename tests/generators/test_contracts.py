"""Contract inference and implication checks."""

import pytest

from verulaw.generators.contracts.contract_target import ContractTarget
from verulaw.generators.contracts.implication_check import Implication, check_implications
from verulaw.generators.contracts.postconditions import infer_postconditions
from verulaw.generators.contracts.preconditions import PreconditionInference
from verulaw.project.load import build_memory_crate
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import Node, format_node, parse_expression


def strip_triggers(node):
    def strip_trigger(item):
        if item.kind == "quant":
            return item.with_children((item.children[0], Node("list"), item.children[2]))
        return item.children[0] if item.kind == "trigger" else item

    return node.rewrite(strip_trigger)


def make_target(code):
    crate = build_memory_crate({"lib.rs": f"use vstd::prelude::*; verus! {{ {code} }}".encode()}, "lib.rs")
    return ContractTarget(SymbolTable(crate, None), next(item for item in crate.functions if item.name == "f"))


def format_clauses(clauses):
    return clauses and [format_node(strip_triggers(item)) for item in clauses]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "fn f(v: &[u8]) -> bool { for i in 0..v.len() { if v[i] > 9 { return false; } } true }",
            ["result == (forall|k: int| 0 <= k < v.len() ==> v[k] <= 9)"],
        ),
        (
            "spec fn evens(s: Seq<u8>) -> nat { s.filter(|x: u8| x % 2 == 0).len() }"
            "fn f(v: &Vec<u8>) -> (n: usize) { let mut n = 0; for x in v.iter() { if *x % 2 == 0 { n += 1; } } n }",
            ["n == evens(v@)"],
        ),
        (
            "struct C { hits: u8, max: u8 } impl C { fn f(&mut self) requires old(self).hits < 9 { self.hits += 2; } }",
            ["final(self).hits == old(self).hits + 2", "final(self).max == old(self).max"],
        ),
    ],
)
def test_the_best_postcondition_rejects_every_mutant(code, expected):
    best = infer_postconditions(make_target(code))[0]
    assert sorted(format_clauses(best.clauses)) == expected and best.killed_mutant_count == best.mutant_count > 0


def test_nothing_is_added_to_a_complete_contract():
    assert infer_postconditions(make_target("fn f(x: u8) -> (r: u8) ensures r == x / 2 { x / 2 }")) == []


def test_false_proposals_are_dropped_and_weak_ones_rank_low():
    proposals = [([parse_expression(text)], 9) for text in ("r <= x", "r == x")]
    ranked = [
        format_clauses(item.clauses)
        for item in infer_postconditions(make_target("fn f(x: u8) -> (r: u8) { x / 2 }"), proposals=proposals)
    ]
    assert ranked[0] == ["r == x / 2"] and ["r <= x"] in ranked and ["r == x"] not in ranked


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("fn f(a: u8, b: u8) -> u8 { if a > 5 { a - b } else { 0 } }", ["a > 5 ==> b <= a"]),
        (
            "fn f(a: &[u8], b: &[u8]) { let mut i = 0; while i < a.len() { let q = a[i] / b[i]; i += 1; } }",
            ["a.len() <= b.len()", "forall|k: int| 0 <= k < a.len() ==> b[k] != 0"],
        ),
        ("fn g(n: u8) requires n % 4 == 1 { } fn f(x: u8) { g(x / 2) }", ["x / 2 % 4 == 1"]),
        ("fn f(a: u8) -> u8 { a / 2 }", []),
        ("fn f(a: Option<u8>) -> u8 { match a { Some(n) => 9 / n, None => 0 } }", ["a is Some ==> a->Some_0 != 0"]),
        ("fn f(a: u8) -> u8 { 7 / a } #[verifier::external] fn test() { assert_eq!(f(0), 1); }", None),
        ("fn f(v: &[u8]) -> (r: u8) ensures forall|i: int| 0 <= i < v.len() ==> v[i] <= r { for x in v { } 0 }", None),
    ],
)
def test_preconditions_are_weak_admit_the_crates_calls_and_hide_no_bug(code, expected):
    assert format_clauses(PreconditionInference(make_target(code)).infer_clauses()) == expected


@pytest.mark.verus
@pytest.mark.anyio
async def test_verus_detects_contradictions_trivial_clauses_and_implications(runner):
    target = make_target("fn f(v: &mut Vec<u8>, n: u8) -> u8 requires n > 3 { 0 }")
    false, small, large, known, some, other, typo = (
        [parse_expression(text)]
        for text in ("false", "n < 2", "n > 9", "result <= 255", "final(v).len() > n", "final(v).len() > 1", "n.nope")
    )
    implications = [
        Implication(small, false),
        Implication(large, false),
        Implication(goal_ensures=known),
        Implication(goal_ensures=typo),
    ]
    implications += [
        Implication(assumed_ensures=some, goal_ensures=other),
        Implication(assumed_ensures=other, goal_ensures=some),
    ]
    assert await check_implications(target, runner, implications, ()) == [True, False, True, None, True, False]
