from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.smt.pool import Pool, group_mergeable_candidates
from verulaw.syntax import Loop

SOURCE = b"verus! { fn f(n: u8) { let mut i = 0; while i < n invariant i <= n, { i += 1; } } }"
[FUNCTION] = build_memory_crate({"lib.rs": SOURCE}, "lib.rs").functions
[LOOP] = FUNCTION.body.find("loop")
FIRST_STATEMENT = FUNCTION.body.children[0]


def make_annotation(kind, node, text, parent=None):
    return Annotation(kind, "lib.rs", node.start, node.end, text, parent)


SNAPSHOT = make_annotation(AnnotationKind.BEFORE, FIRST_STATEMENT, "let n0 = n;")
SNAPSHOT_USE = make_annotation(AnnotationKind.INVARIANT, LOOP, "i <= n0")
LEMMA = make_annotation(AnnotationKind.ITEM, FUNCTION.node, "proof fn helper() {")
LEMMA_STEP = make_annotation(AnnotationKind.INSIDE, FUNCTION.node, "assert(true);", LEMMA)
LEMMA_CALL = make_annotation(AnnotationKind.BEFORE, FIRST_STATEMENT, "helper();")


def test_removing_a_member_removes_its_dependents():
    pool = Pool(FUNCTION, [SNAPSHOT, SNAPSHOT_USE, LEMMA_STEP, LEMMA_CALL], ())
    assert pool.remove_members(frozenset(pool.members), [SNAPSHOT, LEMMA]) == frozenset()


def test_unused_declarations_are_omitted_from_the_candidate():
    pool = Pool(FUNCTION, [SNAPSHOT, SNAPSHOT_USE, LEMMA_STEP, LEMMA_CALL], ())
    members = frozenset(pool.members)
    assert set(pool.build_candidate(members)) == members
    assert pool.build_candidate(members - {SNAPSHOT_USE, LEMMA_CALL}) == ()


def test_a_user_clause_is_removed_only_while_its_removal_is_inactive():
    removal = make_annotation(AnnotationKind.REMOVE, Loop(LOOP).get_clauses("invariant")[0], "")
    pool = Pool(FUNCTION, [removal], ())
    assert pool.build_candidate(frozenset([removal])) == ()
    assert pool.build_candidate(frozenset()) == (removal,)


def test_only_the_first_active_measure_applies():
    first = make_annotation(AnnotationKind.DECREASES, LOOP, "n - i")
    second = make_annotation(AnnotationKind.DECREASES, LOOP, "i")
    pool = Pool(FUNCTION, [first, second], ())
    assert pool.build_candidate(frozenset([first, second])) == (first,)
    assert pool.build_candidate(frozenset([second])) == (second,)


def test_conflicting_declarations_separate_candidates():
    conflicting = make_annotation(AnnotationKind.BEFORE, FIRST_STATEMENT, "let n0 = n + 1;")
    candidates = [[SNAPSHOT, SNAPSHOT_USE], [conflicting], [SNAPSHOT]]
    assert group_mergeable_candidates(FUNCTION, candidates, list) == [[candidates[0], candidates[2]], [candidates[1]]]


def test_a_field_is_no_use_of_a_variable_with_its_name():
    field_use = make_annotation(AnnotationKind.INVARIANT, LOOP, "i <= state.n0")
    range_use = make_annotation(AnnotationKind.INVARIANT, LOOP, "s[0..n0].len() == i")
    pool = Pool(FUNCTION, [SNAPSHOT, field_use, range_use], ())
    assert pool.build_candidate(frozenset([SNAPSHOT, field_use])) == (field_use,)
    assert pool.build_candidate(frozenset([SNAPSHOT, range_use])) == (SNAPSHOT, range_use)
