import json
import re

import pytest

pytestmark = pytest.mark.verus

SOURCE = """#![cfg_attr(verus_keep_ghost, feature(proc_macro_hygiene))]
#[cfg(verus_keep_ghost)]
use vstd::prelude::*;

#[cfg_attr(verus_keep_ghost, verus_verify)]
pub struct Meter {
    pub reading: u32,
}

impl Meter {
    #[cfg_attr(verus_keep_ghost, verus_spec(
        requires old(self).reading + ticks <= 1000,
        ensures final(self).reading == old(self).reading + ticks,
    ))]
    pub fn advance(&mut self, ticks: u32) {
        for tick in 0..ticks {
            self.reading += 1;
        }
    }
}

#[cfg_attr(verus_keep_ghost, verus_spec(share => requires parts != 1))]
pub fn divide(total: u32, parts: u32) -> u32 {
    total / parts
}

#[cfg(verus_keep_ghost)]
verus_state_machines_macros::state_machine! { Pool {
    fields {
        pub workers: Set<nat>,
    }

    #[invariant]
    pub fn has_worker(&self) -> bool {
        exists|worker: nat| #[trigger] self.workers.contains(worker) && worker > 0
    }

    transition! {
        replace(retired: nat) {
            update workers = pre.workers.remove(retired).insert(retired + 1);
        }
    }

    #[inductive(replace)]
    fn replace_inductive(pre: Self, post: Self, retired: nat) {}
}}
"""


def test_attribute_syntax_and_state_machines_are_proved_and_refuted(project):
    project.file.write_text(SOURCE)
    result = project.run("prove", "src/lib.rs", "--write", "--json")
    statuses = {target["name"].rpartition("::")[2]: target["status"] for target in json.loads(result.stdout)["targets"]}
    assert statuses == {"advance": "proved", "divide": "refuted", "replace_inductive": "proved"}
    assert "        #[cfg_attr(verus_keep_ghost, verus_spec(\n            invariant\n" in project.file.read_text()


def test_loop_without_the_feature_does_not_stop_a_contract_elsewhere(project):
    looping = "#[verus_spec]\npub fn wait(mut ticks: u8) {\n    while ticks > 0 {\n        ticks -= 1;\n    }\n}\n"
    dividing = "#[verus_spec]\npub fn divide(total: u32, parts: u32) -> u32 {\n    total / parts\n}\n"
    project.file.write_text(f"use vstd::prelude::*;\n{looping}{dividing}")
    wait, _ = json.loads(project.run("prove", "src/lib.rs", "--contracts", "--write", "--json").stdout)["targets"]
    assert wait["status"] == "open" and "#![feature(proc_macro_hygiene)]" in wait["notes"][0]
    assert re.search(r"#\[verus_spec\(.*\n    requires\n.*parts", project.file.read_text())


def test_a_loop_attribute_keeps_the_build_on_stable_rust(project):
    header = "#![cfg_attr(verus_keep_ghost, feature(proc_macro_hygiene))]\nuse vstd::prelude::*;\n"
    looping = "#[verus_spec]\npub fn wait(mut ticks: u8) {\n    while ticks > 0 {\n        ticks -= 1;\n    }\n}\n"
    project.file.write_text(header + looping)
    assert project.run("prove", "src/lib.rs", "--write").returncode == 0
    assert "    #[cfg_attr(verus_keep_ghost, verus_spec(\n        decreases ticks,\n" in project.file.read_text()
    (target,) = json.loads(project.run("prove", "src/lib.rs::wait", "--json").stdout)["targets"]
    assert (target["status"], target["verus_runs"]) == ("verified", 1)
