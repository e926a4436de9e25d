import pytest

from benchmarks.fuzz import run_fuzzers, verify_mutants


@pytest.fixture(scope="module")
def fuzzed():
    return run_fuzzers(cases=200, seed=1)


def test_no_mutant_breaks_a_parser_or_the_guard(fuzzed):
    assert fuzzed[0] == []


@pytest.mark.verus
@pytest.mark.anyio
async def test_no_mutant_of_a_false_program_is_accepted(fuzzed):
    wrong, verdicts = await verify_mutants(fuzzed[1][:6])
    assert (wrong, verdicts.total()) == ([], 6)
