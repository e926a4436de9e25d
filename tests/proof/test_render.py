import pytest

from verulaw.project.edits import Edit, EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.guard import find_violation
from verulaw.proof.render import ACTIVATION_FUNCTION, build_edits, render_annotations

FILE = "lib.rs"
TASK = """use vstd::prelude::*;
verus! {
fn count(n: u8) -> (r: u8)
    ensures
        r == n,
{
    let mut i = 0; // from nothing
    while i < n {
        i += 1;
    }
    i
}
}
"""
PROVED = """use vstd::prelude::*;
verus! {
fn count(n: u8) -> (r: u8)
    ensures
        r == n,
{
    let mut i = 0; // from nothing
    let ghost start = i;
    while i < n
        invariant
            i <= n,
        decreases n - i,
    {
        i += 1;
        proof {
            helper();
        }
    }
    i
}

proof fn helper()
    ensures true,
{
    assert(true);
}
}
"""


def make_crate(text):
    return build_memory_crate({FILE: text.encode()}, FILE)


def wrap_in_verus(text):
    return f"use vstd::prelude::*;\nverus! {{\n{text}\n}}\n"


def extract_and_render(task, candidate):
    crate = make_crate(task)
    annotations = extract_annotations(crate, FILE, candidate).annotations
    assert find_violation(crate, annotations) is None
    return render_annotations(crate, annotations).files[FILE].decode()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("    ", "  "),
        lambda text: text.rstrip("\n"),
    ],
    ids=["plain", "CRLF", "BOM", "tabs", "two spaces", "no final newline"],
)
def test_new_lines_take_the_style_of_the_file(saved):
    assert extract_and_render(saved(TASK), PROVED) == saved(PROVED)


def test_a_step_goes_after_the_comment_beside_its_statement():
    crate = make_crate(TASK)
    first = crate.functions[0].body.children[0]
    text = (
        render_annotations(crate, [Annotation(AnnotationKind.AFTER, FILE, first.start, first.end, "assert(i == 0);")])
        .files[FILE]
        .decode()
    )
    assert "    let mut i = 0; // from nothing\n    assert(i == 0);\n    while" in text


@pytest.mark.parametrize(
    ("task", "candidate", "rendered"),
    [
        ("fn f() {}", "fn f() { assert(true); }", "fn f() {\n    assert(true);\n}"),
        ("fn f() -> u8 { 1 }", "fn f() -> u8 { assert(true); 1 }", "fn f() -> u8 {\n    assert(true);\n    1\n}"),
        (
            "fn f(x: &mut u8) { *x = 1 }",
            "fn f(x: &mut u8) { *x = 1; assert(true); }",
            "fn f(x: &mut u8) { *x = 1;\n    assert(true);\n}",
        ),
        (
            "fn f(b: bool) -> u8 {\n    match b {\n        true => 1, // one\n        _ => 0,\n    }\n}",
            "fn f(b: bool) -> u8 { match b { true => { assert(b); 1 } _ => 0 } }",
            "fn f(b: bool) -> u8 {\n    match b {\n        true => {\n            assert(b);\n  "
            "          1\n        }, // one\n"
            "        _ => 0,\n    }\n}",
        ),
        (
            "proof fn f(x: int) {\n    admit();\n}",
            "proof fn f(x: int) { if x > 0 { g(); } else if x < 0 { h(); } else { k(); } }",
            "proof fn f(x: int) {\n    if x > 0 {\n        g();\n    } else if x < 0 {\n        h();\n    } else {\n"
            "        k();\n    }\n}",
        ),
        (
            "proof fn f() {\n    admit()\n}",
            "proof fn f() { g(); }",
            "proof fn f() {\n    g();\n}",
        ),
        (
            "fn f() {\n    loop\n        invariant\n            a, // first\n            b // last\n    {}\n}",
            "fn f() { loop invariant b, c {} }",
            "fn f() {\n    loop\n        invariant\n            // first\n            b, // "
            "last\n            c,\n    {}\n}",
        ),
    ],
    ids=["empty", "one line", "no semicolon", "arm", "else", "placeholder", "comments in clauses"],
)
def test_rendering_at_unusual_anchors(task, candidate, rendered):
    assert extract_and_render(wrap_in_verus(task), wrap_in_verus(candidate)) == wrap_in_verus(rendered)


GUARDED_TASK = wrap_in_verus(
    "proof fn wrong() requires false {}\n"
    "fn f(n: u8, o: Option<u8>) { let mut i = 0u8; proof { wrong(); }\n"
    "  while i < n invariant i == 7, decreases i { i += 1 }\n"
    "  match o { Some(v) => i = v, None => {} } }"
)
GUARDED_PROOF = """fn f(n: u8, o: Option<u8>) { let mut i = 0u8; let ghost mut k = 0int; proof { assert(i == 0); }
  while i < n invariant i <= n, k == i, decreases n - i { i += 1; proof { let j = k; k = j + 1; } }
  match o { Some(v) => { proof { if v > 0 { assert(v >= 1); } else { assert(v == 0); } } i = v } None => {
      assert(n * n >= 0) by (nonlinear_arith); } } }"""


@pytest.mark.verus
@pytest.mark.anyio
@pytest.mark.parametrize(("setting", "verdict"), [("true", "verified"), ("false", "failed")])
async def test_activation_literals_enable_and_disable_pool(runner, setting, verdict):
    crate = make_crate(GUARDED_TASK)
    annotations = extract_annotations(crate, crate.functions[1], GUARDED_PROOF).annotations
    assert {AnnotationKind.REMOVE, AnnotationKind.DECREASES, AnnotationKind.INVARIANT, AnnotationKind.INSIDE} <= {
        annotation.kind for annotation in annotations
    }
    end = len(crate.files[FILE])
    literal = Edit(FILE, end, end, f"verus! {{ spec fn {ACTIVATION_FUNCTION}(n: int) -> bool {{ {setting} }} }}")
    edits = build_edits(crate, annotations, {annotation: n for n, annotation in enumerate(annotations)})
    result = await runner.verify(crate.build_job(EditedFiles(crate.files, [*edits, literal]).files, timeout=60))
    assert result.verdict == verdict, [error.rendered for error in result.errors]
