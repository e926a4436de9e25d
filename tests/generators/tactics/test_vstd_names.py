"""The vstd items that tactics name exist in the installed release."""

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.semantics.premise_selection import select_groups
from verulaw.semantics.symbol_table import SymbolTable

pytestmark = pytest.mark.verus

LEMMAS = [
    "vstd::set_lib::lemma_len_subset",
    "vstd::set_lib::lemma_set_intersect_union_lens",
    "vstd::arithmetic::div_mod::lemma_fundamental_div_mod",
    "vstd::arithmetic::div_mod::lemma_mod_multiples_basic",
    "vstd::seq_lib::Seq::lemma_filter_contains_rev",
]


def test_the_named_lemmas_are_in_the_index(runner):
    symbol_table = SymbolTable(build_memory_crate({"lib.rs": b""}, "lib.rs"), runner.vstd)
    for path in LEMMAS:
        assert path in ["::".join(lemma.path) for lemma in symbol_table.find_vstd_functions(path.rpartition("::")[2])]


@pytest.mark.parametrize(
    ("type_name", "methods", "expected"),
    [
        ("Seq", {"contains", "take"}, "vstd::seq_lib::group_seq_properties"),
        ("Set", {"len", "disjoint", "union"}, "vstd::set_lib::group_set_properties"),
        ("Map", {"union_prefer_right", "insert"}, "vstd::map_lib::group_map_union"),
        ("Multiset", {"count", "len"}, "vstd::multiset::group_multiset_properties"),
    ],
)
def test_the_best_broadcast_group_is_about_the_goal(runner, type_name, methods, expected):
    symbol_table = SymbolTable(build_memory_crate({"lib.rs": b""}, "lib.rs"), runner.vstd)
    assert select_groups(symbol_table, methods, {type_name})[0] == expected
