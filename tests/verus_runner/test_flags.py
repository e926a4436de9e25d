import pytest

from verus_runner.flags import find_check_skipping_flag, find_untrusted_flag, remove_options, resolve_paths


def test_paths_are_resolved_in_every_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (deps := tmp_path / "d").mkdir()
    flags = ["-Ld", "-L", "dependency=d", "--extern=a=d/a.rlib", "--extern", "b", "--import", "a=d/a.vir", "--rlimit=3"]
    expected = f"-L {deps} -L dependency={deps} --extern a={deps}/a.rlib --extern b --import a={deps}/a.vir --rlimit=3"
    assert resolve_paths(flags) == (expected.split(), {deps})


def test_options_are_removed_with_their_values():
    flags = ["--edition", "2021", "-C", "x", "--edition=2018", "--editions"]
    assert remove_options(flags, "--edition") == ["-C", "x", "--editions"]


@pytest.mark.parametrize(
    "flags",
    [
        "--no-verify", "--no-lifetime", "--no-erasure-check", "--no-trait-conflicts", "--no-check-drops", "--is-vstd",
        "--is-core", "--is-stdlib-outside-of-core", "--verify-root", "--verify-module=a", "--verify-only-module a",
        "--verify-function f", "-V allow-inline-air", "-Vignore-unexpected-smt", "-V=allow-inline-air",
        "-Z unpretty=expanded", "-Zno_analysis", "@more-flags", "--version",
    ],
)  # fmt: skip
def test_flags_that_skip_checks_are_found(flags):
    assert find_check_skipping_flag(["--rlimit=3", *flags.split()])


ORDINARY_FLAGS = [
    *["--rlimit", "20", "--no-cheating", "--cfg", 'feature="fast"', "--edition=2024", "-V", "spinoff-all", "-Aunused"],
    *["--crate-type=lib", "-C", "overflow-checks=on", "--smt-option", "smt.random_seed=7", "--triggers-mode=silent"],
    *["--extern", "dep=../out/libdep.rlib", "--import", "dep=../out/dep.vir", "-L", "dependency=deps"],
]


def test_ordinary_flags_are_allowed(tmp_path):
    assert find_check_skipping_flag(ORDINARY_FLAGS) is None
    assert find_untrusted_flag(ORDINARY_FLAGS, tmp_path) is None


@pytest.mark.parametrize(
    "flags",
    [
        "-C linker=./tool", "-Clink-arg=-B.", "--codegen linker=./tool", "-Z codegen-backend=./a.so", "-o out",
        "--out-dir=out", "--emit=dep-info=out", "--export out", "--log-dir=out", "--log-all", "--record", "--compile",
        "--sysroot .", "--target ./target.json", "@more-flags", "other.rs", "--smt-option trace=true",
        "--smt-option=solver.smtlib2_log=1", "--extern a=macros/liba.so", "--extern a=link.rlib", "-L macros",
        "-L dependency=..", "--import a=..", "--cfg @more-flags", "--rlimit --record", "--unknown",
    ],
)  # fmt: skip
def test_a_repository_cannot_run_programs_write_files_or_mount_directories(flags, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "macros").mkdir()
    (tmp_path / "macros/liba.so").touch()
    (tmp_path / "link.rlib").symlink_to("macros/liba.so")
    assert find_untrusted_flag(["--rlimit=3", *flags.split()], tmp_path)
