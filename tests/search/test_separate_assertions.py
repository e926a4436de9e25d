"""The verdicts on `nonlinear_arith` assertions that later pools reuse."""

from dataclasses import replace

from tests.smt.test_pool import FIRST_STATEMENT, FUNCTION, make_annotation
from verulaw.proof.annotation import AnnotationKind
from verulaw.search.separate_assertions import SeparateAssertions
from verulaw.smt.pool import Pool


def make_step(text):
    return make_annotation(AnnotationKind.BEFORE, FIRST_STATEMENT, text)


TRUE_STEP = make_step("assert(n * m >= n) by (nonlinear_arith) requires n >= 0, m >= 1;")
FALSE_STEP = make_step("assert(n * n > n) by (nonlinear_arith);")


def test_a_verdict_applies_to_the_same_text_at_another_position():
    assertions = SeparateAssertions()
    assertions.record_verdicts(Pool(FUNCTION, [TRUE_STEP, FALSE_STEP], ()), [FALSE_STEP])
    true_step, false_step = replace(TRUE_STEP, order=5), replace(FALSE_STEP, order=6)
    pool = Pool(FUNCTION, [true_step, false_step], ())
    assert assertions.find_failing_members(pool) == [false_step]
    assert assertions.build_replacements(pool)[true_step].text == "assert(n >= 0); assert(m >= 1); assume(n * m >= n);"


def test_only_the_first_of_equal_assertions_is_checked():
    duplicate = replace(TRUE_STEP, order=1)
    assert list(SeparateAssertions().build_replacements(Pool(FUNCTION, [TRUE_STEP, duplicate], ()))) == [duplicate]


def test_an_assertion_is_checked_again_if_a_variable_has_another_declaration():
    assertions = SeparateAssertions()
    assertions.record_verdicts(Pool(FUNCTION, [make_step("let m = n as nat;"), TRUE_STEP], ()), [])
    assert not assertions.build_replacements(Pool(FUNCTION, [make_step("let m = n as int;"), TRUE_STEP], ()))
