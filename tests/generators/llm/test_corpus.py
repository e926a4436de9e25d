from pathlib import Path

import pytest

from tests.generators.llm.problems import get_installed_vstd, make_problem
from verulaw.generators.llm.examples import extract_features, load_worked_examples, rank_examples
from verulaw.generators.llm.prompt_builder import get_prompt_builder
from verulaw.generators.llm.templates import find_data_directory
from verulaw.limits import LIMITS
from verulaw.project.edits import EditedFiles
from verulaw.project.load import build_memory_crate
from verulaw.proof.strip import build_proof_removal_edits
from verus_runner import Verdict


def build_corpus_crate():
    files = {path.name: path.read_bytes() for path in (find_data_directory("corpus") / "worked").glob("*.rs")}
    root = "".join(f"mod {Path(name).stem};\n" for name in sorted(files))
    return build_memory_crate({**files, "lib.rs": root.encode()}, "lib.rs")


@pytest.mark.verus
@pytest.mark.anyio
async def test_every_worked_example_verifies_without_cheating(runner):
    crate = build_corpus_crate()
    result = await runner.verify(crate.build_job({}, "--no-cheating", timeout=300))
    assert result.verdict is Verdict.VERIFIED, [error.rendered for error in result.errors]
    assert len({name.split("::")[1] for name in result.functions}) == len(load_worked_examples()) >= 40


@pytest.mark.verus
@pytest.mark.anyio
async def test_the_tasks_compile_and_are_unproved(runner):
    for path in (find_data_directory("corpus") / "tasks").glob("*.rs"):
        result = await runner.verify(
            build_memory_crate({"lib.rs": path.read_bytes()}, "lib.rs").build_job({}, timeout=60)
        )
        assert result.errors and all(error.failure != "compile" for error in result.errors), path.name


def test_an_example_without_its_proof_or_names_finds_itself():
    for example in load_worked_examples():
        crate = build_memory_crate({"lib.rs": example.code.replace(example.name, "renamed").encode()}, "lib.rs")
        edits = build_proof_removal_edits(crate, crate.functions[-1])
        assert edits, example.name
        *others, target = build_memory_crate(EditedFiles(crate.files, edits).files, "lib.rs").functions
        assert example in rank_examples(extract_features(target, others))[:2]


LEMMAS = """spec fn wanted(s: Seq<int>) -> Seq<int> { s.filter(|x: int| x > 0) }
spec fn unrelated() -> int { 1 }
proof fn lemma_about_it(s: Seq<int>) ensures wanted(s).len() >= 0 { }
proof fn goal(s: Seq<int>) ensures wanted(s).len() <= s.len() { }
"""


@pytest.mark.verus
def test_the_prompt_has_the_slice_and_lemmas_that_exist():
    prompt_builder = get_prompt_builder(make_problem(LEMMAS, vstd=get_installed_vstd()))
    text = prompt_builder.build_messages("judge", form="")[1]["content"]
    assert "spec fn wanted" in text and "unrelated" not in text
    assert "proof fn lemma_about_it(s: Seq<int>)" in text and "lemma_filter_len" in text


def test_prompt_follows_the_imported_definition_among_namesakes():
    modules = "".join(f"mod {name} {{ pub open spec fn valid() -> bool {{ true }} }}\n" for name in "ab")
    problem = make_problem(modules + "use b::valid;\nproof fn goal() ensures valid() { }\n")
    assert [function.path for function in get_prompt_builder(problem).reachable_functions] == [("b", "valid")]


def test_a_prompt_shrinks_to_the_nearest_definitions():
    chain = "".join(f"spec fn level{n}(x: int) -> int {{ level{n + 1}(x) }}\n" for n in range(300))
    prompt_builder = get_prompt_builder(make_problem(chain + "proof fn goal() ensures level0(0) > 0 { }\n"))
    assert "level299" in prompt_builder.build_messages("judge", form="")[1]["content"]
    while prompt_builder.shrink_context(prompt_builder.context_limit):
        pass
    text = prompt_builder.build_messages("judge", form="")[1]["content"]
    assert "fn level0" in text and len(text) < LIMITS.min_context_characters and not prompt_builder.select_examples(0)
