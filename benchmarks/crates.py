"""Large crates that verify, made from templates, and ways to break a proof in each template.

`N` in a template stands for the number of the copy, so that no two copies are the same problem.
"""

import re
from pathlib import Path
from typing import NamedTuple


class Template(NamedTuple):
    text: str
    pattern: str  # a regular expression, whose first match is replaced
    replacement: str = ""


TEMPLATES = {
    "all clauses lost": Template(
        """
pub fn find_N(keys: &Vec<u32>, wanted: u32) -> (at: Option<usize>)
    ensures
        match at {
            Some(i) => i < keys.len() && keys[i as int] == wanted,
            None => forall|k: int| 0 <= k < keys.len() ==> keys[k] != wanted,
        },
{
    let mut i = 0;
    while i < keys.len()
        invariant
            forall|k: int| 0 <= k < i && k < keys.len() ==> keys[k] != wanted,
        decreases keys.len() - i,
    {
        if keys[i] == wanted {
            return Some(i);
        }
        i += 1;
    }
    None
}""",
        r"(?s)        invariant.*decreases[^\n]*\n",
    ),
    "no measure for a recursion": Template(
        """
pub fn digits_N(value: u64) -> (count: u64)
    ensures
        1 <= count <= value + 1,
        count <= value || value == 0,
    decreases value,
{
    if value < 10 + N {
        1
    } else {
        digits_N(value / 10) + 1
    }
}""",
        r"    decreases.*\n",
    ),
    "an invariant is off by one": Template(
        """
pub fn filled_N(length: usize) -> (cells: Vec<u32>)
    ensures
        cells.len() == length,
        forall|k: int| 0 <= k < length ==> cells[k] == N,
{
    let mut cells: Vec<u32> = Vec::new();
    let mut done = 0;
    while done < length
        invariant
            done <= length,
            cells.len() == done,
            forall|k: int| 0 <= k < done ==> cells[k] == N,
        decreases length - done,
    {
        cells.push(N);
        done += 1;
    }
    cells
}""",
        r"done <= length",
        "done < length",
    ),
    "a precondition does not reach the loop": Template(
        """
pub fn raise_N(prices: &mut Vec<u64>, step: u64)
    requires
        step <= N,
        forall|k: int| 0 <= k < old(prices).len() ==> old(prices)[k] < 1_000_000,
    ensures
        final(prices).len() == old(prices).len(),
        forall|k: int| 0 <= k < old(prices).len() ==> #[trigger] final(prices)[k] == old(prices)[k] + step,
{
    let count = prices.len();
    for i in 0..count
        invariant
            step <= N,
            count == prices.len(),
            forall|k: int| 0 <= k < i ==> #[trigger] prices[k] == old(prices)[k] + step,
            forall|k: int| i <= k < count ==> #[trigger] prices[k] == old(prices)[k] && prices[k] < 1_000_000,
    {
        prices.set(i, prices[i] + step);
    }
}""",
        r"            step <= \d+,\n",
    ),
    "an induction is empty": Template(
        """
pub open spec fn rent_N(months: nat) -> nat
    decreases months,
{
    if months == 0 { N } else { rent_N((months - 1) as nat) + months }
}

pub proof fn lemma_rent_grows_N(early: nat, late: nat)
    requires
        early <= late,
    ensures
        rent_N(early) <= rent_N(late),
    decreases late,
{
    if early < late {
        lemma_rent_grows_N(early, (late - 1) as nat);
    }
}""",
        r"(?s)    decreases late,.*",
        "{\n}",
    ),
    "a lemma is no longer called": Template(
        """
pub open spec fn levels_N(depth: nat) -> int
    decreases depth,
{
    if depth == 0 { N } else { 2 * levels_N((depth - 1) as nat) + 1 }
}

pub proof fn lemma_levels_exceed_N(depth: nat)
    ensures
        levels_N(depth) >= depth,
    decreases depth,
{
    if depth > 0 {
        lemma_levels_exceed_N((depth - 1) as nat);
    }
}

pub fn spare_N(nodes: u64, depth: u64) -> (spare: u64)
    requires
        nodes == levels_N(depth as nat),
    ensures
        spare + depth == nodes,
{
    proof {
        lemma_levels_exceed_N(depth as nat);
    }
    nodes - depth
}""",
        r"    proof \{\n.*\n    \}\n",
    ),
    "a product is no longer bounded": Template(
        """
pub fn area_N(width: u64, height: u64) -> (area: u64)
    requires
        width <= 1000 + N,
        height <= 1000,
    ensures
        area == width * height,
        area <= (1000 + N) * 1000,
{
    assert(width * height <= (1000 + N) * 1000) by (nonlinear_arith)
        requires width <= 1000 + N, height <= 1000;
    width * height
}""",
        r"    assert.*\n.*\n",
    ),
    "a bit-vector step is gone": Template(
        """
pub fn slot_N(hash: u32) -> (slot: u32)
    ensures
        slot <= N,
{
    assert((hash >> 3) & N <= N) by (bit_vector);
    (hash >> 3) & N
}""",
        r"    assert.*\n",
    ),
    "a measure is wrong": Template(
        """
pub fn drain_N(level: u32) -> (left: u32)
    ensures
        left <= N,
{
    let mut left = level;
    while left > N
        invariant
            left <= level,
        decreases left,
    {
        left -= 1;
    }
    left
}""",
        r"decreases left",
        "decreases level - left",
    ),
    "an invariant about another crate's definition is gone": Template(
        """
pub fn all_valid_N(codes: &[u16]) -> (valid: bool)
    ensures
        valid == forall|k: int| 0 <= k < codes@.len() ==> is_code(#[trigger] codes@[k], N),
{
    let mut at = 0;
    while at < codes.len()
        invariant
            at <= codes@.len(),
            forall|k: int| 0 <= k < at ==> is_code(#[trigger] codes@[k], N),
        decreases codes@.len() - at,
    {
        if !check_code(codes[at], N) {
            return false;
        }
        at += 1;
    }
    true
}""",
        r"            forall.*\n",
    ),
}

SHARED = """use vstd::prelude::*;

verus! {

pub open spec fn is_code(code: u16, least: u16) -> bool {
    least <= code < 60_000
}

pub fn check_code(code: u16, least: u16) -> (valid: bool)
    ensures
        valid == is_code(code, least),
{
    least <= code && code < 60_000
}

} // verus!
"""


def build_function(name: str, number: int, is_broken: bool) -> str:
    """Return copy `number` of the template `name`."""
    template = TEMPLATES[name]
    text = re.sub(r"(?<![A-Za-z])N\b", str(number + 1), template.text)
    return re.sub(template.pattern, template.replacement, text, count=1) if is_broken else text


def build_module(number: int, shared: str, broken: set[str]) -> str:
    """One copy of every template, with the named ones broken."""
    parts = [build_function(name, number, name in broken) for name in TEMPLATES]
    return f"use {shared}::codes::*;\nuse vstd::prelude::*;\n\nverus! {{\n" + "\n".join(parts) + "\n\n} // verus!\n"


def write_crate(directory: Path, numbers: range, broken: dict[int, set[str]], shared: str = "crate") -> int:
    """Write `directory`/src, and return its number of lines."""
    files = {f"part{number}": build_module(number, shared, broken.get(number, set())) for number in numbers}
    files |= {"codes": SHARED} if shared == "crate" else {}
    files["lib"] = "use vstd::prelude::*;\n\n" + "".join(f"pub mod {name};\n" for name in files)
    (directory / "src").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (directory / "src" / f"{name}.rs").write_text(text)
    return sum(text.count("\n") for text in files.values())


def write_workspace(directory: Path, vstd_version: str, broken: bool) -> int:
    """Two cargo packages, of which `shop` depends on `ledger`, with one proof of each template broken."""
    broken_by_module = {number: {name} for number, name in enumerate(TEMPLATES, 1) if broken}
    lines = write_crate(directory / "ledger", range(6), broken_by_module) + write_crate(
        directory / "shop", range(6, 12), broken_by_module, "ledger"
    )
    (directory / "Cargo.toml").write_text('[workspace]\nmembers = ["ledger", "shop"]\nresolver = "2"\n')
    for name, dependency in (("ledger", ""), ("shop", 'ledger = { path = "../ledger" }\n')):
        (directory / name / "Cargo.toml").write_text(
            f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n\n'
            f'[package.metadata.verus]\nverify = true\n\n[dependencies]\nvstd = "={vstd_version}"\n{dependency}'
        )
    return lines
