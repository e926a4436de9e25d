from dataclasses import replace

import pytest

from tests.cli.conftest import COUNT
from verulaw.bench.tasks import Task
from verulaw.events import Stage
from verulaw.search.session import Session
from verulaw.training.examples import PromptVariant, TrainingExample, build_examples
from verulaw.training.reward import grade_target

pytestmark = pytest.mark.anyio


def make_task(text):
    return Task("t", {"lib.rs": text.encode()}, "lib.rs")


def make_reply(clauses, code=COUNT):
    return f"```rust\n{code.replace('i < n {', f'i < n {clauses} {{')}\n```"


async def test_only_what_the_guard_and_verus_accept_earns_the_reward(runner):
    correct_clauses = "invariant i <= n decreases n - i"
    replies = [
        make_reply(correct_clauses),
        make_reply("invariant i <= n + 1 decreases n - i"),
        make_reply("invariant i <= n"),
        make_reply("invariant i <= undefined decreases n - i"),
        make_reply("decreases n - i", COUNT.replace("    i\n}", "    assume(false);\n    i\n}")),
        make_reply("decreases n - i", COUNT.replace("total == n", "true")),
        make_reply(correct_clauses),
        "I cannot.",
    ]
    grades = await grade_target(make_task(COUNT), (), "lib.rs::count", (), replies, Session(runner))
    assert [grade.correct for grade in grades] == [True, False, False, False, False, False, True, False]
    assert (grades[-1].stage, grades[-1].form) == (Stage.GUARD, ())
    assert grades[0].form == grades[6].form != grades[1].form


async def test_the_rules_proof_becomes_an_answer_that_the_prompt_does_not_show(runner):
    [example] = await build_examples(make_task(COUNT), (), Session(runner))
    assert "i <= n" in example.answer and "i <= n" in example.right
    assert example.wrong not in ("", example.right)
    sizes = [len(variant.proving[-1]["content"]) for variant in example.wordings]
    assert sizes == sorted(sizes, reverse=True) and len(sizes) > 1
    assert "i <= n" not in example.wordings[-1].proving[-1]["content"]


async def test_the_prompt_of_an_open_function_shows_the_errors(runner):
    unprovable = "use vstd::prelude::*; verus! { uninterp spec fn f() -> bool; proof fn claim() ensures f() {} }"
    [example] = await build_examples(make_task(unprovable), (), Session(runner, timeout=10))
    assert not example.answer
    assert "postcondition not satisfied" in example.wordings[-1].proving[-1]["content"]


def test_a_worked_example_never_leaks_a_held_out_proof():
    variants = [PromptVariant("", [{"content": text}]) for text in ("fn hidden() {} fn own() {}", "fn own() {}")]
    example = TrainingExample("", "lib.rs::own", "0" * 64, tuple(variants))
    assert example.remove_leaked_proofs(["own", "hidden"]) == replace(example, wordings=(variants[1],))
    assert example.remove_leaked_proofs(["own", "hid"]) == example
