import json
import os
import subprocess

import pytest

from verulaw.smt.replay import replay_queries, split_log
from verulaw.smt.session import Answer

SOURCE = """use vstd::prelude::*;
verus! {
proof fn lemma_halves(s: Seq<int>, k: int)
    requires 0 <= k < s.len(),
    ensures s.take(k).push(s[k]) + s.skip(k + 1) =~= s,
{
    assert(k * k >= 0) by (nonlinear_arith);
    assert(forall|x: u8| x & 1 <= 1) by (bit_vector);
}
}
"""


@pytest.mark.verus
async def test_a_replay_uses_the_resources_that_verus_uses_with_that_seed(runner, tmp_path):
    (tmp_path / "lib.rs").write_text(SOURCE)
    command = [runner.installation.root / "verus", "--crate-type=lib", "lib.rs", "--time", "--output-json"]
    flags = ["--log", "smt", "--log-dir", "log", "--smt-option", "smt.random_seed=7"]
    environment = os.environ | dict(runner.installation.environment)
    output = subprocess.run([*command, *flags], cwd=tmp_path, env=environment, capture_output=True, check=True).stdout
    logs = [list(split_log(path.read_text())) for path in tmp_path.glob("log/*.smt2")]
    assert sorted(query.line for queries in logs for query in queries) == [3, 7, 8]
    totals = {}
    for seed in (7, 8):
        checks = [c for queries in logs for c in (await replay_queries(runner, queries, seed, bool)).values()]
        assert {check.answer for check in checks} == {Answer.HOLDS}
        totals[seed] = sum(check.rlimit_used for check in checks)
    assert totals[7] == json.loads(output)["times-ms"]["smt"]["rlimit-run"] != totals[8]
