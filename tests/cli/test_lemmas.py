import json

import pytest
from click.testing import CliRunner

from verulaw.cli.group import main

pytestmark = pytest.mark.verus


def test_lemmas_of_vstd_and_of_the_crate_are_listed(project):
    project.file.write_text(project.false_claim)

    def run_lemmas(*arguments):
        return CliRunner().invoke(main, ["lemmas", "--runner=local", *arguments])

    listing = run_lemmas("(a + b) % m == (a % m + b % m) % m", "--limit=3").output
    assert "vstd::arithmetic::div_mod::lemma_add_mod_noop(x: int, y: int, m: int)" in listing
    assert "    requires 0 < m\n" in listing
    [lemma] = json.loads(run_lemmas("false", "claim", "--in", str(project.file), "--limit=1", "--json").output)[
        "lemmas"
    ]
    assert lemma["ensures"] == ["n > 0"]
    unmatched = run_lemmas("zzzz")
    assert (unmatched.exit_code, unmatched.output) == (1, "No lemma matches.\n")
