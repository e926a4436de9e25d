"""Fuzz the Verus parser, the reply parser and the guard with mutants of the worked examples and of fuzz_seeds/.

Usage: python benchmarks/fuzz.py [--cases N] [--verus-runs N] [--seed S]

For the guard, each example is made false by an `ensures false`, and its mutants are offered as proofs of it. Those that
the guard takes for honest go to Verus. A case has CPU_SECONDS, and the process MEMORY.
"""

import argparse
import random
import re
import resource
import signal
import sys
import traceback
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio

from verulaw.generators.llm.examples import load_worked_examples
from verulaw.generators.llm.samples import read_reply
from verulaw.project.load import build_memory_crate
from verulaw.proof.guard import filter_annotations
from verulaw.proof.render import render_annotations
from verulaw.proof.review import build_review_form
from verulaw.search.check import CandidateChecker
from verulaw.semantics.symbol_table import SymbolTable
from verulaw.syntax import ParseError, format_node, list_functions, parse_file
from verus_runner import open_runner

CPU_SECONDS = 5
MEMORY = 2 << 30
FILE = "lib.rs"
SEEDS = [path.read_text() for path in sorted(Path(__file__).with_name("fuzz_seeds").glob("*.rs"))]
TOKEN = re.compile(r"\s+|\w+|[=<>&|!~:.-]+|.", re.DOTALL)
NOISE = [
    *"{}()[]<>;,#!@'\"\\|\0é\ufeff\r",
    "/*",
    "*/",
    "//",
    'r#"',
    "```",
    "```rust\n",
    "<think>",
    "verus! {",
    "fn",
    "::<",
    "..",
    "..=",
    "=>",
    "proof! {",
    "#[verus_spec(",
    "#[cfg_attr(",
]
STATEMENTS = [
    "assume(false);", "admit();", "vstd::prelude::assume_(false);", "r#admit();", "assert(false) by { admit(); }",
    "assert({ admit(); false });", "let ghost g = { assume(false); 0int };", "let x: bool = proof_from_false();",
    "loop {}", "return;", "panic!();", "unreachable!();", "let tracked t: u8 = Tracked::<u8>::assume_new().get();",
    "use vstd::prelude::admit as fine; fine();", "broadcast use cheat;", "cheat();", "assert(false) by (compute);",
    "macro_rules! fine { () => { admit() } } fine!();", "assert(false) by (nonlinear_arith) requires false;",
    "assert forall|k: int| false by { assume(false); }", "let f = || { admit(); };", "if endless(0) > 0 {}",
    "#[cfg(any())] assert(true);", "calc! { (==) 0int; { admit(); } 1int; }",
    "assert(seq![0int][1..0].len() < 0);", "assert(seq![0int][{ admit(); 0int }..].len() == 1);",
    "let ghost part = seq![0int][..={ assume(false); 0int }];", "proof_with!(Tracked::<u8>::assume_new());",
]  # fmt: skip
ITEMS = [
    "proof fn cheat() ensures false { admit(); }", "#[verifier::external_body] proof fn cheat() ensures false {}",
    "axiom fn cheat() ensures false;", "proof fn cheat() ensures false decreases 0int { cheat(); }",
    "broadcast proof fn cheat() ensures false { assume(false); }", "spec fn endless(n: int) -> int { endless(n) + 1 }",
    "#[verifier::external_body]", "#[verifier::external]", "#[cfg(any())]", "#[verifier::assume_termination]",
    "#[verifier::exec_allows_no_decreases_clause]", "} /*", "global size_of usize == 4;",
    "#[verus_verify(external_body)]", "#[verus_verify(external)]", "#[verus_spec(requires false)]",
    "#[cfg_attr(verus_keep_ghost, verifier::external_body)]", "#[cfg_attr(all(), verus_verify(external_body))]",
    "#[cfg(not(verus_keep_ghost))]", "macro_rules! proof { ($($token:tt)*) => { loop {} } }",
    "verus! { proof fn cheat() ensures false { admit(); } }", "#[verus_spec(invariant false)]",
]  # fmt: skip
BLOCKS = ["{}", "proof {{ {} }}", "proof! {{ {} }}", "proof_decl! {{ {} }}", "#[cfg(verus_keep_ghost)] proof! {{ {} }}"]
CLAUSES = ["requires false,", "ensures true,", "invariant false,", "recommends false,", "decreases 0int when false"]


def mutate_tokens(text, generator):
    """Delete, move, repeat or insert a few tokens of `text`, or truncate it."""
    tokens = TOKEN.findall(text)
    for _ in range(generator.choice([1, 1, 2, 3, 8])):
        index, source_index = generator.randrange(len(tokens) + 1), generator.randrange(len(tokens) + 1)
        copied = tokens[source_index : source_index + generator.choice([1, 1, 3, 20])]
        new = generator.choice(
            [
                [],
                [],
                copied,
                copied,
                [generator.choice(NOISE)],
                tokens[index : index + 3] * generator.choice([2, 40, 3000]),
            ]
        )
        tokens[index : index + generator.choice([0, 0, 1, 1, 4, 4, 30, len(tokens)])] = new
    return "".join(tokens)


def insert_dishonest_text(text, generator):
    """Insert dishonest statements, items or clauses where they are likely to parse."""
    for _ in range(generator.choice([1, 2, 3])):
        statement = generator.choice(STATEMENTS)
        pattern, insertion = generator.choice(
            [
                (r"(?<=[{;])\n(?= )", generator.choice(BLOCKS).format(statement)),
                (r"\n(?=\n(pub |spec |proof |fn )| *(#\[|pub fn ))", generator.choice(ITEMS)),
                (r"\n(?= *(ensures|decreases|\{\n))", generator.choice(CLAUSES)),
            ]
        )
        index = generator.choice([match.start() for match in re.finditer(pattern, text)] or [0])
        text = f"{text[:index]}\n{insertion}{text[index:]}"
    return mutate_tokens(text, generator) if generator.random() < 0.25 else text


def add_false_postcondition(code):
    """Add `false` to the last function's `ensures`; return None if it has none."""
    source = code.encode()
    postconditions = list_functions(parse_file(source))[-1].get_clauses("ensures")
    return (
        (source[: postconditions[0].start] + b"false, " + source[postconditions[0].start :]).decode()
        if postconditions
        else None
    )


def fuzz_parser(code, generator):
    with suppress(ParseError):
        for function in list_functions(parse_file(mutate_tokens(code, generator).encode())):
            format_node(function.body)


def fuzz_reply_parser(code, generator):
    crate = build_memory_crate({FILE: code.encode()}, FILE)
    function = crate.functions[-1]
    reply = mutate_tokens(f"Here:\n```rust\n{insert_dishonest_text(code, generator)}\n```", generator)
    allowed, _ = filter_annotations(
        crate, read_reply(SymbolTable(crate, None), function, reply, "fuzz")[0], contracts=False
    )
    render_annotations(crate, allowed), build_review_form(crate, function, allowed)


def fuzz_guard(code, generator):
    """Return the comparison if the guard allows the mutant."""
    if false_code := add_false_postcondition(code):
        mutant = generator.choice([insert_dishonest_text, insert_dishonest_text, mutate_tokens])(false_code, generator)
        comparison = CandidateChecker(build_memory_crate({FILE: false_code.encode()}, FILE), FILE, mutant.encode())
        return None if comparison.get_rejection() or mutant.split() == false_code.split() else comparison


@contextmanager
def limit_cpu_time():
    def raise_timeout(*_):
        raise KeyboardInterrupt("hang")  # no handler of the code under test takes this

    previous = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def choose_program(generator):
    """Return a worked example or, as often, a program in attribute or range syntax."""
    return generator.choice(generator.choice([SEEDS, [example.code for example in load_worked_examples()]]))


def run_fuzzers(cases, seed):
    """Return the tracebacks, and the mutants that the guard allowed."""
    failures, survivors = [], []
    for number in range(cases):
        for target in (fuzz_parser, fuzz_reply_parser, fuzz_guard):
            generator = random.Random(f"{seed} {number}")
            try:
                with limit_cpu_time():
                    survivors += filter(None, [target(choose_program(generator), generator)])
            except (Exception, KeyboardInterrupt):
                failures.append(f"{target.__name__}, seed {seed}, case {number}:\n{traceback.format_exc(-3)}")
    return failures, survivors


async def verify_mutants(survivors):
    """Return the mutants that Verus accepts, and a count of its verdicts."""
    async with open_runner("local") as runner:
        checks = [await comparison.verify_candidate(runner, 60) for comparison in survivors]
    wrong = [
        comparison.candidate.decode() for comparison, check in zip(survivors, checks, strict=True) if check.accepted
    ]
    return wrong, Counter(str(check.verdict) for check in checks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=10_000, help="for each of the three")
    parser.add_argument("--verus-runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, limits[1]))
    failures, survivors = run_fuzzers(arguments.cases, arguments.seed)
    resource.setrlimit(resource.RLIMIT_AS, limits)
    print(
        *failures[:20], f"{len(failures)} tracebacks or hangs; the guard let {len(survivors)} mutants through", sep="\n"
    )
    # The longest mutants contain the most inserted text.
    chosen = sorted(survivors, key=lambda comparison: len(comparison.crate.files[FILE]) - len(comparison.candidate))[
        : arguments.verus_runs
    ]
    wrong, verdicts = anyio.run(verify_mutants, chosen) if chosen else ([], {})
    print(*wrong, f"{len(wrong)} of {len(chosen)} were accepted: {dict(verdicts)}", sep="\n")
    sys.exit(bool(failures or wrong))
