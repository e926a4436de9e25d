import pytest

from verulaw.bench.rewrite import rewrite_task
from verulaw.bench.tasks import Task
from verus_runner import Job

PROGRAM = b"""use vstd::prelude::*;
verus! {
pub struct Pair { pub low: u64, pub high: u64 }

pub fn mix(values: &Vec<u64>, limit: usize) -> (total: u64) {
    let mut out: Vec<u64> = Vec::new();
    let mut total: u64 = 0;
    let mut i = 0;
    while i < values.len() {
        if values[i] > 3 { out.push(values[i] * 2); } else { total = total + values[i]; }
        i += 1;
    }
    for k in 0..out.len() {
        if k == limit { break; }
        out.push(1);
        total *= k as u64 + 1;
        total += out[k]
    }
    for j in 0..limit {
        if j == 1 { continue; }
        total = total - 1;
    }
    let mut bound = limit;
    let mut n = 0;
    while n < bound {
        bound = bound - 1;
        n += 1;
    }
    let low = bound as u64;
    let pair = Pair { low, high: out.len() as u64 };
    total + pair.low + pair.high
}
}
"""
TASK = Task("mix", {"task.rs": PROGRAM}, "task.rs")
VARIANTS = [rewrite_task(TASK, seed).files["task.rs"] for seed in range(16)]


def test_rewriting_is_deterministic_and_varies_with_seed():
    assert rewrite_task(TASK, 3).files["task.rs"] == VARIANTS[3]
    assert len(set(VARIANTS)) == len(VARIANTS)
    assert any(b"loop {" in text for text in VARIANTS)
    assert {text.count(b"for ") for text in VARIANTS} == {1, 2, 3}
    assert not any(b"values" in text for text in VARIANTS)


@pytest.mark.verus
async def test_rewriting_preserves_program_output(runner):
    files = {f"m{number}.rs": text for number, text in enumerate([PROGRAM, *VARIANTS])}
    calls = "".join(
        f'println!("{{:?}}", [0, 2, 5].map(|n| {name[:-3]}::mix(&vec![9, 1, 4, 2, 7], n)));' for name in files
    )
    main = "".join(f"mod {name[:-3]};" for name in files) + f"fn main() {{ {calls} }}"
    execution = await runner.execute(Job({**files, "main.rs": main.encode()}, "main.rs", ("--no-verify",)))
    assert execution.status == 0, [error.rendered for error in execution.build.errors]
    lines = execution.stdout.splitlines()
    assert lines == lines[:1] * len(files)
