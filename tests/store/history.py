"""Synthetic event sequences: a search by the rules, one by a model, and one that ends refuted."""

import difflib
from dataclasses import replace

from verulaw.events import (
    Attempt,
    Counterexample,
    ModelCall,
    Obligation,
    Outcome,
    ReviewLine,
    RunStarted,
    Spend,
    Stage,
    Status,
    TargetStarted,
)
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.store import Recorder
from verus_runner.model import Diagnostic, Failure, Span, Verdict

SOURCE = """\
fn count(n: u32) -> (r: u32)
    ensures r == n,
{
    let mut i = 0;
    while i < n
    {
        i += 1;
    }
    i
}
"""
RUN = RunStarted("bench", "suite.jsonl", "0.2026.07.18", "local", "small-model")
LEMMA = Annotation(AnnotationKind.ITEM, "lib.rs", 0, 120, "proof fn lemma() {", origin="lemma")
PROOF = (
    Annotation(AnnotationKind.INVARIANT, "lib.rs", 74, 108, "i <= n", origin="counter bounds"),
    Annotation(AnnotationKind.DECREASES, "lib.rs", 74, 108, "n - i", origin="counter bounds"),
    LEMMA,
    Annotation(AnnotationKind.INSIDE, "lib.rs", 0, 120, 'assert("é" == "é");', LEMMA, order=2, origin="lemma"),
)


def record_events(path, *events):
    warnings = []
    with Recorder(path, warnings.append) as recorder:
        for event in events:
            recorder(event)
    assert warnings == []


def build_diff(clause):
    patched = SOURCE.replace("i < n\n", f"i < n\n        invariant {clause},\n        decreases n - i,\n")
    return "".join(difflib.unified_diff(SOURCE.splitlines(True), patched.splitlines(True), "a/lib.rs", "b/lib.rs"))


def make_started_event(target, task=None, source=SOURCE):
    return TargetStarted(target, "lib.rs::count", "lib.rs", source, f"key of {task or target}", task)


def make_proved_outcome(target, annotations=PROOF, seconds=1.5, **fields):
    diff = build_diff("i <= n")
    return Outcome(target, "lib.rs::count", Status.PROVED, seconds, 3, "local", annotations, diff, **fields)


def make_attempt(target, clause, correct, **fields):
    """An attempt with one invariant. `correct` is None for one that was never checked."""
    message = "invariant not satisfied at end of loop body"
    rendered = (
        f"error: {message}\n  --> lib.rs:26:19\n   |\n26 |         invariant {clause},\n   |                   ^^^^^\n"
    )
    error = Diagnostic("error", message, (Span("lib.rs", 1, 2, 26, 19, True),), rendered, Failure.LOOP_STEP)
    attempt = Attempt(
        target,
        "model:invariants",
        {True: Stage.PASSED, False: Stage.VERUS, None: Stage.BEAM}[correct],
        (replace(PROOF[0], text=clause), PROOF[1]),
        build_diff(clause),
        (ReviewLine("loop preservation", (clause,), correct), ReviewLine("termination", ("n - i",), True)),
        review_hash=f"hash of {clause}",
        verdict={True: Verdict.VERIFIED, False: Verdict.FAILED, None: None}[correct],
        reason=message if correct is False else "",
        diagnostics=(error,) if correct is False else (),
        seconds=0.7,
    )
    return replace(attempt, **fields)


def make_rule_search(target, task=None):
    return [
        make_started_event(target, task),
        make_attempt(target, "i <= n", True, origin="rules", stage=Stage.ACCEPTED, id=f"{target}-rules"),
        make_proved_outcome(target),
    ]


def make_model_search(target, task=None):
    call = ModelCall(
        target, "invariants", f"Prove this:\n{SOURCE}", "invariant i < n", Spend(1, 900, 60), 2.5, f"{target}-call"
    )
    return [
        make_started_event(target, task),
        call,
        make_attempt(target, "i < n", False, call_id=call.id, belief=0.3, score=2.6, id=f"{target}-wrong"),
        make_attempt(target, "i < n", False, call_id=call.id, belief=0.3, score=2.6, id=f"{target}-again"),
        make_attempt(target, "i <= n", True, call_id=call.id, belief=0.9, score=1.9, id=f"{target}-right"),
        make_attempt(
            target,
            "0 <= i <= n",
            True,
            origin="merge",
            stage=Stage.ACCEPTED,
            parent_id=f"{target}-wrong",
            id=f"{target}-merged",
        ),
        make_proved_outcome(target, PROOF[:2], seconds=4.5, spend=call.spend),
    ]


def make_refuted_search(target, task=None, text="r == n"):
    """Return a refuted search, with `text` in every field that a user or a model controls."""
    broken = Obligation("postcondition", text, text, 2, 13, text)
    call = ModelCall(target, text, text, text, Spend(1, 10, 5), 1, f"{target}-call")
    example = Counterexample({text: text}, broken, text, text)
    return [
        TargetStarted(target, text, text, f"fn f() {{ {text} }}", f"key of {target}", task),
        call,
        make_attempt(target, text, False, origin=text, reason=text, call_id=call.id, id=f"{target}-failed"),
        Outcome(target, text, Status.REFUTED, 9, 5, "local", (), "", (broken,), (text,), (text,), example, call.spend),
    ]
