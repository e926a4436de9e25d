import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from verulaw import api
from verulaw.cli import main
from verulaw.errors import BadInput
from verulaw.limits import LIMITS
from verulaw.settings import load_api_settings, load_settings


@pytest.fixture
def project_file(tmp_path):
    return tmp_path / "verulaw.toml"


def test_options_override_project_file_which_overrides_user_file(tmp_path, project_file, user_file):
    user_file.write_text('timeout = 1\njobs = 1\nrunner = "local"\nverus_version = "0.2026.07.18"')
    text = 'timeout = 5\njobs = 3\nverus_version = "0.2026.10.04"\nverus_flags = ["--extern", "dep=out/libdep.rlib"]\n'
    project_file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = load_settings(f"{tmp_path}/src/lib.rs::f", timeout=9, jobs=None, verus_flags=("--rlimit", "20"))
    assert (settings.timeout, settings.jobs, settings.runner) == (9, 3, "local")
    assert settings.verus_version == "0.2026.10.04"
    assert settings.verus_flags == ("--extern", f"dep={tmp_path}/out/libdep.rlib", "--rlimit", "20")


def test_environment_overrides_user_file(tmp_path, user_file, monkeypatch):
    user_file.write_text('runner = "local"\ndb = "runs.db"')
    monkeypatch.setenv("VERULAW_RUNNER", "container")
    monkeypatch.setenv("VERULAW_DB", str(tmp_path / "other.db"))
    settings = load_settings(tmp_path)
    assert (settings.runner, settings.db) == ("container", tmp_path / "other.db")
    monkeypatch.delenv("VERULAW_DB")
    assert load_settings(tmp_path).db == user_file.parent / "runs.db"
    assert str(user_file.parent / "runs.db") in CliRunner().invoke(main, ["stats"]).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timout = 5", "`timout`: there is no such setting"),
        ('timeout = "5"', "`timeout`"),
        ("timeout = nan", "timeout"),
        ("jobs = 0", "at least 1"),
        ('runner = "cloud"', "'auto', 'container' or 'local'"),
        ('verus_flags = ["--no-verify"]', "would not check everything"),
        ('verus_flags = ["--no-trait-conflicts"]', "would not check everything"),
        ('verus_version = "../latest"', "not a Verus version"),
        ("verus_version = 2026-10-04", "`verus_version`"),
        ('ray = "auto"', "only --ray"),
        ("timeout =", "line 1"),
    ],
)
def test_invalid_file_is_named_with_cause(tmp_path, project_file, text, message):
    project_file.write_text(text + "\n")
    with pytest.raises(BadInput, match=rf"verulaw\.toml: .*{message}"):
        load_settings(tmp_path)


@pytest.mark.parametrize(
    ("text", "alternative"),
    [
        ('runner = "local"', "--runner"),
        ('db = "runs.db"', "--db"),
        ('model.name = "m"', "--model"),
        ('[model]\nbase_url = "http://127.0.0.1:1/v1"', "--base-url"),
        ('verus_flags = ["-C", "linker=./script"]', "after `--`"),
        ('verus_flags = ["--log-dir", "/elsewhere"]', "after `--`"),
    ],
)
def test_user_only_setting_is_rejected_in_project_file(tmp_path, project_file, user_file, text, alternative):
    project_file.write_text(text)
    with pytest.raises(BadInput, match="a repository cannot") as raised:
        load_settings(tmp_path)
    assert alternative in str(raised.value) and str(user_file) in str(raised.value)
    project_file.replace(user_file)
    load_settings(tmp_path)


def test_project_file_can_only_tighten_limits(tmp_path, project_file, user_file):
    user_file.write_text('no_model = true\ncargo = false\n[model]\nname = "m"\nmax_calls = 5')
    project_file.write_text("no_model = false\ncargo = true\n[model]\nmax_calls = 50\nmax_tokens = 999_999_999")
    settings = load_settings(tmp_path)
    assert (settings.no_model, settings.cargo) == (True, False)
    assert (settings.model.max_calls, settings.model.token_limit) == (5, LIMITS.hosted_token_count)
    project_file.write_text("[model]\nmax_calls = 2")
    assert load_settings(tmp_path).model.max_calls == 2
    assert load_settings(tmp_path, max_calls=9).model.max_calls == 9


def test_api_keywords_are_converted_like_file_values(tmp_path):
    keywords = {"db": "x.db", "features": ["a"], "timeout": 30, "jobs": None, "max_calls": 3}
    settings = load_api_settings(tmp_path, model={"name": "m", "samples": 2}, **keywords)
    assert (settings.db, settings.features, settings.timeout) == (Path("x.db"), ("a",), 30)
    assert (settings.model.name, settings.model.samples, settings.model.max_calls) == ("m", 2, 3)
    settings = load_api_settings(tmp_path, model="m", db=tmp_path / "y.db")
    assert (settings.model.name, settings.db) == ("m", tmp_path / "y.db")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("timout", 5),
        ("timeout", "5"),
        ("verus_flags", "--rlimit 9"),
        ("runner", "cloud"),
        ("db", object()),
        ("model", 7),
    ],
)
def test_invalid_api_keyword_is_named(tmp_path, key, value):
    with pytest.raises(api.BadInput, match=f"`{key}"):
        api.prove(tmp_path, **{key: value})


def test_pydantic_is_not_imported_without_values_to_validate(tmp_path):
    script = (
        "import sys; from verulaw import api, settings; settings.load_api_settings('.', timeout=None); "
        "settings.load_settings('.', timeout=5); sys.exit('pydantic' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
