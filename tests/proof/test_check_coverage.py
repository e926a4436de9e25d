"""`check` accepts only what Verus verified, under preconditions that can hold."""

import pytest

from tests.proof.edit_cases import compare_case

pytestmark = [pytest.mark.verus, pytest.mark.anyio]


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ('#[cfg(feature = "x")] fn f() ensures false {} fn main() {}', "excludes it"),
        ("fn g() {} #[cfg(test)] mod m { fn f() ensures false { «assert(true);» } }", "excludes it"),
        ('fn g() {} #[cfg(target_os = "none")] fn f() ensures false { «assert(true);» }', "exclude"),
        ("#[cfg(test)] fn g() ensures false {} #[cfg(verus_keep_ghost)] fn f() { «assert(true);» }", None),
    ],
)
async def test_function_that_cfg_excludes_is_not_verified(runner, case, reason):
    result = await compare_case(case).verify_candidate(runner, 60)
    assert result.accepted == (reason is None)
    assert reason is None or reason in result.complaints[0].reason


@pytest.mark.parametrize(
    ("clause", "reason"),
    [("n < 100", None), ("v.len() > 3 && v.len() < 2", "is unsatisfiable"), ("n * n == 2 && n < 9", "unsatisfiable")],
)
async def test_new_precondition_is_listed_and_must_be_satisfiable(runner, clause, reason):
    case = f"fn f(n: u8, v: Vec<u8>) -> u8 «requires {clause}» {{ n + 1 }}"
    result = await compare_case(case, contracts=True).verify_candidate(runner, 60)
    assert [(new.function, new.keyword, new.text) for new in result.new_clauses] == [("f", "requires", clause)]
    assert result.accepted == (reason is None)
    assert reason is None or reason in result.complaints[0].reason


async def test_new_call_may_not_depend_on_an_admitted_lemma(runner):
    lemmas = "proof fn base() ensures false { admit(); } proof fn derived() ensures false { base(); } "
    result = await compare_case(lemmas + "proof fn f() ensures false { «derived();» }").verify_candidate(runner, 60)
    assert (result.honest, result.verdict) == (False, None)
    assert "base" in result.complaints[0].reason
