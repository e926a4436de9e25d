from verulaw.generators.goal_queue import GoalQueue
from verulaw.generators.protocol import Core, FailedObligation, State
from verulaw.proof.annotation import Annotation, AnnotationKind
from verus_runner.model import Failure

STEP, ENTRY = Failure.LOOP_STEP, Failure.LOOP_ENTRY
OUTER, INNER, UNNEEDED = POOL = [
    Annotation(AnnotationKind.INVARIANT, "lib.rs", 0, 9, text, origin="generalised") for text in ("a", "b", "c")
]
POSTCONDITION = FailedObligation(Failure.POSTCONDITION, None, 10, 11, None, None, None)
DROPPED = {OUTER: ENTRY, INNER: STEP, UNNEEDED: STEP}


def test_a_focused_queue_holds_only_what_fails_with_the_core_assumed():
    state = State((), (POSTCONDITION,), DROPPED, core=Core({OUTER: (), INNER: (STEP,)}, frozenset([POSTCONDITION])))
    goals = GoalQueue().select_goals(state, POOL)
    assert (goals.obligations, goals.conjectures, goals.hypotheses) == ([], [(INNER, STEP)], (OUTER, INNER))


def test_a_widened_queue_assumes_nothing_and_keeps_the_core_first():
    state = State((), (POSTCONDITION,), DROPPED, core=Core({INNER: (STEP,)}, frozenset([POSTCONDITION])))
    queue = GoalQueue()
    assert [queue.widen_goals(), queue.widen_goals()] == [True, False]
    goals = queue.select_goals(state, POOL)
    assert (goals.obligations, goals.hypotheses) == ([POSTCONDITION], ())
    assert goals.conjectures == [(INNER, STEP), (OUTER, ENTRY), (UNNEEDED, STEP)]


def test_a_target_without_conjectures_starts_widened():
    goals = GoalQueue().select_goals(State((), (POSTCONDITION,)), ())
    assert (goals.obligations, goals.is_focused) == ([POSTCONDITION], False)
