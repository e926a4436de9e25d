"""The members that a proof needs."""

from types import SimpleNamespace

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.smt.cores import find_needed_members
from verulaw.smt.pool import Pool


@pytest.mark.anyio
async def test_a_lemma_that_only_a_nonlinear_assertion_calls_is_needed():
    source = b"verus! { proof fn f(x: int) { assert(x * x >= 0) by (nonlinear_arith); } }"
    [function] = build_memory_crate({"lib.rs": source}, "lib.rs").functions
    [assertion] = function.body.find("assert")
    called, unused = (
        Annotation(AnnotationKind.ITEM, "lib.rs", function.node.start, function.node.end, f"proof fn {name}() {{")
        for name in ("called", "unused")
    )
    call = Annotation(AnnotationKind.INSIDE, "lib.rs", assertion.start, assertion.end, "called();")
    solver = SimpleNamespace(pool=Pool(function, [called, unused, call], ()))
    assert await find_needed_members(solver, [], frozenset([called, unused, call])) == {called, call}
