"""Minimisation against a checker for which a subset verifies if it has the needed steps."""

from random import Random

import anyio
import pytest

from tests.generators.programs import build_crate
from verulaw.proof.annotation import Annotation, AnnotationKind
from verulaw.search.minimisation import complete_subset
from verulaw.smt.pool import Pool

pytestmark = pytest.mark.anyio

[FUNCTION] = build_crate("proof fn f() { assert(true); }").functions
[STATEMENT] = FUNCTION.body.children
STEPS = [
    Annotation(AnnotationKind.BEFORE, "lib.rs", STATEMENT.start, STATEMENT.end, f"lemma({index});")
    for index in range(10, 74)
]
POOL, ALL_STEPS = Pool(FUNCTION, STEPS, ()), frozenset(STEPS)


class NeededStepsChecker:
    def __init__(self, needed, max_check_count):
        self.needed, self.remaining_count = needed, max_check_count

    async def verify_subset(self, active):
        if not self.remaining_count:
            await anyio.sleep_forever()
        self.remaining_count -= 1
        return self.needed <= active


@pytest.mark.parametrize("seed", range(10))
async def test_a_refused_subset_gains_only_the_steps_that_it_lacks(seed):
    random = Random(seed)
    needed = random.sample(STEPS, 24)
    subset, checker = frozenset(needed[random.randint(1, 3) :]), NeededStepsChecker({*needed}, 50)
    assert await complete_subset(POOL, checker, subset, ALL_STEPS, 10) == [{*needed}, ALL_STEPS]


async def test_six_checks_remove_three_quarters_of_the_other_steps():
    needed = Random(0).sample(STEPS, 24)
    checker = NeededStepsChecker({*needed}, 6)
    smallest, _ = await complete_subset(POOL, checker, frozenset(needed[1:]), ALL_STEPS, 0.3)
    assert {*needed} <= smallest
    assert len(smallest) <= len(needed) + 10
