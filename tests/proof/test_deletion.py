import random

import pytest

from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.proof.deletion import build_deletion_edits, find_comments, find_unused_lemmas, has_comments
from verulaw.proof.elements import find_proof_elements
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.syntax import parse_file


def load_elements(text):
    crate = build_memory_crate({"lib.rs": f"verus! {{\n{text}\n}}".encode()}, "lib.rs")
    return crate, find_proof_elements(crate, crate.functions[-1], {"consume"})


def build_edits(crate, removed):
    return build_deletion_edits(crate, crate.functions[-1], removed, deletes_variables=True)


def test_statements_with_an_effect_are_not_elements():
    crate, elements = load_elements(
        "fn f() ensures p() { let ghost mut g = 0; r(); proof { g = 1; consume(t); assume(q); if c { g = 2; a(); } } }"
    )
    assert [crate.get_text("lib.rs", element.node) for element in elements] == ["a();"]


def test_assertions_are_the_specification_of_a_function_with_no_postcondition():
    crate, elements = load_elements("proof fn f() { a(); assert(p) by { assert(q); } if c { assert(r); } }")
    assert [crate.get_text("lib.rs", element.node) for element in elements] == ["a();", "assert(q);"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert(p) by { drop(); };", "assert(p);"),
        ("assert(p) by { drop(); }\nkeep();", "assert(p);\nkeep();"),
        ("if c { keep(); } else { drop(); }", "if c { keep(); }"),
        ("keep();\n\ndrop();\n\nkeep();", "keep();\n\nkeep();"),
        ("keep();\ndrop(); drop();\nkeep();", "keep();\nkeep();"),
        ('drop(/* a */ "// b", // c\n 1); keep();', "/* a */\n// c\n keep();"),
        ("let x = 1;\nlet y = x;\nlet z = term();\ndrop(y);", "let z = term();"),
        ("let x = 1;\ndrop(x);\nkeep(x);", "let x = 1;\nkeep(x);"),
    ],
)
def test_deletion_leaves_no_empty_syntax(body, expected):
    template = "proof fn f() ensures p() {{\n{}\n}}"
    crate, elements = load_elements(template.format(body))
    removed = [element for element in elements if crate.get_text("lib.rs", element.node).startswith("drop")]
    result = EditedFiles(crate.files, build_edits(crate, removed)).files["lib.rs"]
    assert result.decode() == f"verus! {{\n{template.format(expected)}\n}}"


def test_only_private_lemmas_that_lose_their_last_use_are_unused():
    crate, elements = load_elements(
        "proof fn theorem() {}\nproof fn inner() {}\nproof fn outer() { inner(); outer(); }\npub proof fn public() {}\n"
        "/// Documented.\nproof fn documented() {}\nproof fn f() { outer(); public(); documented(); }"
    )
    unused = find_unused_lemmas(crate, build_edits(crate, elements))
    assert {f.name: has_comments(crate, f) for f in unused} == {"outer": False, "inner": False, "documented": True}


def test_any_subset_keeps_the_code_and_the_comments():
    crate, elements = load_elements("""fn f(n: u8) -> (r: u8) ensures r == n {
        let ghost g = n; // one
        while n > 0 invariant a /* two */ , b(g), // three
            c ensures d decreases n {
            assert(e); proof { if x { l(g); /* four */ } else if y { m(); } else { // five
                assert(h) by { k() } } } run();
            assert forall|i: int| p(i) by { // six
                q(i); }
        }
        n }""")
    generator, source = random.Random(0), crate.files["lib.rs"]
    for _ in range(200):
        removed = [element for element in elements if generator.random() < 0.5]
        result = EditedFiles(crate.files, build_edits(crate, removed)).files.get("lib.rs", source)
        assert find_first_change(parse_file(result), crate.get_tree("lib.rs")) is None
        assert " ".join(find_comments(result)).split() == " ".join(find_comments(source)).split()
