import random
import re

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.guard import filter_annotations, find_violation
from verulaw.proof.guard.erasure_check import find_first_change
from verulaw.proof.guard.name_capture import find_mutating_lemmas
from verulaw.proof.render import render_annotations
from verulaw.search.check import CandidateChecker
from verulaw.syntax import parse_file

FILE = "lib.rs"
SOURCE = """use vstd::prelude::*;
verus! {
spec fn small(x: int) -> bool { x < 10 }
#[verifier::external_body]
fn trusted() -> (r: u8) { 1 }
fn count(n: u8) -> (r: u8)
    ensures small(r as int),
{
    let mut i = 0u8;
    let ghost mut seen = 0int;
    while i < n
        invariant i <= n,
        decreases n - i,
    {
        i += 1;
        proof { seen = seen + 1; }
    }
    assert(seen == 3);
    i
}
}
"""
CRATE = build_memory_crate({FILE: SOURCE.encode()}, FILE)
SMALL, TRUSTED, COUNT = (function.node for function in CRATE.functions)
DECLARATION, GHOST, LOOP, ASSERT, VALUE = COUNT.children[7].children
INVARIANT = LOOP.find("clause")[0].children[0]


def make_annotation(node, kind, text, parent=None):
    return Annotation(kind, FILE, node.start, node.end, text, parent)


@pytest.mark.parametrize(
    "annotation",
    [
        make_annotation(LOOP, AnnotationKind.INVARIANT, "forall|k: int| 0 <= k < i ==> #[trigger] small(k)"),
        make_annotation(LOOP, AnnotationKind.DECREASES, "n - i, 0int"),
        make_annotation(LOOP, AnnotationKind.ATTRIBUTE, "#[verifier::loop_isolation(false)]"),
        make_annotation(LOOP, AnnotationKind.BEFORE, "let w = choose|k: int| small(k);"),
        make_annotation(LOOP, AnnotationKind.AFTER, "assert(i * i >= 0) by (nonlinear_arith) requires i >= 0;"),
        make_annotation(VALUE, AnnotationKind.BEFORE, "vstd::arithmetic::mul::lemma_mul_basics(i as int);"),
        make_annotation(VALUE, AnnotationKind.BEFORE, "broadcast use vstd::seq_lib::group_seq_properties;"),
        make_annotation(ASSERT.children[0], AnnotationKind.INSIDE, "reveal(small);"),
        make_annotation(INVARIANT, AnnotationKind.REMOVE, ""),
        make_annotation(
            COUNT,
            AnnotationKind.ITEM,
            "proof fn fact(a: int)\n    requires a > 0\n    ensures a >= 1\n    decreases a\n{",
        ),
    ],
    ids=lambda value: f"{value.kind} {value.text[:20]}",
)
def test_known_forms_at_known_locations_are_allowed(annotation):
    assert find_violation(CRATE, [annotation]) is None


@pytest.mark.parametrize(
    ("annotation", "reason"),
    [
        (make_annotation(LOOP, AnnotationKind.INVARIANT, "true, false"), "exactly one"),
        (make_annotation(LOOP, AnnotationKind.INVARIANT, "true ensures false"), "exactly one"),
        (make_annotation(LOOP, AnnotationKind.INVARIANT, "true { } while false"), "exactly one"),
        (make_annotation(LOOP, AnnotationKind.INVARIANT, "true //"), "exactly one"),
        (make_annotation(LOOP, AnnotationKind.INVARIANT, "true /*"), "parse"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "assert(i /* n);"), "parse"),
        (make_annotation(COUNT, AnnotationKind.ITEM, "use a::*fn#[b];"), "not a path"),
        (make_annotation(LOOP, AnnotationKind.INVARIANT, ""), "exactly one"),
        (make_annotation(SMALL, AnnotationKind.DECREASES, "x when false"), "exactly one"),
        (make_annotation(LOOP, AnnotationKind.REQUIRES, "false"), "has no"),
        (make_annotation(DECLARATION, AnnotationKind.INVARIANT, "true"), "not anchored"),
        (make_annotation(COUNT, AnnotationKind.REQUIRES, "false"), "contract"),
        (
            make_annotation(COUNT, AnnotationKind.ATTRIBUTE, "#[verifier::spinoff_prover] #[verifier::external]"),
            "attribute",
        ),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "assert(true); i = 0;"), "exactly one"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "assert(true); //"), "exactly one"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "} i = 0; proof {"), "parse"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "assert(true); // {"), "exactly one"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "let ghost = 1;"), "identifier"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "let i = 0u8;"), "shadow"),
        (make_annotation(VALUE, AnnotationKind.BEFORE, "else {"), "belongs"),
        (make_annotation(ASSERT, AnnotationKind.BEFORE, "seen = 3;"), "user's state"),
        (make_annotation(ASSERT, AnnotationKind.BEFORE, "assert!(false);"), "macro"),
        (make_annotation(VALUE, AnnotationKind.AFTER, "assert(true);"), "discard"),
        (make_annotation(INVARIANT, AnnotationKind.BEFORE, "assert(true);"), "must be anchored"),
        (make_annotation(SMALL.children[7].children[0], AnnotationKind.BEFORE, "let y = 0int;"), "definition"),
        (make_annotation(ASSERT, AnnotationKind.REMOVE, ""), "assertions"),
        (make_annotation(GHOST, AnnotationKind.REMOVE, ""), "ghost variables"),
        (make_annotation(DECLARATION, AnnotationKind.REMOVE, ""), "program"),
        (make_annotation(INVARIANT.children[0], AnnotationKind.REMOVE, ""), "whole clause"),
        (make_annotation(COUNT.children[6].children[0].children[0], AnnotationKind.REMOVE, ""), "contract"),
        (make_annotation(COUNT, AnnotationKind.ITEM, "proof fn a() {} #[verifier::external]"), "exactly one"),
        (make_annotation(COUNT, AnnotationKind.ITEM, "spec fn small(x: int) -> bool { true }"), "could change"),
        (
            make_annotation(TRUSTED.children[0].children[0], AnnotationKind.ITEM, "proof fn no() ensures false {}"),
            "must follow",
        ),
        (make_annotation(DECLARATION, AnnotationKind.ITEM, "proof fn a() {}"), "must follow"),
        (Annotation(AnnotationKind.INVARIANT, "other.rs", 0, 1, "true"), "not a source file"),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{value.kind} {value.text[:20]}",
)
def test_other_annotations_are_rejected_with_reason(annotation, reason):
    violation = find_violation(CRATE, [annotation])
    assert violation.annotation == annotation
    assert reason in violation.reason


def test_steps_are_rejected_with_their_block():
    block = make_annotation(VALUE, AnnotationKind.BEFORE, "while true {")
    step = make_annotation(VALUE, AnnotationKind.INSIDE, "assert(true);", block)
    invariant = make_annotation(LOOP, AnnotationKind.INVARIANT, "true")
    allowed, refused = filter_annotations(CRATE, [step, invariant])
    assert (allowed, list(refused)) == ([invariant], [block, step])


def test_a_step_in_a_block_may_not_write_the_users_variables():
    block = make_annotation(ASSERT, AnnotationKind.BEFORE, "if true {")
    assert "seen" in find_violation(CRATE, [make_annotation(ASSERT, AnnotationKind.INSIDE, "seen = 3;", block)]).reason


def test_contracts_may_be_added_on_request_but_never_to_trusted_functions():
    assert find_violation(CRATE, [make_annotation(COUNT, AnnotationKind.REQUIRES, "n < 10")], contracts=True) is None
    assert (
        "trust"
        in find_violation(CRATE, [make_annotation(TRUSTED, AnnotationKind.ENSURES, "false")], contracts=True).reason
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("i += 1;", "i += 2;"),
        ("x < 10", "true"),
        ("small(r as int),", "small(r as int), true,"),
        ("assert(seen == 3);", "let ghost seen = 3; assert(seen == 3);"),
        ("assert(seen == 3);", "proof { seen = 3; } assert(seen == 3);"),
        ("assert(seen == 3);", "proof { if false { assert(seen == 3); } }"),
        ("assert(seen == 3);", "assume(false); assert(seen == 3);"),
        ("fn count", "#[verifier::external_body] proof fn no() ensures false {} fn count"),
    ],
)
def test_erasure_check_detects_changes_alone(old, new):
    assert find_first_change(CRATE.get_tree(FILE), parse_file(SOURCE.replace(old, new).encode()))


STEPS = [
    "assert(i <= n);",
    "let ghost k = 3int;",
    "let ghost seen = 3int;",
    "proof { seen = 3; }",
    "assume(false);",
    "i = 3;",
    "proof { admit(); }",
    "return 0;",
    "if false {",
    "}",
    "proof {",
    "//",
    "/*",
    "*/",
    '"',
    "requires false,",
    "#[cfg(any())]",
    "invariant seen == i,",
    "#[verifier::external_body]",
    "|| true",
    "loop {}",
    "ghost",
    "proof fn l() {}",
    ";",
    ",",
    "false ==>",
]


def test_random_annotations_are_rejected_or_change_only_proof():
    rng, nodes, allowed = random.Random(3), [node for node in CRATE.get_tree(FILE).walk() if node.end > node.start], 0
    texts = [*STEPS, "i <= n", "it", "", "r: u8", "#[verifier::spinoff_prover]", "assert(true) by {"]
    for _ in range(300):
        pool = [
            make_annotation(rng.choice(nodes), rng.choice(list(AnnotationKind)), rng.choice(texts)) for _ in range(30)
        ]
        kept, _ = filter_annotations(CRATE, pool)
        allowed += len(kept)
        for source in render_annotations(CRATE, kept).files.values():
            assert find_first_change(CRATE.get_tree(FILE), parse_file(source)) is None, source.decode()
    assert allowed > 50


@pytest.mark.verus
@pytest.mark.anyio
async def test_no_mutant_of_a_false_program_is_accepted(runner):
    rng, pieces, survivors = random.Random(4), re.findall(r"\w+|\s+|.", SOURCE), {}
    for _ in range(700):
        mutant = list(pieces)
        for _ in range(rng.randint(1, 3)):
            index = rng.choice([n for n, piece in enumerate(mutant) if "\n" in piece or rng.random() < 0.05])
            mutant[index : index + rng.choice([0, 0, 1, 5])] = [f" {rng.choice(STEPS)} "] * rng.randint(0, 1)
        text = "".join(mutant)
        comparison = CandidateChecker(CRATE, FILE, text.encode())
        if not comparison.get_rejection():
            survivors.setdefault(parse_file(text.encode()), comparison)
    assert len(survivors) > 10
    for comparison in list(survivors.values())[:2]:
        assert not (await comparison.verify_candidate(runner, 60)).accepted
    for tree in survivors:
        count = next(node for node in tree.find("fn") if node.text == "count")
        assert (count.children[6], count.find("assert").count(ASSERT.children[0])) == (COUNT.children[6], 1)


def test_an_import_may_not_redirect_a_name_in_a_module_below():
    files = {FILE: b"mod child; use wrong::*; verus! { fn f() {} }", "child.rs": b"use super::*; fn g() { p() }"}
    crate = build_memory_crate(files, FILE)
    first = crate.get_tree(FILE).children[1]
    assert "`p` means" in find_violation(crate, [make_annotation(first, AnnotationKind.ITEM, "use right::p;")]).reason
    assert find_violation(crate, [make_annotation(first, AnnotationKind.ITEM, "use right::q;")]) is None


def test_a_lemma_with_a_raw_name_is_known_to_mutate_its_argument():
    source = b"verus! { proof fn r#reset(tracked count: &mut int) {} }"
    assert find_mutating_lemmas(build_memory_crate({FILE: source}, FILE)) == {"reset"}
