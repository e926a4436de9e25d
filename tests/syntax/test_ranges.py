import pytest

from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.range_style import apply_range_style, get_range_style_methods
from verulaw.syntax import format_node, parse_expression
from verulaw.syntax.ranges import desugar_ranges, resugar_ranges


@pytest.mark.parametrize(
    ("written", "desugared"),
    [
        ("s[a..b]", "s.subrange(a as int, b as int)"),
        ("s[0..n - 1]", "s.subrange(0, n - 1)"),
        ("v@[..i + 1]", "v@.take((i + 1) as int)"),
        ("s[s[1..][0]..]", "s.skip(s.skip(1)[0] as int)"),
    ],
)
def test_desugaring_and_resugaring_are_inverse(written, desugared):
    assert format_node(desugar_ranges(parse_expression(written))) == desugared
    assert resugar_ranges(desugared) == written


@pytest.mark.parametrize(
    ("written", "desugared"),
    [
        ("s[..=j]", "s.take((j + 1) as int)"),
        ("s[i as int..=j - 1]", "s.subrange(i as int, j - 1 + 1)"),
        ("s[..]", "(s)"),
    ],
)
def test_inclusive_and_full_ranges_are_desugared(written, desugared):
    assert format_node(desugar_ranges(parse_expression(written))) == desugared


def test_resugaring_keeps_open_blocks_literals_and_other_methods():
    text = 'assert(s.take(i).skip(1) == f(".take(2)")) by {'
    assert resugar_ranges(text, ["take"]) == 'assert(s[..i].skip(1) == f(".take(2)")) by {'


def load_source(text):
    return build_memory_crate({"lib.rs": b"verus! { %s }" % text}, "lib.rs")


def test_only_ghost_code_is_desugared_and_spans_are_kept():
    crate = load_source(b"""fn f(v: &[u8]) requires v@[..1] == v@[1..] {
        let w = &v[1..2]; let ghost g = v@[..2]; proof { h(v@[..3]); } k(&v[..4], Ghost(v@[..5]));
        loop invariant v@[..6] == g { assert(v@[..7] == g); }
    }""")
    [function] = crate.functions
    calls = [crate.get_text("lib.rs", node) for node in function.node.find("method")]
    assert calls == ["v@[..1]", "v@[1..]", "v@[..2]", "v@[..3]", "v@[..5]", "v@[..6]", "v@[..7]"]
    assert [format_node(node) for node in function.node.find("index")] == ["v[1..2]", "v[..4]"]
    assert function.verbatim.node in crate.get_tree("lib.rs").walk()


def test_call_style_header_is_ghost_code():
    [function] = load_source(b"fn f(v: &[u8]) { requires(p(v@[1..])); }").functions
    assert list(map(format_node, function.get_clauses("requires"))) == ["p(v@.skip(1))"]


def test_range_syntax_that_the_crate_overloads_is_not_desugared():
    crate = load_source(b"spec fn f(r: R) -> R { r[..1] } impl R { spec fn spec_index_range_to(self, j: int) -> R; }")
    assert not crate.functions[0].node.find("method")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b"spec fn f() -> bool { s[..1] == s.skip(1) }", ["subrange", "take", "skip"]),
        (b"spec fn f() -> bool { s[..1] == s.skip(1).take(2) }", []),
        (b"fn f() { &v[..1]; }", []),
        (b"spec fn f() -> S { s[..1] } impl T { fn take(self, n: u8) {} }", ["subrange", "skip"]),
    ],
)
def test_style_follows_the_file(source, expected):
    assert get_range_style_methods(load_source(source), "lib.rs") == expected


def test_restyled_step_keeps_its_restyled_parent():
    block = Annotation(AnnotationKind.BEFORE, "lib.rs", 0, 1, "assert(s.take(i as int) == t) by {")
    step = Annotation(AnnotationKind.INSIDE, "lib.rs", 0, 1, "lemma(s.skip(1));", block)
    new_block, new_step = apply_range_style(load_source(b"spec fn f() -> S { s[1..] }"), (block, step))
    assert (new_block.text, new_step.text) == ("assert(s[..i] == t) by {", "lemma(s[1..]);")
    assert new_step.parent is new_block
