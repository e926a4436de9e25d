"""The release table, and matching it with a project's `vstd`."""

from pathlib import Path

import pytest

from verus_runner import Unavailable
from verus_runner.compatibility import VstdDependency, check_vstd_compatibility, find_project_release
from verus_runner.releases import PINNED_RELEASE, TOOLCHAINS, Release, find_toolchain, parse_release, resolve_release

REGISTRY = "registry+https://example.invalid/index"
GIT = "git+https://example.invalid/verus"


def test_releases_are_ordered_by_date():
    releases = [row.release for row in TOOLCHAINS]
    assert releases == sorted(set(releases))
    assert [parse_release(str(release)).commit for release in releases] == [release.commit for release in releases]
    assert Release(2026, 10, 4) < parse_release("0.2026.10.05.0000000.dirty") < Release(2026, 10, 18)


def test_a_version_is_completed_or_refused():
    assert str(resolve_release("0.2026.10.18")) == "0.2026.10.18.7d82994"
    assert str(resolve_release("0.2027.01.03.abcdef0")) == "0.2027.01.03.abcdef0"
    for version in ["0.2026.07.12.0b42f4c", "0.2026.10.18.0000000", "0.2027.01.03", "latest", "0.2026.10.18/../x"]:
        with pytest.raises(ValueError, match=version):
            resolve_release(version)


def test_the_dockerfile_names_the_pinned_release():
    text = (Path(__file__).parents[2] / "docker" / "Dockerfile").read_text()
    pinned = find_toolchain(PINNED_RELEASE)
    assert f"ARG VERUS={pinned.release}\nARG RUST={pinned.rust}\nARG VSTD={pinned.vstd}\n" in text


@pytest.mark.parametrize(
    ("version", "source", "expected"),
    [
        ("0.0.0-2026-10-25-0158", REGISTRY, "0.2026.10.26.d17fbd0"),
        ("0.0.0-2026-09-20-0158", REGISTRY, "0.2026.09.20.aef82ed"),
        ("0.0.0-2026-09-20-0158", f"{GIT}#3cf1832" + "0" * 33, "0.2026.09.27.3cf1832"),
        ("0.0.0-2026-07-12-0122", "", "0.2026.07.18.3a4d30b"),
        ("0.1.0", "", "None"),
    ],
)
def test_the_lock_file_selects_the_release(tmp_path, version, source, expected):
    (tmp_path / "member/src").mkdir(parents=True)
    lock = f'\ufeff[[package]]\r\nname = "vstd"\r\nversion = "{version}"\r\nsource = "{source}"\r\n'
    (tmp_path / "Cargo.lock").write_text(lock)
    assert str(find_project_release(tmp_path / "member/src/lib.rs")) == expected


@pytest.mark.parametrize(
    "manifest",
    [
        '[dependencies]\nvstd = "=0.0.0-2026-11-01-0251"',
        '[workspace.dependencies]\nvstd = { version = "0.0.0-2026-11-01-0251", default-features = false }',
    ],
)
def test_without_a_lock_file_the_manifest_selects_the_release(tmp_path, manifest):
    (tmp_path / "Cargo.toml").write_text(manifest)
    assert find_project_release(tmp_path) == Release(2026, 11, 2)


def test_a_vstd_without_a_release_is_refused(tmp_path):
    (tmp_path / "Cargo.toml").write_text('[dependencies]\nvstd = "=0.0.0-2026-07-12-0122"')
    with pytest.raises(Unavailable, match=r"vstd 0\.0\.0-2026-07-12-0122.*verus_version"):
        find_project_release(tmp_path)


def test_a_published_vstd_matches_only_its_own_releases():
    for row in TOOLCHAINS[1:]:
        for other in TOOLCHAINS:
            dependencies = [VstdDependency(row.vstd, REGISTRY)]
            if other.vstd == row.vstd:
                check_vstd_compatibility(dependencies, str(other.release))
            else:
                with pytest.raises(
                    Unavailable, match=f"{row.vstd} does not match Verus {other.release}.*verus_version"
                ):
                    check_vstd_compatibility(dependencies, str(other.release))


def test_an_unlisted_build_refuses_only_a_newer_vstd():
    check_vstd_compatibility([VstdDependency("0.0.0-2026-10-11-0230", REGISTRY)], "0.2026.10.11.abcdef0")
    with pytest.raises(Unavailable, match="does not match"):
        check_vstd_compatibility([VstdDependency("0.0.0-2026-10-18-0147", REGISTRY)], "0.2026.10.11.abcdef0")
