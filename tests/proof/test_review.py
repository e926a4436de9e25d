from verulaw.project.load import build_memory_crate
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.review import build_review_form, format_review_form, hash_review_form, mark_verdicts
from verus_runner import Failure

FILE = "lib.rs"
FUNCTION = """fn zero(v: &mut Vec<u8>) ensures forall|k: int| 0 <= k < final(v).len() ==> final(v)[k] == 0 {{
    let mut i = 0;
    while i < v.len() invariant {} {{ v.set(i, 0); {} i += 1; }}
}}"""
TASK = f"verus! {{ {FUNCTION.format('i >= 0', '')} }}"
CRATE = build_memory_crate({FILE: TASK.encode()}, FILE)
[ZERO] = CRATE.functions


def build_form(clauses, steps=""):
    return build_review_form(CRATE, ZERO, extract_annotations(CRATE, ZERO, FUNCTION.format(clauses, steps)).annotations)


PROOF = build_form(
    "i >= 0, i <= v.len(), forall|k: int| 0 <= k < i ==> v[k] == 0 decreases v.len() - i", "assert(v[i as int] == 0);"
)


def test_the_text_lists_each_obligation_with_its_clauses():
    assert format_review_form(PROOF).splitlines() == [
        "postcondition:",
        "    forall|x1: int| 0 <= x1 < final(v).len() ==> final(v)[x1] == 0",
        "loop 1 entry:",
        "    0 <= i",
        "    forall|x1: int| 0 <= x1 < i ==> v[x1] == 0",
        "    i <= v.len()",
        "loop 1 preservation:",
        "    the same clauses",
        "loop 1 termination:",
        "    v.len() - i",
        "preconditions of calls:",
        "    v.len()",
        "    v.set(i, 0)",
        "arithmetic:",
        "    i += 1",
        "proof steps:",
        "    before line 3: assert(v[i as int] == 0);",
    ]


def test_layout_order_triggers_and_bound_names_keep_hash():
    clauses = "(forall|j: int| 0 <= j < i ==> #[trigger] v[j] == 0) && v.len() >= i, 0 <= i, decreases (v.len() - i)"
    assert hash_review_form(build_form(clauses, "proof { assert((v[i as int] == 0)); }")) == hash_review_form(PROOF)


def test_other_changes_alter_hash():
    forms = [
        build_form("i >= 0"),
        build_form("i > 0"),
        build_form("i >= 0, i > 0"),
        build_form("i >= 0", "assert(true);"),
        PROOF,
    ]
    forms += [build_form("forall|a: int| exists|b: int| a < b"), build_form("forall|a: int| exists|b: int| b < a")]
    assert len(set(map(hash_review_form, forms))) == len(forms)


def test_failures_mark_their_own_lines():
    marked = mark_verdicts(
        PROOF, ZERO, [(Failure.LOOP_STEP, TASK.index("i >= 0")), (Failure.ASSERTION, TASK.index("i +="))]
    )
    assert [line.obligation for line in marked if not line.holds] == ["loop 1 preservation", "proof steps"]
    assert hash_review_form(marked) == hash_review_form(PROOF)


def test_nothing_is_known_to_hold_after_a_compile_error():
    assert {line.holds for line in mark_verdicts(PROOF, ZERO, [(Failure.COMPILE, 20)])} == {None}
