import random
import re

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import AnnotationKind
from verulaw.proof.extraction.file_extraction import extract_annotations
from verulaw.proof.guard import find_violation
from verulaw.proof.render import render_annotations

FILE = "lib.rs"
TASK = """use vstd::prelude::*;
verus! {
spec fn triangle(n: nat) -> nat decreases n { if n == 0 { 0 } else { n + triangle((n - 1) as nat) } }
fn other() {}
struct Counter;
impl Counter {
    fn sum(n: u32) -> (r: u32)
        requires triangle(n as nat) < 1000,
        ensures r == triangle(n as nat),
    {
        let mut total = 0u32;
        let mut i = 0u32;
        while i < n {
            i += 1;
            total += i;
        }
        total
    }
}
}
"""
LEMMA = """proof fn grows(a: nat, b: nat)
    requires a <= b,
    ensures triangle(a) <= triangle(b),
    decreases b,
{
    if a < b { grows(a, (b - 1) as nat); }
}
"""
LOOP = """while i < n
    invariant i <= n && total == triangle(i as nat), triangle(n as nat) < 1000,
    decreases n - i,
{
    i += 1;
    proof { grows(i as nat, n as nat); }
    total += i;
}
"""
FUNCTION = f"""fn sum(n: u32) -> (r: u32) requires triangle(n as nat) < 1000, ensures r == triangle(n as nat), {{
    let mut total = 0u32;
    let mut i = 0u32;
    {LOOP}
    total
}}
"""
CRATE = build_memory_crate({FILE: TASK.encode()}, FILE)
SUM = CRATE.functions[-1]
CLAUSES = {"i <= n", "total == triangle(i as nat)", "triangle(n as nat) < 1000", "n - i"}
CALL = "grows(i as nat, n as nat);"
WHOLE = extract_annotations(CRATE, SUM, LEMMA + FUNCTION).annotations


def extract_texts(reply):
    return {annotation.text for annotation in extract_annotations(CRATE, SUM, reply).annotations}


@pytest.mark.verus
@pytest.mark.anyio
async def test_single_function_and_its_lemma_verify_on_the_original(runner):
    result = await runner.verify(CRATE.build_job(render_annotations(CRATE, WHOLE).files, timeout=60))
    assert result.verdict == "verified"


def test_steps_are_split_under_their_blocks():
    [step] = [annotation for annotation in WHOLE if annotation.text.startswith("grows(a")]
    assert [annotation.text.split()[0] for annotation in step.iterate_ancestry()] == ["grows(a,", "if", "proof"]
    assert CLAUSES | {CALL} < {annotation.text for annotation in WHOLE}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"verus! {{ impl Counter {{ {FUNCTION} }}\n{LEMMA} }}", None),
        (LEMMA + re.sub(r"\bi\b", "index", FUNCTION).replace("total", "acc"), "`total` becomes `acc`"),
        (LEMMA + FUNCTION.replace("fn sum", "fn sum_fixed"), "signature"),
        (LEMMA + FUNCTION.replace("< 1000, ensures", "< 1000, n < 5, ensures"), "contract"),
        (LEMMA + FUNCTION.replace("total += i;", "total = total.wrapping_add(i);"), "code"),
        (LEMMA + FUNCTION.replace("while", "if n > 0 { while").replace("    total\n}", "} total }"), "code"),
        (LEMMA + FUNCTION.replace("i += 1;", "i += 1; assume(total < 9);"), "assumption"),
        (LEMMA + FUNCTION.replace("proof { grows(i as nat, n as nat); }", CALL), "is added"),
        (LEMMA + FUNCTION.replace("invariant", "invariant exists k :: k > 0,"), "does not parse"),
        (LEMMA + FUNCTION.replace("invariant", "invariant f(v[0),"), "does not parse"),
        (LEMMA + FUNCTION.replace("< 1000,\n", "< 1000;\n").replace("let mut i = 0u32;", "..."), "does not parse"),
        (LEMMA + FUNCTION[: FUNCTION.index("total += i") + 11], "does not parse"),
        (LEMMA + FUNCTION + "/* This proof", "never closed"),
        (LEMMA + FUNCTION + "} // verus!", "does not parse"),
        ("#[verifier::external_body]\n" + LEMMA + FUNCTION, "external_body"),
        (LEMMA + FUNCTION + "axiom fn free() ensures false; proof fn unused() {}", "trust"),
        ((LEMMA + FUNCTION).replace("\n", "\r\n").replace("    ", "\t"), None),
    ],
    ids=lambda value: None if value is None or len(value) < 30 else "",
)
def test_extracted_proof_is_independent_of_other_changes(reply, reason):
    extracted = extract_annotations(CRATE, SUM, reply)
    assert set(extracted.annotations) == set(WHOLE)
    assert (
        any(reason in difference.reason for difference in extracted.differences)
        if reason
        else not extracted.differences
    )


def test_fragments_are_extracted():
    assert extract_texts(LOOP) == CLAUSES | {CALL}
    assert extract_texts(LOOP[: LOOP.index("{\n")]) == CLAUSES
    assert extract_texts(LOOP[LOOP.index("invariant") : LOOP.index("{\n")]) == CLAUSES
    [step] = extract_annotations(CRATE, SUM, "i += 1;\nassert(i <= n);").annotations
    assert (step.kind, TASK[step.start : step.end]) == (AnnotationKind.AFTER, "i += 1;")


def test_executable_snapshot_becomes_ghost_if_proof_reads_it():
    reply = FUNCTION.replace("i += 1;", "let before = i; let spare = 1; i += 1; assert(i == before + 1);")
    rendered = render_annotations(CRATE, extract_annotations(CRATE, SUM, reply).annotations).files[FILE].decode()
    assert "let ghost before = i;" in rendered
    assert "spare" not in rendered
    reply = FUNCTION.replace("while", "let mut last = 0; while").replace(
        "i += 1;", "last = i; i += 1; assert(last < i);"
    )
    assert {"let mut last = 0;", "last = i;"} < extract_texts(reply)


def test_a_glob_import_in_a_body_moves_to_the_module():
    reply = FUNCTION.replace("i += 1;", "use vstd::arithmetic::mul::*; i += 1;")
    rendered = render_annotations(CRATE, extract_annotations(CRATE, SUM, reply).annotations).files[FILE].decode()
    assert rendered.startswith("use vstd::prelude::*;\nuse vstd::arithmetic::mul::*;\nverus!")


def test_differences_have_offsets_in_both_texts():
    candidate = TASK.replace("i += 1", "i += 2")
    [difference] = extract_annotations(CRATE, FILE, candidate).differences
    assert (TASK[difference.offset], candidate[difference.candidate_offset]) == ("1", "2")


@pytest.mark.parametrize(
    "opener", ["(", "{", "if a {", "proof {", "assert(a) by {", "m!(", "mod a {", "match a { _ => {"]
)
@pytest.mark.parametrize("depth", [150, 3000])
def test_deep_nesting_ends_cleanly(opener, depth):
    closer = ")" if opener.endswith("(") else "}" * opener.count("{")
    deep = opener * depth + closer * depth
    for reply in (deep, FUNCTION.replace("i += 1;", f"proof {{ {deep}; }} i += 1;")):
        violation = find_violation(CRATE, extract_annotations(CRATE, SUM, reply).annotations)
        assert violation is None or (depth > 1000 and "nesting" in violation.reason)


def test_mutated_replies_never_raise_and_change_only_proof():
    rng, pieces, extracted = random.Random(5), re.findall(r"\w+|\s+|.", LEMMA + FUNCTION), 0
    for number in range(250):
        mutant = list(pieces)
        for _ in range(rng.randint(1, 4)):
            index = rng.randrange(len(mutant))
            source = rng.randrange(len(mutant))
            mutant[index : index + rng.randint(0, 6)] = pieces[source : source + rng.randint(0, 6)]
        annotations = extract_annotations(CRATE, SUM if number % 4 else FILE, "".join(mutant)).annotations
        assert find_violation(CRATE, annotations) is None, "".join(mutant)
        extracted += bool(annotations)
    assert extracted > 150
