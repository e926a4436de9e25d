import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from benchmarks.loopback import serve_completions
from tests.generators.llm.problems import make_error_response
from verulaw.cli import main
from verulaw.errors import BadInput
from verulaw.generators.llm.settings import OPENAI_URL, Endpoint, ModelSettings, resolve_endpoint
from verulaw.limits import LIMITS
from verulaw.settings import load_settings

FILE_URL, OPTION_URL, VARIABLE_URL = (f"http://127.0.0.1:1/{source}" for source in ("file", "option", "variable"))


@pytest.fixture
def load_model(tmp_path, monkeypatch, user_file):
    monkeypatch.setenv("OPENAI_API_KEY", "secret\n")

    def load_table(table, **option_values):
        user_file.write_text(f"[model]\n{table}")
        return load_settings(tmp_path, **option_values).model

    return load_table


def test_model_lengthens_only_the_default_timeout(tmp_path, user_file):
    options = [{}, {"model": "m"}, {"model": "m", "no_model": True}, {"model": "m", "timeout": 60}]
    assert [load_settings(tmp_path, **values).timeout for values in options] == [60, 600, 60, 60]
    (tmp_path / "verulaw.toml").write_text("timeout = 60")
    assert load_settings(tmp_path, model="m").timeout == 60


def test_server_precedence_is_option_variable_file(load_model, monkeypatch):
    table = f'name = "m"\nbase_url = "{FILE_URL}"'
    assert resolve_endpoint(load_model('name = "m"')) == Endpoint(OPENAI_URL, "secret", True)
    assert resolve_endpoint(load_model(table)).url == FILE_URL
    monkeypatch.setenv("OPENAI_BASE_URL", VARIABLE_URL)
    assert resolve_endpoint(load_model(table)).url == VARIABLE_URL
    assert resolve_endpoint(load_model(table, base_url=OPTION_URL)).url == OPTION_URL


def test_private_server_serves_one_process(load_model):
    assert resolve_endpoint(load_model("", model="owner/name")) is None
    with pytest.raises(BadInput, match="one process"):
        load_model("", model="owner/name").divide_limits(2)


def test_checkout_directory_does_not_shadow_configured_model(load_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m").mkdir()
    (tmp_path / "m/config.json").touch()
    assert resolve_endpoint(load_model('name = "m"')).url == OPENAI_URL
    assert load_model("", model="m").name == load_model('name = "./m"').name == str(tmp_path / "m")


def test_options_override_file_and_limits_are_divided(load_model):
    settings = load_model("max_calls = 9\nmax_tokens = 5\nalpha = 0", max_tokens=1000).divide_limits(2)
    assert (settings.max_calls, settings.max_tokens, settings.alpha) == (4, 500, 0)


def test_hosted_model_has_default_token_limit(load_model, monkeypatch):
    assert load_model('name = "m"').divide_limits(2).token_limit == LIMITS.hosted_token_count // 2
    assert load_model('name = "m"', base_url=OPTION_URL).token_limit == LIMITS.hosted_token_count
    assert load_model('name = "m"', max_tokens=10**9).token_limit == 10**9
    assert load_model('name = "owner/name"').token_limit is None
    monkeypatch.delenv("OPENAI_API_KEY")
    assert load_model('name = "m"', base_url=OPTION_URL).token_limit is None


@pytest.mark.parametrize(
    ("table", "option_values", "cause"),
    [
        ('api_key = "k"', {}, "model.api_key"),
        ("samples = 0", {}, "samples must be above 0"),
        ("alpha = nan", {}, "alpha"),
        ("", {"model": "m", "max_calls": -1}, "max_calls"),
        ("", {"model": "--trust-remote-code"}, "not the name"),
        ("", {"base_url": OPTION_URL}, "needs --model"),
        ("", {"model": "m", "base_url": "localhost:8000"}, "must look like"),
        ("", {"model": "m", "base_url": "http://localhost:port"}, "must look like"),
    ],
)
def test_bad_settings_name_their_cause(load_model, table, option_values, cause):
    with pytest.raises(BadInput, match=cause):
        resolve_endpoint(load_model(table, **option_values))


def test_a_hosted_model_needs_a_key():
    with pytest.raises(BadInput, match="OPENAI_API_KEY"):
        resolve_endpoint(ModelSettings(name="m"))


def test_the_library_is_loaded_only_for_a_request():
    code = "import sys, verulaw.session, verulaw.generators.llm.connect; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.verus
def test_doctor_checks_server():
    with serve_completions(lambda body: make_error_response("who are you", 401)) as server:
        arguments = ["doctor", "--json", "--runner", "local", "--model", "m", "--base-url", server.url]
        result = CliRunner().invoke(main, arguments)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["model"]) == (3, f"m at {server.url}")
    assert "refuses the key" in report["problems"][-1]
