from verulaw.project.load import build_memory_crate
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.render import render_annotations
from verulaw.search.shared_items import share_items

CRATE = build_memory_crate({"lib.rs": b"verus! {\nproof fn first() {}\nproof fn second() {}\n}\n"}, "lib.rs")
ITEMS = """spec fn bound() -> int { 1 }
proof fn inner() {}
proof fn helper() ensures bound() > 0 { inner(); }
"""


def render_both_proofs(second_items):
    first, second = (
        extract_annotations(CRATE, function, f"{items}proof fn {function.name}() {{ helper(); }}").annotations
        for function, items in zip(CRATE.functions, (ITEMS, second_items), strict=True)
    )
    shared = share_items(CRATE, second, [first])
    return [render_annotations(CRATE, proof).files["lib.rs"].decode() for proof in (shared, (*first, *shared))]


def test_lemma_with_same_statement_is_defined_once():
    alone, both = render_both_proofs(ITEMS.replace("inner();", "assert(true);"))
    for text in (alone, both):
        assert [text.count(f"fn {name}(") for name in ("bound", "inner", "helper")] == [1, 1, 1]


def test_lemma_about_another_definition_is_renamed():
    _, both = render_both_proofs(ITEMS.replace("{ 1 }", "{ 2 }"))
    assert [both.count(f"fn {name}(") for name in ("bound", "bound1", "helper", "helper1", "inner")] == [1] * 5
    assert "bound1() > 0" in both and "helper1();" in both
