import random

import pytest

from benchmarks.loopback import wrap_in_code_block
from tests.generators.llm.problems import BOUNDS, CONTENT, format_zeros, get_installed_vstd, make_problem, wrap_in_file
from verulaw.generators.llm.fixups import apply_fixups
from verulaw.generators.llm.samples import read_reply
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.proof.guard import find_violation

PROOF = format_zeros(*BOUNDS)
PROBLEM = make_problem()


def read_test_reply(reply):
    return read_reply(PROBLEM.symbol_table, PROBLEM.function, reply, "test")


@pytest.mark.parametrize(
    "reply",
    [
        PROOF,
        f"Sure!\n{wrap_in_file(PROOF)}\nThat is all.",
        wrap_in_code_block(wrap_in_file(PROOF)),
        wrap_in_code_block(PROOF).replace("\n", "\r\n"),
        f"Try this: ```rust\n{PROOF}```",
        f"~~~verus\n{PROOF}~~~",
        f"```\n{PROOF}",
        f"<think>{wrap_in_code_block(format_zeros('false'))}</think>{wrap_in_code_block(PROOF)}",
        f"Before:{wrap_in_code_block(format_zeros('false'))}After:{wrap_in_code_block(PROOF)}"
        "It prints\n```text\nverified\n```",
        wrap_in_code_block(PROOF) + wrap_in_code_block("assert!(zeros(3).len() == 3);"),
        "```diff\n" + "".join(f"{' +'[line not in format_zeros()]}{line}\n" for line in PROOF.splitlines()) + "```",
        wrap_in_code_block(PROOF[PROOF.index("while") : PROOF.rindex("made")]),
        wrap_in_code_block(PROOF.replace("push(0)", "push(1)")),
    ],
)
def test_every_form_of_reply_gives_the_same_annotations(reply):
    assert tuple(annotation.text for annotation in read_test_reply(reply)[0]) == BOUNDS


def test_a_lemma_in_a_block_of_its_own_is_kept():
    call = PROOF.replace("i += 1;", "proof { lemma_easy(); } i += 1;")
    annotations, _ = read_test_reply(
        wrap_in_code_block("proof fn lemma_easy() ensures 1 < 2 {}") + wrap_in_code_block(call)
    )
    assert AnnotationKind.ITEM in {annotation.kind for annotation in annotations}


@pytest.mark.parametrize(
    "reply", ["", "I cannot help.", "<think>" + PROOF, wrap_in_code_block(format_zeros()), "```rust\n```"]
)
def test_a_reply_without_a_proof_gives_nothing(reply):
    assert read_test_reply(reply)[0] == ()


def test_ignored_part_has_reason():
    annotations, reasons = read_test_reply(wrap_in_code_block(PROOF.replace("i += 1;", "i += 1; assume(false);")))
    assert tuple(annotation.text for annotation in annotations) == BOUNDS and "assume" in reasons[0]


def test_clauses_that_cannot_compile_are_dropped_with_a_reason():
    annotations, reasons = read_test_reply(
        format_zeros(*BOUNDS, "forall|k: int| k < i ==> made[0] == k", "zeros(i).len() == i")
    )
    assert tuple(annotation.text for annotation in annotations) == BOUNDS
    assert "trigger" in reasons[0] and "executable" in reasons[1]


def test_corrupted_replies_give_annotations_that_pass_guard():
    generator = random.Random(0)
    whole = wrap_in_code_block(wrap_in_file(format_zeros(*BOUNDS, CONTENT, "made[i - 1] == made[i]")))
    for _ in range(200):
        start = generator.randrange(len(whole))
        end = start + generator.choice([0, 1, 5, 1000])
        annotations, _ = read_test_reply(
            whole[:start] + generator.choice(["", "}", "(", "é", "```", "|"]) + whole[end:]
        )
        assert find_violation(PROBLEM.crate, annotations) is None


FIXUP_SOURCE = """spec fn total(s: Seq<u8>, n: nat) -> int { 0 }
fn work(v: &Vec<u8>, out: &mut Vec<u8>, o: Option<u8>) {
    for i in it: 0..v.len() { }
}
"""


@pytest.mark.verus
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("v[i] == out[i - 1]", "v[i as int] == out[i - 1]"),
        ("v[v[i]] > 0", "v[v[i as int] as int] > 0"),
        ("forall|i: int| v[i] == v[0]", "forall|i: int| v[i] == v[0]"),
        ("total(v, i - 1) > 0", "total(v@, (i - 1) as nat) > 0"),
        ("v.subrange(0, i).len() == v.len()", "v@.subrange(0, i as int).len() == v.len()"),
        ("final(out).len() == old(out).len() + old(v).len()", "out.len() == old(out).len() + v.len()"),
        ("sub(i, 1) < i", "sub(i, 1) < i"),
        ("Set::new(|k: int| k == 0) is Some", "Set::new(|k: int| k == 0) is Some"),
        ("old(out@).len() > old(out[0])", "old(out)@.len() > old(out)[0]"),
        ("exists(|k: int| v@.contains(&v[k]))", "(exists|k: int| v@.contains(v[k]))"),
        ("out@.ext_equal(v@)", "(out@ =~= (v@))"),
        ("o.is_Some() ==> o.get_Some_0() > 0", "o.is_some() ==> o->Some_0 > 0"),
        ("it.pos <= it.elements.len()", "it.index() <= it.seq().len()"),
        ("Set::new(|k: int| k > 0).contains(1)", "ISet::new(|k: int| k > 0).contains(1)"),
    ],
)
def test_outdated_syntax_and_missing_casts_are_fixed(written, expected):
    problem = make_problem(FIXUP_SOURCE, vstd=get_installed_vstd())
    [loop] = problem.function.body.find("loop")
    for text in (written, expected):
        clause = Annotation(AnnotationKind.INVARIANT, "lib.rs", loop.start, loop.end, text)
        assert [annotation.text for annotation in apply_fixups(problem.symbol_table, problem.function, [clause])] == [
            expected
        ]
