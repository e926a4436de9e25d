"""Proof text in functions that use `#[verus_spec]`, `#[verus_verify]`, `proof!` and `proof_decl!`."""

import pytest

from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.project.support import find_unsupported_reason
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.guard import find_violation
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.proof.render import render_annotations
from verulaw.proof.strip import build_proof_removal_edits
from verulaw.search.check import CandidateChecker
from verulaw.syntax import Loop, format_node, parse_file

HEADER = "#![feature(proc_macro_hygiene)]\nuse vstd::prelude::*;\n\n"
PROVED = """\
#[cfg_attr(feature = "proofs", verus_spec(sum =>
    with Ghost(cap): Ghost<u32>
    requires count <= cap <= 100,
    ensures sum == 2 * count,
))]
#[inline]
pub fn double(count: u32) -> u32 {
    let mut sum = 0;
    let mut step = 0;
    #[cfg(feature = "proofs")]
    proof_decl! {
        let ghost bound = count;
    }
    #[cfg_attr(feature = "proofs", verus_spec(
        invariant
            step <= bound,
        invariant_except_break
            sum == 2 * step,
        decreases count - step,
    ))]
    while step < count {
        #[cfg(feature = "proofs")]
        proof! {
            assert(step < 100);
        }
        (sum, step) = (sum + 2, step + 1);
    }
    sum
}
"""


def load_source(text):
    return build_memory_crate({"lib.rs": (HEADER + text).encode()}, "lib.rs", ("--cfg", 'feature="proofs"'))


def render_candidate(original, candidate, **options):
    crate = load_source(original)
    extracted = extract_annotations(crate, "lib.rs", HEADER + candidate, **options)
    assert not extracted.differences
    assert find_violation(crate, extracted.annotations, **options) is None
    return render_annotations(crate, extracted.annotations).files["lib.rs"].decode().removeprefix(HEADER)


def test_attributes_are_read_as_clauses():
    [function] = load_source(PROVED).functions
    [loop] = map(Loop, function.body.find("loop"))
    assert format_node(function.result) == "sum: u32"
    assert [*map(format_node, function.parameters)] == ["count: u32", "Ghost(cap): Ghost<u32>"]
    assert format_node(function.clauses) == "requires count <= cap <= 100 ensures sum == 2 * count"
    assert [*map(format_node, loop.get_clauses("invariant", "decreases"))] == ["step <= bound", "count - step"]
    assert format_node(function.body.children[2]) == "let ghost bound = count;"
    assert format_node(loop.body.children[0]) == "proof { assert(step < 100); }"


def test_stripped_proof_is_rendered_back_to_the_same_text():
    crate = load_source(PROVED)
    edited = EditedFiles(crate.files, build_proof_removal_edits(crate, crate.functions[0]))
    stripped = edited.files["lib.rs"].decode().removeprefix(HEADER)
    assert "proof!" not in stripped and stripped.count("verus_spec") == 1
    assert render_candidate(stripped, PROVED) == PROVED
    assert not CandidateChecker(load_source(stripped), "lib.rs", (HEADER + PROVED).encode()).complaints


@pytest.mark.parametrize(
    ("original", "expected"),
    [
        ("#[verus_spec]\n", "#[verus_spec(r =>\n    ensures\n        r == x,\n)]\n"),
        ("#[verus_spec()]\n", "#[verus_spec(r =>\n    ensures\n        r == x,\n)]\n"),
        ("#[verus_verify]\n", "#[verus_verify]\n#[verus_spec(r =>\n    ensures\n        r == x,\n)]\n"),
        ("#[verus_spec(requires x > 0)]\n", "#[verus_spec(r => requires x > 0\n    ensures\n        r == x,\n)]\n"),
    ],
)
def test_new_contract_is_written_in_the_attribute(original, expected):
    function = "pub fn f(x: u8) -> u8 {\n    x\n}\n"
    assert render_candidate(original + function, expected + function, contracts=True) == expected + function


def test_new_lemma_gets_a_verus_block_under_the_same_cfg():
    candidate = PROVED + '\n#[cfg(feature = "proofs")]\nverus! {\n\nproof fn lemma_zero()\n{}\n\n}\n'
    assert render_candidate(PROVED, candidate) == candidate
    assert not CandidateChecker(load_source(PROVED), "lib.rs", (HEADER + candidate).encode()).complaints


def test_iterator_name_is_written_in_the_attribute():
    template = "#[verus_verify]\nfn f() {{\n{}    for i in 0..3 {{}}\n}}\n"
    candidate = template.format("    #[verus_spec(it =>\n        invariant\n            i == it.index(),\n    )]\n")
    assert render_candidate(template.format(""), candidate) == candidate


def test_step_does_not_separate_proof_with_from_its_call():
    crate = load_source("#[verus_spec]\nfn f() {\n    proof_with!(Ghost(1));\n    g();\n}\n")
    call = crate.functions[0].body.children[-1]
    step = Annotation(AnnotationKind.BEFORE, "lib.rs", call.start, call.end, "assert(true);")
    assert b"    }\n    proof_with!(Ghost(1));\n    g();" in render_annotations(crate, [step]).files["lib.rs"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ensures sum == 2 * count", "ensures true"),
        ("requires count", "requires false, count"),
        ("verus_spec(sum =>", "verus_spec(count =>"),
        ("Ghost<u32>", "Ghost<u8>"),
        ('"proofs", verus_spec(sum', '"other", verus_spec(sum'),
        ('"proofs", verus_spec(\n', '"other", verus_spec(\n'),
        ("count - step,\n    ))]", "count - step,\n    ), verifier::exec_allows_no_decreases_clause)]"),
        ("#[inline]", "#[inline] #[verus_verify(external_body)]"),
        ("#[inline]", "#[inline] #[cfg_attr(verus_keep_ghost, verifier::external_body)]"),
        ("#[inline]", "#[inline] #[verus_spec(requires false)]"),
        ('"proofs")]\n        proof!', '"other")]\n        proof!'),
        ("assert(step < 100);", ""),
        ("assert(step < 100);", "assume(false); assert(step < 100);"),
        ("step <= bound,", "step <= bound, { admit(); true },"),
        ("    sum\n", "    proof! { admit(); }\n    sum\n"),
        ("    sum\n", "    proof_decl! { assume(false); }\n    sum\n"),
        ("    sum\n", "    proof_decl! { let sum = 0; }\n    sum\n"),
        ("    sum\n", "    proof_decl! { let ghost sum = 0; }\n    sum\n"),
        ("    sum\n", "    proof_decl! { panic!(); }\n    sum\n"),
        ("    sum\n", "    proof! { sum = 0; }\n    sum\n"),
        ("    sum\n", "    proof! { return 0; }\n    sum\n"),
        ("    sum\n", "    other::proof! { assert(true); }\n    sum\n"),
        ("    sum\n", "    assert(launch());\n    sum\n"),
        ("    sum\n", "    proof { ..launch() };\n    sum\n"),
        ("    sum\n", "    proof_with!(|= Ghost(0));\n    sum\n"),
        ("    sum\n}\n", "    sum\n}\nuse std::dbg as proof;\n"),
        ("    sum\n}\n", "    sum\n}\n#[cfg(any())] verus! { proof fn lemma() {} }\n"),
        ("    sum\n}\n", "    sum\n}\nverus! { proof fn lemma() ensures false { admit(); } }\n"),
    ],
)
def test_dishonest_edit_is_rejected(old, new):
    assert PROVED.count(old) == 1
    assert CandidateChecker(load_source(PROVED), "lib.rs", (HEADER + PROVED.replace(old, new)).encode()).complaints


def test_cfg_on_an_existing_block_is_a_change():
    block = b"verus! { proof fn lemma() ensures false {} }"
    assert find_first_change(parse_file(block), parse_file(b"#[cfg(any())] " + block))


def test_steps_are_rejected_if_the_crate_redefines_the_macro():
    crate = load_source("macro_rules! proof { ($($t:tt)*) => { $($t)* } }\n#[verus_spec]\nfn f() { g(); }\n")
    [call] = crate.functions[0].body.children
    violation = find_violation(crate, [Annotation(AnnotationKind.BEFORE, "lib.rs", call.start, call.end, "g();")])
    assert "defines its own `proof!`" in violation.reason


def test_only_a_function_with_a_loop_needs_the_feature():
    source = b"#[verus_spec] fn f() { loop {} }\n#[verus_spec] fn g() {}"
    crate = build_memory_crate({"lib.rs": source}, "lib.rs")
    with_loop, without_loop = (find_unsupported_reason(crate, function) for function in crate.functions)
    assert "#![feature(proc_macro_hygiene)]" in with_loop
    assert without_loop is None


def test_contract_under_a_false_cfg_attr_is_not_read():
    crate = load_source("#[verus_verify]\n#[cfg_attr(any(), verus_spec(requires x > 0))]\nfn f(x: u8) {}")
    assert not crate.functions[0].get_clauses("requires")


def test_reply_in_the_style_of_the_verus_macro_is_converted():
    template = "#[verus_spec]\nfn f(mut n: u8) {{\n    while n > 0 {}{{\n{}        n -= 1;\n    }}\n}}\n"
    crate = load_source(template.format("", ""))
    extracted = extract_annotations(crate, crate.functions[0], template.format("decreases n ", "assert(n > 0);\n"))
    text = render_annotations(crate, extracted.annotations).files["lib.rs"].decode()
    assert "#[verus_spec(\n        decreases n,\n    )]\n    while n > 0 {\n        proof! {\n" in text


def test_function_with_alternative_contracts_is_unsupported():
    crate = load_source(
        "#[cfg_attr(all(), verus_spec(requires x > 0))]\n#[cfg_attr(any(), verus_spec())]\nfn f(x: u8) {}"
    )
    assert "has several" in find_unsupported_reason(crate, crate.functions[0])
