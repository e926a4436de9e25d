import json

import pytest
from click.testing import CliRunner

from verulaw.cli import main
from verus_runner.releases import find_toolchain
from verus_runner.selection import get_default_release


@pytest.mark.verus
def test_doctor_verifies_with_the_real_verus():
    result = CliRunner().invoke(main, ["doctor", "--json", "--runner", "local"])
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["runner"]) == (0, True, "local")


def test_doctor_gives_install_instructions(tmp_path):
    environment = {"PATH": str(tmp_path), "VERULAW_CACHE": str(tmp_path), "VERULAW_VERUS": None}
    result = CliRunner().invoke(main, ["doctor"], env=environment)
    assert result.exit_code == 3
    assert f"rustup toolchain install {find_toolchain(get_default_release()).rust}" in result.stdout


def test_doctor_names_a_wrong_setting(tmp_path):
    result = CliRunner().invoke(main, ["doctor"], env={"VERULAW_VERUS": str(tmp_path)})
    assert result.exit_code == 3
    assert f"VERULAW_VERUS is {tmp_path}" in result.stdout
