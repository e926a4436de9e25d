"""A workspace of two crates. Its vstd is a stub over the installed macros, as the real one takes minutes to build."""

import ast
import json
import re
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from verulaw.project.load import build_memory_crate
from verulaw.search.crate_prover import prove_modularly
from verulaw.search.session import Session
from verus_runner import CargoError, CargoRequest, Job, Unavailable, Verdict
from verus_runner.installation import locate_verus

pytestmark = [pytest.mark.anyio, pytest.mark.verus]

PACKAGE = """[package]
name = "{}"
version = "0.1.0"
edition = "2021"
[package.metadata.verus]
verify = true
no-vstd = true
[dependencies]
vstd.path = "../vstd"
"""


def wrap_source(body):
    return f"use vstd::prelude::*;\nverus! {{\n{body}\n}}\n"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("VERULAW_CACHE", str(tmp_path / "cache"))
    flags = ["-L", str(locate_verus()), "--extern=verus_builtin", "--extern=verus_builtin_macros"]
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["base", "app"]\nresolver = "2"\n',
        ".cargo/config.toml": f"build.rustflags = {json.dumps(flags)}\n",
        "vstd/Cargo.toml": '[package]\nname = "vstd"\nedition = "2021"\n',
        "vstd/src/lib.rs": "pub mod prelude { pub use verus_builtin::*; pub use verus_builtin_macros::*; }",
        "base/Cargo.toml": PACKAGE.format("base"),
        "base/src/lib.rs": wrap_source("pub open spec fn two() -> int { 2 } proof fn broken() ensures false {}"),
        "app/Cargo.toml": PACKAGE.format("app") + 'base.path = "../base"\n[features]\nmore = []\n',
        "app/src/lib.rs": "not even Rust",
    }
    for name, text in files.items():
        (tmp_path / "my work" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "my work" / name).write_text(text)
    return tmp_path / "my work"


async def test_jobs_see_dependencies_and_features(backend_runner, workspace):
    before = sorted(workspace.rglob("*"))
    app = await backend_runner.cargo(CargoRequest(workspace / "app/Cargo.toml", features=("more",)))
    base = await backend_runner.cargo(CargoRequest(workspace / "base/Cargo.toml", workspace / "base/src/lib.rs"))
    assert sorted(workspace.rglob("*")) == before
    assert (app.libraries, base.libraries) == ((("base", workspace / "base/src/lib.rs"),), ())

    async def verify_body(target, body):
        files = {"src/lib.rs": wrap_source(body).encode()}
        return await backend_runner.verify(Job(files, "src/lib.rs", ("--crate-type=lib",), cargo=target))

    good = "proof fn good() ensures base::two() == 2 {}"
    result = await verify_body(app, good + '#[cfg(feature = "more")] proof fn bad() ensures base::two() == 3 {}')
    assert (result.verdict, result.functions) == (Verdict.FAILED, {"app::good": True, "app::bad": False})
    assert (await verify_body(app, good)).verdict is Verdict.VERIFIED
    assert (await verify_body(base, "proof fn broken() ensures false {}")).verdict is Verdict.FAILED

    (workspace / "base/src/lib.rs").write_text(wrap_source("pub open spec fn two() -> int { 3 }"))
    (workspace / "app/src/lib.rs").write_text(wrap_source("proof fn broken() ensures false {}"))
    (workspace / "app/src/main.rs").write_text("")
    binary = await backend_runner.cargo(CargoRequest(workspace / "app/Cargo.toml", workspace / "app/src/main.rs"))
    assert (await verify_body(binary, "use app; fn main() { assert(base::two() == 3); }")).verdict is Verdict.VERIFIED


async def test_a_proof_uses_the_definitions_and_lemmas_of_a_dependency(runner, workspace):
    base = """pub open spec fn twice(n: nat) -> nat decreases n { if n == 0 { 0 } else { 2 + twice((n - 1) as nat) } }
    pub proof fn doubles(n: nat) ensures twice(n) == 2 * n decreases n { if n > 0 { doubles((n - 1) as nat); } }"""
    (workspace / "base/src/lib.rs").write_text(wrap_source(base))
    text = wrap_source("proof fn even(n: nat) ensures base::twice(n) % 2 == 0 {}").encode()
    target = await runner.cargo(CargoRequest(workspace / "app/Cargo.toml"))
    crate = replace(build_memory_crate({"src/lib.rs": text}, "src/lib.rs"), cargo=target)
    [outcome] = (await prove_modularly(crate, crate.functions, (), Session(runner))).outcomes
    assert [annotation.text.partition("(")[0] for annotation in outcome.annotations] == ["base::doubles"]


async def test_a_package_runs_with_its_features_and_variables(runner, workspace):
    target = await runner.cargo(CargoRequest(workspace / "app/Cargo.toml", features=("more",)))
    main = 'fn main() { print!("{} {}", cfg!(feature = "more"), env!("CARGO_PKG_NAME")); }'
    execution = await runner.execute(
        Job({"src/lib.rs": (wrap_source("") + main).encode()}, "src/lib.rs", (), cargo=target)
    )
    assert (execution.status, execution.stdout) == (0, "true app")


async def test_cargo_errors_name_their_cause(runner, workspace):
    with pytest.raises(CargoError, match="has no \\[package\\]"):
        await runner.cargo(CargoRequest(workspace / "Cargo.toml"))
    with pytest.raises(CargoError, match="absent"):
        await runner.cargo(CargoRequest(workspace / "app/Cargo.toml", features=("absent",)))
    (workspace / "base/src/lib.rs").write_text(wrap_source("fn f() -> u8 { true }"))
    with pytest.raises(CargoError, match="mismatched types"):
        await runner.cargo(CargoRequest(workspace / "app/Cargo.toml"))


async def test_a_mismatched_vstd_is_refused_before_any_download(runner, workspace):
    (workspace / "Cargo.lock").write_text(
        '[[package]]\nname = "vstd"\nversion = "0.0.0-2026-12-20-0236"\nsource = "registry+https://example.invalid"\n'
    )
    with pytest.raises(Unavailable, match=f"vstd 0.0.0-2026-12-20-0236 does not match Verus {runner.version}.*12.20"):
        await runner.cargo(CargoRequest(workspace / "app/Cargo.toml"))


async def test_a_manifest_cannot_turn_off_checks(runner, workspace):
    manifest = workspace / "base/Cargo.toml"
    manifest.write_text(manifest.read_text().replace("no-vstd", "is-vstd"))
    with pytest.raises(CargoError, match="--is-vstd"):
        await runner.cargo(CargoRequest(manifest))


async def test_the_toolchain_file_of_a_project_is_ignored(runner, workspace):
    (workspace / "rust-toolchain.toml").write_text('[toolchain]\nchannel = "1.0.0"\n')
    assert (await runner.cargo(CargoRequest(workspace / "base/Cargo.toml"))).flags


async def test_the_documented_examples_run(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    manifest = workspace / "app/Cargo.toml"
    manifest.write_text(manifest.read_text() + "fast = []\n")
    text = (Path(__file__).parents[2] / "docs/runners.md").read_text()
    first, second = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    source = wrap_source("proof fn holds() ensures true {}").encode()
    names = {"source": source, "test": b"use vstd::prelude::*; fn main() {}", "files": {"src/lib.rs": source}}
    names |= {"Path": Path, "CargoRequest": CargoRequest}
    program = first + "    first_result = result\n" + textwrap.indent(second, "    ")
    await eval(compile(program, "runners.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    assert (names["first_result"].verdict, names["result"].verdict) == (Verdict.VERIFIED, Verdict.VERIFIED)
    assert (names["answer"], names["execution"].status) == ("sat\n", 0)


def test_bench_strips_a_cargo_crate_with_its_features(workspace):
    lemma = "proof fn bound(x: u8) ensures x & 1 < base::two() { assert(x & 1 < 2) by (bit_vector); }"
    (workspace / "base/src/lib.rs").write_text(wrap_source("pub open spec fn two() -> int { 2 }"))
    (workspace / "app/src/lib.rs").write_text(wrap_source(f'#[cfg(feature = "more")]\n{lemma}'))
    arguments = ["--strip=app", "--features=more", "--sample=1", "--runner=local", "--no-model", "--json"]
    output = subprocess.check_output([sys.executable, "-m", "verulaw", "bench", *arguments], cwd=workspace)
    assert [(task["id"], task["status"]) for task in json.loads(output)["tasks"]] == [("src/lib.rs::bound", "proved")]
