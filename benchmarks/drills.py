"""Write a suite of very small loops, on which a model of 135 million weights can earn a reward on a CPU.

Usage: python benchmarks/drills.py SUITE.jsonl [--count N] [--seed S]
"""

import argparse
import json
import random
from pathlib import Path
from string import Template

TEMPLATES = {
    "up": """fn $f($n: $t) -> (r: $t)
    ensures r == $n,
{
    let mut $i = 0;
    while $i < $n {
        $i += 1;
    }
    $i
}""",
    "down": """fn $f($n: $t) -> (r: $t)
    requires $n >= $c,
    ensures r == $c,
{
    let mut $i = $n;
    while $i > $c {
        $i -= 1;
    }
    $i
}""",
    "scale": """fn $f($n: $t) -> (r: $t)
    requires $n <= 20,
    ensures r == $c * $n,
{
    let mut $s: $t = 0;
    for $i in 0..$n {
        $s += $c;
    }
    $s
}""",
    "fill": """fn $f($n: usize) -> (r: Vec<$t>)
    ensures r.len() == $n,
{
    let mut $s: Vec<$t> = Vec::new();
    for $i in 0..$n {
        $s.push($c);
    }
    $s
}""",
    "all": """fn $f($n: &[$t]) -> (r: bool)
    ensures r ==> forall|k: int| 0 <= k < $n.len() ==> $n[k] > $c,
{
    for $i in 0..$n.len() {
        if $n[$i] <= $c {
            return false;
        }
    }
    true
}""",
}
CHOICES = {
    "f": "run walk scan work step loop_over visit go pass sweep".split(),
    "n": "n m size limit a xs top bound".split(),
    "i": "i j at pos idx x".split(),
    "s": "s out acc total y".split(),
    "t": "u8 u16 u32 u64".split(),
    "c": "2 3 4 5 7 9".split(),
}


def generate_tasks(count, seed):
    generator = random.Random(seed)
    for number in range(count):
        for template_name, text in TEMPLATES.items():
            code = Template(text).substitute({name: generator.choice(options) for name, options in CHOICES.items()})
            yield {"id": f"{template_name}-{number}", "task": f"use vstd::prelude::*;\nverus! {{\n{code}\n}}\n"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("suite", type=Path)
    parser.add_argument("--count", type=int, default=7, help="tasks of each template")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.suite.write_text(
        "".join(json.dumps(task) + "\n" for task in generate_tasks(arguments.count, arguments.seed))
    )
