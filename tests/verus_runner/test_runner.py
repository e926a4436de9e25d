import subprocess
from dataclasses import replace

import anyio
import pytest

from verus_runner import Failure, Job, Verdict, open_runner

pytestmark = [pytest.mark.anyio, pytest.mark.verus]


def make_job(body, *flags, **fields):
    text = f"use vstd::prelude::*;\nverus! {{\n{body}\n}}\n"
    return Job({"lib.rs": text.encode()}, "lib.rs", ("--crate-type=lib", "--multiple-errors=9", *flags), **fields)


async def test_verify_reports_spans_and_functions_of_a_multi_file_crate(backend_runner):
    inner = "\ufeffuse vstd::prelude::*;\r\nverus! { // é\r\nproof fn bad() { assert(1 > 2); }\r\n}\r\n".encode()
    base = make_job("mod inner; proof fn good(x: int) ensures x + 1 > x {}", log_smt=True)
    result = await backend_runner.verify(replace(base, files={**base.files, "inner/mod.rs": inner}))
    assert (result.verdict, result.runner) == (Verdict.FAILED, backend_runner.name)
    [error] = result.errors
    span = error.spans[0]
    assert (span.file, span.line, inner[span.start : span.end]) == ("inner/mod.rs", 3, b"1 > 2")
    assert result.functions == {"lib::good": True, "lib::inner::bad": False}
    assert "(check-sat)" in result.smt_logs["root.smt2"]
    assert (backend_runner.vstd / "seq.rs").is_file()


FAILING_FUNCTIONS = {
    "fn a() -> (r: u8) ensures r > 0 { 0 }": Failure.POSTCONDITION,
    "fn b(v: Vec<u8>) -> u8 { v[0] }": Failure.PRECONDITION,
    "fn c(v: &[u8]) -> u8 { v[0] }": Failure.PRECONDITION,
    "proof fn d() { assert(false); }": Failure.ASSERTION,
    "proof fn e(x: u8) { assert(x & 1 == 0) by (bit_vector); }": Failure.ASSERTION,
    "fn f(mut i: u8) { while i > 9 invariant i > 0 decreases i { i -= 1; } }": Failure.LOOP_ENTRY,
    "fn g() { let mut i = 5u8; while i > 0 invariant i > 0 decreases i { i -= 1; } }": Failure.LOOP_STEP,
    "fn h(i: u8) { loop ensures i > 0 decreases i { break; } }": Failure.LOOP_EXIT,
    "fn i(i: u8) { while i > 0 decreases i { } }": Failure.TERMINATION,
    "spec fn j(i: int) -> int decreases i { j(i + 1) }": Failure.TERMINATION,
    "fn k(x: u8) -> u8 { x + 1 }": Failure.ARITHMETIC,
    "fn l(x: u8) -> u8 { 1 / x }": Failure.ARITHMETIC,
    "fn m(x: u8) -> u8 { 1u8 << x }": Failure.ARITHMETIC,
    'fn n(x: u8) requires #[verifier::custom_err("oh")] (x > 0) {} fn o() { n(0) }': Failure.OTHER_OBLIGATION,
    "proof fn p(x: int) { assert(x * x > 0) by (nonlinear_arith); }": Failure.ASSERTION,
    "fn q(x: u8) { let v = vec![x + 1]; }": Failure.ARITHMETIC,
}


async def test_each_obligation_is_classified(runner, caplog):
    result = await runner.verify(make_job("\n".join(FAILING_FUNCTIONS)))
    assert result.verdict is Verdict.FAILED
    lines = {next(span.line for span in error.spans if span.file == "lib.rs"): error.failure for error in result.errors}
    assert lines == dict(enumerate(FAILING_FUNCTIONS.values(), start=3))
    assert not caplog.records  # the text of a `custom_err` is not reported as unrecognised


async def test_only_verified_functions_are_reported_as_passed(runner):
    crate = "proof fn good() {} proof fn bad(x: u8) { assert(x & 1 == 0) by (bit_vector); }"
    result = await runner.verify(make_job(crate))
    assert not result.functions.get("lib::bad")
    assert result.checked == {"lib::good", "lib::bad"}
    assert (await runner.verify(make_job(crate, "--verify-root", "--verify-function=good"))).functions == {
        "lib::good": True
    }


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("fn f( {", Failure.COMPILE),
        ("fn f() -> u8 { true }", Failure.COMPILE),
        ('compile_error!("assertion failed");', Failure.COMPILE),
        ("proof fn f() ensures forall|i: int| i + 1 > i {}", Failure.COMPILE),
        ("fn f(v: Vec<u8>) -> (Vec<u8>, Vec<u8>) { (v, v) }", Failure.COMPILE),
        ("fn f(mut i: u8) { while i > 0 { i -= 1; } }", Failure.NO_DECREASES),
    ],
)
async def test_compile_errors_are_rejected(runner, body, failure):
    result = await runner.verify(make_job(body))
    assert (result.verdict, {error.failure for error in result.errors}) == (Verdict.REJECTED, {failure})


async def test_a_bad_flag_is_rejected_by_name(runner):
    result = await runner.verify(make_job("", "--no-such-flag"))
    assert result.verdict is Verdict.REJECTED
    assert "no-such-flag" in result.errors[0].message


async def test_the_wait_for_a_slot_counts_towards_the_timeout():
    async with open_runner("local", jobs=1) as runner, anyio.create_task_group() as group:
        group.start_soon(runner.verify, make_job(""))
        await anyio.sleep(0.05)
        assert (await runner.verify(make_job("", timeout=0.01))).verdict is Verdict.TIMEOUT
        group.cancel_scope.cancel()


async def test_a_path_outside_the_job_is_refused(runner):
    with pytest.raises(ValueError, match="outside"):
        await runner.verify(Job({"../lib.rs": b""}, "../lib.rs"))


async def test_files_named_by_flags_are_accessible(backend_runner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dep.rs").write_bytes(make_job("pub open spec fn two() -> int { 2 }").files["lib.rs"])
    arguments = [
        backend_runner.installation.root / "verus",
        "dep.rs",
        "--crate-type=lib",
        "--compile",
        "--export",
        "dep.vir",
    ]
    subprocess.run(arguments, env=backend_runner.installation.environment, check=True)
    flags = ["--extern", "dep=libdep.rlib", "--import", "dep=dep.vir"]
    assert (
        await backend_runner.verify(make_job("proof fn f() ensures dep::two() == 2 {}", *flags))
    ).verdict is Verdict.VERIFIED


def make_program(body):
    return Job({"main.rs": f"use vstd::prelude::*; fn main() {{ {body} }}".encode()}, "main.rs", ("--no-verify",))


async def test_a_program_does_not_inherit_the_environment(backend_runner, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "secret")
    body = 'println!("{:?} {}", option_env!("SOME_KEY"), std::env::vars().count()); panic!("oh");'
    execution = await backend_runner.execute(make_program(body))
    assert (execution.status, execution.stdout) == (101, "None 0\n")
    assert "oh" in execution.stderr


async def test_execute_enforces_timeout_and_memory_limit(runner):
    body = 'println!("{}", Vec::<u8>::new().try_reserve(1 << 30).is_ok()); loop { std::thread::park() }'
    execution = await runner.execute(make_program(body), timeout=0.5, memory=100 << 20)
    assert (execution.status, execution.stdout) == (None, "false\n")
