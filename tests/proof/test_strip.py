import pytest

from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.proof.strip import build_proof_removal_edits

FILE = "lib.rs"


def strip_proof(text):
    crate = build_memory_crate({FILE: f"verus! {{\n{text}\n}}".encode()}, FILE)
    edited = EditedFiles(crate.files, build_proof_removal_edits(crate, crate.functions[-1]))
    return edited.files.get(FILE, crate.files[FILE]).decode()[9:-2]


def test_proof_lines_are_removed_entirely():
    text = """fn f(n: u8) -> (r: u8)
    ensures r == n,
    decreases n,
{
    let ghost start = 0int;
    let mut i = 0;
    while i < n
        invariant
            i <= n,
        decreases n - i,
    {
        proof {
            lemma(i);
            assert(true);
        }
        i += 1;
    }
    assert(i == n);
    i
}"""
    assert strip_proof(text) == (
        "fn f(n: u8) -> (r: u8)\n    ensures r == n,\n{\n    let mut i = 0;\n    while i < n\n  "
        "  {\n        i += 1;\n    }\n    i\n}"
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("proof fn f() decreases 1int { if a { g(); } assert(b); }", "proof fn f() { }"),
        (
            "proof fn f(tracked m: &mut M, tracked t: T) { assert(b); m.tracked_insert(0, t); g(); }",
            "proof fn f(tracked m: &mut M, tracked t: T) { m.tracked_insert(0, t); }",
        ),
        (
            "fn f(x: u8) { if x > 0 { let ghost x = None; g(); } h(x); }",
            "fn f(x: u8) { if x > 0 { g(); } h(x); }",
        ),
        ("proof fn f() -> int { let a = 1; let b = 2; g(); a + 1 }", "proof fn f() -> int { let a = 1; a + 1 }"),
        (
            "fn f() { let ghost mut a = 1; let ghost b = 2; proof { a = 3; g(); } h(Ghost(a)); }",
            "fn f() { let ghost mut a = 1; proof { a = 3; } h(Ghost(a)); }",
        ),
        (
            "fn f(c: &mut C) { let ghost k = 1; proof { c.model@ = k; assert(true); } assume(p()); }",
            "fn f(c: &mut C) { let ghost k = 1; proof { c.model@ = k; } assume(p()); }",
        ),
        (
            "fn f(b: bool) { match b { true => assert(b), _ => g() } }",
            "fn f(b: bool) { match b { true => {}, _ => g() } }",
        ),
        (
            "spec fn f(n: int) -> int decreases n when n > 0 { 1 }",
            "spec fn f(n: int) -> int decreases n when n > 0 { 1 }",
        ),
    ],
)
def test_required_ghost_code_is_kept(text, expected):
    assert strip_proof(text) == expected
