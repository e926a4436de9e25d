import pytest

from verulaw.project.load import build_memory_crate
from verulaw.semantics.lemma_search import search_lemmas
from verulaw.semantics.premise_selection import score_premises, select_lemmas
from verulaw.semantics.scopes import ScopeAnalysis
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import format_node, parse_expression

SOURCE = b"""use vstd::prelude::*;
use vstd::arithmetic::power::pow as power;
use vstd::multiset::Multiset as Bag;
use vstd::simple_pptr::*;
verus! { proof fn target(s: Seq<u8>, bag: Bag<u8>, p: PointsTo<u8>, q: vstd::raw_ptr::PointsTo<u8>) {} }"""


def test_rare_shared_symbols_weigh_most():
    premises = {name: frozenset(name.split()) for name in ("len", "filter", "len map", "len push", "filter map", "add")}
    scores = score_premises({"len", "filter"}, premises)
    assert scores["filter"] > scores["len"] > scores["len map"]
    assert "add" not in scores


@pytest.mark.verus
async def test_vstd_names_resolve_through_the_prelude_and_aliases(runner):
    crate = build_memory_crate({"lib.rs": SOURCE}, "lib.rs")
    symbol_table, [target] = SymbolTable(crate, runner.vstd), crate.functions
    inferrer = ScopeAnalysis(symbol_table, target)
    expected_types = {"power(2, 3)": "int", "bag.count(1)": "nat", "s.take(1)": "Seq<u8>", "Seq::len(s)": "nat"}
    assert {
        e: format_node(inferrer.infer_type(parse_expression(e), inferrer.parameters)) for e in expected_types
    } == expected_types
    methods = (
        inferrer.resolve_callee(parse_expression(call), inferrer.parameters) for call in ("p.value()", "q.value()")
    )
    assert [method.module for method in methods] == [("vstd", "simple_pptr"), ("vstd", "raw_ptr")]
    assert symbol_table.resolve_function("pow", target) is None
    assert len(symbol_table.find_lemmas_about({"subrange", "take", "skip"})) >= 40
    best_lemma, *_ = select_lemmas(symbol_table, {"subrange", "len"}, target)
    assert "subrange" in " ".join(map(format_node, best_lemma.get_clauses("ensures")))


@pytest.mark.verus
async def test_lemma_search_reads_range_syntax(runner):
    lemmas = search_lemmas("s[a..b][i] == s[a + i]", None, runner.vstd, 5)
    assert lemmas == search_lemmas("s.subrange(a as int, b as int)[i] == s[a + i]", None, runner.vstd, 5)
    assert all("subrange" in " ".join(lemma.ensures) for lemma in lemmas)
    assert len(lemmas) == 5
