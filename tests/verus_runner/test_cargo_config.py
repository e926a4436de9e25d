"""What a project's cargo configuration can do on the host, and the wrapper script. These need cargo but no Verus."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import verus_runner
from verus_runner.cargo import _query_cargo
from verus_runner.cargo_config import build_host_flags
from verus_runner.installation import Installation


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.mark.anyio
@pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
async def test_the_host_uses_dependency_locations_but_runs_no_project_program(tmp_path):
    config = """
        build.rustc-wrapper = "./tool"
        build.rustflags = ["--no-such-flag"]
        source.crates-io.replace-with = "vendored"
        source.vendored.directory = "my vendor"
        patch.crates-io.patched = { path = "patched" }
    """
    write_files(
        tmp_path,
        {
            ".cargo/config.toml": config,
            "rust-toolchain.toml": '[toolchain]\nchannel = "1.0.0"',
            "tool": f"#!/bin/sh\ntouch {tmp_path}/ran\n",
            "Cargo.toml": '[package]\nname = "app"\n[dependencies]\nvendored = "1"\npatched = "1"',
            "my vendor/vendored/Cargo.toml": '[package]\nname = "vendored"\nversion = "1.0.0"',
            "my vendor/vendored/.cargo-checksum.json": '{"files": {}}',
            "patched/Cargo.toml": '[package]\nname = "patched"\nversion = "1.0.0"',
            **dict.fromkeys(["src/lib.rs", "my vendor/vendored/src/lib.rs", "patched/src/lib.rs"], ""),
        },
    )
    (tmp_path / "tool").chmod(0o755)
    installation = Installation(tmp_path, tmp_path, tmp_path, "", None)
    metadata = await _query_cargo(installation, tmp_path / "Cargo.toml", "metadata", "--format-version=1", "--offline")
    assert {package["name"] for package in metadata["packages"]} == {"app", "vendored", "patched"}
    assert not (tmp_path / "ran").exists()


def test_a_project_registry_gets_no_request_and_no_credential_provider(tmp_path):
    config = """
        registry.global-credential-providers = ["./tool"]
        registries.own = { index = "sparse+https://example.invalid/", credential-provider = "./tool" }
        http.proxy = "example.invalid"
        net.git-fetch-with-cli = true
    """
    write_files(tmp_path, {".cargo/config.toml": config})
    expected = ["--config", '"registries"."own"."index"="sparse+https://example.invalid/"', "--offline"]
    assert build_host_flags(tmp_path) == expected


def test_the_wrapper_restores_a_library_path_that_the_system_removed(tmp_path):
    shutil.copy(Path(verus_runner.__file__).with_name("cargo.sh"), tmp_path / "wrapper")
    environment = {
        "PATH": os.defpath,
        "CAPTURE_VERUS": "printenv",
        "CAPTURE_LIBRARY_VARIABLE": "REMOVED_LIBRARY_PATH",
        "CAPTURE_LIBRARY_PATH": "/my rust/lib",
    }
    command = ["bash", tmp_path / "wrapper", "REMOVED_LIBRARY_PATH"]
    assert subprocess.check_output(command, env=environment, text=True) == "/my rust/lib\n"
